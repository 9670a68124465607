//! Which are the best so many? At equal scores, the newest id comes first.

use std::collections::BTreeSet;

use annals_archive::Result;
use annals_proto::MessageId;
use foldhash::HashMap;

use super::{duplicates::Key, filter::Filter};
use crate::sight::Place;

type Entry<Score> = (Score, MessageId, Place);

pub(super) struct Best<'a, Score> {
    /// The worst first.
    kept: BTreeSet<Entry<Score>>,
    /// The worst one's score, once there are enough.
    least: Option<Score>,
    limit: usize,
    filter: &'a Filter<'a>,
    groups: Option<Groups<'a, Score>>,
}

struct Groups<'a, Score> {
    key: &'a dyn Fn(Place) -> Option<Key>,
    members_max: usize,
    /// The best that each has been offered, whether or not they are still kept.
    members: HashMap<Key, BTreeSet<Entry<Score>>>,
}

impl<Score: Copy + Ord> Groups<'_, Score> {
    /// Gives the member that is now one too many, which may be the new one.
    fn add(&mut self, entry: Entry<Score>) -> Option<Entry<Score>> {
        let members = self.members.entry((self.key)(entry.2)?).or_default();
        members.insert(entry);
        if members.len() > self.members_max { members.pop_first() } else { None }
    }
}

impl<'a, Score: Copy + Ord> Best<'a, Score> {
    pub fn new(limit: usize, filter: &'a Filter<'a>) -> Self {
        Self { kept: BTreeSet::new(), least: None, limit, filter, groups: None }
    }

    /// Keeps only the best so many of those that have one key.
    pub fn of_each(self, members_max: usize, key: &'a dyn Fn(Place) -> Option<Key>) -> Self {
        Self { groups: Some(Groups { key, members_max, members: HashMap::default() }), ..self }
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
            if let Some(surplus) = self.groups.as_mut().and_then(|groups| groups.add(offered)) {
                self.kept.remove(&surplus);
            }
            if self.kept.len() > self.limit {
                self.kept.pop_first();
            }
            self.least = self.kept.first().filter(|_| self.kept.len() == self.limit).map(|worst| worst.0);
        }
        Ok(())
    }

    /// The best first.
    pub fn into_ranked(self) -> impl Iterator<Item = Entry<Score>> {
        self.kept.into_iter().rev()
    }
}
