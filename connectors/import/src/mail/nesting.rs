//! Are mails nested in this one deeper than the parser's stack allows?
//!
//! mail-parser recurses over the mails within an encoded part, and an overflow ends the process. So it is first shown
//! a copy in which the media types that nest are misspelt, and which it therefore reads one level at a time.

use mail_parser::MimeHeaders;

use super::message::PARSER;

pub const DEPTH_MAX: usize = 64;

/// The subtypes that hold mails, and their misspellings.
const SUBTYPES: [(&str, &str); 3] = [("rfc822", "rfc823"), ("global", "globam"), ("digest", "digesu")];

pub(super) fn is_too_deep(raw: &[u8]) -> bool {
    let mut waiting = Vec::new();
    if nesting_words(raw).next().is_some() {
        waiting.push((raw.to_vec(), 0));
    }
    while let Some((mut bytes, depth)) = waiting.pop() {
        if depth > DEPTH_MAX {
            return true;
        }
        for last_letter in nesting_words(&bytes).collect::<Vec<_>>() {
            bytes[last_letter] += 1;
        }
        let Some(message) = PARSER.parse(&bytes) else { continue };
        let mut in_digest = false;
        for part in &message.parts {
            let kind = part.content_type();
            // An encoded boundary escaped the misspelling, so the copy's parts are not the mail's.
            let boundary = kind.and_then(|kind| kind.attribute("boundary")).unwrap_or_default();
            if nesting_words(boundary.as_bytes()).next().is_some() {
                return true;
            }
            let subtype = kind.and_then(|kind| kind.subtype());
            in_digest |= subtype == Some(SUBTYPES[2].1);
            if SUBTYPES[..2].iter().any(|(_, misspelt)| subtype == Some(misspelt)) || kind.is_none() && in_digest {
                waiting.push((part.contents().to_vec(), depth + 1));
            }
        }
    }
    false
}

/// The position of the last letter of each.
fn nesting_words(bytes: &[u8]) -> impl Iterator<Item = usize> {
    SUBTYPES.into_iter().flat_map(move |(word, _)| {
        let first = word.as_bytes()[0];
        let is_word = move |at: &usize| {
            bytes.get(*at..at + word.len()).is_some_and(|found| found.eq_ignore_ascii_case(word.as_bytes()))
        };
        memchr::memchr2_iter(first, first.to_ascii_uppercase(), bytes).filter(is_word).map(|at| at + word.len() - 1)
    })
}
