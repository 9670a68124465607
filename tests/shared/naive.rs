//! Random queries, and the plainest possible scan to answer them. It shares no code with the matcher.

use fastrand::Rng;

pub const WORDS: [&str; 9] = ["kiln", "kilns", "kilo", "glaze", "glazed", "clay", "lease", "café", "to"];
pub const PEOPLE: [&str; 3] = ["ada@example.com", "bo@example.com", "cy@example.org"];
pub const DAYS: std::ops::Range<u32> = 1..7;

/// A message as it stands.
#[derive(Clone, Debug, Default)]
pub struct Said {
    pub id: String,
    pub subject: String,
    pub text: String,
    pub author: &'static str,
    pub to: Vec<&'static str>,
    pub cc: Vec<&'static str>,
    pub places: Vec<&'static str>,
    pub sources: Vec<&'static str>,
    /// Of March 2026.
    pub day: u32,
    pub is_labelled: bool,
}

pub struct Query {
    pub text: String,
    pub matches: Box<dyn Fn(&Said) -> bool>,
}

pub fn pick<T: Copy>(random: &mut Rng, among: &[T]) -> T {
    among[random.usize(..among.len())]
}

pub fn sentence(random: &mut Rng, words_max: usize) -> String {
    let word = |_| match (pick(random, &WORDS), random.u8(..8)) {
        (word, 0) => word.to_uppercase(),
        (word, 1) => format!("{word},"),
        (word, _) => word.into(),
    };
    Vec::from_iter((0..words_max).map(word)).join(" ")
}

fn split(text: &str) -> Vec<String> {
    text.to_lowercase().replace(',', "").split_whitespace().map(Into::into).collect()
}

fn is(wanted: &str, word: &str) -> bool {
    wanted.strip_suffix('*').map_or(word == wanted, |start| word.starts_with(start))
}

fn query(text: String, matches: impl Fn(&Said) -> bool + 'static) -> Query {
    Query { text, matches: Box::new(matches) }
}

fn condition(random: &mut Rng, places: &[&'static str], sources: &[&'static str]) -> Query {
    let mut word = || if random.u8(..4) == 0 { pick(random, &["kil*", "glaze*", "c*"]) } else { pick(random, &WORDS) };
    let (one, other) = (word(), word());
    let (person, day, within) = (pick(random, &PEOPLE), random.u32(DAYS), random.usize(1..4));
    let (place, source) = (pick(random, places), pick(random, sources));
    let near = move |said: &Said, within: usize, in_order: bool| {
        [split(&said.subject), split(&said.text)].iter().any(|words| {
            let places = |wanted| (0..words.len()).filter(move |&at| is(wanted, &words[at]));
            places(one).any(|a| places(other).any(|b| a != b && a.abs_diff(b) <= within && (a < b || !in_order)))
        })
    };
    let holds = move |text: &str| split(text).iter().any(|word| is(one, word));
    match random.u8(..16) {
        0 => query(format!("\"{one} {other}\""), move |it| near(it, 1, true)),
        1 => query(format!("({one} W/{within} {other})"), move |it| near(it, within, false)),
        2 => query(format!("({one} PRE/{within} {other})"), move |it| near(it, within, true)),
        3 => query(format!("subject:{one}"), move |it| holds(&it.subject)),
        4 => query(format!("from:{person}"), move |it| it.author == person),
        5 => query("from:@example.org".into(), |it| it.author.ends_with("@example.org")),
        6 => query(format!("to:{person}"), move |it| it.to.contains(&person)),
        7 => query(format!("cc:{person}"), move |it| it.cc.contains(&person)),
        8 => query(format!("in:{place}"), move |it| it.places.contains(&place)),
        9 => query(format!("source:{source}"), move |it| it.sources.contains(&source)),
        10 => query(format!("sent>=2026-03-0{day}"), move |it| it.day >= day),
        11 => query(format!("on:2026-03-0{day}"), move |it| it.day == day),
        12 => query("label:keep".into(), |it| it.is_labelled),
        _ => query(one.into(), move |it| holds(&it.subject) || holds(&it.text)),
    }
}

pub fn random_query(random: &mut Rng, depth: u32, places: &[&'static str], sources: &[&'static str]) -> Query {
    if depth == 0 {
        return condition(random, places, sources);
    }
    let mut part = || {
        let depth = random.u32(..depth);
        random_query(random, depth, places, sources)
    };
    let (one, other) = (part(), part());
    let (a, b) = (one.text.clone(), other.text.clone());
    match random.u8(..6) {
        0 => query(format!("(NOT {a})"), move |it| !(one.matches)(it)),
        1 => query(format!("({a} NOT {b})"), move |it| (one.matches)(it) && !(other.matches)(it)),
        2 | 3 => query(format!("({a} OR {b})"), move |it| (one.matches)(it) || (other.matches)(it)),
        _ => query(format!("({a} AND {b})"), move |it| (one.matches)(it) && (other.matches)(it)),
    }
}
