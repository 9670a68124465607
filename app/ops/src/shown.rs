//! How does a message look to users and programs?

use std::collections::HashMap;

use annals_archive::{Access, Message, Reader};
use annals_proto::{Channel, ConversationId, MessageId, MessageKind, Micros, PersonId, State, Version, Visibility};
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
    pub author: ShownPerson,
    pub sent_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subject: String,
    pub text: String,
    pub state: State,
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
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ShownConversation {
    pub id: Option<ConversationId>,
    pub name: String,
    pub visibility: Visibility,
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
    conversations: HashMap<ConversationId, ShownConversation>,
}

impl<'a> Names<'a> {
    pub fn new(reader: &'a Reader) -> Self {
        Self { reader, people: HashMap::new(), conversations: HashMap::new() }
    }

    /// Zero is nobody.
    pub fn person(&mut self, id: u64) -> Result<ShownPerson> {
        if !self.people.contains_key(&id) {
            let found = self.reader.person(PersonId(id))?;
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

    /// `access` is that under which the message was read.
    pub fn message(&mut self, message: &Message, access: &Access) -> Result<ShownMessage> {
        let (facts, no_text) = (message.row.facts(), Version::default());
        let current = message.current().unwrap_or(&no_text);
        let places = message.row.conversations().filter(|&id| access.covers(id)).map(|id| self.conversation(id));
        let conversation =
            places.collect::<Result<Vec<_>>>()?.into_iter().min_by(|one, other| one.name.cmp(&other.name));
        let parent = self.reader.identified_by(&facts.parent)?;
        let parent_row = parent.map(|parent| self.reader.row(parent)).transpose()?.flatten();
        let masked = message.set_aside.iter().filter(|stored| message.is_masked(stored));
        let earlier = masked.chain(message.versions.iter().rev().skip(1).rev()).filter(|_| access.hidden);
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
            conversation: conversation.unwrap_or_default(),
            author: self.person(facts.author)?,
            sent_at: facts.sent_at.and_then(timestamp),
            edited_at: facts.edited_at.and_then(timestamp),
            subject: current.subject.clone(),
            text: current.text.clone(),
            state: message.row.state(),
            reply_to: parent
                .filter(|&parent| parent != message.id && parent_row.is_some_and(|row| access.admits(&row))),
            recipients: facts.recipients.iter().map(|&id| self.person(id)).collect::<Result<_>>()?,
            attachments: Vec::from_iter(current.attachments.iter().map(|file| ShownAttachment {
                name: file.name.clone(),
                media_type: file.media_type.clone(),
                size: file.size,
                stored: file.body.is_some(),
            })),
            earlier_versions: Vec::from_iter(earlier.map(|stored| ShownVersion {
                masked: message.is_masked(stored),
                edited_at: stored.version.edited_at.and_then(timestamp),
                subject: stored.version.subject.clone(),
                text: stored.version.text.clone(),
            })),
            score: None,
        })
    }
}
