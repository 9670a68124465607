//! How is one event shown to someone who has no archive? They get its sealed payload, whose hash the log has, and its key.
//!
//! The key opens that payload whole and nothing else. Whether all of it may be shown is for the caller to decide.

use annals_disk::Fault;
use annals_log::ArchiveId;
use annals_proto::{Payload, Position};
use annals_vault::{EventKey, commits_to_key, unseal_bounded};

use crate::{Message, Reader, Result};

/// An event of a message that has passed the gate.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct AdmittedEvent(Position);

impl AdmittedEvent {
    pub fn position(self) -> Position {
        self.0
    }
}

pub struct Disclosure {
    pub position: Position,
    pub key: [u8; 32],
    pub sealed: Vec<u8>,
}

impl Disclosure {
    /// Whether no other key can open the same bytes.
    pub fn is_committed(&self) -> bool {
        commits_to_key(&self.sealed)
    }

    /// `None` unless the key opens it at its position in this archive, within the bound.
    pub fn open(self, archive: &ArchiveId, inflated_bytes_max: usize) -> Option<Payload> {
        unseal_bounded(archive, self.position, &EventKey::disclosed(self.key), self.sealed, inflated_bytes_max).ok()
    }
}

impl Message {
    /// The one that holds its current wording.
    pub fn current_event(&self) -> Option<AdmittedEvent> {
        self.versions.last().map(|stored| AdmittedEvent(stored.position))
    }
}

impl Reader {
    pub fn archive_id(&self) -> ArchiveId {
        self.events().archive
    }

    /// Call it within `Archive::without_purges`.
    pub fn disclose(&self, AdmittedEvent(position): AdmittedEvent) -> Result<Disclosure> {
        let sealed = self.events().storage.sealed(position..position + 1, 1)?.pop();
        let found = sealed.and_then(|it| Some(Disclosure { position, key: it.key?.disclose(), sealed: it.bytes }));
        Ok(found.ok_or_else(|| Fault::at(position, "its key is gone"))?)
    }
}
