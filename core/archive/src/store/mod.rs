//! Which events make up each message, and what state is it in?
//!
//! The store is the first view, and the only one that reads the log. It holds ids, positions, times, states and
//! fingerprints. Text and names stay in the vault.

mod keys;
mod project;
mod rows;
mod timelines;

use std::{path::Path, sync::Arc};

use rocksdb::{BlockBasedOptions, Cache, DB, DBCompactionStyle, DBCompressionType, LogLevel, Options};
pub(crate) use rows::Rows;

use crate::{
    Changes, Error, Result,
    event::{Events, Replay},
};

pub(crate) const NAME: &str = "store";
pub(crate) const VERSION: u32 = 1;

pub(crate) struct Store {
    db: Arc<DB>,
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
    options.set_log_level(LogLevel::Error);
    options.set_keep_log_file_num(1);
    options.set_stats_dump_period_sec(0);
    options.set_stats_persist_period_sec(0);
    options
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { db: Arc::new(DB::open(&options(), folder).map_err(failed)?) })
    }

    /// The store as it is now, whatever is written later.
    pub fn rows(&self) -> Result<Rows> {
        Rows::new(self.db.clone())
    }

    /// Writes skip RocksDB's own log, since ours can supply them again. This makes them durable.
    pub fn save(&self) -> Result<()> {
        self.db.flush().map_err(failed)
    }

    /// Applies what the log has and the store lacks, showing each run's changes to `follow`.
    pub fn catch_up(&self, events: &Events, follow: &mut dyn FnMut(Changes) -> Result<()>) -> Result<()> {
        let at = self.rows()?.bookmark();
        let mut replay = Replay::new(events.clone(), at.position, at.last_header);
        while let Some((run, last_header)) = replay.next_run()? {
            follow(self.project(events, run, last_header)?)?;
        }
        Ok(())
    }
}
