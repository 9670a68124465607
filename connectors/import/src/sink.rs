//! Where do an importer's findings go?
//!
//! Importers never see storage. They hand everything to a [`Sink`], in the order found.

use std::{fmt, io::Read};

use annals_proto::{Blob, Item};
use serde::{Deserialize, Serialize};

pub trait Sink {
    /// The records that follow are from this file, for a sink that may itself reject some.
    fn begin(&mut self, _file: &str) {}

    /// One of the paths has been read. Its mail folders are not those of the next, whatever they are called.
    fn end_export(&mut self) -> Result<(), Stopped> {
        Ok(())
    }

    /// Takes a record or a profile. Every message record in the input becomes one `Record` or one rejection.
    fn accept(&mut self, item: Item) -> Result<(), Stopped>;

    /// Seals an attachment larger than `INLINE_ATTACHMENT_BYTES_MAX` as it is read, and gives its size.
    /// The inner error is a failure to read `bytes`, after which the import can go on.
    fn stage(&mut self, bytes: &mut dyn Read) -> Result<std::io::Result<(Blob, u64)>, Stopped>;

    fn reject(&mut self, rejection: Rejection);

    /// Something that the user should know, such as which time zone was assumed.
    fn notice(&mut self, text: String);

    /// Bytes of input dealt with so far, of about `total`.
    fn progress(&mut self, done: u64, total: u64);
}

/// The sink can take no more, and knows why. The importer returns at once.
#[derive(Debug, thiserror::Error)]
#[error("the import was stopped")]
pub struct Stopped;

/// A record that could not be read. It names the place and the cause, never the content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    pub file: String,
    /// Such as "line 17" or "record 3".
    pub place: String,
    pub reason: String,
}

impl fmt::Display for Rejection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, {}: {}", self.file, self.place, self.reason)
    }
}
