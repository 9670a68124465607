//! Where does a file wait on its way between a browser and the archive?
//!
//! It is in clear, so it lasts only as long as its import or download. Opening the archive removes what a crash left.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use annals_archive::Layout;
use annals_disk::DiskError;

use crate::{Result, unguessable};

/// A private folder, removed when this is dropped.
pub struct Scratch(PathBuf);

fn home(layout: &Layout) -> PathBuf {
    layout.state().join("scratch")
}

impl Scratch {
    pub fn new(layout: &Layout) -> Result<Self> {
        let path = home(layout).join(&unguessable()[..16]);
        DirBuilder::new().recursive(true).mode(0o700).create(&path).map_err(DiskError::of("create", &path))?;
        Ok(Self(path))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn clear(layout: &Layout) -> Result<()> {
        let home = home(layout);
        if home.exists() {
            fs::remove_dir_all(&home).map_err(DiskError::of("remove", &home))?;
        }
        Ok(())
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
