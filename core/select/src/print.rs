//! How is a predicate written? As the query that parses back to it, with every AND and every instant spelt out.

use std::fmt::{self, Display, Formatter, Write};

use jiff::Timestamp;

use crate::{
    Condition, Feature, Field, Form, Pattern, Period, Phrase, Predicate, Role,
    words::{attaches, stands_alone},
};

impl Display for Predicate {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::All(parts) if parts.is_empty() => out.write_str("is:anything"),
            Self::All(parts) => joined(out, parts, " AND ", |out, part| match part {
                Self::Is(period @ Condition::Sent(_)) => period.fmt(out),
                other => operand(out, other),
            }),
            Self::Any(parts) => joined(out, parts, " OR ", operand),
            Self::Not(inner) => out.write_str("NOT ").and_then(|()| operand(out, inner)),
            Self::Is(condition) => condition.fmt(out),
        }
    }
}

impl Display for Condition {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Words(field, pattern) => words(out, *field, pattern),
            Self::Person(role, name) => named(out, role.name(), name),
            Self::In(name) => named(out, "in", name),
            Self::Mailbox(name) => named(out, "mailbox", name),
            Self::Source(name) => named(out, "source", name),
            Self::Label(name) => named(out, "label", name),
            Self::Tag(name) => named(out, "tag", name),
            Self::Matter(name) => named(out, "matter", name),
            Self::Import(id) => write!(out, "import:{id}"),
            Self::Ids(ids) if ids.len() == 1 => ids.iter().try_for_each(|id| write!(out, "id:{id}")),
            Self::Ids(ids) => {
                out.write_str("id:(")?;
                joined(out, ids, " OR ", |out, id| id.fmt(out))?;
                out.write_char(')')
            }
            Self::Sent(Period { since, until }) => {
                let ends = [(">=", since), ("<", until)].into_iter().filter_map(|(sign, end)| Some((sign, (*end)?)));
                joined(out, ends, " AND ", |out, (sign, end)| {
                    let last = if end < 0 { Timestamp::MIN } else { Timestamp::MAX };
                    write!(out, "sent{sign}{}", Timestamp::from_microsecond(end).unwrap_or(last))
                })
            }
            Self::Has(feature) => write!(out, "has:{}", feature.name()),
            Self::Unsearchable => out.write_str("is:unsearchable"),
        }
    }
}

impl Role {
    pub const ALL: [Self; 5] = [Self::From, Self::To, Self::Cc, Self::Bcc, Self::Involving];

    pub fn name(self) -> &'static str {
        match self {
            Self::From => "from",
            Self::To => "to",
            Self::Cc => "cc",
            Self::Bcc => "bcc",
            Self::Involving => "involving",
        }
    }
}

impl Feature {
    pub const ALL: [Self; 5] = [Self::Link, Self::Code, Self::File, Self::Image, Self::Reaction];

    pub fn name(self) -> &'static str {
        match self {
            Self::Link => "link",
            Self::Code => "code",
            Self::File => "file",
            Self::Image => "image",
            Self::Reaction => "reaction",
        }
    }

    /// What `has:` may be followed by.
    pub fn named(name: &str) -> Option<Self> {
        match name.to_lowercase().trim_end_matches('s') {
            "attachment" => Some(Self::File),
            name => Self::ALL.into_iter().find(|feature| feature.name() == name),
        }
    }
}

fn joined<T>(
    out: &mut Formatter<'_>,
    items: impl IntoIterator<Item = T>,
    between: &str,
    write: impl Fn(&mut Formatter<'_>, T) -> fmt::Result,
) -> fmt::Result {
    for (index, item) in items.into_iter().enumerate() {
        out.write_str(if index == 0 { "" } else { between })?;
        write(out, item)?;
    }
    Ok(())
}

fn operand(out: &mut Formatter<'_>, predicate: &Predicate) -> fmt::Result {
    let is_compound = match predicate {
        Predicate::All(parts) | Predicate::Any(parts) => !parts.is_empty(),
        Predicate::Is(Condition::Sent(period)) => period.since.is_some() && period.until.is_some(),
        Predicate::Is(Condition::Words(Field::Anywhere, Pattern::Near(_))) => true,
        Predicate::Not(_) | Predicate::Is(_) => false,
    };
    if is_compound { write!(out, "({predicate})") } else { predicate.fmt(out) }
}

fn named(out: &mut Formatter<'_>, field: &str, name: &str) -> fmt::Result {
    if name.chars().all(|letter| letter.is_alphanumeric() || "@#._-+/".contains(letter)) {
        write!(out, "{field}:{name}")
    } else {
        write!(out, "{field}:\"{}\"", name.replace('"', "\"\""))
    }
}

fn words(out: &mut Formatter<'_>, field: Field, pattern: &Pattern) -> fmt::Result {
    let prefix = match field {
        Field::Anywhere => "",
        Field::Subject => "subject:",
        Field::FileName => "filename:",
        Field::Original => "original:",
    };
    out.write_str(prefix)?;
    match pattern {
        Pattern::Phrase(only) => phrase(out, only),
        Pattern::Near(near) => bracketed(out, field != Field::Anywhere, |out| {
            let side = |out: &mut Formatter<'_>, phrases: &[Phrase]| {
                bracketed(out, phrases.len() > 1, |out| joined(out, phrases, " OR ", phrase))
            };
            side(out, &near.first)?;
            write!(out, " {}/{} ", if near.in_order { "PRE" } else { "W" }, near.within)?;
            side(out, &near.second)
        }),
    }
}

fn bracketed(out: &mut Formatter<'_>, is_so: bool, write: impl Fn(&mut Formatter<'_>) -> fmt::Result) -> fmt::Result {
    out.write_str(if is_so { "(" } else { "" })?;
    write(out)?;
    out.write_str(if is_so { ")" } else { "" })
}

fn phrase(out: &mut Formatter<'_>, phrase: &Phrase) -> fmt::Result {
    let mut text = String::new();
    for word in phrase {
        let runs_on = text.ends_with(stands_alone)
            && word.written().starts_with(|letter| stands_alone(letter) && !attaches(letter));
        text.push_str(if text.is_empty() || runs_on { "" } else { " " });
        text.push_str(word.written());
        text.push_str(match word.form() {
            Form::Exact => "",
            Form::Prefix => "*",
            Form::Inflected => "~",
        });
    }
    if phrase.len() > 1 || matches!(&text[..], "and" | "or" | "not") {
        write!(out, "\"{text}\"")
    } else {
        out.write_str(&text)
    }
}
