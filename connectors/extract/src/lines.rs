//! Which lines of a second reading say something that the first does not?

use std::hash::BuildHasher;

use foldhash::{HashSet, fast::RandomState};

/// The words of a text, and the pairs of them that stand side by side, so that a phrase counts as well as its words.
#[derive(Default)]
pub(crate) struct Known {
    hashes: HashSet<u64>,
    hasher: RandomState,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty())
}

pub(crate) fn word_count(text: &str) -> usize {
    words(text).count()
}

impl Known {
    pub fn of(text: &str) -> Self {
        let mut known = Self::default();
        known.learn(text);
        known
    }

    /// Says whether any of it was new.
    fn learn(&mut self, text: &str) -> bool {
        let (before, mut last) = (self.hashes.len(), None);
        for word in words(text).map(|word| self.hasher.hash_one(word)) {
            self.hashes.insert(word);
            self.hashes.extend(last.replace(word).map(|last: u64| last.rotate_left(1) ^ word));
        }
        self.hashes.len() > before
    }

    /// Appends those lines of `other` that are new.
    pub fn add_new_lines(&mut self, other: &str, text: &mut String) {
        for line in other.lines().filter(|line| self.learn(line)) {
            text.extend((!text.is_empty()).then_some('\n'));
            text.push_str(line);
        }
    }
}

pub(crate) fn with_unix_line_ends(text: &str) -> String {
    match text.contains('\r') {
        true => text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace('\r', "\n"),
        false => text.into(),
    }
}
