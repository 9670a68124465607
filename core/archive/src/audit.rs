//! What does the audit trail say, and what is in force because of it?

use annals_proto::{
    Action, Audit, Counts, Detail, Micros, Note, Position, Selector, SourceId, detail::About, payload::Body,
};

use crate::{Reader, Result};

#[derive(Clone, Debug)]
pub struct AuditEntry {
    pub position: Position,
    pub at: Micros,
    pub audit: Audit,
    pub detail: Detail,
}

#[derive(Clone, Debug)]
pub struct Hold {
    /// Of the entry that placed it.
    pub position: Position,
    pub name: String,
    pub selector: Selector,
    pub at: Micros,
    pub actor: String,
    pub note: Position,
}

#[derive(Clone, Debug)]
pub struct Import {
    pub id: SourceId,
    pub source: String,
    pub at: Micros,
    pub actor: String,
    pub note: Position,
    /// `None` while it runs, and for good if it was interrupted.
    pub counts: Option<Counts>,
    pub undone: bool,
    /// A live source or the API, which keeps its key and never finishes.
    pub is_configured: bool,
}

impl Reader {
    /// The holds that have not been released, oldest first.
    pub fn holds(&self) -> Result<Vec<Hold>> {
        self.in_force(Action::HoldAdd, Action::HoldRelease)
    }

    /// The restrictions that have not been lifted, oldest first.
    pub fn restrictions(&self) -> Result<Vec<Hold>> {
        self.in_force(Action::Restrict, Action::RestrictLift)
    }

    fn in_force(&self, placing: Action, ending: Action) -> Result<Vec<Hold>> {
        let released = self.subjects_of(ending)?;
        let placed = self.audit_entries_of(placing)?.into_iter().filter(|entry| !released.contains(&entry.position));
        let holds = placed.filter_map(|AuditEntry { position, at, audit, detail }| match detail.about? {
            About::Hold(hold) => Some(Hold {
                position,
                name: hold.name,
                selector: hold.selector?,
                at,
                actor: detail.actor,
                note: audit.note,
            }),
            _ => None,
        });
        Ok(holds.collect())
    }

    /// Everything that has signed records: imports and configured sources, oldest first.
    pub fn imports(&self) -> Result<Vec<Import>> {
        let (mut imports, mut begun) = (Vec::new(), self.audit_entries_of(Action::Import)?);
        begun.extend(self.audit_entries_of(Action::SourceAdd)?);
        begun.sort_by_key(|entry| entry.position);
        for AuditEntry { position, at, audit, detail } in begun {
            let Some(About::ImportStarted(started)) = detail.about else { continue };
            let (id, source) = (SourceId(position), started.source);
            let (actor, is_configured) = (detail.actor, audit.action() == Action::SourceAdd);
            imports.push(Import {
                id,
                source,
                at,
                actor,
                note: audit.note,
                counts: None,
                undone: false,
                is_configured,
            });
        }
        let mut later = Vec::new();
        for action in [Action::ImportFinished, Action::ImportUndo, Action::ImportRedo] {
            later.extend(self.audit_entries_of(action)?);
        }
        later.sort_by_key(|entry| entry.position);
        for entry in later {
            let Ok(index) = imports.binary_search_by_key(&entry.audit.subject, |import| import.id.0) else { continue };
            match entry.detail.about {
                Some(About::ImportFinished(counts)) => imports[index].counts = Some(counts),
                _ => imports[index].undone = entry.audit.action() == Action::ImportUndo,
            }
        }
        Ok(imports)
    }

    /// Purges whose intent is logged and whose completion is not.
    pub fn unfinished_purges(&self) -> Result<Vec<AuditEntry>> {
        let (begun, completed) =
            (self.audit_positions_of(Action::Purge)?, self.audit_positions_of(Action::PurgeCompleted)?);
        if begun.len() == completed.len() {
            return Ok(Vec::new());
        }
        let completed = self.subjects_of(Action::PurgeCompleted)?;
        begun
            .into_iter()
            .filter(|position| !completed.contains(position))
            .filter_map(|position| self.audit_entry(position).transpose())
            .collect()
    }

    /// Oldest first.
    pub fn audit_entries_of(&self, action: Action) -> Result<Vec<AuditEntry>> {
        self.audit_positions_of(action)?
            .into_iter()
            .filter_map(|position| self.audit_entry(position).transpose())
            .collect()
    }

    pub fn audit_entry(&self, position: Position) -> Result<Option<AuditEntry>> {
        let Some(row) = self.rows().audit(position)? else { return Ok(None) };
        let Some(Body::Detail(detail)) = self.events().open(position)? else {
            return Err(annals_disk::Fault::at(position, "the audit entry's key is gone").into());
        };
        Ok(Some(AuditEntry { position, at: row.recorded_at, audit: row.audit.unwrap_or_default(), detail }))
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

    fn subjects_of(&self, action: Action) -> Result<std::collections::BTreeSet<Position>> {
        let subject = |position| Ok(self.rows().clear_fields(position)?.map_or(0, |audit| audit.subject));
        self.audit_positions_of(action)?.into_iter().map(subject).collect()
    }
}
