//! What must a back end promise?
//!
//! Storage keeps headers, sealed payloads and keys, and knows nothing of what they mean.

mod acknowledged;
#[cfg(feature = "testing")]
pub mod contract;
mod files;

use std::{io::Read, ops::Range};

pub(crate) use acknowledged::Acknowledged;
use annals_disk::{Fault, StorageError};
use annals_log::{Entry, Head, SignedCommit};
use annals_proto::{Blob, KeyCopy, Position};
use annals_vault::{EventKey, PinnedFile};
pub use files::{FileSizes, FileStorage};

pub struct Commit {
    pub log: SignedCommit,
    /// One of each for every event.
    pub keys: Vec<EventKey>,
    pub payloads: Vec<Vec<u8>>,
    /// An event's position, an index among its attachments, and the staged file's name.
    pub attachments: Vec<(Position, usize, String)>,
}

pub struct Sealed {
    /// `None` once destroyed.
    pub key: Option<EventKey>,
    /// Empty once dropped.
    pub bytes: Vec<u8>,
}

/// The storage at one position, as files that a backup can copy while commits go on.
pub struct Pinned {
    pub head: Head,
    pub keys: KeyCopy,
    /// All but the attachments, which may be too many to list while the writer waits.
    pub files: Vec<PinnedFile>,
}

/// Any thread may read. Only the writer commits and publishes. Keys and payloads are destroyed or renewed by one thread
/// at a time, beside the writer, which they must not hold up for long.
pub trait Storage: Send + Sync {
    fn head(&self) -> Head;

    /// `Ok` means that the whole commit survives power loss. After `Err` the head is as before, and a restart
    /// finds all of the commit or none of it.
    fn commit(&self, commit: &Commit) -> Result<(), StorageError>;

    /// Some entries from `from` on, in order; none only at the head.
    fn entries(&self, from: Position) -> Result<Vec<Entry>, StorageError>;

    /// The first few of `positions`, which are committed: at least one, and about `bytes_max` at most.
    fn sealed(&self, positions: Range<Position>, bytes_max: usize) -> Result<Vec<Sealed>, StorageError>;

    fn attachment(&self, position: Position, index: usize, blob: &Blob) -> Result<Box<dyn Read + Send>, StorageError>;

    /// Durable on return, and safe to repeat. `positions` are sorted.
    fn destroy_keys(&self, positions: &[Position]) -> Result<(), StorageError>;

    /// Wraps every key anew, under the master key as it is now. Durable on return, and safe to repeat.
    fn renew_keys(&self) -> Result<(), StorageError>;

    /// Drops ciphertext and attachments. Durable on return, and safe to repeat. `positions` are sorted.
    fn drop_payloads(&self, positions: &[Position]) -> Result<(), StorageError>;

    /// What it gives stays as it is until keys are destroyed or payloads dropped.
    fn pin(&self) -> Result<Pinned, StorageError>;

    /// The newest published checkpoint.
    fn checkpoint(&self) -> Result<Option<String>, StorageError>;

    /// Keeps a signed checkpoint of the present head beside the log, unless there is one.
    fn publish(&self, note: &str) -> Result<(), StorageError>;

    /// Why nothing can be changed, if so. What is left can be read.
    fn damage(&self) -> Option<&Fault> {
        None
    }

    /// `None` unless other nodes have copies. Then destroying and dropping reach only this node's, and whoever calls
    /// `Archive::complete_shared_purge` has seen to the rest.
    fn sharing(&self) -> Option<&dyn Sharing> {
        None
    }
}

pub trait Sharing {
    /// `Err` once this node may have missed something that was forgotten.
    fn check_current(&self) -> Result<(), StorageError>;

    /// Only saves work: `commit` is what keeps a second writer out.
    fn check_writer(&self) -> Result<(), StorageError>;

    /// This node has carried out every purge that was logged before this position.
    fn scrubbed(&self) -> Position;

    fn note_scrubbed(&self, position: Position) -> Result<(), StorageError>;
}
