//! Are mails nested in this one deeper than the parser's stack allows?
//!
//! mail-parser recurses over the mails within an encoded part, and an overflow ends the process. So it is first shown
//! a copy in which the media types that nest are misspelt, and which it therefore reads one level at a time.

use std::borrow::Cow;

use mail_parser::{Encoding, MessagePart, MimeHeaders, parsers::MessageStream};

use super::PARSER;

pub const DEPTH_MAX: usize = 64;

/// The subtypes that hold mails.
const NESTING: [&str; 3] = ["rfc822", "global", "digest"];
/// The same, with the next letter for their last.
const MISSPELT: [&str; 3] = ["rfc823", "globam", "digesu"];

pub(super) fn is_too_deep(raw: &[u8]) -> bool {
    let holds = |bytes: &[u8], words| last_letters(bytes, words).next().is_some();
    let mut waiting = vec![(Cow::Borrowed(raw), 0)];
    while let Some((bytes, depth)) = waiting.pop() {
        if depth > DEPTH_MAX {
            return true;
        }
        if !holds(&bytes, NESTING) {
            continue;
        }
        let mut copy = bytes.to_vec();
        last_letters(&bytes, NESTING).for_each(|at| copy[at] += 1);
        let Some(message) = PARSER.parse(&copy) else { continue };
        let (has_misspellings, mut in_digest) = (holds(&bytes, MISSPELT), false);
        for part in &message.parts {
            let kind = part.content_type();
            // With such a boundary the copy's parts need not be the mail's.
            let boundary = kind.and_then(|kind| kind.attribute("boundary")).unwrap_or_default().as_bytes();
            if holds(boundary, NESTING) || has_misspellings && holds(boundary, MISSPELT) {
                return true;
            }
            let subtype = kind.and_then(|kind| kind.subtype()).unwrap_or_default();
            in_digest |= subtype == MISSPELT[2];
            if MISSPELT[..2].contains(&subtype) || kind.is_none() && in_digest {
                waiting.push((content(&bytes, part).into(), depth + 1));
            }
        }
    }
    false
}

/// From the mail itself, since a misspelling within base64 changes what it decodes to.
fn content(mail: &[u8], part: &MessagePart<'_>) -> Vec<u8> {
    let body = mail.get(part.offset_body as usize..part.offset_end as usize).unwrap_or_default();
    match part.encoding {
        Encoding::None => body.to_vec(),
        Encoding::Base64 => MessageStream::new(body).decode_base64_mime(b"").1.into_owned(),
        Encoding::QuotedPrintable => MessageStream::new(body).decode_quoted_printable_mime(b"").1.into_owned(),
    }
}

/// Where each of `words` ends, in any letter case.
fn last_letters(bytes: &[u8], words: [&'static str; 3]) -> impl Iterator<Item = usize> {
    words.into_iter().flat_map(move |word| {
        // Each has one of these, which stop the search less often than its other letters would.
        let offset = word.find(['8', 'g']).unwrap_or(0);
        let rare = word.as_bytes()[offset];
        let is_word = move |at: &usize| {
            bytes.get(*at..at + word.len()).is_some_and(|found| found.eq_ignore_ascii_case(word.as_bytes()))
        };
        let starts = memchr::memchr2_iter(rare, rare.to_ascii_uppercase(), bytes);
        starts.filter_map(move |at| at.checked_sub(offset)).filter(is_word).map(|at| at + word.len() - 1)
    })
}
