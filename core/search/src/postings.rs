//! Which documents of a segment hold some terms, how often, and where? Deleted ones too.

use std::{io, sync::Arc};

use tantivy::{
    DocId, DocSet, InvertedIndexReader, TERMINATED,
    postings::{Postings as _, TermInfo},
    schema::{Field, IndexRecordOption},
};

use crate::{bits::Bits, columns::Segment, keys::Wanted};

/// Of any number of terms in one field, taken as one.
pub(crate) struct Postings {
    index: Arc<InvertedIndexReader>,
    terms: Vec<TermInfo>,
}

impl Postings {
    pub fn of(segment: &Segment, field: Field, wanted: &[Wanted<'_>]) -> tantivy::Result<Self> {
        let (index, mut terms) = (segment.reader.inverted_index(field)?, Vec::new());
        let wanted = if index.terms().num_terms() == 0 { &[] } else { wanted };
        for wanted in wanted.iter().filter(|wanted| segment.may_have(**wanted)) {
            for range in wanted.ranges() {
                let mut stream = index.terms().range().ge(range.start).lt(range.end).into_stream()?;
                while let Some((key, term)) = stream.next() {
                    if wanted.includes(key) {
                        terms.push(term.clone());
                    }
                }
            }
        }
        Ok(Self { index, terms })
    }

    pub fn add_documents_to(&self, documents: &mut Bits) -> io::Result<()> {
        for term in &self.terms {
            let mut blocks = self.index.read_block_postings_from_terminfo(term, IndexRecordOption::Basic)?;
            while !blocks.docs().is_empty() {
                blocks.docs().iter().for_each(|&document| documents.insert(document));
                blocks.advance();
            }
        }
        Ok(())
    }

    /// Visits each document once, in order, with how often it holds any of the terms.
    pub fn each_count(&self, mut visit: impl FnMut(DocId, u32)) -> io::Result<()> {
        if let [only] = &self.terms[..] {
            return self.each_count_of(only, visit);
        }
        let mut counts = Vec::with_capacity(self.terms.iter().map(|term| term.doc_freq as usize).sum());
        for term in &self.terms {
            self.each_count_of(term, |document, count| counts.push((document, count)))?;
        }
        // A stable sort merges the runs that are already in order.
        counts.sort_by_key(|&(document, _)| document);
        for same in counts.chunk_by(|one, next| one.0 == next.0) {
            visit(same[0].0, same.iter().map(|&(_, count)| count).sum());
        }
        Ok(())
    }

    fn each_count_of(&self, term: &TermInfo, mut visit: impl FnMut(DocId, u32)) -> io::Result<()> {
        let mut blocks = self.index.read_block_postings_from_terminfo(term, IndexRecordOption::WithFreqs)?;
        while !blocks.docs().is_empty() {
            blocks.docs().iter().enumerate().for_each(|(at, &document)| visit(document, blocks.freq(at)));
            blocks.advance();
        }
        Ok(())
    }

    /// Each document and position at which a term stands, in order. `documents` are in order too.
    pub fn occurrences_in(&self, documents: &[DocId]) -> io::Result<Vec<(DocId, u32)>> {
        let (mut occurrences, mut positions) = (Vec::new(), Vec::new());
        for term in &self.terms {
            let mut postings =
                self.index.read_postings_from_terminfo(term, IndexRecordOption::WithFreqsAndPositions)?;
            let mut rest = documents;
            while let Some(&wanted) = rest.first() {
                let found = if postings.doc() < wanted { postings.seek(wanted) } else { postings.doc() };
                if found == TERMINATED {
                    break;
                } else if found == wanted {
                    postings.positions(&mut positions);
                    occurrences.extend(positions.iter().map(|&position| (found, position)));
                    rest = &rest[1..];
                } else {
                    rest = &rest[rest.partition_point(|&document| document < found)..];
                }
            }
        }
        occurrences.sort();
        Ok(occurrences)
    }
}

/// The documents in which these stems stand side by side in one field, in order.
pub(crate) fn holding_phrase(segment: &Segment, field: Field, stems: &[String]) -> tantivy::Result<Vec<DocId>> {
    let (mut documents, mut words) = (Bits::all(segment.reader.max_doc()), Vec::new());
    for stem in stems {
        let (postings, mut holding) = (Postings::of(segment, field, &[Wanted::Stem(stem)])?, documents.cleared());
        postings.add_documents_to(&mut holding)?;
        documents &= &holding;
        if documents.is_empty() {
            return Ok(Vec::new());
        }
        words.push(postings);
    }
    let starts = starts_of(&words, Vec::from_iter(documents.iter()))?;
    let mut documents = Vec::from_iter(starts.into_iter().map(|(document, _)| document));
    documents.dedup();
    Ok(documents)
}

/// Each of the documents and positions from which these words stand side by side, in order.
pub(crate) fn starts_of(words: &[Postings], mut documents: Vec<DocId>) -> io::Result<Vec<(DocId, u32)>> {
    let mut starts = words.first().map(|first| first.occurrences_in(&documents)).transpose()?.unwrap_or_default();
    for (offset, word) in (0..).zip(words).skip(1) {
        let later = word.occurrences_in(&documents)?;
        starts.retain(|&(document, start)| later.binary_search(&(document, start + offset)).is_ok());
        documents = starts.iter().map(|&(document, _)| document).collect();
        documents.dedup();
    }
    Ok(starts)
}
