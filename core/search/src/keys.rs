//! How can one term stand for both a word's stem and its spelling?
//!
//! Ranking asks for stems, and selecting for exact words and their beginnings. A term for each would double the index.
//! So a term's key is what the two share, then the rest of the stem, then the rest of the word, with zeroes between:
//!
//! ```text
//! plan          "plan", which is its own stem
//! plan··ning    "planning"
//! compan·i·y    "company", whose stem is "compani"
//! ·die·dying    "dying": nothing counts as shared where more than the stem's last byte differs
//! plan·         a part of an identifier such as "planName", which is no word of the text
//! ␁rechnung·    the German stem of a word in a German text
//! ```
//!
//! A stem's terms then lie in three short ranges of the dictionary. The words that begin with some letters lie in the
//! range of those letters, and in a short one for each place at which the letters could be cut.

use std::ops::Range;

use annals_select::stems::{STEM_BYTES_MAX, stem};

/// In no word.
const CUT: u8 = 0;
/// In no UTF-8.
const PAST_ALL: u8 = 0xff;
/// A word that is too long goes by its start, which is longer than this wherever a letter ends.
const EXACT_BYTES_MAX: usize = STEM_BYTES_MAX - char::MAX.len_utf8();

pub(crate) fn of_word(word: &str, stem: &str) -> Vec<u8> {
    if word == stem || word.len() > STEM_BYTES_MAX {
        return stem.into();
    }
    let (word, stem) = (word.as_bytes(), stem.as_bytes());
    let shared = shared_lengths(stem).into_iter().find(|&length| word.starts_with(&stem[..length])).unwrap_or(0);
    [&stem[..shared], &stem[shared..], &word[shared..]].join(&CUT)
}

pub(crate) fn of_bare_stem(stem: &str) -> Vec<u8> {
    [stem.as_bytes(), &[CUT]].concat()
}

fn shared_lengths(stem: &[u8]) -> [usize; 3] {
    [stem.len(), stem.len().saturating_sub(1), 0]
}

/// Which terms are looked for.
#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Stem(&'a str),
    Word(&'a str),
    Prefix(&'a str),
}

impl Wanted<'_> {
    /// False if its terms may also stand for other words.
    pub fn is_exact(self) -> bool {
        match self {
            Self::Stem(_) => true,
            Self::Word(letters) | Self::Prefix(letters) => letters.len() <= EXACT_BYTES_MAX,
        }
    }

    /// Where in the dictionary its terms lie. No two overlap.
    pub fn ranges(self) -> Vec<Range<Vec<u8>>> {
        let beginning = |start: Vec<u8>| start.clone()..[&start[..], &[PAST_ALL]].concat();
        match self {
            Self::Stem(stem) => {
                let stem = stem.as_bytes();
                let cut_at = |shared: usize| beginning([&stem[..shared], &stem[shared..], &[]].join(&CUT));
                let mut ranges = Vec::from(shared_lengths(stem).map(cut_at));
                // The word that is its own stem, and an identifier's part, come just before the first.
                ranges[0].start = stem.into();
                ranges.dedup();
                ranges
            }
            Self::Word(word) => {
                let key = of_word(word, &stem(word));
                vec![key.clone()..[&key[..], &[CUT]].concat()]
            }
            Self::Prefix(letters) => {
                let letters = known_part(letters);
                let cut_short = (0..letters.len()).map(|shared| [&letters[..shared], &[CUT]].concat());
                cut_short.chain([letters.into()]).map(beginning).collect()
            }
        }
    }

    /// For a key in one of its ranges.
    pub fn includes(self, key: &[u8]) -> bool {
        let Self::Prefix(letters) = self else { return true };
        let letters = known_part(letters);
        let mut pieces = key.split(|&byte| byte == CUT);
        match (pieces.next(), pieces.next(), pieces.next()) {
            (Some(shared), Some(_), Some(rest)) => shared.iter().chain(rest).take(letters.len()).eq(letters),
            (_, rest_of_stem, _) => rest_of_stem.is_none(),
        }
    }
}

fn known_part(letters: &str) -> &[u8] {
    &letters.as_bytes()[..letters.len().min(EXACT_BYTES_MAX)]
}
