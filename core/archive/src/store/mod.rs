//! Which events make up each message, and what state is it in?
//!
//! The store is the first view, and the only one that reads the log. It holds ids, positions, times, states and
//! fingerprints. Text and names stay in the vault.

mod derived;
mod filters;
mod keys;
mod opened;
mod pages;
mod project;
mod registers;
mod rows;
mod sealing;
mod timelines;

use std::{
    collections::BTreeSet,
    path::Path,
    sync::{Arc, OnceLock},
};

use annals_proto::{MessageId, Position};
use annals_vault::SealedFolder;
pub(crate) use keys::{BY_AUTHOR, BY_CONVERSATION, BY_PARTY};
pub(crate) use registers::ImportRow;
use rocksdb::{
    BlockBasedOptions, BottommostLevelCompaction, Cache, CompactOptions, DB, DBCompactionStyle, DBCompressionType,
    LogLevel, Options, WriteBatch, WriteOptions,
};
pub(crate) use rows::Rows;
pub use rows::Touched;
use sealing::{IDS_PER_RUN, RunKeyring};

use crate::{
    Changes, Error, Result,
    event::{Events, Replay},
    parallel,
};

pub(crate) const NAME: &str = "store";
/// Its rows say which messages the present readers have not read.
pub(crate) const VERSION: u32 = 12 + annals_proto::READER_VERSION;

#[derive(Clone)]
pub(crate) struct Store {
    db: Arc<DB>,
    keyring: Arc<RunKeyring>,
    filters: Arc<filters::FilterCache>,
    /// For readers that were opened before a replay swapped this store out.
    successor: Arc<OnceLock<Store>>,
}

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::in_view(NAME)(cause)
}

fn options() -> Options {
    let mut table = BlockBasedOptions::default();
    table.set_bloom_filter(10.0, false);
    table.set_block_cache(&Cache::new_lru_cache(32 << 20));
    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_block_based_table_factory(&table);
    options.set_compression_type(DBCompressionType::Lz4);
    // Each command that writes leaves a small file. This style merges those without rewriting the large ones.
    options.set_compaction_style(DBCompactionStyle::Universal);
    options.set_level_zero_file_num_compaction_trigger(8);
    options.set_write_buffer_size(64 << 20);
    // Most lookups during an import are for an identity that is not there.
    options.set_memtable_prefix_bloom_ratio(0.02);
    options.set_memtable_whole_key_filtering(true);
    options.set_allow_concurrent_memtable_write(false);
    options.set_max_file_opening_threads(1);
    // Every command begins a manifest, and by default reserves 4 MiB for it.
    options.set_manifest_preallocation_size(16 << 10);
    options.set_log_level(LogLevel::Error);
    options.set_keep_log_file_num(1);
    options.set_stats_dump_period_sec(0);
    options.set_stats_persist_period_sec(0);
    options
}

/// The store's files, before they have been given their keys.
pub(crate) struct Database(DB);

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        DB::open(&options(), folder).map(Self).map_err(failed)
    }
}

/// What a store's files give to someone who has the keys that are left.
#[cfg(feature = "testing")]
#[derive(Default)]
pub struct Salvaged {
    /// RocksDB's keys, whether or not their values still open.
    pub names: BTreeSet<Vec<u8>>,
    pub rows: Vec<(MessageId, annals_proto::MessageRow)>,
}

/// Adds what these keys open in whatever table files the folder has.
#[cfg(feature = "testing")]
pub(crate) fn salvage(folder: &Path, files: SealedFolder, found: &mut Salvaged) -> Result<()> {
    // A repair insists on a manifest, though it need say nothing.
    std::fs::write(folder.join("MANIFEST-000001"), "").map_err(failed)?;
    DB::repair(&options(), folder).map_err(failed)?;
    let (keyring, mut page) = (RunKeyring::open(files)?, Vec::new());
    for entry in Database::open(folder)?.0.iterator(rocksdb::IteratorMode::Start) {
        let (key, sealed) = entry.map_err(failed)?;
        let run = sealing::run_of(&key).filter(|_| key[0] == keys::MESSAGE);
        if run.is_some_and(|run| keyring.keys().open(run, &key, &sealed, &mut page).is_ok()) {
            for row in pages::rows(&key, &page) {
                found.rows.push(row.and_then(|(id, row)| Ok((id, rows::decode(row)?)))?);
            }
        }
        found.names.insert(key.into());
    }
    Ok(())
}

impl Store {
    /// `files` are of the database's folder.
    pub fn new(Database(db): Database, files: SealedFolder) -> Result<Self> {
        let keyring = RunKeyring::open(files)?.into();
        let store = Self { db: db.into(), keyring, filters: Arc::default(), successor: Arc::default() };
        if store.keyring.covers(store.rows()?.totals.position) { Ok(store) } else { Err(failed("its keys are lost")) }
    }

    /// The store as it is now, whatever is written later.
    pub fn rows(&self) -> Result<Rows> {
        Rows::new(self.clone())
    }

    /// Writes skip RocksDB's own log, since ours can supply them again. This makes them durable.
    pub fn save(&self) -> Result<()> {
        self.db.flush().map_err(failed)
    }

    /// Leaves no key to any row that these messages have had. `alone` gives a guard that keeps other writes off.
    pub fn scrub<Guard>(&self, messages: &[MessageId], alone: impl Fn() -> Result<Guard>) -> Result<()> {
        let runs = BTreeSet::from_iter(messages.iter().map(|id| id.0 / IDS_PER_RUN));
        if runs.is_empty() {
            return self.save();
        }
        alone().and_then(|_alone| self.keyring.renew(&runs))?;
        runs.iter().try_for_each(|&run| alone().and_then(|_alone| self.reseal(run)))?;
        self.save()?;
        alone().and_then(|_alone| self.keyring.destroy_old(&runs))
    }

    /// Writes again every value that is sealed with this run.
    fn reseal(&self, run: u64) -> Result<()> {
        let (rows, mut batch, mut room) = (self.rows()?, WriteBatch::default(), Vec::new());
        for key in sealing::keys_of(run) {
            let value = rows.bytes(key)?;
            if !value.is_empty() {
                batch.put(key, rows.stored(key, &value, &mut room));
            }
        }
        self.write_batch(batch)
    }

    fn write_batch(&self, batch: WriteBatch) -> Result<()> {
        let mut options = WriteOptions::default();
        options.disable_wal(true);
        self.db.write_opt(batch, &options).map_err(failed)
    }

    /// Gives back the room of what was overwritten or deleted.
    pub fn compact(&self) -> Result<()> {
        let mut whole = CompactOptions::default();
        whole.set_bottommost_level_compaction(BottommostLevelCompaction::Force);
        self.db.compact_range_opt(None::<&[u8]>, None::<&[u8]>, &whole);
        // A compaction's error shows only in the next write.
        self.save()
    }

    pub fn give_way_to(&self, successor: &Self) {
        let _ = self.successor.set(successor.clone());
    }

    fn newest(&self) -> &Self {
        std::iter::successors(Some(self), |store| store.successor.get()).last().unwrap_or(self)
    }

    /// Applies what the log has and the store lacks, showing each run's changes to `follow`.
    pub fn catch_up(&self, events: &Events, follow: &mut dyn FnMut(Changes) -> Result<()>) -> Result<()> {
        self.catch_up_to(events.storage.head().size(), events, follow)
    }

    /// As `catch_up`, for the events before `end`.
    pub fn catch_up_to(
        &self,
        end: Position,
        events: &Events,
        follow: &mut dyn FnMut(Changes) -> Result<()>,
    ) -> Result<()> {
        let at = self.rows()?.bookmark();
        let mut replay = Replay::new(events.clone(), at.position..end, at.last_header);
        parallel::pipe(
            end.saturating_sub(at.position) >= parallel::LONG_EVENTS_MIN,
            |give| std::iter::from_fn(|| replay.next_run().transpose()).try_for_each(|run| give(run?)),
            |(run, last_header)| follow(self.project(events, run, last_header)?),
        )
    }
}
