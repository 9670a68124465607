//! Where are attachments too large for a payload?
//!
//! Each is a sealed file named by its event's position, under a key that only that event's payload holds. It is
//! staged first, by whichever process reads the export, and linked into place by the commit.

use std::{
    collections::BTreeSet,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_disk::{Access, Disk, DiskError, Fault, StorageError};
use annals_proto::{Blob, Micros, Position};

use crate::{SealedFile, stream::Sealing};

const CHUNK_BYTES: usize = 256 << 10;
const POSITIONS_PER_FOLDER: u64 = 65_536;
/// Another process may still be about to commit a younger one. Its key was only ever in that process's memory.
const ABANDONED_AFTER: Micros = 24 * 3600 * 1_000_000;

/// Gives the plain bytes' hash and size, once they are durable. The inner error is `plain`'s.
fn seal(plain: &mut dyn Read, mut out: Sealing) -> Result<io::Result<(blake3::Hash, u64)>, DiskError> {
    let (mut hasher, mut bytes) = (blake3::Hasher::new(), Vec::with_capacity(CHUNK_BYTES));
    loop {
        bytes.clear();
        match plain.take(CHUNK_BYTES as u64).read_to_end(&mut bytes) {
            Ok(0) => return out.finish()?.sync().map(|()| Ok((hasher.finalize(), hasher.count()))),
            Ok(_) => out.push(&bytes)?,
            Err(error) => return Ok(Err(error)),
        }
        hasher.update(&bytes);
    }
}

/// Needs no key and no lock on the archive.
#[derive(Clone)]
pub struct Staging {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
}

impl Staging {
    pub fn new(disk: Arc<dyn Disk>, payloads: &Path) -> Self {
        Self { disk, folder: payloads.join("staging") }
    }

    /// Gives the sealed attachment and its plain size. The inner error is `bytes`'s.
    pub fn stage(&self, bytes: &mut dyn Read, now: Micros) -> Result<io::Result<(Blob, u64)>, DiskError> {
        let (key, staged) = (crate::random::<32>(), format!("{}-{}", now.max(0), crate::hex(&crate::random::<8>())));
        self.disk.create_folder(&self.folder)?;
        let file = self.disk.create(&self.folder.join(&staged))?;
        let sealed = seal(bytes, Sealing::new(&key, file, CHUNK_BYTES));
        if !matches!(sealed, Ok(Ok(_))) {
            self.discard(&staged)?;
        }
        Ok(sealed?.map(|(hash, size)| (Blob { key: key.into(), hash: hash.as_bytes().into(), staged }, size)))
    }

    /// Call it once the record is acknowledged, whether or not it was stored.
    pub fn discard(&self, staged: &str) -> Result<(), DiskError> {
        self.disk.remove(&self.path(staged)?)
    }

    pub fn holds(&self, staged: &str) -> bool {
        self.path(staged).and_then(|path| self.disk.open(&path, Access::Read)).is_ok_and(|file| file.is_some())
    }

    pub fn discard_abandoned(&self, now: Micros) -> Result<(), DiskError> {
        let made_at = |name: &str| name.split_once('-')?.0.parse::<Micros>().ok();
        let names = self.disk.list(&self.folder)?;
        let mut old =
            names.iter().filter(|name| made_at(name).is_some_and(|at| now.saturating_sub(at) > ABANDONED_AFTER));
        old.try_for_each(|name| self.disk.remove(&self.folder.join(name)))
    }

    /// An empty file, for an attachment that another node has sealed.
    pub fn receive(&self, staged: &str) -> Result<Arc<dyn annals_disk::File>, DiskError> {
        self.disk.create_folder(&self.folder)?;
        // An earlier try's file may have been linked into place, and must not be emptied.
        self.discard(staged)?;
        self.disk.create(&self.path(staged)?)
    }

    /// The name comes in a request, and must not lead elsewhere.
    pub fn path(&self, staged: &str) -> Result<PathBuf, DiskError> {
        let is_ours = !staged.is_empty() && staged.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
        is_ours
            .then(|| self.folder.join(staged))
            .ok_or_else(|| DiskError::of("find", &self.folder)(io::ErrorKind::InvalidFilename.into()))
    }
}

pub struct Attachments {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    staging: Staging,
}

impl Attachments {
    pub fn new(disk: Arc<dyn Disk>, payloads: &Path) -> Self {
        Self { staging: Staging::new(disk.clone(), payloads), folder: payloads.join("attachments"), disk }
    }

    /// Gives staged files their lasting names, by position and index among the event's attachments. Durable on return.
    pub fn adopt(&self, staged: &[(Position, usize, String)]) -> Result<(), DiskError> {
        let folders: BTreeSet<_> = staged.iter().map(|(position, ..)| self.folder_of(*position)).collect();
        folders.iter().try_for_each(|folder| self.disk.create_folder(folder))?;
        for (position, index, name) in staged {
            self.disk.link(&self.staging.path(name)?, &self.path(*position, *index))?;
        }
        folders.iter().try_for_each(|folder| self.disk.sync_folder(folder))
    }

    pub fn read(&self, position: Position, index: usize, blob: &Blob) -> Result<Box<dyn Read + Send>, StorageError> {
        let path = self.path(position, index);
        let missing = || Fault::at(position, "its attachment is missing").in_file(&path);
        let file = self.disk.open(&path, Access::Read)?.ok_or_else(missing)?;
        Ok(Box::new(
            SealedFile::open(blob.key[..].try_into().map_err(|_| missing())?, file, CHUNK_BYTES)?.into_reader(),
        ))
    }

    /// Removes the attachments of these events, which are sorted. Durable on return.
    pub fn remove(&self, positions: &[Position]) -> Result<(), DiskError> {
        let folders = BTreeSet::from_iter(positions.iter().map(|position| position / POSITIONS_PER_FOLDER));
        let existing = self.folders(0)?;
        let folders = folders.into_iter().map(|number| self.folder_of(number * POSITIONS_PER_FOLDER));
        let mut folders = folders.filter(|folder| existing.contains(folder));
        folders.try_for_each(|folder| self.remove_in(&folder, |position| positions.binary_search(&position).is_ok()))
    }

    /// Removes the attachments of the events from `from` on. Durable on return.
    pub fn drop_tail(&self, from: Position) -> Result<(), DiskError> {
        self.folders(from)?.iter().try_for_each(|folder| self.remove_in(folder, |position| position >= from))
    }

    /// The stored files of the events from `from` on.
    pub fn list(&self, from: Position) -> Result<Vec<(Position, PathBuf)>, DiskError> {
        let mut files = Vec::new();
        for folder in self.folders(from)? {
            files.extend(self.files_in(&folder)?.into_iter().filter(|(position, _)| *position >= from));
        }
        Ok(files)
    }

    fn remove_in(&self, folder: &Path, is_doomed: impl Fn(Position) -> bool) -> Result<(), DiskError> {
        let mut doomed = self.files_in(folder)?.into_iter().filter(|(position, _)| is_doomed(*position));
        doomed.try_for_each(|(_, path)| self.disk.remove(&path))?;
        // Even where nothing was left to remove: an earlier try may have removed it, and not got to its sync.
        self.disk.sync_folder(folder)
    }

    fn files_in(&self, folder: &Path) -> Result<Vec<(Position, PathBuf)>, DiskError> {
        let named = |name: String| Some((name.split_once('-')?.0.parse().ok()?, folder.join(&name)));
        Ok(self.disk.list(folder)?.into_iter().filter_map(named).collect())
    }

    fn folders(&self, from: Position) -> Result<Vec<PathBuf>, DiskError> {
        let is_wanted = |name: &String| name.parse::<u64>().is_ok_and(|number| number >= from / POSITIONS_PER_FOLDER);
        Ok(self.disk.list(&self.folder)?.into_iter().filter(is_wanted).map(|name| self.folder.join(name)).collect())
    }

    fn folder_of(&self, position: Position) -> PathBuf {
        self.folder.join(format!("{:06}", position / POSITIONS_PER_FOLDER))
    }

    fn path(&self, position: Position, index: usize) -> PathBuf {
        self.folder_of(position).join(format!("{position}-{index}"))
    }
}
