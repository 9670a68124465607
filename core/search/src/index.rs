//! How does the text index follow the store?

use std::sync::Arc;

use annals_archive::{Bookmark, Changes, Digest, Placement, Projector, Purged, Reader, Result, SealedFolder, ViewKind};
use serde::{Deserialize, Serialize};
use tantivy::{Index, IndexWriter, ReloadPolicy, Searcher, merge_policy::NoMergePolicy};

use crate::{
    VIEW_NAME, by_id::ById, columns::Segment, digest, directory::SealedDirectory, draft::Draft, failed, schema,
    segments,
};

/// The least that Tantivy accepts. Its indexer is never given a document.
const WRITER_MEMORY_BYTES: usize = 15_000_000;

pub struct TextIndexKind;

impl ViewKind for TextIndexKind {
    fn name(&self) -> &'static str {
        VIEW_NAME
    }

    fn version(&self) -> u32 {
        12
    }

    fn follows_closely(&self) -> bool {
        true
    }

    fn open(&self, files: SealedFolder, _: Placement) -> Result<Box<dyn Projector>> {
        let directory = SealedDirectory::new(files);
        let index = Index::open_or_create(directory.clone(), schema::schema()).map_err(failed)?;
        let payload = index.load_metas().map_err(failed)?.payload;
        let saved: Progress =
            payload.map(|json| serde_json::from_str(&json)).transpose().map_err(failed)?.unwrap_or_default();
        let mut opened = TextIndex {
            directory,
            index,
            writer: None,
            snapshot: None,
            segments: Vec::new(),
            saved,
            applied: saved,
            draft: Draft::default(),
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
    directory: SealedDirectory,
    index: Index,
    /// Started on the first change, since it costs threads and memory that a search does not need.
    writer: Option<IndexWriter>,
    snapshot: Option<Snapshot>,
    /// Of the last snapshot. The next one keeps those that are unchanged, with what they have worked out.
    segments: Vec<Arc<Segment>>,
    saved: Progress,
    applied: Progress,
    draft: Draft,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    pub searcher: Searcher,
    pub segments: Vec<Arc<Segment>>,
}

impl TextIndex {
    /// Of the last commit.
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        if let Some(snapshot) = &self.snapshot {
            return Ok(snapshot.clone());
        }
        let reader: tantivy::IndexReader =
            self.index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into().map_err(failed)?;
        let searcher = reader.searcher();
        let segments = searcher.segment_readers().iter().map(|reader| {
            let known = self.segments.iter().find(|segment| segment.is_read_by(reader)).cloned();
            known.map_or_else(|| Segment::open(reader).map(Arc::new).map_err(failed), Ok)
        });
        self.segments = segments.collect::<Result<_>>()?;
        Ok(self.snapshot.insert(Snapshot { searcher, segments: self.segments.clone() }).clone())
    }

    fn writer(&mut self) -> Result<&mut IndexWriter> {
        if self.writer.is_none() {
            let writer = self.index.writer_with_num_threads(1, WRITER_MEMORY_BYTES).map_err(failed)?;
            // We merge, and wait for it. A merge in the background could carry terms past a scrub.
            writer.set_merge_policy(Box::new(NoMergePolicy));
            // A commit that was cut short may have left a file under the very name that the next one needs.
            writer.garbage_collect_files().wait().map_err(failed)?;
            self.writer = Some(writer);
        }
        Ok(self.writer.as_mut().expect("just started"))
    }

    fn commit(&mut self) -> Result<()> {
        let payload = serde_json::to_string(&self.applied).map_err(failed)?;
        self.snapshot = None;
        // The writer first, since starting it removes every file that no commit names.
        let segment = self.writer()?.new_segment();
        let mut outdated = ById::of(self.draft.outdated());
        let documents = self.draft.write(&segment).map_err(failed)?;
        let writer = self.writer()?;
        if documents > 0 {
            outdated.iter_mut().for_each(|outdated| outdated.spared = Some(segment.id()));
            writer.add_segment(segment.with_max_doc(documents).meta().clone()).map_err(failed)?;
        }
        if let Some(outdated) = outdated {
            writer.delete_query(Box::new(outdated)).map_err(failed)?;
        }
        let mut commit = writer.prepare_commit().map_err(failed)?;
        commit.set_payload(&payload);
        commit.commit().map_err(failed)?;
        segments::merge_small(writer)?;
        if self.directory.files.has_removed_files() {
            self.directory.files.commit().map_err(failed)?;
        }
        self.saved = self.applied;
        Ok(())
    }
}

impl Projector for TextIndex {
    fn saved(&self) -> Bookmark {
        self.saved.bookmark
    }

    fn apply(&mut self, changes: &Changes) -> Result<()> {
        let messages = changes.messages.iter().map(|message| (message.id, Some(message)));
        for (id, message) in messages.chain(changes.purged.iter().map(|&id| (id, None))) {
            if self.draft.is_full() {
                self.commit()?;
            }
            if id.0 <= self.applied.highest_id {
                self.draft.outdate(id);
            }
            if let Some(message) = message {
                self.draft.add(message);
                self.applied.highest_id = self.applied.highest_id.max(id.0);
            }
        }
        self.applied.bookmark = changes.reached.unwrap_or(self.applied.bookmark);
        Ok(())
    }

    fn save(&mut self, _: &Reader) -> Result<()> {
        if !self.draft.is_empty() || self.applied != self.saved { self.commit() } else { Ok(()) }
    }

    /// Reads are logged, and each would otherwise cost the next one a commit.
    fn show(&mut self, _: &Reader) -> Result<()> {
        if self.draft.is_empty() { Ok(()) } else { self.commit() }
    }

    fn scrub(&mut self, purged: &Purged) -> Result<()> {
        let tainted = segments::with_deleted_documents_of(&self.snapshot()?.searcher, &purged.messages)?;
        (self.snapshot, self.segments) = Default::default();
        let directory = self.directory.clone();
        segments::rewrite(self.writer()?, &tainted, &directory)?;
        // It is empty, but remembers the words that it has seen.
        self.draft = Draft::default();
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        self.directory.files.check().map_err(failed)
    }

    fn digest(&mut self) -> Result<Digest> {
        // Also the parts that the digest does not read.
        self.check()?;
        self.directory.drop_cache();
        (self.snapshot, self.segments) = Default::default();
        digest::of(&self.snapshot()?.segments).map_err(failed)
    }
}
