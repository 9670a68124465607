//! What do a mail's headers say, even when they break the rules?

use std::borrow::Cow;

use annals_proto::Person;
use mail_parser::{Message, MimeHeaders, parsers::MessageStream};

use crate::charset;

/// The name of the header that begins `line`.
pub(super) fn field_name(line: &[u8]) -> Option<&[u8]> {
    let length = line.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || b"-_.$".contains(&byte)).count();
    (length > 0 && matches!(line[length..], [b':', ..] | [b' ', b':', ..])).then(|| &line[..length])
}

/// Whether a header of this name suggests a mail.
pub(super) fn is_of_mail(name: &[u8]) -> bool {
    const NAMES: &str = "from to cc subject date message-id received return-path delivered-to mime-version \
                         content-type in-reply-to references reply-to sender";
    NAMES.as_bytes().split(|&byte| byte == b' ').any(|known| name.eq_ignore_ascii_case(known))
}

#[derive(Clone, Copy)]
pub(super) struct Headers<'a>(pub &'a Message<'a>);

impl<'a> Headers<'a> {
    /// Each value of a header as written, from the top. Bytes outside ASCII are taken to be in the body's charset.
    pub fn all(self, name: &'a str) -> impl Iterator<Item = Cow<'a, str>> {
        let headers = self.0.parts.first().map_or(&[][..], |part| &part.headers);
        headers.iter().filter(move |header| header.name().eq_ignore_ascii_case(name)).filter_map(move |header| {
            let value = self.0.raw_message.get(header.offset_start as usize..header.offset_end as usize)?;
            Some(str::from_utf8(value).ok().filter(|text| !text.contains('\x1b')).map_or_else(
                || charset::decode(value, self.0.parts.iter().find_map(|it| it.content_type()?.attribute("charset"))),
                Cow::Borrowed,
            ))
        })
    }

    pub fn raw(self, name: &'a str) -> Option<Cow<'a, str>> {
        self.all(name).next()
    }

    /// Unfolded and decoded, or empty.
    pub fn text(self, name: &'a str) -> String {
        self.raw(name).map(|value| decode_words(&value)).unwrap_or_default()
    }

    pub fn people(self, name: &'a str) -> Vec<Person> {
        self.all(name).flat_map(|value| people(&value)).collect()
    }

    /// The message ids in a header, without their brackets or any stray text around them.
    pub fn ids(self, name: &'a str) -> Vec<String> {
        let Some(value) = self.raw(name) else { return Vec::new() };
        let value = if value.trim_start().starts_with("=?") { decode_words(&value).into() } else { value };
        if !value.contains('<') {
            let mut words = value.split_whitespace();
            return words.next().filter(|_| words.next().is_none()).map(str::to_owned).into_iter().collect();
        }
        let bracketed = value.split('<').skip(1).filter_map(|rest| rest.split('>').next());
        bracketed.map(|id| id.split_whitespace().collect::<String>()).filter(|id| !id.is_empty()).collect()
    }
}

pub(super) fn decode_words(value: &str) -> String {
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

pub(super) fn people(value: &str) -> Vec<Person> {
    let line = terminated(value);
    let parsed = MessageStream::new(line.as_bytes()).parse_address();
    let Some(addresses) = parsed.as_address() else { return Vec::new() };
    let mut people: Vec<Person> = Vec::new();
    for address in addresses.iter() {
        let mut next = person(address.name().unwrap_or_default(), address.address().unwrap_or_default());
        // "Park, Ada <ada@example.com>" without its quotes is one person.
        if !next.name.is_empty()
            && !next.address.is_empty()
            && let Some(surname) = people.pop_if(|last| last.address.is_empty() && !last.name.contains(' '))
        {
            next.name = format!("{}, {}", surname.name, next.name);
        }
        people.extend(Some(next).filter(|person| !person.key.is_empty()));
    }
    people
}

/// `address` may be empty, or something else that names a mailbox, such as an X.500 name.
pub(super) fn person(name: &str, address: &str) -> Person {
    let name = mend(name.trim_matches(['\'', '"', ' '])).into_owned();
    let address = address.trim_matches(['\'', '"', ' ', '<', '>']);
    let key = if address.is_empty() { &name } else { address }.to_lowercase();
    let is_address = key.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.contains(['@', ' ']));
    match is_address {
        true if name.eq_ignore_ascii_case(&key) => Person { address: key.clone(), key, ..Person::default() },
        true => Person { address: key.clone(), key, name, ..Person::default() },
        false => Person { key, name: if name.is_empty() { address.into() } else { name }, ..Person::default() },
    }
}

/// A subject taken apart: `Re: [ops] Fwd: Budget`.
#[derive(Default)]
pub(super) struct Subject<'a> {
    pub topic: &'a str,
    /// The first tag in brackets.
    pub tag: Option<&'a str>,
    pub answers: bool,
    /// Its first prefix is that of a forward.
    pub forwards: bool,
}

impl<'a> Subject<'a> {
    pub fn of(subject: &'a str) -> Self {
        const ANSWERS: &str = "re aw sv vs antw odp res r rif ynt vá απ отв 回复 回覆 答复 返信 회신";
        const FORWARDS: &str = "fwd fw wg tr rv enc i vb vl doorst pd ilt пересл 转发 轉寄 転送 전달";
        let mut parts = Self { topic: subject.trim(), ..Self::default() };
        loop {
            if let Some((tag, rest)) = parts.topic.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                parts.tag.get_or_insert(tag);
                parts.topic = rest.trim_start();
                continue;
            }
            let Some((prefix, rest)) = parts.topic.split_once([':', '：']) else { return parts };
            let prefix = prefix.split(['[', '(', '^']).next().unwrap_or_default().trim().to_lowercase();
            if ANSWERS.split(' ').any(|known| known == prefix) {
                parts.answers = true;
            } else if FORWARDS.split(' ').any(|known| known == prefix) {
                parts.forwards |= !parts.answers;
            } else {
                return parts;
            }
            parts.topic = rest.trim_start();
        }
    }
}
