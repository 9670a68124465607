//! How does the text index follow the store?

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_archive::{
    Bookmark, Changes, Digest, Placement, Projector, Purged, Reader, Result, ViewKind, words::texts_of,
};
use serde::{Deserialize, Serialize};
use tantivy::{
    Index, IndexWriter, ReloadPolicy, Searcher, directory::MmapDirectory, indexer::UserOperation,
    merge_policy::NoMergePolicy,
};

use crate::{
    VIEW_NAME,
    by_id::ById,
    digest, failed,
    schema::{self, TOKENIZER},
    segments::{self, SEGMENT_DOCUMENTS_MAX},
    statistics::Lengths,
    terms::Terms,
};

/// Also bounds a segment of long messages.
const WRITER_MEMORY_BYTES: usize = 96 << 20;
/// Tantivy queues documents without regard to their size, and a commit waits for the queue to empty.
const UNCOMMITTED_TEXT_BYTES_MAX: usize = 48 << 20;
const DOCUMENTS_PER_HANDOVER: usize = 256;

pub struct TextIndexKind;

impl ViewKind for TextIndexKind {
    fn name(&self) -> &'static str {
        VIEW_NAME
    }

    fn version(&self) -> u32 {
        1
    }

    fn follows_closely(&self) -> bool {
        true
    }

    fn open(&self, folder: &Path, _: Placement) -> Result<Box<dyn Projector>> {
        let index =
            Index::open_or_create(MmapDirectory::open(folder).map_err(failed)?, schema::schema()).map_err(failed)?;
        index.tokenizers().register(TOKENIZER, Terms::default());
        let payload = index.load_metas().map_err(failed)?.payload;
        let saved: Progress =
            payload.map(|json| serde_json::from_str(&json)).transpose().map_err(failed)?.unwrap_or_default();
        let mut opened = TextIndex {
            folder: folder.into(),
            index,
            writer: None,
            snapshot: None,
            saved,
            applied: saved,
            uncommitted: 0,
            uncommitted_bytes: 0,
        };
        // Finds a missing file now, while the view can still be discarded and rebuilt.
        opened.snapshot()?;
        Ok(Box::new(opened))
    }
}

/// Saved in each commit.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Progress {
    bookmark: Bookmark,
    /// No message with a higher id has a document, so none has to be deleted before it is added.
    highest_id: u64,
}

pub(crate) struct TextIndex {
    folder: PathBuf,
    index: Index,
    /// Started on the first change, since it costs threads and memory that a search does not need.
    writer: Option<IndexWriter>,
    snapshot: Option<Snapshot>,
    saved: Progress,
    applied: Progress,
    uncommitted: usize,
    uncommitted_bytes: usize,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub searcher: Searcher,
    pub lengths: Arc<Lengths>,
}

impl TextIndex {
    /// Of the last commit.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        if let Some(snapshot) = &self.snapshot {
            return Ok(snapshot.clone());
        }
        let reader: tantivy::IndexReader =
            self.index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into().map_err(failed)?;
        Ok(self.snapshot.insert(Snapshot { searcher: reader.searcher(), lengths: Arc::default() }).clone())
    }

    fn writer(&mut self) -> Result<&mut IndexWriter> {
        if self.writer.is_none() {
            let writer = self.index.writer_with_num_threads(1, WRITER_MEMORY_BYTES).map_err(failed)?;
            // We merge, and wait for it. A merge in the background could carry terms past a scrub.
            writer.set_merge_policy(Box::new(NoMergePolicy));
            self.writer = Some(writer);
        }
        Ok(self.writer.as_mut().expect("just started"))
    }

    fn commit(&mut self) -> Result<()> {
        let payload = serde_json::to_string(&self.applied).map_err(failed)?;
        self.snapshot = None;
        let writer = self.writer()?;
        let mut commit = writer.prepare_commit().map_err(failed)?;
        commit.set_payload(&payload);
        commit.commit().map_err(failed)?;
        segments::merge_small(writer)?;
        (self.saved, self.uncommitted, self.uncommitted_bytes) = (self.applied, 0, 0);
        Ok(())
    }
}

impl Projector for TextIndex {
    fn saved(&self) -> Bookmark {
        self.saved.bookmark
    }

    fn apply(&mut self, changes: &Changes) -> Result<()> {
        let would_overflow = self.uncommitted + changes.messages.len() > SEGMENT_DOCUMENTS_MAX as usize;
        if (would_overflow && self.uncommitted > 0) || self.uncommitted_bytes > UNCOMMITTED_TEXT_BYTES_MAX {
            self.commit()?;
        }
        let ids = changes.messages.iter().map(|message| message.id).chain(changes.purged.iter().copied());
        if let Some(outdated) = ById::of(ids.filter(|id| id.0 <= self.applied.highest_id)) {
            self.writer()?.delete_query(Box::new(outdated)).map_err(failed)?;
        }
        self.uncommitted += changes.messages.len() + changes.purged.len();
        let versions = changes.messages.iter().flat_map(|message| &message.versions);
        self.uncommitted_bytes += versions.flat_map(|stored| texts_of(&stored.version)).map(str::len).sum::<usize>();
        // Each hand-over wakes the indexing thread, so it gets many documents at once.
        for messages in changes.messages.chunks(DOCUMENTS_PER_HANDOVER) {
            let additions = messages.iter().map(|message| UserOperation::Add(schema::document(message)));
            self.writer()?.run(additions).map_err(failed)?;
        }
        let highest = changes.messages.iter().map(|message| message.id.0).max();
        self.applied.highest_id = self.applied.highest_id.max(highest.unwrap_or(0));
        self.applied.bookmark = changes.reached.unwrap_or(self.applied.bookmark);
        Ok(())
    }

    fn save(&mut self, _: &Reader) -> Result<()> {
        if self.uncommitted > 0 || self.applied != self.saved { self.commit() } else { Ok(()) }
    }

    fn scrub(&mut self, purged: &Purged) -> Result<()> {
        let tainted = segments::with_deleted_documents_of(&self.snapshot()?.searcher, &purged.messages)?;
        self.snapshot = None;
        let folder = self.folder.clone();
        segments::rewrite(self.writer()?, &tainted, &folder)?;
        // Its threads remember the stems of words that they have seen.
        self.writer = None;
        Ok(())
    }

    fn digest(&mut self) -> Result<Digest> {
        // Tantivy trusts its files, and may panic on a damaged one.
        if let Some(damaged) = self.index.validate_checksum().map_err(failed)?.iter().min() {
            return Err(failed(format!("{} is damaged", damaged.display())));
        }
        self.snapshot = None;
        digest::of(&self.snapshot()?.searcher).map_err(failed)
    }
}
