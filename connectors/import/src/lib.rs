//! What does this export say?
//!
//! [`import`] lists the files it is given ([`Tree`]), finds each one's format by content ([`Importer`]) and hands
//! the records to a [`Sink`]. It knows nothing of storage.

pub mod attachment;
mod calendar;
mod collect;
mod deletion;
mod documents;
pub mod google_chat;
mod importer;
mod job;
pub mod json;
pub mod limits;
pub mod mail;
mod options;
mod outcome;
pub mod rereading;
mod run;
#[cfg(feature = "fuzz-seeds")]
pub mod seeds;
mod sink;
pub mod slack;
mod survey;
pub mod table;
pub mod teams;
pub mod telegram;
mod tree;
mod whatsapp;

pub use collect::Collected;
pub use importer::{Importer, Outcome, Probe};
pub use job::Job;
pub use options::{DateOrder, Fetcher, Format, Options};
pub use outcome::{Export, Failure, ImportError, Report};
pub use run::{import, import_bytes, import_one};
pub use sink::{Rejection, Sink, Stopped};
pub use tree::{Bytes, File, Reader, Tree};
pub use whatsapp::stands_for_deleted;

/// Those of `parts` that are not empty, one to a line.
pub fn lines(parts: impl IntoIterator<Item = impl Into<String>>) -> String {
    Vec::from_iter(parts.into_iter().map(Into::into).filter(|part| !part.is_empty())).join("\n")
}
