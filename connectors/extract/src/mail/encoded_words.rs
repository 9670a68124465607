//! What do a header's encoded words (RFC 2047) say?
//!
//! mail-parser decodes each by itself, and knows fewer charsets than [`text::decode`]. Senders part a character between
//! two words, so here each run of them is joined, decoded, and written again as one word in UTF-8.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use mail_parser::decoders::{base64::base64_decode, quoted_printable::quoted_printable_decode};

use crate::text;

struct Word<'a> {
    charset: &'a str,
    bytes: Vec<u8>,
}

pub(super) fn in_utf8(value: &str) -> Cow<'_, str> {
    let (mut joined, mut rest) = (String::new(), value);
    while let Some(start) = rest.find("=?") {
        let Some((mut run, mut after)) = word_at(&rest[start..]) else {
            joined.push_str(&rest[..start + 2]);
            rest = &rest[start + 2..];
            continue;
        };
        // Each word of ISO-2022 is whole, and its decoder refuses two escapes in a row.
        while let Some((next, later)) = word_at(after.trim_start())
            && next.charset.eq_ignore_ascii_case(run.charset)
            && !run.charset.contains("2022")
        {
            run.bytes.extend(next.bytes);
            after = later;
        }
        let decoded = BASE64_STANDARD.encode(&*text::decode(&run.bytes, Some(run.charset)).text);
        joined.extend([&rest[..start], "=?utf-8?B?", &decoded, "?="]);
        rest = after;
    }
    if joined.is_empty() { value.into() } else { (joined + rest).into() }
}

/// The word with which `text` begins, and what follows it.
fn word_at(text: &str) -> Option<(Word<'_>, &str)> {
    let mut fields = text.strip_prefix("=?")?.splitn(4, '?');
    let (charset, encoding, encoded) = (fields.next()?, fields.next()?, fields.next()?);
    let after = fields.next()?.strip_prefix('=')?;
    let bytes = match encoding {
        "B" | "b" => base64_decode(format!("{encoded}==").as_bytes())?,
        "Q" | "q" => quoted_printable_decode(encoded.replace('_', "=20").as_bytes())?,
        _ => return None,
    };
    // A language may follow the charset.
    Some((Word { charset: charset.split('*').next()?, bytes }, after))
}
