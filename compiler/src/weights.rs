//! How are counts stored so that they can be subtracted? By key, in order, and packed.

use annals_archive::Result;
use prost::{Message, bytes::Bytes};

use crate::{tables::damaged, varints};

/// No weight is zero.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct Weights {
    /// For each: its key's step from the last one's, and its weight.
    #[prost(bytes = "bytes", tag = 1)]
    packed: Bytes,
}

impl Weights {
    pub fn iter(&self) -> impl Iterator<Item = (u64, u64)> + '_ {
        let (mut numbers, mut key) = (varints::numbers(&self.packed), 0);
        std::iter::from_fn(move || {
            key += numbers.next()?;
            Some((key, numbers.next()?))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.packed.is_empty()
    }

    pub fn total(&self) -> u64 {
        self.iter().map(|(_, weight)| weight).sum()
    }

    /// Fails if that takes away more than there is.
    pub fn add(&mut self, changes: impl IntoIterator<Item = (u64, i64)>) -> Result<()> {
        let mut changes = Vec::from_iter(changes);
        changes.sort_unstable_by_key(|&(key, _)| key);
        let (mut packed, mut last) = (Vec::with_capacity(self.packed.len() + changes.len() * 3), 0);
        let mut push = |(key, weight): (u64, u64)| {
            if weight > 0 {
                varints::push(&mut packed, key - std::mem::replace(&mut last, key));
                varints::push(&mut packed, weight);
            }
        };
        let mut old = self.iter().peekable();
        for same in changes.chunk_by(|one, next| one.0 == next.0) {
            let (key, change) = (same[0].0, same.iter().map(|&(_, change)| change).sum());
            std::iter::from_fn(|| old.next_if(|&(other, _)| other < key)).for_each(&mut push);
            let weight = old.next_if(|&(other, _)| other == key).map_or(0, |(_, weight)| weight);
            push((key, weight.checked_add_signed(change).ok_or_else(damaged)?));
        }
        old.for_each(push);
        self.packed = packed.into();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_taken_away_leaves_no_trace_and_too_much_is_refused() {
        let mut weights = Weights::default();
        weights.add([(u64::MAX, 2), (0, 1), (300, 5), (0, 1)]).unwrap();
        let before = weights.clone();
        weights.add([(7, 3), (300, -5)]).unwrap();
        assert_eq!(Vec::from_iter(weights.iter()), [(0, 2), (7, 3), (u64::MAX, 2)]);
        weights.add([(300, 5), (7, -3)]).unwrap();
        assert!(weights == before && weights.add([(1, -1)]).is_err());
    }
}
