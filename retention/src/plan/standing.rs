//! Apart from the rules, what bears on a message? Holds, their releases, and its own tombstones and restores.

use annals_archive::{Matcher, Message, Reach, Reader, Result};
use annals_proto::{
    Action::{HoldAdd, HoldRelease, Label, PolicySet, Restrict, RestrictLift, Trigger},
    Cause, MessageId, MessageRow, Micros, Position,
    detail::About,
};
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

impl PastOrPresentHold {
    fn covers(&self, id: MessageId, row: &MessageRow, text: Option<&Message>) -> bool {
        match text {
            Some(message) => self.matcher.matches(message),
            None => !self.matcher.needs_text() && self.matcher.matches_row(id, row),
        }
    }
}

impl Standing {
    pub fn at(reader: &Reader) -> Result<Self> {
        let timeline = Timeline::read(reader)?;
        let mut holds = Vec::new();
        for (placing, ending, prefix) in [(HoldAdd, HoldRelease, ""), (Restrict, RestrictLift, "restriction ")] {
            let releases: HashMap<_, _> = (reader.audit_entries_of(ending)?.into_iter())
                .map(|entry| (entry.audit.subject, timeline.corrected(entry.position, entry.at)))
                .collect();
            for entry in reader.audit_entries_of(placing)? {
                let Some(About::Hold(hold)) = entry.detail.about else { continue };
                let matcher = reader.matcher_since(&hold.selector.unwrap_or_default(), Reach::Ever, entry.position)?;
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

    pub(super) fn word_matchers(&self) -> impl Iterator<Item = &Matcher> {
        self.holds.iter().map(|hold| &hold.matcher).filter(|matcher| matcher.needs_text())
    }

    pub(super) fn needs_text(&self, id: MessageId, row: &MessageRow) -> bool {
        self.word_matchers().any(|matcher| matcher.matches_row(id, row))
    }

    /// The names of those that are in force.
    pub(super) fn holds_on(&self, message: &Message) -> Vec<String> {
        let in_force = self.holds.iter().filter(|hold| hold.released.is_none());
        in_force.filter(|hold| hold.matcher.matches(message)).map(|hold| hold.name.clone()).collect()
    }

    pub fn case<'a>(
        &mut self,
        reader: &Reader,
        rules: &'a InForce,
        id: MessageId,
        row: &MessageRow,
        text: Option<&Message>,
    ) -> Result<Case<'a>> {
        let mut case = Case {
            rules: rules.covering(id, row, text),
            sightings: row.facts().conversations.len(),
            ..Case::default()
        };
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
        for hold in self.holds.iter().filter(|hold| hold.covers(id, row, text)) {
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
