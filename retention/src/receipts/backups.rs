//! Which backups were written before a purge, and are they still as they were?

use annals_archive::{AuditEntry, Reader, Result};
use annals_proto::Position;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::policy::period::nearest_timestamp;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierBackup {
    pub id: String,
    pub place: String,
    pub written_at: Timestamp,
    pub cleared: Option<Cleared>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cleared {
    pub position: Position,
    pub at: Timestamp,
    /// On someone's word that it was destroyed. Otherwise Annals refreshed it.
    pub is_retired: bool,
}

pub(super) fn before(reader: &Reader, purge: &AuditEntry) -> Result<Vec<EarlierBackup>> {
    let earlier = reader.backups()?.into_iter().filter_map(|backup| {
        let predating = backup.predates(purge.position, &purge.audit)?;
        let cleared = predating.cleared.map(|it| Cleared {
            position: it.position,
            at: nearest_timestamp(it.at),
            is_retired: backup.retired == Some(it),
        });
        Some(EarlierBackup {
            id: backup.id,
            place: predating.place,
            written_at: nearest_timestamp(predating.written.at),
            cleared,
        })
    });
    Ok(earlier.collect())
}

impl EarlierBackup {
    pub(super) fn in_words(&self) -> String {
        let since = self.cleared.as_ref().map_or(String::new(), |it| {
            let how = if it.is_retired { "declared destroyed" } else { "refreshed" };
            format!("; {how} {}, entry {}", it.at, it.position)
        });
        format!("{}, written {}{since}", self.place, self.written_at)
    }
}
