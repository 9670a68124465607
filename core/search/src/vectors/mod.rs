//! What does each message mean, by an embedding model?
//!
//! Vectors are a cache: they come from a model, so no replay makes them and no digest covers them. They are kept as a
//! view all the same, since that is how they hear of every edit, tombstone and purge.

mod backlog;
mod file;
mod view;

use std::{collections::BTreeMap, sync::Arc};

use annals_archive::{Archive, Error, Result};
use annals_proto::MessageId;
pub use backlog::{Backlog, EmbedError};
use fearless_simd::{Level, dispatch};
use file::{IDS_PER_FILE, VectorFile};
use view::VectorCache;
pub use view::VectorsKind;

const VIEW_NAME: &str = "vectors";

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::in_view(VIEW_NAME)(cause)
}

/// The vectors as of one moment.
#[derive(Clone, Default)]
pub struct Vectors(Arc<BTreeMap<u64, VectorFile>>);

impl Vectors {
    pub fn of(archive: &Archive) -> Result<Self> {
        archive.view(VIEW_NAME, |cache: &mut VectorCache, _| Ok(cache.vectors.clone()))
    }

    pub fn discard(archive: &Archive) -> Result<()> {
        archive.view(VIEW_NAME, |cache: &mut VectorCache, _| cache.clear())
    }

    pub fn count(&self) -> u64 {
        self.0.values().map(|file| file.count() as u64).sum()
    }

    pub(crate) fn dimensions(&self) -> usize {
        self.0.values().next().map_or(0, |file| file.dimensions)
    }

    fn get(&self, id: MessageId) -> Option<file::Record<'_>> {
        self.0.get(&(id.0 / IDS_PER_FILE))?.find(id)
    }

    /// Gives `visit` the cosine between `query` and each wanted message.
    pub(crate) fn compare(
        &self,
        query: &[f32],
        is_wanted: impl Fn(MessageId) -> bool,
        mut visit: impl FnMut(MessageId, f32) -> Result<()>,
    ) -> Result<()> {
        let (query_scale, query) = file::quantised(query);
        let query: Vec<_> = query.iter().map(|part| i16::from(part.cast_signed())).collect();
        let level = Level::new();
        for record in self.0.values().flat_map(VectorFile::records).filter(|record| is_wanted(record.id)) {
            let product = dispatch!(level, _simd => dot(&query, record.parts));
            visit(record.id, product as f32 * query_scale * record.scale)?;
        }
        Ok(())
    }
}

/// In whole numbers, so that the compiler may use the widest multiply-and-add that the processor has, and every
/// processor gives the same sum.
#[inline(always)]
fn dot(query: &[i16], parts: &[u8]) -> i32 {
    query.iter().zip(parts).map(|(&one, other)| i32::from(one) * i32::from(other.cast_signed())).sum()
}
