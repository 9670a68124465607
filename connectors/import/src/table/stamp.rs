//! What does a written time say, and what does it leave open?
//!
//! Anything not understood in full is refused, such as a zone's abbreviation: IST names three zones.

use annals_proto::Micros;
use jiff::{
    Span, Timestamp,
    civil::{Date, Time},
    tz::Offset,
};

use crate::DateOrder;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Stamp {
    Exact(Micros),
    Written { day: Day, time: Option<Time>, offset: Option<Offset> },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Day {
    Known(Date),
    /// A spreadsheet's count of days.
    Serial(i32),
    /// Day and month, in an order yet to be settled.
    Unordered {
        first: i8,
        second: i8,
        year: i16,
        dotted: bool,
    },
}

impl Day {
    pub fn date(self, order: Option<DateOrder>) -> Option<Date> {
        match (self, order) {
            (Self::Known(date), _) => Some(date),
            (Self::Serial(days), _) => jiff::civil::date(1899, 12, 30).checked_add(Span::new().days(days)).ok(),
            (Self::Unordered { first, second, year, .. }, Some(DateOrder::Dmy)) => Date::new(year, second, first).ok(),
            (Self::Unordered { first, second, year, .. }, Some(DateOrder::Mdy)) => Date::new(year, first, second).ok(),
            (Self::Unordered { .. }, Some(DateOrder::Ymd) | None) => None,
        }
    }
}

/// Earlier years are placeholders for "no date", such as 0001-01-01, or slips of the hand.
const YEARS: std::ops::RangeInclusive<i16> = 1900..=2200;

impl Stamp {
    pub fn parse(text: &str) -> Option<Self> {
        if let Ok(at) = text.parse::<Timestamp>() {
            const SECONDS: std::ops::Range<i64> = -2_208_988_800..7_289_654_400;
            return SECONDS.contains(&at.as_second()).then(|| Self::Exact(at.as_microsecond()));
        }
        number(text).or_else(|| written(text))
    }

    pub fn needs_order(&self) -> bool {
        matches!(self, Self::Written { day: Day::Unordered { .. }, .. })
    }
}

/// The count of digits tells the unit, for any date from 1973 on.
fn number(text: &str) -> Option<Stamp> {
    let (whole, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let count: i64 = whole.parse().ok()?;
    let micros = match whole.len() {
        5 if (25_569..80_000).contains(&count) => {
            let seconds = (format!("0.{fraction}0").parse::<f64>().ok()? * 86_400.0).round() as i64;
            let time = Time::midnight().wrapping_add(Span::new().seconds(seconds));
            let day = Day::Serial((count + seconds / 86_400) as i32);
            return Some(Stamp::Written { day, time: (!fraction.is_empty()).then_some(time), offset: None });
        }
        8 | 14 if fraction.is_empty() => {
            let part = |at: usize| whole.get(at..at + 2).and_then(|digits| digits.parse().ok()).unwrap_or(0);
            let day = Day::Known(Date::new(year(&whole[..4])?, part(4), part(6)).ok()?);
            let time = Time::new(part(8), part(10), part(12), 0).ok()?;
            return Some(Stamp::Written { day, time: (whole.len() > 8).then_some(time), offset: None });
        }
        9 | 10 => count * 1_000_000 + scaled(fraction, 6),
        12 | 13 => count * 1_000 + scaled(fraction, 3),
        15 | 16 => count,
        18 | 19 => count / 1_000,
        _ => return None,
    };
    Some(Stamp::Exact(micros))
}

/// The digits after a decimal point, in units of `places` places.
fn scaled(fraction: &str, places: usize) -> i64 {
    let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(places);
    digits.fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'))
}

fn written(text: &str) -> Option<Stamp> {
    const LENGTH_MAX: usize = 80;
    let text = (text.len() <= LENGTH_MAX).then(|| text.to_lowercase())?;
    let Some(colon) = text.find(':') else {
        return Some(Stamp::Written { day: day(&text)?, time: None, offset: None });
    };
    let before = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let rest = &text[before.len()..];
    let (clock, after) =
        rest.split_at(rest.find(|c: char| !matches!(c, '0'..='9' | ':' | '.' | ',')).unwrap_or(rest.len()));
    let after = after.trim_start();
    let halves = [("am", 0), ("pm", 12), ("a.m.", 0), ("p.m.", 12)];
    let half = halves.iter().find_map(|&(word, hours)| Some((after.strip_prefix(word)?, hours)));
    let time = time_of_day(clock.trim_end_matches(','), half.map(|(_, hours)| hours))?;
    let after = half.map_or(after, |(after, _)| after).trim();

    // C's ctime puts the year last.
    let (zone, late_year) = match after.rsplit_once(' ').unwrap_or(("", after)) {
        (zone, last) if last.len() == 4 && last.bytes().all(|byte| byte.is_ascii_digit()) => (zone, last),
        _ => (after, ""),
    };
    let before = before.strip_suffix('t').filter(|day| day.ends_with(|c: char| c.is_ascii_digit())).unwrap_or(before);
    let offset = if zone.is_empty() { None } else { Some(offset(zone)?) };
    Some(Stamp::Written { day: day(&format!("{before} {late_year}"))?, time: Some(time), offset })
}

fn time_of_day(clock: &str, half_day_hours: Option<i8>) -> Option<Time> {
    let (clock, fraction) = clock.split_once(['.', ',']).unwrap_or((clock, ""));
    let parts: Vec<i8> = clock.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
    let (hour, minute, second) = match parts[..] {
        [hour, minute] if fraction.is_empty() => (hour, minute, 0),
        [hour, minute, second] if fraction.bytes().all(|byte| byte.is_ascii_digit()) => (hour, minute, second),
        _ => return None,
    };
    let hour = match half_day_hours {
        Some(hours) => (1..=12).contains(&hour).then_some(hour % 12 + hours)?,
        None => hour,
    };
    Time::new(hour, minute, second, scaled(fraction, 9) as i32).ok()
}

fn offset(zone: &str) -> Option<Offset> {
    // JavaScript and mail add the zone's name in brackets.
    let zone = zone.split_once(" (").map_or(zone, |(zone, _)| zone);
    let digits = ["utc", "gmt", "z"].iter().find_map(|name| zone.strip_prefix(name)).unwrap_or(zone);
    let digits = digits.trim_end_matches(" utc").trim();
    if digits.is_empty() {
        return Some(Offset::UTC);
    }
    let sign = if digits.starts_with('+') { 1 } else { -1 };
    let digits = digits.strip_prefix(['+', '-', '−'])?;
    let split = || if digits.len() == 4 { digits.split_at_checked(2) } else { Some((digits, "0")) };
    let (hours, minutes) = digits.split_once(':').or_else(split)?;
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok().filter(|&minutes| minutes < 60)?);
    Offset::from_seconds(sign * (i32::from(hours) * 3600 + i32::from(minutes) * 60)).ok()
}

fn day(text: &str) -> Option<Day> {
    const MONTHS: &str = "january february march april may june july august september october november december";
    const FILLERS: &str = "monday tuesday wednesday thursday friday saturday sunday";
    let position =
        |names: &str, word: &str| names.split(' ').position(|name| word.len() >= 3 && name.starts_with(word));
    let (mut numbers, mut month) = (Vec::new(), None);
    for word in text.split(|c: char| c.is_whitespace() || ",./-年月日".contains(c)).filter(|word| !word.is_empty()) {
        let digits = ["st", "nd", "rd", "th"].iter().find_map(|suffix| word.strip_suffix(suffix)).unwrap_or(word);
        if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            numbers.push(digits);
        } else if let (None, Some(index)) = (month, position(MONTHS, word)) {
            month = Some(index as i8 + 1);
        } else if position(FILLERS, word).is_none() && !matches!(word, "at" | "of") {
            return None;
        }
    }
    let known = |y: &str, month, day: &str| Date::new(year(y)?, month, day.parse().ok()?).ok().map(Day::Known);
    match (&numbers[..], month) {
        (&[y, day], Some(month)) if y.len() == 4 => known(y, month, day),
        (&[day, y], Some(month)) => known(y, month, day),
        (&[y, month, day], None) if y.len() == 4 => known(y, month.parse().ok()?, day),
        // 24-03-14 may as well begin with the year.
        (&[_, _, y], None) if y.len() < 4 && !text.contains(['/', '.']) => None,
        (&[first, second, y], None) => {
            let (first, second) = (first.parse().ok()?, second.parse().ok()?);
            Some(Day::Unordered { first, second, year: year(y)?, dotted: text.contains('.') })
        }
        _ => None,
    }
}

/// Two digits stand for 1969 to 2068, as in POSIX.
fn year(digits: &str) -> Option<i16> {
    let year: i16 = digits.parse().ok()?;
    match digits.len() {
        2 => Some(year + if year < 69 { 2000 } else { 1900 }),
        _ => YEARS.contains(&year).then_some(year),
    }
}
