//! How are the best few of many things kept, when any of them may be taken away again?
//!
//! A list keeps some more than its page shows, and is always the top of the whole ranking, with no gap. Taking one away
//! moves the rest up. Only when too few are left must the list be made again, from the chapters that it draws on.

use std::cmp::Reverse;

use annals_archive::Result;
use foldhash::{HashSet, HashSetExt};
use prost::{Message, bytes::Bytes};

use crate::{
    notes::{Excerpt, Order},
    short_hash,
    tables::{damaged, decode},
};

/// The same words are listed once, unless they are so few that anyone might say them at another time.
const REPEATED_BYTES_MIN: u32 = 50;

/// The highest score comes first, and of equals the latest. Only parts of one message can tie.
type Rank = (u32, Order);

#[derive(Clone, PartialEq, Message)]
struct Entry {
    #[prost(uint32, tag = 1)]
    score: u32,
    #[prost(sint64, optional, tag = 2)]
    sent_at: Option<i64>,
    #[prost(uint64, tag = 3)]
    id: u64,
    #[prost(uint32, tag = 4)]
    start: u32,
    /// Of its words, with the time if they are few.
    #[prost(fixed64, tag = 5)]
    hash: u64,
    /// The thing itself, which is decoded only to be shown.
    #[prost(bytes = "bytes", tag = 6)]
    body: Bytes,
}

impl Entry {
    fn rank(&self) -> Rank {
        (self.score, (self.sent_at, self.id, self.start))
    }
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Best {
    /// Best first, once it is trimmed. Repetitions are among them.
    #[prost(message, repeated, tag = 1)]
    entries: Vec<Entry>,
    /// How many there are, kept or not.
    #[prost(uint64, tag = 2)]
    offered: u64,
    /// The most that a page may show.
    #[prost(uint32, tag = 3)]
    limit: u32,
}

/// A list that is being filled.
#[derive(Default)]
pub(crate) struct Offers {
    best: Best,
    /// Of the last that was kept, once some were not. Most offers end at this.
    floor: Option<Rank>,
    next_trim: usize,
}

impl Offers {
    /// `body` is asked for only if the thing is kept.
    pub fn offer(&mut self, excerpt: &Excerpt, limit: u32, body: impl FnOnce() -> Bytes) {
        let Excerpt { score, sent_at, id, start, end, hash, .. } = *excerpt;
        (self.best.offered, self.best.limit) = (self.best.offered + 1, limit);
        if Some((score, excerpt.order())) > self.floor {
            // One mail is often in several mailboxes. A subject is the same for threads that are not.
            let hash = match (end - start, sent_at) {
                (REPEATED_BYTES_MIN.., _) => hash,
                (1.., Some(time)) => hash ^ time.cast_unsigned(),
                _ => short_hash([hash, id, start.into(), score.into()].map(u64::to_le_bytes).as_flattened()),
            };
            self.best.entries.push(Entry { score, sent_at, id, start, hash, body: body() });
            if self.best.entries.len() > self.next_trim.max(2 * limit as usize) {
                self.best.trim();
                (self.floor, self.next_trim) = (self.best.floor(), self.best.entries.len() + limit as usize / 2);
            }
        }
    }

    pub fn finish(mut self) -> Best {
        self.best.trim();
        self.best
    }
}

impl Best {
    /// Takes away all that `gone` was offered, and adds all that `come` was. False if too few are left to be sure of
    /// what a page shows.
    pub fn exchange(&mut self, gone: &Self, come: Self) -> Result<bool> {
        let floor = self.floor().max(come.floor());
        self.offered = (self.offered + come.offered).checked_sub(gone.offered).ok_or_else(damaged)?;
        self.limit = self.limit.max(come.limit);
        // Whatever is kept here is also among the best of its own chapters.
        self.entries.retain(|entry| gone.entries.binary_search_by(|other| entry.rank().cmp(&other.rank())).is_err());
        self.entries.extend(come.entries);
        self.entries.retain(|entry| Some(entry.rank()) >= floor);
        self.trim();
        Ok(self.entries.len() as u64 == self.offered || self.distinct().count() >= self.limit as usize)
    }

    pub fn is_empty(&self) -> bool {
        self.offered == 0
    }

    /// Less the repetitions among those that a page may show.
    pub fn total(&self) -> u64 {
        let (shown, end) = self.shown_places().fold((0, 0), |(shown, _), place| (shown + 1, place + 1));
        let end = if shown < self.limit as usize { self.entries.len() } else { end };
        self.offered - (end - shown) as u64
    }

    /// How many a page may show.
    pub fn shown(&self) -> usize {
        self.shown_places().count()
    }

    /// Best first.
    pub fn first<T: Message + Default>(&self, limit: usize) -> Result<Vec<T>> {
        self.shown_places().take(limit).map(|place| decode(self.entries[place].body.clone())).collect()
    }

    /// The best `limit`, the latest first.
    pub fn latest_first<T: Message + Default>(&self, limit: usize) -> Result<Vec<T>> {
        let mut entries = Vec::from_iter(self.shown_places().take(limit).map(|place| &self.entries[place]));
        entries.sort_by_key(|entry| Reverse(entry.rank().1));
        entries.into_iter().map(|entry| decode(entry.body.clone())).collect()
    }

    /// Nothing is known of what ranks lower. `None` if all is kept.
    fn floor(&self) -> Option<Rank> {
        self.entries.last().filter(|_| (self.entries.len() as u64) < self.offered).map(Entry::rank)
    }

    fn trim(&mut self) {
        self.entries.sort_by_key(|entry| Reverse(entry.rank()));
        let kept = self.limit as usize + self.limit as usize / 2;
        let first_spare = self.distinct().nth(kept);
        self.entries.truncate(first_spare.unwrap_or(usize::MAX));
    }

    fn shown_places(&self) -> impl Iterator<Item = usize> {
        self.distinct().take(self.limit as usize)
    }

    /// The places of those that repeat no better one.
    fn distinct(&self) -> impl Iterator<Item = usize> {
        let mut seen = HashSet::with_capacity(self.entries.len());
        (0..self.entries.len()).filter(move |&place| seen.insert(self.entries[place].hash))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of<'a>(excerpts: impl IntoIterator<Item = &'a Excerpt>) -> Best {
        let mut offers = Offers::default();
        excerpts.into_iter().for_each(|excerpt| offers.offer(excerpt, 4, || excerpt.encode_to_vec().into()));
        offers.finish()
    }

    #[test]
    fn a_list_that_is_changed_shows_what_a_new_one_would_or_says_that_it_cannot() {
        let mut random = fastrand::Rng::with_seed(5);
        let (mut chapters, mut best, mut refills) = (vec![Vec::new(); 4], Best::default(), 0);
        for step in 0..2000_u64 {
            let place = random.usize(..chapters.len());
            let excerpt = |number: u64| Excerpt {
                id: step * 100 + number,
                score: random.u32(..6),
                end: random.u32(..120),
                hash: random.u64(..4),
                ..Excerpt::default()
            };
            let new = Vec::from_iter((0..step % 13).map(excerpt));
            let (come, gone) = (of(&new), of(&std::mem::replace(&mut chapters[place], new)));
            let whole = of(chapters.iter().flatten());
            if !best.exchange(&gone, come).unwrap() {
                (best, refills) = (whole.clone(), refills + 1);
            }
            let shown = |best: &Best| (best.first::<Excerpt>(9).unwrap(), best.total());
            assert_eq!(shown(&best), shown(&whole), "step {step}");
        }
        assert!((1..1000).contains(&refills), "{refills}");
    }
}
