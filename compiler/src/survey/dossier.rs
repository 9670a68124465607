//! What is known of one subject: a topic, a person, a conversation, a ticket, a week or a month?
//!
//! Counts, and the best few of everything. Both can be subtracted, so a dossier follows a change to a chapter without
//! the other chapters being read.

use std::collections::BTreeMap;

use annals_archive::Result;
use foldhash::HashMap;
use prost::Message;

use super::best::{Best, Offers};
use crate::{
    ledger::Activity,
    notes::Kind,
    period::{Day, Month},
    tables::{Table, Tables, damaged},
    weights::Weights,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Subject {
    Whole,
    /// The findings that supersede or dispute anything, by a model's word.
    Conflicts,
    /// By its term's key.
    Topic(u64),
    /// By a hash of its name.
    Ticket(u64),
    Person(u64),
    Conversation(u64),
    /// By its Monday.
    Week(Day),
    Month(Month),
    /// A month's long list of one kind.
    Findings(Month, Kind),
    /// A month's threads and documents that get a page.
    Summaries(Month),
}

impl Subject {
    pub fn key(self) -> [u8; 9] {
        let (letter, number) = match self {
            Self::Whole => (b'W', 0),
            Self::Conflicts => (b'C', 0),
            Self::Topic(key) => (b't', key),
            Self::Ticket(hash) => (b'k', hash),
            Self::Person(id) => (b'p', id),
            Self::Conversation(id) => (b'c', id),
            Self::Week(monday) => (b'w', day_key(monday)),
            Self::Month(month) => (b'm', month.into()),
            Self::Findings(month, kind) => (b'f', u64::from(month) << 8 | kind as u64),
            Self::Summaries(month) => (b's', month.into()),
        };
        let mut key = [letter; 9];
        key[1..].copy_from_slice(&number.to_be_bytes());
        key
    }
}

/// Sorts as the day does.
pub(super) fn day_key(day: Day) -> u64 {
    day.abs_diff(Day::MIN).into()
}

#[derive(Clone, Copy)]
pub(crate) enum List {
    Findings(Kind),
    Threads,
    Quotations,
    Definitions,
    Summaries,
    Documents,
    Conflicts,
}

impl List {
    fn number(self) -> u32 {
        match self {
            Self::Findings(kind) => kind as u32,
            Self::Threads => 10,
            Self::Quotations => 11,
            Self::Definitions => 12,
            Self::Summaries => 13,
            Self::Documents => 14,
            Self::Conflicts => 15,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Tie {
    /// By their numbers.
    Topics,
    Tickets,
    /// By their ids.
    People,
    Conversations,
    /// Days on which it came up. The first and the last are always among them.
    Days,
    /// One number: the threads that it comes up in, or a person's or a week's messages.
    Count,
}

#[derive(Message)]
pub(crate) struct Dossier {
    #[prost(btree_map = "uint32, message", tag = 1)]
    lists: BTreeMap<u32, Best>,
    #[prost(btree_map = "uint32, message", tag = 2)]
    ties: BTreeMap<u32, Weights>,
    /// Of a topic: how many threads spell it each way.
    #[prost(btree_map = "string, uint32", tag = 3)]
    pub spellings: BTreeMap<String, u32>,
}

/// What some chapters take from one dossier, and what they give it.
#[derive(Default)]
pub(super) struct Change {
    /// What goes, and what comes.
    lists: Vec<(u32, [Offers; 2])>,
    pub ties: [HashMap<u64, i64>; 6],
    pub spellings: HashMap<String, i64>,
}

/// A [`Change`] that is complete, and changes something.
pub(super) struct Difference {
    lists: Vec<(u32, [Best; 2])>,
    ties: [HashMap<u64, i64>; 6],
    spellings: HashMap<String, i64>,
}

impl Change {
    pub fn list(&mut self, list: List, comes: bool) -> &mut Offers {
        let place = self.lists.iter().position(|(number, _)| *number == list.number()).unwrap_or_else(|| {
            self.lists.push((list.number(), Default::default()));
            self.lists.len() - 1
        });
        &mut self.lists[place].1[usize::from(comes)]
    }

    /// `None` if all that goes comes back.
    pub fn finish(self) -> Option<Difference> {
        let Self { lists, mut ties, mut spellings } = self;
        let lists = lists.into_iter().map(|(number, offers)| (number, offers.map(Offers::finish)));
        let lists = Vec::from_iter(lists.filter(|(_, [gone, come])| gone != come));
        ties.iter_mut().for_each(|weights| weights.retain(|_, by| *by != 0));
        spellings.retain(|_, by| *by != 0);
        let is_empty = lists.is_empty() && spellings.is_empty() && ties.iter().all(HashMap::is_empty);
        (!is_empty).then_some(Difference { lists, ties, spellings })
    }
}

impl Dossier {
    pub fn of(tables: &Tables, subject: Subject) -> Result<Self> {
        Ok(tables.get(Table::Dossiers, subject.key())?.unwrap_or_default())
    }

    /// False if a list has run short, and the dossier must be made again.
    pub(super) fn apply(&mut self, difference: &Difference) -> Result<bool> {
        for (number, [gone, come]) in &difference.lists {
            if !self.lists.entry(*number).or_default().exchange(gone, come.clone())? {
                return Ok(false);
            }
        }
        for (tie, changes) in (0..).zip(&difference.ties).filter(|(_, changes)| !changes.is_empty()) {
            self.ties.entry(tie).or_default().add(changes.iter().map(|(&key, &by)| (key, by)))?;
        }
        for (spelling, &by) in &difference.spellings {
            let threads = self.spellings.entry(spelling.clone()).or_default();
            *threads = (i64::from(*threads) + by).try_into().map_err(|_| damaged())?;
        }
        self.lists.retain(|_, best| !best.is_empty());
        self.ties.retain(|_, weights| !weights.is_empty());
        self.spellings.retain(|_, threads| *threads > 0);
        Ok(true)
    }

    pub fn list(&self, list: List) -> &Best {
        static EMPTY: std::sync::LazyLock<Best> = std::sync::LazyLock::new(Best::default);
        self.lists.get(&list.number()).unwrap_or(&EMPTY)
    }

    pub fn findings(&self, kind: Kind) -> &Best {
        self.list(List::Findings(kind))
    }

    /// In the order of keys.
    pub fn ties(&self, tie: Tie) -> impl Iterator<Item = (u64, u64)> {
        self.ties.get(&(tie as u32)).into_iter().flat_map(Weights::iter)
    }

    /// With its count as `messages`.
    pub fn activity(&self) -> Activity {
        let mut days = self.ties(Tie::Days).map(|(key, _)| Day::MIN.wrapping_add_unsigned(key as u32));
        let first = days.next();
        Activity { messages: self.ties(Tie::Count).map(|(_, count)| count).sum(), first, last: days.last().or(first) }
    }
}
