//! Which words make up a sentence? Contractions are spelled out, so that "we'll" and "we will" read alike.

use std::ops::Range;

use super::lexicon::{Class, class_of, hash};

const CODE_NAME_BYTES_MAX: usize = 40;

#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    /// Bytes of the message's words.
    pub start: u32,
    pub end: u32,
    /// Of the word in lower case.
    pub hash: u64,
    pub class: Class,
    /// Has a capital that its place in the sentence does not explain.
    pub is_named: bool,
    pub is_code: bool,
    /// Something other than space stands before it.
    pub is_parted: bool,
    pub ends_in_ing: bool,
}

impl Token {
    pub fn range(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    pub fn is_any(&self, words: &[u64]) -> bool {
        words.contains(&self.hash)
    }

    pub fn is_content(&self) -> bool {
        matches!(self.class, Class::Special | Class::Vague | Class::Gerund | Class::Quality)
    }
}

/// The hashes of some words, worked out when compiling.
macro_rules! words {
    ($($word:literal)*) => { &const { [$($crate::analysis::lexicon::hash($word)),*] } };
}
pub(super) use words;

pub(super) fn read(text: &str, sentence: Range<usize>) -> Vec<Token> {
    let mut reader =
        Reader { text, tokens: Vec::with_capacity(sentence.len() / 4), lower: String::new(), is_parted: false };
    let mut at = sentence.start;
    while let Some(letter) = text[at..sentence.end].chars().next() {
        let rest = &text[at..sentence.end];
        at += if letter.is_whitespace() {
            letter.len_utf8()
        } else if let Some(length) = rest.strip_prefix('`').and_then(|code| code.find('`')) {
            reader.code(at + 1..at + 1 + length);
            length + 2
        } else if let Some(length) = address_at(rest, letter, text[..at].ends_with(char::is_alphanumeric)) {
            reader.push(at..at + length, 0, Class::Address);
            length
        } else if letter.is_alphanumeric()
            || (matches!(letter, '+' | '-') && rest[1..].starts_with('1') && reader.tokens.is_empty())
        {
            reader.word(at, rest)
        } else {
            // "Oake & Daughters" is one name.
            reader.is_parted |= letter != '&' || !rest[1..].trim_start().starts_with(char::is_uppercase);
            letter.len_utf8()
        };
    }
    let mut tokens = reader.tokens;
    // In a heading or a shout, capitals say nothing.
    if tokens.iter().filter(|token| token.is_named).count() * 3 > tokens.len().max(4) * 2 - 2 {
        tokens.iter_mut().for_each(|token| token.is_named = false);
    }
    tokens
}

/// The length of a mention, an emoji's name, a path or an address.
fn address_at(rest: &str, first: char, follows_word: bool) -> Option<usize> {
    let end = rest.bytes().position(|byte| byte.is_ascii_whitespace()).unwrap_or(rest.len());
    let word = &rest[..end];
    let is_address = match first {
        _ if follows_word || word.len() < 2 => false,
        '<' => word[1..].starts_with(['@', '#', '!']) || word.contains("://") || word.contains('@'),
        '@' | '/' | '~' | '\\' => true,
        ':' => word.len() > 2 && word.ends_with(':'),
        _ => {
            first.is_ascii_alphanumeric()
                && word.len() > 7
                && word.bytes().any(|byte| matches!(byte, b'@' | b':' | b'.'))
                && (word.contains("://") || word.contains('@') || word.starts_with("www."))
        }
    };
    is_address.then_some(end)
}

struct Reader<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    lower: String,
    is_parted: bool,
}

impl Reader<'_> {
    fn push(&mut self, range: Range<usize>, hash: u64, class: Class) -> &mut Token {
        let (start, end, is_parted) = (range.start as u32, range.end as u32, std::mem::take(&mut self.is_parted));
        let ends_in_ing = self.text[range].ends_with("ing");
        self.tokens.push(Token { start, end, hash, class, is_named: false, is_code: false, is_parted, ends_in_ing });
        self.tokens.last_mut().expect("it was just pushed")
    }

    fn set_lower(&mut self, word: &str) {
        self.lower.clear();
        if word.is_ascii() {
            self.lower.push_str(word);
            self.lower.make_ascii_lowercase();
        } else {
            self.lower.extend(word.chars().flat_map(char::to_lowercase));
        }
    }

    /// One name in backticks is a word. Anything longer is only known to be code.
    fn code(&mut self, range: Range<usize>) {
        let code = &self.text[range.clone()];
        let is_name = (3..=CODE_NAME_BYTES_MAX).contains(&code.len())
            && code.starts_with(char::is_alphabetic)
            && !code.contains([' ', '\n', '(', '=', '"', ',']);
        self.set_lower(code);
        let class = if is_name { class_of(&self.lower, hash(&self.lower)) } else { Class::Address };
        self.push(range, 0, class).is_code = true;
    }

    /// Gives the bytes taken.
    fn word(&mut self, at: usize, rest: &str) -> usize {
        let first = rest.chars().next().map_or(0, char::len_utf8);
        let plain = first + rest[first..].bytes().take_while(u8::is_ascii_alphanumeric).count();
        let mut letters = rest[plain..].char_indices().map(|(offset, letter)| (plain + offset, letter)).peekable();
        let mut end = rest.len();
        while let Some((offset, letter)) = letters.next() {
            let next = letters.peek().map_or(' ', |(_, next)| *next);
            let goes_on = letter.is_alphanumeric()
                || (matches!(letter, '-' | '.' | '_' | '/') && next.is_alphanumeric())
                || (matches!(letter, ':' | ',')
                    && next.is_ascii_digit()
                    && rest.as_bytes()[offset - 1].is_ascii_digit())
                || (matches!(letter, '+' | '#') && offset < 4 && !next.is_alphanumeric());
            if !goes_on {
                end = offset;
                break;
            }
        }
        let word = &rest[..end];
        let ending = rest[end..]
            .strip_prefix(['\'', '’'])
            .map_or("", |after| &after[..after.find(|letter: char| !letter.is_alphabetic()).unwrap_or(after.len())]);
        let is_negated = ending.eq_ignore_ascii_case("t");
        self.set_lower(word);
        let base = match self.lower.as_str() {
            "won" if is_negated => "will",
            "can" => "can",
            lower if is_negated => lower.strip_suffix('n').unwrap_or(lower),
            lower => lower,
        };
        let (word_hash, is_first) = (hash(base), self.tokens.iter().all(|token| token.class == Class::Address));
        let class = match class_of(base, word_hash) {
            Class::Special
                if word.contains('/') && word.split('/').all(|part| class_of(part, hash(part)) == Class::Grammar) =>
            {
                Class::Grammar
            }
            Class::Special if base.len() == 1 && !word.starts_with(char::is_uppercase) => Class::Grammar,
            _ if word.starts_with(['+', '-']) => Class::Number,
            class => class,
        };
        let after_colon = self.is_parted && self.text[..at].trim_end().ends_with([':', '"', '“', '-']);
        let is_named =
            word != self.lower && word.chars().skip(usize::from(is_first || after_colon)).any(char::is_uppercase);
        self.push(at..at + end, word_hash, class).is_named = is_named && class != Class::Grammar;
        if ending.is_empty() {
            return end;
        }
        let taken = end + rest[end..].chars().next().map_or(0, char::len_utf8) + ending.len();
        let spelled = match ending.to_ascii_lowercase().as_str() {
            "t" => "not",
            "ll" => "will",
            "re" => "are",
            "ve" => "have",
            "m" => "am",
            "d" => "would",
            "s" if word_hash == hash("let") => "us",
            "s" if class == Class::Grammar => "is",
            _ => "'s",
        };
        self.push(at + end..at + taken, hash(spelled), Class::Grammar);
        taken
    }
}
