//! Which stretch of time does a page cover? All dates are in UTC, so that pages depend on no machine's zone.

use std::{collections::BTreeMap, ops::Range};

pub(crate) use annals_proto::DAY;
use annals_proto::Micros;
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::Offset,
};

use crate::weights::Weights;

pub(crate) const MINUTE: Micros = 60_000_000;
/// The years 1 to 9998. A time outside them counts as the nearest one inside.
const CALENDAR: Range<Micros> = -62_135_596_800_000_000..253_370_764_800_000_000;
const DATED: Range<Month> = 12..9999 * 12;

/// Months since the start of the year 0. That first month stands for "no date".
pub(crate) type Month = u32;
pub(crate) const UNDATED: Month = 0;

/// Days since 1970.
pub(crate) type Day = i32;
/// A month, and a day of it.
pub(crate) type MonthDay = (Month, u32);

pub(crate) fn civil(time: Micros) -> DateTime {
    let time = time.clamp(CALENDAR.start, CALENDAR.end - 1);
    Offset::UTC.to_datetime(Timestamp::from_microsecond(time).expect("it is within the calendar"))
}

pub(crate) fn month_of(time: Option<Micros>) -> Month {
    date_of(time).0
}

pub(crate) fn date_of(time: Option<Micros>) -> MonthDay {
    time.map(civil)
        .map_or((UNDATED, 0), |time| (time.year() as Month * 12 + time.month() as Month - 1, time.day() as u32))
}

pub(crate) fn day_of(time: Micros) -> Day {
    time.clamp(CALENDAR.start, CALENDAR.end - 1).div_euclid(DAY) as Day
}

pub(crate) fn start_of(day: Day) -> Micros {
    Micros::from(day) * DAY
}

/// `None` unless both have a date.
pub(crate) fn elapsed(then: Option<Micros>, now: Option<Micros>) -> Option<Micros> {
    Some(now?.saturating_sub(then?))
}

/// Of the week that has this day.
pub(crate) fn monday_of(day: Day) -> Day {
    // 1970 began on a Thursday.
    day - (day + 3).rem_euclid(7)
}

/// Such as `2026-03-14`.
pub(crate) fn day_name(day: Option<Day>) -> String {
    day.map_or_else(|| "undated".into(), |day| civil(start_of(day)).date().to_string())
}

fn first_day(month: Month) -> Date {
    jiff::civil::date((month / 12) as i16, (month % 12) as i8 + 1, 1)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, prost::Message)]
pub(crate) struct Period {
    #[prost(uint32, tag = 1)]
    first: Month,
    #[prost(uint32, tag = 2)]
    length: u32,
    /// For a part of a month: its first day, counting from 1, and how many it has.
    #[prost(uint32, tag = 3)]
    first_day: u32,
    #[prost(uint32, tag = 4)]
    days: u32,
}

impl Period {
    pub const WHOLE: Self = Self { first: UNDATED, length: DATED.end, first_day: 0, days: 0 };

    pub fn month(first: Month) -> Self {
        Self { first, length: 1, ..Self::default() }
    }

    /// The longest periods with at most `limit`: the whole, years, quarters or months. Empty ones are left out.
    pub fn covering(messages: &BTreeMap<Month, u64>, limit: u64) -> Vec<Self> {
        let mut periods = Vec::new();
        Self::WHOLE.split(messages, limit, &mut periods);
        periods
    }

    /// This month if it has at most `limit`, or else its weeks, and the days of any week that has more. The last week
    /// runs to the month's end. Empty ones are left out.
    pub fn parts(self, messages_by_day: &Weights, limit: u64) -> Vec<Self> {
        if self.first == UNDATED || messages_by_day.total() <= limit {
            return vec![self];
        }
        let (mut parts, end) = (Vec::new(), first_day(self.first).days_in_month() as u32 + 1);
        for week in [1..8, 8..15, 15..22, 22..end] {
            let days = || messages_by_day.iter().filter(|&(day, _)| week.contains(&(day as u32)));
            match days().map(|(_, messages)| messages).sum::<u64>() {
                0 => {}
                total if total <= limit => parts.push(Self { first_day: week.start, days: week.len() as u32, ..self }),
                _ => parts.extend(days().map(|(day, _)| Self { first_day: day as u32, days: 1, ..self })),
            }
        }
        parts
    }

    /// Its first date, and the one after its last.
    pub fn dates(self) -> Range<MonthDay> {
        match self.days {
            0 => (self.first, 0)..(self.months().end, 0),
            days => (self.first, self.first_day)..(self.first, self.first_day + days),
        }
    }

    fn split(self, messages: &BTreeMap<Month, u64>, limit: u64, periods: &mut Vec<Self>) {
        let months = || messages.range(self.months()).filter(|(_, messages)| **messages > 0);
        match months().map(|(_, messages)| messages).sum::<u64>() {
            0 => {}
            total if total <= limit || self.length == 1 => periods.push(self),
            _ => {
                let length = [12, 3].into_iter().find(|&length| length < self.length).unwrap_or(1);
                let part = |month| match month {
                    UNDATED => Self::month(UNDATED),
                    _ => Self { first: month - month % length, length, ..Self::default() },
                };
                let mut parts: Vec<_> = months().map(|(&month, _)| part(month)).collect();
                parts.dedup();
                parts.into_iter().for_each(|part| part.split(messages, limit, periods));
            }
        }
    }

    pub fn months(self) -> Range<Month> {
        self.first..self.first + self.length
    }

    /// As the store's timelines take them. No date sorts before every date.
    pub fn bounds(self) -> (Option<Micros>, Option<Micros>) {
        let start = |month: Month| match month {
            UNDATED => None,
            _ if month <= DATED.start => Some(Micros::MIN + 1),
            _ if month >= DATED.end => None,
            _ => Offset::UTC.to_timestamp(first_day(month).into()).ok().map(Timestamp::as_microsecond),
        };
        if self.days == 0 {
            return (start(self.first), start(self.months().end));
        }
        let month = Offset::UTC.to_timestamp(first_day(self.first).into()).map_or(0, Timestamp::as_microsecond);
        let [since, until] =
            [self.first_day, self.first_day + self.days].map(|day| month + Micros::from(day - 1) * DAY);
        let is_last = self.first_day + self.days > first_day(self.first).days_in_month() as u32;
        (
            if self.first_day == 1 { start(self.first) } else { Some(since) },
            if is_last { start(self.first + 1) } else { Some(until) },
        )
    }

    pub fn name(self) -> String {
        match (self.first, self.length) {
            (UNDATED, _) => "undated".into(),
            (first, _) if self.days == 1 => format!("{} {}", self.first_day, Self::month(first).name()),
            (first, _) if self.days > 1 => {
                format!("{} to {} {}", self.first_day, self.first_day + self.days - 1, Self::month(first).name())
            }
            (first, 1) => first_day(first).strftime("%B %Y").to_string(),
            (first, 3) => format!("{} to {}", first_day(first).strftime("%B"), Self::month(first + 2).name()),
            (first, _) => (first / 12).to_string(),
        }
    }

    /// What its page's file name ends in.
    pub fn suffix(self) -> String {
        let (year, month) = (self.first / 12, self.first % 12);
        match (self.first, self.length) {
            (UNDATED, 1) => "-undated".into(),
            (UNDATED, _) => String::new(),
            _ if self.days == 1 => format!("-{year:04}-{:02}-{:02}", month + 1, self.first_day),
            _ if self.days > 1 => format!("-{year:04}-{:02}-w{}", month + 1, self.first_day / 7 + 1),
            (_, 1) => format!("-{year:04}-{:02}", month + 1),
            (_, 3) => format!("-{year:04}-q{}", month / 3 + 1),
            _ => format!("-{year:04}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_is_split_only_as_far_as_it_must_be() {
        let suffixes = |messages: &[(Month, u64)]| -> Vec<_> {
            Period::covering(&messages.iter().copied().collect(), 500).into_iter().map(Period::suffix).collect()
        };
        let january = 2026 * 12;
        assert_eq!(suffixes(&[(UNDATED, 1), (january - 1, 249), (january, 250)]), [""]);
        assert_eq!(
            suffixes(&[(UNDATED, 1), (january - 1, 500), (january, 900), (january + 1, 0), (january + 4, 3)]),
            ["-undated", "-2025", "-2026-01", "-2026-q2"]
        );
    }

    #[test]
    fn a_busy_month_is_cut_into_weeks_and_days_that_hold_each_of_its_times() {
        let (mut by_day, february) = (Weights::default(), 2028 * 12 + 1);
        by_day.add([(1, 3), (7, 2), (22, 5), (29, 1)]).unwrap();
        let parts = Period::month(february).parts(&by_day, 5);
        assert_eq!(
            Vec::from_iter(parts.iter().map(|part| part.suffix())),
            ["-2028-02-w1", "-2028-02-22", "-2028-02-29"]
        );
        assert_eq!(
            (parts[0].name(), Period::month(february).parts(&by_day, 11).len()),
            ("1 to 7 February 2028".into(), 1)
        );
        for part in parts {
            let (since, until) = part.bounds();
            let inside = [-1, 0].into_iter().flat_map(|step| [since, until].map(|edge| edge.map(|time| time + step)));
            assert_eq!(
                Vec::from_iter(inside.map(|time| part.dates().contains(&date_of(time)))),
                [false, true, true, false]
            );
        }
    }

    #[test]
    fn every_time_lies_within_its_month() {
        let edges = [CALENDAR.start, CALENDAR.end, 0, 1_767_225_600_000_000, Micros::MIN + 2, Micros::MAX];
        for time in edges.into_iter().flat_map(|edge| [Some(edge - 1), Some(edge), None]) {
            let (since, until) = Period::month(month_of(time)).bounds();
            assert!(since <= time && (until.is_none() || time < until), "{time:?}");
        }
    }
}
