//! What sort of word is this?
//!
//! The lists in `words/` hold ordinary English. A word that is in none of them may be what a group talks about.

use std::sync::LazyLock;

use foldhash::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Grammar,
    Verb,
    /// An ordinary noun.
    Vague,
    /// An adjective or a past participle.
    Quality,
    /// Ends in "ing", so it may be a noun or not.
    Gerund,
    GivenName,
    Number,
    /// A web or mail address, a path, or a mention of someone.
    Address,
    /// In no list.
    Special,
}

/// FNV-1a, since keys are stored and must not vary between runs.
#[derive(Clone, Copy)]
pub(super) struct Hasher(pub u64);

impl Hasher {
    pub const NEW: Self = Self(0xcbf2_9ce4_8422_2325);

    pub const fn add(self, value: u64) -> Self {
        Self((self.0 ^ value).wrapping_mul(0x0100_0000_01b3))
    }
}

/// Of a word in lower case.
pub(super) const fn hash(word: &str) -> u64 {
    let (mut hasher, mut at) = (Hasher::NEW, 0);
    while at < word.len() {
        hasher = hasher.add(word.as_bytes()[at] as u64);
        at += 1;
    }
    hasher.0
}

static WORDS: LazyLock<HashMap<u64, Class>> = LazyLock::new(|| {
    let lists = [
        (Class::Grammar, include_str!("words/grammar.txt")),
        (Class::Verb, include_str!("words/verbs.txt")),
        (Class::Vague, include_str!("words/vague.txt")),
        (Class::Quality, include_str!("words/qualities.txt")),
        (Class::GivenName, include_str!("words/names.txt")),
    ];
    let words = |list: &'static str| list.lines().filter(|line| !line.starts_with('#')).flat_map(str::split_whitespace);
    let mut classes = HashMap::default();
    for (class, list) in lists {
        for word in words(list) {
            classes.entry(hash(word)).or_insert(class);
        }
    }
    for (class, list) in lists.into_iter().filter(|(class, _)| matches!(class, Class::Verb | Class::Vague)) {
        for word in words(list) {
            let stem = word.strip_suffix('y').map_or(word.trim_end_matches('e').into(), |stem| format!("{stem}i"));
            let doubled = format!("{word}{}", &word[word.len() - 1..]);
            let (past, gerund) = if class == Class::Verb { (class, class) } else { (Class::Quality, Class::Vague) };
            let forms = [
                (word, "s", class),
                (&stem, "es", class),
                (word, "ed", past),
                (&stem, "ed", past),
                (&doubled, "ed", past),
                (word, "ing", gerund),
                (&stem, "ing", gerund),
                (&doubled, "ing", gerund),
            ];
            for (stem, ending, class) in forms {
                classes.entry(hash(&[stem, ending].concat())).or_insert(class);
            }
        }
    }
    classes
});

/// `word` is in lower case, and `hash` is its hash.
pub(super) fn class_of(word: &str, hash: u64) -> Class {
    if let Some(&class) = WORDS.get(&hash) {
        return class;
    }
    let ends = |endings: &[&str]| word.len() > 5 && endings.iter().any(|ending| word.ends_with(ending));
    if word.starts_with(|letter: char| letter.is_numeric()) {
        Class::Number
    } else if ends(&["ly"]) && !ends(&["assembly", "supply", "anomaly", "monopoly"]) {
        Class::Grammar
    } else if ends(&["ed", "ous", "ful", "less", "ible", "ical"])
        || (ends(&["able"]) && !ends(&["variable", "executable", "hashtable", "timetable", "deliverable", ".table"]))
    {
        Class::Quality
    } else if word.len() > 7
        && ends(&["ize", "izes", "ify", "ifies"])
        && word.bytes().all(|byte| byte.is_ascii_alphabetic())
        && !ends(&["size"])
    {
        Class::Verb
    } else if ends(&["ness"]) {
        Class::Vague
    } else if ends(&["ing"]) && !ends(&["string"]) {
        Class::Gerund
    } else {
        Class::Special
    }
}

/// How surely a word in lower case names a subject, and so would recur in talk of it: 1 for any that is not ordinary.
pub(crate) fn distinctness(word: &str) -> f32 {
    match class_of(word, hash(word)) {
        Class::Grammar => 0.2,
        Class::Verb => 0.35,
        Class::Quality => 0.5,
        Class::Vague => 0.6,
        _ => 1.0,
    }
}

/// The same for a name however it is cased, hyphenated or spaced, and for its plural.
pub(crate) fn key_of(name: &str) -> u64 {
    let ends = |ending: &str| {
        name.len() > ending.len() + 1
            && name.as_bytes()[name.len() - ending.len()..].eq_ignore_ascii_case(ending.as_bytes())
    };
    let (cut, ending) = match () {
        () if name.len() < 4 || !ends("s") || ends("ss") || ends("us") || ends("is") => (0, ""),
        () if ends("ies") => (3, "y"),
        () if ends("sses") || ends("xes") || ends("tches") || ends("nches") || ends("shes") => (2, ""),
        () => (1, ""),
    };
    let mut hasher = Hasher::NEW;
    for letter in name[..name.len() - cut].chars().chain(ending.chars()) {
        if letter.is_ascii_alphanumeric() || matches!(letter, '+' | '#') {
            hasher = hasher.add(letter.to_ascii_lowercase().into());
        } else if letter.is_alphanumeric() {
            hasher = letter.to_lowercase().fold(hasher, |hasher, letter| hasher.add(letter.into()));
        }
    }
    hasher.0
}

/// The words of a person's name or address, in lower case. None of a name such as "Postgres Alert System".
pub(crate) fn name_words(name: &str) -> Vec<String> {
    let name = name.split('@').next().unwrap_or(name).to_lowercase();
    let words: Vec<_> =
        name.split([' ', '.', '_', ',', '(', ')']).filter(|word| word.len() > 2).map(str::to_owned).collect();
    let has = |class| words.iter().any(|word| class_of(word, hash(word)) == class);
    if has(Class::Vague) && !has(Class::GivenName) { Vec::new() } else { words }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_name_share_a_key() {
        for (one, other) in [("Wi-Fi", "wifi"), ("Dr Racket", "DrRacket"), ("libraries", "Library"), ("boxes", "box")] {
            assert_eq!(key_of(one), key_of(other), "{one}");
        }
        for (one, other) in [("C", "C++"), ("gas", "ga"), ("Sprout 1", "Sprout 2")] {
            assert_ne!(key_of(one), key_of(other), "{one}");
        }
    }
}
