//! How is what each document holds turned into the documents that hold each term?

use std::io;

use tantivy::{DocId, postings::InvertedIndexSerializer, schema::Field};

use super::vocabulary::{TermId, Vocabulary};

#[derive(Clone, Copy)]
pub(super) struct Occurrence {
    pub term: TermId,
    pub position: u32,
}

/// `documents` gives each one's occurrences in the order of their positions. A counting sort keeps that order.
pub(super) fn write_text<'a>(
    files: &mut InvertedIndexSerializer,
    field: Field,
    documents: impl Iterator<Item = &'a [Occurrence]> + Clone,
    vocabulary: &Vocabulary,
) -> io::Result<()> {
    // Each term's count, then the start of its place in `sorted`, then the end.
    let mut places = vec![0_u32; vocabulary.term_count()];
    documents.clone().flatten().for_each(|occurrence| places[occurrence.term as usize] += 1);
    let used = (0..).zip(&places).filter(|(_, count)| **count > 0);
    let mut terms = Vec::from_iter(used.map(|(term, _)| (vocabulary.key(term), term as usize)));
    terms.sort_unstable();
    let total = terms.iter().fold(0, |start, &(_, term)| start + std::mem::replace(&mut places[term], start));
    let mut sorted: Vec<(DocId, u32)> = vec![(0, 0); total as usize];
    for (document, occurrences) in (0..).zip(documents) {
        for occurrence in occurrences {
            let place = &mut places[occurrence.term as usize];
            sorted[*place as usize] = (document, occurrence.position);
            *place += 1;
        }
    }
    // No lengths, which Tantivy would use only to skip blocks in its own ranking.
    let (mut postings, mut gaps, mut start) = (files.new_field(field, total.into(), None)?, Vec::new(), 0);
    for (key, term) in terms {
        let end = places[term] as usize;
        postings.new_term(key, 0, true)?;
        for within in sorted[start..end].chunk_by(|one, next| one.0 == next.0) {
            if let &[(document, position)] = within {
                postings.write_doc(document, 1, &[position]);
                continue;
            }
            gaps.clear();
            gaps.push(within[0].1);
            gaps.extend(within.windows(2).map(|pair| pair[1].1 - pair[0].1));
            postings.write_doc(within[0].0, gaps.len() as u32, &gaps);
        }
        postings.close_term()?;
        start = end;
    }
    postings.close()
}

/// For a field in which each document has at most one number.
pub(super) fn write_numbers(
    files: &mut InvertedIndexSerializer,
    field: Field,
    documents: impl Iterator<Item = Option<u64>>,
) -> io::Result<()> {
    let numbered = (0..).zip(documents).filter_map(|(document, number)| Some((number?, document)));
    let mut sorted: Vec<(u64, DocId)> = numbered.collect();
    sorted.sort_unstable();
    let mut postings = files.new_field(field, sorted.len() as u64, None)?;
    for holders in sorted.chunk_by(|one, next| one.0 == next.0) {
        postings.new_term_without_freq(&holders[0].0.to_be_bytes())?;
        holders.iter().for_each(|&(_, document)| postings.write_doc(document, 0, &[]));
        postings.close_term()?;
    }
    postings.close()
}
