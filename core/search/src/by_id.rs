//! Which documents are these messages'?
//!
//! Ids are a column and not terms, since a term for each message would cost a tenth of an import's indexing.
//! A segment holds a narrow range of ids, so few columns are read.

use std::sync::Arc;

use annals_proto::MessageId;
use tantivy::{
    BitSet, DocId, Score, SegmentReader, TantivyError,
    index::SegmentId,
    query::{BitSetDocSet, ConstScorer, EnableScoring, Explanation, Query, Scorer, Weight},
};

use crate::schema::ID_NAME;

#[derive(Clone, Debug)]
pub(crate) struct ById {
    ids: Arc<[u64]>,
    /// As a query, it matches nothing in this segment.
    pub spared: Option<SegmentId>,
}

impl ById {
    /// `None` if there are no ids.
    pub fn of(ids: impl IntoIterator<Item = MessageId>) -> Option<Self> {
        let mut ids: Vec<_> = ids.into_iter().map(|id| id.0).collect();
        ids.sort_unstable();
        (!ids.is_empty()).then(|| Self { ids: ids.into(), spared: None })
    }

    /// Deleted ones too.
    pub fn documents(&self, segment: &SegmentReader) -> tantivy::Result<Vec<DocId>> {
        let (column, mut documents) = (segment.fast_fields().u64(ID_NAME)?, Vec::new());
        let from = self.ids.partition_point(|&id| id < column.min_value());
        let wanted = &self.ids[from..self.ids.partition_point(|&id| id <= column.max_value()).max(from)];
        if let (Some(&lowest), Some(&highest)) = (wanted.first(), wanted.last()) {
            column.get_docids_for_value_range(lowest..=highest, 0..segment.max_doc(), &mut documents);
            documents.retain(|&document| column.first(document).is_some_and(|id| wanted.binary_search(&id).is_ok()));
        }
        Ok(documents)
    }
}

impl Query for ById {
    fn weight(&self, _: EnableScoring<'_>) -> tantivy::Result<Box<dyn Weight>> {
        Ok(Box::new(self.clone()))
    }
}

impl Weight for ById {
    fn scorer(&self, segment: &SegmentReader, boost: Score) -> tantivy::Result<Box<dyn Scorer>> {
        let mut documents = BitSet::with_max_value(segment.max_doc());
        if self.spared != Some(segment.segment_id()) {
            for document in self.documents(segment)? {
                documents.insert(document);
            }
        }
        Ok(Box::new(ConstScorer::new(BitSetDocSet::from(documents), boost)))
    }

    fn explain(&self, _: &SegmentReader, _: DocId) -> tantivy::Result<Explanation> {
        Err(TantivyError::InvalidArgument("ids are not scored".into()))
    }
}
