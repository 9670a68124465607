//! Who may sign, and which purges were authorised? Both follow from the clear audit fields alone.

use std::collections::{BTreeMap, HashMap};

use annals_disk::Fault;
use annals_proto::{Action, Audit, EventKind, Position};
use ed25519_dalek::VerifyingKey;

use crate::{Entry, Positions, note::VerifierKey};

#[derive(Default)]
pub(crate) struct Authority {
    pub archive_key: Option<VerifierKey>,
    source_keys: HashMap<Position, VerifyingKey>,
    pub audit_entries: Positions,
    pub purged: Positions,
    pub purges: u64,
    /// Intents with no completion yet, and the events that each names.
    pub unfinished: BTreeMap<Position, Vec<Position>>,
}

fn public_key(audit: &Audit) -> Option<VerifyingKey> {
    VerifyingKey::try_from(&audit.public_key[..]).ok()
}

impl Authority {
    /// The first entry introduces the key that signs it.
    pub fn begin(&mut self, first: &Entry) -> Result<(), Fault> {
        let init = first.audit.as_ref().filter(|audit| audit.action() == Action::Init);
        let key = init.and_then(|audit| VerifierKey::new(&audit.origin, public_key(audit)?).ok());
        self.archive_key = Some(key.ok_or_else(|| Fault::at(0, "the log does not begin by introducing its key"))?);
        Ok(())
    }

    pub fn key_of(&self, signer: Position) -> Option<&VerifyingKey> {
        if signer == 0 { self.archive_key.as_ref().map(VerifierKey::key) } else { self.source_keys.get(&signer) }
    }

    pub fn admit(&mut self, entry: &Entry) -> Result<(), Fault> {
        let position = entry.header.position;
        let fault = |problem: &str| Err(Fault::at(position, problem));
        if entry.header.signer != 0 && entry.header.kind != EventKind::Content as i32 {
            return fault("a source's key signed something other than content");
        }
        let Some(audit) = &entry.audit else { return Ok(()) };
        self.audit_entries.insert(position);
        match audit.action() {
            Action::Init if position > 0 => return fault("the archive begins a second time"),
            Action::Import | Action::SourceAdd => {
                let Some(key) = public_key(audit) else { return fault("the import or source introduces no key") };
                self.source_keys.insert(position, key);
            }
            Action::ImportFinished => drop(self.source_keys.remove(&audit.subject)),
            Action::Purge => {
                if audit.actor.is_empty() {
                    return fault("the purge names no actor");
                }
                if audit.positions.iter().any(|&target| target >= position || self.audit_entries.contains(target)) {
                    return fault("the purge names an audit entry, or an event that does not come before it");
                }
                self.unfinished.insert(position, audit.positions.clone());
            }
            Action::PurgeCompleted => {
                let Some(positions) = self.unfinished.remove(&audit.subject) else {
                    return fault("it completes a purge that no entry authorised");
                };
                self.purged.extend(positions);
                self.purges += 1;
            }
            _ => {}
        }
        Ok(())
    }
}
