//! Restricting the processing of messages (GDPR article 18), lifting that, and listing what is in force.

use annals_archive::Error;
use annals_proto::{Action, Position};
use annals_retention::erasure::{self, Resumed};
use annals_select::Reach;
use serde::{Deserialize, Serialize};

use super::holds::placed_at;
use super::{
    check_name,
    holds::{ShownHold, shown},
};
use crate::{Context, Failure, Operation, Purpose, Result, Right, Selection};

const NOTICE_BYTES_MAX: usize = 2000;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Restrict {
    pub name: String,
    pub selection: Selection,
    pub reason: String,
}

impl Operation for Restrict {
    const NAME: &'static str = "restrict";
    const RIGHT: Right = Right::Govern;
    type Output = ShownHold;

    fn run(self, context: &Context<'_>) -> Result<ShownHold> {
        check_name("restriction", &self.name)?;
        let predicate = self.selection.resolve_to_keep(&context.archive().reader()?, context.actor, Purpose::Change)?;
        let act = context.actor.act(&self.reason, &Selection::describe(&predicate))?;
        // A second try is refused, but first hides whatever the first did not get to.
        let placed = context.archive().write(|writer| writer.restrict(&act, &self.name, &predicate));
        let position = match placed {
            Err(refused @ Error::Invalid { .. }) => context.first_logged(Action::Restrict)?.ok_or(refused)?,
            other => other?.entries[0],
        };
        shown(context, placed_at(context, position)?, Reach::Certain)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LiftRestriction {
    pub name: String,
    pub reason: String,
    /// When and how the person was told, which must come first.
    pub notice: String,
}

#[derive(Serialize, Deserialize)]
pub struct Lifted {
    pub name: String,
    pub position: Position,
    /// Messages that no restriction hides any longer.
    pub changed: u64,
    /// What erasures and redactions had withheld for it.
    pub purged: Resumed,
}

impl Operation for LiftRestriction {
    const NAME: &'static str = "lift_restriction";
    const RIGHT: Right = Right::Govern;
    type Output = Lifted;

    fn run(self, context: &Context<'_>) -> Result<Lifted> {
        if self.notice.trim().is_empty() || self.notice.len() > NOTICE_BYTES_MAX {
            let help = "say when and how with --notice, in at most 2,000 bytes";
            return Err(Failure::usage("the person must be told before a restriction is lifted", help));
        }
        let (archive, act) = (context.archive(), context.actor.act(&self.reason, &format!("notice: {}", self.notice))?);
        // A second try is refused, but first shows whatever the first did not get to.
        let position = match archive.write(|writer| writer.lift_restriction(&act, &self.name)) {
            Err(refused @ Error::Invalid { .. }) => context.first_logged(Action::RestrictLift)?.ok_or(refused)?,
            other => other?.entries[0],
        };
        let changed = context.logged(Action::Restore)?.iter().map(|entry| entry.audit.targets.len() as u64).sum();
        let purged = erasure::resume_after_release(archive, &act)?;
        Ok(Lifted { name: self.name, position, changed, purged })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListRestrictions {}

impl Operation for ListRestrictions {
    const NAME: &'static str = "list_restrictions";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<ShownHold>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context
            .archive()
            .reader()?
            .restrictions()?
            .into_iter()
            .map(|placed| shown(context, placed, Reach::Certain))
            .collect()
    }
}
