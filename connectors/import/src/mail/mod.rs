//! What mail do these files hold?
//!
//! Every form is brought to RFC 822 bytes, and [`parse`] makes the record, so that a mail has the same key
//! whichever way it came.

mod body;
mod dates;
mod form;
mod headers;
mod identity;
mod journal;
mod mailbox;
mod mbox;
mod message;
mod nesting;
mod outlook;
mod owner;
mod pipermail;
pub mod quotes;
mod reading;
mod recipients;

pub use dates::{Dating, Stamp};
pub(crate) use mailbox::without_packing;
pub use message::{Mail, NotMail, Origin, attachment_bytes, parse};

use crate::{File, Format, ImportError, Importer, Job, Probe, Tree};

/// The most that Exchange can be set to accept. Gmail's limit is a third of it.
pub const MAIL_BYTES_MAX: usize = 150 << 20;

pub(crate) struct MailFiles;

impl Importer for MailFiles {
    fn format(&self) -> Format {
        Format::Mail
    }

    fn recognises(&self, probe: &Probe<'_>) -> bool {
        let file = probe.file;
        // A Maildir's tmp/ holds deliveries that never finished.
        if file.folder_name() == "tmp" && form::has_maildir_name(file) {
            return false;
        }
        form::by_name(file).or_else(|| form::by_content(file, probe.bytes, probe.text.as_bytes())).is_some()
    }

    fn advice(&self, probe: &Probe<'_>) -> Option<String> {
        probe.file.has_extension("olm").then(|| "in Outlook for Mac, drag the folder out to save it as mbox".into())
    }

    /// The indexes that Thunderbird and Apple Mail keep.
    fn side_files(&self, file: &File, tree: &Tree) -> Vec<String> {
        let indexes = [format!("{}.msf", file.path()), format!("{}table_of_contents", file.folder())];
        indexes.into_iter().filter(|path| tree.get(path).is_some()).collect()
    }

    fn read(&self, files: &[File], job: &mut Job<'_>) -> Result<(), ImportError> {
        reading::read(files, job)
    }
}
