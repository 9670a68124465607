//! How is one passage, such as a pasted password, taken out of every message that holds it?
//!
//! The rest of each message stays. No audit entry, plan or error holds the passage.

mod passage;
pub(crate) mod rewrite;

use std::{collections::BTreeSet, ops::Range};

use annals_archive::{Access, Act, Archive, Error, Message, Owed, Result, passage::Field};
use annals_proto::{ConversationId, DerivedId, MessageId, Position, Version};
pub use passage::{PASSAGE_BYTES_MAX, Passage};
use serde::{Deserialize, Serialize};

use crate::{aside::Aside, copies::each_message, erasure::Withholding};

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
    /// Derived items that hold it, and were made from none of `messages`. They are purged whole.
    pub derived: Vec<DerivedId>,
    /// Such items that stay, because only some messages are selected.
    pub derived_left: Vec<DerivedId>,
    /// Versions of the policy that hold it, and go on doing so.
    pub policies: Vec<usize>,
    /// Audit entries whose terms hold it, and those of format 1, whose terms cannot be purged.
    pub terms: Vec<Position>,
    pub permanent_terms: Vec<Position>,
    /// Selected messages with a part that was not read, in which it may be.
    pub unsearchable: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Redacted {
    /// The position of the audit entry, or zero if there was nothing to redact.
    pub entry: Position,
    pub messages: Vec<MessageId>,
    pub withheld: Vec<Withholding>,
    /// Derived items that were purged.
    pub derived: Vec<DerivedId>,
    /// Those that a guard on one of their messages keeps. They were withdrawn instead.
    pub derived_withdrawn: Vec<DerivedId>,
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
        plan.unsearchable += u64::from(is_selected != Some(false) && message.is_unsearchable());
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
    let aside = Aside::find(&reader, &|text| passage.is_in(text), &owed.passages)?;
    (plan.reasons, plan.policies) = (aside.reasons, aside.policies);
    (plan.terms, plan.permanent_terms) = (aside.terms, aside.permanent_terms);
    *(if with_copies || selected.is_none() { &mut plan.derived } else { &mut plan.derived_left }) = aside.derived;
    Ok(plan)
}

/// Masks the passage in `messages` at once, and purges each original that no guard keeps.
pub fn redact(archive: &Archive, act: &Act, passage: &Passage<'_>, messages: &[MessageId]) -> Result<Redacted> {
    redact_rest(archive, act, passage, messages, None)
}

/// As `redact`, going on with the redaction that was `begun` at that position, if one was.
pub fn redact_rest(
    archive: &Archive,
    act: &Act,
    passage: &Passage<'_>,
    messages: &[MessageId],
    begun: Option<Position>,
) -> Result<Redacted> {
    check_reason(act, passage)?;
    // Whoever names a message without the passage must not cost it its original.
    let (reader, mut holding) = (archive.reader()?, Vec::new());
    each_message(&reader, Some(&messages.iter().copied().collect()), |message| {
        holding.extend(passage.is_in_message(&reader, &message, true)?.then_some(message.id));
        Ok(())
    })?;
    let masked = rewrite::mask(archive, act, begun.unwrap_or(0), &holding, passage)?;
    let entry = begun.unwrap_or(masked);
    if entry == 0 {
        return Ok(Redacted::default());
    }
    let settled = archive.settle(&act.without_note(), entry, None)?;
    Ok(Redacted {
        entry,
        messages: holding,
        withheld: Withholding::list(&settled.decision.withheld),
        receipts: settled.entries,
        ..Redacted::default()
    })
}

/// Purges the bytes of the attachments in which `reread` has found a passage that was redacted before.
pub fn purge_dropped_files(archive: &Archive, act: &Act, messages: &[MessageId]) -> Result<()> {
    struct Nothing;
    impl rewrite::Censor for Nothing {
        fn find(&self, _: &Message, _: &Version, _: Field, _: &str) -> Vec<Range<usize>> {
            Vec::new()
        }
    }
    match rewrite::mask(archive, act, 0, messages, &Nothing)? {
        0 => Ok(()),
        entry => archive.settle(&act.without_note(), entry, None).map(drop),
    }
}

impl Redacted {
    /// Also purges those of these derived items that hold the passage. A part cannot be cut from one.
    pub fn with_derived(
        mut self,
        archive: &Archive,
        act: &Act,
        passage: &Passage<'_>,
        ids: &[DerivedId],
    ) -> Result<Self> {
        check_reason(act, passage)?;
        for &id in BTreeSet::from_iter(ids) {
            let item = archive.reader()?.derived_item(id, &Access::EVERYTHING)?;
            if !item.is_some_and(|item| passage.is_in_json(&item.body)) {
                continue;
            }
            let act = Act { scope: format!("derived item {id}, for a redaction"), ..act.clone() };
            if let Ok(receipt) = archive.purge_derived(&act, id)? {
                self.derived.push(id);
                self.receipts.push(receipt);
            } else {
                archive.write(|writer| writer.withdraw_derived(&act, &[id]))?;
                self.derived_withdrawn.push(id);
            }
        }
        Ok(self)
    }
}

pub fn check_reason(act: &Act, passage: &Passage<'_>) -> Result<()> {
    match passage.is_in(&act.reason) || passage.is_in(&act.scope) {
        true => {
            Err(Error::invalid("the reason holds the passage, and would be recorded", "say why without repeating it"))
        }
        false => Ok(()),
    }
}
