//! How well do an entry's words and tags match a topic? BM25, with the text index's stems.

use std::collections::BTreeSet;

use annals_search::is_stop_word;
use annals_select::{stems::stem, words::Words};
use foldhash::HashMap;

use super::Entry;

const TOPIC_WORDS_MAX: usize = u64::BITS as usize;
const SATURATION: f64 = 1.2;
/// Lower than usual: a longer note is as often a fuller one.
const LENGTH_PENALTY: f64 = 0.3;

pub(super) struct Topic {
    terms: Vec<String>,
    /// For each word met so far, which of `terms` it is. Stemming is the slow part.
    known: HashMap<String, Option<usize>>,
}

impl Topic {
    pub fn new(text: &str) -> Self {
        let mut words: Vec<_> = Words::of(text).collect();
        if !words.iter().all(|word| is_stop_word(word)) {
            words.retain(|word| !is_stop_word(word));
        }
        let terms: BTreeSet<_> = words.iter().take(TOPIC_WORDS_MAX).map(|word| stem(word)).collect();
        Self { terms: terms.into_iter().collect(), known: HashMap::default() }
    }

    /// Whether the topic holds every word of the tag.
    pub fn names(&mut self, tag: &str) -> bool {
        Words::of(tag).all(|word| self.term(&word).is_some())
    }

    /// For each entry, a share of the best score among them.
    pub fn relevance(&mut self, entries: &[&Entry]) -> Vec<f64> {
        let counted: Vec<_> = entries.iter().map(|entry| self.count(entry)).collect();
        let total = counted.len() as f64;
        let mean_length = (counted.iter().map(|(length, _)| length).sum::<f64>() / total).max(1.0);
        let mut scores = vec![0.0; counted.len()];
        for term in 0..self.terms.len() {
            let holders = counted.iter().filter(|(_, hits)| hits.contains(&term)).count() as f64;
            let rarity = (1.0 + (total - holders + 0.5) / (holders + 0.5)).ln();
            for (score, (length, hits)) in scores.iter_mut().zip(&counted) {
                let times = hits.iter().filter(|&&hit| hit == term).count() as f64;
                let dilution = 1.0 - LENGTH_PENALTY + LENGTH_PENALTY * length / mean_length;
                *score += rarity * times / (times + SATURATION * dilution);
            }
        }
        let best = scores.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        scores.into_iter().map(|score| score / best).collect()
    }

    /// A bit for each of the topic's words that the entry holds.
    pub fn held_by(&mut self, entry: &Entry) -> u64 {
        self.count(entry).1.into_iter().fold(0, |held, term| held | 1 << term)
    }

    /// Its length in words, and the term of each that the topic has.
    fn count(&mut self, entry: &Entry) -> (f64, Vec<usize>) {
        let (mut length, mut hits, mut word) = (0.0, Vec::new(), String::new());
        for text in entry.tags.iter().chain([&entry.text]) {
            let mut words = Words::of(text);
            while words.next_into(&mut word).is_some() {
                length += 1.0;
                hits.extend(self.term(&word));
            }
        }
        (length, hits)
    }

    fn term(&mut self, word: &str) -> Option<usize> {
        if let Some(&term) = self.known.get(word) {
            return term;
        }
        let term = self.terms.binary_search(&stem(word)).ok();
        self.known.insert(word.into(), term);
        term
    }
}
