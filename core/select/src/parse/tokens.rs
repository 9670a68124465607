//! How is a query cut into tokens?
//!
//! Other tools' operators are refused here. Taken as words they would quietly select something else.

use super::Mistake;

pub(super) const QUOTES: [char; 8] = ['"', '“', '”', '„', '«', '»', '「', '」'];
const DISTANCE_MAX: u32 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Open,
    Close,
    And,
    Or,
    Not,
    /// As `Not`, but it joins nothing.
    Minus,
    Near {
        within: u32,
        in_order: bool,
    },
    /// Its name, and the colon or comparison after it.
    Field(&'a str, &'a str),
    Bare(&'a str),
    /// Without its quotation marks.
    Quoted(&'a str),
    End,
}

/// What a value is read as. A name may hold any character, and so has no operators in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Words,
    /// Within the brackets of a field that takes names.
    Names,
    /// Straight after such a field.
    Name,
}

/// The token at or after byte `from`, where it begins, and where it ends.
pub(super) fn next(query: &str, from: usize, mode: Mode) -> Result<(Token<'_>, usize, usize), Mistake> {
    let rest = query[from..].trim_start();
    let at = query.len() - rest.len();
    let (token, length) = match rest.chars().next() {
        None => (Token::End, 0),
        Some('(') => (Token::Open, 1),
        Some(')') => (Token::Close, 1),
        Some(quote) if QUOTES.contains(&quote) => quoted(rest, quote, mode)
            .ok_or_else(|| Mistake::new(at, "this quotation mark is never closed", "close it, or leave it out"))?,
        Some(_) => bare(rest, mode).map_err(|(problem, help)| Mistake::new(at, problem, help))?,
    };
    Ok((token, at, at + length))
}

fn quoted(rest: &str, opening: char, mode: Mode) -> Option<(Token<'_>, usize)> {
    let inside = &rest[opening.len_utf8()..];
    let length = if opening == '"' && mode != Mode::Words {
        // Two quotation marks stand for one in the name.
        let mut end = inside.find('"')?;
        while inside[end + 1..].starts_with('"') {
            end += 2 + inside[end + 2..].find('"')?;
        }
        end
    } else {
        inside.find(QUOTES)?
    };
    let closing = inside[length..].chars().next()?;
    Some((Token::Quoted(&inside[..length]), opening.len_utf8() + length + closing.len_utf8()))
}

type Refusal = (&'static str, &'static str);

const PROXIMITY: &str = "write a W/5 b, a PRE/5 b or a NEAR(4) b; to look for it as a word, quote it";

fn bare(rest: &str, mode: Mode) -> Result<(Token<'_>, usize), Refusal> {
    let ends = |letter: char| letter.is_whitespace() || "()".contains(letter) || QUOTES.contains(&letter);
    let run = &rest[..rest.find(ends).unwrap_or(rest.len())];
    if mode == Mode::Name {
        return Ok((Token::Bare(run), run.len()));
    }
    if let Some(after) = rest.strip_prefix('-') {
        let excludes =
            after.starts_with(|next: char| next.is_alphabetic() || "(@".contains(next) || QUOTES.contains(&next));
        let unclear = ("this dash could be NOT or part of a word", "write NOT, or quote the word");
        return if excludes { Ok((Token::Minus, 1)) } else { Err(unclear) };
    }
    if rest.starts_with(['‐', '‑', '–', '—', '−']) {
        return Err(("this dash could be NOT or punctuation", "write NOT, or leave it out"));
    } else if mode == Mode::Words && rest.starts_with(['\'', '‘', '`']) {
        return Err(("single quotation marks make no phrase", "write double ones"));
    }
    if let Some((name, sign)) = field(run) {
        return Ok((Token::Field(name, sign), name.len() + sign.len()));
    }
    if let Some(found) = proximity(run, &rest[run.len()..])? {
        return Ok(found);
    }
    let token = match run {
        "AND" => Token::And,
        "OR" => Token::Or,
        "NOT" => Token::Not,
        "NEAR" | "ONEAR" | "AROUND" | "WITHIN" | "ADJ" => return Err(("this operator needs another form", PROXIMITY)),
        "BUT" | "XOR" | "NOR" | "EXCEPT" | "ANDNOT" => {
            return Err(("this operator is not known", "write AND, OR or NOT; to look for it as a word, quote it"));
        }
        _ if ["and", "or", "not"].iter().any(|operator| run.eq_ignore_ascii_case(operator)) => {
            return Err(("this could be an operator or a word", "write an operator in capitals, and quote a word"));
        }
        _ => Token::Bare(run),
    };
    Ok((token, run.len()))
}

pub(super) fn field(run: &str) -> Option<(&str, &str)> {
    let (name, after) = run.split_at(run.find(|letter: char| !letter.is_ascii_alphabetic() && letter != '_')?);
    let sign = [">=", "<=", ":", ">", "<", "="].into_iter().find(|sign| after.starts_with(sign))?;
    (!name.is_empty()).then_some((name, sign))
}

/// `after` is what follows the run. Gives the operator and its whole length.
pub(super) fn proximity<'a>(run: &str, after: &str) -> Result<Option<(Token<'a>, usize)>, Refusal> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let near = |digits: &str, more: u32, in_order: bool| {
        let within = digits.parse::<u32>().ok().map(|number| number.saturating_add(more));
        let within = within.filter(|within| (1..=DISTANCE_MAX).contains(within));
        within.map(|within| Token::Near { within, in_order }).ok_or(("a distance is from 1 to 10,000 words", PROXIMITY))
    };
    let upper = run.to_ascii_uppercase();
    let in_brackets = after.strip_prefix('(').and_then(|inside| inside.split_once(')')).map(|(inside, _)| inside);
    match (upper.split_once('/'), in_brackets) {
        (Some((kind @ ("W" | "PRE"), digits)), _) if is_number(digits) => {
            Ok(Some((near(digits, 0, kind == "PRE")?, run.len())))
        }
        (Some(("" | "W" | "PRE" | "NEAR" | "ADJ", rest)), _)
            if is_number(rest) || matches!(rest, "" | "S" | "P" | "N") =>
        {
            Err(("this operator is not known", PROXIMITY))
        }
        // It counts the words between.
        (None, Some(digits)) if matches!(&upper[..], "NEAR" | "ONEAR") && is_number(digits.trim()) => {
            Ok(Some((near(digits.trim(), 1, upper == "ONEAR")?, run.len() + digits.len() + 2)))
        }
        _ => Ok(None),
    }
}
