//! What do these messages come to, as pages that people can read?
//!
//! The wiki is a view: a function of the live messages in its scope, and of the readings that a model has stored of them
//! (see `librarian`). Building it needs no clock and no model. Each conversation is cut into *chapters* by period.
//! One gives its transcript and, through `analysis`, its *notes*. A *survey* of all the notes keeps a *dossier* on each
//! subject, from which its page is drafted. All of that is stored and can be subtracted, so one change costs one
//! chapter's messages and the pages that it alters: see `build`.

mod additions;
mod analysis;
pub mod answers;
mod build;
mod catalogue;
mod census;
mod chapter;
pub mod claims;
mod compiled;
pub mod corrections;
mod edition;
pub mod evaluation;
pub mod grounding;
mod ledger;
pub mod librarian;
mod library;
pub mod lint;
mod markdown;
mod mirror;
mod names;
mod notes;
mod pages;
mod paths;
mod period;
pub mod prose;
mod quote;
pub mod reading;
pub mod schema;
mod survey;
mod tables;
#[cfg(feature = "testing")]
pub mod testing;
pub mod threads;
mod varints;
mod weights;
pub mod written;

use annals_archive::{Archive, Result};
pub use annals_inference::Usage;
pub use compiled::{Compiled, LeftOut};
pub use ledger::Found;
pub use library::WikiKind;

pub const VIEW_NAME: &str = "wiki";

/// Brings every wiki up to date, and replaces any file of theirs that is missing or was edited by hand.
pub fn compile(archive: &Archive) -> Result<Compiled> {
    archive.view(VIEW_NAME, |wikis: &mut library::Library, reader| wikis.account(&reader))
}

/// Brings every wiki up to date for its readers. Its Markdown folder follows when it can.
pub fn catch_up(archive: &Archive) -> Result<()> {
    archive.view(VIEW_NAME, |_: &mut library::Library, _| Ok(()))?;
    let _ = archive.settle_views();
    Ok(())
}

/// For telling whether something has changed.
fn short_hash(bytes: impl AsRef<[u8]>) -> u64 {
    u64::from_le_bytes(*blake3::hash(bytes.as_ref()).as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
