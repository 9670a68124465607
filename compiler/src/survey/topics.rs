//! Which terms get a page?
//!
//! A topic is a term that several people use in several threads, as a noun, by itself, and that threads dwell on. A
//! word that merely turns up everywhere fails the last test, whatever the group talks about. Or else it is
//! what a model says that threads are about.

use annals_archive::Result;

use super::sums::{Recount, TermSum};
use crate::{
    analysis::key_of,
    ledger::Topic,
    notes::TermCount,
    schema::{PageType, Schema},
    tables::{Editor, Table, Tables},
};

const TOPICS_MIN: u32 = 5;
/// A small wiki in which fewer terms meet the bar is topped up to this with those that come nearest.
const TOPICS_FEW: usize = 3;
const SMALL_THREADS_MAX: u32 = 2048;
const TOPICS_MAX: u32 = 600;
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
    /// Of the threads whose readings name it.
    readings_min: u32,
    tops_up: bool,
    /// The keys of the schema's own names.
    named: Vec<u64>,
}

/// Why a term would do as a topic. The later come first, whatever their counts.
#[derive(Clone, Copy, PartialEq)]
enum Ground {
    Nearest,
    Counts,
    Readings,
    Schema,
}

fn share(part: u32, whole: u32) -> u64 {
    u64::from(part) * 100 / u64::from(whole.max(1))
}

impl Bar {
    pub fn at(threads: u32, schema: &Schema) -> Self {
        let (threads_min, dwelt_on_min, people_min, readings_min) = match threads {
            0..128 => (3, 2, 2, 1),
            128..1024 => (3, 2, 3, 2),
            1024..16_384 => (5, 3, 4, 2),
            _ => (8, 5, 4, 3),
        };
        let thresholds = &schema.thresholds;
        Self {
            threads_min: thresholds.topic_threads.unwrap_or(threads_min),
            dwelt_on_min: thresholds.topic_threads.map_or(dwelt_on_min, |threads| dwelt_on_min.min(threads / 2)),
            people_min: thresholds.topic_people.unwrap_or(people_min),
            readings_min: thresholds.topic_threads.unwrap_or(readings_min),
            tops_up: threads < SMALL_THREADS_MAX && thresholds.topic_threads.or(thresholds.topic_people).is_none(),
            named: schema.aliases.keys().map(|name| key_of(name)).collect(),
        }
    }

    fn ground(&self, count: &TermCount) -> Option<Ground> {
        let people = count.people.count_ones();
        let is_name = share(count.as_name, count.mentions) > 66;
        let is_common_name = is_name && people > 2 && count.threads > 3;
        let alone_min = if count.is_phrase {
            50
        } else if is_name {
            30
        } else {
            35
        };
        let is_much_discussed = count.dwelt_on > 2
            && share(count.dwelt_on, count.threads) >= 45
            && count.mentions >= 2 * count.threads
            && share(count.as_name, count.mentions) < 20;
        let is_noun = share(count.alone, count.mentions) >= alone_min
            && share(count.as_noun, count.mentions) >= 25
            // "Remote control" is a subject where threads dwell on it, and "error message" is none.
&& (!count.is_ordinary || is_much_discussed);
        let is_dwelt_on = match (is_name, count.is_phrase) {
            (true, _) => {
                (count.dwelt_on >= self.dwelt_on_min || (self.dwelt_on_min <= 2 && is_common_name))
                    && share(count.dwelt_on, count.threads) >= 10
            }
            (false, true) => count.dwelt_on >= self.dwelt_on_min && share(count.dwelt_on, count.threads) >= 15,
            // One plain word has many senses, and needs the most evidence.
            (false, false) => count.dwelt_on >= self.dwelt_on_min + 2 && share(count.dwelt_on, count.threads) >= 25,
        };

        if self.named.contains(&count.key) {
            Some(Ground::Schema)
        } else if count.as_subject >= self.readings_min {
            Some(Ground::Readings)
        } else if is_noun && is_dwelt_on && count.threads >= self.threads_min && people >= self.people_min.min(32) {
            Some(Ground::Counts)
        } else {
            let is_near = is_noun
                && people > 1
                && count.threads > 1
                && (count.dwelt_on > 1 || (count.dwelt_on > 0 && (is_name || count.is_phrase)) || is_common_name);
            (self.tops_up && is_near).then_some(Ground::Nearest)
        }
    }

    /// Higher is better.
    fn weight(&self, count: &TermCount) -> Option<u64> {
        self.ground(count).map(|ground| (ground as u64) << 32 | u64::from(weight(count)))
    }

    /// Its key among the ranked terms, if it would do as a topic.
    fn place(&self, count: &TermCount) -> Option<Vec<u8>> {
        self.weight(count).map(|weight| [(!weight).to_be_bytes(), count.key.to_be_bytes()].concat())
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
        let by_rules = (coarse(threads).isqrt() * 3 / 4).clamp(TOPICS_MIN, TOPICS_MAX);
        let mut spare = super::spare_numbers(former.iter().map(|topic| topic.number));
        let (former, mut topics) =
            (foldhash::HashMap::from_iter(former.iter().map(|topic| (topic.count.key, topic))), Vec::new());
        let mut missed = 0;
        tables.each(Table::RankedTerms, |_, count: TermCount| {
            let ground = self.ground(&count);
            if ground == Some(Ground::Nearest) && topics.len() >= TOPICS_FEW {
                return false;
            }
            // The further down the rules' list, the more of it is wrong. That is not so of a model's.
            let is_named = matches!(ground, Some(Ground::Readings | Ground::Schema));
            let room = schema.thresholds.topics.unwrap_or(if is_named { TOPICS_MAX } else { by_rules });
            let has_page = topics.len() < room as usize;
            let known =
                former.get(&count.key).map_or_else(|| Topic { number: spare(), ..Topic::default() }, |&it| it.clone());
            topics.push(Topic { count, has_page, weight: self.weight(&count).unwrap_or(0), ..known });
            missed += usize::from(!has_page);
            missed < MISSED_MAX
        })?;
        Ok(topics)
    }
}
