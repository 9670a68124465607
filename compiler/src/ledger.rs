//! What must be remembered so that one change does not mean reading everything again?
//!
//! Counts, ids and hashes, by month and by page. Its only text is the names of a few topics that got no page.

use std::{collections::BTreeMap, path::Path};

use annals_archive::{Bookmark, Result};
use annals_disk::{Access, Disk, RealDisk};
use prost::Message;
use serde::{Deserialize, Serialize};

use crate::{
    checked,
    period::{Day, Month, Period},
    varints,
};

const FILE: &str = "ledger";
/// The position and the last header's hash. The encoded ledger follows, and then a hash of all that.
const BOOKMARK_BYTES: usize = 40;

#[derive(Message)]
pub(crate) struct Ledger {
    /// By conversation.
    #[prost(btree_map = "uint64, message", tag = 1)]
    pub volumes: BTreeMap<u64, Volume>,
    /// A hash of how each author was named.
    #[prost(btree_map = "uint64, fixed64", tag = 2)]
    pub people: BTreeMap<u64, u64>,
    /// By a hash of the path.
    #[prost(btree_map = "fixed64, message", tag = 3)]
    pub pages: BTreeMap<u64, Written>,
    /// The fingerprint of the scope that all this is of.
    #[prost(fixed64, tag = 4)]
    pub scope: u64,
    #[prost(btree_map = "string, uint64", tag = 5)]
    pub pages_by_folder: BTreeMap<String, u64>,
    #[prost(message, required, tag = 6)]
    pub found: Found,
    /// With their numbers of threads.
    #[prost(btree_map = "string, uint32", tag = 7)]
    pub topics_without_page: BTreeMap<String, u32>,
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
#[derive(Message, PartialEq)]
pub(crate) struct Volume {
    /// The wiki covers it.
    #[prost(bool, tag = 1)]
    pub open: bool,
    /// The schema lists other conversations.
    #[prost(bool, tag = 4)]
    pub is_outside: bool,
    #[prost(btree_map = "uint32, message", tag = 2)]
    pub months: BTreeMap<Month, Tally>,
    /// Oldest first. None unless it is open.
    #[prost(message, repeated, tag = 3)]
    pub chapters: Vec<Chapter>,
}

/// One month of one conversation.
#[derive(Clone, Copy, Message, PartialEq)]
pub(crate) struct Tally {
    /// Live, written by someone, and filed here.
    #[prost(uint64, tag = 1)]
    pub messages: u64,
    #[prost(uint64, tag = 2)]
    pub system: u64,
    /// Live, but filed under another conversation that has them too.
    #[prost(uint64, tag = 3)]
    pub elsewhere: u64,
    /// Whether any is in several conversations, so that another's visibility matters here.
    #[prost(bool, tag = 4)]
    pub shared: bool,
    #[prost(message, required, tag = 5)]
    pub roll: Roll,
    /// Would be among `messages`, but for their source or author.
    #[prost(uint64, tag = 6)]
    pub outside: u64,
}

/// Which messages the store lists for a month, in any state.
#[derive(Clone, Copy, Message, PartialEq)]
pub(crate) struct Roll {
    #[prost(fixed64, tag = 1)]
    pub checksum: u64,
    #[prost(uint64, tag = 2)]
    pub lowest: u64,
    /// Zero if there are none.
    #[prost(uint64, tag = 3)]
    pub highest: u64,
}

/// One period of a conversation's messages.
#[derive(Message, PartialEq)]
pub(crate) struct Chapter {
    #[prost(message, required, tag = 1)]
    pub period: Period,
    /// A hash of what the page shows besides its messages: the conversation's name, and the pages beside it.
    #[prost(fixed64, tag = 2)]
    pub setting: u64,
    #[prost(message, required, tag = 3)]
    pub activity: Activity,
    #[prost(uint64, tag = 4)]
    pub quoted: u64,
    #[prost(message, required, tag = 5)]
    pub shares: Shares,
    #[prost(message, required, tag = 6)]
    pub shelved: Shelved,
}

/// A chapter's file on the shelf: its counts, then its notes.
#[derive(Clone, Copy, Message, PartialEq)]
pub(crate) struct Shelved {
    #[prost(uint64, tag = 1)]
    pub counts_bytes: u64,
    #[prost(uint64, tag = 2)]
    pub notes_bytes: u64,
    #[prost(fixed64, tag = 3)]
    pub counts_hash: u64,
    #[prost(fixed64, tag = 4)]
    pub notes_hash: u64,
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

/// Each author's part in a chapter, in the order of their ids. They are most of the ledger, and so are kept packed.
#[derive(Message, PartialEq)]
pub(crate) struct Shares {
    #[prost(bytes, tag = 1)]
    packed: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Share {
    pub person: u64,
    pub activity: Activity,
}

/// A page as we left it.
#[derive(Clone, Copy, Message, PartialEq)]
pub(crate) struct Written {
    #[prost(fixed64, tag = 1)]
    pub content: u64,
    /// Of its size and times. While that stays the same, the file need not be read.
    #[prost(fixed64, tag = 2)]
    pub stamp: u64,
    /// Of the draft that it was made from.
    #[prost(fixed64, tag = 3)]
    pub draft: u64,
}

impl Volume {
    pub fn messages(&self) -> u64 {
        self.months.values().map(|tally| tally.messages).sum()
    }

    pub fn elsewhere(&self) -> u64 {
        self.months.values().map(|tally| tally.elsewhere).sum()
    }
}

impl Shares {
    /// Each is four numbers: the person, the messages, the first day, and the bits in which the last differs from it.
    pub fn iter(&self) -> impl Iterator<Item = Share> + '_ {
        let mut numbers = varints::numbers(&self.packed);
        std::iter::from_fn(move || {
            let (person, messages, first) = (numbers.next()?, numbers.next()?, numbers.next()?);
            let day = |code: u64| code.checked_sub(1).map(|day| (day as u32).cast_signed());
            let activity = Activity { messages, first: day(first), last: day(first ^ numbers.next()?) };
            Some(Share { person, activity })
        })
    }
}

impl FromIterator<Share> for Shares {
    fn from_iter<I: IntoIterator<Item = Share>>(shares: I) -> Self {
        let mut packed = Vec::new();
        for Share { person, activity: Activity { messages, first, last } } in shares {
            let [first, last] = [first, last].map(|day| day.map_or(0, |day| u64::from(day.cast_unsigned()) + 1));
            [person, messages, first, first ^ last].into_iter().for_each(|number| varints::push(&mut packed, number));
        }
        Self { packed }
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

    /// Reads only the file's first bytes.
    pub fn bookmark(folder: &Path) -> Result<Option<Bookmark>> {
        let Some(file) = RealDisk.open(&folder.join(FILE), Access::Read)? else { return Ok(None) };
        let bytes = file.read_at(0, BOOKMARK_BYTES)?;
        Ok(bytes.split_first_chunk().and_then(|(position, hash)| {
            Some(Bookmark { position: u64::from_le_bytes(*position), last_header: hash.try_into().ok()? })
        }))
    }

    /// `None` if it is missing or damaged.
    pub fn load(folder: &Path) -> Result<Option<Self>> {
        Ok(checked::read(&folder.join(FILE))?.and_then(|bytes| Self::decode(bytes.get(BOOKMARK_BYTES..)?).ok()))
    }

    pub fn store(&self, folder: &Path, bookmark: Bookmark) -> Result<()> {
        let start = [&bookmark.position.to_le_bytes()[..], &bookmark.last_header].concat();
        checked::write(&folder.join(FILE), &start, self)
    }

    /// Durably, so that whatever happens next, no page is trusted until `store`.
    pub fn withdraw(folder: &Path) -> Result<()> {
        RealDisk.remove(&folder.join(FILE))?;
        Ok(RealDisk.sync_folder(folder)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_come_back_as_they_were_packed() {
        let shares = [
            Share { person: 7, activity: Activity::on(None) },
            Share { person: u64::MAX, activity: Activity { messages: 1 << 40, first: Some(-3), last: Some(0) } },
        ];
        let stored = Shares::from_iter(shares).encode_to_vec();
        assert_eq!(Vec::from_iter(Shares::decode(&stored[..]).unwrap().iter()), shares);
    }
}
