//! How is one passage, such as a pasted password, taken out of every message that holds it?
//!
//! The rest of each message stays. No audit entry, plan or error holds the passage.

mod passage;
pub(crate) mod rewrite;

use std::{collections::BTreeSet, ops::Range};

use annals_archive::{Act, Archive, Error, Message, Owed, Reader, Result, passage::Field};
use annals_proto::{MessageId, Position};
pub use passage::{PASSAGE_BYTES_MAX, Passage};
use serde::{Deserialize, Serialize};

use crate::{aside::Aside, erasure::Withholding};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RedactionPlan {
    /// The selected messages that hold the passage.
    pub messages: Vec<MessageId>,
    /// Other messages that hold it.
    pub copies: Vec<MessageId>,
    /// Of `messages`, those whose original a guard keeps for now.
    pub withheld: Vec<Withholding>,
    /// Where else it stands. Derived items that were made from any of `messages` go with those, and are not listed.
    #[serde(flatten)]
    pub aside: Aside,
    /// False if all that stays, because only some messages are selected.
    pub takes_aside: bool,
    /// Selected messages with a part that was not read, in which it may be.
    pub unsearchable: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Redacted {
    /// The position of the audit entry, or zero if there was nothing to redact.
    pub entry: Position,
    pub messages: Vec<MessageId>,
    pub withheld: Vec<Withholding>,
    /// What went outside the messages, and what had to stay there.
    pub aside: Aside,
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
    let seen = reader.map_messages(None, |message| {
        let is_selected = selected.map(|selected| selected.contains(&message.id));
        let is_unsearchable = is_selected != Some(false) && message.is_unsearchable();
        let holds = passage.is_in_message(&reader, &message, is_selected == Some(true))?;
        Ok((holds || is_unsearchable).then_some((message.id, is_selected, holds, is_unsearchable)))
    })?;
    for (id, is_selected, holds, is_unsearchable) in seen {
        plan.unsearchable += u64::from(is_unsearchable);
        if with_copies || is_selected != Some(false) { &mut plan.messages } else { &mut plan.copies }
            .extend(holds.then_some(id));
    }
    let owed = Owed { passages: plan.messages.iter().copied().collect(), ..Owed::default() };
    plan.withheld = Withholding::list(&archive.guards(&reader)?.decide(&reader, &owed, archive.now())?.withheld);
    plan.aside = Aside::holding(archive, passage, &owed.passages)?;
    plan.takes_aside = with_copies || selected.is_none();
    Ok(plan)
}

/// Takes the passage out of `messages` at once, and purges each original that no guard keeps.
pub fn redact(archive: &Archive, act: &Act, passage: &Passage<'_>, messages: &[MessageId]) -> Result<Redacted> {
    check_reason(act, passage)?;
    cut(archive, act, passage, messages, None)
}

/// The messages, other than those that are `going`, in which it stands anywhere.
pub fn holding(reader: &Reader, passage: &Passage<'_>, going: &BTreeSet<MessageId>) -> Result<Vec<MessageId>> {
    reader.map_messages(None, |it| {
        Ok((!going.contains(&it.id) && passage.is_in_message(reader, &it, false)?).then_some(it.id))
    })
}

/// As `redact`, whatever the reason says, and going on with the redaction that was `begun` at that position, if one was.
pub fn cut(
    archive: &Archive,
    act: &Act,
    passage: &Passage<'_>,
    messages: &[MessageId],
    begun: Option<Position>,
) -> Result<Redacted> {
    // Whoever names a message without the passage must not cost it its original.
    let (reader, messages) = (archive.reader()?, Vec::from_iter(BTreeSet::from_iter(messages.iter().copied())));
    let holding =
        reader.map_messages(Some(&messages), |it| Ok(passage.is_in_message(&reader, &it, true)?.then_some(it.id)))?;
    let replaced = rewrite::replace(archive, act, begun.unwrap_or(0), &holding, passage)?;
    let entry = begun.unwrap_or(replaced);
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

/// Cuts no text, so that only the originals go.
struct KeepingTexts {
    takes_labels: bool,
}

impl rewrite::Censor for KeepingTexts {
    fn find(&self, _: &Message, _: Position, _: Field, _: &str) -> Vec<Range<usize>> {
        Vec::new()
    }

    fn takes_labels(&self) -> bool {
        self.takes_labels
    }
}

/// For a recovery, which knows that some words stood in these messages outside their texts, and not which. It purges
/// the old events itself.
pub fn keep_only_texts(archive: &Archive, act: &Act, messages: &[MessageId]) -> Result<()> {
    rewrite::replace(archive, act, 0, messages, &KeepingTexts { takes_labels: true }).map(drop)
}

/// Purges the bytes of the attachments in which `reread` has found a passage that was redacted before.
pub fn purge_dropped_files(archive: &Archive, act: &Act, messages: &[MessageId]) -> Result<()> {
    match rewrite::replace(archive, act, 0, messages, &KeepingTexts { takes_labels: false })? {
        0 => Ok(()),
        entry => archive.settle(&act.without_note(), entry, None).map(drop),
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
