//! Which stretch of time does a date stand for? Days are in UTC, and a stretch does not include its end.

use std::ops::Range;

use annals_proto::Micros;
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};

/// 1980-01-02. Clocks that were never set give 1601, 1904, 1970 or the day before this one.
pub const PLAUSIBLE_FROM: Micros = 315_619_200_000_000;

/// A day or an instant: where it begins, and where the next does.
pub fn period(text: &str) -> Option<Range<Micros>> {
    if text.len() <= "2026-03-14".len() {
        let day: Date = text.parse().ok()?;
        return between(day, day.tomorrow().ok()?);
    }
    let instant =
        text.parse::<Timestamp>().ok().map(Timestamp::as_microsecond).or_else(|| utc(text.parse().ok()?))?;
    Some(instant..instant + 1)
}

/// What a query takes: also a year, a month as 2026-03, "today" and "yesterday".
pub fn stated(text: &str, now: Micros) -> Option<Range<Micros>> {
    let text = text.to_lowercase().replace('/', "-");
    match text.split('-').collect::<Vec<_>>()[..] {
        ["today"] => between(today(now)?, today(now)?.tomorrow().ok()?),
        ["yesterday"] => between(today(now)?.yesterday().ok()?, today(now)?),
        [only] if only.len() == 4 => whole_year(year(only)?),
        [first, second] => whole_month(year(first)?, second.parse().ok()?),
        _ => period(&text),
    }
}

pub fn year(word: &str) -> Option<i16> {
    word.parse().ok().filter(|year| (1900..2200).contains(year))
}

pub fn today(now: Micros) -> Option<Date> {
    Some(Timestamp::from_microsecond(now).ok()?.to_zoned(TimeZone::UTC).date())
}

pub fn whole_day(year: i16, month: i8, day: i8) -> Option<Range<Micros>> {
    let day = Date::new(year, month, day).ok()?;
    between(day, day.tomorrow().ok()?)
}

pub fn whole_month(year: i16, month: i8) -> Option<Range<Micros>> {
    let first = Date::new(year, month, 1).ok()?;
    between(first, first.last_of_month().tomorrow().ok()?)
}

pub fn whole_year(year: i16) -> Option<Range<Micros>> {
    between(Date::new(year, 1, 1).ok()?, Date::new(year + 1, 1, 1).ok()?)
}

pub fn between(first: Date, next: Date) -> Option<Range<Micros>> {
    Some(utc(first.into())?..utc(next.into())?)
}

fn utc(time: DateTime) -> Option<Micros> {
    Some(time.to_zoned(TimeZone::UTC).ok()?.timestamp().as_microsecond())
}
