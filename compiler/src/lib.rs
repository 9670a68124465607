//! What do these messages come to, as pages that people can read?
//!
//! The wiki is a view: a function of the live messages in its scope, with no clock and no model. Each conversation is
//! cut into *chapters* by period. Reading one gives its transcript and, through `analysis`, its *notes*. A *survey* of
//! all the notes gives every other page. So one change costs one chapter's messages, and one pass over the notes.

mod additions;
mod analysis;
pub mod answers;
mod build;
mod catalogue;
mod census;
mod chapter;
mod checked;
pub mod claims;
mod compiled;
pub mod corrections;
pub mod evaluation;
mod folder;
pub mod grounding;
mod ledger;
mod library;
pub mod lint;
mod markdown;
mod names;
mod notes;
mod pages;
mod period;
mod projector;
pub mod prose;
mod quote;
pub mod reading;
pub mod schema;
mod shelf;
mod survey;
pub mod threads;
mod varints;
pub mod written;

use annals_archive::{Archive, Result, parallel};
pub use compiled::{Compiled, LeftOut};
pub use ledger::Found;
pub use library::WikiKind;

pub const VIEW_NAME: &str = "wiki";

/// Brings every wiki up to date, and replaces any page that is missing or was edited by hand.
pub fn compile(archive: &Archive) -> Result<Compiled> {
    archive.without_purges(|| archive.view(VIEW_NAME, |wikis: &mut library::Library, reader| wikis.account(&reader)))
}

/// Brings every wiki up to date, and leaves alone what was edited by hand on pages that have not changed.
pub fn catch_up(archive: &Archive) -> Result<()> {
    archive.without_purges(|| archive.view(VIEW_NAME, |_: &mut library::Library, _| Ok(())))
}

/// For telling whether something has changed.
fn short_hash(bytes: impl AsRef<[u8]>) -> u64 {
    u64::from_le_bytes(*blake3::hash(bytes.as_ref()).as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
