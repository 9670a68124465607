//! What must a back end promise?
//!
//! Storage keeps headers, sealed payloads and keys, and knows nothing of what they mean.

mod acknowledged;
#[cfg(feature = "testing")]
pub mod contract;
mod files;

use std::{io::Read, ops::Range};

pub(crate) use acknowledged::Acknowledged;
use annals_disk::StorageError;
use annals_log::{Entry, Head, SignedCommit};
use annals_proto::{Blob, Position};
use annals_vault::EventKey;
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

/// Any thread may read. Only the writer calls the methods that change something.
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

    /// Drops ciphertext and attachments. Durable on return, and safe to repeat. `positions` are sorted.
    fn drop_payloads(&self, positions: &[Position]) -> Result<(), StorageError>;

    /// The newest published checkpoint.
    fn checkpoint(&self) -> Result<Option<String>, StorageError>;

    /// Keeps a signed checkpoint of the present head beside the log, unless there is one.
    fn publish(&self, note: &str) -> Result<(), StorageError>;
}
