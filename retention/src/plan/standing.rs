//! Apart from the rules, what bears on a message? Holds, their releases, and its own tombstones and restores.

use annals_archive::{Reader, Result};
use annals_proto::{
    Action::{HoldAdd, HoldRelease, Label, PolicySet, Restrict, RestrictLift, Trigger},
    Cause, MessageId, Micros, Position,
};
use annals_select::{Matcher, Reach, Subject};
use foldhash::HashMap;

use super::clock::Timeline;
use crate::policy::{Case, InForce, period::NEVER};

pub(crate) struct Standing {
    /// Those in force, by name. A restriction counts as one.
    holds: Vec<(String, Matcher)>,
    /// When each message's last hold was released.
    released: HashMap<MessageId, Micros>,
    /// Format 1 did not record what a released hold covered, so its selector says that.
    released_in_format_1: Vec<(Matcher, Micros)>,
    pub(super) timeline: Timeline,
    /// Changes whenever the rules or the holds do.
    pub(super) basis: [u8; 32],
    /// When each restore by hand took place, by its position.
    restores: HashMap<Position, Micros>,
}

impl Standing {
    pub fn at(reader: &Reader) -> Result<Self> {
        let timeline = Timeline::read(reader)?;
        let (directory, mut holds) = (reader.directory(), Vec::new());
        for (placed, prefix) in [(reader.holds()?, ""), (reader.restrictions()?, "restriction ")] {
            for hold in placed {
                holds.push((format!("{prefix}{}", hold.name), directory.hold_matcher(&hold, Reach::Guard)?));
            }
        }
        let released = releases(reader, &timeline)?;
        let mut released_in_format_1 = Vec::new();
        for (hold, ending) in reader.released_in_format_1()? {
            let at = timeline.corrected(ending.position, ending.at);
            released_in_format_1.push((directory.hold_matcher(&hold, Reach::Guard)?, at));
        }
        let mut basis = blake3::Hasher::new();
        for action in [PolicySet, Label, Trigger, HoldAdd, HoldRelease, Restrict, RestrictLift] {
            basis.update(&reader.last_entry_of(action)?.to_be_bytes());
        }
        basis.update(&reader.audit_entry(0)?.map(|first| first.audit.public_key).unwrap_or_default());
        Ok(Self {
            holds,
            released,
            released_in_format_1,
            timeline,
            basis: basis.finalize().into(),
            restores: HashMap::default(),
        })
    }

    pub(super) fn matchers(&self) -> impl Iterator<Item = &Matcher> {
        let released = self.released_in_format_1.iter().map(|(matcher, _)| matcher);
        self.holds.iter().map(|(_, matcher)| matcher).chain(released)
    }

    /// The names of those that are in force.
    pub(super) fn holds_on(&self, message: &Subject<'_>) -> Vec<String> {
        self.holds.iter().filter(|(_, matcher)| matcher.matches(message)).map(|(name, _)| name.clone()).collect()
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
        case.held |= self.holds.iter().any(|(_, matcher)| matcher.matches(message));
        let by_selector = self.released_in_format_1.iter().filter(|(matcher, _)| matcher.matches(message));
        case.released = by_selector.map(|(_, at)| at).chain(self.released.get(&message.id())).max().copied();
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

fn releases(reader: &Reader, timeline: &Timeline) -> Result<HashMap<MessageId, Micros>> {
    let (mut times, mut released) = (HashMap::<Position, Micros>::default(), HashMap::default());
    for (id, release) in reader.released()? {
        let at = match times.get(&release) {
            Some(&at) => at,
            None => timeline.corrected(release, reader.audit_entry(release)?.map_or(NEVER, |entry| entry.at)),
        };
        times.insert(release, at);
        released.insert(id, at);
    }
    Ok(released)
}
