//! Which date and time does a person read here?
//!
//! WhatsApp and Google Chat write them in the user's language and digits. The words come from Unicode CLDR.

mod prose;

use std::{collections::HashMap, sync::LazyLock};

pub use prose::ProseDates;

/// Thai years run this far ahead.
pub const BUDDHIST_ERA_YEARS: i16 = 543;

/// The zero of each script's digits: Arabic, Persian, the Indian scripts, Thai, Lao, Tibetan, Burmese, Khmer, full-width.
const ZEROS: [u32; 17] = [
    0x660, 0x6F0, 0x966, 0x9E6, 0xA66, 0xAE6, 0xB66, 0xBE6, 0xC66, 0xCE6, 0xD66, 0xE50, 0xED0, 0xF20, 0x1040, 0x17E0,
    0xFF10,
];

/// For each word such as "pm" or "abends", a bit for each hour that it covers.
static DAY_PERIODS: LazyLock<HashMap<&str, u32>> = LazyLock::new(|| {
    let bits = |hours: &str| hours.bytes().rev().fold(0, |bits, hour| bits << 1 | u32::from(hour == b'x'));
    rows(include_str!("day_periods.tsv")).map(|(word, hours)| (word, bits(hours))).collect()
});

/// A table's first column, and the rest.
fn rows(table: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    table.lines().filter(|row| !row.starts_with('#')).filter_map(|row| row.split_once('\t'))
}

/// The value of a digit in any script.
pub fn digit(character: char) -> Option<u32> {
    if character.is_ascii() {
        return character.to_digit(10);
    }
    ZEROS.iter().map(|zero| u32::from(character).wrapping_sub(*zero)).find(|value| *value < 10)
}

/// Whether this is an invisible mark that only steers the direction of writing.
pub fn is_direction_mark(character: char) -> bool {
    matches!(character, '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}' | '\u{FEFF}')
}

/// `text` in lower case, without spaces, punctuation and invisible marks: "P. M." gives "pm".
pub fn letters(text: &str) -> String {
    let ignored = |character: char| {
        character.is_whitespace()
            || character.is_ascii_punctuation()
            || is_direction_mark(character)
            || matches!(character, '،' | '\u{200B}'..='\u{200D}')
    };
    text.chars().filter(|character| !ignored(*character)).flat_map(char::to_lowercase).collect()
}

/// A part of the day, which tells what an hour on a twelve-hour clock means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DayPeriod(u32);

impl DayPeriod {
    /// `word` is as [`letters`] gives it.
    pub fn named(word: &str) -> Option<Self> {
        DAY_PERIODS.get(word).copied().map(Self)
    }

    /// The hour from 0 to 23. "Evening" has no firm edges, so the nearer of the two readings counts.
    pub fn hour(self, written: u32) -> Option<u32> {
        let distance = |hour: u32| {
            (0..24_u32).filter(|own| self.0 >> own & 1 == 1).map(|own| own.abs_diff(hour)).map(|d| d.min(24 - d)).min()
        };
        let (early, late) = (written % 12, written % 12 + 12);
        match distance(early).cmp(&distance(late)) {
            std::cmp::Ordering::Less if written <= 12 => Some(early),
            std::cmp::Ordering::Greater if written <= 23 => Some(late),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_period_places_an_hour() {
        let hour = |word: &str, written| DayPeriod::named(&letters(word)).unwrap().hour(written);
        assert_eq!([hour("AM", 12), hour("a. m.", 11), hour("PM", 12), hour("p.m.", 1)], [0, 11, 12, 13].map(Some));
        assert_eq!([hour("nachts", 11), hour("nachts", 12), hour("nachts", 2)], [23, 0, 2].map(Some));
        assert_eq!([hour("中午", 12), hour("中午", 1), hour("午前", 0), hour("午後", 0)], [12, 13, 0, 12].map(Some));
        assert_eq!([hour("PM", 21), hour("AM", 21), hour("PM", 25)], [Some(21), None, None]);
    }
}
