//! What does a WhatsApp "Export chat" file say?
//!
//! It is text for people to read: no ids, no zone, and dates as the phone spells them. Each file is read twice, first
//! for an `overview` that settles its date order and name, and then into records by `chat`.

mod body;
mod chat;
mod disorder;
mod entries;
mod header;
mod name;
mod order;
mod overview;

use overview::Overview;
use unicode_normalization::UnicodeNormalization;

use crate::{File, Format, ImportError, Importer, Job, Options, Probe, Tree};

/// A title, or the end of a message that the export's limit cut through, may come before the first header.
const LEADING_LINES_MAX: usize = 5;
const MAIL_FIELDS: [&str; 5] = ["From", "Subject", "Message-ID", "Received", "Content-Type"];
const LOG_LEVELS: [&str; 6] = ["TRACE", "DEBUG", "INFO", "WARN", "WARNING", "ERROR"];

pub use body::stands_for_deleted;

pub(crate) struct WhatsApp;

impl Importer for WhatsApp {
    fn format(&self) -> Format {
        Format::WhatsApp
    }

    fn recognises(&self, probe: &Probe<'_>) -> bool {
        let is_named = probe.told || probe.file.name() == "_chat.txt" || name::exported(probe.file.path()).is_some();
        let lines = || probe.text.lines().filter(|line| !line.trim().is_empty());
        let Some(start) = lines().position(|line| header::parse(line).is_some()) else { return false };
        if is_named {
            return true;
        }
        // Logs have stamps too, and mail may quote a chat.
        let is_mail = |line: &str| {
            line.starts_with("From ") || line.split_once(": ").is_some_and(|(field, _)| MAIL_FIELDS.contains(&field))
        };
        let headers: Vec<_> = lines().filter_map(header::parse).collect();
        let senders: Vec<_> = headers.iter().filter_map(|header| Some(entries::split_sender(header.rest)?.0)).collect();
        let logged = senders
            .iter()
            .filter(|sender| sender.split([' ', '[', ']']).any(|word| LOG_LEVELS.contains(&word)))
            .count();
        start <= LEADING_LINES_MAX
            && !lines().take(start).any(is_mail)
            && !probe.file.has_extension("log")
            && (senders.len() * 4 >= headers.len() || probe.text.contains("end-to-end"))
            && logged * 2 <= senders.len()
    }

    fn side_files(&self, file: &File, tree: &Tree) -> Vec<String> {
        let attached = Overview::of(file, tree).map(|overview| overview.attached).unwrap_or_default();
        let files = attached.iter().filter_map(|name| attached_file(file, name, tree));
        files.map(|found| found.path().to_owned()).collect()
    }

    fn check(&self, file: &File, tree: &Tree, options: &Options) -> Result<(), ImportError> {
        if file.is_used() {
            return Ok(());
        }
        // A file that cannot be opened is reported when its turn comes.
        Overview::of(file, tree).map_or(Ok(()), |overview| overview.plan(file, options).map(drop))
    }

    fn read(&self, files: &[File], job: &mut Job<'_>) -> Result<(), ImportError> {
        // Finding a chat's side files has marked them.
        let (attached, chats): (Vec<_>, Vec<_>) = files.iter().cloned().partition(File::is_used);
        for file in attached {
            job.notice(format!(
                "{} is an attachment of another chat; import it by itself to get its messages",
                file.path()
            ));
        }
        job.each(&chats, chat::read)
    }
}

/// The sender and the text of a stored entry that was taken for a notice, because no space follows its colon.
pub(crate) fn unspaced(entry: &str) -> Option<(annals_proto::Person, String)> {
    let rest = &entry[entry.find('\n').unwrap_or(entry.len()) - header::parse(entry.split('\n').next()?)?.rest.len()..];
    let (sender, text) = entries::split_unspaced(rest).filter(|_| entries::split_sender(rest).is_none())?;
    Some((chat::person(sender)?, body::without_marks(text.trim())))
}

/// A chat that names its own file means an earlier export.
fn attached_file(chat: &File, name: &str, tree: &Tree) -> Option<File> {
    let name: String = name.nfc().collect();
    (name != chat.name() && !name.contains(['/', '\\'])).then(|| tree.beside(chat, &name))?
}
