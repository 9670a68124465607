//! Which sentences stand for a thread or a document?
//!
//! Those that use its weightiest terms and make sense by themselves. Each choice lowers the weight of the terms that
//! it used, so that the next says something else.

use std::cmp::Reverse;

use foldhash::HashMap;

use super::{
    cues::{cues, lead_in},
    lexicon::Class,
    questions::leans_back,
    sentences::Form,
    talk::{Line, Sentence, Thread},
    terms::Mention,
    tokens::words,
    usage::Weighed,
};
use crate::{
    markdown::one_line,
    notes::{Excerpt, Summary},
};

const HEADLINE_LINES_MAX: usize = 4;
const SENTENCES_MIN: usize = 3;
const SENTENCES_MAX: usize = 8;
pub(super) const TITLE_CHARS_MAX: usize = 80;

cues! {
    CHATTER = ["thanks|thank|sorry|apologies|lol|haha|hmm|congrats|congratulations", "let me|us know", "feel free", "hope this|that|you"];
    UNSURE = ["i do not know|think|understand|see|remember", "not sure", "i wonder|guess|thought|suppose|wish", "maybe|perhaps|probably"];
}

/// How well a sentence reads out of its context. Zero if not at all.
pub(super) fn standing_alone(line: &Line, sentence: &Sentence) -> u32 {
    let (tokens, text) = (&sentence.tokens[lead_in(&sentence.tokens)..], &line.text()[sentence.range.clone()]);
    let grammar = tokens.iter().filter(|token| matches!(token.class, Class::Grammar | Class::Verb)).count();
    if !(6..=55).contains(&tokens.len()) || grammar * 5 < tokens.len() || CHATTER.occur(tokens) {
        return 0;
    }
    let pointers = words!("it" "that" "this" "they" "those" "these" "which" "or" "because" "he" "she" "e.g" "i.e" "like" "otherwise" "here");
    let merits = [
        (4, (10..=35).contains(&tokens.len())),
        (4, !tokens[0].is_any(pointers)),
        (3, !tokens.iter().any(|token| token.is_any(words!("i" "my" "me")))),
        (1, !tokens.iter().any(|token| token.is_any(words!("this" "that" "here" "it" "above" "below")))),
        (2, !UNSURE.occur(tokens)),
        (2, !text.ends_with([':', ',']) && !text.starts_with('(')),
        (1, text.ends_with('.')),
        (2, tokens.len() == sentence.tokens.len()),
        (2, !tokens.iter().any(|token| token.class == Class::Address)),
    ];
    merits.into_iter().filter(|(_, has)| *has).map(|(merit, _)| merit).sum()
}

fn weight(sentence: &Sentence, weights: &HashMap<u64, u32>) -> u32 {
    let mut keys: Vec<_> = sentence.mentions.iter().map(|mention| mention.key).collect();
    keys.sort_unstable();
    keys.dedup();
    // Long sentences must not win by length alone.
    keys.iter().filter_map(|key| weights.get(key)).sum::<u32>() * 30 / (sentence.tokens.len() as u32 + 15)
}

fn weights(terms: &[Weighed]) -> HashMap<u64, u32> {
    terms.iter().take(20).map(|term| (term.key, term.weight * if term.is_dwelt_on { 2 } else { 1 })).collect()
}

/// Its subject. Chat has none, and often opens on a greeting, so there an early question or full sentence stands in.
/// With it come the keys of its terms.
pub(super) fn headline(thread: &Thread, terms: &[Weighed]) -> Option<(Excerpt, Vec<u64>)> {
    let (opening, keys) =
        (&thread.lines[0], |mentions: &[Mention]| mentions.iter().map(|mention| mention.key).collect());
    if !opening.entry.quote.subject.is_empty() {
        return Some((opening.excerpt(0..0), keys(&thread.subject)));
    }
    let weights = weights(terms);
    let early = thread
        .lines
        .iter()
        .filter(|line| !line.sentences.is_empty())
        .take(HEADLINE_LINES_MAX)
        .flat_map(|line| (0..line.sentences.len()).map(move |at| (line, at)));
    let best = early.zip(0..).min_by_key(|&((line, at), place)| {
        let sentence = &line.sentences[at];
        let (weight, is_whole) = (weight(sentence, &weights), standing_alone(line, sentence) > 0);
        // "Could you look at this PR?" tells a later reader nothing.
        let clarity = if leans_back(&sentence.tokens) { 12 } else { 30 };
        let merit = (weight.isqrt() + 4) * clarity * (1 + u32::from(sentence.asks)) / (place + 2);
        Reverse((is_whole && weight > 0, line.author() == opening.author(), merit))
    });
    match best {
        Some(((line, at), _)) => Some((line.passage(at..at + 1), keys(&line.sentences[at].mentions))),
        None => thread.lines.iter().flat_map(Line::references).next().map(|reference| (reference, Vec::new())),
    }
}

pub(super) fn of(thread: &Thread, terms: &[Weighed], headline: &Excerpt) -> Option<Summary> {
    let (mut weights, is_document) = (weights(terms), thread.form == Form::Document);
    let mut candidates = Vec::new();
    for line in &thread.lines {
        let sentences = line.sentences.iter().map(|sentence| (line, sentence, standing_alone(line, sentence)));
        candidates.extend(sentences.filter(|(.., worth)| *worth > 0));
    }
    let wanted =
        (SENTENCES_MIN + if is_document { candidates.len() / 10 } else { thread.lines.len() / 4 }).min(SENTENCES_MAX);
    let mut chosen = Vec::<Excerpt>::new();
    while chosen.len() < wanted && !candidates.is_empty() {
        let score = |&(line, sentence, worth): &(&Line, &Sentence, u32)| {
            let id = line.entry.quote.id.0;
            // It opens with what was first said, and then hears from others.
            let is_due = chosen.is_empty() && id == headline.id;
            let heard = chosen.iter().filter(|other| !is_document && other.author == line.author()).count() as u32;
            let repeats = chosen.iter().filter(|other| !is_document && other.id == id).count() as u32;
            (is_due, (weight(sentence, &weights) + 2) * worth * 4 / (3 + heard + 3 * repeats))
        };
        let best = (0..candidates.len()).min_by_key(|&at| Reverse(score(&candidates[at])))?;
        let (line, sentence, _) = candidates.remove(best);
        for mention in &sentence.mentions {
            weights.entry(mention.key).and_modify(|weight| *weight /= 2);
        }
        let at = line.sentences.partition_point(|other| other.range.start < sentence.range.start);
        chosen.push(line.passage(at..at + 1));
    }
    chosen.sort_by_key(Excerpt::order);
    let line = thread.lines.iter().find(|line| line.entry.quote.id.0 == headline.id)?;
    let mut title = line.entry.quote.excerpt(headline.start as usize..headline.end as usize)?;
    if let Some(sentence) =
        line.sentences.iter().find(|sentence| headline.end > 0 && headline.start as usize == sentence.range.start)
    {
        // Where a mention ends is not always known.
        let first = sentence.tokens.get(lead_in(&sentence.tokens)).filter(|_| !title.contains('@'));
        title = first
            .map_or(title, |first| &line.text()[first.start as usize - usize::from(first.is_code)..sentence.range.end]);
    }
    let is_inferred = thread.form == Form::Chat && thread.lines.iter().any(|line| line.entry.group.is_none());
    let is_worth_it = is_document || chosen.len() > 1;
    is_worth_it.then(|| Summary {
        title: one_line(title, TITLE_CHARS_MAX),
        sentences: chosen,
        prose: Vec::new(),
        is_document,
        is_inferred,
    })
}
