//! When are segments written anew? Tantivy only marks a document deleted, and keeps its terms until then.

use std::collections::BTreeMap;

use annals_archive::Result;
use annals_proto::MessageId;
use tantivy::{IndexWriter, Searcher, index::SegmentId};

use crate::directory::SealedDirectory;
use crate::{by_id::ById, failed};

/// Bounds what a purge of one message has to rewrite.
pub(crate) const SEGMENT_DOCUMENTS_MAX: u32 = 50_000;
const SEGMENTS_PER_MERGE: usize = 8;

/// Merges segments of like size, so that each document is rewritten only a few times.
pub(crate) fn merge_small(writer: &mut IndexWriter) -> Result<()> {
    let mut by_size = BTreeMap::<u32, Vec<(u32, SegmentId)>>::new();
    for segment in writer.index().searchable_segment_metas().map_err(failed)? {
        if segment.num_docs() <= SEGMENT_DOCUMENTS_MAX / 2 {
            by_size.entry(segment.num_docs().max(1).ilog(8)).or_default().push((segment.num_docs(), segment.id()));
        }
    }
    for mut alike in by_size.into_values().filter(|alike| alike.len() >= SEGMENTS_PER_MERGE) {
        alike.sort_unstable();
        let fitting = alike.into_iter().scan(0, |total, (documents, id)| {
            *total += documents;
            (*total <= SEGMENT_DOCUMENTS_MAX).then_some(id)
        });
        writer.merge(&fitting.collect::<Vec<_>>()).wait().map_err(failed)?;
    }
    Ok(())
}

pub(crate) fn with_deleted_documents_of(searcher: &Searcher, messages: &[MessageId]) -> Result<Vec<SegmentId>> {
    let (mut tainted, Some(wanted)) = (Vec::new(), ById::of(messages.iter().copied())) else { return Ok(Vec::new()) };
    for segment in searcher.segment_readers().iter().filter(|segment| segment.has_deletes()) {
        if wanted.documents(segment).map_err(failed)?.into_iter().any(|document| segment.is_deleted(document)) {
            tainted.push(segment.segment_id());
        }
    }
    Ok(tainted)
}

/// Afterwards no key is left to any file of these segments, nor of any other that is no longer in use.
pub(crate) fn rewrite(writer: &mut IndexWriter, segments: &[SegmentId], directory: &SealedDirectory) -> Result<()> {
    // Each is rewritten by itself, on one of the writer's threads.
    let merges = Vec::from_iter(segments.iter().map(|segment| writer.merge(&[*segment])));
    Vec::from_iter(merges.into_iter().map(|merge| merge.wait()))
        .into_iter()
        .try_for_each(|it| it.map(drop))
        .map_err(failed)?;
    writer.garbage_collect_files().wait().map_err(failed)?;
    // Tantivy spares files that a search still has open.
    let in_use: Vec<_> =
        writer.index().searchable_segment_ids().map_err(failed)?.iter().map(SegmentId::uuid_string).collect();
    for name in directory.files.names() {
        if !in_use.iter().any(|used| name.starts_with(used)) {
            directory.remove(&name);
        }
    }
    directory.drop_cache();
    directory.files.commit().map_err(failed)
}
