//! What does this file say, in words that can be searched? And if some cannot be read, why not?
//!
//! [`read`] never fails. It gives the text that it got, and a reason if that is not all. A file's kind is told from its
//! first bytes, and only then from its name or media type, which senders often get wrong.
//!
//! Files hold files: a mail has a zip, the zip a presentation, and that a workbook. One [`Extractor`] goes through them
//! all, so that they share one limit on inflation, text and depth. Their texts follow one another, each under its name.
//!
//! Text, HTML and MIME are read here and now. Every other parser may crash, hang or eat memory on a bad file, so a
//! program that has called [`pool::start`] runs those in child processes.

mod contain;
mod documents;
mod extractor;
pub mod format1;
pub mod html;
pub mod inventory;
mod kind;
mod lines;
pub mod mail;
pub mod pool;

pub use annals_text as text;
pub use contain::contain;
pub use documents::{archives::is_tar, recognition::check as check_recognition};
pub use extractor::{DOCUMENT_BYTES_MAX, Extracted, Extractor, TEXT_BYTES_MAX};
pub use kind::{is_document, is_named_as_document, unread_by_type};

/// Either of `name` and `media_type` may be empty.
pub fn read(name: &str, media_type: &str, bytes: &[u8]) -> Extracted {
    Extractor::default().read(name, media_type, bytes)
}
