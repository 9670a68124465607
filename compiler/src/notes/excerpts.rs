//! How are a chapter's excerpts stored? Each once, however many threads, terms and remarks point at it, in columns.

use std::collections::BTreeMap;

use annals_proto::Micros;
use foldhash::HashMap;
use prost::Message;

use super::Excerpt;
use crate::period::{Day, day_of};

const SECOND: Micros = 1_000_000;
/// In place of a time's microseconds, which are always fewer.
const UNDATED: u32 = SECOND as u32;

/// A number that many excerpts have much the same is kept as its difference from the first's, or from a likely one.
#[derive(Message)]
pub(super) struct Excerpts {
    #[prost(message, required, tag = 1)]
    first: Excerpt,
    #[prost(sint64, repeated, tag = 2)]
    ids: Vec<i64>,
    #[prost(uint64, repeated, tag = 3)]
    authors: Vec<u64>,
    #[prost(sint64, repeated, tag = 4)]
    seconds: Vec<i64>,
    #[prost(uint32, repeated, tag = 5)]
    microseconds: Vec<u32>,
    #[prost(uint32, repeated, tag = 6)]
    starts: Vec<u32>,
    #[prost(uint32, repeated, tag = 7)]
    lengths: Vec<u32>,
    #[prost(fixed64, repeated, tag = 8)]
    hashes: Vec<u64>,
    /// Zero for none, or one more than its difference from the day of sending.
    #[prost(uint64, repeated, tag = 9)]
    headings: Vec<u64>,
    /// From its own id.
    #[prost(sint64, repeated, tag = 10)]
    threads: Vec<i64>,
    /// By place, for the few that name any.
    #[prost(btree_map = "uint32, message", tag = 11)]
    tickets: BTreeMap<u32, Tickets>,
}

#[derive(PartialEq, Message)]
struct Tickets {
    #[prost(string, repeated, tag = 1)]
    names: Vec<String>,
}

/// Fills an [`Excerpts`].
#[derive(Default)]
pub(super) struct ExcerptsWriter {
    pub excerpts: Excerpts,
    places: HashMap<Excerpt, u32>,
}

fn seconds_of(sent_at: Option<Micros>) -> i64 {
    sent_at.unwrap_or(0).div_euclid(SECOND)
}

fn likely_heading(sent_at: Option<Micros>) -> Day {
    sent_at.map_or(0, day_of)
}

impl ExcerptsWriter {
    /// Gives its place. Its score is left to the caller, since that differs from one use to another.
    pub fn add(&mut self, excerpt: &Excerpt) -> u32 {
        let next = self.places.len() as u32;
        let place = *self.places.entry(Excerpt { score: 0, ..excerpt.clone() }).or_insert(next);
        if place == next {
            self.excerpts.push(excerpt);
        }
        place
    }
}

impl Excerpts {
    fn push(&mut self, excerpt: &Excerpt) {
        let Excerpt { id, author, sent_at, start, end, hash, conversation, heading, thread, ref tickets, .. } =
            *excerpt;
        if self.ids.is_empty() {
            self.first = Excerpt { id, sent_at, conversation, ..Excerpt::default() };
        }
        assert_eq!(conversation, self.first.conversation, "a chapter is of one conversation");
        if !tickets.is_empty() {
            self.tickets.insert(self.ids.len() as u32, Tickets { names: tickets.clone() });
        }
        self.ids.push(id.wrapping_sub(self.first.id).cast_signed());
        self.authors.push(author);
        self.seconds.push(seconds_of(sent_at) - seconds_of(self.first.sent_at));
        self.microseconds.push(sent_at.map_or(UNDATED, |time| time.rem_euclid(SECOND) as u32));
        self.starts.push(start);
        self.lengths.push(end.wrapping_sub(start));
        self.hashes.push(hash);
        let from_likely = |day: Day| day.wrapping_sub(likely_heading(sent_at)).cast_unsigned();
        self.headings.push(heading.map_or(0, |day| u64::from(from_likely(day)) + 1));
        self.threads.push(id.wrapping_sub(thread).cast_signed());
    }

    pub fn get(&self, place: u32, score: u32) -> Excerpt {
        let at = place as usize;
        let (id, seconds) =
            (self.first.id.wrapping_add_signed(self.ids[at]), seconds_of(self.first.sent_at) + self.seconds[at]);
        let microseconds = Some(self.microseconds[at]).filter(|&part| part != UNDATED);
        let sent_at = microseconds.map(|part| seconds.wrapping_mul(SECOND).wrapping_add(part.into()));
        let heading = self.headings[at].checked_sub(1);
        Excerpt {
            id,
            author: self.authors[at],
            sent_at,
            start: self.starts[at],
            end: self.starts[at].wrapping_add(self.lengths[at]),
            hash: self.hashes[at],
            conversation: self.first.conversation,
            heading: heading.map(|difference| likely_heading(sent_at).wrapping_add_unsigned(difference as u32)),
            thread: id.wrapping_sub(self.threads[at].cast_unsigned()),
            tickets: self.tickets.get(&place).map(|tickets| tickets.names.clone()).unwrap_or_default(),
            score,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn excerpts_come_back_as_they_were_and_equal_ones_are_stored_once() {
        let mut random = fastrand::Rng::with_seed(3);
        let times = [None, Some(Micros::MIN), Some(-1), Some(0), Some(1_767_225_600_000_001), Some(Micros::MAX)];
        let excerpts = Vec::from_iter((0..200).map(|score| Excerpt {
            id: random.u64(..),
            author: random.u64(..),
            sent_at: times[random.usize(..times.len())],
            start: random.u32(..),
            end: random.u32(..),
            hash: random.u64(..),
            conversation: 7,
            heading: [None, Some(-1), Some(0), Some(random.i32(..))][random.usize(..4)],
            thread: random.u64(..),
            tickets: vec!["OPS-1".into(); random.usize(..3)],
            score,
        }));
        let mut writer = ExcerptsWriter::default();
        let places = Vec::from_iter(excerpts.iter().map(|excerpt| writer.add(excerpt)));
        assert_eq!(writer.add(&Excerpt { score: 999, ..excerpts[5].clone() }), places[5]);
        let stored = Excerpts::decode(&writer.excerpts.encode_to_vec()[..]).unwrap();
        assert_eq!(Vec::from_iter(places.iter().zip(0..).map(|(&place, score)| stored.get(place, score))), excerpts);
    }
}
