//! Which messages are closest to the query in meaning, and by how much?

use annals_archive::Result;
use annals_proto::MessageId;
use foldhash::HashMap;

use super::{best::Best, filter::Filter};
use crate::{sight::Place, vectors::Vectors};

/// Only these gain by their meaning, each by how far it is ahead of the last. So any model's scale will do.
const NEAREST: usize = 100;

pub(crate) struct Meaning<'a> {
    pub vectors: &'a Vectors,
    pub query: Vec<f32>,
    pub similarity_min: f32,
}

pub(super) struct Nearness {
    /// 1 for the nearest.
    pub share: f32,
    /// Whether it is near enough to be a result for that alone.
    pub suffices: bool,
}

impl Meaning<'_> {
    pub(super) fn nearest(&self, filter: &Filter<'_>) -> Result<HashMap<Place, Nearness>> {
        let wanted = (filter.sight.is_narrow() || filter.is_narrow()).then(|| admitted(filter));
        let is_wanted = |id: MessageId| {
            wanted
                .as_ref()
                .is_none_or(|bits| bits.get((id.0 / 64) as usize).is_some_and(|bits| (bits >> (id.0 % 64)) & 1 == 1))
        };
        let mut best = Best::new(NEAREST, filter);
        self.vectors.compare(&self.query, is_wanted, |id, similarity| {
            let is_in_reach = similarity > 0.0 && best.may_take(similarity.to_bits());
            let place = is_in_reach.then(|| filter.sight.find(id)).flatten();
            place.map_or(Ok(()), |place| best.offer(similarity.to_bits(), place))
        })?;
        let nearest: Vec<_> = best.into_ranked().map(|(bits, _, place)| (place, f32::from_bits(bits))).collect();
        let first = nearest.first().map_or(0.0, |near| near.1);
        let last = nearest.get(NEAREST - 1).map_or(0.0, |near| near.1);
        let nearness = |similarity: f32| Nearness {
            share: if first > last { (similarity - last) / (first - last) } else { 1.0 },
            suffices: similarity >= self.similarity_min,
        };
        Ok(nearest.into_iter().map(|(place, similarity)| (place, nearness(similarity))).collect())
    }
}

/// A bit for each id, so that the vectors of the others are not even read.
fn admitted(filter: &Filter<'_>) -> Vec<u64> {
    let mut bits = Vec::new();
    for (number, segment) in filter.sight.segments.iter().enumerate() {
        for document in filter.sight.of(segment).among(&filter.estimates[number].possible).iter() {
            let id = segment.id(document).0;
            bits.resize(bits.len().max((id / 64) as usize + 1), 0);
            bits[(id / 64) as usize] |= 1 << (id % 64);
        }
    }
    bits
}
