//! Which rules are in force, and what do they say of a message?
//!
//! A policy takes effect by being logged. [`InForce`] finds the rules that cover a message and [`decide`] weighs
//! them. Nothing here tombstones or purges: that is `plan`.

mod arrivals;
mod change;
mod decide;
mod error;
mod fading;
mod file;
mod guard;
mod in_force;
pub mod labels;
mod locks;
mod names;
pub mod period;
pub mod triggers;

use annals_archive::{AuditEntry, Reader, Result};
use annals_proto::{Action, Micros, Policy, Position, RetentionDetail, detail::About, retention_detail};
pub use change::{Effect, Forecast, Review, RuleReview, review, set};
pub use decide::{Begins, Case, Covering, Decision, Ruling, Tier, Wait, decide};
pub use error::{Mistake, PolicyError};
pub use file::{FILE_BYTES_MAX, parse};
pub use guard::PolicyGuard;
pub(crate) use in_force::PLAUSIBLE_FROM;
pub use in_force::{InForce, Keep};
use unicode_normalization::UnicodeNormalization;

#[derive(Clone)]
pub struct PolicyVersion {
    /// From 1.
    pub number: usize,
    pub position: Position,
    pub at: Micros,
    pub actor: String,
    pub policy: Policy,
}

/// The version with that number or, without one, the version in force.
pub fn version(reader: &Reader, number: Option<usize>) -> Result<Option<PolicyVersion>> {
    let positions = reader.audit_positions_of(Action::PolicySet)?;
    let number = number.unwrap_or(positions.len());
    let Some(&position) = number.checked_sub(1).and_then(|index| positions.get(index)) else { return Ok(None) };
    Ok(reader.audit_entry(position)?.and_then(|entry| match told(&entry)? {
        retention_detail::About::Policy(policy) => {
            let (at, actor) = (entry.at, entry.detail.actor.clone());
            Some(PolicyVersion { number, position, at, actor, policy: policy.clone() })
        }
        _ => None,
    }))
}

/// Whether a purge needs a second approver. Dropping that takes a week, or one person could drop it and purge alone.
pub(crate) fn needs_approval(reader: &Reader, now: Micros) -> Result<bool> {
    let mut next = version(reader, None)?;
    while let Some(found) = next {
        if found.policy.purge_needs_approval || found.at.saturating_add(7 * period::DAY) <= now {
            return Ok(found.policy.purge_needs_approval);
        }
        next = version(reader, Some(found.number - 1))?;
    }
    Ok(false)
}

/// What an entry about retention says.
pub(crate) fn told(entry: &AuditEntry) -> Option<&retention_detail::About> {
    match &entry.detail.about {
        Some(About::Retention(detail)) => detail.about.as_ref(),
        _ => None,
    }
}

pub(crate) fn telling(about: retention_detail::About) -> Option<About> {
    Some(About::Retention(RetentionDetail { about: Some(about) }))
}

/// Names are compared without case, outer spaces or a chat's `#` and `@`.
pub(crate) fn plain(name: &str) -> String {
    name.trim().trim_start_matches(['#', '@']).nfc().collect::<String>().to_lowercase()
}

/// The closest of `known`, if one is close enough to be a slip of the hand.
pub(crate) fn nearest<'a>(written: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = plain(written);
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&written, &plain(name)), name));
    scored.filter(|(score, _)| *score > 0.86).max_by(|one, other| one.0.total_cmp(&other.0)).map(|(_, name)| name)
}
