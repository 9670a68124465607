//! Whom was this copy of a mail sent to, and how?
//!
//! To, Cc and Bcc say so themselves. Whoever else it was delivered or resent to got it without the others seeing, which
//! is what a blind copy is.

use std::collections::{HashMap, HashSet};

use annals_proto::{Person, RecipientRole, Record};

use super::headers::Headers;

const NAMING: [(&str, RecipientRole); 3] =
    [("To", RecipientRole::To), ("Cc", RecipientRole::Cc), ("Bcc", RecipientRole::Bcc)];
/// What servers write of the envelope, and mail programs when they pass a mail on unchanged.
const DELIVERING: [&str; 9] = [
    "Delivered-To",
    "X-Delivered-To",
    "X-Original-To",
    "Envelope-To",
    "X-Envelope-To",
    "Apparently-To",
    "Resent-To",
    "Resent-Cc",
    "Resent-Bcc",
];

pub(super) fn add_from_headers(record: &mut Record, headers: Headers<'_>) {
    let mut places = HashMap::new();
    for (name, role) in NAMING {
        for person in headers.people(name) {
            let place = *places.entry(person.key.clone()).or_insert(record.recipients.len());
            if place == record.recipients.len() {
                record.recipients.push(person);
                record.roles.push(0);
            }
            record.roles[place] |= role as u8;
        }
    }
    // Without an address it is a local account or a remark, such as "mailing list".
    let delivered = DELIVERING.iter().flat_map(|name| headers.people(name));
    add_delivered(record, delivered.filter(|person| !person.address.is_empty()).collect());
}

/// Adds those of `people` whom the record does not name yet, as blind copies.
pub(super) fn add_delivered(record: &mut Record, mut people: Vec<Person>) {
    if people.is_empty() {
        return;
    }
    let mut named: HashSet<_> = record.recipients.iter().map(|person| person.key.clone()).collect();
    people.retain(|person| named.insert(person.key.clone()));
    record.recipients.append(&mut people);
    record.roles.resize(record.recipients.len(), RecipientRole::Bcc as u8);
}
