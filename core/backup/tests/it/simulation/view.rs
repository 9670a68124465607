//! A view that keeps every live text in sealed files on the simulated disk, twice: whole in a file, as the index does,
//! and one by one in a map, as the wiki does.

use std::ops::ControlFlow;
use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_archive::{
    Bookmark, Changes, Digest, Error, Placement, Projector, Purged, Reader, Result, SealedFolder, SealedMap, ViewKind,
};
use annals_disk::{Access, Disk, DiskResult, File, SimulatedDisk};
use annals_proto::State;

pub const NAME: &str = "texts";

pub struct TextsKind;

pub struct Texts {
    files: SealedFolder,
    map: SealedMap,
    saved: Bookmark,
    pub texts: BTreeMap<u64, String>,
}

impl ViewKind for TextsKind {
    fn name(&self) -> &'static str {
        NAME
    }

    fn version(&self) -> u32 {
        1
    }

    fn follows_closely(&self) -> bool {
        false
    }

    fn open(&self, files: SealedFolder, _: Placement) -> Result<Box<dyn Projector>> {
        let stored = files.read(NAME).map_err(failed)?.map(|json| serde_json::from_slice(&json).unwrap());
        let ((saved, texts), map) = (stored.unwrap_or_default(), SealedMap::open(&files).map_err(failed)?);
        Ok(Box::new(Texts { files, map, saved, texts }))
    }
}

fn failed(error: io::Error) -> Error {
    Error::in_files_of(NAME)(error)
}

impl Projector for Texts {
    fn saved(&self) -> Bookmark {
        self.saved
    }

    /// So it works only while its caller waits, and a seed gives one order of operations.
    fn is_settled(&self, _: &Reader) -> Result<bool> {
        Ok(true)
    }

    fn apply(&mut self, changes: &Changes) -> Result<()> {
        for id in changes.purged.iter().chain(changes.messages.iter().map(|message| &message.id)) {
            self.texts.remove(&id.0);
            self.map.remove(&id.0.to_be_bytes());
        }
        for message in changes.messages.iter().filter(|message| message.row.state() == State::Live) {
            self.texts.insert(message.id.0, message.text().to_owned());
            // Some are then too long for a leaf.
            let padded = format!("{:1$}", message.text(), message.id.0 as usize % 2 * 2000);
            self.map.put(&message.id.0.to_be_bytes(), padded.as_bytes()).map_err(failed)?;
        }
        Ok(())
    }

    fn save(&mut self, reader: &Reader) -> Result<()> {
        if self.saved != reader.bookmark() {
            self.saved = reader.bookmark();
            self.files.write(NAME, &serde_json::to_vec(&(self.saved, &self.texts)).unwrap()).map_err(failed)?;
            self.map.commit().map_err(failed)?;
        }
        Ok(())
    }

    fn scrub(&mut self, _: &Purged) -> Result<()> {
        self.files.commit().map_err(failed)
    }

    fn digest(&mut self) -> Result<Digest> {
        let mut values = Vec::new();
        let read = self.map.reader().scan(&[], |_, value| {
            values.push(value.to_vec());
            ControlFlow::Continue(())
        });
        read.map_err(failed)?;
        Ok(annals_log::hash(&serde_json::to_vec(&(values, &self.texts)).unwrap()))
    }
}

/// RocksDB cannot be put on the simulated disk, so each of the views' folders has a twin on the real one.
pub struct Twinned(pub SimulatedDisk);

impl Disk for Twinned {
    fn create_folder(&self, path: &Path) -> DiskResult<()> {
        self.0.create_folder(path).inspect(|()| fs::create_dir_all(path).unwrap())
    }

    fn remove_all(&self, path: &Path) -> DiskResult<()> {
        self.0.remove_all(path).inspect(|()| drop(fs::remove_dir_all(path)))
    }

    fn open(&self, path: &Path, access: Access) -> DiskResult<Option<Arc<dyn File>>> {
        self.0.open(path, access)
    }

    fn create(&self, path: &Path) -> DiskResult<Arc<dyn File>> {
        self.0.create(path)
    }

    fn list(&self, folder: &Path) -> DiskResult<Vec<String>> {
        self.0.list(folder)
    }

    fn rename(&self, from: &Path, to: &Path) -> DiskResult<()> {
        self.0.rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> DiskResult<()> {
        self.0.link(from, to)
    }

    fn remove(&self, path: &Path) -> DiskResult<()> {
        self.0.remove(path)
    }

    fn sync_folder(&self, path: &Path) -> DiskResult<()> {
        self.0.sync_folder(path)
    }
}

/// The real files under a folder. The store has no write-ahead log, so these are what it has synced.
#[derive(Default)]
pub struct RealFiles(Vec<(PathBuf, Option<Vec<u8>>)>);

impl RealFiles {
    pub fn under(folder: &Path) -> Self {
        let mut found = Self::default();
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if path.is_dir() {
                found.0.push((path.clone(), None));
                found.0.append(&mut Self::under(&path).0);
            } else if let Ok(bytes) = fs::read(&path) {
                found.0.push((path, Some(bytes)));
            }
        }
        found
    }

    pub fn put_back(&self, folder: &Path) {
        fs::remove_dir_all(folder).unwrap();
        fs::create_dir(folder).unwrap();
        for (path, bytes) in &self.0 {
            bytes.as_ref().map_or_else(|| fs::create_dir(path), |bytes| fs::write(path, bytes)).unwrap();
        }
    }
}
