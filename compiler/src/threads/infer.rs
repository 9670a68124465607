//! Which earlier line does a line of chat answer, where its source does not say?
//!
//! Each of the lines just before it is a candidate, and so is beginning a thread. A candidate falls into one case of
//! each of a few tables, and the cases' weights add up to its score. Only earlier lines count, so a new message never
//! changes an old link. The weights are whole numbers, so every machine gives the same links.

use annals_proto::{Micros, PersonId};
use foldhash::HashMap;

use super::{
    cues::{Cues, Speakers},
    weights::WEIGHTS,
};
use crate::period::{MINUTE, elapsed};

const CANDIDATES_MAX: usize = 50;
/// Nothing is taken to answer a line older than this, unless it names the author.
const SILENCE_MINUTES_MAX: usize = 12 * 60;
const NAMED_SILENCE_MINUTES_MAX: usize = 4 * 24 * 60;

/// The name of each table, and how many cases it has. The last four are for beginning a thread.
pub const TABLES: [(&str, usize); 16] = [
    ("lines between", 8),
    ("minutes between", 7),
    ("who names whom, by how often the earlier author has spoken since", 27),
    ("shared words, for one author and for two", 8),
    ("whether it is the last to involve the author", 12),
    ("whether the two authors were already talking", 12),
    ("a question or an opening, and whether it has been taken up", 16),
    ("a call to a bot", 3),
    ("an answer's first word, by who spoke", 6),
    ("whether its thread is the author's", 8),
    ("its length, for one author and for two, by whether the later names anyone", 16),
    ("lines between, where one names the other or both are by one author", 12),
    ("naming someone, by the author's silence", 12),
    ("asking, greeting and responding", 8),
    ("length, and having a link; or calling a bot", 10),
    ("the conversation's silence", 7),
];
const LINKING_TABLES: usize = 12;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub author: u64,
    pub name: &'a str,
    pub sent_at: Option<Micros>,
    pub text: &'a str,
    pub mentions: &'a [PersonId],
    /// What its source says that it answers.
    pub parent: Option<usize>,
}

pub struct Candidate {
    /// `None` begins a thread.
    pub parent: Option<usize>,
    cases: [usize; LINKING_TABLES],
}

impl Candidate {
    /// Each table that it falls under, and its case there.
    pub fn cases(&self) -> impl Iterator<Item = (usize, usize)> {
        let tables = if self.parent.is_some() { 0..LINKING_TABLES } else { LINKING_TABLES..TABLES.len() };
        tables.zip(self.cases)
    }
}

/// For lines that are oldest first, the place of the line that each answers. `None` begins a thread.
pub fn parents(lines: &[Line]) -> Vec<Option<usize>> {
    let score = |candidate: &&Candidate| candidate.cases().map(|(table, case)| WEIGHTS[table][case]).sum::<i32>();
    parents_by(lines, |_, candidates| candidates.iter().rev().max_by_key(score).and_then(|best| best.parent))
}

/// As `parents`, with `choose` in place of the weights. The nearest candidate comes first.
pub fn parents_by(lines: &[Line], mut choose: impl FnMut(usize, &[Candidate]) -> Option<usize>) -> Vec<Option<usize>> {
    let mut talk = Talk { lines, past: Vec::with_capacity(lines.len()), last_by: HashMap::default() };
    let (mut speakers, mut candidates) = (Speakers::default(), Vec::new());
    for (place, line) in lines.iter().enumerate() {
        let cues = Cues::of(line, place, &speakers);
        let parent = line.parent.filter(|&parent| parent < place).or_else(|| {
            talk.list(&cues, &mut candidates);
            choose(place, &candidates)
        });
        speakers.heard(line, place);
        talk.add(cues, parent);
    }
    talk.past.into_iter().map(|past| past.parent).collect()
}

struct Past {
    cues: Cues,
    parent: Option<usize>,
    root: usize,
    /// Whom it speaks to: the nearest other author up its thread.
    partner: Option<u64>,
    /// Someone else has answered it.
    is_taken_up: bool,
    /// How often its author has spoken since, up to twice.
    age: usize,
}

struct Talk<'a> {
    lines: &'a [Line<'a>],
    past: Vec<Past>,
    /// Each author's last line, and the one before.
    last_by: HashMap<u64, (usize, Option<usize>)>,
}

/// How many of `limits` the value exceeds.
fn step(value: usize, limits: &[usize]) -> usize {
    limits.iter().filter(|&&limit| value > limit).count()
}

/// The number that these binary digits make.
fn bits<const N: usize>(digits: [bool; N]) -> usize {
    digits.into_iter().fold(0, |number, digit| number * 2 + usize::from(digit))
}

impl Talk<'_> {
    fn add(&mut self, cues: Cues, parent: Option<usize>) {
        let (place, author) = (self.past.len(), self.lines[self.past.len()].author);
        let (mut root, mut partner) = (place, None);
        if let Some(parent) = parent {
            let (other, above) = (self.lines[parent].author, &mut self.past[parent]);
            above.is_taken_up |= other != author;
            (root, partner) = (above.root, if other == author { above.partner } else { Some(other) });
        }
        let (last, before) = self.last_by.get(&author).map_or((None, None), |&(last, before)| (Some(last), before));
        last.into_iter().chain(before).for_each(|older| self.past[older].age += 1);
        self.last_by.insert(author, (place, last));
        self.past.push(Past { cues, parent, root, partner, is_taken_up: false, age: 0 });
    }

    /// From an earlier line to the one being placed.
    fn minutes_since(&self, earlier: usize) -> usize {
        let gap = elapsed(self.lines[earlier].sent_at, self.lines[self.past.len()].sent_at);
        gap.map_or(0, |gap| usize::try_from(gap / MINUTE).unwrap_or(0))
    }

    fn list(&self, cues: &Cues, candidates: &mut Vec<Candidate>) {
        let (place, author) = (self.past.len(), self.lines[self.past.len()].author);
        let last = self.last_by.get(&author).map(|&(last, _)| last);
        let own = last.map(|last| &self.past[last]);
        let is_directed = !cues.named.is_empty();
        let (mut was_involved, mut was_addressed) = (false, false);
        candidates.clear();
        for earlier in (place.saturating_sub(CANDIDATES_MAX)..place).rev() {
            let (other, past, minutes) = (self.lines[earlier].author, &self.past[earlier], self.minutes_since(earlier));
            let (is_own, names_it, is_named) =
                (other == author, cues.named.contains(&other), past.cues.named.contains(&author));
            if minutes > if names_it { NAMED_SILENCE_MINUTES_MAX } else { SILENCE_MINUTES_MAX } {
                continue;
            }
            let relation = match (is_own, names_it, is_named) {
                (true, ..) if !is_directed => 0,
                (true, ..) if past.cues.named.first() == cues.named.first() => 1,
                (true, ..) => 2,
                (_, true, true) => 3,
                (_, true, false) if past.cues.named.is_empty() => 4,
                (_, true, false) => 5,
                (_, false, true) if !is_directed => 6,
                _ if !is_directed && past.cues.named.is_empty() => 7,
                _ => 8,
            };
            let speaks_to_author = is_named || past.partner == Some(author);
            let involvement = match (is_own, speaks_to_author) {
                (true, _) => 1 + usize::from(was_involved),
                (_, true) if !was_involved => 3,
                (_, true) => 4 + usize::from(was_addressed),
                _ => 0,
            };
            was_involved |= is_own || speaks_to_author;
            was_addressed |= speaks_to_author && !is_own;
            let is_partner = own.is_some_and(|own| own.partner == Some(other));
            let cases = [
                step(place - earlier, &[1, 2, 3, 5, 8, 14, 25]),
                step(minutes, &[0, 1, 3, 8, 30, 180]),
                relation * 3 + past.age,
                step(cues.words_shared_with(&past.cues), &[0, 1, 3]) * 2 + usize::from(is_own),
                involvement * 2 + usize::from(is_directed),
                if is_own {
                    8 + bits([past.partner.is_some(), past.cues.asks])
                } else {
                    bits([is_partner, past.partner == Some(author), is_directed])
                },
                bits([is_own, past.cues.asks, past.parent.is_none(), past.is_taken_up]),
                if past.cues.commands && !is_own {
                    1 + usize::from(past.is_taken_up || place - earlier > 3)
                } else {
                    0
                },
                if is_own { 0 } else { 2 + 2 * usize::from(speaks_to_author) } + usize::from(cues.responds),
                bits([
                    own.is_some_and(|own| own.root == past.root),
                    last.is_none_or(|last| earlier > last),
                    is_directed,
                ]),
                step(past.cues.length, &[1, 4, 12]) * 4 + bits([is_own, is_directed]),
                step(place - earlier, &[2, 6, 15]) * 3 + if is_own { 2 } else { usize::from(names_it || is_named) },
            ];
            candidates.push(Candidate { parent: Some(earlier), cases });
        }
        let silence = last.map_or(5, |last| step(self.minutes_since(last), &[1, 4, 15, 60]));
        let mut cases = [0; LINKING_TABLES];
        cases[..4].copy_from_slice(&[
            silence * 2 + usize::from(is_directed),
            bits([cues.asks, cues.greets, cues.responds]),
            if cues.commands {
                8 + usize::from(is_directed)
            } else {
                step(cues.length, &[2, 8, 20]) * 2 + usize::from(cues.has_link)
            },
            place.checked_sub(1).map_or(6, |previous| step(self.minutes_since(previous), &[0, 1, 3, 8, 30, 180])),
        ]);
        candidates.push(Candidate { parent: None, cases });
    }
}
