//! Who may sign, and which purges were authorised? Both follow from the clear audit fields alone.

use std::collections::{BTreeMap, HashMap};

use annals_disk::Fault;
use annals_proto::{Action, Audit, Cause, EventKind, Position};
use ed25519_dalek::VerifyingKey;

use crate::{Entry, Positions, note::VerifierKey};

/// A key of the archive itself. It signs the checkpoints that hold its entry and not its successor's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArchiveKey {
    /// Of the entry that introduced it.
    pub position: Position,
    pub key: VerifierKey,
}

#[derive(Default)]
pub(crate) struct Authority {
    pub archive_keys: Vec<ArchiveKey>,
    source_keys: HashMap<Position, VerifyingKey>,
    pub audit_entries: Positions,
    pub purged: Positions,
    pub purges: u64,
    pub purges_by_cause: BTreeMap<Cause, u64>,
    pub purges_beside_holds: u64,
    /// Intents with no completion yet, and the events that each names.
    pub unfinished: BTreeMap<Position, Vec<Position>>,
    /// Erasure requests and redactions, which a purge may carry out.
    requests: HashMap<Position, Action>,
    /// A recovery repeats purges whose own authority is in the part of the log that was lost.
    recoveries: Positions,
    /// Holds and restrictions in force.
    holds: Positions,
    has_policy: bool,
    has_run_policy: bool,
}

type Problem = &'static str;

fn public_key(audit: &Audit) -> Result<VerifyingKey, Problem> {
    VerifyingKey::try_from(&audit.public_key[..]).map_err(|_| "the entry should introduce a key, and holds none")
}

impl ArchiveKey {
    /// `None` unless the entry gives the archive a key.
    pub fn introduced_by(position: Position, audit: &Audit) -> Option<Self> {
        let key = VerifierKey::new(&audit.origin, public_key(audit).ok()?).ok()?;
        let introduces = matches!(audit.action(), Action::Init | Action::KeyRotate | Action::NewOrigin);
        (introduces && audit.subject == 0).then_some(Self { position, key })
    }
}

impl Authority {
    /// The first entry introduces the key that signs it.
    pub fn begin(&mut self, first: &Entry) -> Result<(), Fault> {
        let init = first.audit.as_ref().filter(|audit| audit.action() == Action::Init);
        let key = init.and_then(|audit| ArchiveKey::introduced_by(0, audit));
        self.archive_keys = vec![key.ok_or_else(|| Fault::at(0, "the log does not begin by introducing its key"))?];
        Ok(())
    }

    pub fn key_of(&self, signer: Position) -> Option<&VerifyingKey> {
        if signer == 0 { self.archive_keys.last().map(|held| held.key.key()) } else { self.source_keys.get(&signer) }
    }

    pub fn admit(&mut self, entry: &Entry) -> Result<(), Fault> {
        let position = entry.header.position;
        if entry.header.signer != 0 && entry.header.kind != EventKind::Content as i32 {
            return Err(Fault::at(position, "a source's key signed something other than content"));
        }
        let Some(audit) = &entry.audit else { return Ok(()) };
        self.audit_entries.insert(position);
        self.apply(position, audit).map_err(|problem| Fault::at(position, problem))
    }

    fn apply(&mut self, position: Position, audit: &Audit) -> Result<(), Problem> {
        match audit.action() {
            Action::Init if position > 0 => return Err("the archive begins a second time"),
            Action::Import | Action::SourceAdd => _ = self.source_keys.insert(position, public_key(audit)?),
            Action::ImportFinished | Action::KeyRetire => _ = self.source_keys.remove(&audit.subject),
            Action::KeyRotate if audit.subject != 0 => {
                let held = self.source_keys.get_mut(&audit.subject);
                *held.ok_or("it rotates a key that was never introduced, or was retired")? = public_key(audit)?;
            }
            Action::KeyRotate | Action::NewOrigin => self.succeed(position, audit)?,
            Action::HoldAdd | Action::Restrict => _ = self.holds.insert(position),
            Action::HoldRelease | Action::RestrictLift => _ = self.holds.remove(audit.subject),
            Action::PolicySet => self.has_policy = true,
            Action::RetentionRun => self.has_run_policy = self.has_policy,
            action @ (Action::Erase | Action::Redact) => _ = self.requests.insert(position, action),
            Action::Purge => self.authorise(position, audit)?,
            Action::PurgeCompleted => {
                let positions = self.unfinished.remove(&audit.subject);
                self.purged.extend(positions.ok_or("it completes a purge that no entry authorised")?);
                self.purges += 1;
            }
            Action::Recover => _ = self.recoveries.insert(position),
            _ => {}
        }
        Ok(())
    }

    fn succeed(&mut self, position: Position, audit: &Audit) -> Result<(), Problem> {
        let next = ArchiveKey::introduced_by(position, audit).ok_or("the entry gives the archive no key and name")?;
        let has_name = |held: &ArchiveKey| held.key.name() == next.key.name();
        if self.archive_keys.iter().any(|held| held.key.key() == next.key.key()) {
            return Err("it brings back an earlier key");
        }
        match audit.action() {
            Action::NewOrigin if self.archive_keys.iter().any(has_name) => return Err("the new origin is not new"),
            Action::KeyRotate if !self.archive_keys.last().is_some_and(has_name) => {
                return Err("a rotation changes the archive's name");
            }
            _ => self.archive_keys.push(next),
        }
        Ok(())
    }

    fn authorise(&mut self, position: Position, audit: &Audit) -> Result<(), Problem> {
        if audit.actor.is_empty() {
            return Err("the purge names no actor");
        }
        if audit.positions.iter().any(|&target| target >= position || self.audit_entries.contains(target)) {
            return Err("the purge names an audit entry, or an event that does not come before it");
        }
        let request = self.requests.get(&audit.subject);
        match audit.cause() {
            _ if self.recoveries.contains(audit.subject) => {}
            Cause::Rule if !self.has_run_policy => {
                return Err("the purge claims a rule, but no policy was set and run");
            }
            Cause::Erasure if request != Some(&Action::Erase) => return Err("the purge names no erasure request"),
            Cause::Redaction if request != Some(&Action::Redact) => return Err("the purge names no redaction"),
            _ => {}
        }
        *self.purges_by_cause.entry(audit.cause()).or_default() += 1;
        self.purges_beside_holds += u64::from(!self.holds.is_empty());
        self.unfinished.insert(position, audit.positions.clone());
        Ok(())
    }
}
