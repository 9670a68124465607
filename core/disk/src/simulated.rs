//! What is left when the power goes?
//!
//! A disk in memory that remembers what was synced. Killing a process leaves the page cache intact, so only this
//! can show a missing sync.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{Access, Disk, DiskError, DiskResult, File};

/// Small, so that short writes tear too.
const SECTOR_BYTES: usize = 64;

#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

/// How the disk misbehaves, counting only operations that change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// This operation fails, and the next works.
    Once(u64),
    /// This operation and all later ones fail, as at a power cut.
    From(u64),
    /// From this operation on, nothing can grow.
    FullFrom(u64),
}

#[derive(Default)]
struct State {
    contents: Vec<Contents>,
    names: BTreeMap<PathBuf, usize>,
    synced_names: BTreeMap<PathBuf, usize>,
    /// Each is atomic: a rename changes two names.
    unsynced_names: Vec<Vec<(PathBuf, Option<usize>)>>,
    folders: BTreeSet<PathBuf>,
    operations: u64,
    failure: Option<Failure>,
    sync_ignored_under: Option<PathBuf>,
}

#[derive(Default)]
struct Contents {
    current: Vec<u8>,
    synced: Vec<u8>,
}

struct SimulatedFile {
    disk: SimulatedDisk,
    path: PathBuf,
    contents: usize,
}

impl SimulatedDisk {
    pub fn operations(&self) -> u64 {
        self.0.lock().operations
    }

    pub fn set_failure(&self, failure: Option<Failure>) {
        self.0.lock().failure = failure;
    }

    /// Makes file syncs under `folder` do nothing, to show that a test can notice.
    pub fn ignore_syncs_under(&self, folder: &Path) {
        self.0.lock().sync_ignored_under = Some(folder.to_owned());
    }

    /// Every file and its present contents.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let state = self.0.lock();
        state.names.iter().map(|(path, &index)| (path.clone(), state.contents[index].current.clone())).collect()
    }

    /// A new disk with all that was synced, and a seeded choice of the sectors and names that were not.
    pub fn after_power_cut(&self, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let state = self.0.lock();
        let mut names = state.synced_names.clone();
        state.unsynced_names.iter().filter(|_| random.bool()).for_each(|change| apply(&mut names, change));
        let contents = state.contents.iter().map(|contents| contents.torn(&mut random));
        Self(Arc::new(Mutex::new(State {
            contents: contents.map(|bytes| Contents { current: bytes.clone(), synced: bytes }).collect(),
            synced_names: names.clone(),
            names,
            folders: state.folders.clone(),
            ..State::default()
        })))
    }

    fn file(&self, path: &Path, contents: usize) -> Arc<dyn File> {
        Arc::new(SimulatedFile { disk: self.clone(), path: path.to_owned(), contents })
    }
}

fn apply(names: &mut BTreeMap<PathBuf, usize>, change: &[(PathBuf, Option<usize>)]) {
    for (path, contents) in change {
        match contents {
            Some(contents) => names.insert(path.clone(), *contents),
            None => names.remove(path),
        };
    }
}

impl Contents {
    fn torn(&self, random: &mut fastrand::Rng) -> Vec<u8> {
        let (old, new) = (&self.synced, &self.current);
        match random.u8(..4) {
            0 => return old.clone(),
            1 => return new.clone(),
            _ => {}
        }
        let mut bytes = old.clone();
        bytes.resize(random.usize(old.len().min(new.len())..=old.len().max(new.len())), 0);
        for (sector, written) in bytes.chunks_mut(SECTOR_BYTES).zip(new.chunks(SECTOR_BYTES)) {
            let length = sector.len().min(written.len());
            if random.u8(..4) > 0 {
                sector[..length].copy_from_slice(&written[..length]);
            }
        }
        bytes
    }
}

impl State {
    fn step(&mut self, action: &'static str, path: &Path) -> DiskResult<()> {
        let step = self.operations;
        self.operations += 1;
        let grows = matches!(action, "write" | "create");
        let kind = match self.failure {
            Some(Failure::Once(at)) if step == at => io::ErrorKind::Other,
            Some(Failure::From(at)) if step >= at => io::ErrorKind::Other,
            Some(Failure::FullFrom(at)) if step >= at && grows => io::ErrorKind::StorageFull,
            _ => return Ok(()),
        };
        Err(DiskError::of(action, path)(kind.into()))
    }

    fn change_names(&mut self, change: Vec<(PathBuf, Option<usize>)>) {
        apply(&mut self.names, &change);
        self.unsynced_names.push(change);
    }

    fn find(&self, action: &'static str, path: &Path) -> DiskResult<usize> {
        self.names.get(path).copied().ok_or_else(|| DiskError::of(action, path)(io::ErrorKind::NotFound.into()))
    }
}

impl Disk for SimulatedDisk {
    fn open(&self, path: &Path, _: Access) -> DiskResult<Option<Arc<dyn File>>> {
        Ok(self.0.lock().names.get(path).map(|&contents| self.file(path, contents)))
    }

    fn create(&self, path: &Path) -> DiskResult<Arc<dyn File>> {
        let mut state = self.0.lock();
        state.step("create", path)?;
        if !path.parent().is_some_and(|folder| state.folders.contains(folder)) {
            return Err(DiskError::of("create", path)(io::ErrorKind::NotFound.into()));
        }
        if let Some(&contents) = state.names.get(path) {
            state.contents[contents].current.clear();
            return Ok(self.file(path, contents));
        }
        let contents = state.contents.len();
        state.contents.push(Contents::default());
        state.change_names(vec![(path.to_owned(), Some(contents))]);
        Ok(self.file(path, contents))
    }

    fn create_folder(&self, path: &Path) -> DiskResult<()> {
        let mut state = self.0.lock();
        if !state.folders.contains(path) {
            state.step("create", path)?;
            state.folders.extend(path.ancestors().map(Path::to_owned));
        }
        Ok(())
    }

    fn list(&self, folder: &Path) -> DiskResult<Vec<String>> {
        let state = self.0.lock();
        let inside = state.names.keys().chain(&state.folders).filter(|path| path.parent() == Some(folder));
        let names: BTreeSet<_> = inside.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect();
        Ok(names.into_iter().collect())
    }

    fn rename(&self, from: &Path, to: &Path) -> DiskResult<()> {
        let mut state = self.0.lock();
        state.step("rename", from)?;
        let contents = state.find("rename", from)?;
        state.change_names(vec![(to.to_owned(), Some(contents)), (from.to_owned(), None)]);
        Ok(())
    }

    fn link(&self, from: &Path, to: &Path) -> DiskResult<()> {
        let mut state = self.0.lock();
        state.step("link", from)?;
        let contents = state.find("link", from)?;
        state.change_names(vec![(to.to_owned(), Some(contents))]);
        Ok(())
    }

    fn remove(&self, path: &Path) -> DiskResult<()> {
        let mut state = self.0.lock();
        state.step("remove", path)?;
        state.change_names(vec![(path.to_owned(), None)]);
        Ok(())
    }

    fn sync_folder(&self, path: &Path) -> DiskResult<()> {
        let mut state = self.0.lock();
        state.step("sync", path)?;
        let State { unsynced_names, synced_names, .. } = &mut *state;
        for change in unsynced_names.extract_if(.., |change| change[0].0.parent() == Some(path)) {
            apply(synced_names, &change);
        }
        Ok(())
    }
}

impl File for SimulatedFile {
    fn size(&self) -> DiskResult<u64> {
        Ok(self.disk.0.lock().contents[self.contents].current.len() as u64)
    }

    fn read_at(&self, offset: u64, length: usize) -> DiskResult<Vec<u8>> {
        let state = self.disk.0.lock();
        let rest = state.contents[self.contents].current.get(offset as usize..).unwrap_or_default();
        Ok(rest[..length.min(rest.len())].to_vec())
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> DiskResult<()> {
        let mut state = self.disk.0.lock();
        let outcome = state.step("write", &self.path);
        // A failed write may have got some way.
        let written = if outcome.is_ok() { bytes } else { &bytes[..bytes.len() / 2] };
        let (start, end) = (offset as usize, offset as usize + written.len());
        let current = &mut state.contents[self.contents].current;
        current.resize(current.len().max(end), 0);
        current[start..end].copy_from_slice(written);
        outcome
    }

    fn truncate(&self, size: u64) -> DiskResult<()> {
        let mut state = self.disk.0.lock();
        state.step("truncate", &self.path)?;
        state.contents[self.contents].current.resize(size as usize, 0);
        Ok(())
    }

    fn sync(&self) -> DiskResult<()> {
        let mut state = self.disk.0.lock();
        state.step("sync", &self.path)?;
        if !state.sync_ignored_under.as_ref().is_some_and(|folder| self.path.starts_with(folder)) {
            let contents = &mut state.contents[self.contents];
            contents.synced.clone_from(&contents.current);
        }
        Ok(())
    }
}
