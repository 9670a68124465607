//! Which language is this text in, so that its words can be stemmed as that language's?
//!
//! A script tells Russian or Greek, word by word. Latin letters do not, and stemming every word in every language would
//! make "care" a form of "car". So a text's commonest words vote, and whatlang settles what they leave open: by itself it
//! is unsure of a short message, and slower than all the rest of indexing one.

use std::sync::LazyLock;

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;
use whatlang::{Detector, Lang};

use crate::{
    stems::STEM_BYTES_MAX,
    words::{Words, is_invisible, plain},
};

const WORDS_ASKED_MAX: usize = 48;
const COMMON_WORD_BYTES_MAX: usize = 6;

/// Each with common words of its own, as [`Words`] gives them. English comes first. Their order is stored in the index.
const LANGUAGES: [(Algorithm, Lang, &str); 17] = [
    (
        Algorithm::English,
        Lang::Eng,
        "the and of to is it you that in i we this for with on are be not have was but can will \
        do my so if at as or an a me no he she they what just has had by from your there all am up any how yes ok our us \
        im its would about when now out one get did does new also man men her him were been may come",
    ),
    (
        Algorithm::German,
        Lang::Deu,
        "der die das und ist sind nicht ich wir sie mit fur von zu den dem des ein eine einen \
        auf im in es an am auch noch aber oder wird wurde haben hat habe bitte alle uns bei zum zur nach was wie sich",
    ),
    (
        Algorithm::French,
        Lang::Fra,
        "le la les et est sont des du de un une pour pas que qui dans nous vous je il elle avec \
        sur au aux ce ces cette ont ete mais en ne se nos vos votre notre merci",
    ),
    (
        Algorithm::Spanish,
        Lang::Spa,
        "el la los las y es esta estan de del que en un una por para con no se al lo su sus hemos \
        han ha pero como muy ya son fue este estos todos todas",
    ),
    (
        Algorithm::Italian,
        Lang::Ita,
        "il la le gli lo e sono di del della delle dei che un una per con non si in ho ha hanno \
        abbiamo questo questa anche alla nel stato state stati tutti",
    ),
    (
        Algorithm::Portuguese,
        Lang::Por,
        "o os as e sao esta estao de do da dos das que em um uma para com nao se foi foram no na \
        nos ao mas por ja temos todos todas",
    ),
    (
        Algorithm::Dutch,
        Lang::Nld,
        "de het een en is zijn van niet ik we wij met voor op te dat die ook maar naar bij \
        hebben heeft heb wordt worden in alle deze",
    ),
    (
        Algorithm::Swedish,
        Lang::Swe,
        "och ar att det som en ett pa inte jag vi med av till har den de om alla kan ska fran",
    ),
    (
        Algorithm::Danish,
        Lang::Dan,
        "og er at det som en et pa ikke jeg vi med af til har den de om alle kan skal fra blev",
    ),
    (
        Algorithm::Norwegian,
        Lang::Nob,
        "og er at det som en et pa ikke jeg vi med av til har den de om alle kan skal fra ble",
    ),
    (
        Algorithm::Finnish,
        Lang::Fin,
        "ja on ei se etta oli ovat olen olemme mutta kun tama nyt myos jos kaikki niin ole",
    ),
    (Algorithm::Polish, Lang::Pol, "w z na nie sie jest sa do ze oraz dla jak po od czy ale juz tak przez prosze"),
    (Algorithm::Czech, Lang::Ces, "v z na se je jsou jsme jsem ze pro ale jak od byl byla byly uz neni prosim"),
    (Algorithm::Hungarian, Lang::Hun, "az es hogy nem egy van meg mar csak vagy volt minden kerem"),
    (Algorithm::Romanian, Lang::Ron, "si este sunt de la cu nu pentru pe un o din care au fost"),
    (Algorithm::Turkish, Lang::Tur, "ve bir bu icin ile da de degil cok var yok ama olarak tum lutfen"),
    (Algorithm::Indonesian, Lang::Ind, "yang dan di ini itu dengan untuk tidak dari kami saya sudah akan telah ke"),
];

/// For each common word, a bit for each language that has it.
static VOTES: LazyLock<HashMap<&str, u32>> = LazyLock::new(|| {
    let mut votes = HashMap::default();
    for (index, (_, _, words)) in LANGUAGES.iter().enumerate() {
        words.split_whitespace().for_each(|word| *votes.entry(word).or_default() |= 1 << index);
    }
    votes
});

/// One that is written in Latin letters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Language(u8);

impl Language {
    pub const ENGLISH: Self = Self(0);

    /// All but English, in which every word is stemmed anyway.
    pub fn others() -> impl Iterator<Item = Self> {
        (1..LANGUAGES.len() as u8).map(Self)
    }

    /// `None` if it does not show.
    pub fn of(text: &str) -> Option<Self> {
        let (mut counts, mut words, mut word) = ([0_u8; LANGUAGES.len()], Words::of(text), String::new());
        let (mut asked, mut end, mut in_other_scripts, mut has_accents) = (0, 0, 0, false);
        while asked < WORDS_ASKED_MAX
            && in_other_scripts < 4
            && let Some(place) = words.next_into(&mut word)
        {
            (asked, end) = (asked + 1, place.end);
            in_other_scripts += usize::from(!word.is_ascii());
            has_accents |= word.is_ascii() && !text[place].is_ascii();
            let Some(&languages) = (word.len() <= COMMON_WORD_BYTES_MAX).then(|| VOTES.get(&word[..])).flatten() else {
                continue;
            };
            counts.iter_mut().enumerate().for_each(|(index, count)| *count += (languages >> index & 1) as u8);
            if counts[1..].iter().all(|&count| count + 2 <= counts[0]) {
                return Some(Self::ENGLISH);
            }
        }
        let most = counts.into_iter().max().filter(|&most| most > 0 || has_accents)?;
        let leaders =
            Vec::from_iter((0..).zip(counts).filter(|&(_, count)| count == most).map(|(index, _)| Self(index)));
        match leaders[..] {
            [only] => Some(only),
            [Self::ENGLISH, ..] if asked < 3 && !has_accents => None,
            _ => {
                let lang = |language: &Self| LANGUAGES[usize::from(language.0)].1;
                let found = Detector::with_allowlist(leaders.iter().map(lang).collect()).detect_lang(&text[..end])?;
                leaders.into_iter().find(|language| lang(language) == found)
            }
        }
    }

    /// The stem of a word as it is written, behind a control character that stands for the language. `None` in English,
    /// and for what is no word in Latin letters.
    pub fn stem(self, written: &str) -> Option<String> {
        let is_latin =
            |letter: char| letter.is_alphabetic() && matches!(u32::from(letter), 0..=0x024F | 0x1E00..=0x1EFF);
        let letters =
            Some(written).filter(|word| self != Self::ENGLISH && (3..=STEM_BYTES_MAX).contains(&word.len()))?;
        let word = String::from_iter(
            letters.nfc().flat_map(char::to_lowercase).filter(|&it| !is_invisible(it) && it != '\u{307}'),
        );
        // The stemmers need the accents.
        let stem =
            word.chars().all(is_latin).then(|| plain(&Stemmer::new(LANGUAGES[usize::from(self.0)].0).stem(&word)))?;
        Some(format!("{}{stem}", char::from(self.0)))
    }

    /// The language of a stem that [`Self::stem`] gave.
    pub fn of_stem(stem: &[u8]) -> Option<Self> {
        stem.first().map(|&first| Self(first)).filter(|language| (1..LANGUAGES.len() as u8).contains(&language.0))
    }

    /// What all its stems begin with.
    pub fn mark(self) -> u8 {
        self.0
    }
}

/// The languages of a wording's texts. One that does not show its own, such as a subject, is in that of the body.
pub struct Languages<'a> {
    body: &'a str,
    of_body: Language,
}

impl<'a> Languages<'a> {
    pub fn around(body: &'a str) -> Self {
        Self { body, of_body: Language::of(body).unwrap_or_default() }
    }

    pub fn of(&self, text: &str) -> Language {
        if std::ptr::eq(text, self.body) { self.of_body } else { Language::of(text).unwrap_or(self.of_body) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_message_shows_its_language_and_its_words_meet_their_other_forms() {
        for (text, written, other_form) in [
            ("Wir haben die Verträge geprüft", "Verträge", "Vertrag"),
            ("Nous avons reçu les journaux", "journaux", "journal"),
            ("Hemos enviado los camiones", "camiones", "camión"),
            ("Abbiamo pagato le fatture", "fatture", "fattura"),
            ("De offertes zijn verstuurd", "offertes", "offerte"),
            ("Fakturorna är betalda", "Fakturorna", "faktura"),
            ("Laskut on maksettu eilen", "Laskut", "lasku"),
            ("Belgeler dün için gönderildi", "Belgeler", "belge"),
        ] {
            let language = Language::of(text).unwrap();
            assert!(language.stem(written).is_some(), "{text}");
            assert_eq!(language.stem(written), language.stem(other_form), "{text}");
        }
        assert_eq!(Language::of("We take care of the car"), Some(Language::ENGLISH));
        assert_eq!(Language::of("deploy failed again"), None);
    }
}
