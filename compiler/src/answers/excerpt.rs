//! Which run of a text's sentences bears most on a question?

use std::ops::Range;

use super::question::{Found, Question, Terms};
use crate::{
    analysis::sentences::{Form, split},
    grounding::terms::is_question,
};

/// A longer one, such as a log or a table, is taken in pieces.
const SENTENCE_BYTES_MAX: usize = 400;
/// What a run gains, beside its share of the question, for its best sentence's share.
const DENSITY_WORTH: f32 = 0.5;
/// And for giving the kind of answer that is wanted.
const KIND_WORTH: f32 = 0.1;

#[derive(Clone)]
pub(super) struct Sentence {
    place: Range<usize>,
    pub found: Found,
    pub asks: bool,
}

/// A text, or a run of its sentences, as it bears on one question.
#[derive(Clone, Default)]
pub(super) struct Excerpt {
    pub text: String,
    pub sentences: Vec<Sentence>,
}

/// Its sentences, and by paragraphs whatever lies between them, since code and output can be an answer too.
fn places_in(text: &str, form: Form) -> Vec<Range<usize>> {
    let mut cuts = Vec::from_iter(split(text, form).into_iter().flat_map(|sentence| [sentence.start, sentence.end]));
    cuts.extend(text.match_indices("\n\n").map(|(at, _)| at).chain([0, text.len()]));
    cuts.sort_unstable();
    let mut places = Vec::new();
    for pair in cuts.windows(2) {
        let mut rest = text[pair[0]..pair[1]].trim_start();
        while !rest.is_empty() {
            let (start, piece) = (pair[1] - rest.len(), first_piece(rest));
            if piece.contains(char::is_alphanumeric) {
                places.push(start..start + piece.trim_end().len());
            }
            rest = rest[piece.len()..].trim_start();
        }
    }
    places
}

/// It ends between words if it can, and not at a full stop, which within a sentence is an abbreviation's.
fn first_piece(sentence: &str) -> &str {
    if sentence.trim_end().len() <= SENTENCE_BYTES_MAX {
        return sentence;
    }
    let most = &sentence[..sentence.floor_char_boundary(SENTENCE_BYTES_MAX)];
    let pieces = most.rmatch_indices(char::is_whitespace).map(|(at, _)| &most[..at]);
    pieces.take_while(|piece| piece.len() > most.len() / 2).find(|it| !it.trim_end().ends_with('.')).unwrap_or(most)
}

fn terms_of(sentences: &[Sentence]) -> Terms {
    sentences.iter().map(|sentence| sentence.found.terms).collect()
}

impl Excerpt {
    pub fn whole(text: String, form: Form, question: &Question) -> Self {
        let sentence = |place: Range<usize>| {
            let words = &text[place.clone()];
            Sentence { place, found: question.find_in(words), asks: is_question(words) }
        };
        Self { sentences: places_in(&text, form).into_iter().map(sentence).collect(), text }
    }

    pub fn terms(&self) -> Terms {
        terms_of(&self.sentences)
    }

    pub fn asks(&self) -> bool {
        self.sentences.iter().any(|sentence| sentence.asks)
    }

    pub fn statements(&self) -> impl Iterator<Item = &Sentence> {
        self.sentences.iter().filter(|sentence| !sentence.asks)
    }

    pub fn words_of(&self, sentence: &Sentence) -> &str {
        &self.text[sentence.place.clone()]
    }

    /// The best run within `bytes_max`, or one sentence if that is longer. `known` are the terms that its subject
    /// gives already. A run begins where a term is, since what follows a subject says more of it than what precedes.
    pub fn best(&self, question: &Question, known: Terms, bytes_max: usize) -> Self {
        let all = &self.sentences;
        let fits = |first: usize, last: usize| all[last].place.end - all[first].place.start <= bytes_max;
        let run_from =
            |first: usize| first..(first + 1..all.len()).find(|&last| !fits(first, last)).unwrap_or(all.len());
        let worth = |run: &Range<usize>| {
            let (sentences, terms) = (&all[run.clone()], terms_of(&all[run.clone()]));
            let densest = sentences.iter().map(|it| question.share(it.found.terms)).fold(0.0, f32::max);
            let has_kind = sentences.iter().any(|it| question.wanted.is_given_by(self.words_of(it)));
            (question.share(terms) + question.share(terms.without(known))) / 2.0
                + DENSITY_WORTH * densest
                + KIND_WORTH * f32::from(has_kind)
        };
        if self.text.len() <= bytes_max {
            return self.clone();
        }
        let firsts = (0..all.len()).filter(|&first| first == 0 || !all[first].found.terms.is_empty());
        let runs = firsts.map(run_from).map(|run| (worth(&run), run));
        let Some((_, mut run)) = runs.reduce(|best, other| if other.0 > best.0 { other } else { best }) else {
            return Self::default();
        };
        while run.start > 0 && fits(run.start - 1, run.end - 1) {
            run.start -= 1;
        }
        let (start, end) = (all[run.start].place.start, all[run.end - 1].place.end);
        let moved = |it: &Sentence| Sentence { place: it.place.start - start..it.place.end - start, ..it.clone() };
        Self { text: self.text[start..end].into(), sentences: all[run].iter().map(moved).collect() }
    }
}
