//! What does a query say?
//!
//! ```text
//! query   = operand (("AND" | "OR" | "NOT" | nothing) operand)*     AND and OR do not mix
//! operand = ("NOT" | "-") operand | term (("W/5" | "PRE/5" | "NEAR(4)") term)?
//! term    = [field] ("(" query ")" | word | "a phrase")
//! ```
//!
//! Tools disagree on what binds first and on whether `late fee` is a phrase, so whatever could be read in two ways is
//! refused. An error gives a column and never quotes the query, whose words may be the very thing to forget.

mod tokens;
mod values;

use annals_proto::Micros;
use foldhash::HashSet;
use tokens::{Mode, QUOTES, Token};
use values::{Takes, Value};

use crate::{Condition, Field, Near, Pattern, Phrase, Predicate, words::Words};

pub const QUERY_BYTES_MAX: usize = 64 << 10;
/// Words and other conditions, not counting repeats within one pair of brackets.
pub const TERMS_MAX: usize = 1000;
const DEPTH_MAX: usize = 32;
/// Printing and pinning names add brackets to what was typed.
const STORED_DEPTH_MAX: usize = 4 * DEPTH_MAX;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at column {column}, {problem}")]
pub struct QueryError {
    /// In characters, from 1.
    pub column: usize,
    pub problem: &'static str,
    pub help: &'static str,
}

struct Mistake {
    /// In bytes.
    at: usize,
    problem: &'static str,
    help: &'static str,
}

impl Mistake {
    fn new(at: usize, problem: &'static str, help: &'static str) -> Self {
        Self { at, problem, help }
    }

    fn in_query(self, query: &str) -> QueryError {
        let column = 1 + query[..query.floor_char_boundary(self.at)].chars().count();
        QueryError { column, problem: self.problem, help: self.help }
    }
}

impl Predicate {
    /// `now` says which day "today" is.
    pub fn parse(query: &str, now: Micros) -> Result<Self, QueryError> {
        within_limits(query, || Parser { query, at: 0, now, depth_left: DEPTH_MAX }.whole())
    }

    /// For what was printed and stored. Flags may have made it longer than a query can be.
    pub fn parse_stored(query: &str) -> Result<Self, QueryError> {
        Parser { query, at: 0, now: 0, depth_left: STORED_DEPTH_MAX }.whole().map_err(|mistake| mistake.in_query(query))
    }

    /// As [`Predicate::words`], for words that a user typed. It refuses what looks like a query, which would
    /// otherwise select far less than they meant.
    pub fn matching(text: &str) -> Result<Self, QueryError> {
        within_limits(text, || {
            let mut is_quoted = false;
            for (at, piece) in pieces(text) {
                let has_quote = piece.contains(QUOTES);
                let bare = piece.trim_matches(['(', ')', ',', ';']);
                if !is_quoted && !has_quote && matches!(bare, "AND" | "OR" | "NOT") {
                    return Err(Mistake::new(at, "an operator is not read as one here", QUOTE_IT));
                } else if !is_quoted && !has_quote && bare.ends_with('*') && Words::of(bare).next().is_some() {
                    return Err(Mistake::new(at, "a wildcard is not read as one here", QUOTE_IT));
                }
                is_quoted ^=
                    piece.matches(QUOTES).count() % 2 == 1 && (is_quoted || text[at + piece.len()..].contains(QUOTES));
            }
            Some(Self::words(text)).filter(|words| !words.is_everything()).ok_or(Mistake::new(
                0,
                "there is no word",
                "give letters or digits to look for",
            ))
        })
    }
}

const QUOTE_IT: &str = "to look for it as it stands, put it in double quotes";

/// Whether it has an operator in capitals, a wildcard or a known field, and so seems meant as a query.
pub fn uses_syntax(text: &str) -> bool {
    let outside_quotes = text.split(QUOTES).step_by(2);
    let has_operator = outside_quotes
        .flat_map(|text| text.split(|letter: char| letter.is_whitespace() || letter == ')'))
        .any(|piece| {
            let piece = piece.trim_start_matches(['(', '-']);
            let head = piece.split('(').next().unwrap_or_default();
            let is_capitals = !head.contains(char::is_lowercase);
            matches!(head, "AND" | "OR" | "NOT")
                || (matches!(head, "NEAR" | "ONEAR") && piece.contains('('))
                || (is_capitals && matches!(tokens::proximity(head, ""), Ok(Some(_))))
                || tokens::field(piece).is_some_and(|(name, sign)| Takes::of(name, sign, 0).is_ok())
        });
    let has_wildcard = text.match_indices(['*', '~']).any(|(at, _)| {
        text[..at].ends_with(char::is_alphanumeric) && !text[at + 1..].starts_with(char::is_alphanumeric)
    });
    has_operator || has_wildcard
}

/// What stands between spaces, and where.
fn pieces(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut end = 0;
    text.split_inclusive(char::is_whitespace).map(move |piece| {
        end += piece.len();
        (end - piece.len(), piece.trim_end())
    })
}

fn within_limits(text: &str, read: impl FnOnce() -> Result<Predicate, Mistake>) -> Result<Predicate, QueryError> {
    let too_long = |at, problem| Mistake::new(at, problem, "split it into several").in_query(text);
    if text.len() > QUERY_BYTES_MAX {
        return Err(too_long(QUERY_BYTES_MAX, "it passes the limit of 65,536 bytes"));
    }
    let predicate = read().map_err(|mistake| mistake.in_query(text))?;
    let terms = |(condition, _): (&Condition, bool)| match condition {
        Condition::Words(_, pattern) => pattern.phrases().map(Vec::len).sum(),
        _ => 1,
    };
    if predicate.conditions().into_iter().map(terms).sum::<usize>() > TERMS_MAX {
        return Err(too_long(text.len(), "it has passed the limit of 1,000 words and conditions"));
    }
    Ok(predicate)
}

struct Parser<'a> {
    query: &'a str,
    at: usize,
    now: Micros,
    depth_left: usize,
}

/// An operand, and what its neighbours need to know of how it was written.
struct Operand {
    predicate: Predicate,
    /// The field, if it is one value of one that may be repeated.
    repeatable: Option<Takes>,
    /// Whether it begins, and whether it ends, with a word that has neither quotes nor a field.
    bare_ends: [bool; 2],
    is_near: bool,
}

impl From<Predicate> for Operand {
    fn from(predicate: Predicate) -> Self {
        Self { predicate, repeatable: None, bare_ends: [false; 2], is_near: false }
    }
}

impl<'a> Parser<'a> {
    fn whole(mut self) -> Result<Predicate, Mistake> {
        let outermost = Takes::Words(Field::Anywhere);
        let predicate = self.query(outermost)?;
        match self.peek(outermost)? {
            (Token::End, ..) => Ok(predicate),
            (_, at, _) => Err(Mistake::new(at, "this bracket was never opened", "open it, or leave it out")),
        }
    }

    fn peek(&self, takes: Takes) -> Result<(Token<'a>, usize, usize), Mistake> {
        tokens::next(self.query, self.at, if matches!(takes, Takes::Words(_)) { Mode::Words } else { Mode::Names })
    }

    fn deeper<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Mistake>) -> Result<T, Mistake> {
        let too_deep = Mistake::new(self.at, "brackets and NOTs pass the limit of 32 levels", "use fewer");
        self.depth_left = self.depth_left.checked_sub(1).ok_or(too_deep)?;
        let result = read(self);
        self.depth_left += 1;
        result
    }

    /// Up to a closing bracket or the end.
    fn query(&mut self, takes: Takes) -> Result<Predicate, Mistake> {
        // Runs of operands with only spaces between them.
        let mut runs = vec![vec![self.operand(takes)?]];
        let mut is_or = None;
        loop {
            let (token, at, end) = self.peek(takes)?;
            if matches!(token, Token::End | Token::Close) {
                let parts = runs.into_iter().map(side_by_side);
                return Ok(if is_or == Some(true) { Predicate::any(parts) } else { Predicate::all(parts) });
            }
            if *is_or.get_or_insert(token == Token::Or) != (token == Token::Or) {
                let help =
                    "write (a AND b) OR c, or a AND (b OR c); a space and NOT count as AND, and a phrase needs quotes";
                return Err(Mistake::new(at, "AND and OR at one level need brackets", help));
            }
            if matches!(token, Token::And | Token::Or) {
                self.at = end;
                runs.push(Vec::new());
            }
            let (next, run) = (self.operand(takes)?, runs.last_mut().expect("there is always one"));
            if run.last().is_some_and(|last| last.bare_ends[1] && next.bare_ends[0] && (last.is_near || next.is_near)) {
                let help = "quote a phrase, or write AND between";
                return Err(Mistake::new(at, "words beside W/ or PRE/ could be a phrase or not", help));
            }
            run.push(next);
        }
    }

    fn operand(&mut self, takes: Takes) -> Result<Operand, Mistake> {
        let (token, first_at, end) = self.peek(takes)?;
        if matches!(token, Token::Not | Token::Minus) {
            self.at = end;
            let inner = self.deeper(|parser| parser.operand(takes))?;
            let bare_ends = [false, inner.bare_ends[1]];
            return Ok(Operand { predicate: inner.predicate.negated(), repeatable: None, bare_ends, ..inner });
        }
        let first = self.term(takes)?;
        let (Token::Near { within, in_order }, near_at, end) = self.peek(takes)? else { return Ok(first) };
        self.at = end;
        let second_at = self.peek(takes)?.1;
        let second = self.term(takes)?;
        let bare_ends = [first.bare_ends[0], second.bare_ends[1]];
        let (field, first) = side(&first.predicate, first_at)?;
        let (other_field, second) = side(&second.predicate, second_at)?;
        if field != other_field {
            return Err(Mistake::new(near_at, "the two sides are in different fields", "write subject:(a W/5 b)"));
        }
        if let (Token::Near { .. }, at, _) = self.peek(takes)? {
            return Err(Mistake::new(at, "distances cannot be chained", "write (a W/5 b) AND (b W/5 c)"));
        }
        let near = Condition::Words(field, Pattern::Near(Near { first, second, within, in_order }));
        Ok(Operand { predicate: near.into(), repeatable: None, bare_ends, is_near: true })
    }

    fn term(&mut self, takes: Takes) -> Result<Operand, Mistake> {
        let found @ (token, at, end) = self.peek(takes)?;
        let Token::Field(name, sign) = token else { return self.value(takes, found) };
        if takes != Takes::Words(Field::Anywhere) {
            return Err(Mistake::new(
                at,
                "a field cannot stand within another",
                "close the bracket first, or quote it",
            ));
        }
        let takes = Takes::of(name, sign, at)?;
        let found = match tokens::next(self.query, end, Mode::Name) {
            Ok((Token::Quoted(_), ..)) | Err(_) if matches!(takes, Takes::Words(_)) => {
                tokens::next(self.query, end, Mode::Words)
            }
            other => other,
        }?;
        if found.1 > end || matches!(found.0, Token::End | Token::Close) {
            return Err(Mistake::new(end, "the field has no value", "write it straight after, with no space"));
        }
        Ok(Operand { bare_ends: [false; 2], ..self.value(takes, found)? })
    }

    fn value(&mut self, takes: Takes, (token, at, end): (Token<'a>, usize, usize)) -> Result<Operand, Mistake> {
        self.at = end;
        let value = match token {
            Token::Bare(text) => Value { text, at, is_quoted: false },
            Token::Quoted(text) => Value { text, at: self.query.ceil_char_boundary(at + 1), is_quoted: true },
            Token::Open => {
                let inner = self.deeper(|parser| parser.query(takes))?;
                let (Token::Close, _, end) = self.peek(takes)? else {
                    return Err(Mistake::new(at, "this bracket is never closed", "close it, or leave it out"));
                };
                self.at = end;
                return Ok(inner.into());
            }
            _ => {
                let help = "an operator stands between words; to look for it as a word, quote it";
                return Err(Mistake::new(at, "a word, a phrase, a field or a bracket is missing", help));
            }
        };
        Ok(Operand {
            predicate: takes.read(&value, self.now)?,
            repeatable: takes.repeats_as_or().then_some(takes),
            bare_ends: [!value.is_quoted; 2],
            is_near: false,
        })
    }
}

/// All must hold, but `from:ada from:bo` allows either, as a repeated flag does.
fn side_by_side(run: Vec<Operand>) -> Predicate {
    let mut groups = Vec::<Vec<Predicate>>::new();
    let mut repeatable = Vec::<(Takes, usize)>::new();
    for operand in run {
        match repeatable.iter().find(|(takes, _)| Some(*takes) == operand.repeatable) {
            Some(&(_, group)) => groups[group].push(operand.predicate),
            None => {
                repeatable.extend(operand.repeatable.map(|takes| (takes, groups.len())));
                groups.push(vec![operand.predicate]);
            }
        }
    }
    Predicate::all(groups.into_iter().map(Predicate::any))
}

/// The phrases on one side of a distance.
fn side(predicate: &Predicate, at: usize) -> Result<(Field, Vec<Phrase>), Mistake> {
    let wrong = || {
        let help = "each side is a word, a phrase, a wildcard, or an OR of those in one field";
        Mistake::new(at, "a distance cannot be measured from this", help)
    };
    let (mut fields, mut phrases) = (HashSet::default(), Vec::new());
    for alternative in predicate.alternatives() {
        let Predicate::Is(Condition::Words(field, Pattern::Phrase(phrase))) = alternative else { return Err(wrong()) };
        fields.insert(*field);
        phrases.push(phrase.clone());
    }
    let [field] = Vec::from_iter(fields).try_into().map_err(|_| wrong())?;
    Ok((field, phrases))
}
