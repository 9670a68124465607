//! Which digits make one number, however they are grouped?
//!
//! `+44 20 7946 0321`, `1.234.567` and `DE44 5001 0517` are each several words. They are also one, with nothing between.

use std::ops::Range;

use crate::words::Words;

/// Spaces may also stand between two numbers, so the groups on either side are tried by themselves too.
const SPACES: [&str; 6] = [") ", " (", " ", "\u{A0}", "\u{202F}", "\u{2009}"];
const MARKS: [&str; 9] = [".", ",", "-", "'", "’", "/", ")", "(", "\u{2011}"];
/// A shorter one is joined only if it is in thousands: 12:50 and 1.25 are not 1250 and 125.
const DIGITS_MIN: usize = 7;
/// The longest IBAN.
const DIGITS_MAX: usize = 34;

/// Whether a grouped number could begin with this word. It is asked of every word, and so is quick.
#[inline]
pub fn may_begin(word: &[u8]) -> bool {
    word.last().is_some_and(u8::is_ascii_digit)
}

/// The numbers that begin with the word at `start`, each without its separators, and with where it ends.
pub fn joined_at(text: &str, start: usize) -> impl Iterator<Item = (String, usize)> {
    let (wide, tight) = (join(text, start, true), join(text, start, false));
    tight.filter(|tight| Some(tight) != wide.as_ref()).into_iter().chain(wide)
}

/// All that are in a text.
pub fn joined_in(text: &str) -> Vec<(String, Range<usize>)> {
    let mut words = Words::of(text);
    let starts = std::iter::from_fn(|| words.next_place()).map(|place| place.start);
    starts.flat_map(|start| joined_at(text, start).map(move |(number, end)| (number, start..end))).collect()
}

/// If the text is one grouped number and no more.
pub(crate) fn whole(text: &str) -> Option<String> {
    let text = text.trim_matches(|mark: char| !mark.is_alphanumeric());
    join(&text.to_ascii_uppercase(), 0, true).filter(|(_, end)| *end == text.len()).map(|(number, _)| number)
}

fn group_at(text: &str) -> &str {
    &text[..text.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(text.len())]
}

fn is_digits(group: &str) -> bool {
    !group.is_empty() && group.bytes().all(|byte| byte.is_ascii_digit())
}

fn join(text: &str, start: usize, with_spaces: bool) -> Option<(String, usize)> {
    let separators = || SPACES.iter().filter(|_| with_spaces).chain(&MARKS);
    let first = group_at(&text[start..]);
    let is_iban =
        matches!(first.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b'A'..=b'Z' | b'a'..=b'z', b'0'..=b'9', b'0'..=b'9']);
    let is_of_iban = |group: &str| {
        matches!(group.len(), 1..=4)
            && group.bytes().all(|byte| byte.is_ascii_digit() || byte.is_ascii_uppercase())
            && (group.len() == 4 || group.contains(|it: char| it.is_ascii_digit()))
    };
    let follows_digits =
        |mark: &&str| text[..start].strip_suffix(mark).is_some_and(|it| it.ends_with(|it: char| it.is_ascii_digit()));
    // Most numbers stand alone, and no separator is longer than three bytes.
    let may_go_on = || text[start + first.len()..].bytes().take(4).any(|byte| byte.is_ascii_digit());
    if !is_iban && (!is_digits(first) || !may_go_on() || separators().any(follows_digits)) {
        return None;
    }
    let (mut groups, mut end, mut last_mark) = (vec![first], start + first.len(), "");
    while let Some((mark, after)) = separators().find_map(|mark| Some((*mark, text[end..].strip_prefix(mark)?))) {
        let group = group_at(after);
        let is_fraction = matches!(mark, "." | ",")
            && group.len() != 3
            && mark != last_mark
            && !after[group.len()..].starts_with(mark);
        if is_fraction || !(is_digits(group) || (is_iban && is_of_iban(group))) {
            break;
        }
        groups.push(group);
        (end, last_mark) = (end + mark.len() + group.len(), mark);
        if end - start > 3 * DIGITS_MAX {
            return None;
        }
    }
    let number = groups.concat().to_ascii_lowercase();
    let is_in_thousands = first.len() <= 3 && groups[1..].iter().all(|group| group.len() == 3);
    let is_long = (DIGITS_MIN..=DIGITS_MAX).contains(&number.len()) && (groups.len() > 2 || groups.last()?.len() >= 3);
    (groups.len() > 1 && (is_long || (is_in_thousands && number.len() <= DIGITS_MAX))).then_some((number, end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_are_joined_and_fractions_times_and_lists_are_not() {
        for (text, expected) in [
            ("pay GB29 NWBK 6016 1331 9268 19 now", "gb29nwbk60161331926819 60161331926819"),
            ("call +1 (415) 555-0132.", "14155550132 5550132"),
            ("1,234,567.89 or 1.234.567,89 or 12’500", "1234567 1234567 12500"),
            ("01.23.45.67.89", "0123456789"),
            ("12.50 at 10:30, 3, 4, 5 or 12345.67 v1.2.3", ""),
        ] {
            assert_eq!(Vec::from_iter(joined_in(text).into_iter().map(|it| it.0)).join(" "), expected, "{text}");
        }
    }
}
