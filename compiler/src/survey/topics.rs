//! Which terms get a page?
//!
//! A topic is a term that several people use in several threads, as a noun, by itself, and that threads dwell on. A
//! word that merely turns up everywhere fails the last test, whatever the group talks about.

use annals_archive::Result;

use super::sums::{Recount, TermSum};
use crate::{
    analysis::key_of,
    ledger::Topic,
    notes::TermCount,
    schema::{PageType, Schema},
    tables::{Editor, Table, Tables},
};

const TOPICS_MIN: u32 = 60;
const TOPICS_MAX: u32 = 600;
const THREADS_PER_TOPIC: u32 = 6;
/// Of those that only the limit on topics kept out, these many are named.
const MISSED_MAX: usize = 10;

impl Topic {
    /// People write it with a capital or as code.
    pub fn is_entity(&self) -> bool {
        self.count.as_name * 2 > self.count.mentions
    }
}

/// Keeps the three leading binary digits, so that one message seldom changes what depends on a count.
pub(crate) fn coarse(count: u32) -> u32 {
    let dropped = (u32::BITS - count.leading_zeros()).saturating_sub(3);
    count >> dropped << dropped
}

fn weight(count: &TermCount) -> u32 {
    let is_specific = (count.is_phrase && !count.is_ordinary) || count.as_name * 2 > count.mentions;
    coarse(count.dwelt_on.saturating_mul(4).saturating_add(count.threads).saturating_mul(if is_specific {
        2
    } else {
        1
    }))
}

/// What it takes to be a topic. It rises with the wiki's number of threads.
#[derive(PartialEq)]
pub(super) struct Bar {
    threads_min: u32,
    dwelt_on_min: u32,
    people_min: u32,
    /// The keys of the schema's own names, which come first whatever their counts.
    named: Vec<u64>,
}

impl Bar {
    pub fn at(threads: u32, schema: &Schema) -> Self {
        let (threads_min, dwelt_on_min, people_min) = match threads {
            0..128 => (2, 0, 2),
            128..1024 => (3, 1, 2),
            1024..16_384 => (4, 2, 3),
            _ => (8, 4, 4),
        };
        let thresholds = &schema.thresholds;
        let dwelt_on_min = thresholds.topic_threads.map_or(dwelt_on_min, |threads| dwelt_on_min.min(threads / 2));
        let (threads_min, people_min) =
            (thresholds.topic_threads.unwrap_or(threads_min), thresholds.topic_people.unwrap_or(people_min));
        let named: Vec<_> = schema.aliases.keys().map(|name| key_of(name)).collect();
        Self { threads_min, dwelt_on_min, people_min, named }
    }

    fn is_met_by(&self, count: &TermCount) -> bool {
        let Self { threads_min, dwelt_on_min, people_min, .. } = *self;
        let share = |part: u32, whole: u32| u64::from(part) * 100 / u64::from(whole.max(1));
        let is_specific = share(count.as_name, count.mentions) > 66 || (count.is_phrase && !count.is_ordinary);
        let is_dwelt_on = match (is_specific, count.is_phrase) {
            (true, _) => count.dwelt_on >= dwelt_on_min,
            (false, true) => count.dwelt_on >= dwelt_on_min.max(1) && share(count.dwelt_on, count.threads) >= 15,
            // One plain word has many senses, and needs the most evidence.
            (false, false) => {
                count.dwelt_on > dwelt_on_min * 2
                    && share(count.dwelt_on, count.threads) >= if count.dwelt_on >= 8 { 15 } else { 22 }
            }
        };
        count.threads >= threads_min
            && count.people.count_ones() >= people_min.min(32)
            && is_dwelt_on
            && share(count.alone, count.mentions)
                >= if count.is_phrase {
                    50
                } else if count.dwelt_on >= 8 {
                    20
                } else {
                    30
                }
            && share(count.as_noun, count.mentions) >= 25
    }

    /// Higher is better.
    fn weight(&self, count: &TermCount) -> u64 {
        u64::from(self.named.contains(&count.key)) << 32 | u64::from(weight(count))
    }

    /// Its key among the ranked terms, if it would do as a topic.
    fn place(&self, count: &TermCount) -> Option<Vec<u8>> {
        let is_ranked = self.named.contains(&count.key) || self.is_met_by(count);
        is_ranked.then(|| [(!self.weight(count)).to_be_bytes(), count.key.to_be_bytes()].concat())
    }

    fn rank(&self, editor: &Editor, count: &TermCount) -> Result<()> {
        self.place(count).map_or(Ok(()), |place| editor.put(Table::RankedTerms, place, count))
    }

    /// Stores the terms' new counts, and ranks them anew. Those that are stored were ranked by `before`.
    pub fn recount(&self, before: &Self, recount: &mut Recount, editor: &Editor) -> Result<()> {
        if self != before {
            editor.clear(Table::RankedTerms)?;
            let mut ranked = Ok(());
            editor.flushed.each(Table::Terms, |key, sum: TermSum| {
                let count = key.try_into().ok().and_then(|key| sum.as_count(u64::from_be_bytes(key)));
                ranked = count.map_or(Ok(()), |count| self.rank(editor, &count));
                ranked.is_ok()
            })?;
            ranked?;
        }
        recount.store_terms(editor, |[old, new]| {
            old.and_then(|old| self.place(&old)).into_iter().for_each(|place| editor.remove(Table::RankedTerms, place));
            new.map_or(Ok(()), |new| self.rank(editor, &new))
        })
    }

    /// The weightiest first. Those that were among `former` keep their numbers and titles.
    pub fn choose(&self, tables: &Tables, threads: u32, schema: &Schema, former: &[Topic]) -> Result<Vec<Topic>> {
        if !schema.has(PageType::Topic) {
            return Ok(Vec::new());
        }
        let room =
            schema.thresholds.topics.unwrap_or((coarse(threads) / THREADS_PER_TOPIC).clamp(TOPICS_MIN, TOPICS_MAX))
                as usize;
        let mut spare = super::spare_numbers(former.iter().map(|topic| topic.number));
        let (former, mut topics) =
            (foldhash::HashMap::from_iter(former.iter().map(|topic| (topic.count.key, topic))), Vec::new());
        tables.each(Table::RankedTerms, |_, count: TermCount| {
            let known =
                former.get(&count.key).map_or_else(|| Topic { number: spare(), ..Topic::default() }, |&it| it.clone());
            topics.push(Topic { count, has_page: topics.len() < room, weight: self.weight(&count), ..known });
            topics.len() < room.saturating_add(MISSED_MAX)
        })?;
        Ok(topics)
    }
}
