//! What can be checked of whatever an auditor was handed? No secret is needed, and nothing is written.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_disk::{Disk, Fault, LaterFormat, RealDisk, StorageError};

use crate::{
    Checkpoint, Entry, LogFiles, Trust, Verification,
    listing::{self, HEAD, SignedHead, WITNESSED},
    note,
    proof::{self, Consistency},
    trust::seen_by,
};

/// A proof, or a receipt's note, is far smaller.
const FILE_BYTES_MAX: u64 = 16 << 20;

/// Why there is no verdict.
#[derive(Debug, thiserror::Error)]
pub enum Unchecked {
    #[error("{} is no log, audit bundle, audit export, proof or signed note", .0.display())]
    Unknown(PathBuf),
    #[error("there is no log to take the key from, so --key is needed")]
    NoKey,
    #[error("a consistency proof needs the earlier checkpoint, with --checkpoint")]
    NoCheckpoint,
    #[error(transparent)]
    Storage(#[from] StorageError),
}

/// `visit` is shown each entry of the log, if there is one.
pub fn check(path: &Path, trust: &Trust, visit: &mut dyn FnMut(&Entry)) -> Result<Verification, Unchecked> {
    let report = if path.is_dir() { check_folder(path, trust.clone(), visit)? } else { check_file(path, trust)? };
    let mut report = report.ok_or_else(|| Unchecked::Unknown(path.into()))?;
    report.expect_stamps(&trust.stamp_roots);
    Ok(report.concluded())
}

fn read(path: &Path) -> Result<Option<String>, StorageError> {
    let is_small = path.metadata().is_ok_and(|file| file.is_file() && file.len() <= FILE_BYTES_MAX);
    Ok(if is_small { RealDisk.read(path)?.map(|saved| note::as_printed(&saved)) } else { None })
}

fn check_file(path: &Path, trust: &Trust) -> Result<Option<Verification>, Unchecked> {
    let Some(text) = read(path)?.filter(|text| note::split(text).is_ok()) else { return Ok(None) };
    if trust.keys.is_empty() {
        return Err(Unchecked::NoKey);
    }
    if trust.checkpoints.is_empty() && Consistency::parse(&text).is_some() {
        return Err(Unchecked::NoCheckpoint);
    }
    Ok(Some(proof::check(&text, trust).unwrap_or_else(|| {
        let mut report = Verification::default();
        let outcome = check_note(&text, trust, &mut report);
        report.faults.extend(outcome.err());
        report
    })))
}

fn check_note(note: &str, trust: &Trust, report: &mut Verification) -> Result<(), Fault> {
    let (_, key) = note::open(note, &trust.keys).map_err(|error| Fault::new(error.to_string()))?;
    report.key = Some(key.to_string());
    report.checked.push(format!("{} signed the note", key.name()));
    report.not_checked.push("whether what it says is true, or agrees with any log or checkpoint".into());
    for witness in &trust.witnesses {
        report.checked.push(seen_by(witness, &[note.into()])?);
    }
    Ok(())
}

fn check_folder(
    folder: &Path,
    mut trust: Trust,
    visit: &mut dyn FnMut(&Entry),
) -> Result<Option<Verification>, Unchecked> {
    let log_folder = Some(folder.join("log")).filter(|inside| inside.is_dir());
    let log = LogFiles::new(Arc::new(RealDisk), log_folder.as_deref().unwrap_or(folder));
    let (head, mut report, mut end) = (read(&folder.join(HEAD))?, Verification::default(), None);
    if log_folder.is_some() || log.exists()? {
        // They came with the log, so they count only under a witness's key that did not.
        for name in RealDisk.list(&folder.join(WITNESSED)).map_err(StorageError::from)? {
            let note = read(&folder.join(WITNESSED).join(name))?;
            trust.checkpoints.extend(note.filter(|note| trust.witnesses.iter().any(|key| key.seen_at(note).is_ok())));
        }
        let Some(verified) = log.examine(&trust, None, &mut report, visit)? else { return Ok(Some(report)) };
        report.not_checked.push("payloads and keys, which are not public".into());
        let (size, root) = (verified.head.size(), verified.head.tree.root());
        end = Some(Checkpoint { origin: verified.key.name().into(), size, root });
        trust.keys = vec![verified.key];
    } else if head.is_none() {
        return Ok(None);
    } else if trust.keys.is_empty() {
        return Err(Unchecked::NoKey);
    } else {
        report
            .not_checked
            .push("whether the files agree with the log, or it with any checkpoint: no log is here".into());
    }
    if head.is_none() && folder.join(listing::TRAIL).exists() {
        report.faults.push(Fault::new(format!("{HEAD} is missing, so nothing vouches for the files beside the log")));
    }
    if let Some(head) = head {
        let faults = check_head(folder, &head, &trust, end, &mut report).unwrap_or_else(|fault| vec![fault]);
        report.faults.extend(faults.into_iter().map(Fault::new));
    }
    Ok(Some(report))
}

fn check_head(
    folder: &Path,
    note: &str,
    trust: &Trust,
    log_end: Option<Checkpoint>,
    report: &mut Verification,
) -> Result<Vec<String>, String> {
    let (text, key) = note::open(note, &trust.keys).map_err(|error| format!("{HEAD}: {error}"))?;
    if let Some(later) = LaterFormat::of_text(listing::HEADING, text) {
        return Err(format!("{HEAD} {later}"));
    }
    let head = SignedHead::parse(text).ok_or_else(|| format!("{HEAD} is some other note"))?;
    let (count, size) = (head.files.len(), head.log.size);
    if log_end.is_some_and(|end| end != head.log) {
        return Err(format!("the log does not end where {HEAD} says, at {size} events"));
    }
    (report.events, report.key) = (size, Some(key.to_string()));
    let faults = listing::compare(folder, &head.files, &[HEAD]);
    if faults.is_empty() {
        let contents = head.contents.replace(char::is_control, " ");
        report.checked.push(format!("{count} files are as the archive signed them at {size} events: {contents}"));
        report.not_checked.push("names, rules and reasons, which the log seals: they are the archive's word".into());
    }
    Ok(faults)
}
