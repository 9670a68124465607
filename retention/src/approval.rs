//! Has a second person agreed to this purge, erasure or redaction?
//!
//! An approval names messages or people, and serves once for each. A retention plan is approved whole, in `plan`.

use std::collections::BTreeSet;

use annals_archive::{Act, Archive, AuditEntry, Reader, Result, lasting_name};
use annals_proto::{Action, Cause, Micros, Position, detail, retention_detail::About};
use serde::{Deserialize, Serialize};

use crate::policy::{PolicyError, needs_approval, period::DAY};

pub(crate) const APPROVAL_AGE_MAX: Micros = 30 * DAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Deed {
    Purge,
    /// Of mails that stay in other mailboxes. Agreeing to that is not agreeing to purge them whole.
    #[serde(skip)]
    PurgeSightings,
    Erase,
    EraseWithCopies,
    Redact,
}

impl Deed {
    pub fn erasure(with_copies: bool) -> Self {
        if with_copies { Self::EraseWithCopies } else { Self::Erase }
    }

    /// What stands in an approval where a plan's id would.
    fn name(self) -> &'static str {
        match self {
            Self::Purge => "purge",
            Self::PurgeSightings => "purge from a mailbox",
            Self::Erase => "erase",
            Self::EraseWithCopies => "erase --with-copies",
            Self::Redact => "redact",
        }
    }

    fn action(self) -> Action {
        match self {
            Self::Purge => Action::Purge,
            Self::Erase | Self::EraseWithCopies => Action::Erase,
            Self::PurgeSightings | Self::Redact => Action::Redact,
        }
    }
}

/// It is for the caller to authenticate the approver. Gives the entries' positions.
pub fn approve(archive: &Archive, act: &Act, deed: Deed, targets: BTreeSet<u64>) -> Result<Vec<Position>> {
    if targets.is_empty() {
        return Ok(Vec::new());
    }
    archive.write(|writer| writer.record_approval(act, deed.name(), &Vec::from_iter(targets)))
}

/// Refuses if the policy asks for a second approver, and nobody but the actor has approved all of `targets`.
pub fn require(
    archive: &Archive,
    act: &Act,
    deed: Deed,
    targets: impl IntoIterator<Item = u64>,
) -> std::result::Result<(), PolicyError> {
    let (reader, now, targets) = (archive.reader()?, archive.now(), Vec::from_iter(targets));
    if targets.is_empty()
        || !needs_approval(&reader, now)?
        || covering(&reader, deed, &targets, &act.actor, (Position::MAX, now))?.is_some()
    {
        return Ok(());
    }
    Err(PolicyError::refused(
        format!("the policy asks for a second approver, and nobody else has approved this `{}`", deed.name()),
        "nothing was changed; have someone else run the same command with --approve, under their own token",
    ))
}

/// The approval under which a purge by hand, an erasure request or a redaction was logged, if there was one.
pub(crate) fn behind(reader: &Reader, entry: &AuditEntry) -> Result<Option<Position>> {
    let deed = match (entry.audit.action(), &entry.detail.about) {
        (Action::Purge, _) => Deed::Purge,
        (Action::Redact, _) if entry.audit.cause() == Cause::Manual => Deed::PurgeSightings,
        (Action::Redact, _) => Deed::Redact,
        (Action::Erase, Some(detail::About::Erasure(terms))) => {
            Deed::erasure(terms.copies() == annals_proto::Treatment::Destroyed)
        }
        _ => return Ok(None),
    };
    covering(reader, deed, &entry.audit.targets, &entry.detail.actor, (entry.position, entry.at))
}

/// The newest of the approvals that together cover `targets`, as things stood before a position and at a time.
fn covering(
    reader: &Reader,
    deed: Deed,
    targets: &[u64],
    actor: &str,
    (before, now): (Position, Micros),
) -> Result<Option<Position>> {
    let (mut wanted, mut newest) = (BTreeSet::from_iter(targets.iter().copied()), None);
    let mut entries = reader.audit_positions_of(Action::PlanApprove)?;
    if entries.is_empty() {
        return Ok(None);
    }
    entries.extend(reader.audit_positions_of(deed.action())?);
    entries.sort_unstable();
    for position in entries.into_iter().rev().filter(|&position| position < before) {
        let Some(entry) = reader.audit_entry(position)? else { continue };
        if !entry.audit.targets.iter().any(|target| wanted.contains(target)) {
            continue;
        }
        // The deed was done since, which used up any earlier approval.
        if entry.audit.action() == deed.action() || now.saturating_sub(entry.at) > APPROVAL_AGE_MAX {
            break;
        }
        if lasting_name(&entry.detail.actor) != lasting_name(actor)
            && matches!(entry.about_retention(), Some(About::Approval(it)) if it.plan == deed.name())
        {
            wanted.retain(|target| entry.audit.targets.binary_search(target).is_err());
            newest = newest.or(Some(position));
        }
    }
    Ok(newest.filter(|_| wanted.is_empty()))
}
