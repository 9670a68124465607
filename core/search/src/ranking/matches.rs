//! Which documents in sight hold each concept, how strongly, and how rare is it among them?
//!
//! This is BM25, a concept at a time. Every posting is read, since rarity has to be counted within the reader's sight.

use annals_archive::Result;
use foldhash::HashSet;

use super::{
    context::Line,
    earlier::Earlier,
    holders::{ByField, Holders, Scale, each_holding, either, position, strength},
    passages, weights,
};
use crate::{
    bits::Bits,
    query::{Concept, Form},
    schema::{BORROWED, HIDDEN, OWN},
    sight::{Place, Sight},
};

pub(super) struct Matches {
    /// For each concept, its rarity times its weight.
    pub worth: Vec<f32>,
    /// For each segment and concept.
    pub holders: Vec<Vec<Holders>>,
    /// The same by their own words alone, or `None` if that is the same.
    unborrowed: Vec<Vec<Option<Holders>>>,
    /// For each segment, the documents that hold any concept, with their own scores.
    pub scored: Vec<Holders>,
    pub holding: Vec<Bits>,
}

/// For each segment, the documents that hold any of the forms.
pub(super) fn holding_any(forms: &[Form], sight: &Sight<'_>, earlier: &Earlier) -> Result<Vec<Bits>> {
    let mut sets = Vec::new();
    for segment in sight.segments {
        let mut set = Bits::none(segment.reader.max_doc());
        let fields = [OWN, BORROWED].into_iter().chain(sight.hidden.then_some(HIDDEN));
        for (field, form) in fields.flat_map(|field| forms.iter().map(move |form| (field, form))) {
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
        let (scale, mut found) = (Scale::of(tally), Vec::new());
        for (number, segment) in sight.segments.iter().enumerate() {
            let of_concept = |concept: &Concept| match concept.correspondence.get(number) {
                Some(documents) => {
                    let own = documents.iter().map(|document| (document, 1.0 / (1.0 + weights::K1))).collect();
                    Ok(ByField { own, ..ByField::default() })
                }
                None => ByField::of(concept, segment, sight, &scale),
            };
            found.push(concepts.iter().map(of_concept).collect::<Result<Vec<_>>>()?);
        }
        passages::raise(&mut found, concepts, sight, &scale)?;
        for (&(segment, document), wording) in &earlier.0 {
            for (ByField { own, .. }, concept) in found[segment].iter_mut().zip(concepts) {
                let count = wording.count(&concept.forms) as f32;
                if count > 0.0 {
                    let at = own.partition_point(|holder| holder.0 < document);
                    own.insert(at, (document, scale.own(count, wording.length() as u32)));
                }
            }
        }
        let join = |ByField { own, borrowed }| {
            let unborrowed = (!borrowed.is_empty()).then(|| own.clone());
            (either(own, borrowed), unborrowed)
        };
        let (mut holders, mut unborrowed): (Vec<Vec<_>>, Vec<Vec<_>>) =
            found.into_iter().map(|found| found.into_iter().map(join).unzip()).unzip();
        let messages = (tally.messages as usize + earlier.0.len()) as f32;
        let mut worth = Vec::new();
        for (index, concept) in concepts.iter().enumerate() {
            let holding = holders.iter().map(|holders| holders[index].len()).sum::<usize>() as f32;
            let rarity = ((messages - holding + 0.5).max(0.5) / (holding + 0.5)).ln_1p();
            worth.push(concept.weight * rarity.powf(weights::RARITY_POWER));
            for ((segment, holders), unborrowed) in sight.segments.iter().zip(&mut holders).zip(&mut unborrowed) {
                for list in [&mut holders[index]].into_iter().chain(&mut unborrowed[index]) {
                    scale.raise_mentions(list, segment, holding / messages);
                }
            }
        }
        let (scored, holding) = add_up(&holders, &worth, sight, |strength| strength);
        Ok(Self { worth, holders, unborrowed, scored, holding })
    }

    /// The greatest share of the query's worth that one document holds.
    pub fn coverage(&self, sight: &Sight<'_>) -> f32 {
        let (held, _) = add_up(&self.holders, &self.worth, sight, |_| 1.0);
        held.iter().flatten().map(|held| held.1).fold(0.0, f32::max) / self.worth.iter().sum::<f32>()
    }

    /// Lowers the concepts that messages quote and an earlier one of their thread holds, and gives those messages.
    pub fn discount_repeats(&mut self, threads: &[Line]) -> HashSet<Place> {
        let mut repeating = HashSet::default();
        for index in 0..self.worth.len() {
            if self.unborrowed.iter().all(|of_segment| of_segment[index].is_none()) {
                continue;
            }
            let mut later = HashSet::default();
            for thread in threads {
                let places = thread.members.iter().map(|member| member.place);
                later.extend(places.filter(|place| position(&self.holders[place.0][index], place.1).is_some()).skip(1));
            }
            for (segment, document) in later {
                let (holders, own) = (&mut self.holders[segment][index], &self.unborrowed[segment][index]);
                let (Some(at), Some(own)) = (position(holders, document), own) else { continue };
                let own = strength(own, document);
                if own < holders[at].1 {
                    holders[at].1 = own + weights::REPEATED * (holders[at].1 - own);
                    repeating.insert((segment, document));
                }
            }
        }
        repeating
    }

    pub fn holds_any(&self, (segment, document): Place) -> bool {
        self.holding[segment].contains(document)
    }

    /// For each concept. Empty if the document holds none.
    pub fn strengths(&self, place: Place) -> Vec<f32> {
        let each = self.holders[place.0].iter().map(|holders| strength(holders, place.1));
        if self.holds_any(place) { each.collect() } else { Vec::new() }
    }
}

/// By segment, each holder's sum, and the set of them.
///
/// Always in the order of concepts, so that a score does not depend on how the index is cut into segments.
fn add_up(
    holders: &[Vec<Holders>],
    worth: &[f32],
    sight: &Sight<'_>,
    share: impl Fn(f32) -> f32,
) -> (Vec<Holders>, Vec<Bits>) {
    let mut sums = Vec::new();
    let each = sight.segments.iter().zip(holders).map(|(segment, holders)| {
        let (mut scored, mut set) = (Vec::new(), Bits::none(segment.reader.max_doc()));
        sums.resize(sums.len().max(segment.reader.max_doc() as usize), 0.0);
        for (holders, worth) in holders.iter().zip(worth) {
            for &(document, strength) in holders {
                if !set.contains(document) {
                    set.insert(document);
                    scored.push((document, 0.0));
                }
                sums[document as usize] += worth * share(strength);
            }
        }
        scored.iter_mut().for_each(|(document, score)| *score = std::mem::take(&mut sums[*document as usize]));
        (scored, set)
    });
    each.unzip()
}
