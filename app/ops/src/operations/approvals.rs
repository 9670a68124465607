//! Agreeing, as the second approver, to something that cannot be undone.

use std::collections::BTreeSet;

use annals_archive::Act;
use annals_proto::{MessageId, PersonId, Position};
use annals_retention::approval::{self, Deed};
use serde::{Deserialize, Serialize};

use crate::{Actor, Code, Context, Failure, Operation, Result, Right};

/// The owner gives whatever name they like, so only a token or an account shows that someone else has looked.
pub(super) fn approver(actor: &Actor, reason: Option<&str>) -> Result<Act> {
    if actor.is_owner() {
        let help = "set ANNALS_TOKEN to the approver's own compliance or admin token";
        return Err(Failure::new(Code::Forbidden, "an approver must act by a token", help));
    }
    Ok(actor.act_with(reason)?)
}

/// Takes `ids` from the preview of a purge or a redaction, or `people` from that of an erasure.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    pub deed: Deed,
    #[serde(default)]
    pub ids: Vec<MessageId>,
    /// The ids in the `sightings` of a purge's preview.
    #[serde(default)]
    pub sightings: Vec<MessageId>,
    /// The messages that a purge would redact: its copies, if they are destroyed, and its `in_originals`.
    #[serde(default)]
    pub redacted: Vec<MessageId>,
    #[serde(default)]
    pub people: Vec<PersonId>,
    pub reason: Option<String>,
}

impl Approve {
    pub fn of_messages(deed: Deed, ids: Vec<MessageId>, reason: Option<String>) -> Self {
        Self { deed, ids, sightings: Vec::new(), redacted: Vec::new(), people: Vec::new(), reason }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Approved {
    pub approved: u64,
    /// The positions of the audit entries.
    pub entries: Vec<Position>,
}

impl Operation for Approve {
    const NAME: &'static str = "approve";
    const RIGHT: Right = Right::Govern;
    type Output = Approved;

    fn run(self, context: &Context<'_>) -> Result<Approved> {
        let act = approver(context.actor, self.reason.as_deref())?;
        let targets: BTreeSet<_> = match self.deed {
            Deed::Purge | Deed::PurgeSightings | Deed::Redact => self.ids.iter().map(|id| id.0).collect(),
            Deed::Erase | Deed::EraseWithCopies => self.people.iter().map(|id| id.0).collect(),
        };
        let sightings: BTreeSet<_> = self.sightings.iter().map(|id| id.0).collect();
        let redacted: BTreeSet<_> = self.redacted.iter().map(|id| id.0).collect();
        // An id is a position, so one past the head would approve whatever is said next.
        let head = context.archive().reader()?.bookmark().position;
        if targets.last().max(sightings.last()).max(redacted.last()).is_none_or(|&last| last >= head) {
            return Err(Failure::usage(
                "there is nothing to approve",
                "name messages or people that the archive holds",
            ));
        }
        let approved = (targets.len() + sightings.len() + redacted.len()) as u64;
        let mut entries = approval::approve(context.archive(), &act, self.deed, targets)?;
        entries.extend(approval::approve(context.archive(), &act, Deed::PurgeSightings, sightings)?);
        entries.extend(approval::approve(context.archive(), &act, Deed::Redact, redacted)?);
        Ok(Approved { approved, entries })
    }
}
