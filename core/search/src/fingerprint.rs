//! Which messages say the same? Those with one fingerprint.
//!
//! It leaves out only what is known to be packaging: case, spacing, a subject's "Fwd:", a mail's greeting, and the
//! header over a forward that adds nothing. No measure of similarity is used, since one changed word in a thousand may
//! be the price, the date or a "not". The less a message says, the more of its circumstances must be the same too.

use annals_archive::Message;
use annals_proto::{SpanKind, Version};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::marks::Marks;

/// Of its author's own text. Below the first, two people may write the same by chance, and below the second one may.
const ANYONES_BYTES_MIN: usize = 80;
const AUTHORS_BYTES_MIN: usize = 40;
/// Only results of one search are compared, so these are plenty.
const BITS: u32 = 48;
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
        if said < AUTHORS_BYTES_MIN || !is_all_read {
            // Only the same mail, kept twice.
            let Some(sent) = facts.sent_at.filter(|_| marks.is_written()) else { return NONE };
            hash.add(&sent.to_le_bytes());
        }
        if said < ANYONES_BYTES_MIN || !is_all_read || answers {
            hash.add(&facts.author.to_le_bytes());
            hash.add(&facts.parent);
        }
        hash.add(self.fold(topic(&version.subject)));
        hash.add(self.fold(if marks.is_written() { without_greeting(text) } else { text }));
        hash.add(version.other_text.as_bytes());
        for file in &version.attachments {
            hash.add(file.name.as_bytes());
            hash.add(&file.size.to_le_bytes());
            hash.add(file.text.as_bytes());
        }
        hash.0 >> (u64::BITS - BITS)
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

/// Without a first line such as "Dear Ada Park,".
fn without_greeting(text: &str) -> &str {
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
