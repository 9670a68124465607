//! Which imports and configured sources have signed records, and how far has each got?

use annals_proto::{Action, Counts, Micros, Position, SourceId, detail::About};

use crate::{AuditEntry, Reader, Result, store::ImportRow};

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
    /// Everything that has signed records: imports and configured sources, oldest first.
    pub fn imports(&self) -> Result<Vec<Import>> {
        self.imports_where(|_| true)
    }

    pub fn import(&self, id: SourceId) -> Result<Option<Import>> {
        self.rows().import(id)?.map_or(Ok(None), |row| self.open_import(id, row))
    }

    /// Configured sources are among them.
    pub(crate) fn unfinished_imports(&self) -> Result<Vec<Import>> {
        self.imports_where(|row| row.finished.is_none())
    }

    fn imports_where(&self, is_wanted: impl Fn(&ImportRow) -> bool) -> Result<Vec<Import>> {
        let rows = self.rows().imports()?.into_iter().filter(|(_, row)| is_wanted(row));
        rows.filter_map(|(id, row)| self.open_import(id, row).transpose()).collect()
    }

    fn open_import(&self, id: SourceId, row: ImportRow) -> Result<Option<Import>> {
        let Some(AuditEntry { at, audit, detail, .. }) = self.audit_entry(id.0)? else { return Ok(None) };
        let source = match detail.about {
            Some(About::ImportStarted(started)) => started.source,
            _ => super::terms::PURGED.into(),
        };
        let finished = row.finished.map(|position| self.audit_entry(position)).transpose()?.flatten();
        let counts = match finished.and_then(|entry| entry.detail.about) {
            Some(About::ImportFinished(counts)) => Some(counts),
            _ => None,
        };
        Ok(Some(Import {
            id,
            source,
            at,
            actor: detail.actor,
            note: audit.note,
            counts,
            undone: row.undone,
            is_configured: audit.action() == Action::SourceAdd,
        }))
    }
}
