//! Which sentences give something a value that a later one could change?
//!
//! "The launch is on 3 March" has a subject and a value, and so has "we will use Postgres for billing".

use super::{
    commitments::{MONTHS, WEEKDAYS},
    cues::{cues, lead_in},
    lexicon::{Class, Hasher, hash, key_of},
    signs::is_hedged,
    talk::{Line, Sentence, Thread},
    tokens::{Token, words},
};
use crate::notes::{Finding, Kind, Stance};

const SUBJECT_WORDS_MAX: usize = 4;

cues! {
    HAS_VALUE = [
        "has|have|is|was been? moved|changed|postponed|raised|lowered|increased|reduced|extended|slipped|rescheduled to",
        "moves|moved|changed|slips|slipped to",
        "is|are now|still|actually|currently? due|set|scheduled|planned? on|at|to|for|about|around?",
        "will now? be on|at?", "costs|expires|starts|ends|opens|closes now? on|at|about?",
    ];
    CHANGES = [
        "now|actually|correction|update|instead|moved|moves|moving|changed|postponed|raised|lowered|increased|reduced|extended|slips|slipped|rescheduled",
        "no longer", "scratch that", "after all",
    ];
    REVERSES = [
        "reversing|reversed|reverse|revert|reverting|instead|switch|switching|switched|replaces|replacing|supersedes|overturned|cancelling|canceling|scrapping|abandoning|dropping|postponing|postpone",
        "no longer", "scratch that", "after all", "change of plan|plans", "changed our mind|minds", "move|moves|moving|migrating .. from", "rather than", "back to",
    ];
    DROPS = ["instead of", "rather than", "no longer use|using|support|supporting?", "from|drop|dropping|replace|replaces|replacing|scrapping|abandoning|cancelling"];
    CHOOSES = ["use|uses|using|adopt|adopting|chose|chosen|picked|selected", "go|going|stick|sticking|stay|staying with", "switch|switching|move|moving|moves to", "settled on"];
}

fn key(line: &Line, tokens: &[Token]) -> u64 {
    match tokens {
        [] => 0,
        [first, ..] => key_of(&line.text()[first.start as usize..tokens[tokens.len() - 1].end as usize]),
    }
}

/// The name that these tokens begin with, after any article.
fn name_at(tokens: &[Token]) -> (&[Token], &[Token]) {
    let tokens = &tokens[tokens.iter().take_while(|token| token.is_any(words!("the" "our" "a" "an"))).count()..];
    let is_part = |(at, token): &(usize, &Token)| {
        (token.is_content() || (*at > 0 && token.class == Class::Number)) && (*at == 0 || !token.is_parted)
    };
    tokens.split_at(tokens.iter().enumerate().take_while(is_part).count())
}

pub(super) fn stance_of_decision(line: &Line, sentences: &[Sentence]) -> Stance {
    let mut stance = Stance::default();
    for Sentence { tokens, .. } in sentences {
        let uncommon = tokens.iter().filter(|token| token.class == Class::Special);
        stance.words.extend(uncommon.map(|token| key_of(&line.text()[token.range()])));
        stance.is_change |= REVERSES.occur(tokens);
        if let Some((_, end)) = DROPS.find(tokens) {
            stance.drops = key(line, name_at(&tokens[end..]).0.get(..1).unwrap_or(&[]));
        }
        if let Some((start, end)) = CHOOSES.find(tokens) {
            let (value, rest) = name_at(&tokens[end..]);
            let purpose = rest
                .split_first()
                .filter(|(first, _)| first.is_any(words!("for" "as")))
                .map(|(_, rest)| name_at(rest).0);
            let user = (0..start)
                .map(|at| name_at(&tokens[at..start]))
                .find(|(name, rest)| !name.is_empty() && rest.is_empty());
            let subject = purpose.or(user.map(|(name, _)| name)).unwrap_or(&[]);
            if !value.is_empty() && !subject.is_empty() {
                (stance.subject, stance.value) = (key(line, subject), key(line, value));
            }
        }
        if let Some(figure) = figure(line, tokens).filter(|_| stance.subject == 0) {
            (stance.subject, stance.value) = (figure.subject, figure.value);
        }
    }
    stance.words.sort_unstable();
    stance.words.dedup();
    stance
}

/// A sentence that is already part of a decision is none.
pub(super) fn find(thread: &Thread, others: &[Finding]) -> Vec<Finding> {
    let mut found = Vec::new();
    for line in &thread.lines {
        let is_decision = |other: &Finding| other.kind() == Kind::Decision && other.said.id == line.entry.quote.id.0;
        for (at, sentence) in line.sentences.iter().enumerate().filter(|(_, sentence)| !sentence.asks) {
            if let Some(stance) = figure(line, &sentence.tokens).filter(|_| !others.iter().any(is_decision)) {
                found.push(Finding { stance: Some(stance), ..line.finding(Kind::Figure, at..at + 1, 10) });
            }
        }
    }
    found
}

fn figure(line: &Line, tokens: &[Token]) -> Option<Stance> {
    let is_label = tokens.get(1).is_some_and(|second| second.is_parted)
        && tokens[0].is_any(words!("correction" "update" "decision" "sorry" "reminder"));
    let (subject, rest) = name_at(&tokens[lead_in(tokens).max(is_label.into())..]);
    let is_specific = subject.len() > 1 || subject.first().is_some_and(|word| word.class == Class::Special);
    if !is_specific || subject.len() > SUBJECT_WORDS_MAX || rest.first()?.is_parted {
        return None;
    }
    let (_, end) = HAS_VALUE.find(rest).filter(|&(start, _)| start == 0)?;
    let is_date = |token: &Token| token.is_any(WEEKDAYS) || token.is_any(MONTHS);
    let value = &rest[end..];
    let value = &value[..value.iter().take_while(|token| token.class == Class::Number || is_date(token)).count()];
    if value.is_empty()
        || is_hedged(&rest[..end])
        || tokens.iter().any(|token| token.is_any(words!("if" "when" "unless")))
    {
        return None;
    }
    // A date does not contradict a price, nor a weekday a date.
    let unit = rest.get(end + value.len()).filter(|unit| {
        !unit.is_parted
            && (unit.is_content() || unit.is_any(words!("days" "weeks" "months" "years" "hours" "minutes" "seconds")))
    });
    let has_number = value.iter().any(|token| token.class == Class::Number);
    let measure =
        if value.iter().any(is_date) { 1 + u64::from(has_number) } else { unit.map_or(0, |unit| key(line, &[*unit])) };
    // In any order, so that "3 March" is "March 3rd".
    let part = |token: &Token| match token.class {
        Class::Number => {
            hash(&line.text()[token.range()].trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']).replace(',', ""))
        }
        _ => token.hash,
    };
    let value = value.iter().filter(|token| token.class == Class::Number || !has_number || token.is_any(MONTHS));
    let (subject, value) = (Hasher(key(line, subject)).add(measure).0, value.map(part).fold(0, u64::wrapping_add));
    Some(Stance { subject, value, is_change: CHANGES.occur(tokens), ..Stance::default() })
}
