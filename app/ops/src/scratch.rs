//! Where does a file wait on its way between a browser and the archive?
//!
//! In a sealed folder whose keys are only ever in memory. Opening the archive removes what a crash left.

use std::{path::PathBuf, sync::Arc};

use annals_archive::{Layout, SealedFolder};
use annals_disk::{Disk, RealDisk};

use crate::{Code, Engine, Failure, Result};

fn home(layout: &Layout) -> PathBuf {
    layout.state().join("scratch")
}

pub fn clear(layout: &Layout) -> Result<()> {
    Ok(RealDisk.remove_all(&home(layout))?)
}

pub fn failed(error: std::io::Error) -> Failure {
    let code = if error.kind() == std::io::ErrorKind::StorageFull { Code::DiskFull } else { Code::Failed };
    Failure::new(code, format!("cannot use a temporary file: {error}"), "check the room in the data folder")
}

impl Engine {
    /// It is removed when it is dropped. A file that is open can still be read.
    pub fn scratch(&self) -> Result<SealedFolder> {
        SealedFolder::transient(Arc::new(RealDisk), &home(&self.archive.options().layout)).map_err(failed)
    }
}
