//! Where does a view keep what holds words? In sealed files, each under a random key of its own.
//!
//! A folder's *table* lists its files and their keys, and is itself sealed under the master key. Files are written
//! once, under names that say nothing. Writing and removing change only the table in memory, and `commit` replaces the
//! one on the disk. So a crash leaves the folder as it was at one commit, and the commit after a removal destroys the
//! file's key: whatever blocks the file leaves behind open only with what lingers of an old table, as a purged
//! payload's do with an old root.
//!
//! A *transient* folder's table never leaves memory, so its files die with the process.

mod map;
mod packs;

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use annals_disk::{Access, Disk, DiskError, StorageError};
pub use map::{MapReader, SealedMap};
use parking_lot::{Mutex, RwLock};
use prost::Message;
use zeroize::Zeroize;

use crate::{
    MasterKey, SealedFile,
    stream::{Sealing, damaged},
};

const TABLE: &str = "keys";
const PURPOSE: &str = "view";
const ENDING: &str = ".sealed";
const SCRATCH: &str = "scratch-";
/// A look-up in the text index opens at least one.
const CHUNK_BYTES: usize = 8 << 10;
/// A table takes milliseconds to write, unless its disk hangs.
const RESEAL_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Message)]
struct Table {
    #[prost(btree_map = "string, message", tag = 1)]
    files: BTreeMap<String, Listed>,
    #[prost(btree_map = "string, bytes", tag = 2)]
    notes: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
struct Listed {
    #[prost(fixed64, tag = 1)]
    number: u64,
    #[prost(bytes, tag = 2)]
    key: Vec<u8>,
}

impl std::fmt::Debug for Listed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.file_name())
    }
}

impl Listed {
    fn file_name(&self) -> String {
        format!("{:016x}{ENDING}", self.number)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.key.zeroize();
    }
}

/// What tables are sealed under.
#[derive(Clone)]
pub struct TableKey {
    master: MasterKey,
    /// Where the last master key lies during a rotation.
    keys: (Arc<dyn Disk>, PathBuf),
    /// Shared while a table is written, so that a rotation neither misses it nor puts an older one back.
    writing: Arc<RwLock<()>>,
}

fn as_io(error: StorageError) -> io::Error {
    if let StorageError::Disk(error) = error { error.into() } else { damaged() }
}

impl TableKey {
    pub fn new(master: MasterKey, disk: Arc<dyn Disk>, keys: &Path) -> Self {
        Self { master, keys: (disk, keys.into()), writing: Arc::default() }
    }

    /// Writes a folder's table anew under the master key as it is now. One that is damaged is removed.
    pub fn reseal(&self, disk: &dyn Disk, folder: &Path) -> io::Result<()> {
        let _alone = self.writing.try_write_for(RESEAL_PATIENCE).ok_or(io::ErrorKind::TimedOut)?;
        match self.read(disk, folder) {
            Ok(table) => table.map_or(Ok(()), |table| self.write(disk, folder, &table)),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => Ok(disk.remove(&folder.join(TABLE))?),
            Err(error) => Err(error),
        }
    }

    fn read(&self, disk: &dyn Disk, folder: &Path) -> io::Result<Option<Table>> {
        let predecessor = || self.master.predecessor(&*self.keys.0, &self.keys.1);
        self.master.read_beside(disk, &folder.join(TABLE), PURPOSE, predecessor).map_err(as_io)
    }

    fn write(&self, disk: &dyn Disk, folder: &Path, table: &Table) -> io::Result<()> {
        self.master.write(disk, &folder.join(TABLE), PURPOSE, table).map_err(as_io)
    }
}

/// When some work last got anywhere. By that, work that is long can be told from work that is stuck.
#[derive(Clone)]
pub struct Heartbeat(Arc<(Instant, AtomicU64)>);

impl Default for Heartbeat {
    fn default() -> Self {
        Self(Arc::new((Instant::now(), AtomicU64::new(0))))
    }
}

impl Heartbeat {
    pub fn beat(&self) {
        self.0.1.store(self.0.0.elapsed().as_millis() as u64, Relaxed);
    }

    pub fn silence(&self) -> Duration {
        self.0.0.elapsed().saturating_sub(Duration::from_millis(self.0.1.load(Relaxed)))
    }
}

/// Clones are the same folder. An error of the kind `InvalidData` means damage, and any other holds a `DiskError`.
#[derive(Clone)]
pub struct SealedFolder(Arc<Shared>);

struct Shared {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    /// `None` if it is transient.
    key: Option<TableKey>,
    heartbeat: Heartbeat,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    table: Table,
    /// Files that the table on the disk may still list.
    removed: Vec<PathBuf>,
    has_new_files: bool,
}

impl Drop for Shared {
    fn drop(&mut self) {
        if self.key.is_none() {
            let _ = self.disk.remove_all(&self.path);
        }
    }
}

impl SealedFolder {
    /// As it was last committed. Removes what was written since, and leaves alone any file that is not of its kind.
    pub fn open(disk: Arc<dyn Disk>, path: &Path, key: &TableKey, heartbeat: Heartbeat) -> io::Result<Self> {
        let table = key.read(&*disk, path)?.unwrap_or_default();
        let listed = BTreeSet::from_iter(table.files.values().map(Listed::file_name));
        let is_stray = |name: &String| (name.ends_with(ENDING) && !listed.contains(name)) || name.starts_with(SCRATCH);
        // No key opens them, so they do no harm if they stay.
        disk.list(path)?.into_iter().filter(is_stray).for_each(|name| drop(disk.remove_all(&path.join(name))));
        let state = Mutex::new(State { table, ..State::default() });
        Ok(Self(Arc::new(Shared { disk, path: path.into(), key: Some(key.clone()), heartbeat, state })))
    }

    /// A new folder in `parent`, which is removed when the last clone is dropped.
    pub fn transient(disk: Arc<dyn Disk>, parent: &Path) -> io::Result<Self> {
        let path = parent.join(format!("{SCRATCH}{}", crate::hex(&crate::random::<8>())));
        disk.create_folder(&path)?;
        Ok(Self(Arc::new(Shared { disk, path, key: None, heartbeat: Heartbeat::default(), state: Mutex::default() })))
    }

    /// A transient folder inside this one.
    pub fn scratch(&self) -> io::Result<Self> {
        Self::transient(self.0.disk.clone(), &self.0.path)
    }

    /// Every use of the folder beats it.
    pub fn heartbeat(&self) -> &Heartbeat {
        &self.0.heartbeat
    }

    /// The file takes its name, from any that had it, when the writer finishes.
    pub fn create(&self, name: &str) -> io::Result<SealedWriter> {
        let (key, number) = (crate::random::<32>(), u64::from_le_bytes(crate::random()));
        let listed = Listed { number, key: key.into() };
        let sealing = Sealing::new(&key, self.0.disk.create(&self.path_of(&listed))?, CHUNK_BYTES);
        Ok(SealedWriter { folder: self.clone(), name: name.into(), listed: Some(listed), sealing })
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut writer = self.create(name)?;
        writer.write_all(bytes)?;
        writer.finish()
    }

    pub fn open_file(&self, name: &str) -> io::Result<Option<SealedFile>> {
        self.0.heartbeat.beat();
        // Locked until the file is open, since a commit may remove it.
        let state = self.0.state.lock();
        let Some(listed) = state.table.files.get(name) else { return Ok(None) };
        let file = self.0.disk.open(&self.path_of(listed), Access::Read)?.ok_or_else(damaged)?;
        Ok(Some(SealedFile::open(listed.key[..].try_into().map_err(|_| damaged())?, file, CHUNK_BYTES)?))
    }

    pub fn read(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        self.open_file(name)?.map(|file| file.read(0..file.size())).transpose()
    }

    /// Sorted.
    pub fn names(&self) -> Vec<String> {
        self.0.state.lock().table.files.keys().cloned().collect()
    }

    /// Says whether there was such a file.
    pub fn remove(&self, name: &str) -> bool {
        self.list(name, None)
    }

    /// A small value that is kept in the table itself.
    pub fn note(&self, name: &str) -> Option<Vec<u8>> {
        self.0.state.lock().table.notes.get(name).cloned()
    }

    pub fn notes(&self) -> Vec<Vec<u8>> {
        self.0.state.lock().table.notes.values().cloned().collect()
    }

    pub fn set_note(&self, name: &str, value: Vec<u8>) {
        self.0.state.lock().table.notes.insert(name.into(), value);
    }

    /// Makes every change durable at once, and destroys the keys of what was removed or replaced.
    pub fn commit(&self) -> io::Result<()> {
        let Shared { disk, path, key, heartbeat, state } = &*self.0;
        let mut state = state.lock();
        if let Some(key) = key {
            if state.has_new_files {
                disk.sync_folder(path)?;
            }
            // Goes before a rotation that is still waiting, since the store's table is written during a commit.
            let _writing = key.writing.read_recursive();
            key.write(&**disk, path, &state.table)?;
        }
        heartbeat.beat();
        state.has_new_files = false;
        Ok(std::mem::take(&mut state.removed).iter().try_for_each(|path| disk.remove(path))?)
    }

    /// Whether a commit would give room back.
    pub fn has_removed_files(&self) -> bool {
        !self.0.state.lock().removed.is_empty()
    }

    /// Fails if any byte of any file has changed.
    pub fn check(&self) -> io::Result<()> {
        if let Some(key) = &self.0.key {
            key.read(&*self.0.disk, &self.0.path)?;
        }
        for name in self.names() {
            self.open_file(&name)?.map(|file| io::copy(&mut file.into_reader(), &mut io::sink())).transpose()?;
        }
        Ok(())
    }

    /// Takes over the files and notes of another folder on the same disk, which will not change again.
    pub fn adopt(&self, other: &Self) -> io::Result<()> {
        let theirs = other.0.state.lock();
        for (name, listed) in &theirs.table.files {
            self.0.disk.link(&other.path_of(listed), &self.path_of(listed))?;
            self.list(name, Some(listed.clone()));
        }
        self.0.state.lock().table.notes.clone_from(&theirs.table.notes);
        Ok(())
    }

    fn path_of(&self, listed: &Listed) -> PathBuf {
        self.0.path.join(listed.file_name())
    }

    /// Says whether another had the name.
    fn list(&self, name: &str, listed: Option<Listed>) -> bool {
        let mut state = self.0.state.lock();
        state.has_new_files |= listed.is_some();
        let former = match listed {
            Some(listed) => state.table.files.insert(name.into(), listed),
            None => state.table.files.remove(name),
        };
        state.removed.extend(former.as_ref().map(|former| self.path_of(former)));
        former.is_some()
    }

    /// What is transient need not survive a crash.
    fn sync(&self, file: &dyn annals_disk::File) -> Result<(), DiskError> {
        if self.0.key.is_some() { file.sync() } else { Ok(()) }
    }
}

/// Dropping it unfinished removes the file.
pub struct SealedWriter {
    folder: SealedFolder,
    name: String,
    listed: Option<Listed>,
    sealing: Sealing,
}

impl SealedWriter {
    /// Call it once.
    pub fn finish(&mut self) -> io::Result<()> {
        self.folder.sync(self.sealing.finish()?)?;
        self.folder.list(&self.name, Some(self.listed.take().expect("a file is finished once")));
        Ok(())
    }
}

impl Write for SealedWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.folder.0.heartbeat.beat();
        self.sealing.push(bytes)?;
        Ok(bytes.len())
    }

    /// Nothing can be read before `finish`.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for SealedWriter {
    fn drop(&mut self) {
        if let Some(listed) = &self.listed {
            let _ = self.folder.0.disk.remove(&self.folder.path_of(listed));
        }
    }
}
