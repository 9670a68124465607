//! Where does a word stand in a wording? Each text is cut into words, and into stems, when first needed.

use std::{borrow::Cow, cell::OnceCell, ops::Range};

use annals_proto::{Channel, Version};

use crate::{
    Condition, Field, Form, Pattern, Predicate, Word,
    languages::{Language, Languages},
    originals::{free_text, whole_text},
    parts::fields_of,
    stems::stem,
    tokens::{Token, each_token},
};

pub(super) struct Wording<'a> {
    pub version: &'a Version,
    channel: Channel,
    texts: Vec<Text<'a>>,
    free: OnceCell<Text<'a>>,
    original: OnceCell<Text<'a>>,
    languages: OnceCell<Languages<'a>>,
}

struct Text<'a> {
    /// `Anywhere` for a text that no other field names.
    field: Field,
    written: Cow<'a, str>,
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
    pub fn of(version: &'a Version, channel: Channel) -> Self {
        let texts = fields_of(version).map(|(field, text)| Text::new(field, text)).collect();
        let (free, original, languages) = Default::default();
        Self { version, channel, texts, free, original, languages }
    }

    pub fn of_original(version: &'a Version, channel: Channel, original: &'a str) -> Self {
        Self { texts: vec![Text::new(Field::Anywhere, original)], ..Self::of(version, channel) }
    }

    pub fn holds(&self, field: Field, pattern: &Pattern) -> bool {
        let is_in = |text: &Text<'_>| pattern.occurs(&mut |word| self.positions(text, word));
        match field {
            Field::Subject | Field::FileName => self.texts.iter().filter(|text| text.field == field).any(is_in),
            Field::Anywhere => {
                self.texts.iter().any(is_in)
                    || is_in(self.free.get_or_init(|| Text::new(field, free_text(self.version, self.channel))))
            }
            Field::Original => {
                let original = self.original.get_or_init(|| Text::new(field, whole_text(self.version)));
                // No index narrows these down, and a glance is far quicker than cutting each into words.
                let may_hold = |text: &&Text<'_>| pattern.phrases().any(|phrase| !text.surely_lacks(&phrase[0]));
                self.texts.iter().chain([original]).filter(may_hold).any(is_in)
            }
        }
    }

    fn positions(&self, text: &Text<'_>, wanted: &Word) -> Vec<u32> {
        match wanted.form() {
            Form::Exact => text.positions_where(|word| wanted.spellings().any(|spelling| word == spelling)),
            Form::Prefix => text.positions_where(|word| wanted.spellings().any(|spelling| word.starts_with(spelling))),
            Form::Inflected => {
                let language =
                    || self.languages.get_or_init(|| Languages::around(&self.version.text)).of(&text.written);
                let found = text.stems(language).iter().filter(|(_, stem)| wanted.stems().contains(stem));
                found.map(|(position, _)| *position).collect()
            }
        }
    }
}

impl Predicate {
    /// For one that [`Predicate::matching`] made: where its words stand in a text, if the text meets it.
    pub fn places_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        if !text.is_empty() && Text::new(Field::Anywhere, text).meets(self) {
            let sought = Vec::from_iter(self.words_sought());
            each_token(text, Language::ENGLISH, |token, _, place| {
                places.extend(matches!(token, Token::Word(word) if sought.contains(&word)).then_some(place));
            });
            // They stand there in another spelling.
            places.extend(places.is_empty().then_some(0..text.len()));
        }
        places
    }
}

impl<'a> Text<'a> {
    fn meets(&self, words: &Predicate) -> bool {
        match words {
            Predicate::All(parts) => parts.iter().all(|part| self.meets(part)),
            Predicate::Any(parts) => parts.iter().any(|part| self.meets(part)),
            Predicate::Is(Condition::Words(_, pattern)) => {
                pattern.phrases().any(|phrase| !self.surely_lacks(&phrase[0]))
                    && pattern
                        .occurs(&mut |wanted| self.positions_where(|word| wanted.spellings().any(|it| word == it)))
            }
            _ => false,
        }
    }

    fn new(field: Field, written: impl Into<Cow<'a, str>>) -> Self {
        Self { field, written: written.into(), words: OnceCell::new(), stems: OnceCell::new() }
    }

    fn surely_lacks(&self, word: &Word) -> bool {
        // A number may be grouped, and an IBAN has two letters before its first digit.
        let starts = Vec::from_iter(word.spellings().filter_map(|it| it.split(|c: char| c.is_ascii_digit()).next()));
        if word.form() == Form::Inflected || starts.iter().any(|start| start.len() < 3) {
            return false;
        }
        let mut folded = self.written.to_ascii_lowercase();
        if !folded.is_ascii() {
            for piece in self.written.split_ascii_whitespace().filter(|piece| !piece.is_ascii()) {
                each_token(piece, Language::ENGLISH, |token, _, _| {
                    if let Token::Word(word) = token {
                        folded.extend([" ", word]);
                    }
                });
            }
        }
        !starts.iter().any(|start| folded.contains(start))
    }

    fn positions_where(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<u32> {
        let PlainWords { letters, places } = self.words.get_or_init(|| {
            let mut all = PlainWords::default();
            each_token(&self.written, Language::ENGLISH, |token, position, _| {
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
            each_token(&self.written, language(), |token, position, _| match token {
                Token::Word(word) | Token::Part(word) => stems.push((position, stem(word))),
                Token::Stem(stem) => stems.push((position, stem.into())),
            });
            stems
        })
    }
}
