//! What becomes of a payload that is authentic, but that this version cannot read?
//!
//! It is stored as a placeholder: a record of kind `UNKNOWN`, in a private conversation of its own, with the payload as
//! its original. After an upgrade, [`reprocess`](crate::reprocess) tries it again.

use annals_proto::{
    Channel, Conversation, Deletion, Item, MessageKind, Original, Record, Version, Visibility, item::Subject,
};
use jiff::Timestamp;

/// The key and the name of the conversation that holds a channel's placeholders.
pub const CONVERSATION: &str = "unreadable payloads";

/// `original` must be without its secrets, and hold all that is needed to read it later.
pub fn keep(channel: Channel, original: Original) -> Item {
    let record = Record {
        // Nothing else is known, and retention needs a time to count from.
        sent_at: Some(Timestamp::now().as_microsecond()),
        ..placeholder(&original)
    };
    let versions = vec![Version { original: Some(original), ..Version::default() }];
    Item { channel: channel.into(), subject: Some(Subject::Record(Record { versions, ..record })), posted: false }
}

pub fn is_placeholder(record: &Record) -> bool {
    !record.versions.is_empty() && record.conversation.as_ref().is_some_and(|it| it.key == CONVERSATION)
}

/// Tombstones the placeholder for `original`.
pub(crate) fn withdraw(channel: Channel, original: &Original) -> Item {
    let record = Record { deletion: Some(Deletion::default()), ..placeholder(original) };
    Item { channel: channel.into(), subject: Some(Subject::Record(record)), posted: false }
}

fn placeholder(original: &Original) -> Record {
    Record {
        key: format!("{CONVERSATION}/{}", blake3::hash(&original.bytes)),
        conversation: Some(Conversation {
            key: CONVERSATION.into(),
            name: CONVERSATION.into(),
            visibility: Visibility::Private.into(),
            ..Conversation::default()
        }),
        kind: MessageKind::Unknown.into(),
        ..Record::default()
    }
}
