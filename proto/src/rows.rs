//! What state is a message in?

use serde::{Deserialize, Serialize};

use crate::{
    Cause, ConversationId, EventRef, MessageRow, Micros, PersonId, Position, ProfileRow, Summary, Tombstone, Visibility,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    /// Something refers to it, but its text has not arrived.
    Awaited,
    Live,
    Tombstoned,
    Purged,
}

static NO_SUMMARY: Summary = Summary {
    channel: 0,
    conversations: Vec::new(),
    former_conversations: Vec::new(),
    author: 0,
    recipients: Vec::new(),
    sent_at: None,
    edited_at: None,
    kind: 0,
    parent: Vec::new(),
    thread: Vec::new(),
    has_text: false,
    implied: None,
    copied: Vec::new(),
    blind_copied: Vec::new(),
    roles_unknown: false,
    delivered_at: None,
    history: None,
    memo: None,
};

impl MessageRow {
    pub fn state(&self) -> State {
        if self.purged {
            State::Purged
        } else if self.all_tombstones().next().is_some() {
            State::Tombstoned
        } else if self.facts().has_text {
            State::Live
        } else {
            State::Awaited
        }
    }

    /// Those that audit entries placed, and the one that the events imply.
    pub fn all_tombstones(&self) -> impl Iterator<Item = &Tombstone> {
        self.tombstones.iter().chain(&self.facts().implied)
    }

    pub fn is_hidden_by(&self, cause: Cause) -> bool {
        self.all_tombstones().any(|tombstone| tombstone.cause() == cause)
    }

    /// Whether it is, or was, an agent's note or outcome.
    pub fn is_memo(&self) -> bool {
        self.purged_memo || self.facts().memo.is_some()
    }

    /// Empty for a purged message.
    pub fn facts(&self) -> &Summary {
        self.summary.as_ref().unwrap_or(&NO_SUMMARY)
    }

    pub fn sent_at(&self) -> Option<Micros> {
        self.facts().sent_at
    }

    pub fn author(&self) -> Option<PersonId> {
        Some(PersonId(self.facts().author)).filter(|author| author.0 != 0)
    }

    pub fn conversations(&self) -> impl Iterator<Item = ConversationId> + '_ {
        self.facts().conversations.iter().copied().map(ConversationId)
    }
}

impl EventRef {
    /// Its place in the order of arrival, which a replacement inherits.
    pub fn rank(&self) -> Position {
        if self.stands_for == 0 { self.position } else { self.stands_for }
    }
}

impl ProfileRow {
    /// Never `Unstated`: what no source states is private.
    pub fn visibility(&self) -> Visibility {
        [self.set(), self.stated()]
            .into_iter()
            .find(|known| *known != Visibility::Unstated)
            .unwrap_or(Visibility::Private)
    }
}
