//! What mail do these files hold?
//!
//! Every form is brought to RFC 822 bytes, and [`parse`] makes the record, so that a mail has the same key
//! whichever way it came.

mod apple;
mod dates;
mod drafts;
mod form;
mod journal;
mod mailbox;
mod mbox;
mod message;
mod owner;
mod pipermail;
mod pst;
pub mod quotes;
mod reading;
mod rebuilt;
mod recipients;
mod stub;
mod summary;
mod trust;

pub use annals_extract::{
    format1::Stamp,
    mail::{MAIL_BYTES_MAX, NotMail},
};
pub use dates::Dating;
pub use drafts::{Draft, is_drafts_name, mark_unsent};
pub use journal::{Trust, is_report_or_bounce};
pub(crate) use mailbox::without_packing;
pub(crate) use message::describe;
pub use message::{Journaling, Mail, Origin, parse, parse_trusting};
pub use stub::is_stub;

use annals_extract::mail::headers;

use crate::{File, Format, ImportError, Importer, Job, Probe, Tree};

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

    /// The indexes that Thunderbird and Apple Mail keep, and the attachments that Apple Mail keeps apart.
    fn side_files(&self, file: &File, tree: &Tree) -> Vec<String> {
        let indexes = [format!("{}.msf", file.path()), format!("{}table_of_contents", file.folder())];
        indexes.into_iter().filter(|path| tree.get(path).is_some()).chain(apple::attachments_folder(file)).collect()
    }

    fn read(&self, files: &[File], job: &mut Job<'_>) -> Result<(), ImportError> {
        reading::read(files, job)
    }
}
