//! What words does a text have, and which of them does its author show to be someone else's?

use std::{hash::BuildHasher, ops::Range, sync::LazyLock};

use annals_archive::passage::Field;
use annals_proto::{Channel, MessageRow, SpanKind, Version};
use annals_select::words::{Words, stands_alone};
use foldhash::{HashSet, quality::FixedState};

/// English function words and courtesies. A phrase made of these tells nothing of who wrote it first.
const EVERYDAY: &str = "a about advance after again all also am an and any anything appreciate appreciated are as at \
    attached back be been before best but by can contact could d day dear did do does don else feel find for forward free \
    from further get good great greatly had has have he hear hearing hello help her here hesitate hi his hope how i if in \
    information is it its just kind know let like ll look looking m many may me more morning much my need no not now of ok \
    on one or our out please question questions quick re reach regards reply response s see she should sincerely so some \
    soon sorry t take thank thanks that the their them then there these they think this time to too up us ve very was we \
    week weekend well were what when where which who why will wishes with would yes you your yours";

static EVERYDAY_HASHES: LazyLock<HashSet<u64>> = LazyLock::new(|| EVERYDAY.split(' ').map(hash).collect());

pub(super) fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::with_seed(0).hash_one(value)
}

pub(super) struct Token {
    pub hash: u64,
    pub place: Range<usize>,
    /// Shown as quoted or forwarded.
    pub is_marked: bool,
    pub is_in_signature: bool,
    pub begins_line: bool,
    /// A letter of a script without spaces, which says about half as much as a word.
    pub is_letter: bool,
    /// No space parts it from the word before, as in a web address or a line of code.
    pub is_joined: bool,
}

impl Token {
    pub fn is_telling(&self) -> bool {
        !EVERYDAY_HASHES.contains(&self.hash)
    }

    /// Whether it is telling, and is not written as a name, a number or a part of an address is. `text` is its own.
    pub fn is_prose(&self, text: &str) -> bool {
        let (word, mut after) = (&text[self.place.clone()], text[self.place.end..].chars());
        let is_name = word.starts_with(char::is_uppercase) && (word.contains(char::is_lowercase) || word.len() < 4);
        let runs_on =
            after.next().is_some_and(|sign| "@._/+=".contains(sign)) && after.next().is_some_and(char::is_alphanumeric);
        let is_in_address = !self.is_letter && (self.is_joined || runs_on);
        self.is_telling() && !is_name && !is_in_address && word.starts_with(char::is_alphabetic)
    }
}

/// One text of one version of a message.
#[derive(Clone, Copy)]
pub(super) struct Text<'a> {
    pub row: &'a MessageRow,
    pub version: &'a Version,
    pub field: Field,
    pub text: &'a str,
    /// All of it may be another's words: it is a payload that could not be read, or a gateway's copy of a mail.
    pub is_borrowed: bool,
}

impl<'a> Text<'a> {
    pub fn all(row: &'a MessageRow, version: &'a Version) -> impl Iterator<Item = Self> {
        let texts =
            Field::all(version).filter(|(field, text)| !text.is_empty() && !matches!(field, Field::FileName(_)));
        texts.map(move |(field, text)| Self { row, version, field, text, is_borrowed: false })
    }

    pub fn tokens(&self) -> Vec<Token> {
        let (skipped, is_answer) = if self.field == Field::Subject { subject_prefix(self.text) } else { (0, false) };
        let is_answer = is_answer || (self.field == Field::Subject && !self.row.facts().parent.is_empty());
        // The mail importer tells a quote mark from a console's prompt. Elsewhere the mark is all there is to go by.
        let trusts_spans = self.field == Field::Text && self.row.facts().channel() == Channel::Email;
        let mut spans = self.version.spans.iter().filter(|_| self.field == Field::Text).peekable();
        let (mut tokens, mut word, mut offset) = (Vec::with_capacity(self.text.len() / 4), String::new(), skipped);
        for line in self.text[skipped..].split_inclusive('\n') {
            let marks = quote_marks(line);
            let (mut words, first) = (Words::of(&line[marks..]), tokens.len());
            while let Some(place) = words.next_into(&mut word) {
                let place = offset + marks + place.start..offset + marks + place.end;
                while spans.next_if(|span| span.end as usize <= place.start).is_some() {}
                let span = spans.peek().filter(|span| span.start as usize <= place.start).map(|span| span.kind());
                let is_in_signature = span == Some(SpanKind::Signature);
                let gap = tokens[first..].last().map(|last: &Token| &self.text[last.place.end..place.start]);
                tokens.push(Token {
                    is_joined: gap.is_some_and(|gap| !gap.contains(char::is_whitespace)),
                    hash: hash(word.as_str()),
                    is_in_signature,
                    is_marked: is_answer
                        || self.is_borrowed
                        || (span.is_some() && !is_in_signature)
                        || (marks > 0 && !trusts_spans),
                    begins_line: tokens.len() == first,
                    is_letter: word.starts_with(stands_alone),
                    place,
                });
            }
            offset += line.len();
        }
        tokens
    }
}

/// The length of `> > ` or `Ada> ` at the start of a line.
pub(super) fn quote_marks(line: &str) -> usize {
    let mut rest = line;
    loop {
        let trimmed = rest.trim_start_matches([' ', '\t']);
        let name = trimmed.bytes().take_while(u8::is_ascii_alphabetic).take(12).count();
        match trimmed[name..].strip_prefix('>').filter(|after| name == 0 || after.starts_with(char::is_whitespace)) {
            Some(after) => rest = after,
            None => return line.len() - rest.len(),
        }
    }
}

/// The length of `Re: [list] Fwd: `, and whether it has more than a list's tag.
fn subject_prefix(subject: &str) -> (usize, bool) {
    let (mut rest, mut is_answer) = (subject.trim_start(), false);
    loop {
        let tag =
            rest.strip_prefix('[').and_then(|inside| inside.split_once(']')).filter(|(tag, _)| !tag.contains(' '));
        let word =
            rest.split_once(':').filter(|(word, _)| word.chars().count() <= 3 && word.chars().all(char::is_alphabetic));
        let Some((_, after)) = tag.or(word) else { return (subject.len() - rest.len(), is_answer) };
        (rest, is_answer) = (after.trim_start(), is_answer || tag.is_none());
    }
}
