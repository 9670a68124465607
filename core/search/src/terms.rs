//! Which terms stand for a text? The stems of its tokens, as the archive defines them.

use std::ops::Range;

use annals_select::{
    languages::Language,
    stems::stem,
    tokens::{self, each_token},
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
    position: u32,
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
        self.0.last().map_or(0, |last| last.position as usize + 1)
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
        self.each_of(text, Language::of(text).unwrap_or_default(), |_, term, position, place| {
            tokens.push(Token { text: term.into(), position, place })
        });
        Tokens(tokens)
    }

    /// Shows `visit` each token and its term, with its position and the bytes that it stands for.
    pub fn each_of(
        &mut self,
        text: &str,
        language: Language,
        mut visit: impl FnMut(tokens::Token<'_>, &str, u32, Range<usize>),
    ) {
        each_token(text, language, |token, position, place| match token {
            tokens::Token::Word(word) | tokens::Token::Part(word) => {
                word.clone_into(&mut self.term);
                self.reduce();
                visit(token, &self.term, position, place);
            }
            tokens::Token::Stem(stem) => visit(token, stem, position, place),
        });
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
