//! Which time does this header state?
//!
//! Mail programs have written dates in many orders. Strict parsers refuse those, and lenient ones take an unknown
//! zone for UTC without a word, so the fields are picked out here and jiff checks the calendar.

use annals_proto::Micros;
use jiff::{Timestamp, civil::DateTime, tz::Offset};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    Exact(Timestamp),
    /// With no zone, or one whose name means several things.
    WallClock(DateTime),
}

impl Stamp {
    /// The instant, reading a wall-clock time as UTC.
    pub fn roughly(self) -> Timestamp {
        match self {
            Self::Exact(instant) => instant,
            Self::WallClock(time) => Offset::UTC.to_timestamp(time).unwrap_or_default(),
        }
    }

    pub fn exact(self) -> Option<Micros> {
        matches!(self, Self::Exact(_)).then(|| self.roughly().as_microsecond())
    }
}

#[derive(Default)]
struct Fields {
    year: Option<i16>,
    month: Option<i8>,
    day: Option<i8>,
    clock: Option<[i8; 3]>,
    afternoon: Option<bool>,
    offset_minutes: Option<i32>,
    named_minutes: Option<i32>,
}

pub fn parse(text: &str) -> Option<Stamp> {
    let mut fields = Fields::default();
    for token in text.split([' ', '\t', '\r', '\n', ',', '(', ')', '"']).filter(|token| !token.is_empty()).take(16) {
        fields.take(token);
    }
    let [hour, minute, second] = fields.clock.unwrap_or_default();
    let hour = fields.afternoon.filter(|_| hour <= 12).map_or(hour, |afternoon| hour % 12 + 12 * i8::from(afternoon));
    let time = DateTime::new(fields.year?, fields.month?, fields.day?, hour, minute, second.min(59), 0).ok()?;
    Some(match fields.offset_minutes.or(fields.named_minutes) {
        Some(minutes) => Stamp::Exact(Offset::from_seconds(minutes * 60).ok()?.to_timestamp(time).ok()?),
        None => Stamp::WallClock(time),
    })
}

impl Fields {
    fn take(&mut self, token: &str) -> Option<()> {
        match token.as_bytes().first()? {
            b'+' | b'-' => self.offset_minutes = self.offset_minutes.or(offset_minutes(token)),
            b'0'..=b'9' => self.take_numeric(token)?,
            _ => {
                let (word, offset) = token.split_at(token.find(['+', '-']).unwrap_or(token.len()));
                self.take_word(&word.to_lowercase().replace('.', ""));
                self.take(offset);
            }
        }
        Some(())
    }

    fn take_numeric(&mut self, token: &str) -> Option<()> {
        let (digits, rest) = token.split_at(token.find(|c: char| !c.is_ascii_digit()).unwrap_or(token.len()));
        let number: i16 = digits.parse().ok()?;
        if rest.starts_with(':') || (rest.len() == 6 && rest.matches('.').count() == 2 && self.year.is_some()) {
            let end = token.find(|c: char| !c.is_ascii_digit() && c != ':' && c != '.').unwrap_or(token.len());
            let mut parts = token[..end].split([':', '.']).map(str::parse);
            let clock = [parts.next()?.ok()?, parts.next()?.ok()?, parts.next().and_then(Result::ok).unwrap_or(0)];
            self.clock.get_or_insert(clock);
            self.take(&token[end..]);
        } else if digits.len() == 4 && rest.starts_with(['-', '/']) {
            let (date, clock) = rest[1..].split_once('T').unwrap_or((&rest[1..], ""));
            let (month, day) = date.split_once(['-', '/'])?;
            (self.year, self.month, self.day) = (Some(number), month.parse().ok(), day.parse().ok());
            self.take(clock.get(..clock.len().min(40))?);
        } else if self.day.is_none() && digits.len() <= 2 {
            self.day = i8::try_from(number).ok();
            // As in 14-Mar-2026. Where the month is a number too, the order is unknown and we read no month.
            if let Some((month, year)) = rest.strip_prefix('-').and_then(|rest| rest.split_once('-')) {
                self.take_word(&month.to_lowercase());
                self.take_numeric(year.get(..year.len().min(4))?);
            }
        } else if self.year.is_none() {
            self.year = Some(match (digits.len(), number) {
                (..=2, ..50) => number + 2000,
                (..=3, _) => number + 1900,
                _ => number,
            });
        }
        Some(())
    }

    fn take_word(&mut self, word: &str) {
        const MONTHS: [&[&str]; 12] = [
            &["jan", "ene", "gen"],
            &["feb", "fév", "fev"],
            &["mar", "mär", "mrz"],
            &["apr", "avr", "abr"],
            &["may", "mai", "mag", "mei"],
            &["jun", "juin", "giu"],
            &["jul", "juil", "lug"],
            &["aug", "aoû", "ago"],
            &["sep", "set"],
            &["oct", "okt", "ott", "out"],
            &["nov"],
            &["dec", "dez", "déc", "dic"],
        ];
        if word == "am" || word == "pm" {
            self.afternoon = Some(word == "pm");
        } else if word == "dst" || zone_minutes(word).is_some() {
            let summer = self.named_minutes.filter(|_| word == "dst").map(|minutes| minutes + 60);
            self.named_minutes = summer.or(self.named_minutes).or(zone_minutes(word));
        } else if (self.month.is_none() || self.clock.is_none())
            && let Some(index) = MONTHS.iter().position(|names| names.iter().any(|name| word.starts_with(name)))
        {
            // The last wins, since "mar" is also Tuesday in several languages.
            self.month = Some(index as i8 + 1);
        }
    }
}

fn offset_minutes(token: &str) -> Option<i32> {
    let digits = token.trim_start_matches(['+', '-']).replace(':', "");
    let number = i32::from(digits.parse::<u16>().ok()?);
    let (hours, minutes) = if digits.len() <= 2 { (number, 0) } else { (number / 100, number % 100) };
    let sign = if token.contains('-') { -1 } else { 1 };
    (hours <= 14 && minutes < 60).then(|| sign * (hours * 60 + minutes))
}

/// The names in RFC 5322, and others that have one meaning in mail. IST, for one, has three.
fn zone_minutes(name: &str) -> Option<i32> {
    let hours = match name {
        "ut" | "utc" | "gmt" | "z" | "wet" => 0,
        "bst" | "cet" | "met" | "mez" | "west" => 1,
        "cest" | "mest" | "mesz" | "eet" | "sast" => 2,
        "eest" => 3,
        "hkt" | "sgt" | "awst" => 8,
        "jst" | "kst" => 9,
        "aest" => 10,
        "aedt" => 11,
        "nzst" => 12,
        "nzdt" => 13,
        "brt" | "adt" => -3,
        "edt" => -4,
        "est" | "cdt" => -5,
        "cst" | "mdt" => -6,
        "mst" | "pdt" => -7,
        "pst" | "akdt" => -8,
        "akst" => -9,
        "hst" => -10,
        _ => return None,
    };
    Some(hours * 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_gives_the_same_instant() {
        let expected = Stamp::Exact("2020-03-14T21:05:00Z".parse().unwrap());
        for text in [
            "Sat, 14 Mar 2020 21:05:00 +0000",
            "Mon, 14 Mar 2020 13:05:00 -0800 (PST)",
            "14 Mar 20 16:05 EST",
            "Sat, 14 Mar 120 21:05:00 -0000",
            "Sat,15 mar 2020 02:35:00 +05:30",
            "Sat Mar 14 21:05:00 +0000 2020",
            "Sat Mar 14 23:05:00 MET DST 2020",
            "Saturday, March 14, 2020 10:05 PM GMT+1",
            "14-Mar-2020 22:05:00 CET",
            "Sat, 14 Mar 2020 22.05.00 +100",
            "Sat, 14 Mar 2020 17:05:00 --0400 (Marshall time)",
            "2020-03-14T22:05:00.000+01:00",
            "2020-03-14 21:05:00Z",
            "Sa, 14 Mär 2020\r\n 22:05:00 MEZ",
        ] {
            assert_eq!(parse(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn an_unknown_zone_is_not_taken_for_utc() {
        for zone in ["", "IST", "+9900", "Pacific Daylight Time"] {
            let stamp = parse(&format!("14 Mar 2020 21:05:07 {zone}"));
            assert_eq!(stamp, Some(Stamp::WallClock(DateTime::constant(2020, 3, 14, 21, 5, 7, 0))), "{zone}");
        }
    }

    #[test]
    fn what_is_no_date_is_not_guessed_at() {
        for text in ["", "soon", "31 Feb 2020 10:00 +0000", "03/04/2020 10:00", "03-04-2020", "1 Jan 2020 25:00 GMT"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
