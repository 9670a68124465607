//! Which events make up each message, and what state is it in?
//!
//! The store is the first view, and the only one that reads the log. It holds ids, positions, times, states and
//! fingerprints. Text and names stay in the vault.

mod derived;
mod keys;
mod pages;
mod project;
mod registers;
mod rows;
mod timelines;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

pub(crate) use keys::{BY_AUTHOR, BY_CONVERSATION, BY_PARTY};
pub(crate) use registers::ImportRow;
use rocksdb::{
    BlockBasedOptions, BottommostLevelCompaction, Cache, CompactOptions, DB, DBCompactionStyle, DBCompressionType,
    LogLevel, Options, properties::LIVE_SST_FILES_SIZE,
};
pub(crate) use rows::Rows;

use crate::{
    Changes, Error, Result,
    event::{Events, Replay},
    parallel,
};

pub(crate) const NAME: &str = "store";
pub(crate) const VERSION: u32 = 6;

/// Up to this size, rewriting the whole store adds little to a purge. It is about 90,000 chat messages.
const COMPACTED_AT_ONCE_BYTES_MAX: u64 = 8 << 20;

#[derive(Clone)]
pub(crate) struct Store {
    db: Arc<DB>,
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

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { db: Arc::new(DB::open(&options(), folder).map_err(failed)?), successor: Arc::default() })
    }

    /// The store as it is now, whatever is written later.
    pub fn rows(&self) -> Result<Rows> {
        Rows::new(self.clone())
    }

    /// Writes skip RocksDB's own log, since ours can supply them again. This makes them durable.
    pub fn save(&self) -> Result<()> {
        self.db.flush().map_err(failed)
    }

    /// Saves after a purge. A small store also loses the old rows now, and a large one at the next `compact`.
    pub fn scrub(&self) -> Result<()> {
        self.save()?;
        let bytes = self.db.property_int_value(LIVE_SST_FILES_SIZE).map_err(failed)?.unwrap_or(0);
        if bytes <= COMPACTED_AT_ONCE_BYTES_MAX { self.compact() } else { Ok(()) }
    }

    /// Drops the rows that were overwritten or deleted, unless a reader that is open can still see them.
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
        let at = self.rows()?.bookmark();
        let mut replay = Replay::new(events.clone(), at.position, at.last_header);
        parallel::pipe(
            events.storage.head().size().saturating_sub(at.position) >= parallel::LONG_EVENTS_MIN,
            |give| std::iter::from_fn(|| replay.next_run().transpose()).try_for_each(|run| give(run?)),
            |(run, last_header)| follow(self.project(events, run, last_header)?),
        )
    }
}
