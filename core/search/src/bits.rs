//! Which documents of a segment? A bit for each, so that sets are joined 64 at a time.

use std::ops::{BitAndAssign, BitOrAssign, SubAssign};

use tantivy::DocId;

/// Sets that are joined must be of one segment.
#[derive(Clone)]
pub(crate) struct Bits(Vec<u64>);

impl Bits {
    /// Empty, with room for so many documents.
    pub fn none(documents: DocId) -> Self {
        Self(vec![0; documents.div_ceil(64) as usize])
    }

    pub fn all(documents: DocId) -> Self {
        let mut words = vec![u64::MAX; (documents / 64) as usize];
        if !documents.is_multiple_of(64) {
            words.push((1 << (documents % 64)) - 1);
        }
        Self(words)
    }

    /// An empty set of the same segment.
    pub fn cleared(&self) -> Self {
        Self(vec![0; self.0.len()])
    }

    #[inline]
    pub fn insert(&mut self, document: DocId) {
        self.0[(document / 64) as usize] |= 1 << (document % 64);
    }

    pub fn remove(&mut self, document: DocId) {
        self.0[(document / 64) as usize] &= !(1 << (document % 64));
    }

    #[inline]
    pub fn contains(&self, document: DocId) -> bool {
        self.0[(document / 64) as usize] >> (document % 64) & 1 == 1
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|&word| word == 0)
    }

    /// In rising order.
    pub fn iter(&self) -> impl Iterator<Item = DocId> + '_ {
        (0..).zip(&self.0).flat_map(|(index, &word): (DocId, _)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let lowest = (rest != 0).then(|| rest.trailing_zeros())?;
                rest &= rest - 1;
                Some(index * 64 + lowest)
            })
        })
    }

    pub fn filtered(&self, mut is_kept: impl FnMut(DocId) -> bool) -> Self {
        let mut kept = self.cleared();
        self.iter().filter(|&document| is_kept(document)).for_each(|document| kept.insert(document));
        kept
    }

    pub fn and(&self, other: &Self) -> Self {
        let mut both = self.clone();
        both &= other;
        both
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest -= other;
        rest
    }
}

impl BitAndAssign<&Self> for Bits {
    fn bitand_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= other);
    }
}

impl BitOrAssign<&Self> for Bits {
    fn bitor_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
    }
}

impl SubAssign<&Self> for Bits {
    fn sub_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word &= !other);
    }
}
