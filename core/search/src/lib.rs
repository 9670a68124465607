//! Which messages hold these words, and which of them answer best?
//!
//! The index holds terms, ids and times. It proposes; the archive's gate decides what is shown.

mod bits;
mod by_id;
mod columns;
mod counts;
mod digest;
mod directory;
mod draft;
mod fingerprint;
mod frequencies;
mod index;
mod keys;
mod layout;
mod listing;
mod marks;
mod postings;
mod query;
mod ranking;
mod schema;
mod search;
mod segments;
mod selecting;
mod sight;
mod snippet;
mod terms;
mod vectors;

use annals_archive::Error;
pub use directory::SealedDirectory;
pub use frequencies::Frequencies;
pub use index::TextIndexKind;
pub use query::is_stop_word;
pub use search::{Duplicates, FoundBy, Hit, Page, TextSearch, Weight};
pub use selecting::{HitReport, TermHits};
pub use snippet::SnippetPart;
pub use vectors::{Backlog, EmbedError, Vectors, VectorsKind};

pub const VIEW_NAME: &str = "index";

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::in_view(VIEW_NAME)(cause)
}
