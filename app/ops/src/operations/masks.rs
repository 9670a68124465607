//! Listing the masks on copies of forgotten words, lifting them, and destroying what they hide.

use std::collections::BTreeSet;

use annals_access::Right;
use annals_archive::Act;
use annals_proto::{Action, MessageId, Position, Treatment};
use annals_retention::{
    approval::{self, Deed},
    copies,
    erasure::Withholding,
};
use serde::{Deserialize, Serialize};

use crate::{Context, Failure, Operation, Result};

/// What a request's `with_copies` and `keep_copies` ask for.
pub fn treatment(with_copies: bool, keep_copies: bool) -> Result<Treatment> {
    match (with_copies, keep_copies) {
        (true, true) => {
            Err(Failure::usage("the copies cannot be both destroyed and kept", "ask for one, or for neither"))
        }
        (true, false) => Ok(Treatment::Destroyed),
        (false, true) => Ok(Treatment::Kept),
        (false, false) => Ok(Treatment::Masked),
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListMasks {}

#[derive(Serialize, Deserialize)]
pub struct MaskedMessage {
    pub id: MessageId,
    /// The forgotten or purged messages whose words are masked in it.
    pub copy_of: BTreeSet<MessageId>,
}

impl Operation for ListMasks {
    const NAME: &'static str = "list_masks";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<MaskedMessage>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let masked = context.archive().reader()?.masked_for(|_| true)?;
        context.previewed("", masked.iter().map(|(id, _)| *id));
        Ok(masked.into_iter().map(|(id, copy_of)| MaskedMessage { id, copy_of }).collect())
    }
}

#[derive(Serialize, Deserialize)]
pub struct MasksEnded {
    pub changed: u64,
    /// Of a destruction: those whose original a guard keeps for now.
    pub withheld: Vec<Withholding>,
    pub receipts: Vec<Position>,
}

/// Those that the request has yet to do, and how many it has done. It refuses one that has no mask.
fn left_to_do(context: &Context<'_>, action: Action, ids: &[MessageId]) -> Result<(Vec<MessageId>, u64)> {
    let (done, left) = context.progress_in(action, &Vec::from_iter(BTreeSet::from_iter(ids.iter().copied())))?;
    let masked =
        context.archive().reader()?.map_messages(Some(&left), |it| Ok((!it.masks.is_empty()).then_some(it.id)))?;
    match left.iter().find(|id| masked.binary_search(id).is_err()) {
        Some(id) => {
            Err(Failure::usage(format!("{id} has no mask"), "nothing was changed; `annals mask list` shows them"))
        }
        None => Ok((left, done.changed)),
    }
}

/// Shows again what is masked in these messages, even if its source was purged.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LiftMasks {
    pub ids: Vec<MessageId>,
    pub reason: String,
}

impl Operation for LiftMasks {
    const NAME: &'static str = "lift_masks";
    const RIGHT: Right = Right::Govern;
    type Output = MasksEnded;

    fn run(self, context: &Context<'_>) -> Result<MasksEnded> {
        let (act, (ids, done)) =
            (context.actor.act(&self.reason, "")?, left_to_do(context, Action::Unmask, &self.ids)?);
        let lifted = context.archive().write(|writer| writer.lift_masks(&act, &ids))?;
        Ok(MasksEnded { changed: done + lifted.len() as u64, withheld: Vec::new(), receipts: Vec::new() })
    }
}

/// Redacts what is masked in these messages.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DestroyMasked {
    pub ids: Vec<MessageId>,
    pub reason: String,
}

impl Operation for DestroyMasked {
    const NAME: &'static str = "destroy_masked";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = MasksEnded;

    fn run(self, context: &Context<'_>) -> Result<MasksEnded> {
        let (act, (ids, done)) =
            (context.actor.act(&self.reason, "")?, left_to_do(context, Action::Redact, &self.ids)?);
        approval::require(context.archive(), &act, Deed::Redact, ids.iter().map(|id| id.0))?;
        let withheld = destroy(context, &act, &ids, &|_| true)?;
        let receipts = context.logged(Action::Purge)?.iter().map(|entry| entry.position).collect();
        Ok(MasksEnded { changed: done + ids.len() as u64, withheld, receipts })
    }
}

/// Redacts from `ids` what is masked for the sources that `is_wanted`, and settles all that the request has redacted.
pub(super) fn destroy(
    context: &Context<'_>,
    act: &Act,
    ids: &[MessageId],
    is_wanted: &(dyn Fn(MessageId) -> bool + Sync),
) -> Result<Vec<Withholding>> {
    let (archive, mut withheld) = (context.archive(), Vec::new());
    copies::destroy(archive, act, 0, ids, is_wanted)?;
    for entry in context.logged(Action::Redact)?.into_iter().filter(|entry| entry.audit.subject == 0) {
        withheld
            .extend(Withholding::list(&archive.settle(&act.without_note(), entry.position, None)?.decision.withheld));
    }
    Ok(withheld)
}
