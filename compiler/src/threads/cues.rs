//! What does one line of chat give away by itself: whom does it name, does it ask, and which words does it use?

use foldhash::HashMap;

use super::infer::Line;

/// A name counts for this many lines after its bearer last spoke, so that one which is also a word does little harm.
const NAME_LIFE_LINES: usize = 300;
/// A paste says no more about whom it answers than its beginning does.
const READ_BYTES_MAX: usize = 600;
const NAMED_MAX: usize = 3;
const WORD_BYTES_MIN: usize = 4;
const GREETINGS: [u64; 10] =
    all_packed(["hi", "hello", "hey", "anyone", "anybody", "someone", "somebody", "guys", "folks", "question"]);
const RESPONSES: [u64; 22] = all_packed([
    "yes", "yeah", "yep", "yup", "no", "nope", "ok", "okay", "ah", "oh", "thanks", "thank", "thx", "sure", "right",
    "cool", "lol", "well", "but", "and", "or", "so",
]);
const COMMON: [u64; 40] = all_packed([
    "that", "this", "with", "have", "what", "there", "from", "just", "your", "like", "will", "would", "about", "when",
    "then", "they", "does", "know", "some", "think", "should", "could", "which", "also", "only", "here", "want",
    "need", "into", "than", "them", "been", "more", "well", "yeah", "thanks", "doesn", "http", "https", "using",
]);

#[derive(Default)]
pub(super) struct Cues {
    /// Other people, the one whom it addresses first.
    pub named: Vec<u64>,
    pub asks: bool,
    pub greets: bool,
    /// It opens as an answer or a continuation does.
    pub responds: bool,
    pub has_link: bool,
    /// It calls a bot, as in `!help`.
    pub commands: bool,
    pub length: usize,
    /// Hashes of its less common words, in order.
    words: Vec<u32>,
}

/// Who has spoken, and when last, by a hash of their name and of its first word.
#[derive(Default)]
pub(super) struct Speakers(HashMap<u32, (u64, usize)>);

/// FNV-1a of the letters and digits, in lower case.
fn hash(word: &str) -> u32 {
    let step = |hash: u32, letter: char| (hash ^ u32::from(letter)).wrapping_mul(0x0100_0193);
    match word.is_ascii() {
        true => word
            .bytes()
            .filter(u8::is_ascii_alphanumeric)
            .map(|byte| byte.to_ascii_lowercase().into())
            .fold(0x811c_9dc5, step),
        false => {
            word.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).fold(0x811c_9dc5, step)
        }
    }
}

/// A word of up to eight bytes as a number, whatever its case. Zero for a longer one.
const fn packed(word: &str) -> u64 {
    let (mut number, mut at) = (0, 0);
    while at < word.len() && word.len() <= 8 {
        number = number << 8 | word.as_bytes()[at].to_ascii_lowercase() as u64;
        at += 1;
    }
    number
}

const fn all_packed<const N: usize>(words: [&str; N]) -> [u64; N] {
    let (mut numbers, mut at) = ([0; N], 0);
    while at < N {
        numbers[at] = packed(words[at]);
        assert!(numbers[at] != 0, "a listed word is too long");
        at += 1;
    }
    numbers
}

fn is_among(word: &str, list: &[u64]) -> bool {
    list.contains(&packed(word))
}

impl Speakers {
    pub fn heard(&mut self, line: &Line, place: usize) {
        let first = line.name.split([' ', '_', '|', '-']).next().filter(|first| first.len() >= 3);
        for name in first.into_iter().chain([line.name]).filter(|name| name.contains(char::is_alphanumeric)) {
            self.0.insert(hash(name), (line.author, place));
        }
    }

    fn called(&self, word: &str, place: usize) -> Option<u64> {
        self.0.get(&hash(word)).filter(|(_, last)| place - last <= NAME_LIFE_LINES).map(|&(author, _)| author)
    }
}

impl Cues {
    pub fn of(line: &Line, place: usize, speakers: &Speakers) -> Self {
        let text = line.text[..line.text.floor_char_boundary(READ_BYTES_MAX)].trim();
        let mut cues = Self {
            asks: text.contains('?') || (!text.is_ascii() && text.contains(['？', '؟'])),
            words: Vec::with_capacity(text.len() / 8),
            has_link: text.contains("://"),
            commands: text.strip_prefix('!').is_some_and(|rest| rest.starts_with(char::is_alphabetic)),
            ..Self::default()
        };
        line.mentions.iter().for_each(|person| cues.name(person.0, line));
        for token in text.split([' ', '\n', '\t', ',', ':']).filter(|token| !token.is_empty()) {
            if let Some(person) = speakers.called(token, place) {
                cues.name(person, line);
                continue;
            }
            for word in token.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()) {
                cues.responds |= cues.length == 0 && is_among(word, &RESPONSES);
                cues.greets |= cues.length < 6 && is_among(word, &GREETINGS);
                cues.length += 1;
                if word.len() >= WORD_BYTES_MIN && !is_among(word, &COMMON) {
                    cues.words.push(hash(word.strip_suffix('s').unwrap_or(word)));
                }
            }
        }
        cues.words.sort_unstable();
        cues.words.dedup();
        cues
    }

    fn name(&mut self, person: u64, line: &Line) {
        if person != line.author && self.named.len() < NAMED_MAX && !self.named.contains(&person) {
            self.named.push(person);
        }
    }

    pub fn words_shared_with(&self, other: &Self) -> usize {
        let (mut here, mut there, mut shared) = (0, 0, 0);
        while let (Some(one), Some(other)) = (self.words.get(here), other.words.get(there)) {
            shared += usize::from(one == other);
            (here, there) = (here + usize::from(one <= other), there + usize::from(other <= one));
        }
        shared
    }
}
