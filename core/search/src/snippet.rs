//! Which part of a message shows why it was found?

use std::ops::Range;

use annals_archive::Message;
use annals_select::words::Words;
use serde::{Deserialize, Serialize};

use crate::{query::Concept, terms::Terms};

const SNIPPET_LETTERS: usize = 200;
const LEAD_LETTERS: usize = 40;
/// How far into a text, and at how many of its matches, a snippet is looked for.
const TEXT_BYTES_MAX: usize = 1 << 20;
const STARTS_MAX: usize = 256;

/// A snippet is these, end to end: plain text on one line. Parts spare clients from counting offsets in our units.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SnippetPart {
    pub text: String,
    pub matched: bool,
}

/// The passage that holds the most concepts, from the text if it can be, else from the subject or an attachment.
pub(crate) fn of(message: &Message, concepts: &[Concept], terms: &mut Terms) -> Vec<SnippetPart> {
    let Some(version) = message.current() else { return Vec::new() };
    let files = version.attachments.iter().flat_map(|file| [&file.text, &file.name]);
    let texts = [&version.text, &version.subject]
        .into_iter()
        .chain(files)
        .chain([&version.other_text])
        .filter(|text| !text.trim().is_empty());
    let passages =
        texts.map(|text| Passage::best_in(&text[..text.floor_char_boundary(TEXT_BYTES_MAX)], concepts, terms));
    let best = passages.reduce(|best, other| if best.concepts == 0 && other.concepts > 0 { other } else { best });
    best.map(Passage::into_parts).unwrap_or_default()
}

struct Passage<'a> {
    text: &'a str,
    shown: Range<usize>,
    /// Of the whole text, in order, each with its concept's number.
    matches: Vec<(Range<usize>, usize)>,
    concepts: u32,
}

impl<'a> Passage<'a> {
    fn best_in(text: &'a str, concepts: &[Concept], terms: &mut Terms) -> Self {
        let (tokens, mut matches) = (terms.read(text), Vec::new());
        for (number, concept) in concepts.iter().enumerate() {
            matches.extend(concept.forms.iter().flat_map(|form| tokens.places_of(form)).map(|place| (place, number)));
        }
        if concepts.iter().any(|concept| concept.prefix.is_some()) {
            let (mut words, mut word) = (Words::of(text), String::new());
            while let Some(place) = words.next_into(&mut word) {
                let begins = |concept: &Concept| concept.prefix.as_ref().is_some_and(|prefix| word.starts_with(prefix));
                matches.extend(concepts.iter().position(begins).map(|number| (place, number)));
            }
        }
        matches.sort_by_key(|(place, _)| place.start);
        let concepts_in = |shown: &Range<usize>| {
            let later = &matches[matches.partition_point(|(place, _)| place.start < shown.start)..];
            let inside = later.iter().take_while(|(place, _)| place.end <= shown.end);
            inside.fold(0_u64, |seen, (_, number)| seen | 1 << (number % 64)).count_ones()
        };
        let starts = [0].into_iter().chain(matches.iter().take(STARTS_MAX).map(|(place, _)| place.start));
        let windows = starts.map(|at| window(text, at)).map(|shown| (concepts_in(&shown), shown));
        let (concepts, shown) =
            windows.reduce(|best, other| if other.0 > best.0 { other } else { best }).unwrap_or_default();
        Self { text, shown, matches, concepts }
    }

    fn into_parts(self) -> Vec<SnippetPart> {
        let Self { text, shown, matches, .. } = self;
        let mut parts = Vec::<SnippetPart>::new();
        let mut add = |text: &str, matched: bool| {
            for letter in text.chars().map(|letter| if letter.is_whitespace() { ' ' } else { letter }) {
                match parts.last_mut() {
                    Some(last) if letter == ' ' && last.text.ends_with(' ') => {}
                    Some(last) if last.matched == matched => last.text.push(letter),
                    None if letter == ' ' => {}
                    _ => parts.push(SnippetPart { text: letter.into(), matched }),
                }
            }
        };
        add(if shown.start > 0 { "…" } else { "" }, false);
        let mut done = shown.start;
        for (place, _) in matches {
            let (start, end) = (place.start.clamp(done, shown.end), place.end.clamp(done, shown.end));
            add(&text[done..start], false);
            add(&text[start..end], true);
            done = end;
        }
        add(text[done..shown.end].trim_end(), false);
        add(if text[shown.end..].trim().is_empty() { "" } else { "…" }, false);
        parts
    }
}

/// From a little before `at`, cut between words where there are spaces.
fn window(text: &str, at: usize) -> Range<usize> {
    let start = match text[..at].char_indices().nth_back(LEAD_LETTERS) {
        Some((start, _)) => start + text[start..at].find(char::is_whitespace).unwrap_or(0),
        None => 0,
    };
    let Some((length, _)) = text[start..].char_indices().nth(SNIPPET_LETTERS) else { return start..text.len() };
    let space = text[start..start + length].rfind(char::is_whitespace).filter(|&space| space > length * 3 / 4);
    start..start + space.unwrap_or(length)
}
