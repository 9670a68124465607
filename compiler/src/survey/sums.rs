//! What do the chapters' counts add up to, and which chapters does each subject draw on?
//!
//! Both are stored. A chapter that changes subtracts its old notes and adds its new ones.

use std::collections::BTreeSet;

use annals_archive::Result;
use foldhash::HashMap;
use prost::Message;

use crate::{
    notes::{ChapterNotes, TermCount},
    short_hash,
    tables::{Editor, Table, Tables, damaged},
    weights::Weights,
};

/// Something that decides how a chapter is read or filed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Mention {
    Term(u64),
    /// By a hash of its name.
    Ticket(u64),
    Author(u64),
    /// By an identity of its message.
    Question(u64),
    Reading(u64),
}

impl Mention {
    fn key(self) -> Vec<u8> {
        let (letter, number) = match self {
            Self::Term(key) => (b't', key),
            Self::Ticket(hash) => (b'k', hash),
            Self::Author(id) => (b'p', id),
            Self::Question(identity) => (b'q', identity),
            Self::Reading(id) => (b'r', id),
        };
        [&[letter][..], &number.to_be_bytes()].concat()
    }

    /// The numbers of the chapters whose notes have it.
    pub fn chapters(self, tables: &Tables) -> Result<Vec<u32>> {
        let chapters: Weights = tables.get(Table::Chapters, self.key())?.unwrap_or_default();
        Ok(chapters.iter().map(|(number, _)| number as u32).collect())
    }

    fn all_in(ChapterNotes { counts, notes }: &ChapterNotes) -> Vec<Self> {
        let mut all = Vec::from_iter(notes.keys.iter().copied().map(Self::Term));
        all.extend(notes.shares().map(|(person, _)| Self::Author(person)));
        all.extend(counts.readings.iter().copied().map(Self::Reading));
        for details in notes.details() {
            let quoted = details.findings.iter().flat_map(|finding| finding.reply.iter().chain([&finding.said]));
            let tickets = quoted.chain(&details.references).flat_map(|excerpt| &excerpt.tickets);
            all.extend(tickets.map(|name| Self::Ticket(short_hash(name))));
            for finding in &details.findings {
                all.extend(finding.terms.iter().copied().map(Self::Term));
                all.extend((finding.person != 0).then_some(Self::Author(finding.person)));
                all.extend(finding.identities.iter().copied().map(Self::Question));
            }
        }
        all.sort_unstable();
        all.dedup();
        all
    }
}

/// The places of a [`TermSum`]'s counts that are not a [`TermCount`]'s own.
const ORDINARY: usize = 7;
const PHRASE: usize = 8;
const NAMED_AUTHORS: usize = 9;
const COUNTS: usize = 10;

/// A term's counts over many chapters. What one chapter has as a flag or a bit is here a count of chapters.
#[derive(Clone, PartialEq, Message)]
pub(super) struct TermSum {
    /// Its counts, and then one for each bit of `people`, the lowest first.
    #[prost(sint32, repeated, tag = 1)]
    numbers: Vec<i32>,
    #[prost(uint64, tag = 2)]
    people: u64,
}

impl TermSum {
    fn add(&mut self, counts: [i32; COUNTS], people: impl Iterator<Item = (u32, i32)>) {
        self.numbers.resize(self.numbers.len().max(COUNTS), 0);
        self.numbers.iter_mut().zip(counts).for_each(|(sum, more)| *sum = sum.wrapping_add(more));
        for (bit, by) in people {
            let place = COUNTS + (self.people & ((1 << bit) - 1)).count_ones() as usize;
            if self.people >> bit & 1 == 0 {
                self.numbers.insert(place, 0);
                self.people |= 1 << bit;
            }
            self.numbers[place] += by;
            if self.numbers[place] == 0 {
                self.numbers.remove(place);
                self.people &= !(1 << bit);
            }
        }
    }

    fn add_count(&mut self, count: &TermCount, sign: i32) {
        let TermCount {
            threads, dwelt_on, mentions, alone, as_noun, as_name, as_subject, is_ordinary, is_phrase, ..
        } = *count;
        let counts =
            [threads, dwelt_on, mentions, alone, as_noun, as_name, as_subject, is_ordinary.into(), is_phrase.into(), 0];
        self.add(counts.map(|count| count.cast_signed() * sign), bits(count.people).map(|bit| (bit, sign)));
    }

    fn add_sum(&mut self, other: &Self) {
        if let Some((counts, people)) = other.numbers.split_first_chunk() {
            self.add(*counts, bits(other.people).zip(people.iter().copied()));
        }
    }

    fn is_zero(&self) -> bool {
        self.numbers.iter().all(|&number| number == 0)
    }

    /// `None` if no chapter counts it, or if it is an author's name.
    pub fn as_count(&self, key: u64) -> Option<TermCount> {
        let counts = self.numbers.first_chunk::<COUNTS>()?.map(i32::cast_unsigned);
        let [threads, dwelt_on, mentions, alone, as_noun, as_name, as_subject, ..] = counts;
        let (people, is_ordinary, is_phrase) = (self.people, counts[ORDINARY] > 0, counts[PHRASE] > 0);
        let count = TermCount {
            key,
            threads,
            dwelt_on,
            mentions,
            alone,
            as_noun,
            as_name,
            people,
            is_ordinary,
            is_phrase,
            as_subject,
        };
        (threads > 0 && counts[NAMED_AUTHORS] == 0).then_some(count)
    }
}

fn bits(set: u64) -> impl Iterator<Item = u32> {
    std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)))
        .take_while(|&rest| rest != 0)
        .map(u64::trailing_zeros)
}

/// What changed chapters have taken from the sums, and given them.
#[derive(Default)]
pub(crate) struct Recount {
    terms: HashMap<u64, TermSum>,
    pub(super) tickets: HashMap<String, i64>,
    replies: HashMap<u64, i64>,
    pub(super) threads: i64,
    /// Their messages.
    pub(super) authors: HashMap<u64, i64>,
    /// The numbers of the chapters that have come to have each. Those that no longer do are negative.
    chapters: HashMap<Mention, Vec<i32>>,
}

/// The difference that one chapter makes, which is worked out before the [`Recount`] is locked.
pub(crate) struct Revision<'a> {
    number: i32,
    /// Each with its sign.
    notes: Vec<(&'a ChapterNotes, i32)>,
    mentions: Vec<(Mention, i32)>,
}

impl<'a> Revision<'a> {
    pub fn of(number: u32, old: Option<&'a ChapterNotes>, new: Option<&'a ChapterNotes>) -> Self {
        let [gone, come] = [old, new].map(|notes| notes.map(Mention::all_in).unwrap_or_default());
        let only = |these: &[Mention], others: &[Mention], sign| {
            Vec::from_iter(these.iter().filter(|it| others.binary_search(it).is_err()).map(|&it| (it, sign)))
        };
        let notes = old.map(|old| (old, -1)).into_iter().chain(new.map(|new| (new, 1))).collect();
        Self { number: number.cast_signed(), notes, mentions: [only(&gone, &come, -1), only(&come, &gone, 1)].concat() }
    }
}

impl Recount {
    pub fn add(&mut self, revision: Revision<'_>) {
        for (ChapterNotes { counts, notes }, sign) in revision.notes {
            let signed = |count: u64| count.cast_signed() * i64::from(sign);
            counts.terms.iter().for_each(|count| self.terms.entry(count.key).or_default().add_count(&count, sign));
            for (name, &messages) in &counts.tickets {
                *self.tickets.entry(name.clone()).or_default() += signed(messages.into());
            }
            counts.replied_to.iter().for_each(|&identity| *self.replies.entry(identity).or_default() += signed(1));
            notes
                .shares()
                .for_each(|(person, share)| *self.authors.entry(person).or_default() += signed(share.messages));
            self.threads += signed(counts.threads.into());
        }
        for (mention, sign) in revision.mentions {
            self.chapters.entry(mention).or_default().push(revision.number * sign);
        }
    }

    /// For the terms in an author's name.
    pub(super) fn add_name(&mut self, keys: &[u64], sign: i32) {
        let counts = std::array::from_fn(|place| if place == NAMED_AUTHORS { sign } else { 0 });
        keys.iter().for_each(|&key| self.terms.entry(key).or_default().add(counts, std::iter::empty()));
    }

    /// Shows `changed` each term's count before and after.
    pub(super) fn store_terms(
        &mut self,
        editor: &Editor,
        changed: impl Fn([Option<TermCount>; 2]) -> Result<()> + Sync,
    ) -> Result<()> {
        let changes = std::mem::take(&mut self.terms).into_iter().filter(|(_, change)| !change.is_zero());
        in_parts(changes, |&(key, ref change)| {
            let mut sum: TermSum = editor.flushed.get(Table::Terms, key.to_be_bytes())?.unwrap_or_default();
            let before = sum.as_count(key);
            sum.add_sum(change);
            changed([before, sum.as_count(key)])?;
            editor.set(Table::Terms, key.to_be_bytes(), &if sum.is_zero() { TermSum::default() } else { sum })
        })
    }

    pub(super) fn store_chapters(&mut self, editor: &Editor) -> Result<()> {
        in_parts(std::mem::take(&mut self.chapters).into_iter(), |(mention, changes)| {
            let mut chapters: Weights = editor.flushed.get(Table::Chapters, mention.key())?.unwrap_or_default();
            chapters.add(changes.iter().map(|number| (number.unsigned_abs().into(), number.signum().into())))?;
            editor.set(Table::Chapters, mention.key(), &chapters)
        })
    }

    /// Gives the questions that have come to have a reply, or no longer do.
    pub(super) fn store_replies(&self, editor: &Editor) -> Result<BTreeSet<Mention>> {
        let mut turned = BTreeSet::new();
        for (&identity, &by) in self.replies.iter().filter(|(_, by)| **by != 0) {
            let before: u64 = editor.flushed.get(Table::RepliedTo, identity.to_be_bytes())?.unwrap_or(0);
            let after = before.checked_add_signed(by).ok_or_else(damaged)?;
            editor.set(Table::RepliedTo, identity.to_be_bytes(), &after)?;
            turned.extend((before == 0 || after == 0).then_some(Mention::Question(identity)));
        }
        Ok(turned)
    }
}

/// In the order of keys, so that each core reads its own leaves.
fn in_parts<K: Ord + Copy + Sync, V: Sync>(
    changes: impl Iterator<Item = (K, V)>,
    store: impl Fn(&(K, V)) -> Result<()> + Sync,
) -> Result<()> {
    let mut changes = Vec::from_iter(changes);
    changes.sort_unstable_by_key(|(key, _)| *key);
    annals_archive::parallel::map(&Vec::from_iter(changes.chunks(256)), |part| part.iter().try_for_each(&store))
        .map(drop)
}
