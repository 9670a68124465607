//! Which results are shown as one? Those with the same fingerprint that hold the same concepts of the query.
//!
//! So a copy that the query tells apart stays apart, and a result's duplicates are all among the holders of its rarest
//! concept. Nothing is opened, and other matches are not looked at.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::{filter::Filter, holders::position, matches::Matches};
use crate::{bits::Bits, sight::Place};

#[derive(PartialEq, Eq, Hash)]
pub(super) struct Key {
    fingerprint: u64,
    concepts: Vec<usize>,
}

pub(super) struct Likeness<'a> {
    pub filter: &'a Filter<'a>,
    pub matches: &'a Matches,
}

impl Likeness<'_> {
    /// By its text alone, which costs less. `None` for a message that is always shown by itself.
    pub fn rough_key(&self, (number, document): Place) -> Option<Key> {
        let Filter { sight, query, .. } = *self.filter;
        let segment = &sight.segments[number];
        // The fingerprint is of today's wording.
        let is_rewound = sight.as_of.is_some_and(|time| segment.edited(document) > Some(time));
        if query.is_exact || sight.hidden || is_rewound {
            return None;
        }
        Some(Key { fingerprint: segment.fingerprint(document)?, concepts: Vec::new() })
    }

    pub fn key(&self, place: Place) -> Option<Key> {
        let (key, holders) = (self.rough_key(place)?, &self.matches.holders[place.0]);
        let concepts = (0..holders.len()).filter(|&index| position(&holders[index], place.1).is_some());
        Some(Key { concepts: concepts.collect(), ..key })
    }

    /// For each that is shown, its duplicates among the results.
    pub fn duplicates(&self, shown: &[Place], results: &[Bits]) -> Vec<Vec<Place>> {
        let keys: HashMap<_, _> = (0..shown.len()).filter_map(|at| Some((self.key(shown[at])?, at))).collect();
        let holder_count = |&index: &usize| self.matches.holders.iter().map(|it| it[index].len()).sum::<usize>();
        let rarest = |key: &Key| key.concepts.iter().copied().min_by_key(holder_count);
        let searched = BTreeSet::from_iter(keys.keys().map(rarest));
        // Most documents are ruled out by one bit of this.
        let mut wanted = Bits::none(1 << u16::BITS);
        let bit_of = |fingerprint: u64| u32::from(fingerprint as u16);
        keys.keys().for_each(|key| wanted.insert(bit_of(key.fingerprint)));

        let mut found = vec![BTreeSet::new(); shown.len()];
        for (number, segment) in self.filter.sight.segments.iter().enumerate() {
            let mut consider = |document| {
                let place = (number, document);
                if segment.fingerprint(document).is_some_and(|fingerprint| wanted.contains(bit_of(fingerprint)))
                    && results[number].contains(document)
                    && let Some(&at) = self.key(place).and_then(|key| keys.get(&key))
                    && shown[at] != place
                {
                    found[at].insert(place);
                }
            };
            for concept in &searched {
                match *concept {
                    Some(index) => self.matches.holders[number][index].iter().for_each(|holder| consider(holder.0)),
                    None => results[number].without(&self.matches.holding[number]).iter().for_each(&mut consider),
                }
            }
        }
        found.into_iter().map(Vec::from_iter).collect()
    }
}
