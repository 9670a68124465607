//! Which faults in JSON strings have only one possible meaning?

use std::fmt::Write;

/// `json` with raw control characters escaped, and with U+FFFD for each half of a surrogate pair that stands alone,
/// as when a program cuts a text in the middle of an emoji. `None` if it has neither.
pub fn mended(json: &str) -> Option<String> {
    const ESCAPE_BYTES: usize = r"\u0000".len();
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut out = String::with_capacity(json.len());
    let mut in_string = false;
    let mut rest = json;
    while let Some(character) = rest.chars().next() {
        let mut length = character.len_utf8();
        match (character, unit(rest)) {
            (_, Some(0xd800..0xdc00)) if matches!(unit(&rest[ESCAPE_BYTES..]), Some(0xdc00..0xe000)) => {
                length = 2 * ESCAPE_BYTES;
                out.push_str(&rest[..length]);
            }
            (_, Some(0xd800..0xe000)) => {
                length = ESCAPE_BYTES;
                out.push_str("\\ufffd");
            }
            ('\\', _) => {
                length += rest[1..].chars().next().map_or(0, char::len_utf8);
                out.push_str(&rest[..length]);
            }
            (..' ', _) if in_string => write!(out, "\\u{:04x}", u32::from(character)).ok()?,
            _ => {
                in_string ^= character == '"';
                out.push(character);
            }
        }
        rest = &rest[length..];
    }
    (out != json).then_some(out)
}
