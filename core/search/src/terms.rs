//! Which terms stand for a text? Its words, as the archive defines them, cut down to their English or
//! Arabic stems. An identifier such as `getUserName` also gives its parts, at its own position.

use std::ops::Range;

use annals_select::{
    stems::{identifier_parts, stem},
    words::Words,
};
use foldhash::HashMap;

const REMEMBERED_STEMS_MAX: usize = 50_000;
const SHORT_BYTES: usize = 16;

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
        let Some(short) = padded(word) else { return *word = stem(word) };
        match self.stems.get(&short) {
            Some(stem) if *stem == short => {}
            Some(stem) => {
                let length = stem.iter().position(|&byte| byte == 0).unwrap_or(SHORT_BYTES);
                word.replace_range(.., &String::from_utf8_lossy(&stem[..length]));
            }
            None => {
                if self.stems.len() >= REMEMBERED_STEMS_MAX {
                    self.stems.clear();
                }
                *word = stem(word);
                self.stems.extend(padded(word).map(|stem| (short, stem)));
            }
        }
    }
}
