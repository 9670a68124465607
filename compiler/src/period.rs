//! Which stretch of time does a page cover? All dates are in UTC, so that pages depend on no machine's zone.

use std::{collections::BTreeMap, ops::Range};

pub(crate) use annals_proto::DAY;
use annals_proto::Micros;
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::Offset,
};

pub(crate) const MINUTE: Micros = 60_000_000;
/// The years 1 to 9998. A time outside them counts as the nearest one inside.
const CALENDAR: Range<Micros> = -62_135_596_800_000_000..253_370_764_800_000_000;
const DATED: Range<Month> = 12..9999 * 12;

/// Months since the start of the year 0. That first month stands for "no date".
pub(crate) type Month = u32;
pub(crate) const UNDATED: Month = 0;

/// Days since 1970.
pub(crate) type Day = i32;

pub(crate) fn civil(time: Micros) -> DateTime {
    let time = time.clamp(CALENDAR.start, CALENDAR.end - 1);
    Offset::UTC.to_datetime(Timestamp::from_microsecond(time).expect("it is within the calendar"))
}

pub(crate) fn month_of(time: Option<Micros>) -> Month {
    time.map(civil).map_or(UNDATED, |time| time.year() as Month * 12 + time.month() as Month - 1)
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
}

impl Period {
    pub const WHOLE: Self = Self { first: UNDATED, length: DATED.end };

    pub fn month(first: Month) -> Self {
        Self { first, length: 1 }
    }

    /// The longest periods with at most `limit`: the whole, years, quarters or months. Empty ones are left out.
    pub fn covering(messages: &BTreeMap<Month, u64>, limit: u64) -> Vec<Self> {
        let mut periods = Vec::new();
        Self::WHOLE.split(messages, limit, &mut periods);
        periods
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
                    _ => Self { first: month - month % length, length },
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
        (start(self.first), start(self.months().end))
    }

    pub fn name(self) -> String {
        match (self.first, self.length) {
            (UNDATED, _) => "undated".into(),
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
    fn every_time_lies_within_its_month() {
        let edges = [CALENDAR.start, CALENDAR.end, 0, 1_767_225_600_000_000, Micros::MIN + 2, Micros::MAX];
        for time in edges.into_iter().flat_map(|edge| [Some(edge - 1), Some(edge), None]) {
            let (since, until) = Period::month(month_of(time)).bounds();
            assert!(since <= time && (until.is_none() || time < until), "{time:?}");
        }
    }
}
