//! Which folder holds the live version of a view? The one that `views/NAME/CURRENT` names. Any other is rubbish.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_disk::Disk;
use annals_vault::{Heartbeat, SealedFolder, TableKey};
use parking_lot::Mutex;

use crate::{Error, Options, Result};

const CURRENT: &str = "CURRENT";

pub(crate) struct ViewFolders {
    disk: Arc<dyn Disk>,
    name: &'static str,
    home: PathBuf,
    prefix: String,
    pub heartbeat: Heartbeat,
    /// Those in which a view is being built. Locked while any folder is made or removed.
    aside: Mutex<BTreeSet<PathBuf>>,
}

/// A folder that is not the live one, and not rubbish until this is dropped.
pub(crate) struct Aside<'a> {
    folders: &'a ViewFolders,
    pub path: PathBuf,
}

impl Drop for Aside<'_> {
    fn drop(&mut self) {
        self.folders.aside.lock().remove(&self.path);
    }
}

fn remove_all_but(disk: &dyn Disk, folder: &Path, keep: impl Fn(&str) -> bool) -> Result<()> {
    let doomed: Vec<_> = disk.list(folder)?.into_iter().filter(|name| !keep(name)).collect();
    doomed.iter().try_for_each(|name| disk.remove_all(&folder.join(name)))?;
    Ok(if doomed.is_empty() { Ok(()) } else { disk.sync_folder(folder) }?)
}

impl ViewFolders {
    pub fn new(options: &Options, name: &'static str, version: u32) -> Self {
        let (disk, home) = (options.views_disk.clone(), options.views_folder.join(name));
        Self {
            disk,
            name,
            home,
            prefix: format!("v{version}-"),
            heartbeat: Heartbeat::default(),
            aside: Mutex::default(),
        }
    }

    /// A view that this release does not know could never be scrubbed.
    pub fn remove_unknown(options: &Options) -> Result<()> {
        let is_known = |name: &str| name == crate::store::NAME || options.views.iter().any(|kind| kind.name() == name);
        remove_all_but(&*options.views_disk, &options.views_folder, is_known)
    }

    /// The sealed files in one of these folders.
    pub fn files(&self, folder: &Path, key: &TableKey) -> Result<SealedFolder> {
        SealedFolder::open(self.disk.clone(), folder, key, self.heartbeat.clone())
            .map_err(Error::in_files_of(self.name))
    }

    /// Puts the live one's keys under the master key as it is now.
    pub fn reseal(&self, key: &TableKey) -> Result<()> {
        self.tidy()?;
        self.existing()?
            .map_or(Ok(()), |folder| key.reseal(&*self.disk, &folder).map_err(Error::in_files_of(self.name)))
    }

    /// A new, empty one if there is none of this version.
    pub fn live(&self) -> Result<PathBuf> {
        self.existing()?.map_or_else(|| self.start_afresh(), Ok)
    }

    /// The live one, if there is one of this version.
    pub fn existing(&self) -> Result<Option<PathBuf>> {
        Ok(self.current()?.map(|name| self.home.join(name)))
    }

    /// Puts an empty folder in the live one's place.
    pub fn start_afresh(&self) -> Result<PathBuf> {
        let folder = self.aside()?;
        self.point_to(&folder, || ())?;
        self.tidy()?;
        Ok(folder.path.clone())
    }

    pub fn aside(&self) -> Result<Aside<'_>> {
        let path = self.home.join(format!("{}{}", self.prefix, annals_vault::hex(&annals_vault::random::<4>())));
        let mut aside = self.aside.lock();
        self.disk.create_folder(&path)?;
        aside.insert(path.clone());
        Ok(Aside { folders: self, path })
    }

    /// Calls `adopt` if `folder` has become the live one, which it may have even after an error.
    pub fn point_to(&self, folder: &Aside<'_>, adopt: impl FnOnce()) -> Result<()> {
        let name = folder.path.file_name().expect("it came from `aside`");
        let _no_tidying = self.aside.lock();
        let replaced = self.disk.replace(&self.home.join(CURRENT), name.as_encoded_bytes());
        if replaced.is_ok() || self.current()?.is_some_and(|current| *current == *name) {
            adopt();
        }
        Ok(replaced?)
    }

    /// Removes old versions and abandoned rebuilds.
    pub fn tidy(&self) -> Result<()> {
        let (aside, current) = (self.aside.lock(), self.current()?);
        let is_in_use = |name: &str| Some(name) == current.as_deref() || aside.contains(&self.home.join(name));
        remove_all_but(&*self.disk, &self.home, |name| name == CURRENT || is_in_use(name))
    }

    /// An earlier `tidy` may have removed a folder, and not got to its sync.
    pub fn sync(&self) -> Result<()> {
        Ok(if self.disk.list(&self.home)?.is_empty() { Ok(()) } else { self.disk.sync_folder(&self.home) }?)
    }

    fn current(&self) -> Result<Option<String>> {
        let named = self.disk.read(&self.home.join(CURRENT))?.unwrap_or_default();
        Ok(self
            .disk
            .list(&self.home)?
            .into_iter()
            .find(|name| name.as_bytes() == named && name.starts_with(&self.prefix)))
    }
}
