//! Is this message one that the wiki is made from?

use annals_archive::{Access, ConversationInfo, Error, Matcher, Reach, Reader, Result};
use annals_proto::{MessageId, MessageRow, Selector, Visibility, WikiSchema};
use prost::Message;

use super::{Schema, in_force};
use crate::short_hash;

/// A schema as of one position.
pub struct Scope {
    pub schema: Schema,
    /// Of the sources and the people.
    matcher: Matcher,
}

impl Scope {
    pub fn new(reader: &Reader, schema: Schema) -> Result<Self> {
        let sources = schema.sources.iter().cloned().collect();
        let selector =
            Selector { sources, authors: schema.people.iter().map(|id| id.0).collect(), ..Selector::default() };
        Ok(Self { matcher: reader.matcher(&selector, Reach::Current)?, schema })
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

    /// By source and author. Its state and its conversation are for `access` to judge.
    pub fn admits(&self, row: &MessageRow) -> bool {
        // The selector names no message, so any id will do.
        self.matcher.matches_row(MessageId(0), row)
    }

    /// The live messages of the conversations that it covers.
    pub fn access(&self, reader: &Reader) -> Result<Access> {
        let covered = reader.conversations()?.into_iter().filter(|conversation| self.covers(conversation));
        Ok(Access { conversations: Some(covered.map(|conversation| conversation.id).collect()), hidden: false })
    }

    /// While this stays the same, `admits` changes its answer only for a message that has itself changed.
    pub fn fingerprint(&self) -> u64 {
        short_hash([WikiSchema::from(&self.schema).encode_to_vec(), self.matcher.selector().encode_to_vec()].concat())
    }
}
