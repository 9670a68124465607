//! What is left when the power goes?
//!
//! A disk in memory that remembers what was synced. Killing a process leaves the page cache intact, so only this
//! can show a missing sync.

mod contents;

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use contents::Contents;
use parking_lot::{Mutex, MutexGuard};

use crate::{Access, Disk, DiskError, DiskResult, File};

#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

/// How the disk misbehaves, counting only operations that change it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    /// This operation fails, and the next works. If it is a file's sync, no later sync makes up for it.
    Once(u64),
    /// This operation and all later ones fail, as when the process dies.
    From(u64),
    /// From this operation on, nothing can grow.
    FullFrom(u64),
}

/// Syncs that do nothing, to show that a test can notice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IgnoredSyncs {
    OfFilesIn(PathBuf),
    OfFolder(PathBuf),
}

type Names = BTreeMap<Arc<Path>, usize>;
type Observer = Arc<dyn Fn(&SimulatedDisk) + Send + Sync>;

#[derive(Clone, Default)]
struct State {
    contents: Vec<Contents>,
    names: Names,
    synced_names: Names,
    unsynced_names: Vec<NameChange>,
    folders: BTreeSet<Arc<Path>>,
    operations: u64,
    failure: Option<Failure>,
    ignored: Option<IgnoredSyncs>,
    observer: Option<Observer>,
}

/// Atomic: a rename changes two names.
#[derive(Clone)]
struct NameChange {
    /// Syncing it makes the change durable.
    folder: PathBuf,
    names: Vec<(Arc<Path>, Option<usize>)>,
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

    pub fn ignore(&self, syncs: IgnoredSyncs) {
        self.0.lock().ignored = Some(syncs);
    }

    /// Calls `observer` just before each operation that changes the disk.
    pub fn observe(&self, observer: impl Fn(&Self) + Send + Sync + 'static) {
        self.0.lock().observer = Some(Arc::new(observer));
    }

    /// Every file and its present contents.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let state = self.0.lock();
        state.names.iter().map(|(path, &index)| (path.to_path_buf(), state.contents[index].current.to_vec())).collect()
    }

    /// A healthy disk in the same state, down to what is not synced yet.
    pub fn copy(&self) -> Self {
        Self(Arc::new(Mutex::new(State { failure: None, ignored: None, observer: None, ..self.0.lock().clone() })))
    }

    /// A new disk with all that was synced, and a seeded choice of the sectors and names that were not.
    pub fn after_power_cut(&self, seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let state = self.0.lock();
        let (mut names, mut folders) = (state.synced_names.clone(), state.folders.clone());
        state.unsynced_names.iter().filter(|_| random.bool()).for_each(|change| change.apply(&mut names));
        let (mut contents, mut renumbered) = (Vec::new(), BTreeMap::new());
        for (path, index) in &mut names {
            *index = *renumbered.entry(*index).or_insert_with(|| {
                contents.push(state.contents[*index].torn(&mut random));
                contents.len() - 1
            });
            // A folder whose removal was lost.
            for folder in path.ancestors().skip(1) {
                if folders.contains(folder) {
                    break;
                }
                folders.insert(folder.into());
            }
        }
        Self(Arc::new(Mutex::new(State { contents, synced_names: names.clone(), names, folders, ..State::default() })))
    }

    fn file(&self, path: &Path, contents: usize) -> Arc<dyn File> {
        Arc::new(SimulatedFile { disk: self.clone(), path: path.to_owned(), contents })
    }

    fn about_to_change(&self) -> MutexGuard<'_, State> {
        let observer = self.0.lock().observer.clone();
        observer.iter().for_each(|observer| observer(self));
        self.0.lock()
    }
}

impl NameChange {
    fn apply(&self, names: &mut Names) {
        for (path, contents) in &self.names {
            match contents {
                Some(contents) => names.insert(path.clone(), *contents),
                None => names.remove(path),
            };
        }
    }
}

fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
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

    fn change_names(&mut self, folder: &Path, names: &[(&Path, Option<usize>)]) {
        let names = names.iter().map(|&(path, contents)| (path.into(), contents)).collect();
        let change = NameChange { folder: folder.into(), names };
        change.apply(&mut self.names);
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
        let mut state = self.about_to_change();
        state.step("create", path)?;
        if !state.folders.contains(parent(path)) {
            return Err(DiskError::of("create", path)(io::ErrorKind::NotFound.into()));
        }
        if let Some(&contents) = state.names.get(path) {
            state.contents[contents].truncate(0);
            return Ok(self.file(path, contents));
        }
        let contents = state.contents.len();
        state.contents.push(Contents::default());
        state.change_names(parent(path), &[(path, Some(contents))]);
        Ok(self.file(path, contents))
    }

    fn create_folder(&self, path: &Path) -> DiskResult<()> {
        if !self.0.lock().folders.contains(path) {
            let mut state = self.about_to_change();
            state.step("create", path)?;
            state.folders.extend(path.ancestors().map(Arc::from));
        }
        Ok(())
    }

    fn list(&self, folder: &Path) -> DiskResult<Vec<String>> {
        let (state, start) = (self.0.lock(), Arc::<Path>::from(folder));
        let is_under = |path: &&Arc<Path>| path.starts_with(folder);
        let files = state.names.range(start.clone()..).map(|(path, _)| path).take_while(is_under);
        let under = files.chain(state.folders.range(start..).take_while(is_under));
        let inside = under.filter(|path| path.parent() == Some(folder));
        let names: BTreeSet<_> = inside.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect();
        Ok(names.into_iter().collect())
    }

    fn rename(&self, from: &Path, to: &Path) -> DiskResult<()> {
        let mut state = self.about_to_change();
        state.step("rename", from)?;
        let contents = state.find("rename", from)?;
        state.change_names(parent(to), &[(to, Some(contents)), (from, None)]);
        Ok(())
    }

    fn link(&self, from: &Path, to: &Path) -> DiskResult<()> {
        let mut state = self.about_to_change();
        state.step("link", from)?;
        let contents = state.find("link", from)?;
        state.change_names(parent(to), &[(to, Some(contents))]);
        Ok(())
    }

    fn remove(&self, path: &Path) -> DiskResult<()> {
        let mut state = self.about_to_change();
        state.step("remove", path)?;
        state.change_names(parent(path), &[(path, None)]);
        Ok(())
    }

    fn remove_all(&self, path: &Path) -> DiskResult<()> {
        let mut state = self.about_to_change();
        state.step("remove", path)?;
        for change in state.unsynced_names.iter_mut().filter(|change| change.folder.starts_with(path)) {
            change.folder = parent(path).into();
        }
        let files: Vec<_> = state.names.keys().filter(|file| file.starts_with(path)).cloned().collect();
        files.iter().for_each(|file| state.change_names(parent(path), &[(file, None)]));
        state.folders.retain(|folder| !folder.starts_with(path));
        Ok(())
    }

    fn sync_folder(&self, path: &Path) -> DiskResult<()> {
        let mut state = self.about_to_change();
        state.step("sync", path)?;
        if !matches!(&state.ignored, Some(IgnoredSyncs::OfFolder(folder)) if folder == path) {
            let State { unsynced_names, synced_names, .. } = &mut *state;
            unsynced_names.extract_if(.., |change| change.folder == path).for_each(|change| change.apply(synced_names));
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
        let mut state = self.disk.about_to_change();
        let outcome = state.step("write", &self.path);
        let is_dead = matches!(state.failure, Some(Failure::From(at)) if state.operations > at + 1);
        // A failed write may have got some way.
        let written = if outcome.is_ok() { bytes } else { &bytes[..bytes.len() / 2] };
        if !is_dead {
            state.contents[self.contents].write(offset as usize, written);
        }
        outcome
    }

    fn truncate(&self, size: u64) -> DiskResult<()> {
        let mut state = self.disk.about_to_change();
        state.step("truncate", &self.path)?;
        state.contents[self.contents].truncate(size as usize);
        Ok(())
    }

    fn sync(&self) -> DiskResult<()> {
        let mut state = self.disk.about_to_change();
        let outcome = state.step("sync", &self.path);
        let is_ignored =
            matches!(&state.ignored, Some(IgnoredSyncs::OfFilesIn(folder)) if folder == parent(&self.path));
        match (&outcome, state.failure) {
            (Ok(()), _) if !is_ignored => state.contents[self.contents].sync(),
            (Err(_), Some(Failure::Once(_))) => state.contents[self.contents].fail_to_sync(),
            _ => {}
        }
        outcome
    }
}
