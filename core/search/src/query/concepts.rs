//! What is looked for? Concepts: each is one thing that the query names, in all the forms that it may take.

use annals_select::{
    stems::{family, identifier_parts, stem},
    words::stands_alone,
};

use crate::bits::Bits;

/// Later ones are ignored.
const CONCEPTS_MAX: usize = 64;
/// For a single Chinese character, which is a word only sometimes.
const CHARACTER_WEIGHT: f32 = 0.3;

/// Terms that stand side by side; most often just one.
pub(crate) type Form = Vec<String>;

#[derive(Default)]
pub(crate) struct Concept {
    pub forms: Vec<Form>,
    /// For a wildcard, which has no forms: how its words begin.
    pub prefix: Option<String>,
    /// For a name, an address or a domain, which has no forms: by segment, what those people wrote or were sent.
    pub correspondence: Vec<Bits>,
    pub weight: f32,
}

/// A word of the query.
pub(super) struct Word<'a> {
    pub plain: String,
    pub typed: &'a str,
    /// It follows an @.
    pub is_mention: bool,
    /// Which piece it is from: `OPS-12` is two words of one piece.
    pub piece: usize,
    /// Zero if it is left out.
    pub weight: f32,
}

impl Word<'_> {
    pub fn is_letter(&self) -> bool {
        self.plain.starts_with(stands_alone)
    }
}

pub(super) fn of(words: &[Word<'_>]) -> Vec<Concept> {
    let mut concepts = Vec::<Concept>::new();
    let mut add = |forms: Vec<Form>, weight: f32| match concepts.iter().position(|known| known.forms == forms) {
        Some(known) => concepts[known].weight = concepts[known].weight.max(weight),
        None if weight > 0.0 && concepts.len() < CONCEPTS_MAX => {
            concepts.push(Concept { forms, weight, ..Concept::default() })
        }
        None => {}
    };
    for run in words.chunk_by(|one, next| one.piece == next.piece && one.is_letter() == next.is_letter()) {
        let weight = run.iter().map(|word| word.weight).fold(f32::MAX, f32::min);
        if run.len() > 1 && run[0].is_letter() {
            // Where words begin is not known, so each pair of letters stands for one.
            run.windows(2).for_each(|pair| add(vec![form_of(pair)], pair[0].weight.min(pair[1].weight)));
            for (_, word) in run.iter().enumerate().filter(|(at, word)| may_be_a_word(&word.plain, *at == 0)) {
                add(vec![vec![word.plain.clone()]], word.weight * CHARACTER_WEIGHT);
            }
            continue;
        }
        run.iter().for_each(|word| add(forms_of(word), word.weight));
        // What was written as one, such as OPS-12 or get_user, counts for more where it stands together.
        if run.len() > 1 && run.iter().all(|word| word.weight > 0.0) {
            let joined: String = run.iter().map(|word| word.plain.as_str()).collect();
            let is_number = joined.bytes().all(|byte| byte.is_ascii_digit());
            add([form_of(run)].into_iter().chain((!is_number).then(|| vec![stem(&joined)])).collect(), weight);
        }
    }
    concepts
}

pub(super) fn add_prefixes(concepts: &mut Vec<Concept>, prefixes: &[&str]) {
    for &prefix in prefixes {
        if concepts.len() < CONCEPTS_MAX && concepts.iter().all(|known| known.prefix.as_deref() != Some(prefix)) {
            concepts.push(Concept { prefix: Some(prefix.into()), weight: 1.0, ..Concept::default() });
        }
    }
}

/// Each grouped number in the query, as one word.
pub(super) fn add_numbers(concepts: &mut Vec<Concept>, text: &str) {
    for (number, _) in annals_select::numbers::joined_in(text) {
        let form = vec![number];
        if concepts.len() < CONCEPTS_MAX && concepts.iter().all(|known| !known.forms.contains(&form)) {
            concepts.push(Concept { forms: vec![form], weight: 1.0, ..Concept::default() });
        }
    }
}

fn form_of(words: &[Word<'_>]) -> Form {
    words.iter().map(|word| stem(&word.plain)).collect()
}

fn forms_of(word: &Word<'_>) -> Vec<Form> {
    let terms = family(word.typed, &word.plain);
    let parts = identifier_parts(word.typed).into_iter().map(|part| stem(&word.typed[part].to_ascii_lowercase()));
    let apart = Some(parts.collect::<Form>()).filter(|parts| !parts.is_empty());
    terms.into_iter().map(|term| vec![term]).chain(apart).collect()
}

/// Any Chinese character may be, and so may the Korean syllable that comes before a particle.
fn may_be_a_word(letter: &str, is_first: bool) -> bool {
    letter.starts_with(|letter| match u32::from(letter) {
        0xAC00..=0xD7AF => is_first,
        code => matches!(code, 0x3400..=0x9FFF | 0x2_0000..),
    })
}
