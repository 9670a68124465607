//! What does a word, a phrase or a field's value ask for?

use annals_proto::Micros;

use super::Mistake;
use crate::{Condition, Feature, Field, Form, Pattern, Period, Predicate, Role, Word, dates, words::Words};

const FIELDS: &str = "the fields are from, to, cc, bcc, involving, subject, filename, original, in, mailbox, source, \
    label, tag, matter, before, after, on, sent, has, is, id and import; to look for it as words, quote it";

/// What a field takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Takes {
    Words(Field),
    Person(Role),
    In,
    Mailbox,
    Source,
    Label,
    Tag,
    Matter,
    Import,
    Id,
    Date(Comparison),
    Has,
    Is,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Comparison {
    Before,
    NotAfter,
    On,
    NotBefore,
    After,
}

pub(super) struct Value<'a> {
    pub text: &'a str,
    /// In bytes of the query.
    pub at: usize,
    pub is_quoted: bool,
}

impl Takes {
    pub fn of(name: &str, sign: &str, at: usize) -> Result<Self, Mistake> {
        Ok(match (&name.to_ascii_lowercase()[..], sign) {
            ("subject", ":") => Self::Words(Field::Subject),
            ("filename", ":") => Self::Words(Field::FileName),
            ("original", ":") => Self::Words(Field::Original),
            ("in", ":") => Self::In,
            ("mailbox", ":") => Self::Mailbox,
            ("source", ":") => Self::Source,
            ("label", ":") => Self::Label,
            ("tag", ":") => Self::Tag,
            ("matter", ":") => Self::Matter,
            ("import", ":") => Self::Import,
            ("id", ":") => Self::Id,
            ("has", ":") => Self::Has,
            ("is", ":") => Self::Is,
            ("before", ":") | ("sent", "<") => Self::Date(Comparison::Before),
            ("sent", "<=") => Self::Date(Comparison::NotAfter),
            ("on", ":") | ("sent", ":" | "=") => Self::Date(Comparison::On),
            ("sent", ">=") => Self::Date(Comparison::NotBefore),
            ("after", ":") | ("sent", ">") => Self::Date(Comparison::After),
            (name, sign) => {
                let role = Role::ALL.into_iter().find(|role| role.name() == name && sign == ":");
                Self::Person(role.ok_or_else(|| Mistake::new(at, "there is no such field", FIELDS))?)
            }
        })
    }

    /// Whether giving the field twice, with only a space between, allows either value.
    pub fn repeats_as_or(self) -> bool {
        !matches!(self, Self::Words(_) | Self::Has | Self::Is | Self::Date(_)) || self == Self::Date(Comparison::On)
    }

    pub fn read(self, value: &Value<'_>, now: Micros) -> Result<Predicate, Mistake> {
        let wrong = |problem, help| Mistake::new(value.at, problem, help);
        let condition = match self {
            Self::Words(field) => Condition::Words(field, value.phrase()?),
            Self::Person(role) => Condition::Person(role, value.name()?),
            Self::In => Condition::In(value.name()?),
            Self::Mailbox => Condition::Mailbox(value.name()?),
            Self::Source => Condition::Source(value.name()?),
            Self::Label => Condition::Label(value.name()?),
            Self::Tag => Condition::Tag(value.name()?),
            Self::Matter => Condition::Matter(value.name()?),
            Self::Import => {
                Condition::Import(value.text.parse().map_err(|_| wrong("this is no import's id", "write it as i2"))?)
            }
            Self::Id => {
                let id = value.text.parse().map_err(|_| wrong("this is no message's id", "write it as m4821"))?;
                Condition::Ids([id].into())
            }
            Self::Date(comparison) => Condition::Sent(comparison.period(value.text, now).ok_or_else(|| {
                wrong("this is not a date or time", "write 2026, 2026-03, 2026-03-14 or 2026-03-14T21:05:07Z")
            })?),
            Self::Has => Condition::Has(
                Feature::named(value.text)
                    .ok_or_else(|| wrong("has: does not take this", "it takes link, code, file, image or reaction"))?,
            ),
            Self::Is => match &value.text.to_ascii_lowercase()[..] {
                "unsearchable" => Condition::Unsearchable,
                "anything" => return Ok(Predicate::EVERYTHING),
                _ => return Err(wrong("is: does not take this", "it takes unsearchable or anything")),
            },
        };
        Ok(condition.into())
    }
}

impl Comparison {
    fn period(self, text: &str, now: Micros) -> Option<Period> {
        let (first, last) = text.split_once("..").filter(|_| self == Self::On).unwrap_or((text, text));
        let (start, end) = (dates::stated(first, now)?.start, dates::stated(last, now)?.end);
        // What cannot be printed could not be stored.
        jiff::Timestamp::from_microsecond(end).ok()?;
        let (since, until) = match self {
            Self::Before => (None, Some(start)),
            Self::NotAfter => (None, Some(end)),
            Self::On => (Some(start), Some(end)),
            Self::NotBefore => (Some(start), None),
            Self::After => (Some(end), None),
        };
        (start < end).then_some(Period { since, until })
    }
}

impl Value<'_> {
    fn name(&self) -> Result<String, Mistake> {
        if self.text.trim().is_empty() {
            Err(Mistake::new(self.at, "the name is empty", "write it straight after the colon"))
        } else if self.is_quoted {
            Ok(self.text.replace("\"\"", "\""))
        } else if let Some(offset) = self.text.find(['*', '?', ',', ';', '|']) {
            let help =
                "give a whole name, an address or a domain such as @example.com; join several with OR, in brackets";
            Err(Mistake::new(self.at + offset, "a name takes no wildcard or list", help))
        } else {
            Ok(self.text.into())
        }
    }

    fn phrase(&self) -> Result<Pattern, Mistake> {
        let (mut words, mut plain) = (Words::of(self.text), String::new());
        let (mut phrase, mut done) = (Vec::new(), 0);
        while let Some(place) = words.next_into(&mut plain) {
            self.check_between(done, place.start)?;
            let after = &self.text[place.end..];
            let ends_word = after.get(1..).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
            let form = match after.bytes().next() {
                Some(b'*') if ends_word => Form::Prefix,
                Some(b'~') if ends_word => Form::Inflected,
                _ => Form::Exact,
            };
            done = place.end + usize::from(form != Form::Exact);
            phrase.push(Word::new(&self.text[place], &plain, form));
        }
        self.check_between(done, self.text.len())?;
        if phrase.is_empty() {
            let help = "only words can be looked for; the operators are AND, OR and NOT";
            return Err(Mistake::new(self.at, "this has no letter or digit", help));
        }
        Ok(Pattern::Phrase(phrase))
    }

    /// Refuses what stands between words and means something in other tools.
    fn check_between(&self, start: usize, end: usize) -> Result<(), Mistake> {
        for (offset, sign) in self.text[start..end].char_indices() {
            let is_last = start + offset + sign.len_utf8() == self.text.len();
            let (problem, help) = match sign {
                '*' => ("a wildcard can only end a word", "write word*, or each spelling with OR between"),
                _ if self.is_quoted => continue,
                '?' | '~' => {
                    ("only a final * or ~ varies a word", "write word* or word~; quote it if it is punctuation")
                }
                '!' if is_last => ("only a final * or ~ varies a word", "write word*; quote it if it is punctuation"),
                '%' if self.text[..start + offset].ends_with(char::is_alphabetic) => {
                    ("only a final * or ~ varies a word", "write word*; quote it if it is punctuation")
                }
                '|' | '{' | '}' => {
                    ("this is no operator", "write OR, and round brackets; quote it if it is punctuation")
                }
                ',' | ';' if is_last => ("this is no operator", "write AND or OR; quote it if it is punctuation"),
                _ => continue,
            };
            return Err(Mistake::new(self.at + start + offset, problem, help));
        }
        Ok(())
    }
}
