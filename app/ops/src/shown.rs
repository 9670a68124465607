//! How does a message look to users and programs?

use std::collections::{HashMap, HashSet};

use annals_archive::{Access, Message, Reader};
use annals_proto::{
    Attachment, Channel, ConversationId, MessageId, MessageKind, Micros, PersonId, State, Unread, Version, Visibility,
};
use annals_search::{Duplicates, FoundBy, SnippetPart};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Result;

#[derive(Clone, Serialize, Deserialize)]
pub struct ShownMessage {
    pub id: MessageId,
    pub origin_id: String,
    pub channel: Channel,
    /// `message` or `system`. A record that we could not interpret is `system`, and `unrecognised`.
    pub kind: MessageKind,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unrecognised: bool,
    pub conversation: ShownConversation,
    /// Every conversation that it was seen in, if there are several or it has left one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sightings: Vec<ShownSighting>,
    pub author: ShownPerson,
    pub sent_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    pub text: String,
    /// What else it says: a mail's other alternatives, or a row's other fields.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub other_text: String,
    /// Why its own content, as opposed to an attachment's, cannot be searched in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread: Option<Unread>,
    pub state: State,
    /// What it repeats of a forgotten message is hidden, unless this is an audited read.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<MessageId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<ShownPerson>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<ShownAttachment>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reactions: Vec<ShownReaction>,
    /// Oldest first, and only in an audited read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier_versions: Vec<ShownVersion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub found_by: Option<FoundBy>,
    /// In a search: the passage that matches best.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub snippet: Vec<SnippetPart>,
    /// In a search: the results that say the same, and are not shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub duplicates: Option<Duplicates>,
    /// Only `show` gives these four: its tags, as `matter/tag`, to those who review; its labels, to those who govern; its
    /// latest correction; the pages that cite it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correction: Option<crate::operations::corrections::ShownCorrection>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pages: Vec<annals_compiler::reading::PageName>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ShownConversation {
    pub id: Option<ConversationId>,
    pub name: String,
    pub visibility: Visibility,
}

impl ShownConversation {
    /// For a mail that its sender or recipient reads from a mailbox that is not theirs to know of.
    fn of_correspondent() -> Self {
        Self { id: None, name: "Mail".into(), visibility: Visibility::Private }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShownSighting {
    pub conversation: ShownConversation,
    /// When it was noticed to have left that mailbox.
    pub ended_at: Option<Timestamp>,
}

/// With no id and an empty name where the source names nobody.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ShownPerson {
    pub id: Option<PersonId>,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShownAttachment {
    pub name: String,
    pub media_type: String,
    pub size: u64,
    /// False if the source gave only its name or a link.
    pub stored: bool,
    /// Why its words cannot be searched, wholly or in part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unread: Option<Unread>,
}

impl From<&Attachment> for ShownAttachment {
    fn from(file: &Attachment) -> Self {
        let (name, media_type, is_masked) =
            (file.name.clone(), file.media_type.clone(), file.unread() == Unread::Masked);
        Self {
            name,
            media_type,
            size: file.size,
            stored: file.body.is_some(),
            unread: file.why_unread().or(is_masked.then_some(Unread::Masked)),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShownReaction {
    pub emoji: String,
    pub person: ShownPerson,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ShownVersion {
    /// A redaction replaced it, and only a guard still keeps it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub masked: bool,
    pub edited_at: Option<Timestamp>,
    pub subject: String,
    pub text: String,
}

/// `None` outside the years that RFC 3339 can write.
pub fn timestamp(micros: Micros) -> Option<Timestamp> {
    Timestamp::from_microsecond(micros).ok()
}

/// Looks each name up once.
pub struct Names<'a> {
    reader: &'a Reader,
    people: HashMap<u64, ShownPerson>,
    /// Those of `people` who asked to be erased, and whose profile only a guard keeps.
    withheld: HashSet<u64>,
    conversations: HashMap<ConversationId, ShownConversation>,
}

impl<'a> Names<'a> {
    pub fn new(reader: &'a Reader) -> Self {
        Self { reader, people: HashMap::new(), withheld: HashSet::new(), conversations: HashMap::new() }
    }

    /// Zero is nobody.
    pub fn person(&mut self, id: u64) -> Result<ShownPerson> {
        if !self.people.contains_key(&id) {
            let found = self.reader.person(PersonId(id))?;
            self.withheld.extend(found.as_ref().filter(|person| person.withheld).map(|_| id));
            let shown = found.map(|person| ShownPerson {
                id: Some(person.id),
                name: person.name,
                address: person.addresses.into_iter().next(),
            });
            self.people.insert(id, shown.unwrap_or_default());
        }
        Ok(self.people[&id].clone())
    }

    pub fn conversation(&mut self, id: ConversationId) -> Result<ShownConversation> {
        if !self.conversations.contains_key(&id) {
            let shown = self.reader.conversation(id)?.map(|found| ShownConversation {
                id: Some(id),
                name: found.name,
                visibility: found.visibility,
            });
            self.conversations.insert(id, shown.unwrap_or_default());
        }
        Ok(self.conversations[&id].clone())
    }

    /// Someone who is withheld looks as they will once they are purged, except in an audited read.
    fn recipients(&mut self, message: &Message, access: &Access) -> Result<Vec<ShownPerson>> {
        let shown = self.reader.recipients(message.id, &message.row, access)?.into_iter().map(|PersonId(id)| {
            let person = self.person(id)?;
            Ok(if access.hidden || !self.withheld.contains(&id) { person } else { ShownPerson::default() })
        });
        shown.collect()
    }

    /// Those that it has not left come first, and a list before the mailboxes that it delivered to.
    fn sightings(&mut self, message: &Message, access: &Access) -> Result<Vec<ShownSighting>> {
        let mut all = Vec::new();
        for id in access.places_of(&message.row) {
            let ended_at = message.left.iter().find(|(left, _)| *left == id).and_then(|&(_, at)| timestamp(at));
            all.push(ShownSighting { conversation: self.conversation(id)?, ended_at });
        }
        let through_list = &message.row.facts().through_list;
        let rank = |it: &ShownSighting| {
            (it.ended_at.is_some(), it.conversation.id.is_some_and(|id| through_list.contains(&id.0)))
        };
        all.sort_by(|one, other| (rank(one), &one.conversation.name).cmp(&(rank(other), &other.conversation.name)));
        Ok(all)
    }

    /// `access` is that under which the message was read.
    pub fn message(&mut self, message: &Message, access: &Access) -> Result<ShownMessage> {
        let (facts, no_text) = (message.row.facts(), Version::default());
        let versions = if access.hidden { message.whole_versions() } else { &message.versions };
        let current = versions.last().map_or(&no_text, |stored| &stored.version);
        let mut sightings = self.sightings(message, access)?;
        let conversation = match &sightings[..] {
            [ShownSighting { ended_at: None, .. }] => sightings.pop().map(|only| only.conversation),
            all => all.first().map(|first| first.conversation.clone()),
        };
        let parent = self.reader.identified_by(&facts.parent)?;
        let parent_row = parent.map(|parent| self.reader.row(parent)).transpose()?.flatten();
        let masked = message.set_aside.iter().filter(|stored| message.is_replaced(stored));
        let earlier = masked.chain(versions.iter().rev().skip(1).rev()).filter(|_| access.hidden);
        let reactions = message
            .reactions
            .iter()
            .map(|reaction| Ok(ShownReaction { emoji: reaction.emoji.clone(), person: self.person(reaction.person)? }));
        Ok(ShownMessage {
            reactions: reactions.collect::<Result<_>>()?,
            id: message.id,
            origin_id: message.origin_id.clone(),
            channel: facts.channel(),
            kind: if facts.kind() == MessageKind::Message { MessageKind::Message } else { MessageKind::System },
            unrecognised: facts.kind() == MessageKind::Unknown,
            conversation: conversation.unwrap_or_else(ShownConversation::of_correspondent),
            sightings,
            author: self.person(facts.author)?,
            sent_at: facts.sent_at.and_then(timestamp),
            edited_at: facts.edited_at.and_then(timestamp),
            subject: current.subject.clone(),
            text: current.text.clone(),
            other_text: current.other_text.clone(),
            unread: Some(current.unread()).filter(|&why| why != Unread::None),
            state: message.row.state(),
            masked: message.is_masked(),
            reply_to: parent
                .filter(|&parent| parent != message.id && parent_row.is_some_and(|row| access.admits(&row))),
            recipients: self.recipients(message, access)?,
            attachments: current.attachments.iter().map(Into::into).collect(),
            earlier_versions: Vec::from_iter(earlier.map(|stored| ShownVersion {
                masked: message.is_replaced(stored),
                edited_at: stored.version.edited_at.and_then(timestamp),
                subject: stored.version.subject.clone(),
                text: stored.version.text.clone(),
            })),
            score: None,
            found_by: None,
            snippet: Vec::new(),
            duplicates: None,
            tags: Vec::new(),
            labels: Vec::new(),
            correction: None,
            pages: Vec::new(),
        })
    }
}
