//! How is a message answered, in its own thread?

use std::fmt;

use annals_proto::Record;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::Result;

#[async_trait]
pub trait Reply: Send + Sync {
    /// Sends `text` as plain text, in several pieces if it is too long for one. After an error it may have been sent,
    /// and only Google Chat recognises a repeat. Where the service does not report our own messages, this stores them.
    async fn reply(&self, to: &ReplyTo, text: &str) -> Result<()>;
}

/// The message to answer. Every part can be had from the archive as well as from a record.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReplyTo {
    /// Its conversation's key.
    pub conversation: String,
    pub origin_id: String,
    /// Its latest version's original, from which each channel takes what else it needs.
    pub original: Vec<u8>,
}

impl ReplyTo {
    pub fn of(record: &Record) -> Self {
        let original = record.versions.last().and_then(|version| version.original.as_ref());
        Self {
            conversation: record.conversation.as_ref().map(|it| it.key.clone()).unwrap_or_default(),
            origin_id: record.origin_id.clone(),
            original: original.map(|original| original.bytes.clone()).unwrap_or_default(),
        }
    }
}

impl fmt::Debug for ReplyTo {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("ReplyTo").finish_non_exhaustive()
    }
}

/// A message addressed to the bot.
#[derive(Clone)]
pub struct Question {
    /// Without the mention or command that addressed the bot.
    pub text: String,
    /// The key of its record.
    pub key: String,
    /// Nobody but its author will see the reply.
    pub is_private: bool,
    /// The author's key.
    pub asker: String,
    pub reply_to: ReplyTo,
}

impl Question {
    pub fn of(record: &Record, text: &str, is_private: bool) -> Self {
        let asker = record.author.as_ref().map(|author| author.key.clone()).unwrap_or_default();
        Self { text: text.trim().into(), key: record.key.clone(), is_private, asker, reply_to: ReplyTo::of(record) }
    }
}

/// Cuts `text` into pieces of at most `units_max` UTF-16 units, after a line or a word where it can.
pub fn pieces(text: &str, units_max: usize) -> Vec<&str> {
    assert!(units_max >= 2, "a piece must have room for any character");
    let (mut rest, mut pieces) = (text, Vec::new());
    while !rest.is_empty() {
        let mut units = 0;
        let overflow = rest.char_indices().find(|(_, c)| {
            units += c.len_utf16();
            units > units_max
        });
        let end = overflow.map_or(rest.len(), |(limit, _)| {
            let after = |mark| rest[..limit].rfind(mark).map(|at| at + 1).filter(|&end| end > limit / 2);
            after('\n').or_else(|| after(' ')).unwrap_or(limit)
        });
        let piece;
        (piece, rest) = rest.split_at(end);
        pieces.extend(Some(piece).filter(|piece| !piece.trim().is_empty()));
    }
    pieces
}
