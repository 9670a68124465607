//! How are notes stored? In columns, since a full build reads all of them: a chapter then costs a few allocations, and
//! not several for each thread.

use std::collections::BTreeMap;

use foldhash::HashMap;
use prost::Message;

use super::{
    Brief, Excerpt, Finding, Notes, Summary, TermCount, TermUse,
    excerpts::{Excerpts, ExcerptsWriter},
};
use crate::{ledger::Activity, period::Day};

#[derive(Message)]
pub(crate) struct PackedNotes {
    /// Of every term that a use or a thread names, each once. Those of the uses come first, in their order.
    #[prost(fixed64, repeated, tag = 1)]
    pub keys: Vec<u64>,
    #[prost(message, required, tag = 2)]
    excerpts: Excerpts,
    #[prost(message, required, tag = 3)]
    uses: Uses,
    #[prost(message, required, tag = 4)]
    threads: Threads,
    /// By the thread's place, for the few that have any.
    #[prost(btree_map = "uint32, message", tag = 5)]
    details: BTreeMap<u32, Details>,
    /// For each, its excerpt's place and its score.
    #[prost(uint32, repeated, tag = 6)]
    remarks: Vec<u32>,
    #[prost(btree_map = "sint32, uint32", tag = 7)]
    pub messages_by_day: BTreeMap<Day, u32>,
    #[prost(uint64, repeated, tag = 8)]
    authors: Vec<u64>,
    /// For each author: their messages, and their first and last day.
    #[prost(message, repeated, tag = 9)]
    shares: Vec<Activity>,
}

#[derive(Message)]
struct Uses {
    /// For each: the length of its spelling, its threads, one more than its telling's place or zero, that one's score,
    /// and whether it defines.
    #[prost(uint32, repeated, tag = 1)]
    numbers: Vec<u32>,
    #[prost(string, tag = 2)]
    spellings: String,
}

#[derive(Message)]
struct Threads {
    /// For each: its headline's place and score, its messages and people, how many voices and terms it has, how many of
    /// those it dwells on, and a bit for each that its headline names.
    #[prost(uint32, repeated, tag = 1)]
    numbers: Vec<u32>,
    #[prost(uint64, repeated, tag = 2)]
    voices: Vec<u64>,
    /// Places in the keys.
    #[prost(uint32, repeated, tag = 3)]
    terms: Vec<u32>,
}

/// What most threads have none of.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Details {
    #[prost(message, repeated, tag = 1)]
    pub findings: Vec<Finding>,
    /// Sentences that name a ticket.
    #[prost(message, repeated, tag = 2)]
    pub references: Vec<Excerpt>,
    /// Only if it may get a page.
    #[prost(message, optional, tag = 3)]
    pub summary: Option<Summary>,
}

static NO_DETAILS: Details = Details { findings: Vec::new(), references: Vec::new(), summary: None };

/// A [`super::ThreadNote`], where it lies.
pub(crate) struct PackedThread<'a> {
    pub brief: Brief,
    pub voices: &'a [u64],
    /// Places in the keys.
    pub terms: &'a [u32],
    pub dwelt_on: u32,
    pub named: u32,
    pub details: &'a Details,
}

impl From<Notes> for PackedNotes {
    fn from(notes: Notes) -> Self {
        let (mut packed, mut excerpts) =
            (Self { messages_by_day: notes.messages_by_day, ..Self::default() }, ExcerptsWriter::default());
        (packed.authors, packed.shares) = notes.shares.into_iter().unzip();
        for (key, TermUse { spelling, telling, defines, threads }) in notes.uses {
            let (place, score) = telling.map_or((0, 0), |telling| (excerpts.add(&telling) + 1, telling.score));
            packed.keys.push(key);
            packed.uses.numbers.extend([spelling.len() as u32, threads, place, score, defines.into()]);
            packed.uses.spellings.push_str(&spelling);
        }
        let mut places: HashMap<u64, u32> = packed.keys.iter().copied().zip(0..).collect();
        for (thread, place) in notes.threads.into_iter().zip(0..) {
            let Brief { headline, messages, people } = thread.brief;
            let (voices, terms) = (thread.voices.len() as u32, thread.terms.len() as u32);
            packed.threads.numbers.extend([excerpts.add(&headline), headline.score, messages, people]);
            packed.threads.numbers.extend([voices, terms, thread.dwelt_on, thread.named]);
            packed.threads.voices.extend(thread.voices);
            for key in thread.terms {
                packed.threads.terms.push(*places.entry(key).or_insert_with(|| {
                    packed.keys.push(key);
                    packed.keys.len() as u32 - 1
                }));
            }
            if thread.details != Details::default() {
                packed.details.insert(place, thread.details);
            }
        }
        packed.remarks = notes.remarks.iter().flat_map(|remark| [excerpts.add(remark), remark.score]).collect();
        Self { excerpts: excerpts.excerpts, ..packed }
    }
}

impl PackedNotes {
    /// Those for whose place in the keys `wanted` gives something, each with that.
    pub fn uses<T>(&self, wanted: impl Fn(usize) -> Option<T>) -> impl Iterator<Item = (T, TermUse)> {
        let (all, mut end) = (self.uses.numbers.as_chunks().0.iter().enumerate(), 0);
        all.filter_map(move |(at, &[length, threads, telling, score, defines])| {
            end += length as usize;
            let found = wanted(at)?;
            let spelling = self.uses.spellings[end - length as usize..end].into();
            let telling = telling.checked_sub(1).map(|place| self.excerpts.get(place, score));
            Some((found, TermUse { spelling, telling, defines: defines != 0, threads }))
        })
    }

    /// Each author's part, in the order of their ids.
    pub fn shares(&self) -> impl Iterator<Item = (u64, Activity)> {
        self.authors.iter().copied().zip(self.shares.iter().copied())
    }

    pub fn details(&self) -> impl Iterator<Item = &Details> {
        self.details.values()
    }

    pub fn remarks(&self) -> impl Iterator<Item = Excerpt> {
        self.remarks.as_chunks().0.iter().map(|&[place, score]| self.excerpts.get(place, score))
    }

    pub fn threads(&self) -> impl Iterator<Item = PackedThread<'_>> {
        let (mut all_voices, mut all_terms) = (&self.threads.voices[..], &self.threads.terms[..]);
        self.threads.numbers.as_chunks().0.iter().zip(0..).map(move |(numbers, place)| {
            let [headline, score, messages, people, voices, terms, dwelt_on, named] = *numbers;
            PackedThread {
                brief: Brief { headline: self.excerpts.get(headline, score), messages, people },
                voices: all_voices.split_off(..voices as usize).unwrap_or_default(),
                terms: all_terms.split_off(..terms as usize).unwrap_or_default(),
                dwelt_on,
                named,
                details: self.details.get(&place).unwrap_or(&NO_DETAILS),
            }
        })
    }
}

#[derive(Message)]
pub(crate) struct TermCounts {
    #[prost(fixed64, repeated, tag = 1)]
    keys: Vec<u64>,
    #[prost(uint64, repeated, tag = 2)]
    people: Vec<u64>,
    /// For each, its seven counts, and then a bit for being ordinary and one for being a phrase.
    #[prost(uint32, repeated, tag = 3)]
    numbers: Vec<u32>,
}

impl TermCounts {
    pub fn push(&mut self, count: TermCount) {
        let TermCount { key, threads, dwelt_on, mentions, alone, as_noun, as_name, as_subject, people, .. } = count;
        let bits = u32::from(count.is_ordinary) | u32::from(count.is_phrase) << 1;
        self.keys.push(key);
        self.people.push(people);
        self.numbers.extend([threads, dwelt_on, mentions, alone, as_noun, as_name, as_subject, bits]);
    }

    pub fn iter(&self) -> impl Iterator<Item = TermCount> {
        let all = self.keys.iter().zip(&self.people).zip(self.numbers.as_chunks().0);
        all.map(|((&key, &people), &[threads, dwelt_on, mentions, alone, as_noun, as_name, as_subject, bits])| {
            let (is_ordinary, is_phrase) = (bits & 1 != 0, bits & 2 != 0);
            TermCount {
                key,
                threads,
                dwelt_on,
                mentions,
                alone,
                as_noun,
                as_name,
                people,
                is_ordinary,
                is_phrase,
                as_subject,
            }
        })
    }
}
