//! Which messages say the same? Those with one fingerprint.
//!
//! A short text must be the same but for its packaging: case, spacing, a subject's "Fwd:", a mail's greeting, and the
//! header over a forward that adds nothing. The less it says, the more of its circumstances must be the same too.
//!
//! A long one may differ in a few words, as a circular does in each reader's name and footer. It goes by a MinHash, which
//! such copies mostly share. One changed word may still be the price or a "not", so its figures and negations go in whole.

use annals_archive::Message;
use annals_proto::{SpanKind, Version, outside_spans};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::marks::Marks;

/// Of its author's own text. Below the first, two people may write the same by chance, and below the second one may.
const ANYONES_BYTES_MIN: usize = 80;
const AUTHORS_BYTES_MIN: usize = 40;
/// Only results of one search are compared, so these are plenty.
const BITS: u32 = 48;
const LONG_BYTES_MIN: usize = 500;
/// Each picks one run of three words. With two, copies that have 95% of their runs in common match nine times in ten.
const PERMUTATIONS: [u64; 2] = [0x9e37_79b9_7f4a_7c15, 0xc2b2_ae3d_27d4_eb4f];
const HEADER_LINES_MAX: usize = 20;

/// For a message that is nobody's duplicate.
pub(crate) const NONE: u64 = 0;

#[derive(Default)]
pub(crate) struct Fingerprinter {
    folded: Vec<u8>,
}

impl Fingerprinter {
    pub fn of(&mut self, message: &Message, marks: Marks) -> u64 {
        let Some(version) = message.current().filter(|_| marks.has(Marks::LIVE)) else { return NONE };
        let (facts, forwarded) = (message.row.facts(), forwarded(version));
        let text = forwarded.as_deref().unwrap_or(&version.text);
        let borrowed = version.spans.iter().filter(|_| forwarded.is_none());
        let said = text.len().saturating_sub(borrowed.map(|span| span.end.saturating_sub(span.start) as usize).sum());
        let is_all_read = !marks.has(Marks::UNSEARCHABLE)
            && !marks.has(Marks::MASKED)
            && version.attachments.iter().all(|file| !file.text.is_empty());
        let answers = forwarded.is_none() && (marks.has(Marks::REPLY) || marks.has(Marks::QUOTES));

        let mut hash = Hash(0);
        if (said < AUTHORS_BYTES_MIN && !(answers && text.len() >= LONG_BYTES_MIN)) || !is_all_read {
            // Only the same mail, kept twice.
            let Some(sent) = facts.sent_at.filter(|_| marks.is_written()) else { return NONE };
            hash.add(&sent.to_le_bytes());
        }
        if said < ANYONES_BYTES_MIN || !is_all_read || answers {
            hash.add(&facts.author.to_le_bytes());
            hash.add(&facts.parent);
        }
        hash.add(self.fold(topic(&version.subject)));
        if forwarded.is_none() && marks.has(Marks::QUOTES) {
            // A short reply must not be lost in the length of what it quotes, whose headers have figures of their own.
            let own = String::from_iter(outside_spans(text, &version.spans));
            let quotes = version.spans.iter().filter(|span| span.kind() != SpanKind::Signature);
            let borrowed =
                String::from_iter(quotes.filter_map(|span| text.get(span.start as usize..span.end as usize)));
            self.add_text(&mut hash, without_greeting(&own), true);
            self.add_text(&mut hash, &borrowed, false);
        } else {
            self.add_text(&mut hash, if marks.is_written() { without_greeting(text) } else { text }, true);
        }
        hash.add(version.other_text.as_bytes());
        for file in &version.attachments {
            hash.add(file.name.as_bytes());
            hash.add(&file.size.to_le_bytes());
            hash.add(file.text.as_bytes());
        }
        hash.0 >> (u64::BITS - BITS)
    }

    fn add_text(&mut self, hash: &mut Hash, text: &str, figures_count: bool) {
        let folded = self.fold(text);
        if folded.len() < LONG_BYTES_MIN {
            return hash.add(folded);
        }
        let (mut least, mut last, mut follows_negation) = ([u64::MAX; PERMUTATIONS.len()], [0u64; 2], false);
        let words =
            folded.split(|&byte| byte == b' ').map(without_marks).filter(|word| !word.is_empty() && !is_address(word));
        for word in words {
            let is_negation = matches!(word, b"not" | b"no" | b"never" | b"cannot")
                || word.ends_with(b"n't")
                || word.ends_with("n’t".as_bytes());
            if figures_count && (is_negation || follows_negation || word.iter().any(u8::is_ascii_digit)) {
                hash.add(word);
            }
            let code = xxh3_64_with_seed(word, 0);
            let run = code ^ last[0].rotate_left(21) ^ last[1].rotate_left(42);
            least
                .iter_mut()
                .zip(PERMUTATIONS)
                .for_each(|(least, factor)| *least = run.wrapping_mul(factor).min(*least));
            (last, follows_negation) = ([code, last[0]], is_negation);
        }
        if least[0] == u64::MAX {
            hash.add(folded);
        }
        hash.add(least.map(u64::to_le_bytes).as_flattened());
    }

    /// In lower case, with one space between words. Every import runs this on every byte, so it has no branch.
    fn fold(&mut self, text: &str) -> &[u8] {
        let text = text.trim().as_bytes();
        self.folded.resize(text.len(), 0);
        let (mut length, mut follows_space) = (0, false);
        for &byte in text {
            let is_space = byte <= b' ';
            self.folded[length] = byte.to_ascii_lowercase().max(b' ');
            length += usize::from(!(is_space & follows_space));
            follows_space = is_space;
        }
        &self.folded[..length]
    }
}

struct Hash(u64);

impl Hash {
    fn add(&mut self, bytes: &[u8]) {
        self.0 = xxh3_64_with_seed(bytes, self.0);
    }
}

fn without_marks(word: &[u8]) -> &[u8] {
    let is_kept = |byte: &u8| !byte.is_ascii_punctuation() || matches!(byte, b'$' | b'%');
    let start = word.iter().position(is_kept).unwrap_or(word.len());
    // A minus sign is part of its figure.
    let start = start - usize::from(word[..start].ends_with(b"-") && word.get(start).is_some_and(u8::is_ascii_digit));
    &word[start..word.iter().rposition(is_kept).map_or(start, |last| last + 1)]
}

/// Each reader of a circular gets other ones.
fn is_address(word: &[u8]) -> bool {
    let is_telephone = || word.split(|&byte| byte == b'-').map(<[u8]>::len).eq([3, 3, 4]) && word[0].is_ascii_digit();
    word.len() > 7 && (word.starts_with(b"http") || word.contains(&b'@') || is_telephone())
}

/// Tags stay, since one may be "[Rejected]".
fn topic(mut subject: &str) -> &str {
    while let Some((prefix, rest)) = subject.split_once(':')
        && is_among(prefix.trim(), &["re", "fw", "fwd", "aw", "wg", "tr"])
    {
        subject = rest;
    }
    subject.trim()
}

/// The text that it forwards, if it says nothing else.
fn forwarded(version: &Version) -> Option<String> {
    let [span] = &version.spans[..] else { return None };
    let (before, rest) = version.text.split_at_checked(span.start as usize)?;
    let (text, after) = rest.split_at_checked(span.end.checked_sub(span.start)? as usize)?;
    let comment = before.trim().trim_end_matches(['.', ':']);
    if span.kind() != SpanKind::Forward || !is_among(comment, &["", "fyi"]) || !after.trim().is_empty() {
        return None;
    }
    let lines = Vec::from_iter(text.lines().map(|line| line.trim_start_matches(['>', ' '])));
    let is_its_subject = |line: &&str| line.strip_prefix("Subject:").map(topic) == Some(topic(&version.subject));
    let is_field = |line: &&&str| {
        line.split_once(':').is_some_and(|(name, _)| is_among(name, &["from", "to", "cc", "date", "reply-to"]))
    };
    let header = lines.iter().take(HEADER_LINES_MAX).position(is_its_subject);
    let header = header.map_or(0, |at| at + 1 + lines[at + 1..].iter().take_while(is_field).count());
    Some(lines[header..].join("\n"))
}

/// Without the first lines that only address its reader, such as "To: Ada Park" and "Dear Ada Park,".
fn without_greeting(mut text: &str) -> &str {
    while let Some((line, rest)) = text.trim_start().split_once('\n')
        && line.split_once(':').is_some_and(|(field, _)| is_among(field, &["to", "attn", "email", "e-mail"]))
    {
        text = rest;
    }
    let Some((line, rest)) = text.trim_start().split_once('\n') else { return text };
    let Some(line) = line.trim_end().strip_suffix(',') else { return text };
    let (opening, name) = line.split_once(' ').unwrap_or((line, ""));
    let is_name =
        |word: &str| word == "all" || (word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphabetic));
    let greets = is_among(opening, &["hi", "hello", "dear"]) && name.split_whitespace().all(is_name);
    if greets { rest } else { text }
}

fn is_among(word: &str, words: &[&str]) -> bool {
    words.iter().any(|known| word.eq_ignore_ascii_case(known))
}
