//! What does a question turn on, and what kind of answer does it want?
//!
//! Its terms are its words other than stop words. A term weighs more the fewer of the asker's messages hold it, and
//! the less ordinary it is: someone who asks for the "quickest way to restart the kiln" may be answered without
//! "quickest" or "way", but hardly without "kiln". The lists of words here are English. A question in another language
//! is weighed by rarity alone.

use std::{
    cell::RefCell,
    ops::{BitOr, Range},
};

use annals_archive::Result;
use annals_search::{Frequencies, is_stop_word};
use annals_select::{
    stems::{family, identifier_parts, stem},
    words::Words,
};
use foldhash::HashMap;

use super::{
    cues::{self, Wanted},
    synonyms,
};
use crate::analysis::distinctness;

/// Later ones are ignored.
const TERMS_MAX: usize = u64::BITS as usize;
/// For the words that say what sort of thing is wanted: "which *bank*", "how many *copies*".
const FOCUS_WEIGHT: f32 = 2.0;
const FOCUS_WORDS_MAX: usize = 2;
/// A name that so many messages hold, such as the organisation's own, goes without saying.
const COMMON_SHARE: f32 = 0.05;
const COMMON_MESSAGES_MIN: u64 = 20;

/// Some of a question's terms, a bit for each.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Terms(u64);

impl Terms {
    pub fn len(self) -> u32 {
        self.0.count_ones()
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    pub fn meets(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    /// Each term of either whose successor in the question is in the other.
    fn pairs_with(self, others: Self) -> Self {
        Self(self.0 & (others.0 >> 1) | others.0 & (self.0 >> 1))
    }
}

impl BitOr for Terms {
    type Output = Self;

    fn bitor(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }
}

impl FromIterator<Self> for Terms {
    fn from_iter<I: IntoIterator<Item = Self>>(all: I) -> Self {
        all.into_iter().fold(Self::default(), BitOr::bitor)
    }
}

/// What a text has of a question.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    pub terms: Terms,
    /// The terms that stand close to the one that follows them in the question.
    pub pairs: Terms,
}

struct Term {
    typed: String,
    plain: String,
    /// Among the question's words.
    place: usize,
    stems: Vec<String>,
    is_name: bool,
    is_focus: bool,
    messages: u64,
    weight: f32,
}

pub(super) struct Question {
    terms: Vec<Term>,
    /// How many messages the asker may read.
    messages: u64,
    pub wanted: Wanted,
    pub wants_newest: bool,
    /// By word as written, and `None` for a stop word. Stemming is the slow part of reading.
    known: RefCell<HashMap<String, Option<Terms>>>,
}

/// Each word without case or accents, and where it stands.
fn words_of(text: &str) -> (Vec<String>, Vec<Range<usize>>) {
    let (mut words, mut word) = (Words::of(text), String::new());
    std::iter::from_fn(|| words.next_into(&mut word).map(|place| (word.clone(), place))).unzip()
}

/// Whether it has a capital that no beginning of a sentence explains, or is a number.
fn is_written_as_name(text: &str, place: &Range<usize>) -> bool {
    let (typed, before) = (&text[place.clone()], text[..place.start].trim_end());
    let begins_sentence = before.is_empty() || before.ends_with(['.', '?', '!', ':']);
    let has_capital = typed.chars().skip(usize::from(begins_sentence)).any(char::is_uppercase);
    typed.len() > 1 && (has_capital || typed.starts_with(|first: char| first.is_ascii_digit()))
}

fn is_in_focus(words: &[String], place: usize) -> bool {
    let before = words[..place].iter().rev().take(FOCUS_WORDS_MAX);
    before.take_while(|word| cues::opens_focus(word) || !is_stop_word(word)).any(|word| cues::opens_focus(word))
}

impl Question {
    /// `count` says how many of the asker's messages hold any of each list of stems.
    pub fn of(text: &str, count: impl FnOnce(&[&[String]]) -> Result<Frequencies>) -> Result<Self> {
        let (words, places) = words_of(text);
        let wanted = Wanted::by(&words);
        let is_term = |&place: &usize| !is_stop_word(&words[place]) && !cues::is_framing(&words, place);
        // In a heading or a shout, capitals say nothing.
        let is_capitalised = |place: &Range<usize>| !text[place.clone()].starts_with(char::is_lowercase);
        let has_case = !places.iter().all(is_capitalised);
        let mut terms = Vec::<Term>::new();
        for place in (0..words.len()).filter(is_term) {
            let (plain, typed) = (&words[place], &text[places[place].clone()]);
            let mut stems = family(typed, plain);
            if terms.len() == TERMS_MAX || terms.iter().any(|known| known.stems.contains(&stem(plain))) {
                continue;
            }
            let is_name = has_case && is_written_as_name(text, &places[place]) && !cues::is_time(plain);
            if !is_name {
                synonyms::add_to(&mut stems);
            }
            // "Wi-Fi" is also written "wifi".
            for first in place.saturating_sub(1)..(place + 1).min(words.len() - 1) {
                if &text[places[first].end..places[first + 1].start] == "-" {
                    stems.push(stem(&words[first..first + 2].concat()));
                }
            }
            terms.push(Term {
                typed: typed.into(),
                plain: plain.clone(),
                place,
                stems,
                is_name,
                is_focus: is_in_focus(&words, place),
                messages: 0,
                weight: 0.0,
            });
        }
        let Frequencies { messages, holding } = count(&Vec::from_iter(terms.iter().map(|term| &term.stems[..])))?;
        for (term, holding) in terms.iter_mut().zip(holding) {
            term.messages = holding;
            term.weigh(messages);
        }
        let wants_newest = wanted != Wanted::Reason && words.iter().any(|word| cues::asks_for_newest(word));
        Ok(Self { terms, messages, wanted, wants_newest, known: RefCell::default() })
    }

    fn those(&self, is_such: impl Fn(&Term) -> bool) -> Terms {
        self.terms.iter().enumerate().filter(|(_, term)| is_such(term)).map(|(bit, _)| Terms(1 << bit)).collect()
    }

    fn each(&self, terms: Terms) -> impl Iterator<Item = &Term> {
        self.terms.iter().enumerate().filter(move |(bit, _)| terms.meets(Terms(1 << bit))).map(|(_, term)| term)
    }

    pub fn all(&self) -> Terms {
        self.those(|_| true)
    }

    pub fn focus(&self) -> Terms {
        self.those(|term| term.is_focus)
    }

    /// Such as "cost", which a sum of money says without the word.
    pub fn of_money_if_wanted(&self) -> Terms {
        self.those(|term| self.wanted == Wanted::Money && cues::is_of_money(&term.plain))
    }

    /// Those that no message holds, and that are too uncommon to be just another way of putting it.
    pub fn unknown(&self) -> Terms {
        self.those(|term| term.messages == 0 && distinctness(&term.plain) == 1.0)
    }

    /// The names that an answer must hold, if it is by or to people whose names hold `people`. One part of a person's
    /// name stands for the rest.
    pub fn names(&self, people: Terms) -> Terms {
        let common = COMMON_MESSAGES_MIN.max((self.messages as f32 * COMMON_SHARE) as u64);
        let is_person =
            |term: &Term| self.each(people).any(|part| part.is_name && part.place.abs_diff(term.place) <= 1);
        self.those(|term| term.is_name && term.messages < common && !is_person(term))
    }

    /// Of the question's weight, from 0 to 1.
    pub fn share(&self, terms: Terms) -> f32 {
        let weight = |terms| self.each(terms).map(|term| term.weight).sum::<f32>();
        weight(terms) / weight(Terms(u64::MAX)).max(f32::EPSILON)
    }

    /// As they were typed.
    pub fn words(&self, terms: Terms) -> Vec<String> {
        self.each(terms).map(|term| term.typed.clone()).collect()
    }

    pub fn find_in(&self, text: &str) -> Found {
        let (mut found, mut recent) = (Found::default(), [Terms::default(); 2]);
        let (mut words, mut plain, mut previous) = (Words::of(text), String::new(), String::new());
        while let Some(place) = words.next_into(&mut plain) {
            let compound = self.compound_of(&previous, &plain);
            found.terms = found.terms | compound;
            if let Some(terms) = self.terms_of(&text[place], &plain) {
                let terms = terms | compound;
                found.terms = found.terms | terms;
                found.pairs = found.pairs | terms.pairs_with(terms | recent[0] | recent[1]);
                recent = [terms, recent[0]];
            }
            std::mem::swap(&mut previous, &mut plain);
        }
        found
    }

    fn with_stem(&self, stem: &String) -> Terms {
        self.those(|term| term.stems.contains(stem))
    }

    fn terms_of(&self, typed: &str, plain: &str) -> Option<Terms> {
        if let Some(&known) = self.known.borrow().get(typed) {
            return known;
        }
        let parts = identifier_parts(typed).into_iter().map(|part| typed[part].to_ascii_lowercase());
        let terms = parts.chain([plain.into()]).map(|word| self.with_stem(&stem(&word)));
        let terms = (!is_stop_word(plain)).then(|| terms.collect());
        self.known.borrow_mut().insert(typed.into(), terms);
        terms
    }

    /// "payment intent" is the question's "PaymentIntent".
    fn compound_of(&self, first: &str, second: &str) -> Terms {
        let begins = |term: &Term| term.plain.len() > first.len() && term.plain.starts_with(first);
        if first.len() > 1 && self.terms.iter().any(begins) {
            self.with_stem(&stem(&[first, second].concat()))
        } else {
            Terms::default()
        }
    }
}

impl Term {
    fn weigh(&mut self, messages: u64) {
        let rarity = |holding: u64| ((messages.saturating_sub(holding) as f32 + 0.5) / (holding as f32 + 0.5)).ln_1p();
        let kind = if self.is_name { 1.0 } else { distinctness(&self.plain) };
        let focus = if self.is_focus { FOCUS_WEIGHT } else { 1.0 };
        // The root keeps one rare word from outweighing the rest, since it may only be the asker's way of putting it.
        self.weight = rarity(self.messages).sqrt() * kind * focus;
    }
}
