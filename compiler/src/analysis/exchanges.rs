//! Which question or proposal does a line take up, where people do not name whom they answer?
//!
//! In a quiet channel the line before is often hours old, or part of two other people's talk. So a fresh question
//! begins an exchange, whoever speaks up next answers it, and those who were already talking go on as they were.

use annals_proto::Micros;

use super::{
    decisions,
    lexicon::{Class, class_of, hash, key_of},
    questions, replies,
    sentences::{self, Form},
    tokens::{self, Token, words},
};
use crate::{
    period::{MINUTE, elapsed},
    threads::infer::Line,
};

/// Someone who has written within this is still in the talk.
const PRESENCE: Micros = 10 * MINUTE;
/// A line that comes sooner was being typed already.
const READING: Micros = MINUTE / 4;
const LONG_SILENCE: Micros = 60 * MINUTE;
/// With more people present, the channel is crowded.
const QUIET_PEOPLE_MAX: usize = 5;
const RECENT_LINES_MAX: usize = 20;
/// How many lines of other talk an exchange outlasts.
const WAITING_LINES_MAX: usize = 16;
/// A longer one is a discussion, which the inferred links follow better.
const EXCHANGE_LINES_MAX: usize = 6;
const CONTEXT_LINES_MAX: usize = 3;
const ELSEWHERE_LINES_MAX: usize = 8;
const COMPARED_BYTES_MAX: usize = 400;
const OPENING_SENTENCES_MAX: usize = 3;

/// Those that are still open, oldest first.
#[derive(Default)]
pub(super) struct Exchanges(Vec<Exchange>);

struct Exchange {
    /// The question or proposal comes first.
    lines: Vec<usize>,
    /// Hashes of the words that say what it is about.
    words: Vec<u64>,
    /// Its author was not talking before.
    is_fresh: bool,
    is_taken_up: bool,
}

/// How a line begins.
#[derive(Default)]
struct Opening {
    /// It asks, complains or proposes, and needs no context.
    invites: bool,
    /// It asks, perhaps about what was just said.
    enquires: bool,
    greets: bool,
    /// As an answer or an assent does.
    responds: bool,
    /// It asks back, or has no answer.
    passes: bool,
    /// As more of what its author was saying does.
    goes_on: bool,
    /// It speaks of "I" or "we".
    is_own: bool,
    words: Vec<u64>,
}

impl Opening {
    fn of(text: &str) -> Self {
        let mut opening = Self::default();
        for (at, range) in sentences::split(text, Form::Chat).into_iter().take(OPENING_SENTENCES_MAX).enumerate() {
            let (tokens, has_mark) = (tokens::read(text, range.clone()), text[range].contains('?'));
            opening.words.extend(tokens.iter().filter(|token| token.is_content()).map(|token| token.hash));
            opening.invites |= questions::stands_alone(&tokens, has_mark)
                || questions::complains(&tokens)
                || decisions::proposes(&tokens);
            opening.enquires |= questions::enquires(&tokens, has_mark);
            opening.is_own |= tokens.iter().any(|token| token.is_any(words!("i" "my" "we" "our")));
            if at == 0 {
                let links = words!("and" "but" "also" "or" "so" "oh" "ah" "ok" "okay" "well" "i" "my" "this" "that" "which" "anyway" "hmm");
                opening.goes_on = text.starts_with('(')
                    || text.contains('`')
                    || tokens.first().is_none_or(|first| first.is_any(links));
                let greets = |first: &Token| first.is_any(words!("hi" "hello" "hey" "morning" "btw"));
                opening.greets = tokens.first().is_some_and(greets);
                opening.responds = replies::responds(&tokens) || decisions::assents(&tokens);
                opening.passes = has_mark || replies::passes(&tokens);
            }
        }
        opening
    }
}

/// Of its beginning. A name in backticks counts.
fn uncommon_words(text: &str) -> impl Iterator<Item = u64> {
    let tokens = tokens::read(text, 0..text.floor_char_boundary(COMPARED_BYTES_MAX));
    let uncommon = tokens.into_iter().filter(|token| token.class == Class::Special);
    uncommon.map(|token| key_of(&text[token.range()]))
}

fn gap(earlier: &Line, later: &Line) -> Micros {
    elapsed(earlier.sent_at, later.sent_at).unwrap_or(0)
}

/// "Ada: …" is, and "Question: …" and "@here …" are not.
fn is_addressed(line: &Line) -> bool {
    let first = line.text.split(' ').next().unwrap_or_default();
    let is_name = |word: &str| {
        let word = word.to_lowercase();
        matches!(class_of(&word, hash(&word)), Class::Special | Class::GivenName | Class::Number)
    };
    let is_called = first.trim_start_matches('<').starts_with('@') && !["@here", "@channel", "@all"].contains(&first);
    !line.mentions.is_empty() || is_called || first.strip_suffix(':').is_some_and(is_name)
}

impl Exchanges {
    /// What the last of `lines` answers. `guess` is the inferred link.
    pub fn place(&mut self, lines: &[Line], guess: Option<usize>) -> Option<usize> {
        let (line, earlier) = lines.split_last()?;
        self.0.retain(|exchange| {
            let last = exchange.lines[exchange.lines.len() - 1];
            let patience = if exchange.is_taken_up { PRESENCE } else { LONG_SILENCE };
            earlier.len() - last <= WAITING_LINES_MAX
                && exchange.lines.len() < EXCHANGE_LINES_MAX
                && gap(&earlier[last], line) < patience
        });
        let recent = earlier.iter().rev().take(RECENT_LINES_MAX).take_while(|other| gap(other, line) < PRESENCE);
        let mut present: Vec<_> = recent.map(|other| other.author).collect();
        present.sort_unstable();
        present.dedup();
        if is_addressed(line) || present.len() > QUIET_PEOPLE_MAX {
            self.join(lines, guess, false);
            return guess;
        }
        let (is_present, opening) = (present.contains(&line.author), Opening::of(line.text));
        let shares = |exchange: &Exchange| exchange.words.iter().any(|word| opening.words.contains(word));
        let of_others = self.0.iter().filter(|exchange| earlier[exchange.lines[0]].author != line.author);
        let waiting = of_others.clone().filter(|it| !it.is_taken_up).max_by_key(|it| (shares(it), it.lines[0]));
        let is_asked_back = waiting.is_some_and(|it| {
            let is_close = opening.words.len() < 2
                || (earlier.len() - it.lines[0] <= 2 && (opening.words.len() < 3 || shares(it)));
            gap(&earlier[it.lines[0]], line) < PRESENCE && is_close && !opening.greets && !opening.is_own
        });
        let is_new = !is_present && opening.enquires && !opening.responds && !is_asked_back;
        if is_new || (opening.invites && (!is_present || guess.is_none() || waiting.is_none())) {
            let (lines, words) = (vec![earlier.len()], opening.words);
            self.0.push(Exchange { lines, words, is_fresh: !is_present, is_taken_up: false });
            return guess.filter(|_| is_present);
        }
        let last = earlier.iter().rev().take(RECENT_LINES_MAX).position(|other| other.author == line.author);
        let last = last.map(|back| earlier.len() - 1 - back).filter(|_| is_present);
        let own = self.0.iter().find(|it| it.is_fresh && last.is_some_and(|last| it.lines.contains(&last)));
        let is_within = |exchange: &Exchange| guess.is_some_and(|guess| exchange.lines.contains(&guess));
        let is_next_to = |exchange: &Exchange| exchange.lines.last() == Some(&(earlier.len() - 1));
        let turns_to = |asked: &Exchange| {
            let had_time = gap(&earlier[asked.lines[0]], line) >= READING || line.sent_at.is_none();
            let mut before = earlier[..asked.lines[0]].iter().rev().take(CONTEXT_LINES_MAX);
            let is_alike = |other: &Line| Opening::of(other.text).words.iter().any(|it| opening.words.contains(it));
            is_next_to(asked) && (opening.responds || (had_time && !opening.goes_on && !before.any(is_alike)))
        };
        let is_stale = |&guess: &usize| gap(&earlier[guess], line) > LONG_SILENCE && !earlier[guess].text.contains('?');
        // It has no word in common with the question, and an uncommon one with other recent talk.
        let belongs_elsewhere = |asked: &Exchange| {
            let asker = earlier[asked.lines[0]].author;
            let others = earlier.iter().rev().take(ELSEWHERE_LINES_MAX).filter(|other| other.author != asker);
            !shares(asked) && {
                let own: Vec<_> = uncommon_words(line.text).collect();
                !own.is_empty() && others.flat_map(|other| uncommon_words(other.text)).any(|word| own.contains(&word))
            }
        };
        let parent = match (own, waiting) {
            _ if opening.greets => guess.filter(|guess| !is_stale(guess)),
            (Some(own), _) if !is_within(own) => own.lines.last().copied(),
            (Some(_), _) => guess,
            (None, Some(asked)) if !is_present && belongs_elsewhere(asked) => {
                guess.filter(|guess| !is_within(asked) && !is_stale(guess))
            }
            (None, Some(asked)) if !is_present => Some(asked.lines[0]),
            // They were talking before it was asked, so it takes a sign that they have turned to it.
            (None, Some(asked)) if asked.is_fresh && !shares(asked) && !turns_to(asked) => {
                guess.filter(|_| !is_within(asked)).or(last)
            }
            (None, Some(asked)) if guess.is_none() || is_next_to(asked) => Some(asked.lines[0]),
            // A second answer, or a second vote.
            (None, None) if !is_present => {
                let latest = of_others
                    .clone()
                    .next_back()
                    .filter(|it| it.is_fresh && it.lines.len() <= 3 && !belongs_elsewhere(it));
                latest.map(|it| it.lines[0]).or(guess.filter(|guess| !is_stale(guess)))
            }
            _ => guess.filter(|guess| !is_stale(guess)),
        };
        self.join(lines, parent, opening.passes);
        parent
    }

    fn join(&mut self, lines: &[Line], parent: Option<usize>, passes: bool) {
        let at = lines.len() - 1;
        if let Some(exchange) = self.0.iter_mut().find(|it| parent.is_some_and(|parent| it.lines.contains(&parent))) {
            exchange.lines.push(at);
            exchange.is_taken_up |= !passes && lines[at].author != lines[exchange.lines[0]].author;
        }
    }
}
