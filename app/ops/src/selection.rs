//! Which messages does the user mean? Turns names and dates into the ids and times of a selector.

use annals_archive::{Access, Archive, ConversationInfo, Matcher, PersonInfo, Reach, Reader};
use annals_proto::{Channel, MessageId, Micros, Selector, SourceId};
use annals_search::TextSearch;
use annals_select::words::Words;
use serde::{Deserialize, Serialize};

use crate::{Actor, Failure, Result, timestamp};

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
    /// Authors or recipients.
    pub involving: Vec<String>,
    /// A date, which is a day in UTC, or a time. Both ends are included.
    pub since: Option<String>,
    pub until: Option<String>,
    /// Words that must all occur.
    pub matching: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A name that fits several means them all.
    Read,
    /// The same, but an empty selection is refused.
    Protect,
    /// An empty selection is refused, and so is a name that fits several.
    Change,
}

impl Selection {
    pub fn resolve(&self, reader: &Reader, actor: &Actor, purpose: Purpose) -> Result<Selector> {
        if purpose != Purpose::Read && *self == Self::default() {
            let help = "name message ids, or use --source, --import, --conversation, --person, --involving, --since, --until or --matching";
            return Err(Failure::usage("nothing is selected", help));
        }
        if self.matching.as_ref().is_some_and(|words| Words::of(words).next().is_none()) {
            return Err(Failure::usage("--matching has no word in it", "give it letters or digits to look for"));
        }
        if actor.scope.is_none() {
            self.check_known(reader, purpose)?;
        }
        let selector = Selector {
            messages: self.ids.iter().map(|id| id.0).collect(),
            sources: self.sources.clone(),
            imports: self.imports.iter().map(|id| id.0).collect(),
            conversations: Self::conversations_named(&self.conversations, reader, actor, purpose)?
                .iter()
                .map(|found| found.id.0)
                .collect(),
            authors: Self::people_named(&self.people, reader, actor, purpose)?.iter().map(|found| found.id.0).collect(),
            involving: Self::people_named(&self.involving, reader, actor, purpose)?
                .iter()
                .map(|found| found.id.0)
                .collect(),
            since: self.since.as_deref().map(|text| period(text).map(|(start, _)| start)).transpose()?,
            until: self.until.as_deref().map(|text| period(text).map(|(_, end)| end)).transpose()?,
            // A piece with no word in it, such as a dash, could never match.
            words: self
                .matching
                .iter()
                .flat_map(|words| words.split_whitespace())
                .filter(|piece| Words::of(piece).next().is_some())
                .map(Into::into)
                .collect(),
        };
        if selector.since.zip(selector.until).is_some_and(|(since, until)| since >= until) {
            return Err(Failure::usage("--since is later than --until", "swap them"));
        }
        if actor.scope.is_none() || selector.involving.is_empty() {
            Ok(selector)
        } else {
            without_blind_copies(selector, reader, &actor.access())
        }
    }

    /// The matching messages that `access` admits, oldest first, and a reader as of which they matched.
    pub fn find(
        archive: &Archive,
        selector: &Selector,
        reach: Reach,
        access: &Access,
    ) -> Result<(Vec<MessageId>, Reader)> {
        let matcher = archive.reader()?.matcher(selector, reach)?;
        let propose = |matcher: &Matcher| {
            let search = TextSearch::of(archive)?;
            annals_archive::Result::Ok((Some(search.candidates(matcher)?), search.reader))
        };
        // Without the index every message is opened, which is slower and as right.
        let (proposed, reader) = match (matcher.needs_text() && selector.messages.is_empty()).then(|| propose(&matcher))
        {
            Some(Ok(proposed)) => proposed,
            _ => (None, archive.reader()?),
        };
        Ok((reader.select(&matcher, access, proposed)?, reader))
    }

    /// For the audit trail. It gives ids for names, and never the words, which may be the very thing to forget.
    pub fn describe(selector: &Selector) -> String {
        let ids = |label: &str, prefix: char, ids: &[u64]| {
            let shown: Vec<_> = ids.iter().take(20).map(|id| format!("{prefix}{id}")).collect();
            let more =
                if ids.len() > shown.len() { format!(" and {} more", ids.len() - shown.len()) } else { String::new() };
            (!ids.is_empty()).then(|| format!("{label}{}{more}", shown.join(", ")))
        };
        let parts = [
            ids("", 'm', &selector.messages),
            (!selector.sources.is_empty()).then(|| format!("from {}", selector.sources.join(", "))),
            ids("from import ", 'i', &selector.imports),
            ids("in ", 'c', &selector.conversations),
            ids("by ", 'p', &selector.authors),
            ids("involving ", 'p', &selector.involving),
            selector.since.and_then(timestamp).map(|since| format!("since {since}")),
            selector.until.and_then(timestamp).map(|until| format!("before {until}")),
            (!selector.words.is_empty()).then(|| "matching given words".into()),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
    }

    pub(crate) fn conversations_named(
        names: &[String],
        reader: &Reader,
        actor: &Actor,
        purpose: Purpose,
    ) -> Result<Vec<ConversationInfo>> {
        let mut known = if names.is_empty() { Vec::new() } else { reader.conversations()? };
        known.retain(|conversation| actor.access().covers(conversation.id));
        let fit = |conversation: &ConversationInfo, name: &str| {
            let is = |other: &String| same_name(other.trim_start_matches('#'), name.trim_start_matches('#'));
            [
                conversation.id.to_string() == name,
                is(&conversation.name) || conversation.has_key(name),
                conversation.names.iter().any(is),
            ]
        };
        let label = |conversation: &ConversationInfo| format!("{} ({})", conversation.id, conversation.channel);
        best_fits(names, &known, fit, label, ("conversation", "conversations"), purpose)
    }

    pub(crate) fn people_named(
        names: &[String],
        reader: &Reader,
        actor: &Actor,
        purpose: Purpose,
    ) -> Result<Vec<PersonInfo>> {
        let known = if names.is_empty() { Vec::new() } else { reader.people()? };
        let fit = |person: &PersonInfo, name: &str| {
            let is = |other: &String| same_name(other, name.trim_start_matches('@'));
            [
                person.id.to_string() == name,
                is(&person.key) || person.addresses.iter().chain(&person.names).any(is),
                false,
            ]
        };
        // Whether someone exists is not for a scoped reader to learn, so those that they cannot see do not.
        let mut seen = Vec::new();
        for person in
            known.into_iter().filter(|person| names.iter().any(|name| fit(person, name.trim()).contains(&true)))
        {
            if actor.may_know_of(&person) && (actor.scope.is_none() || is_seen_by(reader, actor, &person)?) {
                seen.push(person);
            }
        }
        let (label, mut found) = (|person: &PersonInfo| format!("{} ({})", person.id, person.channel), Vec::new());
        for name in names.chunks(1) {
            let fits = |purpose| best_fits(name, &seen, fit, label, ("person", "people"), purpose);
            // Identities that are linked are one person, and so no ambiguity.
            let all = fits(Purpose::Read)?;
            let linked = reader.links()?.group_of(all[0].id)?;
            found.extend(if all.iter().all(|person| linked.contains(&person.id)) { all } else { fits(purpose)? });
        }
        Ok(found)
    }

    /// A mistyped name must not pass for a selection that happens to be empty.
    fn check_known(&self, reader: &Reader, purpose: Purpose) -> Result<()> {
        let imports = if self.sources.is_empty() && self.imports.is_empty() { Vec::new() } else { reader.imports()? };
        let help = "`annals import list` shows imports and their sources";
        if let Some(id) = self.imports.iter().find(|id| !imports.iter().any(|import| import.id == **id)) {
            return Err(Failure::usage(format!("there is no import {id}"), help));
        }
        let is_source =
            |name: &str| Channel::named(name).is_some() || imports.iter().any(|import| same_name(&import.source, name));
        if let Some(name) = self.sources.iter().find(|name| !is_source(name)) {
            return Err(Failure::usage(format!("no source or channel is called {name}"), help));
        }
        for id in self.ids.iter().filter(|_| purpose != Purpose::Read) {
            reader.row(*id)?.ok_or_else(|| {
                Failure::usage(format!("there is no message {id}"), "`annals search` and `annals list` show ids")
            })?;
        }
        Ok(())
    }
}

/// Leaves out the mails in which only a copy outside the scope names the person, or the filter would give a Bcc away.
fn without_blind_copies(selector: Selector, reader: &Reader, access: &Access) -> Result<Selector> {
    let matcher = reader.matcher(&Selector { words: Vec::new(), ..selector.clone() }, Reach::Current)?;
    let (matching, mut messages) = (reader.select(&matcher, access, None)?, Vec::new());
    for &id in &matching {
        let row = reader.row(id)?.unwrap_or_default();
        let mut involved = reader.recipients(id, &row, access)?.into_iter().chain(row.author());
        messages.extend(involved.any(|person| matcher.selector().involving.contains(&person.0)).then_some(id.0));
    }
    if messages.len() == matching.len() {
        return Ok(selector);
    }
    // No ids would mean any message. Position 0 is never one.
    messages.push(0);
    Ok(Selector { messages, ..selector })
}

fn is_seen_by(reader: &Reader, actor: &Actor, person: &PersonInfo) -> Result<bool> {
    let access = actor.access();
    for (_, id) in reader.by_author(person.id, None, None)? {
        if reader.row(id)?.is_some_and(|row| access.admits(&row)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn same_name(one: &str, other: &str) -> bool {
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

/// For each name, all that fit it in the best way that any does. `fit` lists the ways, best first.
fn best_fits<T: Clone>(
    names: &[String],
    known: &[T],
    fit: impl Fn(&T, &str) -> [bool; 3],
    label: impl Fn(&T) -> String,
    (what, command): (&str, &str),
    purpose: Purpose,
) -> Result<Vec<T>> {
    let mut found = Vec::new();
    for name in names.iter().map(|name| name.trim()) {
        let mut ways = (0..3).map(|way| known.iter().filter(|known| fit(known, name)[way]).collect::<Vec<_>>());
        let fits = ways.find(|fits| !fits.is_empty());
        let fits = fits.ok_or_else(|| {
            Failure::usage(
                format!("no {what} is called {name}"),
                format!("give the whole name, or an id; `annals {command}` lists them"),
            )
        })?;
        if fits.len() > 1 && purpose == Purpose::Change {
            let labels: Vec<_> = fits.into_iter().map(&label).collect();
            return Err(Failure::usage(
                format!("{name} is ambiguous: it could be {}", labels.join(" or ")),
                "give the id of each that you mean",
            ));
        }
        found.extend(fits.into_iter().cloned());
    }
    Ok(found)
}

/// Where a day or an instant begins, and where the next does.
pub(crate) fn period(text: &str) -> Result<(Micros, Micros)> {
    annals_select::dates::period(text.trim()).map(|period| (period.start, period.end)).ok_or_else(|| {
        Failure::usage(format!("{text} is not a date or time"), "write 2026-03-14 or 2026-03-14T21:05:07Z")
    })
}
