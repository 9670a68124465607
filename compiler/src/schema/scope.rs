//! Is this message one that the wiki is made from?

use std::hash::{Hash, Hasher};

use annals_archive::{Access, ConversationInfo, Error, Reader, Result};
use annals_proto::{MessageId, MessageRow, Visibility, WikiSchema};
use annals_select::{Condition, Matcher, Predicate, Reach, Role};
use prost::Message;

use super::{Schema, in_force};
use crate::short_hash;

/// A schema as of one position.
pub struct Scope {
    pub schema: Schema,
    /// Of the sources, the people and the query.
    matcher: Matcher,
}

impl Scope {
    pub fn new(reader: &Reader, schema: Schema) -> Result<Self> {
        let predicate = Predicate::all([
            Predicate::listed(schema.sources.iter().cloned().map(Condition::Source)),
            Predicate::listed(schema.people.iter().map(|&id| Condition::person(Role::From, id))),
            schema.query.clone(),
        ]);
        Ok(Self { matcher: reader.matcher(&predicate, Reach::Current)?, schema })
    }

    /// Of the wiki with this name.
    pub fn of(reader: &Reader, name: &str) -> Result<Self> {
        let unknown = || Error::invalid(format!("there is no wiki named {name}"), "`annals wiki list` shows them");
        Self::new(reader, in_force(reader)?.remove(name).ok_or_else(unknown)?.schema)
    }

    /// Whether the schema lists it, or lists none.
    pub fn names(&self, conversation: &ConversationInfo) -> bool {
        self.schema.conversations.is_empty() || self.schema.conversations.contains(&conversation.id)
    }

    pub fn covers(&self, conversation: &ConversationInfo) -> bool {
        self.names(conversation)
            && match conversation.visibility {
                Visibility::Open => true,
                Visibility::Direct => self.schema.direct,
                Visibility::Private | Visibility::Unstated => self.schema.private,
            }
    }

    /// By source, author and query. Its conversation is for `access` to judge.
    pub fn admits(&self, reader: &Reader, id: MessageId, row: &MessageRow) -> Result<bool> {
        reader.accepts(&self.matcher, &Access::EVERYTHING, id, row)
    }

    /// As `admits`, for a message that is open.
    pub fn has(&self, message: &annals_archive::Message) -> bool {
        self.matcher.matches(&message.subject())
    }

    /// The live messages of the conversations that it covers.
    pub fn access(&self, reader: &Reader) -> Result<Access> {
        let covered = reader.conversations()?.into_iter().filter(|conversation| self.covers(conversation));
        Ok(Access::to(covered.map(|conversation| conversation.id)))
    }

    /// While this stays the same, `admits` changes its answer only for a message that has itself changed.
    pub fn fingerprint(&self) -> u64 {
        let mut bytes = Bytes(WikiSchema::from(&self.schema).encode_to_vec());
        self.matcher.hash(&mut bytes);
        bytes.finish()
    }
}

/// The standard hashers may change between releases of Rust, and the fingerprint is saved.
struct Bytes(Vec<u8>);

impl Hasher for Bytes {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend(bytes);
    }

    fn finish(&self) -> u64 {
        short_hash(&self.0)
    }
}
