//! Which terms stand for a text? Its words, as the archive defines them, cut down to their English or
//! Arabic stems. An identifier such as `getUserName` also gives its parts, at its own position.

use std::ops::Range;

use annals_archive::words::Words;
use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};

use crate::arabic;

/// Longer words are encoded data. Their start is enough to propose a match.
const TERM_BYTES_MAX: usize = 64;
const REMEMBERED_STEMS_MAX: usize = 50_000;
const SHORT_BYTES: usize = 16;
/// A word of mixed case with more parts is encoded data.
const IDENTIFIER_PARTS_MAX: usize = 8;

#[derive(Default)]
pub(crate) struct Terms {
    term: String,
    /// Stemming costs more than all the rest of reading a word, and most words recur.
    stems: HashMap<[u8; SHORT_BYTES], [u8; SHORT_BYTES]>,
}

struct Token {
    text: String,
    position: usize,
    /// Bytes of the text that was read.
    place: Range<usize>,
}

pub fn term_for(word: &str) -> String {
    let mut terms = Terms::default();
    terms.term.push_str(word);
    terms.reduce();
    terms.term
}

/// Where the parts of `parseHTTPHeader` lie within it. None for an ordinary word.
pub(crate) fn identifier_parts(word: &str) -> Vec<Range<usize>> {
    let bytes = word.as_bytes();
    if !word.is_ascii() || word.len() > TERM_BYTES_MAX {
        return Vec::new();
    }
    // Two small letters, so that "URLs" stays whole.
    let opens_word = |at: usize| bytes.get(at + 1..at + 3).is_some_and(|next| next.iter().all(u8::is_ascii_lowercase));
    let begins_part =
        |&at: &usize| bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || opens_word(at));
    let cuts: Vec<_> = [0].into_iter().chain((1..bytes.len()).filter(begins_part)).chain([bytes.len()]).collect();
    let is_identifier = (2..=IDENTIFIER_PARTS_MAX).contains(&(cuts.len() - 1));
    cuts.windows(2).filter(|_| is_identifier).map(|cut| cut[0]..cut[1]).collect()
}

fn padded(word: &str) -> Option<[u8; SHORT_BYTES]> {
    let packed = || word.bytes().rev().fold(0, |packed: u128, byte| packed << 8 | u128::from(byte)).to_le_bytes();
    (word.len() <= SHORT_BYTES).then(packed)
}

/// A text's terms as the index has them, in the order of their positions.
pub(crate) struct Tokens(Vec<Token>);

impl Tokens {
    /// In words.
    pub fn length(&self) -> usize {
        self.0.len()
    }

    /// The bytes of each place where these terms stand side by side.
    pub fn places_of<'a>(&'a self, terms: &'a [String]) -> impl Iterator<Item = Range<usize>> + 'a {
        let starts = self.0.iter().enumerate().filter(|(_, token)| terms.first() == Some(&token.text));
        starts.filter_map(move |(index, first)| {
            let mut later = self.0[index..].iter();
            let mut end = first.place.end;
            for (position, term) in (first.position..).zip(terms).skip(1) {
                let mut near = later.by_ref().take_while(|token| token.position <= position);
                end = near.find(|token| token.position == position && token.text == *term)?.place.end;
            }
            Some(first.place.start..end)
        })
    }
}

impl Terms {
    pub fn read(&mut self, text: &str) -> Tokens {
        let mut tokens = Vec::new();
        self.each_of(text, |term, position, place| tokens.push(Token { text: term.into(), position, place }));
        Tokens(tokens)
    }

    /// Shows `visit` each term, with its position and the bytes that it stands for.
    pub fn each_of(&mut self, text: &str, mut visit: impl FnMut(&str, usize, Range<usize>)) {
        let mut words = Words::of(text);
        for position in 0.. {
            let Some(place) = words.next_into(&mut self.term) else { return };
            self.reduce();
            visit(&self.term, position, place.clone());
            let word = &text[place.clone()];
            if word.bytes().skip(1).any(|byte| byte.is_ascii_uppercase()) {
                for part in identifier_parts(word) {
                    self.term.replace_range(.., &word[part.clone()]);
                    self.term.make_ascii_lowercase();
                    self.reduce();
                    visit(&self.term, position, place.start + part.start..place.start + part.end);
                }
            }
        }
    }

    fn reduce(&mut self) {
        let word = &mut self.term;
        if word.len() > TERM_BYTES_MAX {
            word.truncate(word.floor_char_boundary(TERM_BYTES_MAX));
            return;
        }
        if word.len() < 3 || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
            if word.starts_with(arabic::is_arabic) {
                *word = arabic::stem(word);
            }
            return;
        }
        let stem_of = |word: &str| Stemmer::new(Algorithm::English).stem(word).into_owned();
        let Some(short) = padded(word) else { return *word = stem_of(word) };
        match self.stems.get(&short) {
            Some(stem) if *stem == short => {}
            Some(stem) => {
                word.clear();
                word.extend(stem.iter().take_while(|&&byte| byte != 0).map(|&byte| char::from(byte)));
            }
            None => {
                if self.stems.len() >= REMEMBERED_STEMS_MAX {
                    self.stems.clear();
                }
                *word = stem_of(word);
                self.stems.extend(padded(word).map(|stem| (short, stem)));
            }
        }
    }
}
