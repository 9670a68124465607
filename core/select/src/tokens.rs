//! By what can each word of a text be found?
//!
//! The index and the matcher both go by this, so that the one never misses what the other accepts.

use std::ops::Range;

use crate::{
    languages::Language,
    numbers,
    stems::identifier_parts,
    words::{Words, is_invisible, plain, spelled_out},
};

/// Several may stand at one position, the word itself first.
#[derive(Clone, Copy)]
pub enum Token<'a> {
    /// A word, another spelling of it, or the grouped number that it begins. It is found exactly, and by its stem.
    Word(&'a str),
    /// A part of an identifier such as `getUserName`, or of a word with an invisible mark in it. Only its stem counts.
    Part(&'a str),
    /// As [`Language::stem`] gives it.
    Stem(&'a str),
}

/// Shows `visit` each token, with its position and the bytes that it stands for.
pub fn each_token(text: &str, language: Language, mut visit: impl FnMut(Token<'_>, u32, Range<usize>)) {
    let (mut words, mut word) = (Words::of(text), String::new());
    for position in 0.. {
        let Some(place) = words.next_into(&mut word) else { return };
        let written = &text[place.clone()];
        visit(Token::Word(&word), position, place.clone());
        if !written.is_ascii() {
            spelled_out(written).inspect(|other| visit(Token::Word(other), position, place.clone()));
            let parts = written.split(is_invisible).filter(|_| written.contains(is_invisible)).map(plain);
            parts
                .filter(|part| !part.is_empty() && *part != word)
                .for_each(|part| visit(Token::Part(&part), position, place.clone()));
        } else if written.bytes().skip(1).any(|byte| byte.is_ascii_uppercase()) {
            for part in identifier_parts(written) {
                let letters = written[part.clone()].to_ascii_lowercase();
                visit(Token::Part(&letters), position, place.start + part.start..place.start + part.end);
            }
        }
        language.stem(written).inspect(|stem| visit(Token::Stem(stem), position, place.clone()));
        if numbers::may_begin(written.as_bytes()) {
            numbers::joined_at(text, place.start)
                .for_each(|(it, end)| visit(Token::Word(&it), position, place.start..end));
        }
    }
}
