//! Which terms stand for a text? Its words, as the archive defines them, cut down to their English stems.

use annals_archive::words::Words;
use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};
use tantivy::tokenizer::{Token, TokenStream, Tokenizer};

/// Longer words are encoded data. Their start is enough to propose a match.
const TERM_BYTES_MAX: usize = 64;
const REMEMBERED_STEMS_MAX: usize = 50_000;
const SHORT_BYTES: usize = 16;

#[derive(Clone, Default)]
pub(crate) struct Terms {
    token: Token,
    /// Stemming costs more than all the rest of indexing a word, and most words recur. Words are kept inline,
    /// padded with zeroes, so that a lookup follows no pointer.
    stems: HashMap<[u8; SHORT_BYTES], [u8; SHORT_BYTES]>,
}

pub(crate) struct TermStream<'a> {
    terms: &'a mut Terms,
    words: Words<'a>,
}

pub(crate) fn term_for(word: &str) -> String {
    let mut terms = Terms::default();
    terms.token.text.push_str(word);
    terms.reduce();
    terms.token.text
}

fn padded(word: &str) -> Option<[u8; SHORT_BYTES]> {
    let packed = || word.bytes().rev().fold(0, |packed: u128, byte| packed << 8 | u128::from(byte)).to_le_bytes();
    (word.len() <= SHORT_BYTES).then(packed)
}

impl Terms {
    fn reduce(&mut self) {
        let word = &mut self.token.text;
        if word.len() > TERM_BYTES_MAX {
            word.truncate(word.floor_char_boundary(TERM_BYTES_MAX));
            return;
        }
        if word.len() < 3 || !word.bytes().all(|byte| byte.is_ascii_lowercase()) {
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

impl Tokenizer for Terms {
    type TokenStream<'a> = TermStream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> TermStream<'a> {
        self.token.reset();
        TermStream { terms: self, words: Words::of(text) }
    }
}

impl TokenStream for TermStream<'_> {
    fn advance(&mut self) -> bool {
        let token = &mut self.terms.token;
        let Some(place) = self.words.next_into(&mut token.text) else { return false };
        (token.offset_from, token.offset_to, token.position) = (place.start, place.end, token.position.wrapping_add(1));
        self.terms.reduce();
        true
    }

    fn token(&self) -> &Token {
        &self.terms.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.terms.token
    }
}
