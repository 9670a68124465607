//! What record does a document make, when it is imported as a source of its own?
//!
//! A document is known by where it lies, so a changed file is a new version of the same message.

use std::path;

use annals_extract::{DOCUMENT_BYTES_MAX, is_document, is_named_as_document};
use annals_proto::{Channel, Conversation, Original, OriginalFormat, Reading, Record, Unread, Version};

use crate::{File, Format, ImportError, Importer, Job, Outcome, Probe, mail::without_packing};

const UNNAMED: &str = "Documents";

pub(crate) struct DocumentFiles;

impl Importer for DocumentFiles {
    fn format(&self) -> Format {
        Format::Document
    }

    /// Only when asked: any export has text files lying about, and a broken export must not pass for a document.
    fn recognises(&self, probe: &Probe<'_>) -> bool {
        probe.told && probe.file.size() > 0 && is_document(probe.file.name(), probe.bytes)
    }

    fn advice(&self, probe: &Probe<'_>) -> Option<String> {
        let is_prose = probe.file.has_extension("md") || is_named_as_document(probe.file.name());
        (is_prose && !probe.told).then(|| "to import documents as sources of their own, use --format document".into())
    }

    fn read(&self, files: &[File], job: &mut Job<'_>) -> Result<(), ImportError> {
        let root = shared_folder(files);
        let folder_name = || {
            let folder = path::absolute(if root.is_empty() { "." } else { root }).ok()?;
            Some(without_packing(folder.file_name()?.to_str()?).to_owned())
        };
        let name = job.options.name.clone().or_else(folder_name).unwrap_or_else(|| UNNAMED.into());
        let conversation = Conversation { key: name.clone(), name, ..Conversation::default() };
        job.each(files, |file, job| import(file, &file.path()[root.len()..], &conversation, job))
    }
}

/// `files` are sorted by path.
fn shared_folder(files: &[File]) -> &str {
    let (Some(first), Some(last)) = (files.first(), files.last()) else { return "" };
    let mut folders = first.path().rmatch_indices('/').map(|(slash, _)| &first.path()[..=slash]);
    folders.find(|folder| last.path().starts_with(folder)).unwrap_or_default()
}

fn import(file: &File, relative: &str, conversation: &Conversation, job: &mut Job<'_>) -> Outcome {
    let bytes = file.read_bytes(DOCUMENT_BYTES_MAX)?;
    let found = annals_extract::read(file.name(), "", &bytes);
    match found.unread() {
        Unread::None => {}
        reason @ (Unread::Damaged | Unread::UnknownKind) if found.text.is_empty() => {
            job.reject("whole file", format_args!("it {}", reason.in_words()));
            return Ok(());
        }
        reason => job.notice(format!("{} cannot be searched in full: it {}", file.path(), reason.in_words())),
    }
    job.notice(match file.modified() {
        Some(_) => "documents are dated by when their files were last changed",
        None => "documents in a zip have no date, so their versions have no order; unpack it to keep both",
    });
    let place = path::absolute(file.path())?;
    // The same file in a copy of the folder is the same document, and so is its path under the same name.
    let mut aliases = vec![format!("content:{}:{relative}", blake3::hash(&bytes).to_hex())];
    aliases.extend(job.options.name.as_ref().map(|name| format!("named:{name}/{relative}")));
    let format = if str::from_utf8(&bytes).is_ok() { OriginalFormat::Text } else { OriginalFormat::Binary };
    let (unread, (text, other_text)) = (found.unread, found.into_parts());
    let version = Version {
        edited_at: file.modified(),
        subject: file.name().to_owned(),
        text,
        other_text,
        unread,
        original: Some(Original { bytes, format: format.into(), cuts: Vec::new() }),
        ..Version::default()
    };
    let record = Record {
        key: format!("place:{}", blake3::hash(place.as_os_str().as_encoded_bytes()).to_hex()),
        aliases,
        origin_id: relative.to_owned(),
        conversation: Some(conversation.clone()),
        sent_at: file.modified(),
        reading: if job.options.name.is_some() { Reading::Told } else { Reading::Assumed }.into(),
        versions: vec![version],
        ..Record::default()
    };
    Ok(job.record(Channel::Document, record)?)
}
