//! What must be remembered so that one change does not mean reading everything again?
//!
//! Counts, ids and hashes, by month and by page. It holds no text, name or path, and nothing for each message.

use std::{collections::BTreeMap, path::Path};

use annals_archive::{Bookmark, Result};
use annals_disk::{Access, Disk, RealDisk};
use prost::Message;

use crate::{
    period::{Day, Month, Period},
    short_hash,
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
}

/// One conversation.
#[derive(Message, PartialEq)]
pub(crate) struct Volume {
    #[prost(bool, tag = 1)]
    pub open: bool,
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

/// One page of a conversation's messages.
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
    /// In the order of people's ids.
    #[prost(message, repeated, tag = 5)]
    pub shares: Vec<Share>,
    /// Its main threads, and the main one of each month. The liveliest first.
    #[prost(message, repeated, tag = 6)]
    pub highlights: Vec<Highlight>,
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

/// One author's part in a chapter.
#[derive(Clone, Copy, Message, PartialEq)]
pub(crate) struct Share {
    #[prost(uint64, tag = 1)]
    pub person: u64,
    #[prost(message, required, tag = 2)]
    pub activity: Activity,
    /// The liveliest thread that they began there.
    #[prost(message, optional, tag = 3)]
    pub began: Option<Highlight>,
}

/// A thread that drew an answer.
#[derive(Clone, Copy, Message, PartialEq)]
pub(crate) struct Highlight {
    /// The id of the message that stands for it.
    #[prost(uint64, tag = 1)]
    pub opening: u64,
    #[prost(sint32, optional, tag = 2)]
    pub day: Option<Day>,
    #[prost(uint32, tag = 3)]
    pub messages: u32,
    /// Bots do not count.
    #[prost(uint32, tag = 4)]
    pub people: u32,
}

/// A page as we left it.
#[derive(Clone, Copy, Message, PartialEq)]
pub(crate) struct Written {
    #[prost(fixed64, tag = 1)]
    pub content: u64,
    /// Of its size and times. While that stays the same, the file need not be read.
    #[prost(fixed64, tag = 2)]
    pub stamp: u64,
}

impl Volume {
    pub fn messages(&self) -> u64 {
        self.months.values().map(|tally| tally.messages).sum()
    }

    pub fn elsewhere(&self) -> u64 {
        self.months.values().map(|tally| tally.elsewhere).sum()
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

impl Highlight {
    /// The liveliest sorts first: more people, then more messages, then the earlier.
    pub fn rank(&self) -> impl Ord + use<> {
        (std::cmp::Reverse((self.people, self.messages)), self.day, self.opening)
    }
}

impl Ledger {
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
        let bytes = RealDisk.read(&folder.join(FILE))?.unwrap_or_default();
        let checked = bytes.split_last_chunk().filter(|(body, hash)| short_hash(body).to_le_bytes() == **hash);
        Ok(checked.and_then(|(body, _)| Self::decode(body.get(BOOKMARK_BYTES..)?).ok()))
    }

    pub fn store(&self, folder: &Path, bookmark: Bookmark) -> Result<()> {
        let mut bytes = [&bookmark.position.to_le_bytes()[..], &bookmark.last_header].concat();
        self.encode(&mut bytes).expect("a Vec grows");
        bytes.extend(short_hash(&bytes).to_le_bytes());
        Ok(RealDisk.replace(&folder.join(FILE), &bytes)?)
    }

    /// Durably, so that whatever happens next, no page is trusted until `store`.
    pub fn withdraw(folder: &Path) -> Result<()> {
        RealDisk.remove(&folder.join(FILE))?;
        Ok(RealDisk.sync_folder(folder)?)
    }
}
