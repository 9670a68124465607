//! Where does a source keep its cursors? In state/sources/NAME, a file each.

use std::{io, path::PathBuf};

use annals_archive::Layout;
use annals_disk::{Disk, RealDisk};
use annals_live::{Health, State};
use parking_lot::Mutex;

pub(super) struct StateFiles {
    folder: PathBuf,
    /// Two writes of one name would share a temporary file.
    writing: Mutex<()>,
}

impl StateFiles {
    pub fn of(layout: &Layout, source: &str) -> Self {
        Self { folder: layout.state().join("sources").join(source), writing: Mutex::default() }
    }

    /// Read without connecting the source, which would take its secrets.
    pub fn saved_health(&self) -> Health {
        self.read("health").ok().flatten().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }
}

impl State for StateFiles {
    fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        RealDisk.read(&self.folder.join(name)).map_err(io::Error::other)
    }

    fn write(&self, name: &str, value: &[u8]) -> io::Result<()> {
        let _writing = self.writing.lock();
        let made = RealDisk.create_folder(&self.folder);
        made.and_then(|()| RealDisk.replace(&self.folder.join(name), value)).map_err(io::Error::other)
    }
}
