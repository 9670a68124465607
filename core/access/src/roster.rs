//! Which conversations are open, and which are each person's?
//!
//! Members are sealed in each conversation's profile, so this index is kept in memory only. It is read whole once, and
//! after that only the conversations that changed are read again.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use annals_archive::{ConversationInfo, Reader, Result, Scope};
use annals_proto::{Channel, ConversationId, PersonId, Position, Visibility};

#[derive(Default)]
pub(crate) struct Roster {
    /// It has every change before this position.
    position: Position,
    conversations: HashMap<ConversationId, Entry>,
    pub open: Arc<BTreeSet<ConversationId>>,
    by_holder: HashMap<Holder, BTreeSet<ConversationId>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Holder {
    Member(PersonId),
    /// Of a mailbox, as an admin or a connector stated it.
    Owner(PersonId),
    /// That a mailbox is named for.
    Address(String),
}

struct Entry {
    channel: Channel,
    holders: Vec<Holder>,
}

impl Entry {
    fn of(conversation: &ConversationInfo) -> Self {
        let mut holders = Vec::from_iter(conversation.members.iter().copied().map(Holder::Member));
        if let Some(mailbox) = &conversation.mailbox {
            holders.extend(mailbox.stated_owners.iter().copied().map(Holder::Owner));
            holders.extend(mailbox.address().map(Holder::Address));
        }
        Self { channel: conversation.channel, holders }
    }
}

impl Roster {
    pub fn is_behind(&self, reader: &Reader) -> bool {
        self.position < reader.totals().conversations_changed
    }

    pub fn catch_up(&mut self, reader: &Reader) -> Result<()> {
        if !self.is_behind(reader) {
            return Ok(());
        }
        let changed = match self.position {
            0 => reader.conversation_ids()?,
            since => reader.conversations_changed_since(since)?.into_iter().collect(),
        };
        for id in changed {
            self.put(id, reader.conversation(id)?.filter(|found| found.channel != Channel::Agent));
        }
        self.position = reader.bookmark().position;
        Ok(())
    }

    fn put(&mut self, id: ConversationId, conversation: Option<ConversationInfo>) {
        for holder in self.conversations.remove(&id).into_iter().flat_map(|entry| entry.holders) {
            self.by_holder.entry(holder).or_default().remove(&id);
        }
        // The set is replaced only if it differs, since the index caches by which set it is.
        let is_open = conversation.as_ref().is_some_and(|it| it.visibility == Visibility::Open);
        if is_open && !self.open.contains(&id) {
            Arc::make_mut(&mut self.open).insert(id);
        } else if !is_open && self.open.contains(&id) {
            Arc::make_mut(&mut self.open).remove(&id);
        }
        if let Some(entry) = conversation.as_ref().map(Entry::of) {
            for holder in &entry.holders {
                self.by_holder.entry(holder.clone()).or_default().insert(id);
            }
            self.conversations.insert(id, entry);
        }
    }

    pub fn held_by(&self, holder: &Holder) -> impl Iterator<Item = ConversationId> + use<'_> {
        self.by_holder.get(holder).into_iter().flatten().copied()
    }

    pub fn channel_of(&self, id: ConversationId) -> Option<Channel> {
        self.conversations.get(&id).map(|entry| entry.channel)
    }

    /// Whether there is a conversation that `scope` does not cover.
    pub fn has_more_than(&self, scope: &Scope) -> bool {
        scope.open.as_ref().map_or(0, |open| open.len()) + scope.listed().count() < self.conversations.len()
    }
}
