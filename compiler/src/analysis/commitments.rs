//! Who promised to do what, and by when?

use jiff::{Span, civil::Date};

use super::assertions::is_asserted;
use super::{
    cues::cues,
    decisions::is_marked,
    talk::Thread,
    tokens::{Token, words},
};
use crate::{
    notes::{Finding, Kind},
    period::{Day, civil, start_of},
};

const WEEKDAYS: &[u64] = words!("monday" "tuesday" "wednesday" "thursday" "friday" "saturday" "sunday");
const MONTHS: &[u64] = words!("january" "february" "march" "april" "may" "june" "july" "august" "september" "october" "november" "december");

cues! {
    PROMISES = ["i|we will also|just|then|now|definitely|certainly|go|gladly?", "i promise|volunteer|commit to"];
/// Work that others can wait for. To look, to check and to try promise nothing.
WORKS = [
"^ add|arrange|book|call|cancel|circulate|contact|create|deploy|distribute|document|draft|email|file|fix|forward|implement|mail|merge|migrate|notify|order|organise|organize|patch|post|prepare|publish|push|release|remove|rename|replace|resubmit|revert|review|rewrite|schedule|send|ship|submit|update|upload|write",
"^ open|make a|an .. pr|issue|ticket|bug|request",
"^ take care of",
"^ follow up with|on",
"^ put together",
"^ set up",
"^ talk to|with",
"^ reach out",
"^ have the|it|them|a|an .. ready|done|out|finished",
];
CONDITIONS = [
"if|unless|once|when|maybe|probably|perhaps|someday|sometime|eventually|whenever|usually|often|sometimes|but|or|hopefully",
"at some point",
"one day",
"next time",
"in the? event|case",
"in the future",
];
}

/// A sentence that is already a decision is none.
pub(super) fn find(thread: &Thread, decisions: &[Finding]) -> Vec<Finding> {
    let mut found = Vec::new();
    for line in &thread.lines {
        for (at, sentence) in line.sentences.iter().enumerate().filter(|(_, sentence)| !sentence.asks) {
            let tokens = &sentence.tokens[..];
            let is_marked = is_marked(line, sentence, words!("action")) && sentence.content_words() > 1;
            let promise = PROMISES.find(tokens).filter(|&(start, end)| {
                let is_specific = tokens[end..].iter().skip(1).any(|token| token.is_content() || token.is_code);
                WORKS.find(&tokens[end..]).is_some_and(|(at, _)| at == 0)
                    && is_specific
                    && is_asserted(line, sentence, start)
                    && !CONDITIONS.occur(tokens)
            });
            let is_decision = |other: &Finding| {
                other.said.id == line.entry.quote.id.0
                    && (other.said.start..other.said.end).contains(&(sentence.range.start as u32))
            };
            if (!is_marked && promise.is_none()) || decisions.iter().any(is_decision) {
                continue;
            }
            let due =
                line.entry.day().and_then(|day| due(line.text(), &tokens[promise.map_or(0, |(_, end)| end)..], day));
            // "We will" is often what a company says of itself, so it needs a date.
            if is_marked || due.is_some() || promise.is_some_and(|(start, _)| tokens[start].is_any(words!("i"))) {
                let score = 10
                    + u32::from(is_marked) * 10
                    + u32::from(due.is_some()) * 6
                    + sentence.mentions.len().min(5) as u32;
                found.push(Finding { due, ..line.finding(Kind::Commitment, at..at + 1, score) });
            }
        }
    }
    found
}

/// The first time that the words name, counted from the day on which they were said.
fn due(text: &str, tokens: &[Token], said: Day) -> Option<Day> {
    let today = civil(start_of(said)).date();
    let weekday = i32::from(today.weekday().to_monday_zero_offset());
    let days_to = |date: Date| today.until(date).ok().map(|span| span.get_days());
    let place_in = |names: &[u64], token: &Token| names.iter().position(|&name| name == token.hash);
    let clause = tokens.iter().take_while(|token| !token.is_any(words!("but" "however" "because" "since" "although")));
    let days = clause.enumerate().find_map(|(at, token)| {
        let before = |back: usize, words: &[u64]| at.checked_sub(back).is_some_and(|at| tokens[at].is_any(words));
        let at_its_end = before(2, words!("end")) || before(3, words!("end"));
        if before(1, words!("last" "since" "from" "of")) && !at_its_end
            || tokens.get(at + 1).is_some_and(|next| next.is_any(words!("'s" "is")))
        {
            None
        } else if token.is_any(words!("today" "tonight" "eod"))
            || (token.is_any(words!("morning" "afternoon" "evening")) && before(1, words!("this")))
        {
            Some(0)
        } else if token.is_any(words!("tomorrow")) {
            Some(1)
        } else if let Some(day) = place_in(WEEKDAYS, token) {
            Some((day as i32 - weekday + 6) % 7 + 1)
        } else if token.is_any(words!("week" "weekend")) && (before(1, words!("this" "next")) || at_its_end) {
            let last = if token.is_any(words!("week")) { 4 } else { 6 };
            Some((last - weekday + if before(1, words!("next")) { 7 } else { 0 }).max(0))
        } else if token.is_any(words!("month")) && at_its_end {
            days_to(today.checked_add(Span::new().months(i8::from(before(1, words!("next"))))).ok()?.last_of_month())
        } else {
            let month = place_in(MONTHS, token)? as i8 + 1;
            let number =
                |at: usize| text[tokens.get(at)?.range()].trim_end_matches(char::is_alphabetic).parse::<i8>().ok();
            let day = at.checked_sub(1).and_then(number).or_else(|| number(at + 1));
            let in_year = |year: i16| match day {
                Some(day) => Date::new(year, month, day).ok(),
                None => Date::new(year, month, 1).ok().filter(|_| at_its_end).map(Date::last_of_month),
            };
            // A date that is most of a year away is more likely one just past.
            [today.year(), today.year() + 1]
                .into_iter()
                .filter_map(in_year)
                .filter_map(days_to)
                .find(|days| (0..270).contains(days))
        }
    })?;
    Some(said + days)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{analysis::tokens, period::day_name};

    #[test]
    fn a_due_date_is_counted_from_the_day_of_the_promise() {
        // Wednesday 2026-12-30.
        let due = |text: &str| due(text, &tokens::read(text, 0..text.len()), 20_817).map(|day| day_name(Some(day)));
        for (text, date) in [
            ("tomorrow", "2026-12-31"),
            ("by Wednesday", "2027-01-06"),
            ("next week", "2027-01-08"),
            ("by the end of next month", "2027-01-31"),
            ("by the end of April", "2027-04-30"),
            ("on 3rd March", "2027-03-03"),
        ] {
            assert_eq!(due(text).as_deref(), Some(date), "{text}");
        }
        for text in ["what broke last Friday", "Monday's notes", "if I may", "on 31 February"] {
            assert_eq!(due(text), None, "{text}");
        }
    }
}
