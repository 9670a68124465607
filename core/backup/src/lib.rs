//! How does an archive survive its machine, and still forget?
//!
//! A backup is a mirror, not a series: each refresh replaces the one copy of the keys and drops what the archive has
//! dropped. Everything in it is sealed under a recovery key. `docs/formats.md` gives the bytes and the order of writes.

mod create;
mod error;
mod key;
mod lost;
mod recover;
mod repository;
mod tail;

pub use annals_objects::{Folder, Place, S3, S3Access, Stored};
pub use create::{Created, Reading, create};
pub use error::{Error, Result};
pub use key::RecoveryKey;
pub use lost::{CarriedOver, CutAgain, Cuts, NotCarried};
pub use recover::{Recovered, Recovery, is_unfinished};
pub use repository::holds_backup;
pub use tail::send_tail;
