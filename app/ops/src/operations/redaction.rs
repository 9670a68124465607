//! Redacting a passage. A preview names the messages, and applying it takes those and no others.

use annals_archive::Access;
use annals_proto::{Action, Cause, MessageId};
use annals_retention::aside::Aside;
use annals_retention::{
    approval::{self, Deed},
    redaction::{self, Passage, Redacted, RedactionPlan},
};
use annals_select::{Condition, Predicate, Reach};
use serde::{Deserialize, Serialize};

use crate::{Context, Operation, Purpose, Result, Right, Selection};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PreviewRedaction {
    pub passage: String,
    /// Empty for wherever it stands.
    #[serde(default)]
    pub selection: Selection,
    /// Also in the messages that are not selected.
    #[serde(default)]
    pub with_copies: bool,
}

impl Operation for PreviewRedaction {
    const NAME: &'static str = "preview_redaction";
    const RIGHT: Right = Right::Govern;
    type Output = RedactionPlan;

    fn run(self, context: &Context<'_>) -> Result<RedactionPlan> {
        let (archive, passage, mut selected) = (context.archive(), Passage::new(&self.passage)?, None);
        if self.selection != Selection::default() {
            let predicate = self.selection.resolve(&archive.reader()?, context.actor, Purpose::Change)?;
            context.previewed(&Selection::describe(&predicate), []);
            selected = Some(
                Selection::find(archive, &predicate, Reach::Certain, &Access::EVERYTHING)?.0.into_iter().collect(),
            );
        }
        let plan = redaction::plan(archive, &passage, selected.as_ref(), self.with_copies)?;
        context.previewed("", plan.messages.iter().chain(&plan.copies).copied());
        Ok(plan)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Redact {
    pub passage: String,
    pub ids: Vec<MessageId>,
    /// Also outside the messages. See the preview's `takes_aside`.
    #[serde(default)]
    pub takes_aside: bool,
    pub reason: String,
    /// From the preview, for the receipt.
    pub unsearchable: Option<u64>,
}

impl Operation for Redact {
    const NAME: &'static str = "redact";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = Redacted;

    fn run(self, context: &Context<'_>) -> Result<Redacted> {
        let predicate = Predicate::listed(self.ids.iter().map(|&id| Condition::Ids([id].into())));
        let mut act = context.actor.act(&self.reason, &Selection::describe(&predicate))?;
        act.unsearchable = self.unsearchable;
        let (archive, passage) = (context.archive(), Passage::new(&self.passage)?);
        let (earlier, left) = context.progress_in(Action::Redact, &self.ids)?;
        approval::require(archive, &act, Deed::Redact, left.iter().map(|id| id.0))?;
        redaction::check_reason(&act, &passage)?;
        let mut redacted = redaction::cut(archive, &act, &passage, &left, earlier.entries.first().copied())?;
        if self.takes_aside {
            redacted.aside = Aside::take(archive, &act, Cause::Redaction, &passage)?;
        }
        // With those of earlier tries.
        redacted.messages = context
            .logged(Action::Redact)?
            .iter()
            .flat_map(|entry| &entry.audit.targets)
            .copied()
            .map(MessageId)
            .collect();
        let purges = context.logged(Action::Purge)?;
        redacted.receipts = purges.iter().map(|entry| entry.position).collect();
        Ok(redacted)
    }
}
