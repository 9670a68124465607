//! How do several machines share one archive?
//!
//! Kafka holds the log, the wrapped keys and the sealed payloads, and does the replication, ordering and fencing.
//! Each [`Node`] keeps a copy in its data folder, in the format of an archive on files, and reads from that. One node
//! at a time writes: first to Kafka, in a transaction, and then to its copy. `docs/kafka.md` has the reasons.

mod attachments;
mod client;
mod copier;
mod driver;
mod eraser;
mod feed;
mod founding;
mod joining;
mod node;
mod peers;
mod presence;
mod records;
mod roster;
mod sender;
mod shared_files;
mod sweeper;
mod topics;

use annals_disk::StorageError;
pub use client::Config;
pub use driver::{Driver, Running};
pub use founding::{Founding, Uploaded};
pub use node::{Node, Route};
pub use peers::{PeerListener, Peers};
pub use roster::Member;
pub use sweeper::Awaited;

type Result<T> = std::result::Result<T, StorageError>;

fn misconfigured(problem: impl Into<String>, help: impl Into<String>) -> StorageError {
    StorageError::Misconfigured { problem: problem.into(), help: help.into() }
}
