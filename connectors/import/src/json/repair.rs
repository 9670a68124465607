//! What did Telegram's exporter mean by its invalid JSON?
//!
//! It writes control characters as `\x0C`, and one version left `document_id` unquoted.

use std::fmt::Write;

const UNQUOTED_KEY: &str = "\"document_id\"";

pub(super) fn repaired(json: &str) -> String {
    let (mut rest, mut out) = (json, String::with_capacity(json.len()));
    while let Some((between, after)) = rest.split_once('"') {
        out.push_str(between);
        rest = copy_string(after, &mut out);
        if out.ends_with(UNQUOTED_KEY) {
            rest = quote_value(rest, &mut out);
        }
    }
    out + rest
}

/// Copies a string whose opening quote has been passed, and gives what follows it.
fn copy_string<'a>(rest: &'a str, out: &mut String) -> &'a str {
    out.push('"');
    let mut characters = rest.chars();
    while let Some(next) = characters.next() {
        out.push(next);
        match next {
            '"' => break,
            '\\' => match characters.next() {
                Some('x') => out.push_str("u00"),
                escaped => out.extend(escaped),
            },
            _ => {}
        }
    }
    characters.as_str()
}

/// Quotes the rest of the line after a key, unless it is a value already.
fn quote_value<'a>(rest: &'a str, out: &mut String) -> &'a str {
    let Some(value) = rest.strip_prefix(':').map(|value| value.trim_start_matches(' ')) else { return rest };
    if value.starts_with('"') {
        return rest;
    }
    let end = value.find(['\n', '}', '"']).unwrap_or(value.len());
    let bare = value[..end].trim_end().trim_end_matches(',');
    let _ = write!(out, ": {}", serde_json::Value::from(bare));
    &value[bare.len()..]
}
