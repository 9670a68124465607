//! What did format 1 read of a mail's headers?

use std::borrow::Cow;

use mail_parser::{Message, MimeHeaders, parsers::MessageStream};

use super::charset;

/// Each value of a header, from the top.
pub(super) fn all<'a>(message: &'a Message<'_>, name: &'a str) -> impl Iterator<Item = Cow<'a, str>> {
    let headers = message.parts.iter().take(1).flat_map(|part| &part.headers);
    let places =
        headers.filter(move |it| it.name().eq_ignore_ascii_case(name)).map(|it| (it.offset_start, it.offset_end));
    places.filter_map(|(start, end)| message.raw_message.get(start as usize..end as usize)).map(|value| {
        match str::from_utf8(value) {
            Ok(text) if !text.contains('\x1b') => text.into(),
            _ => charset::decode(value, first_charset(message)),
        }
    })
}

pub(super) fn first_charset<'a>(message: &'a Message<'_>) -> Option<&'a str> {
    message.parts.iter().find_map(|part| part.content_type()?.attribute("charset"))
}

pub(super) fn text(message: &Message<'_>, name: &str) -> String {
    all(message, name).next().map(|value| decode_words(&value)).unwrap_or_default()
}

/// The ids in a header such as `References`, without their brackets or any stray text around them.
pub fn ids(message: &Message<'_>, name: &str) -> Vec<String> {
    let Some(value) = all(message, name).next() else { return Vec::new() };
    let value = if value.trim_start().starts_with("=?") { decode_words(&value).into() } else { value };
    if !value.contains('<') {
        let mut words = value.split_whitespace();
        return words.next().filter(|_| words.next().is_none()).map(str::to_owned).into_iter().collect();
    }
    let bracketed = value.split('<').skip(1).filter_map(|rest| rest.split('>').next());
    bracketed.map(|id| id.split_whitespace().collect::<String>()).filter(|id| !id.is_empty()).collect()
}

/// The key of each person whom a header names: the address, or failing that the name.
pub(super) fn keys(value: &str) -> Vec<String> {
    let line = terminated(value);
    let parsed = MessageStream::new(line.as_bytes()).parse_address();
    // Each with whether it may be the surname in "Park, Ada <ada@example.com>".
    let mut keys = Vec::<(String, bool)>::new();
    for entry in parsed.as_address().into_iter().flat_map(|addresses| addresses.iter()) {
        let name = mend(entry.name().unwrap_or_default().trim_matches(['\'', '"', ' ']));
        let address = entry.address().unwrap_or_default().trim_matches(['\'', '"', ' ', '<', '>']);
        let key = if address.is_empty() { &name } else { address }.to_lowercase();
        let is_address = key.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.contains(['@', ' ']));
        if is_address && !name.is_empty() && !name.eq_ignore_ascii_case(&key) {
            keys.pop_if(|(_, may_be_surname)| *may_be_surname);
        }
        let shown = if name.is_empty() { address } else { &name };
        if !key.is_empty() {
            keys.push((key, !is_address && !shown.contains(' ')));
        }
    }
    keys.into_iter().map(|(key, _)| key).collect()
}

fn decode_words(value: &str) -> String {
    let line = terminated(value);
    let text = MessageStream::new(line.as_bytes()).parse_unstructured().into_text().unwrap_or_default();
    mend(&text).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The value as mail-parser wants it. Encoded words that claim to be UTF-8 and are not, or that part a character
/// between them, are relabelled as Latin-1; [`mend`] then restores what was UTF-8 after all.
fn terminated(value: &str) -> String {
    let line = format!("{}\n", value.trim());
    let is_garbled = || {
        let decoded = MessageStream::new(line.as_bytes()).parse_unstructured();
        decoded.as_text().is_some_and(|text| text.contains(char::REPLACEMENT_CHARACTER))
    };
    if !line.contains("=?") || !is_garbled() {
        return line;
    }
    ["=?utf-8?", "=?UTF-8?", "=?us-ascii?", "=?US-ASCII?"]
        .iter()
        .fold(line, |line, label| line.replace(label, "=?iso-8859-1?"))
}

/// Undoes the reading of UTF-8 as Latin-1, which follows from a wrong label on an encoded word.
fn mend(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let latin1: Option<Vec<u8>> = text.chars().map(|c| u8::try_from(c).ok()).collect();
    let bytes = latin1.or_else(|| match encoding_rs::WINDOWS_1252.encode(text) {
        (bytes, _, false) => Some(bytes.into_owned()),
        _ => None,
    });
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).map_or(text.into(), Cow::Owned)
}
