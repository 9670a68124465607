//! What does a query ask for? Any text is one.
//!
//! A text that is written in the query language selects exactly what it says, and its words only rank the matches.
//! Any other is searched as text: not every word need match, though the fields in it that work still filter.

mod concepts;
mod correspondents;
mod dates;
mod english;
mod exact;
mod names;
mod syntax;

use std::ops::Range;

use annals_archive::{Access, Reader, Result};
use annals_proto::{DAY, Micros, PersonId};
use annals_select::{Predicate, stems::stem, uses_syntax, words::Words};
use concepts::Word;
use syntax::Piece;
use tantivy::DocId;

use crate::{columns::Segment, marks::asks, sight::Sight};

pub(crate) use concepts::{Concept, Form};
pub use english::is_stop_word;

/// What follows is ignored.
const QUERY_BYTES_MAX: usize = 4096;
const PIECES_MAX: usize = 128;
/// For the words of a name or a date, which say more about who spoke, and when, than about what was said.
const ASIDE_WEIGHT: f32 = 0.25;
/// What happened at a date is often told in the days after it.
const RETELLING: Micros = 7 * DAY;

/// What names and dates are looked up in.
pub(crate) struct Known<'a> {
    pub reader: &'a Reader,
    pub sight: &'a Sight<'a>,
    /// Which names the asker may know of.
    pub names: &'a Access,
    /// Whose tags are meant.
    pub matter: Option<&'a str>,
    pub now: Micros,
}

#[derive(Default)]
pub(crate) struct Query {
    pub concepts: Vec<Concept>,
    pub required: Vec<Form>,
    pub excluded: Vec<Form>,
    /// What every result must meet, with its names looked up.
    pub predicate: Predicate,
    /// Whatever meets the predicate is a result.
    pub is_exact: bool,
    /// Why it is not exact, though it seems meant to be.
    pub objection: Option<String>,
    /// A question or a sentence, whose answer may hold none of its words. Otherwise it is keywords.
    pub is_prose: bool,
    /// The people whom it names.
    pub authors: Vec<u64>,
    /// What its date may mean, in order.
    pub periods: Vec<Range<Micros>>,
    /// Empty unless it asks when.
    pub time_words: Vec<Form>,
    /// All of its words.
    pub verbatim: Form,
    /// What it is about: its text without operators and names.
    pub subject: String,
}

impl Known<'_> {
    fn with_linked(&self, people: Vec<u64>) -> Result<Vec<u64>> {
        if people.is_empty() {
            return Ok(people);
        }
        Ok(self.reader.links()?.groups_of(people.into_iter().map(PersonId))?.iter().map(|id| id.0).collect())
    }
}

impl Query {
    pub fn read(text: &str, known: &Known<'_>) -> Result<Self> {
        if !uses_syntax(text) {
            return Self::as_text(text, known)?.with_correspondents(text, known);
        }
        let objection = match exact::read(text, known)? {
            reading if is_filtered_question(text, reading.is_ok()) => "it is a question".into(),
            Ok(predicate) => return Ok(Self::exact(predicate)),
            Err(objection) => objection,
        };
        Ok(Self { objection: Some(objection), ..Self::as_text(text, known)? })
    }

    fn with_correspondents(mut self, text: &str, known: &Known<'_>) -> Result<Self> {
        let pieces = Vec::from_iter(pieces_of(text).map(|piece| piece.typed).filter(|_| !self.is_prose));
        self.concepts.extend(correspondents::concepts(&pieces, known)?);
        Ok(self)
    }

    /// Whether it was sent at the date that the query names, or soon after.
    pub fn is_at_date(&self, segment: &Segment, document: DocId) -> bool {
        !self.periods.is_empty()
            && segment.sent(document).is_some_and(|sent| {
                let next = self.periods.get(self.periods.partition_point(|period| period.end + RETELLING <= sent));
                next.is_some_and(|period| period.start <= sent)
            })
    }

    pub fn may_be_at_date(&self, segment: &Segment) -> bool {
        self.periods.iter().any(|period| segment.overlaps(period.start, period.end + RETELLING))
    }

    pub fn as_text(text: &str, known: &Known<'_>) -> Result<Self> {
        let (mut query, mut pieces, mut filters) = (Self::default(), Vec::new(), Vec::new());
        for piece in pieces_of(text) {
            let filter = piece.typed.trim_end_matches(['?', ',']);
            if piece.has_field && exact::read(filter, known)?.is_ok() {
                filters.push(filter);
            } else {
                pieces.push(piece);
            }
        }
        // Read together, since a field that is repeated allows either value.
        if !filters.is_empty() {
            query.predicate =
                exact::read(&filters.join(" "), known)?.unwrap_or_else(|_| Predicate::EVERYTHING.negated());
        }
        // People quote and use dashes in a question without meaning operators: "what does rm -rf do?"
        let is_question = asks(text);
        let excludes = |piece: &Piece<'_>| piece.is_negated && !piece.has_field && !is_question;
        let has_more = !query.predicate.is_everything() || !pieces.iter().all(excludes);
        query.excluded =
            pieces.extract_if(.., |piece| has_more && excludes(piece)).map(|piece| form(piece.value)).collect();
        let phrases = pieces.iter().filter(|piece| piece.is_quoted && !piece.has_field && !is_question);
        query.required = phrases.map(|piece| form(piece.value)).collect();
        query.required.retain(|form| !form.is_empty());
        query.excluded.retain(|form| !form.is_empty());

        let mut words = words_of(&pieces);
        let plain: Vec<_> = words.iter().map(|word| word.plain.clone()).collect();
        let plain: Vec<_> = plain.iter().map(String::as_str).collect();
        let is_asked =
            is_question || (pieces.len() > 2 && plain.first().is_some_and(|word| english::opens_question(word)));
        query.is_prose = is_asked || (pieces.len() > 3 && plain.iter().any(|word| is_stop_word(word)));
        query.verbatim = plain.iter().map(|word| stem(word)).collect();
        if english::asks_for_a_time(&plain) {
            query.time_words = english::time_words().map(|word| vec![stem(word)]).collect();
        }
        let (dated, periods) = dates::mentioned(&plain, known.now).unwrap_or_default();
        let names::Named { authors, words: named } = names::among(&words, is_asked, known)?;
        (query.periods, query.authors) = (periods, authors);

        let is_aside = |at: usize| dated.contains(&at) || named.contains(&at);
        let has_subject = (0..words.len()).any(|at| !is_aside(at) && !is_stop_word(plain[at]));
        let is_telling = plain.iter().any(|word| !is_stop_word(word));
        for (at, word) in words.iter_mut().enumerate() {
            if is_telling && is_stop_word(&word.plain) {
                word.weight = 0.0;
            } else if has_subject && query.is_prose && is_aside(at) {
                word.weight = ASIDE_WEIGHT;
            }
        }
        query.concepts = concepts::of(&words);
        concepts::add_numbers(&mut query.concepts, &Vec::from_iter(pieces.iter().map(|piece| piece.typed)).join(" "));
        // Where words have no spaces between them, a piece is more than the name in it.
        let is_name =
            |piece: usize| has_subject && named.iter().any(|&at| words[at].piece == piece && !words[at].is_letter());
        let subject = pieces.iter().enumerate().filter(|(at, _)| !is_name(*at));
        query.subject = subject.map(|(_, piece)| piece.typed).collect::<Vec<_>>().join(" ");
        Ok(query)
    }
}

fn pieces_of(text: &str) -> impl Iterator<Item = Piece<'_>> {
    syntax::pieces(&text[..text.floor_char_boundary(QUERY_BYTES_MAX)]).take(PIECES_MAX)
}

/// A question whose only syntax is filters. Its answer would hardly hold every one of its words.
fn is_filtered_question(text: &str, parses: bool) -> bool {
    let rest = Vec::from_iter(pieces_of(text).filter(|piece| !piece.has_field).map(|piece| piece.typed));
    let opens_question = rest.len() > 2 && english::opens_question(&rest[0].to_lowercase());
    (opens_question || (!parses && asks(text))) && !uses_syntax(&rest.join(" "))
}

fn form(text: &str) -> Form {
    Words::of(text).map(|word| stem(&word)).collect()
}

fn words_of<'a>(pieces: &[Piece<'a>]) -> Vec<Word<'a>> {
    let mut found = Vec::new();
    for (piece, text) in pieces.iter().map(|piece| piece.typed).enumerate() {
        let (mut words, mut plain) = (Words::of(text), String::new());
        while let Some(place) = words.next_into(&mut plain) {
            let is_mention = &text[..place.start] == "@";
            found.push(Word { plain: plain.clone(), typed: &text[place], is_mention, piece, weight: 1.0 });
        }
    }
    found
}
