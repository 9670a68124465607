//! What do we ask of the machine?
//!
//! The log and the vault reach the disk and the clock only through these traits, so that tests can lose
//! unsynced writes and move time.

mod clock;
mod error;
mod real;
#[cfg(feature = "simulated")]
mod simulated;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

pub use clock::{Clock, ManualClock, SystemClock};
pub use error::{DiskError, Fault, LaterFormat, StorageError};
pub use real::RealDisk;
#[cfg(feature = "simulated")]
pub use simulated::{Failure, IgnoredSyncs, SimulatedDisk};

pub type DiskResult<T> = Result<T, DiskError>;

/// A new, renamed, linked or removed name survives power loss only after `sync_folder` on its folder.
pub trait Disk: Send + Sync {
    /// `None` if there is no such file.
    fn open(&self, path: &Path, access: Access) -> DiskResult<Option<Arc<dyn File>>>;
    /// Empties any file that is there. Only its owner may read it.
    fn create(&self, path: &Path) -> DiskResult<Arc<dyn File>>;
    /// Makes the folder and its missing parents, durably.
    fn create_folder(&self, path: &Path) -> DiskResult<()>;
    /// Sorted names; none if there is no such folder.
    fn list(&self, folder: &Path) -> DiskResult<Vec<String>>;
    /// Atomic: after a crash `to` is the old file or the new.
    fn rename(&self, from: &Path, to: &Path) -> DiskResult<()>;
    /// Gives a synced file, which will not change again, a second name.
    fn link(&self, from: &Path, to: &Path) -> DiskResult<()>;
    /// Succeeds if there is no such file.
    fn remove(&self, path: &Path) -> DiskResult<()>;
    /// A file, or a folder with all that is in it. Succeeds if there is neither.
    fn remove_all(&self, path: &Path) -> DiskResult<()>;
    fn sync_folder(&self, path: &Path) -> DiskResult<()>;

    /// Syncs several files, side by side where that is faster.
    fn sync_together(&self, files: &[Arc<dyn File>]) -> DiskResult<()> {
        files.iter().try_for_each(|file| file.sync())
    }

    fn read(&self, path: &Path) -> DiskResult<Option<Vec<u8>>> {
        self.open(path, Access::Read)?.map(|file| file.read_at(0, file.size()? as usize)).transpose()
    }

    /// Durable on return. A crash leaves the old contents or the new, and perhaps a temporary file.
    fn replace(&self, path: &Path, bytes: &[u8]) -> DiskResult<()> {
        self.replace_unsynced(path, bytes)?;
        self.sync_folder(folder_of(path))
    }

    /// As `replace`, but durable only after `sync_folder`, which many files can share.
    fn replace_unsynced(&self, path: &Path, bytes: &[u8]) -> DiskResult<()> {
        let temporary = temporary_for(path);
        let written = self.create(&temporary).and_then(|file| {
            file.write_at(0, bytes)?;
            file.sync()
        });
        if let Err(error) = written {
            // On a full disk this gives the room back. If it fails too, the next start removes the file.
            let _ = self.remove(&temporary);
            return Err(error);
        }
        self.rename(&temporary, path)
    }

    /// Removes what an interrupted `replace` left in `folder`.
    fn remove_temporaries(&self, folder: &Path) -> DiskResult<()> {
        let left: Vec<_> = self.list(folder)?.into_iter().filter(|name| name.ends_with(TEMPORARY_SUFFIX)).collect();
        left.iter().try_for_each(|name| self.remove(&folder.join(name)))?;
        if left.is_empty() { Ok(()) } else { self.sync_folder(folder) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// Until `sync` returns, a write may be lost, or reach the disk in part and in any order. It harms no other bytes.
pub trait File: Send + Sync {
    fn size(&self) -> DiskResult<u64>;
    /// Gives fewer than `length` bytes only where the file ends.
    fn read_at(&self, offset: u64, length: usize) -> DiskResult<Vec<u8>>;
    fn write_at(&self, offset: u64, bytes: &[u8]) -> DiskResult<()>;
    fn truncate(&self, size: u64) -> DiskResult<()>;
    fn sync(&self) -> DiskResult<()>;
}

const TEMPORARY_SUFFIX: &str = ".tmp";

fn temporary_for(path: &Path) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(TEMPORARY_SUFFIX);
    name.into()
}

/// The parent of a bare name is the empty path, which cannot be opened.
fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_of_a_bare_name_can_be_synced() {
        assert_eq!(folder_of(Path::new("keys/root")), Path::new("keys"));
        RealDisk.sync_folder(folder_of(Path::new("recovery.key"))).unwrap();
    }
}
