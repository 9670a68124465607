//! Objects in a folder. It goes through `Disk`, since object_store's own file back end does not sync.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_disk::Disk;

use crate::{Place, Result, Stored};

pub struct Folder {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    name: String,
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, path: &Path) -> Self {
        Self { disk, path: path.into(), name: path.display().to_string() }
    }
}

impl Place for Folder {
    fn name(&self) -> &str {
        &self.name
    }

    fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.disk.read(&self.path.join(name))?)
    }

    fn put(&self, name: &str, bytes: Vec<u8>) -> Result<Stored> {
        let path = self.path.join(name);
        self.disk.create_folder(path.parent().expect("it is in the folder"))?;
        self.disk.replace_unsynced(&path, &bytes)?;
        Ok(Stored::Replacing)
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.disk.list(&self.path.join(folder))?)
    }

    fn remove(&self, name: &str) -> Result<()> {
        Ok(self.disk.remove(&self.path.join(name))?)
    }

    fn sync(&self, folder: &str) -> Result<()> {
        Ok(self.disk.sync_folder(&self.path.join(folder))?)
    }
}
