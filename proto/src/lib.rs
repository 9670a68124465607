//! What does Annals store, and what are things called?
//!
//! The protobuf definitions in `annals/v1` are the source of truth. This crate adds the id types.

mod ids;
mod names;
mod redacted_debug;
mod rows;
mod spans;
mod unread;
pub mod wording;

#[allow(clippy::large_enum_variant, reason = "the large variants are the common ones")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/annals.v1.rs"));
}

pub use generated::*;
pub use ids::{BadId, ConversationId, DerivedId, MessageId, PersonId, SourceId};
pub use rows::State;
pub use spans::outside_spans;

/// An event's place in the log, from 0.
pub type Position = u64;

/// Microseconds since 1970, UTC.
pub type Micros = i64;
pub const DAY: Micros = 86_400_000_000;

/// What entries and payloads mean. Key files, backups and records in Kafka state it, so that an earlier release stops
/// before it misreads one. Log and payload files state only the version of their own layout.
pub const FORMAT_VERSION: u32 = 2;

/// Raise it when the readers get more from the same bytes. Archives then ask for `annals reread`.
pub const READER_VERSION: u32 = 1;

/// Attachments up to this size sit in their message's payload; larger ones are streamed to a file.
pub const INLINE_ATTACHMENT_BYTES_MAX: usize = 64 << 10;

/// The largest record, encoded, that the archive takes. Streamed attachments do not count.
pub const RECORD_BYTES_MAX: usize = 192 << 20;

/// Whether a mailbox of this name is that address's.
pub fn is_mail_address(name: &str) -> bool {
    let has_both = name.split_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty());
    has_both && !name.contains(char::is_whitespace)
}

/// In a key, between a name that others may have and what tells them apart: a folder's number, or a source's tag.
pub const NUMBER_MARK: char = '\u{1f}';
/// Begins the number of a mailbox's folders where a directory says whose they are. Two such numbers are two people.
pub const ACCOUNT_NUMBER: &str = "account ";
/// Among the cuts of a mail that was taken out of a journal report.
pub const JOURNAL_ENVELOPE: &str = "journal envelope";
