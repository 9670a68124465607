//! Which folder holds the live version of a view? The one that `views/NAME/CURRENT` names. Any other is rubbish.

use std::{
    fs,
    path::{Path, PathBuf},
};

use annals_disk::{Disk, DiskError, RealDisk};

use crate::Result;

const CURRENT: &str = "CURRENT";

#[derive(Clone)]
pub(crate) struct ViewFolders {
    home: PathBuf,
    prefix: String,
}

fn remove_all_but(folder: &Path, keep: impl Fn(&str) -> bool) -> Result<()> {
    let doomed: Vec<_> = RealDisk.list(folder)?.into_iter().filter(|name| !keep(name)).collect();
    for path in doomed.iter().map(|name| folder.join(name)) {
        if path.is_dir() { fs::remove_dir_all(&path) } else { fs::remove_file(&path) }
            .map_err(DiskError::of("remove", &path))?;
    }
    Ok(if doomed.is_empty() { Ok(()) } else { RealDisk.sync_folder(folder) }?)
}

impl ViewFolders {
    pub fn new(views: &Path, name: &str, version: u32) -> Self {
        Self { home: views.join(name), prefix: format!("v{version}-") }
    }

    /// A view that this release does not know could never be scrubbed.
    pub fn remove_unknown(views: &Path, known: &[&str]) -> Result<()> {
        remove_all_but(views, |name| known.contains(&name))
    }

    /// A new, empty one if there is none of this version.
    pub fn live(&self) -> Result<PathBuf> {
        match self.current()? {
            Some(name) => Ok(self.home.join(name)),
            None => self.start_afresh(),
        }
    }

    /// Puts an empty folder in the live one's place.
    pub fn start_afresh(&self) -> Result<PathBuf> {
        let previous = self.current()?;
        let folder = self.aside()?;
        self.point_to(&folder)?;
        // Only that one, since a replay may be building another.
        remove_all_but(&self.home, |name| Some(name) != previous.as_deref())?;
        Ok(folder)
    }

    pub fn aside(&self) -> Result<PathBuf> {
        let folder = self.home.join(format!("{}{}", self.prefix, annals_vault::hex(&annals_vault::random::<4>())));
        RealDisk.create_folder(&folder)?;
        Ok(folder)
    }

    pub fn point_to(&self, folder: &Path) -> Result<()> {
        let name = folder.file_name().expect("it came from `aside`");
        Ok(RealDisk.replace(&self.home.join(CURRENT), name.as_encoded_bytes())?)
    }

    /// Removes old versions and abandoned rebuilds.
    pub fn tidy(&self) -> Result<()> {
        let current = self.current()?;
        remove_all_but(&self.home, |name| name == CURRENT || Some(name) == current.as_deref())
    }

    fn current(&self) -> Result<Option<String>> {
        let named = RealDisk.read(&self.home.join(CURRENT))?.unwrap_or_default();
        Ok(RealDisk
            .list(&self.home)?
            .into_iter()
            .find(|name| name.as_bytes() == named && name.starts_with(&self.prefix)))
    }
}
