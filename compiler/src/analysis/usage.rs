//! How is each term used in a chapter, and which sentence tells most about it?

use std::{cmp::Reverse, ops::Range};

use foldhash::HashMap;

use super::{
    cues::{cues, lead_in},
    lexicon::Class,
    sentences::Form,
    summary::standing_alone,
    talk::{Sentence, Talk, Thread},
    terms::Mention,
    tokens::words,
};
use crate::notes::{Excerpt, TermCount, TermUse};

pub(super) const THREAD_TERMS_MAX: usize = 10;
/// A chapter keeps this many terms, and one more for every few messages. The rarest are dropped.
const TERMS_MIN: usize = 150;
const MESSAGES_PER_TERM: usize = 5;
const MAIL_TERMS_PER_MESSAGE: usize = 2;
const TERMS_MAX: usize = 3000;
const SURNAME_MENTIONS: u32 = 4;

cues! {
    DEFINES = [
        "^ is|are basically|essentially|just|really? a|an", "^ is|are the .. that|which|for|of", "^ is|are used|meant|designed|intended for|to",
        "^ is short for", "^ stands for", "^ refers to", "^ lets|allows|helps you|us", "^ implements|means",
    ];
    /// "X is a pain" defines nothing.
    JUDGES = ["a|an|the very|really|pretty? bit|fine|little|lot|good|great|bad|nice|pain|mess|problem|bug|mistake|best|only|same|one|reason|way|right|wrong|different|big|huge|red|better"];
}

/// A term in one thread.
pub(super) struct Weighed {
    pub key: u64,
    pub weight: u32,
    pub is_dwelt_on: bool,
}

/// A stretch of an entry's words, or of its subject.
#[derive(Clone)]
struct Spot {
    place: usize,
    range: Range<usize>,
    in_subject: bool,
}

#[derive(Default)]
struct Use {
    count: TermCount,
    /// Where it is first written as a name, and where first plainly.
    spellings: [Option<Spot>; 2],
    /// Mentions whose place in the sentence gives no excuse for a capital, and that have none.
    in_lower_case: u32,
    /// Whether it defines the term, and its score.
    telling: Option<((bool, u32), Spot)>,
    /// As a model spells it.
    name: Option<String>,
}

#[derive(Default)]
pub(super) struct Usage {
    terms: HashMap<u64, Use>,
    is_long_form: bool,
}

#[derive(Default)]
struct InThread {
    lines: u32,
    last_line: Option<usize>,
    first_author: u64,
    by_several: bool,
    in_subject: bool,
    /// It is written as a name, or has several words.
    is_specific: bool,
    mentions: u32,
    bonus: u32,
}

impl Usage {
    /// Gives the thread's terms, the weightiest first.
    pub fn add(&mut self, thread: &Thread) -> Vec<Weighed> {
        self.is_long_form = thread.form != Form::Chat;
        let mut here = HashMap::<u64, InThread>::default();
        let opening = &thread.lines[0];
        for mention in &thread.subject {
            here.entry(mention.key).or_default().in_subject = true;
            let spot = Spot { place: opening.place, range: mention.range.clone(), in_subject: true };
            self.count(mention, opening.author(), spot, false);
        }
        for (index, line) in thread.lines.iter().enumerate() {
            // These weigh against the same word by itself, which is then likely a person.
            for &key in line.sentences.iter().flat_map(|sentence| &sentence.surnames) {
                self.terms.entry(key).or_default().count.mentions += SURNAME_MENTIONS;
            }
            for sentence in line.sentences.iter().filter(|sentence| !sentence.mentions.is_empty()) {
                let worth = standing_alone(line, sentence);
                for mention in &sentence.mentions {
                    let seen = here
                        .entry(mention.key)
                        .or_insert_with(|| InThread { first_author: line.author(), ..InThread::default() });
                    seen.lines += u32::from(seen.last_line.replace(index) != Some(index));
                    seen.by_several |= seen.first_author != line.author();
                    seen.mentions += 1;
                    seen.is_specific |= mention.as_name || mention.words.len() > 1;
                    let bonus = u32::from(index == 0) * 2
                        + u32::from(mention.as_name)
                        + u32::from(mention.is_alone && mention.words.len() > 1);
                    seen.bonus = seen.bonus.max(bonus);
                    let spot = |range| Spot { place: line.place, range, in_subject: false };
                    let is_lower =
                        line.text()[mention.range.clone()].starts_with(char::is_lowercase) && !mention.as_name;
                    let term = self.count(mention, line.author(), spot(mention.range.clone()), is_lower);
                    if worth > 0 && !sentence.asks {
                        let is_early = mention.words.start <= lead_in(&sentence.tokens) + 2;
                        let score = worth
                            + u32::from(is_early) * 4
                            + u32::from(mention.is_alone) * 3
                            + u32::from(is_early && is_subject(sentence, mention)) * 4
                            + u32::from(seen.by_several) * 2;
                        let rank = (is_early && defines(sentence, mention), score);
                        if term.telling.as_ref().is_none_or(|(known, _)| *known < rank) {
                            term.telling = Some((rank, spot(sentence.range.clone())));
                        }
                    }
                }
            }
        }
        let mut weighed = Vec::with_capacity(here.len());
        for (key, seen) in here {
            let is_dwelt_on = (seen.in_subject && (seen.is_specific || thread.lines.len() > 1))
                || seen.by_several
                || (thread.form == Form::Document && seen.mentions >= 3);
            let count = &mut self.terms.entry(key).or_default().count;
            count.threads += 1;
            count.dwelt_on += u32::from(is_dwelt_on);
            let weight = seen.lines.min(8) * 2 + seen.mentions.min(8) + seen.bonus + u32::from(seen.in_subject) * 8;
            weighed.push(Weighed { key, weight, is_dwelt_on });
        }
        weighed.sort_unstable_by_key(|term| (Reverse((term.is_dwelt_on, term.weight)), term.key));
        weighed
    }

    /// As `add`, for a thread whose subjects a model has named.
    pub fn add_subjects(&mut self, thread: &Thread, subjects: &[(u64, &str)]) -> Vec<Weighed> {
        let people = thread.voices().into_iter().fold(0, |bits, author| bits | person_bit(author));
        let weigh = |&(key, name): &(u64, &str)| {
            let (term, as_name) = (self.terms.entry(key).or_default(), name.contains(char::is_uppercase).into());
            let once = TermCount {
                threads: 1,
                dwelt_on: 1,
                mentions: 1,
                alone: 1,
                as_noun: 1,
                as_subject: 1,
                ..TermCount::default()
            };
            term.count.add(&TermCount { as_name, people, is_phrase: name.contains(' '), ..once });
            term.name.get_or_insert_with(|| name.into());
            Weighed { key, weight: 1, is_dwelt_on: true }
        };
        subjects.iter().map(weigh).collect()
    }

    fn count(&mut self, mention: &Mention, author: u64, spot: Spot, is_lower: bool) -> &mut Use {
        let term = self.terms.entry(mention.key).or_default();
        term.count.add(&TermCount {
            mentions: 1,
            alone: mention.is_alone.into(),
            as_noun: mention.as_noun.into(),
            as_name: mention.as_name.into(),
            people: person_bit(author),
            is_ordinary: mention.is_ordinary,
            is_phrase: mention.words.len() > 1,
            ..TermCount::default()
        });
        let spelling = &mut term.spellings[usize::from(!mention.as_name)];
        if spelling.is_none() || (is_lower && term.in_lower_case == 0) {
            *spelling = Some(spot);
        }
        term.in_lower_case += u32::from(is_lower);
        term
    }

    pub fn finish(self, talk: &Talk) -> (Vec<TermCount>, Vec<TermUse>) {
        let messages = talk.entries.len();
        let room = TERMS_MIN
            + if self.is_long_form { messages * MAIL_TERMS_PER_MESSAGE } else { messages / MESSAGES_PER_TERM };
        let mut terms = Vec::from_iter(self.terms.into_iter().filter(|(_, term)| term.count.threads > 0));
        let room = room + terms.iter().filter(|(_, term)| term.name.is_some()).count();
        terms.sort_unstable_by_key(|(key, Use { count, .. })| {
            (
                Reverse((
                    count.as_subject,
                    count.dwelt_on * 2 + count.threads + u32::from(count.as_name > 0),
                    count.alone,
                    count.as_noun,
                )),
                *key,
            )
        });
        let finish = |(key, term): (u64, Use)| {
            let [named, plain] = term.spellings;
            let spot = if term.count.as_name >= term.in_lower_case { named.or(plain) } else { plain.or(named) };
            let spelling = spot.map_or("", |Spot { place, range, in_subject }| {
                let quote = &talk.entries[place].quote;
                &(if in_subject { &quote.subject } else { &quote.words })[range]
            });
            let defines = term.telling.as_ref().is_some_and(|((defines, _), _)| *defines);
            let telling =
                term.telling.map(|((_, score), spot)| Excerpt { score, ..talk.excerpt(spot.place, spot.range) });
            (
                TermCount { key, ..term.count },
                TermUse {
                    spelling: term.name.unwrap_or_else(|| spelling.into()),
                    telling,
                    defines,
                    threads: term.count.threads,
                },
            )
        };
        terms.into_iter().take(room.min(TERMS_MAX)).map(finish).unzip()
    }
}

fn person_bit(author: u64) -> u64 {
    1 << (author.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58)
}

fn is_subject(sentence: &Sentence, mention: &Mention) -> bool {
    let verbs =
        words!("is" "are" "has" "have" "can" "cannot" "does" "do" "will" "must" "should" "only" "always" "never");
    let is_particular =
        mention.words.start > 0 && sentence.tokens[mention.words.start - 1].is_any(words!("this" "that" "my" "your"));
    let next = sentence.tokens.get(mention.words.end);
    !is_particular && next.is_some_and(|next| !next.is_parted && (next.is_any(verbs) || next.class == Class::Verb))
}

fn defines(sentence: &Sentence, mention: &Mention) -> bool {
    let (before, after) = (&sentence.tokens[..mention.words.start], &sentence.tokens[mention.words.end..]);
    let before = &before[lead_in(&sentence.tokens).min(before.len())..];
    mention.is_alone
        && before.iter().all(|token| token.is_any(words!("a" "an")))
        && after.len() > 4
        && !after[0].is_parted
        && DEFINES.find(after).is_some_and(|(start, _)| start == 0)
        && !JUDGES.occur(&after[..5])
}
