//! Which documents in sight hold each concept, how strongly, and how rare is it among them?
//!
//! This is BM25, a concept at a time. Every posting is read, since rarity has to be counted within the reader's sight.

use annals_archive::Result;
use annals_select::languages::Language;
use tantivy::{DocId, fieldnorm::FieldNormReader, schema::Field};

use super::{earlier::Earlier, weights};
use crate::{
    bits::Bits,
    columns::Segment,
    failed,
    keys::Wanted,
    postings::{Postings, holding_phrase},
    query::{Concept, Form},
    schema::{BORROWED, HIDDEN, OWN},
    sight::{Place, Sight},
};

/// In the order of documents, each with a strength between 0 and 1.
type Holders = Vec<(DocId, f32)>;

pub(super) struct Matches {
    /// For each concept, its rarity times its weight.
    pub worth: Vec<f32>,
    /// For each segment and concept.
    holders: Vec<Vec<Holders>>,
    /// For each segment, the documents that hold any concept, with their own scores.
    pub scored: Vec<Holders>,
    pub holding: Vec<Bits>,
}

/// The fields that are searched, and what each counts for.
fn fields(sight: &Sight<'_>) -> impl Iterator<Item = (Field, f32)> {
    [(OWN, 1.0), (BORROWED, weights::BORROWED)].into_iter().chain(sight.hidden.then_some((HIDDEN, 1.0)))
}

/// Deleted documents too. A phrase counts once.
pub(super) fn each_holding(
    segment: &Segment,
    field: Field,
    form: &Form,
    mut visit: impl FnMut(DocId, u32),
) -> Result<()> {
    if !form.iter().all(|stem| segment.may_have(Wanted::Stem(stem)))
        || segment.reader.inverted_index(field).map_err(failed)?.total_num_tokens() == 0
    {
        return Ok(());
    }
    if let [stem] = &form[..] {
        return each_count(segment, field, Wanted::Stem(stem), visit);
    }
    holding_phrase(segment, field, form).map_err(failed)?.into_iter().for_each(|document| visit(document, 1));
    Ok(())
}

fn each_count(segment: &Segment, field: Field, wanted: Wanted<'_>, visit: impl FnMut(DocId, u32)) -> Result<()> {
    Postings::of(segment, field, &[wanted]).map_err(failed)?.each_count(visit).map_err(failed)
}

/// For each segment, the documents that hold any of the forms.
pub(super) fn holding_any(forms: &[Form], sight: &Sight<'_>, earlier: &Earlier) -> Result<Vec<Bits>> {
    let mut sets = Vec::new();
    for segment in sight.segments {
        let mut set = Bits::none(segment.reader.max_doc());
        for ((field, _), form) in fields(sight).flat_map(|field| forms.iter().map(move |form| (field, form))) {
            each_holding(segment, field, form, |document, _| set.insert(document))?;
        }
        sets.push(set);
    }
    for (&(segment, document), wording) in &earlier.0 {
        sets[segment].remove(document);
        if wording.count(forms) > 0 {
            sets[segment].insert(document);
        }
    }
    Ok(sets)
}

impl Matches {
    pub fn of(concepts: &[Concept], sight: &Sight<'_>, earlier: &Earlier) -> Result<Self> {
        let tally = sight.tally();
        let usual_length = (tally.words as f32 / tally.messages.max(1) as f32).max(1.0);
        let damping = |length: f32| weights::K1 * (1.0 - weights::B + weights::B * length / usual_length);
        let dampings: [f32; 256] = std::array::from_fn(|id| damping(FieldNormReader::id_to_fieldnorm(id as u8) as f32));
        let mut holders = Vec::new();
        for (number, segment) in sight.segments.iter().enumerate() {
            let of_concept = |concept: &Concept| match concept.correspondence.get(number) {
                Some(documents) => Ok(documents.iter().map(|document| (document, 1.0 / (1.0 + weights::K1))).collect()),
                None => holders_of(concept, segment, sight, &dampings),
            };
            holders.push(concepts.iter().map(of_concept).collect::<Result<Vec<_>>>()?);
        }
        for (&(segment, document), wording) in &earlier.0 {
            for (holders, concept) in holders[segment].iter_mut().zip(concepts) {
                let count = wording.count(&concept.forms) as f32;
                if count > 0.0 {
                    let at = holders.partition_point(|holder| holder.0 < document);
                    holders.insert(at, (document, count / (count + damping(wording.length() as f32))));
                }
            }
        }
        let messages = (tally.messages as usize + earlier.0.len()) as f32;
        let worth = concepts.iter().enumerate().map(|(index, concept)| {
            let holding = holders.iter().map(|holders| holders[index].len()).sum::<usize>() as f32;
            concept.weight * ((messages - holding + 0.5).max(0.5) / (holding + 0.5)).ln_1p().powf(weights::RARITY_POWER)
        });
        let mut matches = Self { worth: worth.collect(), holders, scored: Vec::new(), holding: Vec::new() };
        matches.add_up(sight);
        Ok(matches)
    }

    /// Always in the order of concepts, so that a score does not depend on how the index is cut into segments.
    fn add_up(&mut self, sight: &Sight<'_>) {
        let mut sums = Vec::new();
        for (segment, holders) in sight.segments.iter().zip(&self.holders) {
            let (mut scored, mut set) = (Vec::new(), Bits::none(segment.reader.max_doc()));
            sums.resize(sums.len().max(segment.reader.max_doc() as usize), 0.0);
            for (holders, worth) in holders.iter().zip(&self.worth) {
                for &(document, strength) in holders {
                    if !set.contains(document) {
                        set.insert(document);
                        scored.push((document, 0.0));
                    }
                    sums[document as usize] += worth * strength;
                }
            }
            scored.iter_mut().for_each(|(document, score)| *score = std::mem::take(&mut sums[*document as usize]));
            self.scored.push(scored);
            self.holding.push(set);
        }
    }

    pub fn holds_any(&self, (segment, document): Place) -> bool {
        self.holding[segment].contains(document)
    }

    /// For each concept. Empty if the document holds none.
    pub fn strengths(&self, place: Place) -> Vec<f32> {
        let strength = |holders: &Holders| {
            holders.binary_search_by_key(&place.1, |holder| holder.0).map_or(0.0, |at| holders[at].1)
        };
        if self.holds_any(place) { self.holders[place.0].iter().map(strength).collect() } else { Vec::new() }
    }
}

fn holders_of(concept: &Concept, segment: &Segment, sight: &Sight<'_>, dampings: &[f32; 256]) -> Result<Holders> {
    let (foreign, own): (Vec<_>, Vec<_>) = concept
        .forms
        .iter()
        .partition(|form| form.first().is_some_and(|term| Language::of_stem(term.as_bytes()).is_some()));
    let mut holders = holders_of_forms(&own, concept.prefix.as_deref(), segment, sight, dampings)?;
    // A word has its English stem beside that of its own language, and counts once.
    holders.extend(holders_of_forms(&foreign, None, segment, sight, dampings)?);
    Ok(merged(holders, f32::max))
}

fn holders_of_forms(
    forms: &[&Form],
    prefix: Option<&str>,
    segment: &Segment,
    sight: &Sight<'_>,
    dampings: &[f32; 256],
) -> Result<Holders> {
    let mut holders = Holders::new();
    let is_all_seen = !sight.is_narrow() && !segment.reader.has_deletes();
    let seen = sight.of(segment);
    for (field, weight) in fields(sight) {
        let lengths = segment.reader.get_fieldnorms_reader(field).map_err(failed)?;
        let mut add = |document, count: u32| {
            if is_all_seen || seen.sees_if_live(document) {
                let (count, damping) = (count as f32, dampings[usize::from(lengths.fieldnorm_id(document))]);
                holders.push((document, weight * count / (count + damping)));
            }
        };
        for form in forms {
            each_holding(segment, field, form, &mut add)?;
        }
        if let Some(prefix) = prefix {
            each_count(segment, field, Wanted::Prefix(prefix), add)?;
        }
    }
    Ok(merged(holders, |one, other| one + other * (1.0 - one)))
}

/// In order, and each document once.
fn merged(mut holders: Holders, join: fn(f32, f32) -> f32) -> Holders {
    if !holders.is_sorted_by(|one, next| one.0 < next.0) {
        holders.sort_by_key(|holder| holder.0);
        holders.dedup_by(|later, kept| {
            let is_same = later.0 == kept.0;
            if is_same {
                kept.1 = join(kept.1, later.1);
            }
            is_same
        });
    }
    holders
}
