//! How does the audit trail look as a file, and how is a folder of such files signed?

use std::io::{self, Write};

use annals_archive::{Act, Archive, AuditEntry, Reader};
use annals_log::{
    Checkpoint, hex,
    listing::{HEAD, SignedHead},
};
use annals_retention::export::{ExportError, Folder, Place, cell};
use serde::{Deserialize, Serialize};

use crate::{
    Failure, Result,
    operations::{
        audit::{ShownEntry, each_entry, shown},
        bundles::{TrailFormat, Written},
    },
};

const COLUMNS: [&str; 14] = [
    "position",
    "at",
    "action",
    "actor",
    "actor_id",
    "reason",
    "scope",
    "name",
    "targets",
    "cause",
    "subject",
    "rules_hash",
    "header_hash",
    "previous_hash",
];

#[derive(Serialize, Deserialize)]
pub(super) struct Row {
    #[serde(flatten)]
    pub entry: ShownEntry,
    /// By which it can be found in the log, or matched with a proof.
    pub header_hash: String,
    /// Of the audit entry before it, whether or not that is listed.
    pub previous_hash: String,
}

/// A folder that is being filled with what the archive held at one checkpoint.
pub(crate) struct Output<'a> {
    pub archive: &'a Archive,
    pub reader: Reader,
    pub folder: Folder,
    pub checkpoint: String,
    pub size: u64,
}

pub(super) fn cannot_write(error: io::Error) -> Failure {
    ExportError::Write(error).into()
}

/// Logs the export, lets `fill` write and count entries, and signs what it wrote. A failure leaves no file.
pub(crate) fn write_signed(
    archive: &Archive,
    act: &Act,
    folder: Place,
    contents: &str,
    fill: impl FnOnce(&Output<'_>) -> Result<u64>,
) -> Result<Written> {
    // A reason that is being purged must not slip out, and the key must stay the checkpoint's.
    archive.without_purges(|| {
        let audit_entry = archive.write(|writer| writer.record_audit_export(act))?;
        let checkpoint = archive.checkpoint()?;
        let log = Checkpoint::claimed_by(&checkpoint).expect("we have just written it");
        let output =
            Output { archive, reader: archive.reader()?, folder: Folder::new(folder), checkpoint, size: log.size };
        let written = fill(&output).and_then(|entries| {
            let files = output.folder.listed().into_iter().map(|file| (file.path, file.sha256)).collect();
            let head = SignedHead { log, contents: contents.into(), files };
            output.put(HEAD, archive.sign_note(&head.to_string())?.as_bytes())?;
            Ok(Written { audit_entry, size: output.size, entries, files: head.files.len() })
        });
        written.inspect_err(|_| output.folder.discard())
    })
}

impl Output<'_> {
    pub fn put(&self, path: &str, bytes: &[u8]) -> Result<()> {
        self.folder.put(path, bytes).map_err(cannot_write)
    }

    pub(super) fn put_lines(&self, path: &str, rows: impl IntoIterator<Item = impl Serialize>) -> Result<()> {
        let lines = rows.into_iter().map(|row| serde_json::to_string(&row).expect("a row is plain data") + "\n");
        self.put(path, String::from_iter(lines).as_bytes())
    }

    /// Gives how many entries it wrote.
    pub fn put_trail(&self, format: TrailFormat, with_words: bool, keeps: impl Fn(&AuditEntry) -> bool) -> Result<u64> {
        let mut file = self.folder.create(format.file_name()).map_err(cannot_write)?;
        if format == TrailFormat::Csv {
            // Without the mark, Excel reads UTF-8 as a legacy encoding.
            write!(file, "\u{FEFF}{}\r\n", COLUMNS.join(",")).map_err(cannot_write)?;
        }
        let mut count = 0;
        let mut write = |entry: AuditEntry, header_hash: &[u8]| {
            let (header_hash, previous_hash) = (hex(header_hash), hex(&entry.audit.previous));
            let mut entry = shown(&self.reader, entry)?;
            if !with_words {
                (entry.reason, entry.scope, entry.name) = (None, None, None);
            }
            count += 1;
            file.write_all(line(&Row { entry, header_hash, previous_hash }, format).as_bytes()).map_err(cannot_write)
        };
        // Each entry holds the hash of the one before, which spares reading the log.
        let mut waiting = None;
        each_entry(&self.reader, 0..self.size, |entry| {
            waiting.take().map_or(Ok(()), |before| write(before, &entry.audit.previous))?;
            waiting = Some(entry).filter(&keeps);
            Ok(true)
        })?;
        if let Some(last) = waiting {
            let header_hash = self.reader.header_hash(last.position)?.unwrap_or_default();
            write(last, &header_hash)?;
        }
        self.folder.finish(file).map_err(cannot_write)?;
        Ok(count)
    }
}

fn line(row: &Row, format: TrailFormat) -> String {
    if format == TrailFormat::Jsonl {
        return serde_json::to_string(row).expect("a row is plain data") + "\n";
    }
    let fields = serde_json::json!(row);
    let text = |column| match &fields[column] {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.clone(),
        serde_json::Value::Array(_) => row.entry.targets.join("; "),
        number => number.to_string(),
    };
    COLUMNS.map(|column| cell(&text(column))).join(",") + "\r\n"
}
