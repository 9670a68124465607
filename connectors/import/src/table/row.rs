//! What record does a row stand for?

use std::borrow::Cow;

use annals_proto::{
    Conversation, Deletion, Micros, Original, OriginalFormat, Person, Reading, Record, TableRow, Version, Visibility,
};

use super::stamp::Stamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Id,
    Conversation,
    Author,
    SentAt,
    Text,
    ReplyTo,
    EditedAt,
    Deleted,
    Private,
}

impl Field {
    pub const ALL: [Self; 9] = {
        use Field::*;
        [Id, Conversation, Author, SentAt, Text, ReplyTo, EditedAt, Deleted, Private]
    };
    pub const REQUIRED: [Self; 5] = [Self::Id, Self::Conversation, Self::Author, Self::SentAt, Self::Text];

    pub fn name(self) -> &'static str {
        ["id", "conversation", "author", "sent_at", "text", "reply_to", "edited_at", "deleted", "private"]
            [self as usize]
    }

    /// Ignores letter case, spaces and punctuation: `Sent At`, `sentAt` and `SENT-AT` are one field.
    pub fn named(name: &str) -> Option<Self> {
        fn letters(name: &str) -> impl Iterator<Item = char> {
            name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
        }
        let exact = Self::ALL.into_iter().find(|field| field.name() == name);
        exact.or_else(|| Self::ALL.into_iter().find(|field| letters(field.name()).eq(letters(name))))
    }
}

/// Turns a time as written into an instant. The error completes a sentence about the field.
pub(super) type Clock<'c> = &'c mut dyn FnMut(Stamp) -> Result<(Micros, Reading), &'static str>;

#[derive(Default)]
pub(super) struct Row<'a> {
    /// By [`Field`].
    pub values: [Option<Cow<'a, str>>; Field::ALL.len()],
    /// The values of its other fields, a line for each.
    pub other_text: String,
    pub raw: &'a [u8],
    pub format: OriginalFormat,
}

impl Row<'_> {
    /// A truth value or a mark for nothing is no word of anyone's.
    pub fn add_other(&mut self, value: &str) {
        if value.contains(char::is_alphanumeric)
            && !["true", "false", "null"].iter().any(|it| value.eq_ignore_ascii_case(it))
        {
            self.other_text.extend([if self.other_text.is_empty() { "" } else { "\n" }, value.trim()]);
        }
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        [Field::SentAt, Field::EditedAt, Field::Deleted].into_iter().filter_map(|field| Stamp::parse(self.get(field)?))
    }

    /// `visibility` is the user's word for rows without `private`, which otherwise say nothing.
    pub fn into_record(mut self, visibility: Option<Visibility>, clock: Clock<'_>) -> Result<Record, String> {
        let text = self.values[Field::Text as usize].take();
        let id = self.require(Field::Id)?;
        let conversation = self.require(Field::Conversation)?;
        let author = self.require(Field::Author)?;
        let (sent_at, reading) = time(Field::SentAt, self.require(Field::SentAt)?, clock)?;
        let edited_at = self.get(Field::EditedAt).map(|value| time(Field::EditedAt, value, clock)).transpose()?;
        let visibility = match self.get(Field::Private).map(flag) {
            None => visibility.unwrap_or_default(),
            Some(Some(true)) => Visibility::Private,
            Some(Some(false)) => Visibility::Open,
            Some(None) => return Err("private is neither true nor false".into()),
        };
        let mut deletion = match self.get(Field::Deleted).map(|value| (flag(value), value)) {
            None | Some((Some(false), _)) => None,
            Some((Some(true), _)) => Some(Deletion::default()),
            Some((None, value)) => {
                let (at, _) =
                    time(Field::Deleted, value, clock).or(Err("deleted is neither true, false nor a time"))?;
                Some(Deletion { at: Some(at), ..Deletion::default() })
            }
        };

        let original = Some(Original { bytes: self.raw.to_vec(), format: self.format.into(), cuts: Vec::new() });
        let mut versions = Vec::new();
        match (text, &mut deletion) {
            (text, Some(deletion)) if text.as_deref().is_none_or(str::is_empty) => deletion.original = original,
            (None, _) => return Err("text is missing".into()),
            (Some(text), _) => {
                let edited_at = edited_at.map(|(at, _)| at);
                let (text, other_text) = (text.into_owned(), self.other_text.clone());
                versions = vec![Version { edited_at, text, other_text, original, ..Version::default() }];
            }
        }
        Ok(Record {
            key: key(conversation, id),
            origin_id: id.into(),
            parent: self.get(Field::ReplyTo).filter(|to| *to != id).map(|to| key(conversation, to)).unwrap_or_default(),
            conversation: Some(Conversation {
                key: conversation.into(),
                name: conversation.into(),
                visibility: visibility.into(),
                ..Conversation::default()
            }),
            author: Some(person(author)),
            sent_at: Some(sent_at),
            reading: reading.into(),
            versions,
            deletion,
            row: Some(TableRow::default()),
            ..Record::default()
        })
    }

    fn get(&self, field: Field) -> Option<&str> {
        let value = self.values[field as usize].as_deref()?;
        Some(value.trim_matches(|c: char| c.is_whitespace() || c.is_control())).filter(|value| !value.is_empty())
    }

    fn require(&self, field: Field) -> Result<&str, String> {
        self.get(field).ok_or_else(|| format!("{} is missing or empty", field.name()))
    }
}

fn time(field: Field, value: &str, clock: Clock<'_>) -> Result<(Micros, Reading), String> {
    let stamp = Stamp::parse(value).ok_or("is not a time such as 2026-03-14T21:05:07Z");
    stamp.and_then(clock).map_err(|fault| format!("{} {fault}", field.name()))
}

/// Both parts are free text, so any separator inside the first is doubled.
fn key(conversation: &str, id: &str) -> String {
    if conversation.contains('\n') {
        return [&conversation.replace('\n', "\n\n"), "\n", id].concat();
    }
    [conversation, "\n", id].concat()
}

fn person(author: &str) -> Person {
    let is_address = author.split_once('@').is_some_and(|(user, host)| {
        !user.is_empty() && host.contains('.') && !author.contains(|c: char| c.is_whitespace() || c == '<')
    });
    let address = if is_address { author.to_lowercase() } else { String::new() };
    let key = if is_address { address.clone() } else { author.into() };
    Person { name: key.clone(), key, address, key_is_a_name: !is_address, ..Person::default() }
}

/// Spreadsheets write TRUE and FALSE in their own language.
pub(super) fn flag(value: &str) -> Option<bool> {
    const YES: &str =
        "true t yes y 1 1.0 x on wahr ja vrai oui verdadero sí si vero waar verdadeiro sim sant prawda истина";
    const NO: &str = "false f no n 0 0.0 off falsch nein faux non falso onwaar nee não falskt fałsz ложь";
    match value {
        "true" => return Some(true),
        "false" => return Some(false),
        _ => {}
    }
    let value = value.to_lowercase();
    let is_among = |words: &str| words.split(' ').any(|word| word == value);
    is_among(YES).then_some(true).or(is_among(NO).then_some(false))
}
