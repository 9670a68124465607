//! When was "Montag, 4. März 2024 um 21:05:07 UTC"?
//!
//! The language is found from the month's name and the weekday together, since a name alone can mislead: "listopada"
//! is November in Polish and October in Croatian. What cannot be read for certain is not read at all.

use std::sync::LazyLock;

use jiff::{
    Timestamp,
    civil::{Date, Time},
    tz::Offset,
};

use super::{BUDDHIST_ERA_YEARS, DayPeriod, digit, letters, rows};

/// Outside these, the year belongs to another calendar.
const YEARS: std::ops::Range<i16> = 1970..2200;
const TEXT_BYTES_MAX: usize = 400;
/// Marks a month that is written as a number after the day.
const VIETNAMESE_MONTH: &str = "tháng";
/// Welsh and Xhosa put these before the clock. Where they name a time of day, they follow it.
const WORDS_FOR_AT: [&str; 2] = ["am", "ngo"];

/// Each name with its index, longest first, so that "července" is tried before "červen".
struct Names(Vec<(&'static str, i8)>);

struct Language {
    months: Names,
    weekdays: Names,
}

static LANGUAGES: LazyLock<Vec<Language>> = LazyLock::new(|| {
    let columns = rows(include_str!("languages.tsv")).filter_map(|(_, names)| names.split_once('\t'));
    columns.map(|(months, weekdays)| Language { months: Names::new(months), weekdays: Names::new(weekdays) }).collect()
});

impl Names {
    fn new(column: &'static str) -> Self {
        let forms =
            column.split(' ').zip(1..).flat_map(|(forms, index)| forms.split('|').map(move |form| (form, index)));
        let mut names: Vec<_> = forms.filter(|(form, _)| !form.is_empty()).collect();
        names.sort_by_key(|(form, _)| std::cmp::Reverse(form.len()));
        Self(names)
    }

    fn within(&self, text: &str) -> Option<(&'static str, i8)> {
        self.0.iter().copied().find(|(name, _)| text.contains(name))
    }
}

/// Reads the dates of one export, trying first the language that the last one was in.
#[derive(Default)]
pub struct ProseDates {
    language: usize,
}

impl ProseDates {
    /// `None` unless the text states a day, a time to the second, and UTC or an offset from it.
    pub fn read(&mut self, text: &str) -> Option<Timestamp> {
        if text.len() > TEXT_BYTES_MAX {
            return None;
        }
        if let Ok(time) = text.parse() {
            return Some(time);
        }
        let (text, offset) = without_zone(text)?;
        let (numbers, gaps) = split_at_numbers(&text)?;
        let time_leads = gaps.get(1)?.trim() == ":";
        let clock = if time_leads { 0 } else { numbers.len().checked_sub(3)? };
        let time = time(numbers.get(clock..clock + 3)?, gaps[clock], gaps[clock + 3])?;
        let date = match *(if time_leads { &numbers[3..] } else { &numbers[..clock] }) {
            [year, month, day] if year > 31 => date(year, month.try_into().ok()?, day)?,
            [day, month, year] if text.contains(VIETNAMESE_MONTH) => date(year, month.try_into().ok()?, day)?,
            [first, second] => self.date_in_words(&gaps, first.max(second), first.min(second))?,
            _ => return None,
        };
        offset.to_timestamp(date.to_datetime(time)).ok()
    }

    fn date_in_words(&mut self, gaps: &[&str], year: u32, day: u32) -> Option<Date> {
        let words = gaps.iter().map(|gap| letters(gap)).collect::<Vec<_>>().join(" ");
        let read_as = |language: &Language| {
            let (name, weekday) = language.weekdays.within(&words)?;
            let (_, month) = language.months.within(&words.replacen(name, " ", 1))?;
            date(year, month, day).filter(|date| date.weekday().to_monday_one_offset() == weekday)
        };
        if let Some(date) = read_as(&LANGUAGES[self.language]) {
            return Some(date);
        }
        let readings: Vec<_> = LANGUAGES.iter().enumerate().filter_map(|(at, it)| Some((at, read_as(it)?))).collect();
        if let Some(&(language, date)) = readings.first() {
            self.language = language;
            return readings.iter().all(|(_, other)| *other == date).then_some(date);
        }
        // With no weekday to check against, a whole word must name the same month in every language that has it.
        let words: Vec<_> = gaps.iter().flat_map(|gap| gap.split_whitespace()).map(letters).collect();
        let names = LANGUAGES.iter().flat_map(|language| &language.months.0);
        let mut months = names.filter(|(name, _)| words.iter().any(|word| word == name)).map(|(_, month)| *month);
        let month = months.next()?;
        date(year, month, day).filter(|_| months.all(|other| other == month))
    }
}

fn date(year: u32, month: i8, day: u32) -> Option<Date> {
    let written = i16::try_from(year).ok()?;
    let year = [written, written - BUDDHIST_ERA_YEARS].into_iter().find(|year| YEARS.contains(year))?;
    Date::new(year, month, day.try_into().ok()?).ok()
}

fn time(clock: &[u32], before: &str, after: &str) -> Option<Time> {
    // The period touches the clock, and may be several words ("p. m.") or run into another ("PM-ന്").
    let ends = before.char_indices().filter(|(_, character)| character.is_whitespace()).map(|(at, _)| at);
    let leading = [0].into_iter().chain(ends).map(|at| &before[at..]);
    let starts =
        after.rmatch_indices(|character: char| character.is_whitespace() || character == '-').map(|(at, _)| at);
    let trailing = [after.len()].into_iter().chain(starts).map(|at| &after[..at]);
    let period = |words: &str| DayPeriod::named(&letters(words));
    let period = trailing
        .filter_map(period)
        .chain(leading.filter(|words| !WORDS_FOR_AT.contains(&words.trim())).filter_map(period))
        .next();
    let hour = period.map_or(Some(clock[0]), |period| period.hour(clock[0]))?;
    Time::new(hour.try_into().ok()?, clock[1].try_into().ok()?, clock[2].try_into().ok()?, 0).ok()
}

/// Takes out "UTC", or "GMT+5:30".
fn without_zone(text: &str) -> Option<(String, Offset)> {
    let (before, after) = text.split_once("UTC").or_else(|| text.split_once("GMT"))?;
    let Some(signed) = after.strip_prefix(['+', '-', '−']) else {
        return Some((format!("{before} {after}"), Offset::UTC));
    };
    let rest = signed.trim_start_matches(|character: char| character.is_ascii_digit() || character == ':');
    let written = &signed[..signed.len() - rest.len()];
    let (hours, minutes) = match written.split_once(':') {
        Some(parts) => parts,
        None if written.len() == 4 => written.split_at(2),
        None => (written, "0"),
    };
    let seconds = i32::from(hours.parse::<u8>().ok()?) * 3600 + i32::from(minutes.parse::<u8>().ok()?) * 60;
    let offset = Offset::from_seconds(if after.starts_with('+') { seconds } else { -seconds }).ok()?;
    Some((format!("{before} {rest}"), offset))
}

/// The numbers in `text`, and what stands before, between and after them.
fn split_at_numbers(text: &str) -> Option<(Vec<u32>, Vec<&str>)> {
    let (mut numbers, mut gaps, mut rest) = (Vec::new(), Vec::new(), text);
    while let Some(start) = rest.find(|character| digit(character).is_some()) {
        let (gap, digits) = rest.split_at(start);
        let (digits, after) =
            digits.split_at(digits.find(|character| digit(character).is_none()).unwrap_or(digits.len()));
        numbers.push(digits.chars().try_fold(0_u32, |sum, next| sum.checked_mul(10)?.checked_add(digit(next)?))?);
        gaps.push(gap);
        rest = after;
    }
    gaps.push(rest);
    Some((numbers, gaps))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        ProseDates::default().read(text).map(|time| time.to_string())
    }

    #[test]
    fn one_moment_in_many_languages() {
        for text in [
            "Monday, March 4, 2024 at 9:05:07 PM UTC",
            "Monday, March 4, 2024 at 9:05:07\u{202f}PM UTC",
            "Monday, 4 March 2024 at 21:05:07 UTC",
            "March 4, 2024 at 9:05:07 p.m. UTC",
            "Tuesday, March 5, 2024 at 2:35:07 AM GMT+5:30",
            "2024年3月4日月曜日 21:05:07 UTC",
            "2024年3月4日 星期一 晚上9:05:07 [UTC]",
            "2024년 3월 4일 월요일 오후 9시 5분 7초 UTC",
            "2024. március 4., hétfő 21:05:07 UTC",
            "Montag, 4. März 2024 um 21:05:07 UTC",
            "lundi 4 mars 2024 à 21 h 05 min 07 s UTC",
            "lunes, 4 de marzo de 2024, 9:05:07\u{a0}p.\u{a0}m. UTC",
            "maanantaina 4. maaliskuuta 2024 klo 21.05.07 UTC",
            "понедельник, 4 марта 2024\u{202f}г. в 21:05:07 UTC",
            "الاثنين، ٤ مارس ٢٠٢٤ في ٩:٠٥:٠٧ م UTC",
            "lúc 21:05:07 UTC Thứ Hai, 4 tháng 3, 2024",
            "วันจันทร์ที่ 4 มีนาคม พ.ศ. 2567 เวลา 21 นาฬิกา 05 นาที 07 วินาที UTC",
            "Isniin, Maarso 4, 2024 ee 9:05:07 GD UTC",
            "Dydd Llun, 4 Mawrth 2024 am 21:05:07 UTC",
        ] {
            assert_eq!(read(text).as_deref(), Some("2024-03-04T21:05:07Z"), "{text}");
        }
    }

    #[test]
    fn the_weekday_tells_polish_from_croatian() {
        assert_eq!(read("poniedziałek, 4 listopada 2024 08:00:00 UTC").unwrap(), "2024-11-04T08:00:00Z");
        assert_eq!(read("petak, 4. listopada 2024. u 08:00:00 UTC").unwrap(), "2024-10-04T08:00:00Z");
        assert_eq!(read("4 listopada 2024 08:00:00 UTC"), None);
    }

    #[test]
    fn doubtful_dates_are_not_read() {
        for text in [
            "Monday, March 4, 2024 at 9:05:07 PM",
            "Monday, March 4, 2024 at 9:05:07 PM CST",
            "Monday, March 4, 2024 at 9:05 PM UTC",
            "Friday, February 30, 2024 at 9:05:07 PM UTC",
            "Moonday, Thaw 4, 2024 at 21:05:07 UTC",
            "03/04/2024 21:05:07 UTC",
            "۱۴۰۲ اسفند ۱۴, دوشنبه ساعت ۲۱:۰۵:۰۷ (UTC)",
            "UTC",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
