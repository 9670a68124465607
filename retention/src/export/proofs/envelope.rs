//! Does a mail's payload name anyone whom its headers do not?
//!
//! It does where a journal report or a mailbox told us of a blind copy. The payload has only their id, but other items
//! of an export say whose that is.

use std::collections::hash_map::Entry;

use annals_archive::Reader;
use annals_proto::{PersonId, RecipientRole};
use foldhash::HashMap;
use mail_parser::MessageParser;

use super::payload::Opened;
use crate::export::Result;

/// What each person could be written as in a header, in lower case.
#[derive(Default)]
pub(super) struct Spellings(HashMap<u64, Vec<String>>);

impl Spellings {
    pub fn headers_name_everyone(&mut self, reader: &Reader, mail: &Opened) -> Result<bool> {
        // These roles come from the headers of those names, and from nowhere else.
        let open_roles = RecipientRole::To as u8 | RecipientRole::Cc as u8;
        let blind = mail.envelope.recipients_with_roles().filter(|(_, roles)| roles & open_roles == 0);
        let blind = Vec::from_iter(blind.map(|(id, _)| id));
        Ok(self.are_named(reader, &blind, mail.original(), &["to", "cc"])?
            && self.are_named(reader, &mail.envelope.senders, mail.original(), &["from", "sender"])?)
    }

    fn are_named(&mut self, reader: &Reader, people: &[u64], mail: &[u8], endings: &[&str]) -> Result<bool> {
        if people.is_empty() {
            return Ok(true);
        }
        let values = header_values(mail, endings);
        for &id in people {
            if !self.of(reader, id)?.iter().any(|spelling| stands_in(&values, spelling)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn of(&mut self, reader: &Reader, id: u64) -> Result<&[String]> {
        Ok(match self.0.entry(id) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let person = reader.person(PersonId(id))?;
                let known = person.map(|it| if it.addresses.is_empty() { it.names } else { it.addresses });
                place.insert(known.iter().flatten().map(|spelling| spelling.to_lowercase()).collect())
            }
        })
    }
}

/// Of the headers whose names end so, such as `Bcc` and `Delivered-To`, in lower case.
fn header_values(mail: &[u8], endings: &[&str]) -> String {
    let Some(parsed) = MessageParser::new().parse_headers(mail) else { return String::new() };
    let mut values = String::new();
    for header in parsed.headers() {
        let name = header.name().to_ascii_lowercase();
        if endings.iter().any(|ending| name.ends_with(ending)) && !name.ends_with("reply-to") {
            let raw = mail.get(header.offset_start() as usize..header.offset_end() as usize).unwrap_or_default();
            values.extend([&String::from_utf8_lossy(raw).to_lowercase(), "\n"]);
        }
    }
    values
}

/// And not as a part of a longer address.
fn stands_in(values: &str, spelling: &str) -> bool {
    let continues = |letter: char| letter.is_alphanumeric() || "._-+@".contains(letter);
    values
        .match_indices(spelling)
        .any(|(at, _)| !values[..at].ends_with(continues) && !values[at + spelling.len()..].starts_with(continues))
}
