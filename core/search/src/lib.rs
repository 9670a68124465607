//! Which messages hold these words, and which of them answer best?
//!
//! The index holds terms and message ids. It proposes; the archive's gate decides what is shown.

mod by_id;
mod digest;
mod index;
mod query;
mod schema;
mod segments;
mod statistics;
mod terms;

use annals_archive::Error;
pub use index::TextIndexKind;
pub use query::{Hit, TextSearch};

pub const VIEW_NAME: &str = "index";

fn failed(cause: impl std::fmt::Display) -> Error {
    Error::in_view(VIEW_NAME)(cause)
}
