//! Does this line start a message, and with which stamp?
//!
//! The stamp is kept as written. Which field is the day is a question for the whole file: see `order`.

use jiff::civil::Time;

use crate::calendar::{DayPeriod, digit, is_direction_mark, letters};

/// Words that only join a date to a time, or follow a time, as `letters` gives them.
const FILLERS: [&str; 25] = [
    "", "à", "às", "alas", "ala", "ales", "at", "h", "hs", "kl", "klo", "o", "om", "pukul", "u", "uhr", "um", "v", "г",
    "гв", "р", "ч", "в", "น", "lúc",
];
const WORDS_BYTES_MAX: usize = 64;

/// How a header is set off. A file keeps to one: a header in another was pasted into a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Family {
    pub bracketed: bool,
    time_first: bool,
}

/// The finer points of a header's spelling, which tell a system line from a line of someone's timetable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spelling {
    pub separator: char,
    full_year: bool,
    pub seconds: bool,
    twelve_hour: bool,
    comma: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// The date's three numbers, from left to right.
    pub fields: [u32; 3],
    /// `None` if there is no such time, or a word beside it is unknown to us and might mean "evening".
    pub time: Option<Time>,
    /// The date is marked 年月日, or the time is in Japanese or Korean, so the year comes first.
    pub east_asian: bool,
}

#[derive(Debug)]
pub struct Header<'a> {
    pub stamp: Stamp,
    pub family: Family,
    pub spelling: Spelling,
    /// iOS puts U+200E before the header of a message that carries media.
    pub marked: bool,
    pub rest: &'a str,
}

struct Clock {
    numbers: [u32; 3],
    seconds: bool,
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn skip_marks(&mut self) {
        self.0 = self.0.trim_start_matches(is_direction_mark);
    }

    fn skip_blanks(&mut self) {
        self.0 = self.0.trim_start_matches(|character: char| character.is_whitespace() || is_direction_mark(character));
    }

    fn take(&mut self, wanted: &[char]) -> Option<char> {
        self.skip_marks();
        let found = self.0.chars().next().filter(|next| wanted.contains(next))?;
        self.0 = &self.0[found.len_utf8()..];
        Some(found)
    }

    /// A number of one of the given lengths.
    fn number(&mut self, lengths: &[usize]) -> Option<u32> {
        self.skip_marks();
        let (mut value, mut length, mut bytes) = (0, 0, 0);
        for (character, next) in self.0.chars().map_while(|character| Some((character, digit(character)?))).take(5) {
            (value, length, bytes) = (value * 10 + next, length + 1, bytes + character.len_utf8());
        }
        self.0 = &self.0[bytes..];
        lengths.contains(&length).then_some(value)
    }

    /// Everything up to the next digit or one of `ends`, if that comes soon.
    fn words(&mut self, ends: &[char]) -> Option<&'a str> {
        let mut near = self.0.char_indices().take_while(|(at, _)| *at <= WORDS_BYTES_MAX);
        let (end, _) = near.find(|(_, character)| ends.contains(character) || digit(*character).is_some())?;
        let (words, rest) = self.0.split_at(end);
        self.0 = rest;
        Some(words)
    }

    fn date(&mut self) -> Option<([u32; 3], char)> {
        let first = self.number(&[1, 2, 4])?;
        let separator = self.take(&['/', '.', '-', '年', '년'])?;
        self.skip_blanks();
        let second = self.number(&[1, 2])?;
        self.take(&[separator, '月', '월'])?;
        self.skip_blanks();
        let third = self.number(if first > 99 { &[1, 2] } else { &[1, 2, 4] })?;
        self.take(&['日', '일']);
        Some(([first, second, third], separator))
    }

    fn clock(&mut self) -> Option<Clock> {
        let hour = self.number(&[1, 2])?;
        match self.0.trim_start().strip_prefix('h') {
            Some(rest) => self.0 = rest.trim_start(),
            None => _ = self.take(&[':', '.', '：'])?,
        }
        let minute = self.number(&[2])?;
        let mut ahead = Cursor(self.0);
        let second = ahead.take(&[':', '.', '：']).and_then(|_| ahead.number(&[2]));
        if second.is_some() {
            self.0 = ahead.0;
        }
        Some(Clock { numbers: [hour, minute, second.unwrap_or(0)], seconds: second.is_some() })
    }

    /// Reads to the end of the header, and gives the words that stood before that end.
    fn close(&mut self, bracketed: bool, seconds: bool) -> Option<&'a str> {
        let start = self.0;
        let ends: &[char] = if bracketed { &[']'] } else { &['-', '–', ':'] };
        let closed = self.words(ends).zip(self.take(ends)).filter(|(words, end)| match end {
            ']' => true,
            ':' => seconds && !matches!(meaning(words), Meaning::Unknown),
            _ => words.ends_with(|last: char| last.is_whitespace() || is_direction_mark(last)),
        });
        let spaced = self.0.trim_start_matches(is_direction_mark).chars().next().is_none_or(char::is_whitespace);
        if let Some((words, _)) = closed.filter(|_| bracketed || spaced) {
            return Some(words);
        }
        // The oldest form has only a space between the seconds and the sender.
        let named = !bracketed && seconds && start.starts_with(' ') && start.contains(": ");
        let first_word = start.split_whitespace().next().filter(|_| named)?;
        let words = if matches!(letters(first_word).as_str(), "am" | "pm") { first_word } else { "" };
        self.0 = &start.trim_start()[words.len()..];
        Some(words)
    }
}

enum Meaning {
    Nothing,
    Period(DayPeriod),
    Unknown,
}

fn meaning(words: &str) -> Meaning {
    let words = letters(words);
    if FILLERS.contains(&words.as_str()) {
        return Meaning::Nothing;
    }
    let period = FILLERS.iter().find_map(|filler| DayPeriod::named(words.strip_prefix(filler)?));
    period.map_or(Meaning::Unknown, Meaning::Period)
}

pub fn parse(line: &str) -> Option<Header<'_>> {
    let mut cursor = Cursor(line);
    let bracketed = cursor.take(&['[']).is_some();
    let start = cursor.0;
    let dated = cursor.date();
    let ((fields, separator), clock, between, after);
    if let Some(date) = dated {
        (fields, separator) = date;
        between = cursor.words(&[])?;
        clock = cursor.clock()?;
    } else {
        cursor = Cursor(start);
        clock = cursor.clock()?;
        between = cursor.words(&[])?;
        (fields, separator) = cursor.date()?;
    }
    after = cursor.close(bracketed, clock.seconds)?;

    let [hour, minute, second] = clock.numbers;
    let (hour, twelve_hour) = match (meaning(between), meaning(after)) {
        (Meaning::Nothing, Meaning::Nothing) => (Some(hour), false),
        (Meaning::Period(period), Meaning::Nothing) | (Meaning::Nothing, Meaning::Period(period)) => {
            (period.hour(hour), true)
        }
        _ => (None, true),
    };
    // Each has two digits at most, so it fits.
    let time = hour.and_then(|hour| Time::new(hour as i8, minute as i8, second as i8, 0).ok());
    let korean = |character| matches!(character, '\u{AC00}'..='\u{D7A3}');
    let east_asian =
        !separator.is_ascii() || between.contains(korean) || between.contains(['午']) && between.contains(['前', '後']);
    let full_year = fields.iter().any(|field| *field > 99);
    Some(Header {
        stamp: Stamp { fields, time, east_asian },
        family: Family { bracketed, time_first: dated.is_none() },
        spelling: Spelling {
            separator,
            full_year,
            seconds: clock.seconds,
            twelve_hour,
            comma: between.contains([',', '،']),
        },
        marked: line.trim_start_matches('\u{FEFF}').starts_with('\u{200E}'),
        rest: cursor.0.trim_start_matches(|character: char| character.is_whitespace()),
    })
}
