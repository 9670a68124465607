//! Where does a passage stand in a text, and what is left without it?
//!
//! Letter case, white space and quote marks do not count, so a passage is found however it was wrapped or quoted.

use std::collections::BTreeMap;
use std::{collections::BTreeSet, ops::Range};

use annals_proto::{Original, OriginalFormat, Piece, Position, Stretch, Version, attachment::Body};
use annals_vault::Fingerprinter;

/// Stands where something was cut.
pub const MARK: &str = "[redacted]";
/// A shorter passage must stand as a word of its own, or "pin" would be cut from "shopping".
const INSIDE_WORDS_LETTERS_MIN: usize = 6;
/// What one BLAKE3 block holds of ASCII. A later edit inside a long passage spoils only one piece.
const PIECE_LETTERS_MAX: usize = 62;

fn is_unseen(letter: char) -> bool {
    letter.is_whitespace() || matches!(letter, '\u{AD}' | '\u{200B}' | '\u{FEFF}' | '\0' | '>')
}

/// By byte of ASCII: its small letter, or zero if it is left out.
const OUTLINES: [u8; 256] = {
    let (mut table, mut byte) = ([0; 256], 0_u8);
    while byte.is_ascii() {
        table[byte as usize] = if matches!(byte, 9..=13 | b' ' | b'>' | b'|') { 0 } else { byte.to_ascii_lowercase() };
        byte += 1;
    }
    table
};

/// As [`Letters`], without their places and without any `|`. It is many times quicker, for ruling a passage out.
pub fn outline(text: &str) -> Vec<u8> {
    let (mut outline, mut end, mut rest) = (Vec::new(), 0, text);
    while !rest.is_empty() {
        let plain =
            if end == 0 && rest.is_ascii() { rest.len() } else { rest.bytes().take_while(u8::is_ascii).count() };
        outline.resize(outline.len().max(end + rest.len() + 4), 0);
        // Without a branch, since a redaction brings every byte of the archive here.
        for &byte in &rest.as_bytes()[..plain] {
            let kept = OUTLINES[usize::from(byte)];
            outline[end] = kept;
            end += usize::from(kept != 0);
        }
        let mut others = rest[plain..].chars();
        if let Some(letter) = others.next().filter(|&letter| !is_unseen(letter)) {
            end += letter.to_lowercase().next().unwrap_or(letter).encode_utf8(&mut outline[end..]).len();
        }
        rest = others.as_str();
    }
    outline.truncate(end);
    outline
}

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
            if !(is_unseen(letter) || (letter == '|' && is_line_start)) {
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

/// A part of a version. Attachments go by their index.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Field {
    Text,
    Subject,
    OtherText,
    Original,
    FileName(usize),
    FileText(usize),
    FileBytes(usize),
}

impl Field {
    /// See `Stretch.field`.
    pub fn number(self) -> u32 {
        match self {
            Self::Text => 0,
            Self::Subject => 1,
            Self::OtherText => 2,
            Self::Original => 3,
            Self::FileName(index) => 4 + 3 * index as u32,
            Self::FileText(index) => 5 + 3 * index as u32,
            Self::FileBytes(index) => 6 + 3 * index as u32,
        }
    }

    /// Every part, with its text. The original and an attachment's bytes have none, and can only go whole.
    pub fn all(version: &Version) -> impl Iterator<Item = (Self, &str)> {
        let own = [
            (Self::Text, &version.text[..]),
            (Self::Subject, &version.subject),
            (Self::OtherText, &version.other_text),
            (Self::Original, ""),
        ];
        let files = version.attachments.iter().enumerate().flat_map(|(index, file)| {
            [(Self::FileName(index), &file.name[..]), (Self::FileText(index), &file.text), (Self::FileBytes(index), "")]
        });
        own.into_iter().chain(files)
    }

    pub fn stretch(self, source: u64, event: Position, range: Range<usize>) -> Stretch {
        Stretch { source, event, field: self.number(), start: range.start as u32, end: range.end as u32 }
    }
}

/// The ranges that were cut from each field of one version, in order and apart, by the field's number.
pub type Made = BTreeMap<u32, Vec<Range<usize>>>;

/// What was taken out of a message.
#[derive(Default)]
pub struct Cuts {
    pub passages: Vec<String>,
    pub dropped_files: bool,
    /// The passages go from its id, its reactions and its attachments' addresses and types too.
    pub reaches_labels: bool,
    /// The rewritten versions' originals are rid of the passages, and stay.
    pub keeps_originals: bool,
}

impl Cuts {
    /// Cuts what `find` points at from each of a version's parts. An attachment that held any of it loses its bytes.
    pub fn make(&mut self, version: &mut Version, find: &mut dyn FnMut(Field, &str) -> Vec<Range<usize>>) -> Made {
        let mut made = Made::new();
        for (field, text) in Field::all(version) {
            let ranges = merged(find(field, text));
            self.passages.extend(ranges.iter().map(|range| text[range.clone()].to_owned()).filter(|it| !it.is_empty()));
            made.extend((!ranges.is_empty()).then_some((field.number(), ranges)));
        }
        put_marks(version, &made, MARK);
        for (index, file) in version.attachments.iter_mut().enumerate() {
            let is_cut = |field: Field| made.contains_key(&field.number());
            // An address often spells the name, in an encoding of its own.
            if is_cut(Field::FileName(index)) {
                file.url.clear();
            }
            if is_cut(Field::FileText(index)) || is_cut(Field::FileBytes(index)) {
                (file.body, self.dropped_files) = (None, true);
            }
        }
        made
    }
}

/// Puts `mark` in place of each range.
pub(crate) fn put_marks(version: &mut Version, made: &Made, mark: &str) {
    let put = |field: Field, text: &mut String| {
        made.get(&field.number()).into_iter().for_each(|ranges| *text = with_marks(text, ranges, mark));
    };
    put(Field::Text, &mut version.text);
    put(Field::Subject, &mut version.subject);
    put(Field::OtherText, &mut version.other_text);
    for (index, file) in version.attachments.iter_mut().enumerate() {
        put(Field::FileName(index), &mut file.name);
        put(Field::FileText(index), &mut file.text);
    }
    if let Some(ranges) = made.get(&Field::Text.number()) {
        let moved = mover(ranges, mark);
        version.spans.iter_mut().for_each(|span| (span.start, span.end) = (moved(span.start), moved(span.end)));
        version.spans.retain(|span| span.start < span.end);
    }
}

/// `text`, with [`MARK`] for each of these ranges.
pub fn without(text: &str, ranges: Vec<Range<usize>>) -> String {
    with_each_as(text, ranges, MARK)
}

pub fn with_each_as(text: &str, ranges: Vec<Range<usize>>, mark: &str) -> String {
    with_marks(text, &merged(ranges), mark)
}

/// `text`, without the passages that these are the pieces of.
pub(crate) fn without_pieces(text: &str, pieces: &[Piece], fingerprinter: &Fingerprinter) -> String {
    if pieces.is_empty() { text.into() } else { without(text, Letters::of(text).find_pieces(pieces, fingerprinter)) }
}

/// An original may hold a passage in any encoding, so none outlives a redaction.
pub fn drop_original(original: &mut Option<Original>) {
    if let Some(original) = original {
        *original = Original { bytes: Vec::new(), format: OriginalFormat::Text.into(), cuts: vec![MARK.into()] };
    }
}

/// Takes away all that could give back a version's wording before its cuts.
pub(crate) fn drop_traces(version: &mut Version, keeps_original: bool) {
    if !keeps_original {
        drop_original(&mut version.original);
    }
    // It is a plain hash, which would confirm a guess.
    version.revision.clear();
    for file in &mut version.attachments {
        file.body.take_if(|body| matches!(body, Body::MailPart(_)));
    }
}

pub(crate) fn merged(mut ranges: Vec<Range<usize>>) -> Vec<Range<usize>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        kept.end = if touches { kept.end.max(next.end) } else { kept.end };
        touches
    });
    ranges
}

fn with_marks(text: &str, ranges: &[Range<usize>], mark: &str) -> String {
    let (mut left, mut done) = (String::with_capacity(text.len()), 0);
    for range in ranges {
        left.extend([&text[done..range.start], mark]);
        done = range.end;
    }
    left + &text[done..]
}

/// Where an offset of a text lies once `mark` stands for each range. One inside a range comes after its mark.
pub(crate) fn mover<'a>(ranges: &'a [Range<usize>], mark: &str) -> impl Fn(u32) -> u32 + use<'a> {
    let (mut ends, mut done) = (Vec::<usize>::new(), 0);
    for range in ranges {
        ends.push(ends.last().unwrap_or(&0) + (range.start - done) + mark.len());
        done = range.end;
    }
    move |offset| match ranges.partition_point(|range| range.start < offset as usize).checked_sub(1) {
        Some(before) => (ends[before] + (offset as usize).saturating_sub(ranges[before].end)) as u32,
        None => offset,
    }
}

#[cfg(test)]
mod tests {
    use annals_proto::Span;

    use super::*;

    #[test]
    fn an_outline_has_the_same_letters() {
        for text in ["> Plain\tText\n", "ȺȺȺȺȺȺȺȺ Größe\u{AD}İ 漢字 x\0"] {
            assert_eq!(outline(text), Letters::of(text).letters.as_bytes());
        }
    }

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
