//! Where are the chapters' notes kept? In one file each, beside the ledger, which has their hashes.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use annals_archive::Result;
use annals_disk::{Access, Disk, DiskError, RealDisk};
use parking_lot::Mutex;
use prost::Message;

use crate::{
    folder::sync_files,
    ledger::{Chapter, Shelved},
    notes::{Counts, PackedNotes},
    period::Period,
    short_hash,
};

pub(crate) struct Shelf {
    folder: PathBuf,
    unsynced: Mutex<BTreeSet<PathBuf>>,
}

fn name(conversation: u64, period: Period) -> String {
    format!("{conversation}{}", period.suffix())
}

impl Shelf {
    /// `home` is the view's own folder.
    pub fn open(home: &Path) -> Result<Self> {
        let folder = home.join("notes");
        RealDisk.create_folder(&folder)?;
        Ok(Self { folder, unsynced: Mutex::default() })
    }

    /// In place, since no ledger vouches for any file until `finish`.
    pub fn put(&self, conversation: u64, period: Period, counts: &Counts, notes: &PackedNotes) -> Result<Shelved> {
        let (path, mut bytes) = (self.folder.join(name(conversation, period)), counts.encode_to_vec());
        let counts_bytes = bytes.len();
        notes.encode(&mut bytes).expect("a Vec grows");
        fs::write(&path, &bytes).map_err(DiskError::of("write", &path))?;
        self.unsynced.lock().insert(path);
        let (counts, notes) = bytes.split_at(counts_bytes);
        Ok(Shelved {
            counts_bytes: counts.len() as u64,
            notes_bytes: notes.len() as u64,
            counts_hash: short_hash(counts),
            notes_hash: short_hash(notes),
        })
    }

    /// `None` if they are missing or damaged.
    pub fn counts(&self, conversation: u64, chapter: &Chapter) -> Result<Option<Counts>> {
        let Shelved { counts_bytes, counts_hash, .. } = chapter.shelved;
        self.part(&name(conversation, chapter.period), 0, counts_bytes, counts_hash)
    }

    /// As `counts`.
    pub fn notes(&self, conversation: u64, chapter: &Chapter) -> Result<Option<PackedNotes>> {
        let Shelved { counts_bytes, notes_bytes, notes_hash, .. } = chapter.shelved;
        self.part(&name(conversation, chapter.period), counts_bytes, notes_bytes, notes_hash)
    }

    fn part<T: Message + Default>(&self, name: &str, offset: u64, length: u64, hash: u64) -> Result<Option<T>> {
        let Some(file) = RealDisk.open(&self.folder.join(name), Access::Read)? else { return Ok(None) };
        let bytes = Some(file.read_at(offset, length as usize)?).filter(|bytes| short_hash(bytes) == hash);
        Ok(bytes.and_then(|bytes| T::decode(&bytes[..]).ok()))
    }

    /// Removes every file but those of `chapters`. Durable on return.
    pub fn finish(self, chapters: impl Iterator<Item = (u64, Period)>) -> Result<()> {
        let kept: BTreeSet<_> = chapters.map(|(conversation, period)| name(conversation, period)).collect();
        for stray in RealDisk.list(&self.folder)?.into_iter().filter(|name| !kept.contains(name)) {
            RealDisk.remove(&self.folder.join(stray))?;
        }
        sync_files(&self.folder, &self.unsynced.into_inner())?;
        Ok(RealDisk.sync_folder(&self.folder)?)
    }
}
