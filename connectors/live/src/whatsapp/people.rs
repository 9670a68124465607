//! Who is one person under a phone number and a user id?
//!
//! A delivery may name someone by either or by both, so the next may have only the other. Where it has both, they go
//! by the user id, which is stated to have that number, and the chats under the two are stated to be one. The archive
//! takes that from a number's first holder only. The source itself remembers no number.

use std::collections::{BTreeMap, BTreeSet};

use annals_import::json::Loose;
use annals_proto::{Person, Succession, item::Subject};

/// The fields that name one person in both ways.
const PAIRS: [(&str, &str); 6] = [
    ("from", "from_user_id"),
    ("to", "to_user_id"),
    ("wa_id", "user_id"),
    ("phone_number", "user_id"),
    ("recipient_id", "recipient_user_id"),
    ("recipient_participant_id", "recipient_participant_user_id"),
];

/// Where Meta itself names people. What a sender wrote is not among these.
const PLACES: [&str; 10] = [
    "contacts",
    "messages",
    "messages.system",
    "message_echoes",
    "statuses",
    "history.threads.context",
    "history.threads.messages",
    "groups.added_participants",
    "groups.removed_participants",
    "state_sync.contact",
];

/// A phone number in E.164 form, as in exports, or a user id as it is.
pub(super) fn user_key(id: &str) -> String {
    if id.chars().all(|c| c.is_ascii_digit() || "+-() ".contains(c)) {
        ['+'].into_iter().chain(id.chars().filter(char::is_ascii_digit)).collect()
    } else {
        id.into()
    }
}

/// The key of whoever `holder` names, by user id if it can.
pub(super) fn party(holder: Loose<'_>, number: &str, user_id: &str) -> Option<String> {
    holder.get(user_id).id().or(holder.get(number).id()).map(|id| user_key(&id))
}

fn person(key: String) -> Person {
    let is_number = key.starts_with('+');
    Person {
        address: if is_number { key.clone() } else { String::new() },
        address_verified: is_number,
        key,
        ..Person::default()
    }
}

/// If the message has both their number and their user id.
pub(super) fn sender_with_both(message: Loose<'_>) -> Option<Person> {
    let (user_id, number) = pairs(message).next().filter(|_| !message.get("to").has_content())?;
    Some(Person { key: user_id, ..person(number) })
}

/// The numbers that one change gives, by user id.
pub(super) struct Numbers(BTreeMap<String, String>);

impl Numbers {
    pub fn of(value: Loose<'_>) -> Self {
        Self(numbers(value))
    }

    /// Whoever has this number or user id, with both if both are known.
    pub fn person(&self, key: &str) -> Person {
        match self.0.get_key_value(key).or_else(|| self.0.iter().find(|(_, number)| *number == key)) {
            Some((user_id, number)) => Person { key: user_id.clone(), ..person(number.clone()) },
            None => person(key.into()),
        }
    }

    /// What must be stored before the records of the change's `value`, which are in the conversations `chats`.
    pub fn ties(&self, value: Loose<'_>, number_id: &str, mut chats: BTreeSet<String>) -> Vec<Subject> {
        let chat = |peer: &str| format!("{number_id}/{peer}");
        let recipients = value.get("statuses").list().filter_map(|it| party(it, "recipient_id", "recipient_user_id"));
        chats.extend(recipients.map(|peer| chat(&peer)));
        let mut ties = Vec::new();
        for (user_id, number) in &self.0 {
            let (former, key) = (chat(number), chat(user_id));
            ties.push(Subject::Person(self.person(user_id)));
            if chats.contains(&former) || chats.contains(&key) {
                ties.push(Subject::Succession(Succession { former, key }));
            }
        }
        ties
    }
}

fn numbers(value: Loose<'_>) -> BTreeMap<String, String> {
    let mut numbers = BTreeMap::new();
    for place in PLACES {
        let holders =
            place.split('.').fold(vec![value], |outer, key| outer.iter().flat_map(|it| it.get(key).list()).collect());
        numbers.extend(holders.into_iter().flat_map(pairs));
    }
    numbers
}

/// Each user id in `holder`, with the number beside it.
fn pairs(holder: Loose<'_>) -> impl Iterator<Item = (String, String)> {
    let key = move |field| holder.get(field).id().map(|id| user_key(&id));
    let pairs = PAIRS.into_iter().filter_map(move |(number, user_id)| key(user_id).zip(key(number)));
    pairs.filter(|(user_id, number)| number.starts_with('+') && !user_id.starts_with('+'))
}
