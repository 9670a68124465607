//! How is a hold placed and released? It is a standing condition, so it covers what arrives later too.

use annals_proto::{Action, Audit, HoldPlaced, MessageId, Position, detail::About};
use annals_select::{Predicate, Reach};

use super::{Act, TARGETS_PER_ENTRY_MAX, Writer, entries::entry};
use crate::{Access, Error, Hold, Reader, Register, Result};

/// What a hold covered a moment ago. Finding that may open every message, and is best done without the writer.
pub struct Covered {
    /// The position of the hold's entry.
    pub hold: Position,
    pub messages: Vec<MessageId>,
    /// The position of the reader that found them.
    pub as_of: Position,
}

impl Writer {
    pub fn add_hold(&mut self, act: &Act, name: &str, predicate: &Predicate) -> Result<Position> {
        self.place_hold(act, name, predicate, false)
    }

    /// With `skips_unsearchable`, it goes only by the words that were read.
    pub fn place_hold(
        &mut self,
        act: &Act,
        name: &str,
        predicate: &Predicate,
        skips_unsearchable: bool,
    ) -> Result<Position> {
        let hold =
            HoldPlaced { name: name.into(), query: predicate.to_string(), skips_unsearchable, ..HoldPlaced::default() };
        self.place_new_hold(act, hold)
    }

    /// A closed matter keeps its name, by which its tags and its trail are still asked for.
    pub(super) fn place_new_hold(&mut self, act: &Act, hold: HoldPlaced) -> Result<Position> {
        let (reader, name) = (self.reader()?, &hold.name);
        let is_matter = reader.matter_named(name)?.is_some();
        if is_matter || reader.in_force_as(Register::Holds, name)?.is_some() {
            let problem = format!("there already is a {} named {name}", if is_matter { "matter" } else { "hold" });
            return Err(Error::invalid(problem, "choose another name; holds may overlap"));
        }
        self.log(act, entry(Action::HoldAdd), Some(About::Hold(hold)))
    }

    pub fn release_hold(&mut self, act: &Act, name: &str) -> Result<Position> {
        self.release_hold_knowing(act, name, None)
    }

    /// With `known`, only the messages that have come or changed since are looked at.
    pub fn release_hold_knowing(&mut self, act: &Act, name: &str, known: Option<Covered>) -> Result<Position> {
        let hold = self.reader()?.hold_named(Register::Holds, name)?.ok_or_else(|| {
            Error::invalid(format!("there is no hold named {name}"), "`annals hold list` shows those in force")
        })?;
        let matters = Vec::from_iter(self.reader()?.matter_named(name)?.map(|matter| matter.id));
        self.end_hold(&Act { matters, ..act.clone() }, Action::HoldRelease, hold, known)
    }

    /// Logs a release or a lifting, with what it covered. The ending entry comes last, so that a crash before it leaves
    /// the hold in force.
    pub(super) fn end_hold(
        &mut self,
        act: &Act,
        action: Action,
        hold: Hold,
        known: Option<Covered>,
    ) -> Result<Position> {
        let covered = covered_by(&self.reader()?, &hold, known.filter(|known| known.hold == hold.position))?;
        let mut parts = covered.chunks(TARGETS_PER_ENTRY_MAX);
        let listing = |action, part: &[MessageId]| Audit {
            subject: hold.position,
            targets: part.iter().map(|id| id.0).collect(),
            ..entry(action)
        };
        let ending = listing(action, parts.next_back().unwrap_or_default());
        for part in parts {
            self.log(&act.without_note(), listing(Action::HoldCovered, part), None)?;
        }
        self.log(act, ending, Some(About::Hold(HoldPlaced { name: hold.name, ..HoldPlaced::default() })))
    }
}

/// In the order of ids.
fn covered_by(reader: &Reader, hold: &Hold, known: Option<Covered>) -> Result<Vec<MessageId>> {
    let matcher = reader.directory().hold_matcher(hold, Reach::Guard)?;
    let unknown = known.as_ref().map(|known| unknown_at(reader, known.as_of)).transpose()?;
    let mut covered = reader.select(&matcher, &Access::EVERYTHING, unknown)?;
    covered.extend(known.into_iter().flat_map(|known| known.messages));
    covered.sort_unstable();
    covered.dedup();
    Ok(covered)
}

/// The messages that have come or changed since `position`, and agents' memos, which no index proposes.
fn unknown_at(reader: &Reader, position: Position) -> Result<Vec<MessageId>> {
    let mut ids = reader.rows().memos()?;
    reader.each_row_since(position, |id, _| {
        ids.push(id);
        Ok(())
    })?;
    Ok(ids)
}
