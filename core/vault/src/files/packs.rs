//! How are thousands of small objects kept without a file and a sync for each? End to end in a few files, *packs*.
//!
//! Each object has a key of its own, which only its extent holds. One that nothing points to any longer is therefore
//! dead where it lies, and packs are rewritten only to give room back.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::PathBuf,
    sync::Arc,
};

use annals_disk::{Access, File};
use prost::{Message, bytes::Bytes};
use ring::aead::Aad;

use super::SealedFolder;
use crate::{
    seal::{cipher, only_nonce},
    stream::damaged,
};

const ENDING: &str = ".pack";
/// A pack is closed by the first object that finds it this large.
const PACK_BYTES: u64 = 32 << 20;
const BUFFER_BYTES_MAX: usize = 1 << 20;
/// Less is not worth a pass over the map.
const DEAD_BYTES_MIN: u64 = 256 << 10;

/// Where an object lies, and what opens it.
#[derive(Clone, PartialEq, Message)]
pub(super) struct Extent {
    #[prost(uint32, tag = 1)]
    pub pack: u32,
    #[prost(uint64, tag = 2)]
    offset: u64,
    #[prost(uint64, tag = 3)]
    length: u64,
    #[prost(bytes = "bytes", tag = 4)]
    key: Bytes,
    #[prost(bool, tag = 5)]
    is_compressed: bool,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub(super) struct Usage {
    #[prost(uint64, tag = 1)]
    bytes: u64,
    #[prost(uint64, tag = 2)]
    dead_bytes: u64,
}

/// Sealed, and not yet in a pack.
pub(super) struct Object {
    bytes: Vec<u8>,
    key: Bytes,
    is_compressed: bool,
}

impl Object {
    pub fn seal(plain: &[u8], is_compressed: bool) -> Self {
        let mut bytes = if is_compressed { lz4_flex::compress_prepend_size(plain) } else { plain.to_vec() };
        let key = crate::random::<32>();
        cipher(&key).seal_in_place_append_tag(only_nonce(), Aad::empty(), &mut bytes).expect("an object is small");
        Self { bytes, key: Bytes::copy_from_slice(&key), is_compressed }
    }
}

/// Clones keep their packs readable after those are removed.
#[derive(Clone, Default)]
pub(super) struct OpenPacks(BTreeMap<u32, Arc<dyn File>>);

impl OpenPacks {
    pub fn object(&self, extent: &Extent) -> io::Result<Object> {
        let bytes = self.0.get(&extent.pack).ok_or_else(damaged)?.read_at(extent.offset, extent.length as usize)?;
        Ok(Object { bytes, key: extent.key.clone(), is_compressed: extent.is_compressed })
    }

    pub fn read(&self, extent: &Extent) -> io::Result<Bytes> {
        let Object { mut bytes, key, is_compressed } = self.object(extent)?;
        let opened =
            cipher(key[..].try_into().map_err(|_| damaged())?).open_in_place(only_nonce(), Aad::empty(), &mut bytes);
        let length = opened.map_err(|_| damaged())?.len();
        bytes.truncate(length);
        Ok(if is_compressed { lz4_flex::decompress_size_prepended(&bytes).map_err(|_| damaged())? } else { bytes }
            .into())
    }
}

pub(super) struct Packs {
    folder: SealedFolder,
    pub open: OpenPacks,
    /// The last is the one that grows. What a file has beyond its size here was never committed, and is written over.
    pub usage: BTreeMap<u32, Usage>,
    /// The end of the last pack, not written yet.
    buffer: Vec<u8>,
    unsynced: BTreeSet<u32>,
}

impl Packs {
    pub fn open(folder: &SealedFolder, usage: BTreeMap<u32, Usage>) -> io::Result<Self> {
        let (open, buffer, unsynced) = Default::default();
        let mut packs = Self { folder: folder.clone(), open, usage, buffer, unsynced };
        for &number in packs.usage.keys() {
            let (disk, path) = (&folder.0.disk, packs.path(number));
            // A view that cannot be written can still be read.
            let file = disk.open(&path, Access::Write).or_else(|_| disk.open(&path, Access::Read))?;
            packs.open.0.insert(number, file.ok_or_else(damaged)?);
        }
        Ok(packs)
    }

    /// It can be read after `flush`.
    pub fn append(&mut self, Object { bytes, key, is_compressed }: Object) -> io::Result<Extent> {
        if self.usage.last_key_value().is_none_or(|(_, usage)| usage.bytes >= PACK_BYTES) {
            self.roll()?;
        }
        let (&pack, usage) = self.usage.iter_mut().next_back().expect("just rolled");
        let extent = Extent { pack, offset: usage.bytes, length: bytes.len() as u64, key, is_compressed };
        usage.bytes += extent.length;
        self.buffer.extend(bytes);
        if self.buffer.len() >= BUFFER_BYTES_MAX {
            self.flush()?;
        }
        Ok(extent)
    }

    pub fn release(&mut self, extent: &Extent) {
        self.usage.entry(extent.pack).and_modify(|usage| usage.dead_bytes += extent.length);
    }

    pub fn flush(&mut self) -> io::Result<()> {
        if let Some((&last, usage)) = self.usage.last_key_value().filter(|_| !self.buffer.is_empty()) {
            self.open.0[&last].write_at(usage.bytes - self.buffer.len() as u64, &self.buffer)?;
            self.buffer.clear();
            self.unsynced.insert(last);
        }
        Ok(())
    }

    /// Those that are worth emptying: none, until a third of all that they hold is dead. No more goes into them.
    pub fn close_sparse(&mut self) -> io::Result<BTreeSet<u32>> {
        let dead: u64 = self.usage.values().map(|usage| usage.dead_bytes).sum();
        if dead < DEAD_BYTES_MIN || dead * 3 < self.usage.values().map(|usage| usage.bytes).sum() {
            return Ok(BTreeSet::new());
        }
        let sparse = self.usage.iter().filter(|(_, usage)| usage.dead_bytes * 3 >= usage.bytes);
        let sparse = sparse.map(|(&number, _)| number).collect();
        self.roll().map(|()| sparse)
    }

    /// Syncs what was appended, and forgets the closed packs in which nothing lives.
    pub fn sync(&mut self) -> io::Result<()> {
        self.flush()?;
        for number in std::mem::take(&mut self.unsynced) {
            self.folder.sync(&*self.open.0[&number])?;
            self.folder.heartbeat().beat();
        }
        let last = self.usage.keys().next_back().copied();
        self.usage.retain(|&number, usage| Some(number) == last || usage.dead_bytes < usage.bytes);
        self.open.0.retain(|number, _| self.usage.contains_key(number));
        Ok(())
    }

    /// Once a commit has disowned them.
    pub fn remove_unused(&self) -> io::Result<()> {
        let (disk, folder) = (&self.folder.0.disk, &self.folder.0.path);
        let numbers = disk.list(folder)?.into_iter().filter_map(|name| name.strip_suffix(ENDING)?.parse().ok());
        let mut unused = numbers.filter(|number| !self.usage.contains_key(number));
        Ok(unused.try_for_each(|number| disk.remove(&self.path(number)))?)
    }

    fn roll(&mut self) -> io::Result<()> {
        self.flush()?;
        let number = self.usage.keys().next_back().map_or(0, |last| last + 1);
        self.open.0.insert(number, self.folder.0.disk.create(&self.path(number))?);
        self.usage.insert(number, Usage::default());
        Ok(())
    }

    fn path(&self, number: u32) -> PathBuf {
        self.folder.0.path.join(format!("{number:06}{ENDING}"))
    }
}
