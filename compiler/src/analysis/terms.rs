//! Which words and phrases of a sentence could name a subject?
//!
//! Up to three words from a run that no grammar word, verb or punctuation breaks, and any name that the schema gives.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::{
    lexicon::{Class, key_of},
    tokens::{Token, words},
};
use crate::schema::Schema;

const PHRASE_WORDS_MAX: usize = 3;
const ALIAS_WORDS_MAX: usize = 6;
const TERM_BYTES_MAX: usize = 48;

pub(super) struct Mention {
    pub key: u64,
    pub range: Range<usize>,
    /// Its words among the sentence's.
    pub words: Range<usize>,
    /// No part of a longer phrase.
    pub is_alone: bool,
    pub as_noun: bool,
    pub as_name: bool,
    pub is_ordinary: bool,
}

/// What a schema says of names.
#[derive(Default)]
pub(crate) struct Vocabulary {
    /// From the key of each name and alias to the key of the name.
    aliases: HashMap<u64, u64>,
    ignored: HashSet<u64>,
}

impl Vocabulary {
    pub fn new(schema: &Schema) -> Self {
        let aliases = schema
            .aliases
            .iter()
            .flat_map(|(name, others)| others.iter().chain([name]).map(move |other| (key_of(other), key_of(name))));
        Self { aliases: aliases.collect(), ignored: schema.ignore.iter().map(|name| key_of(name)).collect() }
    }

    /// Whether the schema gives this name.
    pub fn names(&self, key: u64) -> bool {
        self.aliases.contains_key(&key)
    }

    /// The key that a subject goes by. `None` if the schema ignores it.
    pub fn key(&self, name: &str) -> Option<u64> {
        let key = key_of(name);
        Some(self.aliases.get(&key).copied().unwrap_or(key)).filter(|key| !self.ignored.contains(key))
    }

    pub fn ignores(&self, name: &str) -> bool {
        !self.ignored.is_empty() && self.ignored.contains(&key_of(name))
    }

    pub(super) fn mentions(&self, text: &str, tokens: &[Token]) -> Vec<Mention> {
        let (mut mentions, mut start) = (Vec::new(), 0);
        while start < tokens.len() {
            let length = run_length(text, &tokens[start..]);
            let run = start..start + length;
            // An adjective may lead a phrase that is whole without it.
            let core = start
                + tokens[run.clone()]
                    .iter()
                    .take_while(|token| token.class == Class::Quality && !token.is_named)
                    .count();
            for first in run.clone() {
                for end in first + 1..=run.end.min(first + PHRASE_WORDS_MAX) {
                    // "York" is not by itself in "New York".
                    let is_in_a_name = first > 0 && tokens[first].is_named && !tokens[first].is_parted && {
                        let before = &text[tokens[first - 1].range()];
                        first > 1 && before.len() > 1 && before.starts_with(char::is_uppercase)
                    };
                    let is_alone = first <= core && end == run.end && !is_in_a_name;
                    mentions.extend(mention(text, tokens, first..end, is_alone));
                }
            }
            start += length.max(1);
        }
        if !self.aliases.is_empty() {
            self.add_aliases(text, tokens, &mut mentions);
        }
        mentions.retain(|mention| !self.ignored.contains(&mention.key));
        mentions
    }

    fn add_aliases(&self, text: &str, tokens: &[Token], mentions: &mut Vec<Mention>) {
        mentions.retain(|mention| !self.aliases.contains_key(&mention.key));
        for first in 0..tokens.len() {
            for end in first + 1..=tokens.len().min(first + ALIAS_WORDS_MAX) {
                let range = tokens[first].start as usize..tokens[end - 1].end as usize;
                if let Some(&key) = self.aliases.get(&key_of(&text[range.clone()])) {
                    let words = first..end;
                    mentions.push(Mention {
                        key,
                        range,
                        words,
                        is_alone: true,
                        as_noun: true,
                        as_name: true,
                        is_ordinary: false,
                    });
                }
            }
        }
    }
}

/// How many of the first tokens could be one name.
fn run_length(text: &str, tokens: &[Token]) -> usize {
    if !tokens[0].is_content() {
        return 0;
    }
    let goes_on = |pair: &&[Token]| {
        let (last, next) = (pair[0], pair[1]);
        // A version, as in "Sprout 2".
        let is_version = next.class == Class::Number
            && last.class == Class::Special
            && text[last.range()].starts_with(char::is_uppercase)
            && next.end - next.start <= 2;
        !next.is_parted
            && !last.is_code
            && !next.is_code
            && last.class != Class::Number
            && (next.is_content() || is_version)
    };
    1 + tokens.windows(2).take_while(goes_on).count()
}

fn mention(text: &str, tokens: &[Token], words: Range<usize>, is_alone: bool) -> Option<Mention> {
    let (phrase, before) = (&tokens[words.clone()], words.start.checked_sub(1).map(|before| tokens[before]));
    let (first, last) = (phrase[0], phrase[phrase.len() - 1]);
    let range = first.start as usize..last.end as usize;
    let as_name = first.is_code || phrase.iter().all(|token| token.is_named || token.class == Class::Number);
    let is_term = match (phrase.len(), last.class) {
        // A file's name with next to no stem is an example.
        (1, _) if text[range.clone()].find('.') == Some(1) => false,
        (1, Class::Special) => range.len() > 2 || (range.len() == 2 && as_name),
        (1, Class::Gerund) => true,
        (1, _) | (_, Class::Quality) => false,
        _ => first.class != Class::Number,
    };
    if !is_term || range.len() > TERM_BYTES_MAX || super::tickets::is_key(&text[range.clone()]) {
        return None;
    }
    let makes_a_noun = words!("the" "a" "an" "of" "about" "with" "in" "on" "for" "from" "my" "our" "your" "their" "its"
        "'s" "some" "any" "no" "each" "every" "these" "those" "use" "using" "uses" "via" "into" "at" "new" "two" "many");
    let follows_its_sign = before
        .is_some_and(|before| !first.is_parted && (before.is_any(makes_a_noun) || before.class == Class::Quality));
    // "For checking" is no sign of a noun, but "the checking" is.
    let is_verb_like = first.class == Class::Gerund
        && phrase.len() == 1
        && !before.is_some_and(|before| before.is_any(words!("the" "about")));
    Some(Mention {
        key: key_of(&text[range.clone()]),
        range,
        words,
        is_alone,
        as_noun: as_name || (follows_its_sign && !is_verb_like),
        as_name,
        is_ordinary: phrase.iter().all(|token| matches!(token.class, Class::Vague | Class::Quality)),
    })
}
