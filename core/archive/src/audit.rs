//! What does the audit trail say? What is in force because of it is in `registers`.

use annals_proto::{Action, Audit, Detail, Micros, Note, Position, payload::Body};
use annals_vault::{Fingerprint, Fingerprinter};

use crate::{Reader, RequestId, Result};

#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub position: Position,
    pub at: Micros,
    pub audit: Audit,
    pub detail: Detail,
}

/// The id itself is never stored, since a token's secret comes from it.
pub(crate) fn request_fingerprint(fingerprinter: &Fingerprinter, request: &RequestId) -> Fingerprint {
    fingerprinter.of(*b"q\0", request)
}

impl Reader {
    /// What earlier tries of a request have logged, oldest first.
    pub fn entries_made_by(&self, request: &RequestId) -> Result<Vec<AuditEntry>> {
        let positions = self.rows().made_by(&request_fingerprint(&self.events().fingerprinter, request))?;
        positions.into_iter().filter_map(|position| self.audit_entry(position).transpose()).collect()
    }

    /// Purges whose intent is logged and whose completion is not.
    pub fn unfinished_purges(&self) -> Result<Vec<AuditEntry>> {
        self.unfinished_purge_positions()?
            .into_iter()
            .filter_map(|position| self.audit_entry(position).transpose())
            .collect()
    }

    pub fn unfinished_purge_positions(&self) -> Result<Vec<Position>> {
        let (mut begun, completed) =
            (self.audit_positions_of(Action::Purge)?, self.audit_positions_of(Action::PurgeCompleted)?);
        if begun.len() == completed.len() {
            return Ok(Vec::new());
        }
        let completed = self.subjects_of(Action::PurgeCompleted)?;
        begun.retain(|position| !completed.contains(position));
        Ok(begun)
    }

    /// Oldest first.
    pub fn audit_entries_of(&self, action: Action) -> Result<Vec<AuditEntry>> {
        self.audit_positions_of(action)?
            .into_iter()
            .filter_map(|position| self.audit_entry(position).transpose())
            .collect()
    }

    /// Of the audit entry at `position`, without opening it.
    pub fn targets_of(&self, position: Position) -> Result<Vec<u64>> {
        Ok(self.rows().clear_fields(position)?.unwrap_or_default().targets)
    }

    /// With its terms in `detail.about`, unless they were purged.
    pub fn audit_entry(&self, position: Position) -> Result<Option<AuditEntry>> {
        let Some(row) = self.rows().audit(position)? else { return Ok(None) };
        let Some(Body::Detail(mut detail)) = self.events().open(position)? else {
            return Err(annals_disk::Fault::at(position, "the audit entry's key is gone").into());
        };
        let audit = row.audit.unwrap_or_default();
        self.restore_terms(audit.terms, &mut detail)?;
        Ok(Some(AuditEntry { position, at: row.recorded_at, audit, detail }))
    }

    /// Up to `limit` entries from position `from` on.
    pub fn audit_trail(&self, from: Position, limit: usize) -> Result<Vec<AuditEntry>> {
        self.rows()
            .audit_positions(from, limit)?
            .into_iter()
            .filter_map(|position| self.audit_entry(position).transpose())
            .collect()
    }

    /// The note that an audit entry points to. `None` if it has none, or if the note was purged.
    pub fn note(&self, position: Position) -> Result<Option<Note>> {
        Ok(match self.events().open(position)? {
            Some(Body::Note(note)) => Some(note),
            _ => None,
        })
    }

    /// What the log's tree and the next header hold of the event at `position`.
    pub fn header_hash(&self, position: Position) -> Result<Option<annals_log::Hash>> {
        Ok(self.events().storage.entries(position)?.first().map(|entry| entry.hash))
    }

    /// Of every entry, oldest first.
    pub fn audit_positions(&self) -> Result<Vec<Position>> {
        self.rows().audit_positions(0, usize::MAX)
    }

    pub fn audit_positions_of(&self, action: Action) -> Result<Vec<Position>> {
        self.rows().audit_positions_of(action)
    }

    /// The position of the newest entry of this action, or zero. It is one lookup, however many there are.
    pub fn last_entry_of(&self, action: Action) -> Result<Position> {
        self.rows().last_entry_of(action)
    }

    fn subjects_of(&self, action: Action) -> Result<std::collections::BTreeSet<Position>> {
        let subject = |position| Ok(self.rows().clear_fields(position)?.map_or(0, |audit| audit.subject));
        self.audit_positions_of(action)?.into_iter().map(subject).collect()
    }
}
