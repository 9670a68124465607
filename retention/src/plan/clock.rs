//! Can the clock be believed?
//!
//! We have no clock but the machine's, so it is held against the runs that came before. A run that doubted it is no
//! witness for the next, so the doubt lasts until the clock is put right or someone vouches for it.

use std::fmt;

use annals_archive::{Reader, Result};
use annals_proto::{Action, Micros, Position, retention_detail::About};
use annals_select::dates::PLAUSIBLE_FROM;

use super::Trust;
use crate::policy::period::{DAY, NEVER, SECOND, time_in_words};

/// Enough for someone who runs retention by hand once a quarter.
pub(super) const SILENCE_MAX: Micros = 100 * DAY;
/// A time server may step a clock back a little.
const SLIP_MAX: Micros = 600 * SECOND;

/// Moments at which the clock was believed, in the order of the log.
pub(super) struct Timeline(Vec<(Position, Micros)>);

pub(super) struct Doubt {
    now: Micros,
    last: Micros,
}

impl Timeline {
    pub fn read(reader: &Reader) -> Result<Self> {
        let runs = reader.audit_entries_of(Action::RetentionRun)?;
        let believed =
            runs.iter().filter(|entry| matches!(entry.about_retention(), Some(About::Run(run)) if !run.clock_doubted));
        let mut moments: Vec<_> = believed.map(|entry| (entry.position, entry.at)).collect();
        let first_run = runs.first().map_or(Position::MAX, |entry| entry.position);
        if let Some(set) = reader.policy_versions()?.into_iter().rfind(|&set| set < first_run) {
            moments.splice(..0, reader.audit_entry(set)?.map(|entry| (set, entry.at)));
        }
        Ok(Self(moments))
    }

    pub fn last(&self) -> Option<Micros> {
        self.0.last().map(|&(_, at)| at)
    }

    pub fn doubt(&self, now: Micros, silence_max: Micros) -> Option<Doubt> {
        let last = self.last().filter(|&last| !(-SLIP_MAX..=silence_max).contains(&now.saturating_sub(last)))?;
        Some(Doubt { now, last })
    }

    /// The time of an entry. If the clock was behind then, the next believed moment stands in, so no grace is used up.
    pub fn corrected(&self, position: Position, at: Micros) -> Micros {
        let later = self.0.partition_point(|&(run, _)| run < position);
        let earliest = later.checked_sub(1).map_or(PLAUSIBLE_FROM, |before| self.0[before].1.saturating_sub(SLIP_MAX));
        if at >= earliest { at } else { self.0.get(later).map_or(NEVER, |&(_, next)| next) }
    }
}

impl Doubt {
    pub fn trust(&self) -> Trust {
        if self.now < self.last { Trust::Behind } else { Trust::Ahead }
    }
}

impl fmt::Display for Doubt {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (now, last) = (time_in_words(self.now), time_in_words(self.last));
        let how = if self.now < self.last { "before" } else { "long after" };
        write!(out, "the clock says {now}, which is {how} the last run or policy at {last}, so nothing is purged; ")?;
        write!(out, "if it is right, run `annals retention apply --trust-clock`")
    }
}
