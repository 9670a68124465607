//! How does Tantivy read and write sealed files?
//!
//! Its commit is the folder's: `meta.json` is a note in the folder's table, so the two change as one. Any part of a file
//! is opened without the rest, and the parts that were read last are kept in memory.

use std::{
    collections::HashMap,
    fmt,
    io::{self, BufWriter, Write},
    ops::Range,
    path::Path,
    sync::Arc,
};

use annals_archive::{SealedFile, SealedFolder, SealedWriter};
use lru::LruCache;
use parking_lot::Mutex;
use tantivy::{
    Directory, HasLen,
    directory::{
        AntiCallToken, DirectoryLock, FileHandle, Lock, OwnedBytes, TerminatingWrite, WatchCallback, WatchHandle,
        WritePtr,
        error::{DeleteError, LockError, OpenReadError, OpenWriteError},
    },
};

const META: &str = "meta.json";
/// Enough for a search to open each part once. Opening one again costs less than the fresh memory of a larger cache.
const CACHED_BYTES_MAX: usize = 4 << 20;
/// A longer part is a dictionary or a column, which its reader keeps.
const CACHED_PART_BYTES_MAX: usize = 256 << 10;

#[derive(Clone)]
pub struct SealedDirectory {
    pub(crate) files: SealedFolder,
    /// By name, so that each file is opened once.
    handles: Arc<Mutex<HashMap<String, Arc<Handle>>>>,
    cache: Arc<Mutex<Cache>>,
}

struct Cache {
    /// By the handle's number and the range.
    parts: LruCache<(u64, Range<u64>), OwnedBytes, foldhash::fast::RandomState>,
    bytes: usize,
    handles_opened: u64,
}

struct Handle {
    number: u64,
    file: SealedFile,
    files: SealedFolder,
    cache: Arc<Mutex<Cache>>,
}

struct Writer(SealedWriter);

fn name_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

impl SealedDirectory {
    pub fn new(files: SealedFolder) -> Self {
        let cache = Cache { parts: LruCache::unbounded_with_hasher(Default::default()), bytes: 0, handles_opened: 0 };
        Self { files, handles: Arc::default(), cache: Arc::new(cache.into()) }
    }

    /// Says whether there was such a file. Its key goes with the next commit.
    pub(crate) fn remove(&self, name: &str) -> bool {
        self.handles.lock().remove(name);
        self.files.remove(name)
    }

    /// So that the next read of each part is from the disk.
    pub(crate) fn drop_cache(&self) {
        self.handles.lock().clear();
        let mut cache = self.cache.lock();
        cache.parts.clear();
        cache.bytes = 0;
    }
}

impl Directory for SealedDirectory {
    fn get_file_handle(&self, path: &Path) -> Result<Arc<dyn FileHandle>, OpenReadError> {
        let (name, mut handles) = (name_of(path), self.handles.lock());
        if !handles.contains_key(&name) {
            let file = self.files.open_file(&name).map_err(|error| OpenReadError::wrap_io_error(error, path.into()))?;
            let file = file.ok_or_else(|| OpenReadError::FileDoesNotExist(path.into()))?;
            let mut cache = self.cache.lock();
            cache.handles_opened += 1;
            let handle =
                Handle { number: cache.handles_opened, file, files: self.files.clone(), cache: self.cache.clone() };
            handles.insert(name.clone(), Arc::new(handle));
        }
        Ok(handles[&name].clone())
    }

    fn delete(&self, path: &Path) -> Result<(), DeleteError> {
        self.remove(&name_of(path)).then_some(()).ok_or_else(|| DeleteError::FileDoesNotExist(path.into()))
    }

    fn exists(&self, path: &Path) -> Result<bool, OpenReadError> {
        let name = name_of(path);
        Ok(self.files.note(&name).is_some() || self.files.names().contains(&name))
    }

    fn open_write(&self, path: &Path) -> Result<WritePtr, OpenWriteError> {
        self.remove(&name_of(path));
        let writer =
            self.files.create(&name_of(path)).map_err(|error| OpenWriteError::wrap_io_error(error, path.into()))?;
        Ok(BufWriter::new(Box::new(Writer(writer))))
    }

    fn atomic_read(&self, path: &Path) -> Result<Vec<u8>, OpenReadError> {
        self.files.note(&name_of(path)).ok_or_else(|| OpenReadError::FileDoesNotExist(path.into()))
    }

    fn atomic_write(&self, path: &Path, data: &[u8]) -> io::Result<()> {
        self.files.set_note(&name_of(path), data.into());
        if path == Path::new(META) { self.files.commit() } else { Ok(()) }
    }

    /// A commit does that.
    fn sync_directory(&self) -> io::Result<()> {
        Ok(())
    }

    /// One thread at a time has the view, and it waits for all that it asks of Tantivy.
    fn acquire_lock(&self, _: &Lock) -> Result<DirectoryLock, LockError> {
        Ok(Box::new(()).into())
    }

    fn watch(&self, _: WatchCallback) -> tantivy::Result<WatchHandle> {
        Ok(WatchHandle::empty())
    }
}

impl FileHandle for Handle {
    fn read_bytes(&self, range: Range<usize>) -> io::Result<OwnedBytes> {
        if range.is_empty() {
            return Ok(OwnedBytes::empty());
        }
        let around = self.file.chunks_around(range.start as u64..range.end as u64);
        let (within, key) =
            (range.start - around.start as usize..range.end - around.start as usize, (self.number, around));
        if let Some(part) = self.cache.lock().parts.get(&key) {
            return Ok(part.slice(within));
        }
        self.files.heartbeat().beat();
        let part = OwnedBytes::new(self.file.read(key.1.clone())?);
        if part.len() <= CACHED_PART_BYTES_MAX {
            self.cache.lock().add(key, part.clone());
        }
        Ok(part.slice(within))
    }
}

impl Cache {
    fn add(&mut self, key: (u64, Range<u64>), part: OwnedBytes) {
        self.bytes += part.len();
        self.bytes -= self.parts.put(key, part).map_or(0, |same| same.len());
        while self.bytes > CACHED_BYTES_MAX {
            self.bytes -= self.parts.pop_lru().expect("it has that many bytes").1.len();
        }
    }
}

impl HasLen for Handle {
    fn len(&self) -> usize {
        self.file.size() as usize
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl TerminatingWrite for Writer {
    fn terminate_ref(&mut self, _: AntiCallToken) -> io::Result<()> {
        self.0.finish()
    }
}

impl fmt::Debug for SealedDirectory {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("SealedDirectory")
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "Handle({})", self.number)
    }
}
