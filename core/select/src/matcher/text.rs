//! Where does a word stand in a wording? Each text is cut into words, and into stems, when first needed.

use std::{cell::OnceCell, ops::Range};

use annals_proto::Version;

use crate::{
    Field, Form, Pattern, Word,
    stems::{identifier_parts, stem},
    words::Words,
};

pub(super) struct Wording<'a> {
    pub version: &'a Version,
    texts: Vec<Text<'a>>,
}

struct Text<'a> {
    /// `Anywhere` for a text that no other field names.
    field: Field,
    written: &'a str,
    words: OnceCell<PlainWords>,
    /// Each with its position. An identifier has several.
    stems: OnceCell<Vec<(u32, String)>>,
}

#[derive(Default)]
struct PlainWords {
    letters: String,
    places: Vec<Range<usize>>,
}

impl<'a> Wording<'a> {
    pub fn of(version: &'a Version) -> Self {
        let files =
            version.attachments.iter().flat_map(|file| [(Field::FileName, &file.name), (Field::Anywhere, &file.text)]);
        let texts = [(Field::Subject, &version.subject), (Field::Anywhere, &version.text)].into_iter().chain(files);
        let texts = texts.filter(|(_, text)| !text.is_empty()).map(|(field, text)| Text::new(field, text));
        Self { version, texts: texts.collect() }
    }

    pub fn of_original(version: &'a Version, original: &'a str) -> Self {
        Self { version, texts: vec![Text::new(Field::Anywhere, original)] }
    }

    pub fn holds(&self, field: Field, pattern: &Pattern) -> bool {
        let mut texts = self.texts.iter().filter(|text| field == Field::Anywhere || text.field == field);
        texts.any(|text| pattern.occurs(&mut |word| text.positions(word)))
    }
}

impl<'a> Text<'a> {
    fn new(field: Field, written: &'a str) -> Self {
        Self { field, written, words: OnceCell::new(), stems: OnceCell::new() }
    }

    fn positions(&self, wanted: &Word) -> Vec<u32> {
        match wanted.form() {
            Form::Exact => self.positions_where(|word| word == wanted.plain()),
            Form::Prefix => self.positions_where(|word| word.starts_with(wanted.plain())),
            Form::Inflected => {
                let found = self.stems().iter().filter(|(_, stem)| wanted.stems().contains(stem));
                found.map(|(position, _)| *position).collect()
            }
        }
    }

    fn positions_where(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<u32> {
        let PlainWords { letters, places } = self.words.get_or_init(|| {
            let (mut all, mut words, mut word) = (PlainWords::default(), Words::of(self.written), String::new());
            while words.next_into(&mut word).is_some() {
                all.places.push(all.letters.len()..all.letters.len() + word.len());
                all.letters.push_str(&word);
            }
            all
        });
        let found = (0..).zip(places).filter(|(_, place)| is_wanted(&letters[place.start..place.end]));
        found.map(|(position, _)| position).collect()
    }

    fn stems(&self) -> &[(u32, String)] {
        self.stems.get_or_init(|| {
            let (mut stems, mut words, mut word) = (Vec::new(), Words::of(self.written), String::new());
            for position in 0.. {
                let Some(place) = words.next_into(&mut word) else { break };
                stems.push((position, stem(&word)));
                let written = &self.written[place];
                let parts = identifier_parts(written).into_iter();
                stems.extend(parts.map(|part| (position, stem(&written[part].to_ascii_lowercase()))));
            }
            stems
        })
    }
}
