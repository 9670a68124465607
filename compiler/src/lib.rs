//! What do these messages come to, as pages that people can read?
//!
//! The wiki is a view: a function of the live messages of open conversations, with no clock and no model. Each
//! conversation is cut into *chapters* by period. A chapter is the only page that reads many messages, and it leaves
//! a summary in the *ledger*, from which every other page is written. So one change costs one chapter.

mod build;
mod census;
mod compiled;
mod folder;
mod ledger;
mod markdown;
mod names;
mod pages;
mod parallel;
mod period;
mod projector;
mod quote;
mod threads;

use annals_archive::{Archive, Result};
pub use compiled::{Compiled, LeftOut};
pub use projector::WikiKind;

pub const VIEW_NAME: &str = "wiki";

/// Brings the wiki up to date, and replaces any page that is missing or was edited by hand.
pub fn compile(archive: &Archive) -> Result<Compiled> {
    archive.without_purges(|| archive.view(VIEW_NAME, |wiki: &mut projector::Wiki, reader| wiki.account(&reader)))
}

/// For telling whether something has changed.
fn short_hash(bytes: impl AsRef<[u8]>) -> u64 {
    u64::from_le_bytes(*blake3::hash(bytes.as_ref()).as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
