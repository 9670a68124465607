//! What did a thread decide, beyond doubt?
//!
//! A decision is marked as one, is carried by a vote, is declared by its author in so many words, or is a plain proposal
//! that someone else plainly accepts. Weaker signs were mostly wrong on other people's talk. Reading them takes a model.

use std::{collections::BTreeMap, ops::Range};

use super::{
    assertions::is_asserted,
    cues::{cues, lead_in},
    lexicon::{Class, key_of},
    sentences::Form,
    talk::{Line, Sentence, Thread},
    tokens::{Token, words},
};
use crate::notes::{Excerpt, Finding, Kind};

/// How many later messages may hold the assent.
const RESPONSES_MAX: usize = 4;
const RESPONSE_WORDS_MAX: usize = 10;
/// In a longer message, "the board has decided" is more likely news of some other board.
const NOTE_BYTES_MAX: usize = 600;
const VOTES: &[u64] = words!("vote" "startvote" "motion");

cues! {
    DECLARES = [
        "we have? @adverb? decided|agreed|voted|resolved @date? not? to|against|on !disagree",
        "we have? @adverb? decided|agreed that? we|it|they|this will|shall",
        "we have @adverb? chosen|opted|elected to|for",
        "we have? @adverb? settled|standardised|standardized on",
        "we have? @adverb? made|taken the|a decision to",
        "our|the team|board|committee|council has|have @adverb? decided|agreed|voted to|against",
        "it has|was @adverb? been? decided|agreed to",
        "the|a|our decision has|was|is been? made|taken? to",
        "we are|will be? @adverb? going|go|sticking|stick with",
        "we are @adverb? reversing",
    ];
    PROPOSES = [
        "^ shall we @change|use|go",
        "^ let us @change|use",
        "^ let us go with",
        "^ i propose that? we|to",
        "^ proposal $",
        "^ any objection|objections to *ing",
    ];
    /// These settle only what is talked of next.
    IDLE = ["move|go|keep|skip|stop|stick on|to? $", "move|go on|to|through|over", "keep *ing|in|it|each|up|this|at", "meeting|agenda|topic|item"];
    ASSENTS = [
        "^ agreed|+1|sgtm|seconded|approved $",
        "^ i agree $",
        "^ sounds good|great to? me? $",
        "^ that? works for me|us",
        "^ fine by|with me|us",
        "^ go ahead $",
        "^ no objection|objections",
    ];
    BALKS = ["but|though|however|unless|except|if"];
    REVERSES = [
        "reversing|reversed|reverse|overturned|supersedes|instead",
        "no longer",
        "change of plan|plans",
        "changed our mind|minds",
    ];
}

/// "Decision: …", "#agreed …" or "[AGREED] …". In talk, "Agreed: …" only assents.
pub(super) fn is_marked(line: &Line, sentence: &Sentence, markers: &[u64]) -> bool {
    sentence.tokens.first().is_some_and(|first| {
        let (before, after) =
            (&line.text()[sentence.range.start..first.start as usize], &line.text()[first.end as usize..]);
        let is_label = first.is_any(words!("decision")) || !line.text()[first.range()].contains(char::is_lowercase);
        first.is_any(markers) && (before == "#" || after.starts_with(']') || (after.starts_with(':') && is_label))
    })
}

/// Whether it proposes to do something in particular.
pub(super) fn proposes(tokens: &[Token]) -> bool {
    PROPOSES.occur(tokens) && !IDLE.occur(tokens) && tokens.iter().any(|token| token.is_content() || token.is_code)
}

/// Whether it begins by agreeing, and keeps nothing back.
pub(super) fn assents(tokens: &[Token]) -> bool {
    tokens.len() <= RESPONSE_WORDS_MAX && ASSENTS.occur(tokens) && !BALKS.occur(tokens)
}

pub(super) fn find(thread: &Thread) -> Vec<Finding> {
    let places =
        thread.lines.iter().enumerate().flat_map(|(index, line)| (0..line.sentences.len()).map(move |at| (index, at)));
    let mut found = Vec::<Finding>::new();
    for finding in places.filter_map(|(index, at)| decision(thread, index, at)) {
        if found.last().is_none_or(|last| last.said.id != finding.said.id || last.said.end <= finding.said.start) {
            found.push(finding);
        }
    }
    found
}

fn declares(line: &Line, sentence: &Sentence, form: Form) -> bool {
    // Whoever asks for help tells first what they have chosen, and that is no decision of those who are asked.
    let asks = || line.sentences.iter().any(|it| it.asks);
    DECLARES.find(&sentence.tokens).is_some_and(|(start, end)| {
        let rest = &sentence.tokens[end..];
        let is_impersonal = !sentence.tokens[start].is_any(words!("we" "our"));
        form != Form::Document
            && !(is_impersonal && line.text().len() > NOTE_BYTES_MAX)
            && is_asserted(line, sentence, start)
            && rest.iter().any(|token| token.is_content() || token.is_code)
            && !BALKS.occur(rest)
            && !asks()
    })
}

fn decision(thread: &Thread, index: usize, at: usize) -> Option<Finding> {
    let (line, sentence) = (&thread.lines[index], &thread.lines[index].sentences[at]);
    let is_labelled = is_marked(line, sentence, words!("decision" "decided" "agreed")) && !sentence.asks;
    let (score, needs_assent) = if is_labelled && sentence.content_words() > 1 {
        (30, false)
    } else if is_marked(line, sentence, VOTES) && is_carried(thread, index) {
        (25, false)
    } else if declares(line, sentence, thread.form) {
        (20, false)
    } else if at + 3 >= line.sentences.len()
        && proposes(&sentence.tokens)
        && is_asserted(line, sentence, lead_in(&sentence.tokens))
    {
        (10, true)
    } else {
        return None;
    };
    let assent = assent(thread, index);
    if needs_assent && assent.is_none() {
        return None;
    }
    // "We are reversing it." says what comes instead only in the next sentence.
    let reverses = REVERSES.occur(&sentence.tokens);
    let leads_on = sentence.tokens.iter().any(|token| token.is_any(words!("reversing"))) && line.runs_on(at);
    let score = score + u32::from(assent.is_some()) * 5 + thread.lines.len().min(4) as u32;
    let finding = line.finding(Kind::Decision, at..at + 1 + usize::from(leads_on), score);
    let words = uncommon_words(line, finding.said.start as usize..finding.said.end as usize);
    Some(Finding { reply: assent, reverses, words, ..finding })
}

/// The keys of those in these bytes of a message, in order.
pub(super) fn uncommon_words(line: &Line, range: Range<usize>) -> Vec<u64> {
    let tokens = line.sentences.iter().flat_map(|sentence| &sentence.tokens);
    let uncommon = tokens.filter(|token| token.class == Class::Special && range.contains(&(token.start as usize)));
    let mut keys = Vec::from_iter(uncommon.map(|token| key_of(&line.text()[token.range()])));
    keys.sort_unstable();
    keys.dedup();
    keys
}

/// Whether the line at `index` drew at least two more +1s than -1s. Each person's last vote counts.
fn is_carried(thread: &Thread, index: usize) -> bool {
    let later = thread.lines[index + 1..].iter().filter_map(|line| Some((line, line.sentences.first()?)));
    let votes = later.take_while(|(line, it)| !is_marked(line, it, VOTES) && !is_marked(line, it, words!("endvote")));
    let sides = [(words!("+1"), 1), (words!("-1"), -1)];
    let sides = votes.filter_map(|(line, sentence)| {
        let first = sentence.tokens.first()?;
        Some((line.author(), sides.iter().find(|(vote, _)| first.is_any(*vote))?.1))
    });
    BTreeMap::from_iter(sides).values().sum::<i32>() > 1
}

/// Someone else's, in the next message or in a reply to the line at `index`.
fn assent(thread: &Thread, index: usize) -> Option<Excerpt> {
    let later = thread.lines.iter().enumerate().skip(index + 1).take(RESPONSES_MAX);
    let mut responses = later.filter(|&(at, line)| {
        line.author() != thread.lines[index].author() && (at == index + 1 || line.parent == Some(index))
    });
    responses.find_map(|(_, line)| {
        let first = line.sentences.first()?;
        let balks = line.sentences.iter().take(2).any(|it| it.asks || BALKS.occur(&it.tokens));
        (assents(&first.tokens) && !balks).then(|| line.passage(0..1 + usize::from(line.runs_on(0))))
    })
}
