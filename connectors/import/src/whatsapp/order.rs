//! Which of a date's numbers is the day?
//!
//! The file does not say, so the evidence of all its stamps is weighed once. Where it does not settle the matter,
//! nothing is guessed.

use jiff::civil::Date;

use super::header::Stamp;
use crate::{
    DateOrder::{self, Dmy, Mdy, Ymd},
    calendar::BUDDHIST_ERA_YEARS,
};

/// WhatsApp began in 2009, so an earlier year shows a wrong reading or another calendar.
const YEARS: std::ops::Range<i16> = 2009..2100;
/// Two-digit years that are Thai: 2552 is 2009.
const SHORT_BUDDHIST_YEARS: std::ops::Range<i16> = 52..90;
/// Stamps are a little out of order in most files. A step back by more than this is evidence.
const DISORDER_DAYS_MAX: i32 = 2;

const ORDERS: [DateOrder; 3] = [Dmy, Mdy, Ymd];

impl DateOrder {
    /// A date that starts with a full year reads the same in every order.
    pub(super) fn read(self, stamp: &Stamp) -> Option<Date> {
        let [first, second, third] = stamp.fields;
        let (year, month, day) = match self {
            _ if first > 99 || stamp.east_asian && third <= 99 => (first, second, third),
            Ymd => (first, second, third),
            Dmy => (third, second, first),
            Mdy => (third, first, second),
        };
        let year = match i16::try_from(year).ok()? {
            year if SHORT_BUDDHIST_YEARS.contains(&year) => year + 2500 - BUDDHIST_ERA_YEARS,
            year @ ..52 => year + 2000,
            year @ 2500.. => year - BUDDHIST_ERA_YEARS,
            year => year,
        };
        Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok().filter(|_| YEARS.contains(&year))
    }

    pub(super) fn in_words(self) -> &'static str {
        match self {
            Dmy => "day first",
            Mdy => "month first",
            Ymd => "year first",
        }
    }
}

/// In whichever order of day and month gives the fewest, so that correcting the order joins and parts no messages.
pub fn least_days_between(from: &Stamp, to: &Stamp) -> i32 {
    if from.fields == to.fields {
        return 0;
    }
    ORDERS.iter().filter_map(|order| Some((order.read(to)? - order.read(from)?).get_days())).min().unwrap_or(0)
}

pub fn is_a_date(stamp: &Stamp) -> bool {
    ORDERS.iter().any(|order| order.read(stamp).is_some())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// No other order gives other dates that exist.
    Proven(DateOrder),
    /// The reason completes "because".
    Likely(DateOrder, &'static str),
    Open,
}

/// How the file reads in one order.
#[derive(Default)]
struct Tally {
    dates: u64,
    steps_back: u64,
    matching_file_names: u64,
    previous: Option<Date>,
    span: Option<(Date, Date)>,
}

impl Tally {
    fn days(&self) -> i32 {
        self.span.map_or(0, |(first, last)| (last - first).get_days())
    }
}

#[derive(Default)]
pub struct Evidence {
    tallies: [Tally; 3],
    /// Dates that can be read in some order.
    dates: u64,
    /// The first line whose date is another day if the month comes first.
    pub doubtful: Option<(u64, Stamp)>,
    /// The first line that has a date at all.
    pub first: Option<(u64, Stamp)>,
    undotted: bool,
}

impl Evidence {
    /// `in_sequence` is false for system lines, which often bear the day that the exporter joined.
    /// `file_day` is the date in an attachment's name.
    pub fn add(&mut self, line: u64, stamp: &Stamp, separator: char, in_sequence: bool, file_day: Option<Date>) {
        let readings = ORDERS.map(|order| order.read(stamp));
        if readings == [None; 3] {
            return;
        }
        self.dates += 1;
        self.undotted |= separator != '.';
        self.first.get_or_insert((line, *stamp));
        if readings[0] != readings[1] {
            self.doubtful.get_or_insert((line, *stamp));
        }
        for (tally, date) in self.tallies.iter_mut().zip(readings) {
            let Some(date) = date else { continue };
            tally.dates += 1;
            tally.matching_file_names += u64::from(file_day == Some(date));
            tally.span = Some(tally.span.map_or((date, date), |(first, last)| (first.min(date), last.max(date))));
            if in_sequence && let Some(previous) = tally.previous.replace(date) {
                tally.steps_back += u64::from(previous > date && (previous - date).get_days() > DISORDER_DAYS_MAX);
            }
        }
    }

    pub fn fits(&self, order: DateOrder) -> bool {
        self.tallies[order as usize].dates == self.dates
    }

    /// Whether the dates that only this order can read far outnumber those that it cannot.
    pub fn nearly_fits(&self, order: DateOrder) -> bool {
        let misfits = |order: DateOrder| self.dates - self.tallies[order as usize].dates;
        let rival = if order == Dmy { Mdy } else { Dmy };
        misfits(rival) > 2 * misfits(order)
    }

    pub fn verdict(&self) -> Verdict {
        let [day, month, year] = &self.tallies;
        // "25/03/14" is rare, and most dates can be read that way too. It counts only where it reads far better.
        let rivals = || [day, month].into_iter().filter(|rival| rival.dates == self.dates);
        if self.fits(Ymd) && self.dates > 0 {
            if rivals().all(|rival| rival.steps_back > 0) && year.steps_back == 0 {
                return Verdict::Likely(Ymd, "no other order keeps time running forward");
            }
            if rivals().all(|rival| rival.matching_file_names < year.matching_file_names) {
                return Verdict::Likely(Ymd, "the attachments' names bear those dates");
            }
            if year.steps_back == 0 && rivals().all(|rival| rival.days() > 10 * year.days()) {
                return Verdict::Open;
            }
        }
        let (day_misfits, month_misfits) = (self.dates - day.dates, self.dates - month.dates);
        let better = |day_wins: bool| if day_wins { Dmy } else { Mdy };
        if self.doubtful.is_none() {
            Verdict::Proven(Dmy)
        } else if day_misfits.min(month_misfits) == 0 && day_misfits != month_misfits {
            self.proven_unless_pasted(better(day_misfits == 0))
        } else if self.nearly_fits(Dmy) || self.nearly_fits(Mdy) {
            Verdict::Likely(better(day_misfits < month_misfits), "few of them fit another order")
        } else if day_misfits > 0 {
            Verdict::Open
        } else if day.matching_file_names != month.matching_file_names {
            let order = better(day.matching_file_names > month.matching_file_names);
            Verdict::Likely(order, "the attachments' names bear those dates")
        } else if (day.steps_back == 0) != (month.steps_back == 0) {
            Verdict::Likely(better(day.steps_back == 0), "no other order keeps time running forward")
        } else if !self.undotted {
            Verdict::Likely(Dmy, "no country writes the month first with dots")
        } else {
            Verdict::Open
        }
    }

    /// One date that fits a single order proves nothing if that order scrambles all the others: it may be pasted.
    fn proven_unless_pasted(&self, order: DateOrder) -> Verdict {
        let (own, other) = (&self.tallies[order as usize], &self.tallies[1 - order as usize]);
        let proofs = own.dates - other.dates;
        if other.steps_back == 0 && own.steps_back > proofs { Verdict::Open } else { Verdict::Proven(order) }
    }
}
