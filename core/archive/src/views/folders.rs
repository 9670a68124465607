//! Which folder holds the live version of a view? The one that `views/NAME/CURRENT` names. Any other is rubbish.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_disk::{Disk, RealDisk};

use crate::{Options, Result};

const CURRENT: &str = "CURRENT";

#[derive(Clone)]
pub(crate) struct ViewFolders {
    disk: Arc<dyn Disk>,
    home: PathBuf,
    prefix: String,
}

fn remove_all_but(disk: &dyn Disk, folder: &Path, keep: impl Fn(&str) -> bool) -> Result<()> {
    let doomed: Vec<_> = disk.list(folder)?.into_iter().filter(|name| !keep(name)).collect();
    doomed.iter().try_for_each(|name| disk.remove_all(&folder.join(name)))?;
    Ok(if doomed.is_empty() { Ok(()) } else { disk.sync_folder(folder) }?)
}

/// For a view that was built aside: the folder of the live one that it is to replace, if that is of its version.
pub fn live_folder_beside(aside: &Path) -> Result<Option<PathBuf>> {
    let version = aside.file_name().and_then(|name| name.to_str()?.split_inclusive('-').next());
    let Some((home, prefix)) = aside.parent().zip(version) else { return Ok(None) };
    ViewFolders { disk: Arc::new(RealDisk), home: home.into(), prefix: prefix.into() }.existing()
}

impl ViewFolders {
    pub fn new(options: &Options, name: &str, version: u32) -> Self {
        Self { disk: options.views_disk.clone(), home: options.views_folder.join(name), prefix: format!("v{version}-") }
    }

    /// A view that this release does not know could never be scrubbed.
    pub fn remove_unknown(options: &Options, known: &[&str]) -> Result<()> {
        remove_all_but(&*options.views_disk, &options.views_folder, |name| known.contains(&name))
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
        let previous = self.current()?;
        let folder = self.aside()?;
        self.point_to(&folder, || ())?;
        // Only that one, since a replay may be building another.
        remove_all_but(&*self.disk, &self.home, |name| Some(name) != previous.as_deref())?;
        Ok(folder)
    }

    pub fn aside(&self) -> Result<PathBuf> {
        let folder = self.home.join(format!("{}{}", self.prefix, annals_vault::hex(&annals_vault::random::<4>())));
        self.disk.create_folder(&folder)?;
        Ok(folder)
    }

    /// Calls `adopt` if `folder` has become the live one, which it may have even after an error.
    pub fn point_to(&self, folder: &Path, adopt: impl FnOnce()) -> Result<()> {
        let name = folder.file_name().expect("it came from `aside`");
        let replaced = self.disk.replace(&self.home.join(CURRENT), name.as_encoded_bytes());
        if replaced.is_ok() || self.current()?.is_some_and(|current| *current == *name) {
            adopt();
        }
        Ok(replaced?)
    }

    /// Removes old versions and abandoned rebuilds.
    pub fn tidy(&self) -> Result<()> {
        let current = self.current()?;
        remove_all_but(&*self.disk, &self.home, |name| name == CURRENT || Some(name) == current.as_deref())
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
