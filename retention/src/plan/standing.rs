//! Apart from the rules, what bears on a message? Holds, their releases, and its own tombstones and restores.

use annals_archive::{Reader, Result};
use annals_proto::{
    Action::{HoldAdd, HoldRelease, Label, PolicySet, Restrict, RestrictLift, Trigger},
    Cause, Micros, Position,
};
use annals_select::{Matcher, Reach, Subject};
use foldhash::HashMap;

use super::clock::Timeline;
use crate::policy::{Case, InForce, period::NEVER};

pub(crate) struct Standing {
    holds: Vec<PastOrPresentHold>,
    pub(super) timeline: Timeline,
    /// Changes whenever the rules or the holds do.
    pub(super) basis: [u8; 32],
    /// When each restore by hand took place, by its position.
    restores: HashMap<Position, Micros>,
}

/// A restriction counts as one.
struct PastOrPresentHold {
    name: String,
    matcher: Matcher,
    released: Option<Micros>,
}

impl Standing {
    pub fn at(reader: &Reader) -> Result<Self> {
        let timeline = Timeline::read(reader)?;
        let (directory, mut holds) = (reader.directory(), Vec::new());
        for (placing, ending, prefix) in [(HoldAdd, HoldRelease, ""), (Restrict, RestrictLift, "restriction ")] {
            let releases: HashMap<_, _> = (reader.audit_entries_of(ending)?.into_iter())
                .map(|entry| (entry.audit.subject, timeline.corrected(entry.position, entry.at)))
                .collect();
            for entry in reader.audit_entries_of(placing)? {
                let Some(hold) = entry.hold()? else { continue };
                let matcher = directory.hold_matcher(&hold, Reach::Guard)?;
                let (name, released) = (format!("{prefix}{}", hold.name), releases.get(&entry.position).copied());
                holds.push(PastOrPresentHold { name, matcher, released });
            }
        }
        let mut basis = blake3::Hasher::new();
        for action in [PolicySet, Label, Trigger, HoldAdd, HoldRelease, Restrict, RestrictLift] {
            basis.update(&reader.audit_positions_of(action)?.pop().unwrap_or(0).to_be_bytes());
        }
        basis.update(&reader.audit_entry(0)?.map(|first| first.audit.public_key).unwrap_or_default());
        Ok(Self { holds, timeline, basis: basis.finalize().into(), restores: HashMap::default() })
    }

    pub(super) fn matchers(&self) -> impl Iterator<Item = &Matcher> {
        self.holds.iter().map(|hold| &hold.matcher)
    }

    /// The names of those that are in force.
    pub(super) fn holds_on(&self, message: &Subject<'_>) -> Vec<String> {
        let in_force = self.holds.iter().filter(|hold| hold.released.is_none());
        in_force.filter(|hold| hold.matcher.matches(message)).map(|hold| hold.name.clone()).collect()
    }

    pub fn case<'a>(&mut self, reader: &Reader, rules: &'a InForce, message: &Subject<'_>) -> Result<Case<'a>> {
        let row = message.row();
        let mut case =
            Case { rules: rules.covering(message), sightings: row.facts().conversations.len(), ..Case::default() };
        for tombstone in row.all_tombstones() {
            let at = Some(self.timeline.corrected(tombstone.position, tombstone.at));
            match tombstone.cause() {
                Cause::Rule => case.tombstoned_by_rule = at,
                Cause::Source => case.deleted_at_source = at,
                Cause::Manual => case.forgotten_by_hand = at,
                Cause::Restriction => case.held = true,
                _ => {}
            }
        }
        for hold in self.holds.iter().filter(|hold| hold.matcher.matches(message)) {
            case.held |= hold.released.is_none();
            case.released = case.released.max(hold.released);
        }
        if row.restored != 0 {
            if !self.restores.contains_key(&row.restored) {
                let at = reader.audit_entry(row.restored)?.map_or(NEVER, |entry| entry.at);
                self.restores.insert(row.restored, self.timeline.corrected(row.restored, at));
            }
            case.restored_by_hand = self.restores.get(&row.restored).copied();
        }
        Ok(case)
    }
}
