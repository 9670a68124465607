//! What does the archive hold about a person, besides what they wrote?
//!
//! Other people's messages are counted or named by id here, and never quoted: their rights count too.

use std::{collections::BTreeSet, io, ops::ControlFlow::Continue};

use annals_archive::{Access, Reader};
use annals_proto::{Action, ConversationId, MessageId, Micros, PersonId};
use serde_json::json;

use super::{Items, Result, folder::Folder};
use crate::{
    people,
    policy::period::{in_words, timestamp},
};

pub(super) struct Subject {
    pub identities: BTreeSet<PersonId>,
    reactions: Vec<(MessageId, ConversationId, String, Option<Micros>)>,
    written: BTreeSet<u64>,
    /// The imports that supplied what they wrote.
    sources: BTreeSet<u64>,
    received: u64,
}

impl Subject {
    pub fn find(reader: &Reader, person: PersonId, access: &Access) -> Result<Self> {
        let (reactions, written, sources) = Default::default();
        let mut subject =
            Self { identities: people::linked(reader, person)?, reactions, written, sources, received: 0 };
        let mut changed = Vec::new();
        reader.each_row(|id, row| {
            let (facts, is_them) = (row.facts(), |id: &u64| subject.identities.contains(&PersonId(*id)));
            if is_them(&facts.author) {
                subject.written.insert(id.0);
                subject.sources.extend(row.events.iter().map(|event| event.source));
            } else if access.admits(&row) {
                subject.received += u64::from(facts.recipients.iter().any(is_them));
            }
            // A reaction is an event of its own.
            changed.extend((row.events.len() > usize::from(facts.has_text)).then_some(id));
            Ok(Continue(()))
        })?;
        for ids in changed.chunks(256) {
            for message in reader.messages(ids, access)? {
                let place = message.row.conversations().next().unwrap_or(ConversationId(0));
                let theirs =
                    message.reactions.into_iter().filter(|it| subject.identities.contains(&PersonId(it.person)));
                subject.reactions.extend(theirs.map(|reaction| (message.id, place, reaction.emoji, reaction.at)));
            }
        }
        Ok(subject)
    }

    pub fn reacted_to(&self) -> impl Iterator<Item = u64> {
        self.reactions.iter().map(|(id, ..)| id.0)
    }

    pub fn write(&self, items: &mut Items<'_>, folder: &Folder) -> Result<()> {
        let reader = items.reader;
        let (mut identities, mut reactions) = (Vec::new(), Vec::new());
        for &id in &self.identities {
            identities.extend(reader.person(id)?.map(|it| {
                json!({ "id": id, "channel": it.channel, "account": it.key, "name": it.name, "names": it.names, "addresses": it.addresses })
            }));
        }
        for (id, place, emoji, at) in &self.reactions {
            let (conversation, at) = (items.place(*place)?.name, at.and_then(timestamp));
            reactions.push(json!({ "message": id, "conversation": conversation, "emoji": emoji, "at": at }));
        }
        let conversations = reader.conversations()?.into_iter();
        let joined = conversations.filter(|place| place.members.iter().any(|member| self.identities.contains(member)));
        let imports = reader.imports()?.into_iter().filter(|import| self.sources.contains(&import.id.0));
        let (mut exports, mut counted) = (Vec::new(), BTreeSet::new());
        for position in reader.audit_positions_of(Action::Export)? {
            let Some(entry) = reader.audit_entry(position)? else { continue };
            let is_theirs = |id: &u64| self.written.contains(id);
            let first = if entry.audit.subject == 0 { position } else { entry.audit.subject };
            if entry.audit.targets.iter().any(is_theirs) && counted.insert(first) {
                exports.push(json!({ "audit_entry": first, "at": timestamp(entry.at) }));
            }
        }
        let about = json!({
            "identities": identities,
            "member_of": Vec::from_iter(joined.map(|place| place.name)),
            "sources": BTreeSet::from_iter(imports.map(|import| import.source)),
            "reactions": reactions,
            "messages_addressed_to_them": self.received,
            "earlier_exports": exports,
            "grace": items.rules.policy().grace.map(in_words),
        });
        let json = serde_json::to_vec_pretty(&about).map_err(io::Error::from)?;
        Ok(folder.put("person.json", &json[..])?)
    }
}
