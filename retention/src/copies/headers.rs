//! Where do the sources' subjects and attachments stand again? Both may be too short, or have no words, for a shingle.
//!
//! A quoted header gives a subject after a label, in any language: `Subject: RE: Org chart`. So whatever follows a
//! colon or a list's tag, up to the end of its line, is compared with the subjects that the sources' authors chose.

use std::ops::Range;

use annals_archive::{Message, passage::Field};
use annals_proto::{Attachment, Micros};
use foldhash::HashMap;

use super::{
    finder::{CLOCK_SLACK, Standing, key, written_at},
    mentions::Names,
    tokens::{Text, Token, hash},
};

/// The author of a quoted header is named within so many words before its subject.
const HEADER_WORDS_MAX: usize = 80;
/// Telling words in a subject that only a mail which names the author could be quoting, and that any could.
const RELATED_MIN: usize = 2;
const UNRELATED_MIN: usize = 4;

struct Subject {
    words: usize,
    key: u64,
    source: u64,
    written: Micros,
}

#[derive(Default)]
pub(super) struct Headers {
    /// By their first word.
    subjects: HashMap<u64, Vec<Subject>>,
    /// By name and size, to the source.
    files: HashMap<u64, u64>,
}

impl Headers {
    pub fn learn(&mut self, source: &Message) {
        for stored in source.standing() {
            let files = stored.version.attachments.iter().filter(|file| file.size > 0);
            self.files.extend(files.map(|file| (hash((&file.name, file.size)), source.id.0)));
            let subject = Text::all(&source.row, &stored.version).find(|text| text.field == Field::Subject);
            let words = subject.map(|subject| subject.tokens()).unwrap_or_default();
            if words.iter().any(Token::is_telling) && !words[0].is_marked {
                let (key, written) = (key(&words), source.row.sent_at().unwrap_or(Micros::MIN));
                let known = self.subjects.entry(words[0].hash).or_default();
                if known.iter().all(|subject| subject.key != key) {
                    known.push(Subject { words: words.len(), key, source: source.id.0, written });
                }
            }
        }
    }

    pub fn source_of(&self, file: &Attachment) -> Option<u64> {
        self.files.get(&hash((&file.name, file.size))).copied()
    }

    /// The source for whose subject an attached mail is named, with the length of the name before its ending.
    pub fn named_for(&self, name: Text<'_>) -> Option<(u64, usize)> {
        let stem = name.text.rsplit_once('.').map_or(name.text, |(stem, _)| stem).replace('_', " ");
        let words = Text { field: Field::Subject, text: &stem, ..name }.tokens();
        let mut subjects = self.subjects.get(&words.first()?.hash)?.iter();
        subjects.find(|subject| subject.key == key(&words)).map(|subject| (subject.source, stem.len()))
    }

    /// The words of a text that stand as one of the subjects would in a header, each with its source.
    pub fn subjects_in(&self, text: Text<'_>, tokens: &[Token]) -> Vec<(Range<usize>, u64)> {
        let (latest, mut found) =
            (written_at(text).map_or(Micros::MAX, |at| at.saturating_add(CLOCK_SLACK)), Vec::new());
        for (first, token) in tokens.iter().enumerate().filter(|_| !self.subjects.is_empty()) {
            let follows_label = || match first {
                0 => text.field == Field::Subject && token.is_marked,
                _ => {
                    !token.begins_line
                        && text.text[tokens[first - 1].place.end..token.place.start].contains([':', '：', ']'])
                }
            };
            for subject in self.subjects.get(&token.hash).filter(|_| follows_label()).into_iter().flatten() {
                let words = first..first + subject.words;
                let ends_line = tokens.get(words.end).is_none_or(|next| next.begins_line);
                let is_it = ends_line && tokens.get(words.clone()).is_some_and(|words| key(words) == subject.key);
                found.extend((is_it && subject.written <= latest).then_some((words, subject.source)));
            }
        }
        found
    }
}

/// Whether these words, which read as a source's subject, are a quote of it. Others may have chosen the same.
pub(super) fn is_quoted(tokens: &[Token], words: &Range<usize>, standing: Standing, authors: &Names) -> bool {
    let telling = tokens[words.clone()].iter().filter(|word| word.is_telling() && !word.is_letter).count();
    standing.is_in_thread
        || telling >= if standing.is_related { RELATED_MIN } else { UNRELATED_MIN }
        || authors.occur_in(&tokens[words.start.saturating_sub(HEADER_WORDS_MAX)..words.start])
}
