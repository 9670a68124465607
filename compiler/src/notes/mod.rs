//! What did a chapter's messages come to?
//!
//! Notes are what the analysis of one chapter leaves for the other pages. They point at sentences and hold none. The
//! only text in them is the names of terms and tickets, the titles of threads, and what a model wrote. A chapter's notes are replaced whole
//! whenever one of its messages changes, so they forget when the pages do.

mod excerpts;
mod packed;

use std::collections::BTreeMap;

pub(crate) use packed::{Details, PackedNotes, PackedThread, TermCounts};
use prost::{Enumeration, Message};

use crate::{ledger::Activity, period::Day};

#[derive(Default)]
pub(crate) struct Notes {
    /// Each with its term's key.
    pub uses: Vec<(u64, TermUse)>,
    pub threads: Vec<ThreadNote>,
    /// For each author, their last remark of any substance.
    pub remarks: Vec<Excerpt>,
    pub messages_by_day: BTreeMap<Day, u32>,
    /// Each author's part, in the order of their ids.
    pub shares: Vec<(u64, Activity)>,
}

/// All that is stored of a chapter, besides its transcript.
#[derive(Message)]
pub(crate) struct ChapterNotes {
    #[prost(message, required, tag = 1)]
    pub counts: Counts,
    #[prost(message, required, tag = 2)]
    pub notes: PackedNotes,
}

/// What decides which pages there are.
#[derive(Message)]
pub(crate) struct Counts {
    #[prost(message, required, tag = 1)]
    pub terms: TermCounts,
    /// How many messages name each.
    #[prost(btree_map = "string, uint32", tag = 2)]
    pub tickets: BTreeMap<String, u32>,
    /// The identities of messages in other chapters that have a reply in this one.
    #[prost(fixed64, repeated, tag = 3)]
    pub replied_to: Vec<u64>,
    #[prost(uint32, tag = 4)]
    pub threads: u32,
    /// The ids of the readings that it went by.
    #[prost(uint64, repeated, tag = 5)]
    pub readings: Vec<u64>,
}

/// A word or phrase that may be a topic.
#[derive(Clone, Copy, PartialEq, Message)]
pub(crate) struct TermCount {
    #[prost(fixed64, tag = 1)]
    pub key: u64,
    #[prost(uint32, tag = 2)]
    pub threads: u32,
    /// Threads that dwell on it: it is in their subject, or two people use it there.
    #[prost(uint32, tag = 3)]
    pub dwelt_on: u32,
    #[prost(uint32, tag = 4)]
    pub mentions: u32,
    /// Mentions that are no part of a longer phrase.
    #[prost(uint32, tag = 5)]
    pub alone: u32,
    /// Mentions where only a noun fits: after "the" or "about", or written as a name.
    #[prost(uint32, tag = 6)]
    pub as_noun: u32,
    /// Mentions with a capital or in backticks.
    #[prost(uint32, tag = 7)]
    pub as_name: u32,
    /// One of 64 bits for each author, so it never counts too many.
    #[prost(uint64, tag = 8)]
    pub people: u64,
    /// All its words are ordinary ones.
    #[prost(bool, tag = 9)]
    pub is_ordinary: bool,
    #[prost(bool, tag = 10)]
    pub is_phrase: bool,
    /// Threads whose reading names it as a subject.
    #[prost(uint32, tag = 11)]
    pub as_subject: u32,
}

pub(crate) struct TermUse {
    pub spelling: String,
    /// The sentence that tells most about it.
    pub telling: Option<Excerpt>,
    /// That sentence says what it is.
    pub defines: bool,
    pub threads: u32,
}

/// A stretch of one message, and all that a citation of it needs.
#[derive(Clone, PartialEq, Eq, Hash, Message)]
pub(crate) struct Excerpt {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(uint64, tag = 2)]
    pub author: u64,
    #[prost(sint64, optional, tag = 3)]
    pub sent_at: Option<i64>,
    /// Bytes of the author's own words. An empty range stands for the subject.
    #[prost(uint32, tag = 4)]
    pub start: u32,
    #[prost(uint32, tag = 5)]
    pub end: u32,
    /// Of those bytes, so that an edit changes every page that quotes them.
    #[prost(fixed64, tag = 6)]
    pub hash: u64,
    #[prost(uint64, tag = 7)]
    pub conversation: u64,
    /// The day under which its transcript quotes it.
    #[prost(sint32, optional, tag = 8)]
    pub heading: Option<Day>,
    /// The first message of its thread.
    #[prost(uint64, tag = 9)]
    pub thread: u64,
    #[prost(string, repeated, tag = 10)]
    pub tickets: Vec<String>,
    /// How much it deserves a place in a list.
    #[prost(uint32, tag = 11)]
    pub score: u32,
}

/// What a list shows of a thread.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Brief {
    /// Its subject, or the sentence that stands for it.
    #[prost(message, required, tag = 1)]
    pub headline: Excerpt,
    #[prost(uint32, tag = 2)]
    pub messages: u32,
    /// Bots do not count.
    #[prost(uint32, tag = 3)]
    pub people: u32,
}

#[derive(Message)]
pub(crate) struct ThreadNote {
    #[prost(message, required, tag = 1)]
    pub brief: Brief,
    /// Those who wrote most, in that order.
    #[prost(uint64, repeated, tag = 2)]
    pub voices: Vec<u64>,
    /// The keys of the terms that it is most about, in that order.
    #[prost(fixed64, repeated, tag = 3)]
    pub terms: Vec<u64>,
    /// How many of `terms` it dwells on.
    #[prost(uint32, tag = 4)]
    pub dwelt_on: u32,
    /// A bit for each of `terms` that the headline has, the first lowest.
    #[prost(uint32, tag = 5)]
    pub named: u32,
    #[prost(message, required, tag = 6)]
    pub details: Details,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Summary {
    #[prost(string, tag = 1)]
    pub title: String,
    /// In the order in which they were written.
    #[prost(message, repeated, tag = 2)]
    pub sentences: Vec<Excerpt>,
    #[prost(bool, tag = 3)]
    pub is_document: bool,
    /// Its source does not link its messages.
    #[prost(bool, tag = 4)]
    pub is_inferred: bool,
    /// In place of `sentences`, where a model has read it.
    #[prost(message, repeated, tag = 5)]
    pub prose: Vec<Prose>,
}

/// A model's sentence, and what it quotes.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Prose {
    #[prost(string, tag = 1)]
    pub text: String,
    #[prost(message, repeated, tag = 2)]
    pub evidence: Vec<Excerpt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Enumeration)]
pub(crate) enum Kind {
    Decision = 0,
    Commitment = 1,
    Answered = 2,
    Open = 3,
    /// Where a subject stands. Only a model finds these last two.
    Status = 4,
    /// What a subject is.
    Description = 5,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Finding {
    #[prost(enumeration = "Kind", tag = 1)]
    pub kind: i32,
    #[prost(message, required, tag = 2)]
    pub said: Excerpt,
    /// A question's answer, or the assent to a proposal.
    #[prost(message, optional, tag = 3)]
    pub reply: Option<Excerpt>,
    /// The asker's thanks for the answer.
    #[prost(message, optional, tag = 4)]
    pub sequel: Option<Excerpt>,
    /// The keys of the terms in it.
    #[prost(fixed64, repeated, tag = 5)]
    pub terms: Vec<u64>,
    #[prost(sint32, optional, tag = 6)]
    pub due: Option<Day>,
    /// Of an open question's message, by which a reply would name it.
    #[prost(fixed64, repeated, tag = 7)]
    pub identities: Vec<u64>,
    /// Of a decision: the keys of its uncommon words.
    #[prost(fixed64, repeated, tag = 8)]
    pub words: Vec<u64>,
    /// The rules found that it reverses some earlier decision.
    #[prost(bool, tag = 9)]
    pub reverses: bool,
    /// If a model found it. `said` is then the first of its evidence that was in the thread.
    #[prost(message, optional, tag = 10)]
    pub prose: Option<Prose>,
    /// Whom a description or a status is of, or zero.
    #[prost(uint64, tag = 11)]
    pub person: u64,
    /// What the model says of this statement and others.
    #[prost(message, repeated, tag = 12)]
    pub standings: Vec<Standing>,
}

/// A statement that no longer stands, or is in dispute.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Standing {
    #[prost(message, required, tag = 1)]
    pub of: Excerpt,
    #[prost(bool, tag = 2)]
    pub is_superseded: bool,
    /// What replaces it, or stands against it.
    #[prost(message, required, tag = 3)]
    pub other: Excerpt,
}

/// An excerpt's time, message and first byte.
pub(crate) type Order = (Option<i64>, u64, u32);

impl Excerpt {
    pub fn day(&self) -> Option<Day> {
        self.sent_at.map(crate::period::day_of)
    }

    /// Earliest first, with no ties.
    pub fn order(&self) -> Order {
        (self.sent_at, self.id, self.start)
    }
}

impl TermCount {
    pub fn add(&mut self, other: &Self) {
        for (sum, more) in [
            (&mut self.threads, other.threads),
            (&mut self.dwelt_on, other.dwelt_on),
            (&mut self.mentions, other.mentions),
            (&mut self.alone, other.alone),
            (&mut self.as_noun, other.as_noun),
            (&mut self.as_name, other.as_name),
            (&mut self.as_subject, other.as_subject),
        ] {
            *sum = sum.saturating_add(more);
        }
        self.people |= other.people;
        self.is_ordinary |= other.is_ordinary;
        self.is_phrase |= other.is_phrase;
    }
}
