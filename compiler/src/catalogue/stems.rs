//! How often does a page use each word, in any of its English forms?

use std::{cell::RefCell, hash::BuildHasher};

use annals_select::words::Words;
use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};
use prost::{Message, bytes::Bytes};

use crate::short_hash;

const STEMMED_MAX: usize = 100_000;

thread_local! {
    /// By a hash of each spelling, since stemming is slow.
    static STEMMED: RefCell<HashMap<u64, StemKey>> = RefCell::default();
}

/// Four bytes of a stem's hash, and its count. BM25 can hardly tell counts above 255 apart.
type Entry = [u8; 5];

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Stems {
    /// In order.
    #[prost(bytes = "bytes", tag = 1)]
    entries: Bytes,
    #[prost(uint32, tag = 2)]
    pub words: u32,
}

/// What [`Stems::count`] looks a stem up by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StemKey(u32);

pub(crate) fn stem(word: &str) -> String {
    match word.len() >= 3 && word.bytes().all(|byte| byte.is_ascii_lowercase()) {
        true => Stemmer::new(Algorithm::English).stem(word).into_owned(),
        false => word.into(),
    }
}

/// Without case or accents. A link's path is no part of the text.
pub(crate) fn each_word(markdown: &str, mut visit: impl FnMut(&str)) {
    let mut word = String::new();
    for piece in markdown.split(']') {
        let after_path = piece.strip_prefix('(').and_then(|link| link.split_once(')')).map(|(_, after)| after);
        let mut words = Words::of(after_path.unwrap_or(piece));
        while words.next_into(&mut word).is_some() {
            visit(&word);
        }
    }
}

impl StemKey {
    pub fn of(stem: &str) -> Self {
        Self(short_hash(stem) as u32)
    }
}

impl Stems {
    pub fn of(markdown: &str) -> Self {
        let mut keys = Vec::with_capacity(markdown.len() / 8);
        STEMMED.with_borrow_mut(|stemmed| {
            if stemmed.len() > STEMMED_MAX {
                stemmed.clear();
            }
            let hasher = stemmed.hasher().clone();
            each_word(markdown, |word| {
                keys.push(*stemmed.entry(hasher.hash_one(word)).or_insert_with(|| StemKey::of(&stem(word))))
            });
        });
        keys.sort_unstable();
        let entries = keys.chunk_by(PartialEq::eq).flat_map(|same| -> Entry {
            let [a, b, c, d] = same[0].0.to_le_bytes();
            [a, b, c, d, same.len().try_into().unwrap_or(u8::MAX)]
        });
        Self { entries: entries.collect(), words: keys.len() as u32 }
    }

    pub fn count(&self, stem: StemKey) -> u32 {
        let entries: &[Entry] = self.entries.as_chunks().0;
        let found = entries.binary_search_by_key(&stem.0, |&[a, b, c, d, _]| u32::from_le_bytes([a, b, c, d]));
        found.map_or(0, |at| entries[at][4].into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn forms_of_a_word_count_together_and_paths_not_at_all() {
        let stems = Stems::of(&format!("Deploys, [deploying](topics/wombat.md) DEPLOY {}", "é ".repeat(300)));
        let count = |word| stems.count(StemKey::of(&stem(word)));
        assert_eq!((["deployed", "wombat", "e"].map(count), stems.words), ([3, 0, 255], 303));
    }
}
