//! How is a text cut into pieces? Nothing is an error: what is not an operator is text.

use annals_select::uses_syntax;

const QUOTES: [char; 8] = ['"', '“', '”', '„', '«', '»', '「', '」'];

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Piece<'a> {
    pub is_negated: bool,
    /// It begins with a field of the query language, such as `from:`.
    pub has_field: bool,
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
        let field = field_at_start(body);
        let body = &body[field.len()..];
        let quoted = body.strip_prefix(QUOTES).and_then(|inside| inside.split_once(QUOTES));
        let (value, after) =
            quoted.unwrap_or_else(|| body.split_at(body.find(char::is_whitespace).unwrap_or(body.len())));
        rest = after;
        Some(Piece {
            is_negated: negated.is_some(),
            has_field: !field.is_empty(),
            is_quoted: quoted.is_some(),
            value,
            typed: &start[..start.len() - after.len()],
        })
    })
}

/// With its colon or comparison. Empty if there is none.
fn field_at_start(text: &str) -> &str {
    let after_name = text.trim_start_matches(|letter: char| letter.is_ascii_alphabetic());
    let value = after_name.trim_start_matches([':', '<', '>', '=']);
    let field = &text[..text.len() - value.len()];
    if value.len() < after_name.len() && uses_syntax(field) { field } else { "" }
}
