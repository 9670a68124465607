//! Which terms does this spelling stand for? Each is worked out once, and its terms go by number.

use std::ops::Range;

use annals_select::{languages::Language, tokens::Token};
use foldhash::HashMap;

use crate::{keys, terms::Terms};

pub(super) type TermId = u32;

const SHORT_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct Vocabulary {
    /// Spellings are kept inline, padded with zeroes, so that a lookup follows no pointer.
    short: HashMap<[u8; SHORT_BYTES], Meaning>,
    long: HashMap<Box<str>, Meaning>,
    /// The stem of each spelling in a language other than English, if it has one.
    in_languages: HashMap<Language, HashMap<Box<str>, Option<TermId>>>,
    /// The terms of the spellings that have none or several.
    lists: Vec<TermId>,
    ids: HashMap<Box<[u8]>, TermId>,
    keys: Vec<Box<[u8]>>,
    terms: Terms,
}

#[derive(Clone, Copy)]
struct Meaning {
    /// The term if there is just one, and otherwise where they begin in `lists`.
    first: u32,
    count: u32,
}

/// Reads past the word where it can, since a copy of fixed length is much cheaper.
#[inline]
fn padded(text: &[u8], place: Range<usize>) -> [u8; SHORT_BYTES] {
    let Some(window) = text[place.start..].first_chunk() else {
        return std::array::from_fn(|at| if at < place.len() { text[place.start + at] } else { 0 });
    };
    (u128::from_le_bytes(*window) & (u128::MAX >> (8 * (SHORT_BYTES - place.len())))).to_le_bytes()
}

impl Vocabulary {
    pub fn spellings(&self) -> usize {
        self.short.len() + self.long.len() + self.in_languages.values().map(HashMap::len).sum::<usize>()
    }

    pub fn term_count(&self) -> usize {
        self.keys.len()
    }

    pub fn key(&self, term: TermId) -> &[u8] {
        &self.keys[term as usize]
    }

    /// Shows `visit` the terms of the word at `place`, and says whether there are any.
    #[inline]
    pub fn each_term(&mut self, text: &str, place: Range<usize>, mut visit: impl FnMut(TermId)) -> bool {
        let short = (place.len() <= SHORT_BYTES).then(|| padded(text.as_bytes(), place.clone()));
        let known = match &short {
            Some(short) => self.short.get(short),
            None => self.long.get(&text[place.clone()]),
        };
        let Meaning { first, count } = known.copied().unwrap_or_else(|| self.learn(&text[place], short));
        match count {
            1 => visit(first),
            _ => self.lists[first as usize..][..count as usize].iter().copied().for_each(visit),
        }
        count > 0
    }

    /// The one more term that a word has in a text of this language.
    pub fn term_in(&mut self, language: Language, word: &str) -> Option<TermId> {
        let known = self.in_languages.entry(language).or_default();
        known.get(word).copied().unwrap_or_else(|| {
            let id = language.stem(word).map(|stem| id_of(keys::of_bare_stem(&stem), &mut self.ids, &mut self.keys));
            *known.entry(word.into()).or_insert(id)
        })
    }

    #[cold]
    fn learn(&mut self, word: &str, short: Option<[u8; SHORT_BYTES]>) -> Meaning {
        let start = self.lists.len();
        self.terms.each_of(word, Language::ENGLISH, |token, stem, _, _| {
            let key =
                if let Token::Word(plain) = token { keys::of_word(plain, stem) } else { keys::of_bare_stem(stem) };
            let id = id_of(key, &mut self.ids, &mut self.keys);
            if !self.lists[start..].contains(&id) {
                self.lists.push(id);
            }
        });
        let count = (self.lists.len() - start) as u32;
        let meaning = Meaning { first: self.lists.pop_if(|_| count == 1).unwrap_or(start as u32), count };
        match short {
            Some(short) => self.short.insert(short, meaning),
            None => self.long.insert(word.into(), meaning),
        };
        meaning
    }
}

fn id_of(key: Vec<u8>, ids: &mut HashMap<Box<[u8]>, TermId>, keys: &mut Vec<Box<[u8]>>) -> TermId {
    *ids.entry(key.into()).or_insert_with_key(|key| {
        keys.push(key.clone());
        keys.len() as TermId - 1
    })
}
