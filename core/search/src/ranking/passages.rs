//! Which long texts have the whole query in one passage?
//!
//! BM25 takes a word in a long text for a passing mention, which it mostly is. Where all the words stand together it
//! is not, so such a text counts at least as a short one does. Positions are read only for texts that hold them all.

use annals_archive::Result;
use tantivy::{DocId, schema::Field};

use super::{
    holders::{ByField, Holders, Scale, position},
    weights::{LONG_WORDS, PASSAGE_WORDS},
};
use crate::{
    columns::Segment,
    failed,
    keys::Wanted,
    postings::{Postings, starts_of},
    query::Concept,
    schema::{BORROWED, OWN},
    sight::Sight,
};

/// Only the newest so many are looked into, in each field.
const TEXTS_MAX: usize = 1000;

/// `found` is by segment and concept.
pub(super) fn raise(found: &mut [Vec<ByField>], concepts: &[Concept], sight: &Sight<'_>, scale: &Scale) -> Result<()> {
    let is_held = |index: usize| found.iter().any(|it| !it[index].own.is_empty() || !it[index].borrowed.is_empty());
    let is_needed =
        |&index: &usize| concepts[index].weight >= 1.0 && !concepts[index].forms.is_empty() && is_held(index);
    let needed = Vec::from_iter((0..concepts.len()).filter(is_needed));
    if needed.len() < 2 {
        return Ok(());
    }
    let wanted = Vec::from_iter(needed.iter().map(|&index| &concepts[index]));
    for field in [OWN, BORROWED] {
        // By segment, the holders of each needed concept.
        let mut lists: Vec<Vec<&mut Holders>> = Vec::new();
        for found in found.iter_mut() {
            let found = found.iter_mut().enumerate().filter(|(index, _)| needed.contains(index));
            lists.push(found.map(|(_, it)| if field == OWN { &mut it.own } else { &mut it.borrowed }).collect());
        }
        for ((segment, documents), lists) in sight.segments.iter().zip(candidates(&lists, sight, scale)).zip(lists) {
            let documents = with_passage(&documents, &wanted, segment, field).map_err(failed)?;
            for holders in lists {
                for &document in &documents {
                    let least = match field {
                        OWN => scale.own(1.0, LONG_WORDS),
                        _ => scale.borrowed(1.0, LONG_WORDS, segment.marks(document)),
                    };
                    let at = position(holders, document).expect("a candidate holds every concept");
                    holders[at].1 = holders[at].1.max(least);
                }
            }
        }
    }
    Ok(())
}

/// By segment and in order, the long texts that are in every list.
fn candidates(lists: &[Vec<&mut Holders>], sight: &Sight<'_>, scale: &Scale) -> Vec<Vec<DocId>> {
    let mut all = Vec::new();
    for (number, (segment, lists)) in sight.segments.iter().zip(lists).enumerate() {
        let Some(shortest) = lists.iter().min_by_key(|holders| holders.len()) else { continue };
        for &(document, _) in shortest.iter() {
            if segment.whole_length(document) > LONG_WORDS
                && scale.stands_alone(segment.marks(document))
                && lists.iter().all(|holders| position(holders, document).is_some())
            {
                all.push((segment.id(document), number, document));
            }
        }
    }
    all.sort_unstable();
    let mut newest = vec![Vec::new(); lists.len()];
    all.iter().rev().take(TEXTS_MAX).for_each(|&(_, number, document)| newest[number].push(document));
    newest.iter_mut().for_each(|documents| documents.sort_unstable());
    newest
}

fn with_passage(
    documents: &[DocId],
    concepts: &[&Concept],
    segment: &Segment,
    field: Field,
) -> tantivy::Result<Vec<DocId>> {
    if documents.is_empty() {
        return Ok(Vec::new());
    }
    let mut occurrences = Vec::new();
    for (index, concept) in concepts.iter().enumerate() {
        for form in &concept.forms {
            let words = form.iter().map(|stem| Postings::of(segment, field, &[Wanted::Stem(stem)]));
            let starts = starts_of(&words.collect::<tantivy::Result<Vec<_>>>()?, documents.to_vec())?;
            occurrences.extend(starts.into_iter().map(|(document, start)| (document, start, index)));
        }
    }
    occurrences.sort_unstable();
    let has_passage = |text: &&[(DocId, u32, usize)]| {
        let mut last_seen = vec![None; concepts.len()];
        text.iter().any(|&(_, start, index)| {
            last_seen[index] = Some(start);
            last_seen.iter().all(|seen| seen.is_some_and(|seen| start - seen < PASSAGE_WORDS))
        })
    };
    Ok(occurrences.chunk_by(|one, next| one.0 == next.0).filter(has_passage).map(|text| text[0].0).collect())
}
