//! What does one agent's memory hold? Its own notes and outcomes, and the shared ones that it may read.

mod activation;
mod links;
mod recommend;
mod relevance;
mod revisions;
mod tally;
mod writing;

use std::collections::BTreeMap;

use annals_archive::{Agent, Message, Reader, Result};
use annals_proto::{MessageId, Micros, PersonId};
pub use links::{Link, Links};
pub use recommend::{Advice, Ranked};
pub use tally::{Count, Tally};
pub use writing::{Note, Outcome, plain_tag};

const OPENED_AT_ONCE: usize = 1024;

/// A note, or an outcome.
#[derive(Clone, PartialEq)]
pub struct Entry {
    pub id: MessageId,
    pub author: Option<PersonId>,
    pub at: Micros,
    pub shared: bool,
    pub kind: String,
    pub tags: Vec<String>,
    pub text: String,
    /// Messages for a note; notes for an outcome.
    pub rests_on: Vec<MessageId>,
    pub supersedes: Option<MessageId>,
    /// Only an outcome has it.
    pub succeeded: Option<bool>,
}

#[derive(Default, PartialEq)]
pub struct Memory {
    /// Oldest first, superseded ones included.
    pub notes: Vec<Entry>,
    /// Oldest first. Each has its notes' tags beside its own, and the first one's type if it has none.
    pub outcomes: Vec<Entry>,
    superseded_by: BTreeMap<MessageId, MessageId>,
}

impl Entry {
    fn of(mut message: Message) -> Option<Self> {
        let version = message.versions.pop()?.version;
        let (memo, (kind, tags)) = (version.memo?, writing::read_subject(&version.subject));
        Some(Self {
            id: message.id,
            author: message.row.author(),
            at: message.row.sent_at()?,
            shared: memo.shared,
            kind,
            tags,
            text: version.text,
            rests_on: memo.rests_on.iter().map(|input| MessageId(input.message)).collect(),
            supersedes: Some(MessageId(memo.supersedes)).filter(|id| id.0 != 0),
            succeeded: memo.succeeded,
        })
    }
}

impl Memory {
    pub fn of(reader: &Reader, agent: &Agent) -> Result<Self> {
        let mut memory = Self::default();
        for ids in reader.memo_ids()?.chunks(OPENED_AT_ONCE) {
            reader.memos(ids, agent)?.into_iter().filter_map(Entry::of).for_each(|entry| memory.add(entry));
        }
        Ok(memory)
    }

    pub fn note(&self, id: MessageId) -> Option<&Entry> {
        self.notes.binary_search_by_key(&id, |note| note.id).ok().map(|index| &self.notes[index])
    }

    /// The newest note that replaces this one.
    pub fn superseded_by(&self, id: MessageId) -> Option<MessageId> {
        self.superseded_by.get(&id).copied()
    }

    fn add(&mut self, mut entry: Entry) {
        if entry.succeeded.is_none() {
            // Even the id of a note that this reader cannot see is withheld.
            entry.supersedes = entry.supersedes.filter(|&earlier| self.note(earlier).is_some());
            self.superseded_by.extend(entry.supersedes.map(|earlier| (earlier, entry.id)));
            return self.notes.push(entry);
        }
        for note in entry.rests_on.iter().filter_map(|&id| self.note(id)) {
            entry.tags.extend_from_slice(&note.tags);
            if entry.kind.is_empty() {
                entry.kind.clone_from(&note.kind);
            }
        }
        entry.tags.sort_unstable();
        entry.tags.dedup();
        self.outcomes.push(entry);
    }
}
