//! How is one passage, such as a pasted password, taken out of every message that holds it?
//!
//! The rest of each message stays. No audit entry, plan or error holds the passage.

mod passage;
pub(crate) mod rewrite;

use std::collections::BTreeSet;

use annals_archive::{Act, Archive, Error, Owed, Reader, Result};
use annals_proto::{ConversationId, MessageId, Position};
pub use passage::{PASSAGE_BYTES_MAX, Passage};
use serde::{Deserialize, Serialize};

use crate::{copies::each_message, erasure::Withholding};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RedactionPlan {
    /// The selected messages that hold the passage.
    pub messages: Vec<MessageId>,
    /// Other messages that hold it.
    pub copies: Vec<MessageId>,
    /// Of `messages`, those whose original a guard keeps for now.
    pub withheld: Vec<Withholding>,
    /// Conversations whose name or topic holds it. Redaction does not reach those.
    pub conversations: Vec<ConversationId>,
    /// Audit entries whose reason holds it. Each reason can be purged.
    pub reasons: Vec<Position>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Redacted {
    /// The position of the audit entry, or zero if there was nothing to redact.
    pub entry: Position,
    pub messages: Vec<MessageId>,
    pub withheld: Vec<Withholding>,
    /// The positions of the purges, each of which has a receipt.
    pub receipts: Vec<Position>,
}

/// `selected` narrows it to some messages, unless `with_copies` widens it again.
pub fn plan(
    archive: &Archive,
    passage: &Passage<'_>,
    selected: Option<&BTreeSet<MessageId>>,
    with_copies: bool,
) -> Result<RedactionPlan> {
    let (reader, mut plan) = (archive.reader()?, RedactionPlan::default());
    each_message(&reader, None, |message| {
        let is_selected = selected.map(|selected| selected.contains(&message.id));
        if passage.is_in_message(&reader, &message, is_selected == Some(true))? {
            if with_copies || is_selected != Some(false) { &mut plan.messages } else { &mut plan.copies }
                .push(message.id);
        }
        Ok(())
    })?;
    let owed = Owed { passages: plan.messages.iter().copied().collect(), ..Owed::default() };
    plan.withheld = Withholding::list(&archive.guards(&reader)?.decide(&reader, &owed, archive.now())?.withheld);
    let conversations = reader.conversations()?;
    let named = conversations.iter().filter(|it| it.names.iter().chain([&it.topic]).any(|text| passage.is_in(text)));
    plan.conversations = named.map(|conversation| conversation.id).collect();
    plan.reasons = reasons_holding(&reader, passage)?;
    Ok(plan)
}

/// Masks the passage in `messages` at once, and purges each original that no guard keeps.
pub fn redact(archive: &Archive, act: &Act, passage: &Passage<'_>, messages: &[MessageId]) -> Result<Redacted> {
    check_reason(act, passage)?;
    // Whoever names a message without the passage must not cost it its original.
    let (reader, mut holding) = (archive.reader()?, Vec::new());
    each_message(&reader, Some(&messages.iter().copied().collect()), |message| {
        holding.extend(passage.is_in_message(&reader, &message, true)?.then_some(message.id));
        Ok(())
    })?;
    let entry = rewrite::mask(archive, act, 0, &holding, passage)?;
    if entry == 0 {
        return Ok(Redacted::default());
    }
    let settled = archive.settle(&act.without_note(), entry, None)?;
    Ok(Redacted {
        entry,
        messages: holding,
        withheld: Withholding::list(&settled.decision.withheld),
        receipts: settled.entries,
    })
}

pub fn check_reason(act: &Act, passage: &Passage<'_>) -> Result<()> {
    match passage.is_in(&act.reason) || passage.is_in(&act.scope) {
        true => {
            Err(Error::invalid("the reason holds the passage, and would be recorded", "say why without repeating it"))
        }
        false => Ok(()),
    }
}

fn reasons_holding(reader: &Reader, passage: &Passage<'_>) -> Result<Vec<Position>> {
    let (mut found, mut from) = (Vec::new(), 0);
    loop {
        let entries = reader.audit_trail(from, 1024)?;
        let Some(last) = entries.last() else { return Ok(found) };
        from = last.position + 1;
        for entry in entries.iter().filter(|entry| entry.audit.note != 0) {
            let note = reader.note(entry.audit.note)?;
            found.extend(
                note.filter(|note| passage.is_in(&note.reason) || passage.is_in(&note.scope)).map(|_| entry.position),
            );
        }
    }
}
