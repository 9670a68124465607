//! What does the index say, however it is cut into segments?
//!
//! The digest is the sum of a hash of every live document's columns and of each term's occurrence in it. It shows
//! drift and damage. It is not proof against someone who crafts a collision.

use std::sync::Arc;

use annals_archive::Digest;
use tantivy::{DocSet, TERMINATED, postings::Postings, schema::IndexRecordOption};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use crate::{
    columns::Segment,
    schema::{FLOW_DAY, TEXT_FIELDS},
};

pub(crate) fn of(segments: &[Arc<Segment>]) -> tantivy::Result<Digest> {
    let (mut sum, mut occurrence, mut positions) = (0_u128, Vec::new(), Vec::new());
    for columns in segments {
        let segment = &columns.reader;
        let ids: Vec<_> = (0..segment.max_doc()).map(|document| columns.id(document).0).collect();
        for document in segment.doc_ids_alive() {
            let times = [columns.sent(document), columns.edited(document)];
            let times = times.map(|time| time.unwrap_or(i64::MIN).cast_unsigned());
            let facts = [ids[document as usize], columns.author(document), columns.marks(document).0];
            occurrence.clear();
            let lists = columns.conversations(document).chain([u64::MAX]).chain(columns.layout(document));
            let lists = lists.chain([u64::MAX]).chain(columns.correspondents.of(document));
            let lists = lists.chain([u64::MAX]).chain(columns.fingerprint(document));
            occurrence.extend(facts.into_iter().chain(times).chain(lists).flat_map(u64::to_le_bytes));
            sum = sum.wrapping_add(xxh3_128(&occurrence));
        }
        for field in TEXT_FIELDS.into_iter().chain([FLOW_DAY]) {
            let (index, lengths) = (segment.inverted_index(field)?, segment.fieldnorms_readers().get_field(field)?);
            let mut terms = index.terms().stream()?;
            while let Some((term, info)) = terms.next() {
                let term = xxh3_64_with_seed(term, field.field_id().into());
                let mut postings = index.read_postings_from_terminfo(info, IndexRecordOption::WithFreqsAndPositions)?;
                while postings.doc() != TERMINATED {
                    let document = postings.doc();
                    if !segment.is_deleted(document) {
                        occurrence.clear();
                        occurrence.extend(term.to_le_bytes());
                        occurrence.extend(ids[document as usize].to_le_bytes());
                        occurrence.extend(lengths.as_ref().map(|lengths| lengths.fieldnorm_id(document)));
                        postings.positions(&mut positions);
                        positions.iter().for_each(|position| occurrence.extend(position.to_le_bytes()));
                        sum = sum.wrapping_add(xxh3_128(&occurrence));
                    }
                    postings.advance();
                }
            }
        }
    }
    Ok(blake3::hash(&sum.to_le_bytes()).into())
}
