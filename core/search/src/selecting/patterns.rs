//! In which documents of a segment does a pattern occur?
//!
//! Postings give the documents that hold its words. Only for those are positions read, and shown to
//! [`Pattern::occurs`] a text at a time, just as the matcher shows it a message's own.

use annals_select::{Field, Form, Pattern, Phrase, Word};
use foldhash::HashMap;
use tantivy::{DocId, schema};

use crate::{
    bits::Bits,
    columns::Segment,
    keys::Wanted,
    layout::Piece,
    postings::Postings,
    schema::{BORROWED, HIDDEN, OWN},
};

/// By whether a piece is the message's own.
const SHOWN_FIELDS: [schema::Field; 2] = [BORROWED, OWN];

fn terms_of(word: &Word) -> Vec<Wanted<'_>> {
    match word.form() {
        Form::Exact => word.spellings().map(Wanted::Word).collect(),
        Form::Prefix => word.spellings().map(Wanted::Prefix).collect(),
        Form::Inflected => word.stems().iter().map(|stem| Wanted::Stem(stem)).collect(),
    }
}

/// False if it has a word so long that the index knows only its start.
pub(super) fn is_exact(pattern: &Pattern) -> bool {
    pattern.phrases().flatten().flat_map(terms_of).all(Wanted::is_exact)
}

/// Whether it is enough to know that a document holds a word.
pub(super) fn is_one_word(field: Field, pattern: &Pattern) -> bool {
    field == Field::Anywhere && matches!(pattern, Pattern::Phrase(phrase) if phrase.len() == 1)
}

/// Those of `among` that have its words, in any order, in what is not shown of them.
pub(super) fn may_be_hidden_in(segment: &Segment, pattern: &Pattern, among: &Bits) -> tantivy::Result<Bits> {
    Words { segment, fields: &[HIDDEN], known: HashMap::default() }.holding(pattern, among)
}

/// Those of `among` that are live, and in whose current wording it occurs.
pub(super) fn shown_in(segment: &Segment, field: Field, pattern: &Pattern, among: &Bits) -> tantivy::Result<Bits> {
    let mut words = Words { segment, fields: &SHOWN_FIELDS, known: HashMap::default() };
    let holding = words.holding(pattern, among)?;
    if is_one_word(field, pattern) || holding.is_empty() {
        return Ok(holding);
    }
    let documents = Vec::from_iter(holding.iter());
    let (mut numbers, mut cursors) = (HashMap::default(), Vec::new());
    for (word, (postings, _)) in &words.known {
        let cursor = |postings: &Postings| postings.occurrences_in(&documents).map(|all| Cursor { all, next: 0 });
        numbers.insert(*word, cursors.len());
        cursors.push(postings.iter().map(cursor).collect::<Result<Vec<_>, _>>()?);
    }
    let mut runs = Vec::new();
    Ok(holding.filtered(|document| {
        read_runs(segment, document, &mut runs);
        let texts = runs.chunk_by(|_, next| next.piece.continues);
        texts.filter(|text| field == Field::Anywhere || text[0].piece.field == field).any(|text| {
            pattern.occurs(&mut |word| {
                let number = numbers.get(&key_of(word));
                number.map(|&number| positions_in(text, document, &mut cursors[number])).unwrap_or_default()
            })
        })
    }))
}

fn key_of(word: &Word) -> (&str, Form) {
    (word.written(), word.form())
}

/// A pattern's words, each looked up once. One is missing if no document has the words before it in its phrase.
struct Words<'a> {
    segment: &'a Segment,
    fields: &'a [schema::Field],
    /// The postings in each field, and the documents that hold it in any.
    known: HashMap<(&'a str, Form), (Vec<Postings>, Bits)>,
}

impl<'a> Words<'a> {
    fn holding(&mut self, pattern: &'a Pattern, among: &Bits) -> tantivy::Result<Bits> {
        match pattern {
            Pattern::Phrase(phrase) => self.holding_any(std::slice::from_ref(phrase), among),
            Pattern::Near(near) => {
                let first = self.holding_any(&near.first, among)?;
                self.holding_any(&near.second, &first)
            }
        }
    }

    fn holding_any(&mut self, phrases: &'a [Phrase], among: &Bits) -> tantivy::Result<Bits> {
        let mut any = among.cleared();
        for phrase in phrases {
            let mut all = among.clone();
            for word in phrase {
                if !all.is_empty() {
                    all &= self.holding_word(word)?;
                }
            }
            any |= &all;
        }
        Ok(any)
    }

    fn holding_word(&mut self, word: &'a Word) -> tantivy::Result<&Bits> {
        if !self.known.contains_key(&key_of(word)) {
            let (mut all, mut documents) = (Vec::new(), Bits::none(self.segment.reader.max_doc()));
            for &field in self.fields {
                let postings = Postings::of(self.segment, field, &terms_of(word))?;
                postings.add_documents_to(&mut documents)?;
                all.push(postings);
            }
            self.known.insert(key_of(word), (all, documents));
        }
        Ok(&self.known[&key_of(word)].1)
    }
}

/// A piece, and the positions that it has in its field of the index.
struct Run {
    piece: Piece,
    start: u32,
    words: u32,
}

fn read_runs(segment: &Segment, document: DocId, runs: &mut Vec<Run>) {
    runs.clear();
    let mut starts = [0; SHOWN_FIELDS.len()];
    for (piece, words) in segment.layout(document).map(Piece::unpacked) {
        let start = &mut starts[usize::from(piece.is_own)];
        runs.push(Run { piece, start: *start, words });
        *start += words + 1;
    }
    if runs.is_empty() {
        runs.push(Run { piece: Piece::PLAIN, start: 0, words: u32::MAX });
    }
}

/// A word's occurrences in one field, which are asked for in the order of documents.
struct Cursor {
    all: Vec<(DocId, u32)>,
    next: usize,
}

impl Cursor {
    /// From this position of the document on.
    fn from(&mut self, document: DocId, start: u32) -> impl Iterator<Item = u32> {
        while self.all.get(self.next).is_some_and(|found| found.0 < document) {
            self.next += 1;
        }
        let rest = &self.all[self.next..];
        let earlier = if start == 0 { 0 } else { rest.partition_point(|&found| found < (document, start)) };
        rest[earlier..].iter().take_while(move |found| found.0 == document).map(|found| found.1)
    }
}

/// Counted from the start of the text.
fn positions_in(text: &[Run], document: DocId, cursors: &mut [Cursor]) -> Vec<u32> {
    let (mut positions, mut words_before) = (Vec::new(), 0);
    for run in text {
        let offsets = cursors[usize::from(run.piece.is_own)].from(document, run.start).map(|at| at - run.start);
        positions.extend(offsets.take_while(|&offset| offset < run.words).map(|offset| words_before + offset));
        words_before += run.words;
    }
    positions
}
