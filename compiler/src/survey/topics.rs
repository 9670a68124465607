//! Which terms get a page?
//!
//! A topic is a term that several people use in several threads, as a noun, by itself, and that threads dwell on. A
//! word that merely turns up everywhere fails the last test, whatever the group talks about.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{Dossier, dossier::Best};
use crate::{
    analysis::key_of,
    notes::{Excerpt, TermCount},
    schema::{PageType, Schema},
};

const TOPICS_MIN: u32 = 60;
const TOPICS_MAX: u32 = 600;
const THREADS_PER_TOPIC: u32 = 6;
/// Of those that only the limit on topics kept out, these many are named.
const MISSED_MAX: usize = 10;

#[derive(Default)]
pub(crate) struct Topic {
    pub count: TermCount,
    pub title: String,
    pub path: String,
    /// How many threads spell it each way.
    pub spellings: HashMap<String, u32>,
    pub definitions: Best<Excerpt>,
    pub dossier: Dossier,
}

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

pub(super) fn weight(count: &TermCount) -> u32 {
    let is_specific = (count.is_phrase && !count.is_ordinary) || count.as_name * 2 > count.mentions;
    coarse(count.dwelt_on.saturating_mul(4).saturating_add(count.threads).saturating_mul(if is_specific {
        2
    } else {
        1
    }))
}

/// The weightiest first, and how many of them get a page. `threads` is the wiki's number of them.
pub(super) fn choose(terms: HashMap<u64, TermCount>, threads: u32, schema: &Schema) -> (Vec<Topic>, usize) {
    if !schema.has(PageType::Topic) {
        return (Vec::new(), 0);
    }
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
    let is_topic = |count: &TermCount| {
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
    };
    let mut chosen: Vec<_> =
        terms.into_values().filter(|count| named.contains(&count.key) || is_topic(count)).collect();
    chosen.sort_by_cached_key(|count| (!named.contains(&count.key), Reverse(weight(count)), count.key));
    let room =
        thresholds.topics.unwrap_or((coarse(threads) / THREADS_PER_TOPIC).clamp(TOPICS_MIN, TOPICS_MAX)) as usize;
    chosen.truncate(room.saturating_add(MISSED_MAX));
    let paged = chosen.len().min(room);
    (chosen.into_iter().map(|count| Topic { count, ..Topic::default() }).collect(), paged)
}
