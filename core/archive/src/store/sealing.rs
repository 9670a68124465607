//! How does a purged message's row leave files that RocksDB rewrites only when it sees fit?
//!
//! Its key goes. Rows and timelines are sealed, under a key for each *run* of ids. A scrub gives the run a new key,
//! seals its values anew, and destroys the old key. That costs one run at any size of store, and is not put off by a
//! reader that is open, which has the old key in memory.

use std::{
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use annals_vault::{SealedFolder, Wrapper};
use parking_lot::{RwLock, RwLockReadGuard};
use prost::Message;

use super::{
    NAME, failed, filters,
    keys::{self, Key, last_number},
    pages,
    rows::decode,
    timelines,
};
use crate::{Error, Result};

/// Bounds what a purge seals anew.
pub(super) const IDS_PER_RUN: u64 = 4096;
const NOTE: &str = "runs";
/// Keys are made ahead, since storing them takes a sync.
const RUNS_MIN: usize = 16;

/// The run that a key's value is sealed with, if it is sealed.
pub(super) fn run_of(key: &[u8]) -> Option<u64> {
    let is_sealed = |table| matches!(table, keys::MESSAGE | keys::FILTER) || timelines::TABLES.contains(&table);
    is_sealed(*key.first()?).then(|| last_number(key) / IDS_PER_RUN)
}

/// Every key that a value of this run may have.
pub(super) fn keys_of(run: u64) -> impl Iterator<Item = Key> {
    let ids = move |step: u64| (run * IDS_PER_RUN..(run + 1) * IDS_PER_RUN).step_by(step as usize);
    let of_table = move |table| {
        let pages = ids(timelines::IDS_PER_PAGE).map(move |id| timelines::key_of(table, id));
        pages.chain([filters::key_of(table, run)])
    };
    ids(pages::IDS_PER_PAGE).map(pages::key_of).chain(timelines::TABLES.into_iter().flat_map(of_table))
}

/// RocksDB cannot compress what is sealed. Filters are read many at a time, and gain little.
fn is_packed(key: &[u8]) -> bool {
    key[0] != keys::FILTER
}

/// By run. Each has its keys end to end, the newest first: more than one only while it is being scrubbed.
#[derive(Clone, Message)]
struct Stored {
    #[prost(bytes, repeated, tag = 1)]
    runs: Vec<Vec<u8>>,
}

/// As of one moment.
pub(super) struct RunKeys {
    stored: Stored,
    /// Made on first use.
    ciphers: Vec<OnceLock<Vec<Wrapper>>>,
}

impl RunKeys {
    fn new(stored: Stored) -> Arc<Self> {
        Arc::new(Self { ciphers: stored.runs.iter().map(|_| OnceLock::new()).collect(), stored })
    }

    fn ciphers(&self, run: u64) -> &[Wrapper] {
        let make = || self.stored.runs[run as usize].as_chunks().0.iter().map(Wrapper::new).collect();
        self.ciphers.get(run as usize).map_or(&[], |ciphers| ciphers.get_or_init(make))
    }

    /// Appends to `out` what is stored for this value.
    pub fn seal(&self, run: u64, key: &[u8], value: &[u8], out: &mut Vec<u8>) {
        let packed = is_packed(key).then(|| lz4_flex::compress_prepend_size(value));
        let cipher = self.ciphers(run).first().expect("keys are made before their run begins");
        cipher.seal(key, packed.as_deref().unwrap_or(value), out);
    }

    /// Leaves the value in `out`.
    pub fn open(&self, run: u64, key: &[u8], sealed: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let length = self.ciphers(run).iter().find_map(|cipher| {
            sealed.clone_into(out);
            cipher.open(key, out).map(|value| value.len())
        });
        out.truncate(length.ok_or_else(|| failed("a row is damaged, or its key is lost"))?);
        if is_packed(key) {
            *out = lz4_flex::decompress_size_prepended(out).map_err(failed)?;
        }
        Ok(())
    }
}

/// Only whoever may write to the store changes it.
pub(super) struct RunKeyring {
    folder: SealedFolder,
    keys: RwLock<Arc<RunKeys>>,
}

impl RunKeyring {
    pub fn open(folder: SealedFolder) -> Result<Self> {
        Ok(Self { keys: RunKeys::new(decode(&folder.note(NOTE).unwrap_or_default())?).into(), folder })
    }

    /// They open whatever the store holds until the guard is dropped.
    pub fn keys(&self) -> RwLockReadGuard<'_, Arc<RunKeys>> {
        self.keys.read()
    }

    /// Whether every id below `end` has a key.
    pub fn covers(&self, end: u64) -> bool {
        self.keys().stored.runs.len() as u64 >= end.div_ceil(IDS_PER_RUN)
    }

    pub fn extend_to(&self, end: u64) -> Result<()> {
        if self.covers(end) {
            return Ok(());
        }
        let count = RUNS_MIN.max(2 * end.div_ceil(IDS_PER_RUN) as usize);
        self.change(|runs| runs.resize_with(count, || annals_vault::random::<32>().into()))
    }

    /// From now on these runs' values are sealed under new keys. The old ones still open.
    pub fn renew(&self, renewed: &BTreeSet<u64>) -> Result<()> {
        self.change_each(renewed, |keys| drop(keys.splice(..0, annals_vault::random::<32>())))
    }

    /// Once nothing that the store needs is sealed under them.
    pub fn destroy_old(&self, renewed: &BTreeSet<u64>) -> Result<()> {
        self.change_each(renewed, |keys| keys.truncate(32))
    }

    fn change_each(&self, wanted: &BTreeSet<u64>, change: impl Fn(&mut Vec<u8>)) -> Result<()> {
        self.change(|runs| (0..).zip(runs).filter(|(run, _)| wanted.contains(run)).for_each(|(_, keys)| change(keys)))
    }

    /// Durable before it is used.
    fn change(&self, change: impl FnOnce(&mut Vec<Vec<u8>>)) -> Result<()> {
        let mut stored = self.keys().stored.clone();
        change(&mut stored.runs);
        self.folder.set_note(NOTE, stored.encode_to_vec());
        self.folder.commit().map_err(Error::in_files_of(NAME))?;
        *self.keys.write() = RunKeys::new(stored);
        Ok(())
    }
}
