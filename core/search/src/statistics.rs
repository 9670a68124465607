//! How common is a term?
//!
//! Tantivy's own counts include deleted documents. These do not, so a score depends only on the live messages: a
//! forgotten one lends nothing, and restoring it gives the old scores back.

use std::sync::OnceLock;

use tantivy::{
    Searcher, Term,
    query::Bm25StatisticsProvider,
    schema::{Field, IndexRecordOption},
};

use crate::schema::TEXT_FIELDS;

/// The total length of each text field, worked out once for each commit.
#[derive(Default)]
pub(crate) struct Lengths([OnceLock<u64>; TEXT_FIELDS.len()]);

pub(crate) struct LiveStatistics<'a> {
    pub searcher: &'a Searcher,
    pub lengths: &'a Lengths,
    pub messages: u64,
}

impl Bm25StatisticsProvider for LiveStatistics<'_> {
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        let known = &self.lengths.0[TEXT_FIELDS.iter().position(|text| *text == field).expect("only text is scored")];
        if let Some(total) = known.get() {
            return Ok(*total);
        }
        let mut total = 0;
        for segment in self.searcher.segment_readers() {
            if segment.inverted_index(field)?.total_num_tokens() > 0 {
                let lengths = segment.get_fieldnorms_reader(field)?;
                let alive = (0..segment.max_doc()).filter(|&document| !segment.is_deleted(document));
                total += alive.map(|document| u64::from(lengths.fieldnorm(document))).sum::<u64>();
            }
        }
        Ok(*known.get_or_init(|| total.max(1)))
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.messages.max(1))
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        let mut documents = 0;
        for segment in self.searcher.segment_readers() {
            let index = segment.inverted_index(term.field())?;
            documents += u64::from(match segment.alive_bitset() {
                None => index.doc_freq(term)?,
                Some(alive) => index
                    .read_postings(term, IndexRecordOption::Basic)?
                    .map_or(0, |found| found.doc_freq_given_deletes(alive)),
            });
        }
        Ok(documents.min(self.messages))
    }
}
