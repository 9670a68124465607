//! When does a period end? Years and months follow the calendar, in UTC.

pub use annals_proto::DAY;
use annals_proto::{Micros, Period};
use jiff::{Span, Timestamp, civil::date, tz::Offset};

/// Later than any date. The latest of several ends is then simply their maximum.
pub const NEVER: Micros = Micros::MAX;
pub const SECOND: Micros = 1_000_000;
const DAY_SECONDS: u64 = 86_400;
const YEARS_MAX: u64 = 1000;

pub const fn days(days: u64) -> Period {
    Period { months: 0, seconds: days * DAY_SECONDS, forever: false }
}

/// The error says what is wrong with it.
pub fn parse(text: &str) -> Result<Period, &'static str> {
    let text = text.trim().to_lowercase();
    if text == "forever" {
        return Ok(Period { forever: true, ..Period::default() });
    }
    let is_iso = text.starts_with('p');
    if !is_iso && text.split(|letter: char| !letter.is_alphabetic()).any(|unit| unit == "m") {
        return Err("could be months or minutes; spell the unit out");
    }
    let span: Span = text.parse().map_err(|_| "is not a period, such as \"30 days\" or \"1 year 6 months\"")?;
    if span.is_negative() {
        return Err("is negative");
    }
    if span.get_milliseconds() != 0 || span.get_microseconds() != 0 || span.get_nanoseconds() != 0 {
        return Err("is not a whole number of seconds");
    }
    let months = span.get_years() as u64 * 12 + span.get_months() as u64;
    let hours = (span.get_weeks() as u64 * 7 + span.get_days() as u64) * 24 + span.get_hours() as u64;
    let seconds = (hours * 60 + span.get_minutes() as u64) * 60 + span.get_seconds() as u64;
    if months / 12 + seconds / (365 * DAY_SECONDS) > YEARS_MAX {
        return Err("is over 1000 years; write \"forever\", or leave it out");
    }
    Ok(Period { months: months as u32, seconds, forever: false })
}

/// [`NEVER`] for what the calendar cannot reach. A month after 31 January is the last day of February.
pub fn end(period: Period, start: Micros) -> Micros {
    let reckon = || {
        let mut time = Timestamp::from_microsecond(start).ok().filter(|_| !period.forever)?;
        if period.months > 0 {
            let later = Offset::UTC.to_datetime(time).checked_add(Span::new().try_months(period.months).ok()?).ok()?;
            time = Offset::UTC.to_timestamp(later).ok()?;
        }
        let end = time.as_microsecond().checked_add(Micros::try_from(period.seconds).ok()?.checked_mul(SECOND)?)?;
        Timestamp::from_microsecond(end).is_ok().then_some(end)
    };
    reckon().unwrap_or(NEVER)
}

/// Whether there is any day from which `one` ends before `other`: 365 days can be shorter than a year.
pub(crate) fn can_be_shorter(one: Period, other: Period) -> bool {
    if one.forever || other.forever {
        return !one.forever;
    }
    if one.months >= other.months && one.seconds >= other.seconds {
        return false;
    }
    // These years hold every pattern of leap days, that of 2100 too.
    let first = Offset::UTC.to_timestamp(date(1996, 1, 1).at(0, 0, 0, 0)).expect("it is in range").as_microsecond();
    (0..108 * 366).map(|day| first + day * DAY).any(|start| end(one, start) < end(other, start))
}

pub fn in_words(period: Period) -> String {
    if period.forever {
        return "forever".into();
    }
    let (months, seconds) = (u64::from(period.months), period.seconds);
    let parts = [
        (months / 12, "year"),
        (months % 12, "month"),
        (seconds / DAY_SECONDS, "day"),
        (seconds / 3600 % 24, "hour"),
        (seconds / 60 % 60, "minute"),
        (seconds % 60, "second"),
    ];
    let said = |(count, unit): (u64, &str)| format!("{count} {unit}{}", if count == 1 { "" } else { "s" });
    let words: Vec<_> = parts.into_iter().filter(|(count, _)| *count > 0).map(said).collect();
    if words.is_empty() { "0 days".into() } else { words.join(" ") }
}

/// `None` for [`NEVER`].
pub fn timestamp(time: Micros) -> Option<Timestamp> {
    Timestamp::from_microsecond(time).ok()
}

/// For a time that is always shown. One outside the calendar becomes its first or last instant.
pub(crate) fn nearest_timestamp(time: Micros) -> Timestamp {
    timestamp(time).unwrap_or(if time < 0 { Timestamp::MIN } else { Timestamp::MAX })
}

/// To the second, for a sentence.
pub(crate) fn time_in_words(time: Micros) -> String {
    timestamp(time).map_or_else(|| "never".into(), |time| format!("{time:.0}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(period: &str, start: &str) -> String {
        time_in_words(end(parse(period).unwrap(), start.parse::<Timestamp>().unwrap().as_microsecond()))
    }

    #[test]
    fn periods_follow_the_calendar() {
        assert_eq!(after("7 years", "2019-03-14T21:05:07Z"), "2026-03-14T21:05:07Z");
        assert_eq!(after("1 Year", "2024-02-29T12:00:00Z"), "2025-02-28T12:00:00Z");
        assert_eq!(after("1 month, 2 weeks", "2026-01-31T00:00:00Z"), "2026-03-14T00:00:00Z");
        assert_eq!(after("P6M", "2026-01-01T00:00:00Z"), "2026-07-01T00:00:00Z");
        assert_eq!(after("3 years", "9998-01-01T00:00:00Z"), "never");
        assert_eq!(end(days(1), NEVER), NEVER);
    }

    #[test]
    fn what_could_be_misread_is_refused() {
        for text in ["6m", "1y 6M", "30", "", "-3 days", "3 years ago", "1.5 years", "3 yeras", "9999 years", "5ms"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_period_is_shorter_if_it_ever_ends_sooner() {
        let shorter = |one, other| can_be_shorter(parse(one).unwrap(), parse(other).unwrap());
        assert!(shorter("365 days", "1 year") && shorter("1 year", "366 days") && shorter("999 years", "forever"));
        assert!(!shorter("366 days", "1 year") && !shorter("60 months", "5 years") && !shorter("1 month", "28 days"));
    }
}
