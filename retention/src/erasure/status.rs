//! How far has each erasure request got, and what still stands in its way?

use annals_archive::{Archive, Result};
use annals_proto::{Action, ConversationId, MessageId, PersonId, Position, Treatment, Withheld};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::policy::period::nearest_timestamp;

/// What one ground keeps.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Withholding {
    pub ground: String,
    /// `None` for a ground that lasts until someone ends it, or until a trigger.
    pub until: Option<Timestamp>,
    /// It keeps them only because its words may be in a part that was not read. An officer can release them.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsure: bool,
    pub messages: Vec<MessageId>,
    /// Messages of which only a redacted passage or a reaction is kept.
    pub parts: Vec<MessageId>,
    pub profiles: Vec<PersonId>,
    /// Those whose name or topic it keeps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conversations: Vec<ConversationId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RequestState {
    /// Something could be purged and has not been: the run was interrupted, or a guard has ended since.
    Open,
    /// Open, and past its due date.
    Overdue,
    /// All that is left is kept by a guard.
    Withheld,
    Done,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestStatus {
    pub request: Position,
    pub state: RequestState,
    pub people: Vec<PersonId>,
    pub actor: String,
    pub received_at: Timestamp,
    pub due_at: Timestamp,
    pub with_copies: bool,
    pub copies_are: Treatment,
    /// Those that still bear the name, though nothing keeps it there.
    pub conversations: Vec<ConversationId>,
    /// Their messages, so far.
    pub purged: u64,
    pub withheld: Vec<Withholding>,
    pub receipts: Vec<Position>,
}

impl Withholding {
    pub fn list(withheld: &[Withheld]) -> Vec<Self> {
        let ids = |ids: &[u64]| ids.iter().copied().map(MessageId).collect();
        let shown = withheld.iter().map(|it| Self {
            ground: it.ground.clone(),
            until: it.until.map(nearest_timestamp),
            unsure: it.unsure,
            messages: ids(&it.messages),
            parts: ids(&it.parts),
            profiles: it.people.iter().copied().map(PersonId).collect(),
            conversations: it.conversations.iter().copied().map(ConversationId).collect(),
        });
        shown.collect()
    }
}

/// Oldest first.
pub fn requests(archive: &Archive) -> Result<Vec<RequestStatus>> {
    let (reader, now, mut all) = (archive.reader()?, archive.now(), Vec::new());
    let guards = archive.guards(&reader)?;
    for request in reader.erasure_requests()? {
        let decision = guards.decide(&reader, &reader.owed(request.position)?, now)?;
        let purges = reader.audits_about(Action::Purge, request.position)?;
        // A purge of the request's own reason names it too.
        let purges: Vec<_> =
            purges.into_iter().filter(|(_, audit)| audit.cause() == annals_proto::Cause::Erasure).collect();
        let state = match request.searched.is_none() || !decision.free.is_empty() {
            true if now > request.terms.due_at => RequestState::Overdue,
            true => RequestState::Open,
            false if decision.withheld.is_empty() => RequestState::Done,
            false => RequestState::Withheld,
        };
        all.push(RequestStatus {
            with_copies: request.treatment() == Treatment::Destroyed,
            copies_are: request.treatment(),
            conversations: decision.free.conversations.into_iter().collect(),
            request: request.position,
            state,
            people: request.people.into_iter().collect(),
            actor: request.actor,
            received_at: nearest_timestamp(request.terms.received_at),
            due_at: nearest_timestamp(request.terms.due_at),
            purged: purges.iter().map(|(_, audit)| audit.targets.len() as u64).sum(),
            withheld: Withholding::list(&decision.withheld),
            receipts: purges.into_iter().map(|(position, _)| position).collect(),
        });
    }
    Ok(all)
}
