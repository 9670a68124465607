//! Which messages may this reader see, and whom do they name to them?
//!
//! A message is read through a conversation that it is in or, if it is a mail, by having written or received it. The
//! second way is what lets one journal show each person only their own mail. Who has which [`Scope`] is decided in
//! `annals-access`.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use annals_proto::{
    Channel, ConversationId, MessageEvent, MessageId, MessageRow, Micros, PersonId, RecipientRole, State, payload::Body,
};
use serde::{Deserialize, Serialize};

use crate::{Reader, Result};

const BLIND: u8 = RecipientRole::Bcc as u8;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    /// Every open conversation. Thousands of readers share one set, so that the index works it out once.
    pub open: Option<Arc<BTreeSet<ConversationId>>>,
    /// Those that the reader belongs to or owns.
    pub joined: BTreeSet<ConversationId>,
    /// Those that were given by name. They are read whole, blind copies included.
    pub named: BTreeSet<ConversationId>,
    /// The identities whose mail is the reader's, each with the date from which on it is.
    pub correspondents: BTreeMap<PersonId, Option<Micros>>,
}

impl Scope {
    pub fn of(named: impl IntoIterator<Item = ConversationId>) -> Self {
        Self { named: named.into_iter().collect(), ..Self::default() }
    }

    pub fn covers(&self, conversation: ConversationId) -> bool {
        self.is_open(conversation) || self.joined.contains(&conversation) || self.named.contains(&conversation)
    }

    /// Those that it covers apart from `open`.
    pub fn listed(&self) -> impl Iterator<Item = ConversationId> + '_ {
        self.joined.union(&self.named).copied().filter(|&id| !self.is_open(id))
    }

    fn is_open(&self, conversation: ConversationId) -> bool {
        self.open.as_ref().is_some_and(|open| open.contains(&conversation))
    }

    fn is_correspondent(&self, person: u64, sent_at: Option<Micros>) -> bool {
        self.correspondents.get(&PersonId(person)).is_some_and(|&since| sent_at >= since)
    }

    fn includes(&self, row: &MessageRow) -> bool {
        row.conversations().any(|conversation| self.covers(conversation))
            || row.facts().correspondents().any(|person| self.is_correspondent(person, row.sent_at()))
    }

    /// Those whom one copy names to this reader, with their roles.
    fn recipients_of(&self, copy: &MessageEvent, sent_at: Option<Micros>) -> Vec<(u64, u8)> {
        let is_self = |person: u64| copy.channel() == Channel::Email && self.is_correspondent(person, sent_at);
        let is_covered = copy.conversations().any(|id| self.covers(ConversationId(id)));
        if !is_covered && !is_self(copy.author) && !copy.recipients.iter().any(|&id| is_self(id)) {
            return Vec::new();
        }
        // Not even its sender learns whom a list delivered a mail to.
        let is_whole = match (copy.channel(), copy.mailbox) {
            (Channel::Email, 0) => is_self(copy.author) || self.named.contains(&ConversationId(copy.conversation)),
            (Channel::Email, mailbox) => self.named.contains(&ConversationId(mailbox)),
            _ => true,
        };
        // Format 1 gives no roles, so any of its recipients may be a blind one.
        let shown = |(id, roles): (u64, u8)| match roles & !BLIND {
            _ if is_whole || is_self(id) => Some((id, roles)),
            0 => None,
            openly => Some((id, openly)),
        };
        copy.recipients_with_roles().filter_map(shown).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    /// `None` for all.
    pub scope: Option<Arc<Scope>>,
    /// Also messages that are tombstoned or whose text has not arrived, and agents' memos. Showing those to anyone
    /// must be audited.
    pub hidden: bool,
}

impl Access {
    pub const LIVE: Self = Self { scope: None, hidden: false };
    pub const EVERYTHING: Self = Self { scope: None, hidden: true };

    /// The live messages of these conversations.
    pub fn to(conversations: impl IntoIterator<Item = ConversationId>) -> Self {
        Self { scope: Some(Arc::new(Scope::of(conversations))), hidden: false }
    }

    /// The gate.
    pub fn admits(&self, row: &MessageRow) -> bool {
        let by_state = match row.state() {
            State::Live => self.hidden || !row.is_memo(),
            State::Tombstoned | State::Awaited => self.hidden,
            State::Purged => false,
        };
        by_state && self.includes(row)
    }

    /// Whether the message is in scope, whatever its state.
    pub fn includes(&self, row: &MessageRow) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.includes(row))
    }

    pub fn covers(&self, conversation: ConversationId) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.covers(conversation))
    }

    /// Whether this reader is shown every place and every recipient that the row has.
    pub fn sees_all_of(&self, row: &MessageRow) -> bool {
        row.conversations().all(|id| self.covers(id)) && self.sees_all_recipients(row)
    }

    fn sees_all_recipients(&self, row: &MessageRow) -> bool {
        let (Some(scope), facts) = (&self.scope, row.facts()) else { return true };
        let varies = facts.history.as_ref().is_some_and(|history| history.recipients_vary);
        let is_plain = facts.blind_copied.is_empty() && !facts.roles_unknown && !varies;
        let is_whole =
            |id| if facts.channel() == Channel::Email { scope.named.contains(&id) } else { scope.covers(id) };
        is_plain || row.conversations().all(is_whole)
    }
}

impl Reader {
    /// Those whom the message names to this reader. A blind copy shows only to its sender and to who got it.
    pub fn recipients(&self, id: MessageId, row: &MessageRow, access: &Access) -> Result<Vec<PersonId>> {
        let mut recipients = row.facts().recipients.clone();
        if let Some(shown) = self.fewer_recipients(id, row, access)? {
            recipients.retain(|recipient| shown.iter().any(|(id, _)| id == recipient));
        }
        Ok(recipients.into_iter().map(PersonId).collect())
    }

    /// What each copy shows this reader, with the roles. `None` if they are shown the row as it is.
    pub(crate) fn fewer_recipients(
        &self,
        id: MessageId,
        row: &MessageRow,
        access: &Access,
    ) -> Result<Option<Vec<(u64, u8)>>> {
        let Some(scope) = access.scope.as_ref().filter(|_| !access.sees_all_recipients(row)) else { return Ok(None) };
        let mut shown = Vec::new();
        for place in row.events.iter().filter(|place| !place.withdrawn && !place.replaced) {
            match self.events().open(place.position)? {
                Some(Body::Message(copy)) => shown.extend(scope.recipients_of(&copy, row.sent_at())),
                Some(_) => {}
                None => self.check_purged_meanwhile(id, place.position)?,
            }
        }
        Ok(Some(shown))
    }
}
