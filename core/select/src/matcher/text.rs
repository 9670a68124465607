//! Where does a word stand in a wording? Each text is cut into words, and into stems, when first needed.

use std::{cell::OnceCell, ops::Range};

use annals_proto::Version;

use crate::{
    Field, Form, Pattern, Word,
    languages::{Language, Languages},
    parts::fields_of,
    stems::stem,
    tokens::{Token, each_token},
};

pub(super) struct Wording<'a> {
    pub version: &'a Version,
    texts: Vec<Text<'a>>,
    languages: OnceCell<Languages<'a>>,
}

struct Text<'a> {
    /// `Anywhere` for a text that no other field names.
    field: Field,
    written: &'a str,
    words: OnceCell<PlainWords>,
    /// Each with its position.
    stems: OnceCell<Vec<(u32, String)>>,
}

#[derive(Default)]
struct PlainWords {
    letters: String,
    /// Each word's position, and its place in `letters`.
    places: Vec<(u32, Range<usize>)>,
}

impl<'a> Wording<'a> {
    pub fn of(version: &'a Version) -> Self {
        let texts = fields_of(version).map(|(field, text)| Text::new(field, text)).collect();
        Self { version, texts, languages: OnceCell::new() }
    }

    pub fn of_original(version: &'a Version, original: &'a str) -> Self {
        Self { version, texts: vec![Text::new(Field::Anywhere, original)], languages: OnceCell::new() }
    }

    pub fn holds(&self, field: Field, pattern: &Pattern) -> bool {
        let mut texts = self.texts.iter().filter(|text| field == Field::Anywhere || text.field == field);
        texts.any(|text| pattern.occurs(&mut |word| self.positions(text, word)))
    }

    fn positions(&self, text: &Text<'_>, wanted: &Word) -> Vec<u32> {
        match wanted.form() {
            Form::Exact => text.positions_where(|word| wanted.spellings().any(|spelling| word == spelling)),
            Form::Prefix => text.positions_where(|word| wanted.spellings().any(|spelling| word.starts_with(spelling))),
            Form::Inflected => {
                let language = || self.languages.get_or_init(|| Languages::around(&self.version.text)).of(text.written);
                let found = text.stems(language).iter().filter(|(_, stem)| wanted.stems().contains(stem));
                found.map(|(position, _)| *position).collect()
            }
        }
    }
}

impl<'a> Text<'a> {
    fn new(field: Field, written: &'a str) -> Self {
        Self { field, written, words: OnceCell::new(), stems: OnceCell::new() }
    }

    fn positions_where(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<u32> {
        let PlainWords { letters, places } = self.words.get_or_init(|| {
            let mut all = PlainWords::default();
            each_token(self.written, Language::ENGLISH, |token, position, _| {
                if let Token::Word(word) = token {
                    all.places.push((position, all.letters.len()..all.letters.len() + word.len()));
                    all.letters.push_str(word);
                }
            });
            all
        });
        let found = places.iter().filter(|(_, place)| is_wanted(&letters[place.start..place.end]));
        found.map(|(position, _)| *position).collect()
    }

    fn stems(&self, language: impl FnOnce() -> Language) -> &[(u32, String)] {
        self.stems.get_or_init(|| {
            let mut stems = Vec::new();
            each_token(self.written, language(), |token, position, _| match token {
                Token::Word(word) | Token::Part(word) => stems.push((position, stem(word))),
                Token::Stem(stem) => stems.push((position, stem.into())),
            });
            stems
        })
    }
}
