//! Which keys may sign now, and which have been the archive's? The audit trail says.

use annals_disk::Fault;
use annals_log::{ArchiveKey, note::VerifierKey};
use annals_proto::{Action, Audit, Position, SourceId};

use crate::{Reader, Result};

/// A key that a live source, or an import that has not finished, may sign with.
#[derive(Clone, Debug)]
pub struct SourceKey {
    pub id: SourceId,
    pub source: String,
    pub is_configured: bool,
    /// The position of the entry that introduced this key, or rotated it in.
    pub since: Position,
}

impl Reader {
    /// Oldest first. The last is in force.
    pub fn archive_keys(&self) -> Result<Vec<ArchiveKey>> {
        let first = self.rows().clear_fields(0)?.map(|audit| (0, audit));
        let entries = first.into_iter().chain(self.key_changes(0)?);
        Ok(entries.filter_map(|(position, audit)| ArchiveKey::introduced_by(position, &audit)).collect())
    }

    pub fn archive_key(&self) -> Result<VerifierKey> {
        let held = self.archive_keys()?.pop();
        Ok(held.ok_or_else(|| Fault::at(0, "the log does not begin by introducing its key"))?.key)
    }

    /// Oldest first.
    pub fn source_keys(&self) -> Result<Vec<SourceKey>> {
        let mut keys = Vec::new();
        for import in self.unfinished_imports()? {
            let (id, source, is_configured) = (import.id, import.source, import.is_configured);
            keys.extend(self.key_position(id.0)?.map(|since| SourceKey { id, source, is_configured, since }));
        }
        Ok(keys)
    }

    /// The entry that gave `signer` its present key, by which the secrets hold that. `None` once it is retired.
    pub(crate) fn key_position(&self, signer: Position) -> Result<Option<Position>> {
        Ok(match self.key_changes(signer)?.pop() {
            None => Some(signer),
            Some((position, audit)) => (audit.action() != Action::KeyRetire).then_some(position),
        })
    }

    /// Oldest first.
    pub(crate) fn key_changes(&self, signer: Position) -> Result<Vec<(Position, Audit)>> {
        let mut changes = Vec::new();
        for action in [Action::KeyRotate, Action::NewOrigin, Action::KeyRetire] {
            changes.extend(self.audits_about(action, signer)?);
        }
        changes.sort_by_key(|(position, _)| *position);
        Ok(changes)
    }
}
