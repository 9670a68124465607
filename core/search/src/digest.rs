//! What does the index say, however it is cut into segments?
//!
//! The digest is the sum of a hash of every term's occurrence in every live document. It shows drift and damage. It
//! is not proof against someone who crafts a collision.

use annals_archive::Digest;
use tantivy::{DocSet, Searcher, TERMINATED, postings::Postings, schema::IndexRecordOption};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use crate::schema::{ID_NAME, TEXT_FIELDS};

pub(crate) fn of(searcher: &Searcher) -> tantivy::Result<Digest> {
    let (mut sum, mut occurrence, mut positions) = (0_u128, Vec::new(), Vec::new());
    for segment in searcher.segment_readers() {
        let ids = segment.fast_fields().u64(ID_NAME)?;
        let ids: Vec<_> = (0..segment.max_doc()).map(|document| ids.first(document).unwrap_or(0)).collect();
        for document in segment.doc_ids_alive() {
            sum = sum.wrapping_add(xxh3_128(&ids[document as usize].to_le_bytes()));
        }
        for field in TEXT_FIELDS {
            let (index, lengths) = (segment.inverted_index(field)?, segment.get_fieldnorms_reader(field)?);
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
                        occurrence.push(lengths.fieldnorm_id(document));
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
