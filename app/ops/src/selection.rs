//! Which messages does the user mean? Flags and a query come to one predicate.

use annals_archive::{Access, ConversationInfo, PersonInfo, Purpose, Reader};
use annals_proto::{ConversationId, MessageId, Micros, PersonId, SourceId};
use annals_select::names::is_address;
use annals_select::{Condition, Period, Predicate, QueryError, Role};
use serde::{Deserialize, Serialize};

use crate::{Actor, Failure, Result, Right, timestamp};

/// Of one list, in the audit trail.
const DESCRIBED_MAX: usize = 20;

/// A message must meet every field that is set, and any one value of a list.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    pub ids: Vec<MessageId>,
    /// A source's name, or a channel's.
    pub sources: Vec<String>,
    pub imports: Vec<SourceId>,
    /// By id or name.
    pub conversations: Vec<String>,
    /// Authors, by id, name or address.
    pub people: Vec<String>,
    /// Authors, recipients, and those whose mailbox or closed conversation it is in.
    pub involving: Vec<String>,
    /// A date, which is a day in UTC, or a time. Both ends are included.
    pub since: Option<String>,
    pub until: Option<String>,
    /// Words that must all occur.
    pub matching: Option<String>,
    /// In the query language.
    #[serde(rename = "where")]
    pub query: Option<String>,
    /// The name of a matter that it is in. A `tag:` is then one of this matter's.
    pub matter: Option<String>,
}

impl Selection {
    /// With its names looked up. Anything but a read refuses an empty selection.
    pub fn resolve(&self, reader: &Reader, actor: &Actor, purpose: Purpose) -> Result<Predicate> {
        if matches!(purpose, Purpose::Protect | Purpose::Change) && *self == Self::default() {
            let help = "name message ids, or use --where, --source, --import, --conversation, --person, --involving, --since, --until, --matching or --matter";
            return Err(Failure::usage("nothing is selected", help));
        }
        let words = if purpose == Purpose::Protect { self.words()?.inflected() } else { self.words()? };
        let (known, in_query) = (knowledge_of(actor), if purpose == Purpose::Read { Purpose::Query } else { purpose });
        let flags = reader.resolve(&self.flags()?, purpose, &known)?;
        Ok(Predicate::all([flags, words, reader.resolve(&self.parsed_query()?, in_query, &known)?]))
    }

    /// For a selection that is stored, and must go on meaning the same when every matter is closed.
    pub(crate) fn resolve_to_keep(&self, reader: &Reader, actor: &Actor, purpose: Purpose) -> Result<Predicate> {
        if self.as_typed()?.goes_by_review() {
            return Err(Failure::usage(
                "this cannot go by a matter or a tag",
                "select by what the matter does, or by a label",
            ));
        }
        self.resolve(reader, actor, purpose)
    }

    /// As for a read, but refusing a name that two people share: whoever is given one's messages must not get the other's.
    pub(crate) fn resolve_to_hand_out(&self, reader: &Reader, actor: &Actor) -> Result<Predicate> {
        self.refuse_shared_names(reader, actor)?;
        self.resolve(reader, actor, Purpose::Read)
    }

    pub(crate) fn refuse_shared_names(&self, reader: &Reader, actor: &Actor) -> Result<()> {
        let directory = reader.directory();
        for (typed, purpose) in [(self.flags()?, Purpose::Read), (self.parsed_query()?, Purpose::Query)] {
            for (condition, _) in typed.conditions() {
                if let Condition::Person(_, name) = condition
                    && !is_address(name)
                {
                    directory.refuse_shared_name(name, purpose, &knowledge_of(actor))?;
                }
            }
        }
        Ok(())
    }

    /// Its `--matching`, if it has nothing else. Then the words themselves are meant, wherever they stand.
    pub fn words_alone(&self) -> Option<&str> {
        self.matching.as_deref().filter(|_| Self { matching: None, ..self.clone() } == Self::default())
    }

    /// How it is read, before any name is looked up.
    pub fn as_typed(&self) -> Result<Predicate> {
        Ok(Predicate::all([self.flags()?, self.words()?, self.parsed_query()?]))
    }

    fn parsed_query(&self) -> Result<Predicate> {
        let parse = |query| Predicate::parse(query, jiff::Timestamp::now().as_microsecond());
        let unreadable = |error: QueryError| Failure::usage(format!("the query cannot be read: {error}"), error.help);
        let parsed = self.query.as_deref().map_or(Ok(Predicate::EVERYTHING), parse).map_err(unreadable)?;
        Ok(parsed.with_tags_of(self.matter.as_deref().map(str::trim)))
    }

    fn words(&self) -> Result<Predicate> {
        self.matching.as_deref().map_or(Ok(Predicate::EVERYTHING), Predicate::matching).map_err(|error| {
            Failure::usage(
                format!("--matching takes plain words: {error}"),
                format!("{}; --where takes a query", error.help),
            )
        })
    }

    fn flags(&self) -> Result<Predicate> {
        let since = self.since.as_deref().map(|text| period(text).map(|(start, _)| start)).transpose()?;
        let until = self.until.as_deref().map(|text| period(text).map(|(_, end)| end)).transpose()?;
        if since.zip(until).is_some_and(|(since, until)| since >= until) {
            return Err(Failure::usage("--since is later than --until", "swap them"));
        }
        let named = |names: &[String], condition: fn(String) -> Condition| {
            Predicate::listed(names.iter().map(|name| condition(name.trim().into())))
        };
        Ok(Predicate::all([
            Predicate::listed(self.ids.iter().map(|&id| Condition::Ids([id].into()))),
            named(&self.sources, Condition::Source),
            Predicate::listed(self.imports.iter().copied().map(Condition::Import)),
            named(&self.conversations, Condition::In),
            named(&self.people, |name| Condition::Person(Role::From, name)),
            named(&self.involving, |name| Condition::Person(Role::Involving, name)),
            Condition::Sent(Period { since, until }).into(),
            named(self.matter.as_slice(), Condition::Matter),
        ]))
    }

    /// For the audit trail. It gives ids for names, and never the words, which may be the very thing to forget.
    pub fn describe(predicate: &Predicate) -> String {
        distinct(predicate.conjuncts().iter().map(describe_part)).join("; ")
    }

    pub fn conversations_named(
        names: &[String],
        reader: &Reader,
        actor: &Actor,
        purpose: Purpose,
    ) -> Result<Vec<ConversationInfo>> {
        let (directory, known) = (reader.directory(), knowledge_of(actor));
        let each = names.iter().map(|name| Ok(directory.conversations_named(name, purpose, &known)?));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    pub(crate) fn people_named(
        names: &[String],
        reader: &Reader,
        actor: &Actor,
        purpose: Purpose,
    ) -> Result<Vec<PersonInfo>> {
        let (directory, known) = (reader.directory(), knowledge_of(actor));
        let each = names.iter().map(|name| Ok(directory.people_named(name, purpose, &known)?));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// What names are looked up in. That an agent has a profile, or that someone was erased, is for those who govern.
pub(crate) fn knowledge_of(actor: &Actor) -> Access {
    Access { hidden: actor.may(Right::Govern), ..actor.access() }
}

fn distinct(texts: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    texts.filter(|text| seen.insert(text.clone())).collect()
}

fn describe_part(part: &Predicate) -> String {
    match part {
        Predicate::All(_) => format!("({})", Selection::describe(part)),
        Predicate::Not(inner) => format!("not ({})", describe_part(inner)),
        Predicate::Any(_) | Predicate::Is(_) => {
            // The values of one field go together, after its words.
            let mut lists = Vec::<(String, Vec<String>)>::new();
            for alternative in part.alternatives() {
                let (lead, values) = match alternative {
                    Predicate::Is(condition) => describe_condition(condition),
                    other => (describe_part(other), Vec::new()),
                };
                match lists.iter_mut().find(|(known, _)| *known == lead) {
                    Some((_, known)) => known.extend(values),
                    None => lists.push((lead, values)),
                }
            }
            Vec::from_iter(lists.into_iter().map(|(lead, values)| describe_list(lead, &values))).join(", or ")
        }
    }
}

fn describe_list(lead: String, values: &[String]) -> String {
    let (shown, more) = values.split_at(values.len().min(DESCRIBED_MAX));
    match (shown, more.len()) {
        ([], _) if lead.ends_with(' ') => lead + "a given name",
        (_, 0) => lead + &shown.join(", "),
        (_, more) => format!("{lead}{} and {more} more", shown.join(", ")),
    }
}

/// Its leading words, and those of its values that may be shown.
fn describe_condition(condition: &Condition) -> (String, Vec<String>) {
    let (lead, values) = match condition {
        Condition::Words(..) => ("matching given words", Vec::new()),
        Condition::Person(role, name) => {
            let lead = match role {
                Role::From => "by ",
                Role::To => "to ",
                Role::Cc => "copied to ",
                Role::Bcc => "blind-copied to ",
                Role::Involving => "involving ",
            };
            (lead, Vec::from_iter(name.parse::<PersonId>().map(|id| id.to_string())))
        }
        Condition::In(name) => ("in ", Vec::from_iter(name.parse::<ConversationId>().map(|id| id.to_string()))),
        Condition::Mailbox(_) => ("in a given mailbox", Vec::new()),
        Condition::Source(name) => ("from ", vec![name.clone()]),
        Condition::Import(id) => ("from import ", vec![id.to_string()]),
        Condition::Label(_) => ("with a given label", Vec::new()),
        Condition::Tag(_) => ("with a given tag", Vec::new()),
        Condition::Matter(_) => ("in a given matter", Vec::new()),
        Condition::Ids(ids) => ("", ids.iter().map(MessageId::to_string).collect()),
        Condition::Sent(Period { since, until }) => {
            let ends = [("since", since), ("before", until)].into_iter();
            let ends = ends.filter_map(|(word, end)| Some(format!("{word} {}", timestamp((*end)?)?)));
            return (Vec::from_iter(ends).join("; "), Vec::new());
        }
        Condition::Has(feature) => ("with ", vec![feature.name().into()]),
        Condition::Unsearchable => ("unsearchable", Vec::new()),
    };
    (lead.into(), values)
}

/// Where a day or an instant begins, and where the next does.
pub(crate) fn period(text: &str) -> Result<(Micros, Micros)> {
    annals_select::dates::period(text.trim()).map(|period| (period.start, period.end)).ok_or_else(|| {
        Failure::usage(format!("{text} is not a date or time"), "write 2026-03-14 or 2026-03-14T21:05:07Z")
    })
}
