//! Which time does a query speak of? Days are in UTC.

use std::ops::Range;

use annals_proto::Micros;
use annals_select::dates::{between, today, whole_day, whole_month, whole_year, year};
use jiff::{ToSpan, civil::Date};

use super::english::MONTHS;

/// How many years back "in March" may mean.
const YEARS_BACK: i16 = 40;

/// The first date among a query's words: which words they are, and the periods that they may mean, in order.
pub(crate) fn mentioned(words: &[&str], now: Micros) -> Option<(Range<usize>, Vec<Range<Micros>>)> {
    let today = today(now)?;
    (0..words.len()).find_map(|at| {
        let follows_preposition = at > 0 && matches!(words[at - 1], "in" | "during" | "of" | "early" | "late" | "mid");
        let (count, periods) = at_start(&words[at..], follows_preposition, today)?;
        Some((at..at + count, periods))
    })
}

fn at_start(words: &[&str], follows_preposition: bool, today: Date) -> Option<(usize, Vec<Range<Micros>>)> {
    let word = |at: usize| words.get(at).copied().unwrap_or_default();
    if let (Some(year), Ok(month), Some(day)) = (year(word(0)), word(1).parse(), day(word(2))) {
        return Some((3, vec![whole_day(year, month, day)?]));
    }
    let of = usize::from(word(1) == "of");
    let (count, month, day) = match (month(word(0)), day(word(0)).zip(month(word(1 + of)))) {
        (Some(month), _) => (1 + usize::from(day(word(1)).is_some()), month, day(word(1))),
        (None, Some((day, month))) => (2 + of, month, Some(day)),
        (None, None) if follows_preposition && year(word(0)).is_some() => {
            return Some((1, vec![whole_year(year(word(0))?)?]));
        }
        (None, None) => return relative(words, today).map(|(count, period)| (count, vec![period])),
    };
    let in_year = |year| day.map_or_else(|| whole_month(year, month), |day| whole_day(year, month, day));
    match year(word(count)) {
        Some(year) => Some((count + 1, vec![in_year(year)?])),
        None if day.is_some() || follows_preposition => {
            Some((count, (today.year() - YEARS_BACK..=today.year()).filter_map(in_year).collect()))
        }
        None => None,
    }
}

fn relative(words: &[&str], today: Date) -> Option<(usize, Range<Micros>)> {
    let (count, start, length) = match words {
        ["today", ..] => (1, today, 1.day()),
        ["yesterday", ..] => (1, today.yesterday().ok()?, 1.day()),
        ["this" | "last", "week", ..] => {
            (2, today.checked_sub(today.weekday().to_monday_zero_offset().days()).ok()?, 1.week())
        }
        ["this" | "last", "month", ..] => (2, today.first_of_month(), 1.month()),
        ["this" | "last", "year", ..] => (2, today.first_of_year(), 1.year()),
        _ => return None,
    };
    let start = if words[0] == "last" { start.checked_sub(length).ok()? } else { start };
    Some((count, between(start, start.checked_add(length).ok()?)?))
}

fn month(word: &str) -> Option<i8> {
    let is_named = |name: &&str| *name == word || (matches!(word.len(), 3 | 4) && name.starts_with(word));
    MONTHS.iter().position(is_named).map(|index| index as i8 + 1)
}

fn day(word: &str) -> Option<i8> {
    let digits = ["st", "nd", "rd", "th"].iter().find_map(|ending| word.strip_suffix(ending)).unwrap_or(word);
    digits.parse().ok().filter(|day| (1..=31).contains(day))
}

#[cfg(test)]
mod tests {
    use annals_select::{dates::period, words::Words};

    use super::*;

    /// The last of the periods, on Wednesday 18 March 2026.
    fn meant(question: &str) -> Option<String> {
        let words: Vec<_> = Words::of(question).collect();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let (_, periods) = mentioned(&words, period("2026-03-18")?.start)?;
        Some(format!("{} {}", today(periods.last()?.start)?, today(periods.last()?.end)?))
    }

    #[test]
    fn a_date_is_read_however_it_is_written() {
        for question in ["on 4 July, 2023?", "the 4th of July 2023", "Jul 4, 2023", "since 2023-07-04"] {
            assert_eq!(meant(question).unwrap(), "2023-07-04 2023-07-05", "{question}");
        }
        assert_eq!(meant("in February 2024").unwrap(), "2024-02-01 2024-03-01");
        assert_eq!(meant("what broke in January").unwrap(), "2026-01-01 2026-02-01");
        assert_eq!(meant("during 2021").unwrap(), "2021-01-01 2022-01-01");
        assert_eq!(meant("who left last week").unwrap(), "2026-03-09 2026-03-16");
    }

    #[test]
    fn what_only_looks_like_a_date_is_none() {
        for question in ["may I march on", "error 2048", "2023-13-01", "last resort", "in 9999"] {
            assert_eq!(meant(question), None, "{question}");
        }
    }
}
