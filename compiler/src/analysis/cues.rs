//! Does a sentence hold one of these turns of phrase?
//!
//! A cue is a row of slots: `we have? decided|agreed .. to`.
//!
//! | Sign | Meaning |
//! |---|---|
//! | `a\|b`, `a?` | Either word; a word that may be missing |
//! | `@group`, `@change+ing` | Any word of a set in `words/sets.txt`; that form of any of its verbs |
//! | `*`, `*ing`, `!a` | Any word; any that ends so; the next word is not this one |
//! | `..` | Up to three words |
//! | `^`, `,`, `$` | The start of the sentence; the start of a clause; the end of a clause |

use std::cell::LazyCell;

use foldhash::HashMap;

use super::{
    lexicon::{Class, hash},
    tokens::{Token, words},
};

const SKIPPED_MAX: usize = 3;

#[derive(Clone)]
enum Slot {
    Word { any_of: Vec<u64>, is_optional: bool },
    Not(Vec<u64>),
    Any,
    Ing,
    Skip,
    End,
}

#[derive(Clone, Copy, PartialEq)]
enum Start {
    Sentence,
    Clause,
    Anywhere,
}

struct Cue {
    list: usize,
    start: Start,
    /// After its first word.
    slots: Vec<Slot>,
}

pub(super) struct Cues {
    by_first_word: HashMap<u64, Vec<Cue>>,
}

/// Declares cues that are compiled on first use.
macro_rules! cues {
    ($($(#[$note:meta])* $name:ident = [$($cue:literal),* $(,)?];)*) => {
        $($(#[$note])* static $name: std::sync::LazyLock<$crate::analysis::cues::Cues> =
            std::sync::LazyLock::new(|| $crate::analysis::cues::Cues::new(&[&[$($cue),*]]));)*
    };
}
pub(super) use cues;

/// How many of the first words only lead in: "OK, so", or the name of whoever is spoken to.
pub(super) fn lead_in(tokens: &[Token]) -> usize {
    let fillers = words!("ok" "okay" "so" "then" "right" "well" "alright" "and" "but" "also" "oh" "ah" "hi" "hello" "hey"
        "yes" "yeah" "yep" "no" "great" "cool" "good" "sure" "hmm" "btw" "fyi" "anyway" "actually" "now" "just" "thanks"
        "please" "all" "everyone" "guys" "folks");
    let is_called = |at: usize| {
        at == 0
            && matches!(tokens[0].class, Class::Special | Class::GivenName)
            && tokens.get(1).is_some_and(|next| next.is_parted)
    };
    let leads = |&at: &usize| {
        tokens[at].is_any(fillers) || (tokens[at].class == Class::Address && !tokens[at].is_code) || is_called(at)
    };
    (0..tokens.len()).take_while(leads).count()
}

/// Whether punctuation or a conjunction stands before the word at `at`, or nothing.
pub(super) fn begins_clause(tokens: &[Token], at: usize) -> bool {
    at == 0 || tokens[at].is_parted || tokens[at - 1].is_any(words!("and" "so" "but"))
}

/// The regular form of a verb with the ending `ing`, `ed` or `s`, among some misspellings that never occur.
fn forms(verb: &str, ending: &str) -> Vec<String> {
    let (stem, last) = verb.split_at(verb.len() - 1);
    match (last, ending) {
        (_, "") => vec![verb.into()],
        ("e", "ing" | "ed") => vec![format!("{stem}{ending}")],
        (_, "s") => vec![format!("{verb}s"), format!("{verb}es"), format!("{stem}ies")],
        ("y", "ed") => vec![format!("{verb}ed"), format!("{stem}ied")],
        _ => vec![format!("{verb}{ending}"), format!("{verb}{last}{ending}")],
    }
}

/// The hashes of a slot's words, in order.
fn alternatives(slot: &str) -> Vec<u64> {
    let mut hashes = Vec::new();
    for word in slot.split('|') {
        let Some(set) = word.strip_prefix('@') else {
            hashes.push(hash(word));
            continue;
        };
        let (name, ending) = set.split_once('+').unwrap_or((set, ""));
        let lines = include_str!("words/sets.txt").lines().filter_map(|line| line.split_once(": "));
        let members: Vec<_> = lines.filter(|(it, _)| *it == name).flat_map(|(_, words)| words.split(' ')).collect();
        assert!(!members.is_empty(), "a cue names the unknown set {name}");
        hashes.extend(members.into_iter().flat_map(|word| forms(word, ending)).map(|form| hash(&form)));
    }
    hashes.sort_unstable();
    hashes.dedup();
    hashes
}

impl Slot {
    fn new(slot: &str) -> Self {
        match slot {
            ".." => Self::Skip,
            "$" => Self::End,
            "*" => Self::Any,
            "*ing" => Self::Ing,
            _ if slot.starts_with('!') => Self::Not(alternatives(&slot[1..])),
            _ => Self::Word { any_of: alternatives(slot.trim_end_matches('?')), is_optional: slot.ends_with('?') },
        }
    }
}

impl Cues {
    /// Several lists cost one look-up a word, as one does.
    pub fn new(lists: &[&[&str]]) -> Self {
        let mut by_first_word = HashMap::<_, Vec<_>>::default();
        for (list, cues) in lists.iter().enumerate() {
            for cue in *cues {
                let (start, cue) = match cue.split_once(' ') {
                    Some(("^", rest)) => (Start::Sentence, rest),
                    Some((",", rest)) => (Start::Clause, rest),
                    _ => (Start::Anywhere, *cue),
                };
                let mut slots = cue.split(' ');
                // While a first word may be missing, the next may be first too.
                while let Some(first) = slots.next() {
                    let rest: Vec<_> = slots.clone().map(Slot::new).collect();
                    for word in alternatives(first.trim_end_matches('?')) {
                        by_first_word.entry(word).or_default().push(Cue { list, start, slots: rest.clone() });
                    }
                    if !first.ends_with('?') {
                        break;
                    }
                }
            }
        }
        Self { by_first_word }
    }

    /// Calls `take` with the list, start and end of each match, from left to right, until it gives something.
    pub fn search<T>(&self, tokens: &[Token], mut take: impl FnMut(usize, usize, usize) -> Option<T>) -> Option<T> {
        let lead_in = LazyCell::new(|| lead_in(tokens));
        tokens.iter().enumerate().find_map(|(at, token)| {
            let may_start = |cue: &&Cue| {
                cue.start == Start::Anywhere
                    || (cue.start == Start::Clause && begins_clause(tokens, at))
                    || at <= *lead_in
            };
            let mut cues = self.by_first_word.get(&token.hash)?.iter().filter(may_start);
            cues.find_map(|cue| take(cue.list, at, end_of(&cue.slots, tokens, at + 1)?))
        })
    }

    /// Where the first match begins and ends.
    pub fn find(&self, tokens: &[Token]) -> Option<(usize, usize)> {
        self.search(tokens, |_, start, end| Some((start, end)))
    }

    pub fn occur(&self, tokens: &[Token]) -> bool {
        self.find(tokens).is_some()
    }
}

fn end_of(slots: &[Slot], tokens: &[Token], at: usize) -> Option<usize> {
    let Some((slot, rest)) = slots.split_first() else { return Some(at) };
    let is_among = |words: &[u64]| tokens.get(at).is_some_and(|token| words.binary_search(&token.hash).is_ok());
    match slot {
        Slot::Word { any_of, is_optional } => {
            let taken = is_among(any_of).then(|| end_of(rest, tokens, at + 1)).flatten();
            taken.or_else(|| is_optional.then(|| end_of(rest, tokens, at))?)
        }
        Slot::Not(words) => (!is_among(words)).then(|| end_of(rest, tokens, at))?,
        Slot::Any => tokens.get(at).and_then(|_| end_of(rest, tokens, at + 1)),
        Slot::Ing => tokens.get(at).filter(|token| token.ends_in_ing).and_then(|_| end_of(rest, tokens, at + 1)),
        Slot::Skip => (at..=tokens.len().min(at + SKIPPED_MAX)).find_map(|at| end_of(rest, tokens, at)),
        Slot::End => tokens
            .get(at)
            .is_none_or(|next| next.is_parted || next.class == Class::Address)
            .then(|| end_of(rest, tokens, at))?,
    }
}
