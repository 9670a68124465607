//! How does a view change a few of many values, and destroy what they were, at a cost that follows the change?
//!
//! The map is a copy-on-write tree of two levels, in which a parent holds its children's keys:
//!
//! ```text
//! the folder's table ─► directory ─► leaves: keys in order, with their small values ─► large values
//! ```
//!
//! Changing a value writes it, its leaf and the directory anew, each under a fresh key. Once the folder's table is
//! committed, nothing leads to the old directory's key, nor so to the old leaf's or the old value's. Every commit is
//! thus a scrub of all that it replaced.

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    ops::ControlFlow::{self, Continue},
    sync::{Arc, OnceLock},
};

use parking_lot::Mutex;
use prost::{Message, bytes::Bytes};

use super::{
    Heartbeat, SealedFolder,
    packs::{Extent, Object, OpenPacks, Packs, Usage},
};
use crate::stream::damaged;

const DIRECTORY: &str = "directory";
/// A larger value is an object of its own.
const INLINE_BYTES_MAX: usize = 1 << 10;
/// A leaf is split when it has twice this.
const LEAF_BYTES: usize = 4 << 10;

#[derive(Message)]
struct Directory {
    /// Each has the first key of its leaf.
    #[prost(message, repeated, tag = 1)]
    leaves: Vec<Entry>,
    #[prost(btree_map = "uint32, message", tag = 2)]
    packs: BTreeMap<u32, Usage>,
}

#[derive(Message)]
struct Leaf {
    #[prost(message, repeated, tag = 1)]
    entries: Vec<Entry>,
}

#[derive(Clone, PartialEq, Message)]
struct Entry {
    #[prost(bytes = "bytes", tag = 1)]
    key: Bytes,
    #[prost(bytes = "bytes", tag = 2)]
    inline: Bytes,
    /// In place of `inline`.
    #[prost(message, optional, boxed, tag = 3)]
    extent: Option<Box<Extent>>,
}

/// The map as it was at one flush, whatever is done to it later.
#[derive(Clone)]
pub struct MapReader(Arc<Snapshot>);

struct Snapshot {
    /// Each with its entries, once a look-up has read them.
    leaves: Vec<(Entry, OnceLock<Vec<Entry>>)>,
    packs: OpenPacks,
    heartbeat: Heartbeat,
}

impl MapReader {
    fn new(leaves: Vec<Entry>, packs: &Packs, heartbeat: &Heartbeat) -> Self {
        let leaves = leaves.into_iter().map(|leaf| (leaf, OnceLock::new())).collect();
        Self(Arc::new(Snapshot { leaves, packs: packs.open.clone(), heartbeat: heartbeat.clone() }))
    }

    pub fn get(&self, key: &[u8]) -> io::Result<Option<Bytes>> {
        let Some((leaf, cached)) = self.0.leaves.get(self.place_of(key)) else { return Ok(None) };
        let entries = match cached.get() {
            Some(entries) => entries,
            None => self.read_leaf(leaf).map(|entries| cached.get_or_init(|| entries))?,
        };
        entries.binary_search_by(|entry| entry.key[..].cmp(key)).ok().map(|at| self.value(&entries[at])).transpose()
    }

    /// Shows `visit` the rest of each key that begins with `prefix`, and its value, in order.
    pub fn scan(&self, prefix: &[u8], mut visit: impl FnMut(&[u8], Bytes) -> ControlFlow<()>) -> io::Result<()> {
        self.each_entry(prefix, |entry| Ok(visit(&entry.key[prefix.len()..], self.value(entry)?)))
    }

    fn each_entry(
        &self,
        prefix: &[u8],
        mut visit: impl FnMut(&Entry) -> io::Result<ControlFlow<()>>,
    ) -> io::Result<()> {
        let leaves = self.0.leaves[self.place_of(prefix)..].iter().map(|(leaf, _)| leaf);
        for leaf in leaves.take_while(|leaf| leaf.key[..] < *prefix || leaf.key.starts_with(prefix)) {
            for entry in self.read_leaf(leaf)?.iter().filter(|entry| entry.key.starts_with(prefix)) {
                if visit(entry)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Of the leaf in which the key belongs.
    fn place_of(&self, key: &[u8]) -> usize {
        self.0.leaves.partition_point(|(leaf, _)| leaf.key[..] <= *key).saturating_sub(1)
    }

    fn read_leaf(&self, leaf: &Entry) -> io::Result<Vec<Entry>> {
        Ok(Leaf::decode(self.value(leaf)?).map_err(|_| damaged())?.entries)
    }

    fn value(&self, entry: &Entry) -> io::Result<Bytes> {
        let Some(extent) = &entry.extent else { return Ok(entry.inline.clone()) };
        self.0.heartbeat.beat();
        self.0.packs.read(extent)
    }
}

/// A folder has at most one. Threads may put side by side, and nothing that they put can be read before `flush`.
/// After an error, open it again.
pub struct SealedMap {
    folder: SealedFolder,
    reader: MapReader,
    packs: Mutex<Packs>,
    /// `None` removes the key.
    pending: Mutex<BTreeMap<Bytes, Option<Entry>>>,
    is_committed: bool,
}

impl SealedMap {
    pub fn open(folder: &SealedFolder) -> io::Result<Self> {
        let directory = Directory::decode(Bytes::from(folder.read(DIRECTORY)?.unwrap_or_default()));
        let Directory { leaves, packs } = directory.map_err(|_| damaged())?;
        let packs = Packs::open(folder, packs)?;
        let reader = MapReader::new(leaves, &packs, folder.heartbeat());
        Ok(Self { folder: folder.clone(), reader, packs: packs.into(), pending: Mutex::default(), is_committed: true })
    }

    pub fn reader(&self) -> &MapReader {
        &self.reader
    }

    pub fn put(&self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.put_as(key, value, false)
    }

    /// As `put`, for a value that is worth compressing.
    pub fn put_text(&self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.put_as(key, value, true)
    }

    pub fn remove(&self, key: &[u8]) {
        self.pend(Bytes::copy_from_slice(key), None);
    }

    /// Of what is flushed.
    pub fn remove_all(&self, prefix: &[u8]) -> io::Result<()> {
        self.reader.each_entry(prefix, |entry| {
            self.remove(&entry.key);
            Ok(Continue(()))
        })
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.rewrite(&BTreeSet::new())
    }

    /// Commits the folder, and with it every change to the map.
    pub fn commit(&mut self) -> io::Result<()> {
        self.flush()?;
        if !self.is_committed {
            let sparse = self.packs.get_mut().close_sparse()?;
            self.rewrite(&sparse)?;
            let packs = self.packs.get_mut();
            packs.sync()?;
            let leaves = Vec::from_iter(self.reader.0.leaves.iter().map(|(leaf, _)| leaf.clone()));
            let directory = Directory { leaves, packs: packs.usage.clone() };
            self.folder.write(DIRECTORY, &directory.encode_to_vec())?;
            self.reader = MapReader::new(directory.leaves, packs, self.folder.heartbeat());
        }
        self.folder.commit()?;
        self.is_committed = true;
        self.packs.get_mut().remove_unused()
    }

    fn put_as(&self, key: &[u8], value: &[u8], is_compressed: bool) -> io::Result<()> {
        let mut entry = Entry { key: Bytes::copy_from_slice(key), ..Entry::default() };
        if value.len() <= INLINE_BYTES_MAX {
            entry.inline = Bytes::copy_from_slice(value);
        } else {
            let object = Object::seal(value, is_compressed);
            entry.extent = Some(self.packs.lock().append(object)?.into());
        }
        self.pend(entry.key.clone(), Some(entry));
        Ok(())
    }

    fn pend(&self, key: Bytes, entry: Option<Entry>) {
        self.folder.heartbeat().beat();
        let former = self.pending.lock().insert(key, entry);
        former.flatten().and_then(|former| former.extent).iter().for_each(|extent| self.packs.lock().release(extent));
    }

    /// Writes anew each leaf that a pending change touches, and moves whatever lives in the packs that are `emptied`.
    fn rewrite(&mut self, emptied: &BTreeSet<u32>) -> io::Result<()> {
        if self.pending.get_mut().is_empty() && emptied.is_empty() {
            return Ok(());
        }
        self.is_committed = false;
        let mut changes = std::mem::take(self.pending.get_mut()).into_iter().peekable();
        let (old, packs, mut leaves) = (&self.reader, self.packs.get_mut(), Vec::new());
        let must_move = |entry: &Entry| entry.extent.as_ref().is_some_and(|extent| emptied.contains(&extent.pack));
        for place in 0..old.0.leaves.len().max(1) {
            let (leaf, end) = (old.0.leaves.get(place), old.0.leaves.get(place + 1).map(|(next, _)| &next.key));
            let is_here = |(key, _): &(Bytes, _)| end.is_none_or(|end| key < end);
            let is_changed = changes.peek().is_some_and(is_here);
            let mut entries = match leaf.filter(|_| is_changed || !emptied.is_empty()) {
                Some((leaf, cached)) => cached.get().cloned().map_or_else(|| old.read_leaf(leaf), Ok)?,
                None => Vec::new(),
            };
            let leaf = leaf.map(|(leaf, _)| leaf);
            if !is_changed && !entries.iter().chain(leaf).any(must_move) {
                leaves.extend(leaf.cloned());
                continue;
            }
            leaf.iter().flat_map(|leaf| &leaf.extent).for_each(|extent| packs.release(extent));
            for extent in entries.iter_mut().filter(|entry| must_move(entry)).flat_map(|entry| &mut entry.extent) {
                packs.release(extent);
                **extent = packs.append(old.0.packs.object(extent)?)?;
            }
            let entries = merge(entries, std::iter::from_fn(|| changes.next_if(is_here)), packs);
            write_leaves(entries, packs, &mut leaves)?;
            old.0.heartbeat.beat();
        }
        packs.flush()?;
        self.reader = MapReader::new(leaves, packs, self.folder.heartbeat());
        Ok(())
    }
}

fn merge(old: Vec<Entry>, changes: impl Iterator<Item = (Bytes, Option<Entry>)>, packs: &mut Packs) -> Vec<Entry> {
    let (mut merged, mut old) = (Vec::with_capacity(old.len() + 1), old.into_iter().peekable());
    for (key, entry) in changes {
        merged.extend(std::iter::from_fn(|| old.next_if(|other| other.key < key)));
        old.next_if(|other| other.key == key).and_then(|other| other.extent).iter().for_each(|it| packs.release(it));
        merged.extend(entry);
    }
    merged.extend(old);
    merged
}

fn write_leaves(entries: Vec<Entry>, packs: &mut Packs, leaves: &mut Vec<Entry>) -> io::Result<()> {
    let mut left: usize = entries.iter().map(Entry::encoded_len).sum();
    let (mut leaf, mut bytes) = (Leaf::default(), 0);
    for entry in entries {
        (bytes, left) = (bytes + entry.encoded_len(), left - entry.encoded_len());
        leaf.entries.push(entry);
        if left == 0 || (bytes >= LEAF_BYTES && left >= LEAF_BYTES) {
            let extent = Some(packs.append(Object::seal(&leaf.encode_to_vec(), false))?.into());
            // A copy, or the directory would keep the whole leaf in memory.
            leaves.push(Entry { key: Bytes::copy_from_slice(&leaf.entries[0].key), extent, ..Entry::default() });
            leaf.entries.clear();
            bytes = 0;
        }
    }
    Ok(())
}
