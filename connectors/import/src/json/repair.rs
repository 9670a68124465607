//! What did an exporter mean by this invalid JSON?
//!
//! Only known faults are mended: Telegram's `\x0C` escapes and unquoted `document_id`, raw control characters, damaged
//! UTF-8, and half an emoji left where a preview was cut short.

use std::fmt::Write;

const UNQUOTED_KEY: &str = "\"document_id\"";

pub(super) fn mended(bytes: &[u8]) -> String {
    let text = String::from_utf8_lossy(bytes);
    let (mut rest, mut out) = (&*text, String::with_capacity(text.len()));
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
fn copy_string<'a>(mut rest: &'a str, out: &mut String) -> &'a str {
    let hex = |text: &str, digits: usize| {
        u32::from_str_radix(text.get(..digits).filter(|text| !text.starts_with('+'))?, 16).ok()
    };
    let unit = |text: &str| hex(text.strip_prefix("\\u")?, 4);
    out.push('"');
    while let Some(next) = rest.chars().next() {
        let mut length = next.len_utf8();
        match (next, unit(rest)) {
            ('"', _) => {
                out.push('"');
                return &rest[1..];
            }
            (_, Some(0xD800..0xDC00)) if matches!(unit(&rest[6..]), Some(0xDC00..0xE000)) => {
                length = 12;
                out.push_str(&rest[..length]);
            }
            (_, Some(0xD800..0xE000)) => {
                length = 6;
                out.push(char::REPLACEMENT_CHARACTER);
            }
            ('\\', _) => match rest.strip_prefix("\\x").and_then(|digits| hex(digits, 2)) {
                Some(code) => {
                    length = 4;
                    let _ = write!(out, "\\u{code:04X}");
                }
                None => {
                    length += rest[1..].chars().next().map_or(0, char::len_utf8);
                    out.push_str(&rest[..length]);
                }
            },
            // A line end in a string means a lost quote, which is not ours to guess at.
            ('\0'..' ', _) if next != '\n' => _ = write!(out, "\\u{:04X}", u32::from(next)),
            _ => out.push(next),
        }
        rest = &rest[length..];
    }
    rest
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
