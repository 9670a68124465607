//! Which rules are in force, and what do they say of a message?
//!
//! A policy takes effect by being logged. [`InForce`] finds the rules that cover a message and [`decide`] weighs
//! them. Nothing here tombstones or purges: that is `plan`.

mod change;
mod decide;
mod error;
mod exclusions;
mod fading;
mod file;
mod guard;
mod in_force;
pub mod labels;
mod locks;
pub mod period;
mod scope;
pub mod triggers;

use annals_archive::{Reader, Registered, Result};
use annals_proto::{Micros, Policy, Position};
use annals_select::names::fold;
pub use change::{Effect, Forecast, Review, RuleReview, review, set};
pub use decide::{Begins, Case, Covering, Decision, Ruling, Tier, Wait, decide};
pub use error::{Mistake, PolicyError};
pub use file::{FILE_BYTES_MAX, parse};
pub use guard::PolicyGuard;
pub(crate) use in_force::is_undated;
pub use in_force::{InForce, Keep};

#[derive(Clone)]
pub struct PolicyVersion {
    /// From 1.
    pub number: usize,
    pub position: Position,
    pub at: Micros,
    pub actor: String,
    pub policy: Policy,
}

/// The version with that number or, without one, the version in force. `None` also if its terms were purged.
pub fn version(reader: &Reader, number: Option<usize>) -> Result<Option<PolicyVersion>> {
    let positions = reader.policy_versions()?;
    let number = number.unwrap_or(positions.len());
    let Some(&position) = number.checked_sub(1).and_then(|index| positions.get(index)) else { return Ok(None) };
    let found = reader.policy_at(position)?;
    Ok(found.map(|Registered { at, actor, terms, .. }| PolicyVersion { number, position, at, actor, policy: terms }))
}

/// Oldest first, without those whose terms were purged.
pub fn versions(reader: &Reader) -> Result<Vec<PolicyVersion>> {
    (1..=reader.policy_versions()?.len()).filter_map(|number| version(reader, Some(number)).transpose()).collect()
}

/// Whether a purge needs a second approver. Dropping that takes a week, or one person could drop it and purge alone.
pub(crate) fn needs_approval(reader: &Reader, now: Micros) -> Result<bool> {
    Ok(approval_in_force(reader, now)?.is_some())
}

/// The position of the newest version that asks for a second approver and has stood within the last week.
pub(crate) fn approval_in_force(reader: &Reader, now: Micros) -> Result<Option<Position>> {
    for position in reader.policy_versions()?.into_iter().rev() {
        let Some(entry) = reader.audit_entry(position)? else { continue };
        // One that is purged did not ask for it, or had ceased to count by then.
        if reader.policy_at(position)?.is_some_and(|it| it.terms.purge_needs_approval) {
            return Ok(Some(position));
        }
        if entry.at.saturating_add(7 * period::DAY) <= now {
            break;
        }
    }
    Ok(None)
}

/// The closest of `known`, if one is close enough to be a slip of the hand.
pub(crate) fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = fold(written);
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&written, &fold(name)), name));
    scored.filter(|(score, _)| *score > 0.86).max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, name)| name)
}
