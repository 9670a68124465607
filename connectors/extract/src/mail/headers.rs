//! What do a mail's headers say, even when they break the rules?

use std::borrow::Cow;

use annals_proto::Person;
use mail_parser::{Message, MimeHeaders, parsers::MessageStream};

use super::encoded_words;
use crate::{format1, text};

/// The name of the header that begins `line`.
pub fn field_name(line: &[u8]) -> Option<&[u8]> {
    let length = line.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || b"-_.$".contains(&byte)).count();
    (length > 0 && matches!(line[length..], [b':', ..] | [b' ', b':', ..])).then(|| &line[..length])
}

/// Whether a header of this name suggests a mail.
pub fn is_of_mail(name: &[u8]) -> bool {
    const NAMES: &str = "from to cc subject date message-id received return-path delivered-to mime-version \
                         content-type in-reply-to references reply-to sender";
    NAMES.as_bytes().split(|&byte| byte == b' ').any(|known| name.eq_ignore_ascii_case(known))
}

#[derive(Clone, Copy)]
pub struct Headers<'a>(pub &'a Message<'a>);

impl<'a> Headers<'a> {
    /// Each value of a header as written, from the top. Bytes outside ASCII are taken to be in the body's charset.
    pub fn all(self, name: &'a str) -> impl Iterator<Item = Cow<'a, str>> {
        let headers = self.0.parts.first().map_or(&[][..], |part| &part.headers);
        headers.iter().filter(move |header| header.name().eq_ignore_ascii_case(name)).filter_map(move |header| {
            let value = self.0.raw_message.get(header.offset_start as usize..header.offset_end as usize)?;
            let label = || self.0.parts.iter().find_map(|part| part.content_type()?.attribute("charset"));
            Some(text::decode(value, if value.is_ascii() { None } else { label() }).text)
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
        format1::ids(self.0, name)
    }
}

/// Unfolded, with its encoded words decoded.
pub fn decode_words(value: &str) -> String {
    let line = for_the_parser(value);
    let text = MessageStream::new(line.as_bytes()).parse_unstructured().into_text().unwrap_or_default();
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn for_the_parser(value: &str) -> String {
    format!("{}\n", encoded_words::in_utf8(value.trim()))
}

pub fn people(value: &str) -> Vec<Person> {
    let line = for_the_parser(value);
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
pub fn person(name: &str, address: &str) -> Person {
    let name = name.trim_matches(['\'', '"', ' ']).to_owned();
    let address = address.trim_matches(['\'', '"', ' ', '<', '>']);
    let key = if address.is_empty() { &name } else { address }.to_lowercase();
    let is_address = key.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.contains(['@', ' ']));
    match is_address {
        true if name.eq_ignore_ascii_case(&key) => Person { address: key.clone(), key, ..Person::default() },
        true => Person { address: key.clone(), key, name, ..Person::default() },
        // An X.500 name or a garbled address has its organisation in it. A bare user's name does not.
        false => {
            let key_is_a_name = !key.contains(['@', '=']);
            Person {
                key,
                name: if name.is_empty() { address.into() } else { name },
                key_is_a_name,
                ..Person::default()
            }
        }
    }
}

/// Notes and web archives can begin with a line or two like a mail's, so one such header is not enough.
pub fn begins_with_headers(text: &[u8]) -> bool {
    const TELLING: [&[u8]; 4] = [b"from", b"received", b"message-id", b"return-path"];
    let (mut known, mut telling, mut stray) = (0, false, 0);
    for (index, line) in text.split(|&byte| byte == b'\n').enumerate() {
        match field_name(line) {
            Some(name) => {
                known += usize::from(is_of_mail(name));
                telling |= TELLING.iter().any(|telling| name.eq_ignore_ascii_case(telling));
            }
            None if index == 0 => return false,
            None if line.trim_ascii().is_empty() => break,
            None => stray += usize::from(!line[0].is_ascii_whitespace()),
        }
    }
    known >= if telling { 2 } else { 3 } && stray < known
}
