//! Where does a passage stand in a text, and what is left without it?
//!
//! Letter case, white space and quote marks do not count, so a passage is found however it was wrapped or quoted.

use std::{collections::BTreeSet, ops::Range};

use annals_proto::{Attachment, Original, OriginalFormat, Piece, Span, Version, attachment::Body};
use annals_vault::Fingerprinter;

/// Stands where something was cut.
pub const MARK: &str = "[redacted]";
/// A shorter passage must stand as a word of its own, or "pin" would be cut from "shopping".
const INSIDE_WORDS_LETTERS_MIN: usize = 6;
/// What one BLAKE3 block holds of ASCII. A later edit inside a long passage spoils only one piece.
const PIECE_LETTERS_MAX: usize = 62;

/// A text with only what survives re-wrapping and quoting.
pub struct Letters<'a> {
    text: &'a str,
    letters: String,
    /// Where each letter begins, in `letters` and in `text`.
    starts: Vec<(u32, u32)>,
}

impl<'a> Letters<'a> {
    pub fn of(text: &'a str) -> Self {
        let (mut letters, mut starts) = (String::with_capacity(text.len()), Vec::with_capacity(text.len()));
        let mut is_line_start = false;
        for (offset, letter) in text.char_indices() {
            is_line_start |= letter == '\n';
            let is_unseen = letter.is_whitespace() || matches!(letter, '\u{AD}' | '\u{200B}' | '\u{FEFF}' | '\0');
            if !(is_unseen || letter == '>' || (letter == '|' && is_line_start)) {
                is_line_start = false;
                starts.push((letters.len() as u32, offset as u32));
                letters.push(letter.to_lowercase().next().unwrap_or(letter));
            }
        }
        Self { text, letters, starts }
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    /// The ranges of the text that read as `passage`.
    pub fn find(&self, passage: &Letters<'_>) -> Vec<Range<usize>> {
        let found = self.letters.match_indices(&passage.letters).filter(|(_, found)| !found.is_empty());
        let firsts = found.map(|(offset, _)| self.starts.partition_point(|&(start, _)| (start as usize) < offset));
        firsts.filter_map(|first| self.in_text(first, passage.count())).collect()
    }

    pub(crate) fn pieces(&self, fingerprinter: &Fingerprinter) -> impl Iterator<Item = Piece> {
        let length = self.count().min(PIECE_LETTERS_MAX);
        (0..self.count()).step_by(PIECE_LETTERS_MAX).map(move |first| {
            let fingerprint = self.fingerprint(fingerprinter, first.min(self.count() - length), length);
            Piece { letters: length as u32, fingerprint: fingerprint.into() }
        })
    }

    pub(crate) fn find_pieces(&self, pieces: &[Piece], fingerprinter: &Fingerprinter) -> Vec<Range<usize>> {
        let wanted: BTreeSet<_> = pieces.iter().map(|piece| &piece.fingerprint[..]).collect();
        let lengths: BTreeSet<_> = pieces.iter().map(|piece| piece.letters as usize).collect();
        let windows =
            lengths.into_iter().flat_map(|length| (length..=self.count()).map(move |end| (end - length, length)));
        windows
            .filter(|&(first, length)| wanted.contains(&self.fingerprint(fingerprinter, first, length)[..]))
            .filter_map(|(first, length)| self.in_text(first, length))
            .collect()
    }

    fn fingerprint(&self, fingerprinter: &Fingerprinter, first: usize, length: usize) -> [u8; 16] {
        let offset = |letter: usize| self.starts.get(letter).map_or(self.letters.len(), |&(start, _)| start as usize);
        fingerprinter.of(*b"q\0", &self.letters.as_bytes()[offset(first)..offset(first + length)])
    }

    fn in_text(&self, first: usize, length: usize) -> Option<Range<usize>> {
        let (start, last) = (self.starts[first].1 as usize, self.starts[first + length - 1].1 as usize);
        let end = self.text.ceil_char_boundary(last + 1);
        let joins = |letter: char| letter.is_alphanumeric() && !annals_select::words::stands_alone(letter);
        let splits_word = |at: usize| self.text[..at].ends_with(joins) && self.text[at..].starts_with(joins);
        (length >= INSIDE_WORDS_LETTERS_MIN || !(splits_word(start) || splits_word(end))).then_some(start..end)
    }
}

/// Which of a version's texts is being searched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Subject,
    Text,
    OtherText,
    FileName,
    FileText,
}

/// What was taken out of a message.
#[derive(Default)]
pub struct Cuts {
    pub passages: Vec<String>,
    pub dropped_files: bool,
}

impl Cuts {
    pub fn is_empty(&self) -> bool {
        self.passages.is_empty() && !self.dropped_files
    }

    /// Cuts what `find` points at from each of a version's texts. An attachment that held any of it loses its bytes.
    pub fn make(&mut self, version: &mut Version, find: &mut dyn FnMut(Field, &str) -> Vec<Range<usize>>) {
        let mut cut = |field, text: &mut String, spans: &mut Vec<Span>| {
            let ranges = if text.is_empty() { Vec::new() } else { merged(find(field, text)) };
            self.passages.extend(ranges.iter().map(|range| text[range.clone()].to_owned()));
            replace(text, spans, &ranges);
            !ranges.is_empty()
        };
        cut(Field::Subject, &mut version.subject, &mut Vec::new());
        cut(Field::Text, &mut version.text, &mut version.spans);
        cut(Field::OtherText, &mut version.other_text, &mut Vec::new());
        for Attachment { name, text, url, body, .. } in &mut version.attachments {
            // An address often spells the name, in an encoding of its own.
            if cut(Field::FileName, name, &mut Vec::new()) | cut(Field::FileName, url, &mut Vec::new()) {
                url.clear();
            }
            if cut(Field::FileText, text, &mut Vec::new()) {
                (*body, self.dropped_files) = (None, true);
            }
        }
    }
}

/// An original may hold a passage in any encoding, so none outlives a redaction.
pub(crate) fn drop_original(original: &mut Option<Original>) {
    if let Some(original) = original {
        *original = Original { bytes: Vec::new(), format: OriginalFormat::Text.into(), cuts: vec![MARK.into()] };
    }
}

/// Takes away all that could give back a version's wording before its cuts.
pub(crate) fn drop_traces(version: &mut Version) {
    drop_original(&mut version.original);
    // It is a plain hash, which would confirm a guess.
    version.revision.clear();
    for file in &mut version.attachments {
        file.body.take_if(|body| matches!(body, Body::MailPart(_)));
    }
}

fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    ranges
}

fn replace(text: &mut String, spans: &mut Vec<Span>, ranges: &[Range<usize>]) {
    if ranges.is_empty() {
        return;
    }
    let (mut left, mut done, mut marks) = (String::with_capacity(text.len()), 0, Vec::new());
    for range in ranges {
        left.push_str(&text[done..range.start]);
        left.push_str(MARK);
        marks.push(left.len());
        done = range.end;
    }
    left.push_str(&text[done..]);
    let moved = |offset: u32| match ranges.partition_point(|range| range.start < offset as usize).checked_sub(1) {
        Some(before) => (marks[before] + (offset as usize).saturating_sub(ranges[before].end)) as u32,
        None => offset,
    };
    spans.iter_mut().for_each(|span| (span.start, span.end) = (moved(span.start), moved(span.end)));
    spans.retain(|span| span.start < span.end);
    *text = left;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without(passage: &str, text: &str, spans: Vec<Span>) -> Version {
        let mut version = Version { text: text.into(), spans, ..Version::default() };
        Cuts::default().make(&mut version, &mut |_, text| Letters::of(text).find(&Letters::of(passage)));
        version
    }

    #[test]
    fn a_passage_is_found_however_it_is_wrapped_but_a_short_one_only_as_a_word() {
        for (passage, text, left) in [
            ("Clé du coffre", "la\n> CLÉ du\n> | coffre!", "la\n> [redacted]!"),
            ("hunter2", "?pw%3Dhunter2&x", "?pw%3D[redacted]&x"),
            ("pin", "my pin, shopping", "my [redacted], shopping"),
            ("密码", "我的密码是", "我的[redacted]是"),
            (" > ", "a > b", "a > b"),
        ] {
            assert_eq!(without(passage, text, Vec::new()).text, left);
        }
    }

    #[test]
    fn spans_keep_their_words() {
        let left = without(
            "a long and secret sentence",
            "a long and secret sentence\n> quoted\nmine",
            vec![Span { start: 27, end: 35, kind: 0 }],
        );
        assert_eq!(&left.text[left.spans[0].start as usize..left.spans[0].end as usize], "> quoted");
    }
}
