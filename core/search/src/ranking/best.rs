//! Which are the best so many? At equal scores, the newest id comes first.

use std::collections::BTreeSet;

use annals_archive::Result;
use annals_proto::MessageId;

use super::filter::Filter;
use crate::sight::Place;

pub(super) struct Best<'a, Score> {
    /// The worst first.
    kept: BTreeSet<(Score, MessageId, Place)>,
    /// The worst one's score, once there are enough.
    least: Option<Score>,
    limit: usize,
    filter: &'a Filter<'a>,
}

impl<'a, Score: Copy + Ord> Best<'a, Score> {
    pub fn new(limit: usize, filter: &'a Filter<'a>) -> Self {
        Self { kept: BTreeSet::new(), least: None, limit, filter }
    }

    #[inline]
    pub fn may_take(&self, score: Score) -> bool {
        self.least <= Some(score)
    }

    /// The filter is asked only about a document that would be kept.
    pub fn offer(&mut self, score: Score, place: Place) -> Result<()> {
        if self.limit == 0 || !self.may_take(score) {
            return Ok(());
        }
        let offered = (score, self.filter.sight.segments[place.0].id(place.1), place);
        if (self.least.is_none() || self.kept.first() < Some(&offered)) && self.filter.admits(place)? {
            self.kept.insert(offered);
            if self.kept.len() > self.limit {
                self.kept.pop_first();
            }
            self.least = self.kept.first().filter(|_| self.kept.len() == self.limit).map(|worst| worst.0);
        }
        Ok(())
    }

    /// The best first.
    pub fn into_ranked(self) -> impl Iterator<Item = (Score, MessageId, Place)> {
        self.kept.into_iter().rev()
    }
}
