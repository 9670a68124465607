//! What does the archive hold of the subject of a request, beside the messages themselves?

use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    ops::ControlFlow::Continue,
};

use annals_archive::Reader;
use annals_proto::{Action, ConversationId, MessageId, MessageRow, Micros, PersonId, detail::About};
use serde_json::json;

use super::{Items, Preview, Result, Subject, contents::Contents, cover, folder::Folder};
use crate::policy::period::{in_words, timestamp};

impl Subject {
    pub(super) fn holdings<'a>(&'a self, contents: &Contents<'_>) -> Result<Holdings<'a>> {
        let (reader, about) = (contents.reader, BTreeSet::from_iter(contents.produced()));
        let (mut holdings, mut changed) = (Holdings::of(self), Vec::new());
        reader.each_row(|id, row| {
            if about.contains(&id) {
                holdings.add(id, &row);
            }
            // A reaction is an event of its own.
            changed.extend((row.events.len() > usize::from(row.facts().has_text)).then_some(id));
            Ok(Continue(()))
        })?;
        for ids in changed.chunks(256).filter(|_| !self.identities.is_empty()) {
            for message in reader.messages(ids, &contents.access)? {
                let place = message.row.conversations().next().unwrap_or(ConversationId(0));
                let theirs = message.reactions.into_iter().filter(|it| self.identities.contains(&PersonId(it.person)));
                holdings.reactions.extend(theirs.map(|reaction| (message.id, place, reaction.emoji, reaction.at)));
            }
        }
        Ok(holdings)
    }
}

/// What an export says of them beside its messages.
pub(super) struct Holdings<'a> {
    pub subject: &'a Subject,
    pub reactions: Vec<(MessageId, ConversationId, String, Option<Micros>)>,
    /// How many messages they wrote, were sent, and are only named in or party to.
    pub written: u64,
    pub received: u64,
    pub others: u64,
    pub dates: Option<(Micros, Micros)>,
    messages: BTreeSet<u64>,
    /// The imports that supplied those.
    sources: BTreeSet<u64>,
}

/// An earlier export that had any of their messages.
pub(super) struct Disclosure {
    pub at: Micros,
    pub recipient: Option<String>,
}

impl<'a> Holdings<'a> {
    fn of(subject: &'a Subject) -> Self {
        let (reactions, messages, sources) = Default::default();
        Self { subject, reactions, written: 0, received: 0, others: 0, dates: None, messages, sources }
    }

    fn add(&mut self, id: MessageId, row: &MessageRow) {
        let is_recipient = row.facts().recipients.iter().any(|&id| self.subject.identities.contains(&PersonId(id)));
        *match (self.subject.is_author(row), is_recipient) {
            (true, _) => &mut self.written,
            (_, true) => &mut self.received,
            _ => &mut self.others,
        } += 1;
        if let Some(at) = row.sent_at() {
            self.dates = Some(self.dates.map_or((at, at), |(first, last)| (first.min(at), last.max(at))));
        }
        self.messages.insert(id.0);
        self.sources.extend(row.events.iter().map(|event| event.source));
    }

    pub fn reacted_to(&self) -> impl Iterator<Item = u64> {
        self.reactions.iter().map(|(id, ..)| id.0)
    }

    /// By their first entries.
    fn disclosures(&self, reader: &Reader) -> Result<BTreeMap<u64, Disclosure>> {
        let mut found = BTreeMap::new();
        for entry in reader.audit_entries_of(Action::Export)? {
            let first = if entry.audit.subject == 0 { entry.position } else { entry.audit.subject };
            if entry.audit.targets.iter().any(|id| self.messages.contains(id))
                && let Some(About::Export(export)) = reader.audit_entry(first)?.and_then(|first| first.detail.about)
            {
                found.insert(
                    first,
                    Disclosure { at: entry.at, recipient: Some(export.recipient).filter(|it| !it.is_empty()) },
                );
            }
        }
        Ok(found)
    }

    pub fn write(&self, items: &mut Items<'_>, preview: &Preview, folder: &Folder) -> Result<()> {
        let (reader, ids) = (items.reader, &self.subject.identities);
        let (mut identities, mut reactions, mut joined) = (Vec::new(), Vec::new(), Vec::new());
        for &id in ids {
            identities.extend(reader.person(id)?.map(|it| {
                json!({ "id": id, "channel": it.channel, "account": it.key, "name": it.name, "names": it.names, "addresses": it.addresses })
            }));
        }
        for (id, place, emoji, at) in &self.reactions {
            let (conversation, at) = (items.place(*place)?.name, at.and_then(timestamp));
            reactions.push(json!({ "message": id, "conversation": conversation, "emoji": emoji, "at": at }));
        }
        for place in
            reader.conversations()?.iter().filter(|place| place.members.iter().any(|member| ids.contains(member)))
        {
            joined.push(items.place(place.id)?.name);
        }
        let imports = reader.imports()?.into_iter().filter(|import| self.sources.contains(&import.id.0));
        let (sources, disclosures) =
            (BTreeSet::from_iter(imports.map(|import| import.source)), self.disclosures(reader)?);
        let exports = disclosures
            .iter()
            .map(|(entry, it)| json!({ "audit_entry": entry, "at": timestamp(it.at), "recipient": it.recipient }));
        let about = json!({
            "identities": identities,
            "member_of": joined,
            "sources": sources,
            "reactions": reactions,
            "messages_addressed_to_them": self.received,
            "earlier_exports": Vec::from_iter(exports),
            "grace": items.rules.policy().grace.map(in_words),
        });
        let json = serde_json::to_vec_pretty(&about).map_err(io::Error::from)?;
        folder.put("person.json", &json[..])?;
        let page = cover::page(self, items, preview, &sources, disclosures.values());
        Ok(folder.put("cover.txt", page.as_bytes())?)
    }
}
