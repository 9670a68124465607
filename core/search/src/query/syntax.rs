//! How is a query cut into pieces? Nothing is an error: what is not an operator is text.

const OPERATORS: [(&str, Operator); 6] = [
    ("from:", Operator::From),
    ("in:", Operator::In),
    ("has:", Operator::Has),
    ("before:", Operator::Before),
    ("after:", Operator::After),
    ("on:", Operator::On),
];
const QUOTES: [char; 8] = ['"', '“', '”', '„', '«', '»', '「', '」'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    From,
    In,
    Has,
    Before,
    After,
    On,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Piece<'a> {
    pub is_negated: bool,
    pub operator: Option<Operator>,
    pub is_quoted: bool,
    pub value: &'a str,
    /// All of it, as it was typed.
    pub typed: &'a str,
}

pub(super) fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let start = Some(rest.trim_start()).filter(|start| !start.is_empty())?;
        // Neither `--force` nor `-5` is an exclusion.
        let negated =
            start.strip_prefix('-').filter(|after| after.starts_with(char::is_alphabetic) || after.starts_with(QUOTES));
        let body = negated.unwrap_or(start);
        let operator = OPERATORS
            .into_iter()
            .find(|(name, _)| body.get(..name.len()).is_some_and(|head| head.eq_ignore_ascii_case(name)));
        let body = &body[operator.map_or(0, |(name, _)| name.len())..];
        let quoted = body.strip_prefix(QUOTES).and_then(|inside| inside.split_once(QUOTES));
        let (value, after) =
            quoted.unwrap_or_else(|| body.split_at(body.find(char::is_whitespace).unwrap_or(body.len())));
        rest = after;
        Some(Piece {
            is_negated: negated.is_some(),
            operator: operator.map(|(_, operator)| operator),
            is_quoted: quoted.is_some(),
            value,
            typed: &start[..start.len() - after.len()],
        })
    })
}
