//! What happened, in what order, and who vouches for it?
//!
//! The log holds headers, clear audit fields and signatures, and never content. `docs/formats.md` gives the bytes.

mod authority;
mod chain;
mod checkpoint;
mod commit;
mod files;
mod frame;
pub mod listing;
pub mod merkle;
pub mod note;
pub mod offline;
pub mod proof;
mod prover;
mod report;
pub mod stamp;
mod trust;
mod verify;
pub mod witness;
mod writer;

pub use annals_disk::LaterFormat;
pub use annals_proto::wording::hex;
pub use authority::ArchiveKey;
pub use chain::{ArchiveId, CommitBuilder, Head, SignedCommit, Signer};
pub use checkpoint::Checkpoint;
pub use commit::Entry;
pub use ed25519_dalek::{SigningKey, VerifyingKey};
pub use files::{LogFiles, file_name};
pub use report::Verification;
pub use roaring::RoaringTreemap as Positions;
pub use trust::Trust;
pub use verify::{Verified, Verifier};
pub use writer::LogWriter;

pub type Hash = [u8; 32];

/// The hash that links headers and commits to payloads.
pub fn hash(bytes: &[u8]) -> Hash {
    blake3::hash(bytes).into()
}
