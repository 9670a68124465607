//! Placing, releasing and listing holds.

use annals_archive::{Access, Hold, Reach};
use annals_proto::Position;
use annals_retention::{
    erasure::{self, Resumed},
    people::Coverage,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::check_name;
use crate::{Context, Operation, Purpose, Result, Right, Selection, timestamp};

#[derive(Serialize, Deserialize)]
pub struct ShownHold {
    pub name: String,
    pub position: Position,
    pub at: Option<Timestamp>,
    pub actor: String,
    pub reason: Option<String>,
    /// What it selects, in words.
    pub scope: String,
    pub matching: Vec<String>,
    /// How many messages it covers now, tombstoned ones included.
    pub messages: u64,
    #[serde(flatten)]
    pub people: Coverage,
}

pub(super) fn shown(context: &Context<'_>, hold: Hold) -> Result<ShownHold> {
    let matcher = context.archive().reader()?.matcher_since(&hold.selector, Reach::Ever, hold.position)?;
    let (covered, reader) = Selection::find(context.archive(), matcher.selector(), Reach::Ever, &Access::EVERYTHING)?;
    Ok(ShownHold {
        reason: reader.note(hold.note)?.map(|note| note.reason),
        scope: Selection::describe(&hold.selector),
        messages: covered.len() as u64,
        people: Coverage::of_hold(&reader, &hold)?,
        at: timestamp(hold.at),
        name: hold.name,
        position: hold.position,
        actor: hold.actor,
        matching: hold.selector.words,
    })
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddHold {
    pub name: String,
    pub selection: Selection,
    pub reason: String,
}

impl Operation for AddHold {
    const NAME: &'static str = "add_hold";
    const RIGHT: Right = Right::Govern;
    type Output = ShownHold;

    fn run(self, context: &Context<'_>) -> Result<ShownHold> {
        check_name("hold", &self.name)?;
        let selector = self.selection.resolve(&context.archive().reader()?, context.actor, Purpose::Protect)?;
        let act = context.actor.act(&self.reason, &Selection::describe(&selector))?;
        let placed = context.archive().write(|writer| {
            writer.add_hold(&act, &self.name, selector)?;
            Ok(writer.reader()?.holds()?.pop().expect("it was just placed"))
        });
        shown(context, placed?)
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
        let position = context.archive().write(|writer| writer.release_hold(&act, &self.name))?;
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
        context.archive().reader()?.holds()?.into_iter().map(|hold| shown(context, hold)).collect()
    }
}
