//! Placing, releasing and listing holds.

use annals_retention::review;
use std::{cmp::Reverse, collections::BTreeMap};

use annals_archive::{Access, Covered, Hold, Reader, Register};
use annals_proto::{Action, MessageId, Position};
use annals_retention::{
    erasure::{self, Resumed},
    people::Coverage,
};
use annals_select::{Condition, Field, Form, Pattern, Predicate, Reach, Word};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::check_name;
use crate::{
    Code, Context, Failure, Names, Operation, Purpose, Result, Right, Selection, ShownConversation, timestamp,
};

const ROWS_AT_ONCE: usize = 1024;

#[derive(Serialize, Deserialize)]
pub struct ShownHold {
    pub name: String,
    pub position: Position,
    pub at: Option<Timestamp>,
    pub actor: String,
    pub reason: Option<String>,
    /// What it selects, in words.
    pub scope: String,
    /// The same as a query, with its names and words.
    #[serde(rename = "where")]
    pub query: String,
    /// The words and phrases that it asks of every message.
    pub matching: Vec<String>,
    /// How many messages it covers now, tombstoned ones included.
    pub messages: u64,
    /// Those of them that it covers only because its words may be in a part that could not be read.
    pub unsure: u64,
    /// For a hold that was just placed: those that it does not cover, since only their originals' technical fields
    /// have its words. `original:` selects them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub in_originals: Vec<MessageId>,
    /// The dates of the oldest and the newest of them.
    pub first_sent_at: Option<Timestamp>,
    pub last_sent_at: Option<Timestamp>,
    /// Present if it covers nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Where they are, the fullest first.
    pub conversations: Vec<HeldIn>,
    #[serde(flatten)]
    pub people: Coverage,
}

#[derive(Serialize, Deserialize)]
pub struct HeldIn {
    #[serde(flatten)]
    pub conversation: ShownConversation,
    pub messages: u64,
}

fn covered(context: &Context<'_>, hold: &Hold, reach: Reach) -> Result<(Vec<MessageId>, Reader)> {
    let matcher = |reader: &Reader| reader.directory().hold_matcher(hold, reach);
    Selection::find_by(context.archive(), hold.predicate.needs_content(), &Access::EVERYTHING, matcher)
}

/// A hold keeps all that it could have meant. A restriction is shown by what it hides, which is only what is certain.
pub(super) fn shown(context: &Context<'_>, hold: Hold, reach: Reach) -> Result<ShownHold> {
    let (mut covered, reader) = covered(context, &hold, reach)?;
    covered.sort_unstable();
    let mut unsure = 0;
    if hold.keeps_unsearchable && hold.predicate.has_words() {
        let sure = self::covered(context, &Hold { keeps_unsearchable: false, ..hold.clone() }, reach)?.0;
        unsure = covered.len().saturating_sub(sure.len()) as u64;
    }
    let (mut counts, mut dates) = (BTreeMap::<_, u64>::new(), Vec::new());
    for ids in covered.chunks(ROWS_AT_ONCE) {
        for (_, row) in reader.rows_of(ids)? {
            row.conversations().for_each(|id| *counts.entry(id).or_default() += 1);
            dates.extend(row.sent_at());
        }
    }
    let mut names = Names::new(&reader);
    let held_in = |(id, messages)| Ok(HeldIn { conversation: names.conversation(id)?, messages });
    let mut conversations = counts.into_iter().map(held_in).collect::<Result<Vec<_>>>()?;
    conversations.sort_by_key(|held| Reverse(held.messages));
    Ok(ShownHold {
        reason: reader.note(hold.note)?.map(|note| note.reason),
        scope: Selection::describe(&hold.predicate),
        query: hold.predicate.to_string(),
        matching: hold.predicate.conjuncts().iter().filter_map(words_of).collect(),
        messages: covered.len() as u64,
        unsure,
        in_originals: Vec::new(),
        first_sent_at: dates.iter().copied().min().and_then(timestamp),
        last_sent_at: dates.iter().copied().max().and_then(timestamp),
        warning: match (covered.len() as u64 == unsure, unsure) {
            (true, 0) => Some(format!("{} covers no message yet; check how it was read", hold.name)),
            (true, _) => {
                Some(format!("{} covers only messages that could not be read; check how it was read", hold.name))
            }
            (false, _) => None,
        },
        conversations,
        people: Coverage::of_hold(&reader, &hold)?,
        at: timestamp(hold.at),
        name: hold.name,
        position: hold.position,
        actor: hold.actor,
    })
}

/// The hold or restriction that this entry placed.
pub(super) fn placed_at(context: &Context<'_>, position: Position) -> Result<Hold> {
    let placed = context.archive().reader()?.audit_entry(position)?.map(|entry| entry.hold()).transpose()?.flatten();
    placed.ok_or_else(|| {
        Failure::new(Code::NotFound, "it has been ended since, and its terms purged", "nothing needs doing")
    })
}

fn words_of(part: &Predicate) -> Option<String> {
    let Predicate::Is(Condition::Words(Field::Anywhere, Pattern::Phrase(phrase))) = part else { return None };
    let word = |word: &Word| format!("{}{}", word.written(), if word.form() == Form::Prefix { "*" } else { "" });
    Some(Vec::from_iter(phrase.iter().map(word)).join("-"))
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddHold {
    pub name: String,
    pub selection: Selection,
    pub reason: String,
    /// Does not keep a message merely because its words may be in a part that could not be read.
    #[serde(default)]
    pub skip_unsearchable: bool,
}

impl Operation for AddHold {
    const NAME: &'static str = "add_hold";
    const RIGHT: Right = Right::Govern;
    type Output = ShownHold;

    fn run(self, context: &Context<'_>) -> Result<ShownHold> {
        check_name("hold", &self.name)?;
        let predicate =
            self.selection.resolve_to_keep(&context.archive().reader()?, context.actor, Purpose::Protect)?;
        let act = context.actor.act(&self.reason, &Selection::describe(&predicate))?;
        let add = || {
            Ok(context
                .archive()
                .write(|writer| writer.place_hold(&act, &self.name, &predicate, self.skip_unsearchable))?)
        };
        let hold = placed_at(context, context.once(Action::HoldAdd, add)?)?;
        let mut in_originals = Vec::new();
        if predicate.has_words() {
            let covered = covered(context, &hold, Reach::Guard)?.0;
            in_originals = Selection::only_in_originals(context.archive(), &predicate, &covered)?;
        }
        Ok(ShownHold { in_originals, ..shown(context, hold, Reach::Guard)? })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReleaseHold {
    pub name: String,
    pub reason: String,
}

#[derive(Serialize, Deserialize)]
pub struct Released {
    pub name: String,
    pub position: Position,
    /// What erasures and redactions had withheld for it.
    pub purged: Resumed,
}

impl Operation for ReleaseHold {
    const NAME: &'static str = "release_hold";
    const RIGHT: Right = Right::Govern;
    type Output = Released;

    fn run(self, context: &Context<'_>) -> Result<Released> {
        let act = context.actor.act(&self.reason, "")?;
        let mut known = None;
        if let Some(hold) = context.archive().reader()?.hold_named(Register::Holds, &self.name)? {
            if let Some(matter) = context.archive().reader()?.open_matter(hold.since.0)? {
                let masks = review::closing_masks(context.archive(), &matter)?;
                context.archive().write(|writer| writer.decide_for_production(&act, &matter, &masks, false))?;
            }
            let (messages, reader) = covered(context, &hold, Reach::Guard)?;
            known = Some(Covered { hold: hold.position, messages, as_of: reader.bookmark().position });
        }
        let release = || Ok(context.archive().write(|writer| writer.release_hold_knowing(&act, &self.name, known))?);
        let position = context.once(Action::HoldRelease, release)?;
        Ok(Released { name: self.name, position, purged: erasure::resume_after_release(context.archive(), &act)? })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListHolds {}

impl Operation for ListHolds {
    const NAME: &'static str = "list_holds";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<ShownHold>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context.archive().reader()?.holds()?.into_iter().map(|hold| shown(context, hold, Reach::Guard)).collect()
    }
}
