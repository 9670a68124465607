//! What is a wiki made of, and which subjects have pages? The one record that every save reads whole.
//!
//! It has a few numbers for each month of a conversation, each chapter, author and page. All that is larger is in the
//! other tables, of which a save reads only what has changed.

use std::collections::BTreeMap;

use prost::Message;
use serde::{Deserialize, Serialize};

use crate::{
    notes::TermCount,
    period::{Day, Month, MonthDay, Period},
    weights::Weights,
};

#[derive(Clone, Message)]
pub(crate) struct Ledger {
    /// The fingerprint of the scope that all this is of.
    #[prost(fixed64, tag = 1)]
    pub scope: u64,
    /// By conversation.
    #[prost(btree_map = "uint64, message", tag = 2)]
    pub volumes: BTreeMap<u64, Volume>,
    /// The number that the last new chapter was given.
    #[prost(uint32, tag = 3)]
    pub last_chapter: u32,
    #[prost(message, required, tag = 4)]
    pub subjects: Subjects,
    /// For each corrected message, a hash of its correction.
    #[prost(btree_map = "uint64, fixed64", tag = 5)]
    pub corrections: BTreeMap<u64, u64>,
    /// Hashes of the ids of the pages that have a model's prose, or a link to an added page.
    #[prost(fixed64, repeated, tag = 6)]
    pub added_to: Vec<u64>,
}

/// What the survey has made of the notes.
#[derive(Clone, Message)]
pub(crate) struct Subjects {
    /// Those that have any term.
    #[prost(uint32, tag = 1)]
    pub threads: u32,
    /// Everyone who wrote.
    #[prost(btree_map = "uint64, message", tag = 2)]
    pub authors: BTreeMap<u64, Author>,
    /// The weightiest first. The last few may have no page.
    #[prost(message, repeated, tag = 3)]
    pub topics: Vec<Topic>,
    /// By name.
    #[prost(message, repeated, tag = 4)]
    pub tickets: Vec<Ticket>,
    /// By the thread's first message.
    #[prost(btree_map = "uint64, message", tag = 5)]
    pub thread_pages: BTreeMap<u64, ThreadPage>,
    /// For each month, how many findings it has of each kind.
    #[prost(btree_map = "uint32, message", tag = 6)]
    pub findings: BTreeMap<Month, Weights>,
    /// The Mondays of the weeks in which there is something to tell, in order.
    #[prost(sint32, repeated, tag = 7)]
    pub weeks: Vec<Day>,
    #[prost(message, required, tag = 8)]
    pub found: Found,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Author {
    #[prost(uint64, tag = 1)]
    pub messages: u64,
    #[prost(sint32, optional, tag = 2)]
    pub first: Option<Day>,
    /// A hash of their label. Zero if they have none, as after an erasure.
    #[prost(fixed64, tag = 3)]
    pub label: u64,
    /// Their name as Markdown.
    #[prost(string, tag = 4)]
    pub shown: String,
    #[prost(string, tag = 5)]
    pub path: String,
    #[prost(bool, tag = 6)]
    pub has_page: bool,
    /// Of the terms that their name keeps from being topics.
    #[prost(fixed64, repeated, tag = 7)]
    pub name_keys: Vec<u64>,
    #[prost(string, tag = 8)]
    pub name: String,
    #[prost(enumeration = "annals_proto::Channel", tag = 9)]
    pub channel: i32,
    #[prost(bool, tag = 10)]
    pub is_bot: bool,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Topic {
    #[prost(message, required, tag = 1)]
    pub count: TermCount,
    /// What dossiers know it by, for as long as it is a topic.
    #[prost(uint64, tag = 2)]
    pub number: u64,
    #[prost(bool, tag = 3)]
    pub has_page: bool,
    #[prost(string, tag = 4)]
    pub title: String,
    #[prost(string, tag = 5)]
    pub path: String,
    #[prost(uint64, tag = 6)]
    pub weight: u64,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Ticket {
    #[prost(string, tag = 1)]
    pub name: String,
    /// As a topic's.
    #[prost(uint64, tag = 2)]
    pub number: u64,
    #[prost(uint32, tag = 3)]
    pub messages: u32,
    #[prost(string, tag = 4)]
    pub path: String,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct ThreadPage {
    #[prost(string, tag = 1)]
    pub path: String,
    /// Whose dossier has its note.
    #[prost(uint32, tag = 2)]
    pub month: Month,
    /// A hash of that note.
    #[prost(fixed64, tag = 3)]
    pub note: u64,
}

/// What the analysis found. Busy months list only the clearest.
#[derive(Clone, Copy, Message, PartialEq, Eq, Serialize, Deserialize)]
pub struct Found {
    #[prost(uint64, tag = 1)]
    pub decisions: u64,
    #[prost(uint64, tag = 2)]
    pub commitments: u64,
    #[prost(uint64, tag = 3)]
    pub answered_questions: u64,
    #[prost(uint64, tag = 4)]
    pub open_questions: u64,
    #[prost(uint64, tag = 5)]
    pub superseded: u64,
    #[prost(uint64, tag = 6)]
    pub disputed: u64,
}

/// One conversation.
#[derive(Clone, Message, PartialEq)]
pub(crate) struct Volume {
    /// A hash of its label. Zero unless the wiki covers it.
    #[prost(fixed64, tag = 1)]
    pub label: u64,
    /// The schema lists other conversations.
    #[prost(bool, tag = 2)]
    pub is_outside: bool,
    /// For each month and day of it, the messages that are live, written by someone, and filed here.
    #[prost(btree_map = "uint32, message", tag = 3)]
    pub months: BTreeMap<Month, Weights>,
    #[prost(uint64, tag = 4)]
    pub messages: u64,
    #[prost(uint64, tag = 5)]
    pub system: u64,
    /// Live, but filed under another conversation that has them too.
    #[prost(uint64, tag = 6)]
    pub elsewhere: u64,
    /// Would be among `messages`, but for their source or author.
    #[prost(uint64, tag = 7)]
    pub outside: u64,
    /// Oldest first. None unless the wiki covers it.
    #[prost(message, repeated, tag = 8)]
    pub chapters: Vec<Chapter>,
}

/// One period of a conversation's messages.
#[derive(Clone, Copy, Message, PartialEq)]
pub(crate) struct Chapter {
    #[prost(message, required, tag = 1)]
    pub period: Period,
    /// What its notes are stored under.
    #[prost(uint32, tag = 2)]
    pub number: u32,
    /// A hash of what the page shows besides its messages: the conversation's name, and the pages beside it.
    #[prost(fixed64, tag = 3)]
    pub setting: u64,
    #[prost(message, required, tag = 4)]
    pub activity: Activity,
    #[prost(uint64, tag = 5)]
    pub quoted: u64,
    #[prost(uint64, tag = 6)]
    pub people: u64,
    #[prost(message, required, tag = 7)]
    pub progress: Progress,
}

/// How far the Librarian has got with a chapter.
#[derive(Clone, Copy, Message, PartialEq)]
pub(crate) struct Progress {
    /// Messages for which a reading stands in for the rules.
    #[prost(uint64, tag = 1)]
    pub read: u64,
    /// Those that are worth a reading, and have none in any standing.
    #[prost(uint64, tag = 2)]
    pub unread: u64,
    #[prost(sint64, optional, tag = 3)]
    pub last_unread: Option<i64>,
}

#[derive(Clone, Copy, Message, PartialEq)]
pub(crate) struct Activity {
    #[prost(uint64, tag = 1)]
    pub messages: u64,
    #[prost(sint32, optional, tag = 2)]
    pub first: Option<Day>,
    #[prost(sint32, optional, tag = 3)]
    pub last: Option<Day>,
}

impl Volume {
    pub fn chapter_on(&self, date: MonthDay) -> Option<&Chapter> {
        self.chapters.get(self.chapters.partition_point(|chapter| chapter.period.dates().end <= date))
    }
}

impl Activity {
    pub fn on(day: Option<Day>) -> Self {
        Self { messages: 1, first: day, last: day }
    }

    pub fn add(&mut self, other: Self) {
        self.messages += other.messages;
        self.first = self.first.into_iter().chain(other.first).min();
        self.last = self.last.max(other.last);
    }
}

impl std::iter::Sum for Activity {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut total = Self::default();
        parts.for_each(|part| total.add(part));
        total
    }
}

impl Ledger {
    /// Each with its conversation, in the order of those and then of time.
    pub fn chapters(&self) -> impl Iterator<Item = (u64, &Chapter)> {
        self.volumes.iter().flat_map(|(&id, volume)| volume.chapters.iter().map(move |chapter| (id, chapter)))
    }
}
