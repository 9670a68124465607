//! Which files lie ready in a watched folder, and what does each hold? They are read, and never moved or removed.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use annals_import::{Format, ImportError, Options, Sink, import};
use annals_proto::Visibility;

/// A file that changed more recently may still be being written.
const SETTLED_AFTER: Duration = Duration::from_secs(5);
const UNFINISHED_ENDINGS: [&str; 5] = [".part", ".partial", ".tmp", ".crdownload", "~"];

pub struct Dropped {
    pub path: PathBuf,
    /// Changes with the file, and gives nothing of its name away.
    pub mark: String,
    pub is_settled: bool,
    /// Why it will not be read.
    pub flaw: Option<String>,
}

/// In the order of their names, without hidden files and the working files of editors and browsers.
pub fn list(folder: &Path, bytes_max: u64) -> io::Result<Vec<Dropped>> {
    let mut dropped = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with(['.', '~']) || UNFINISHED_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            continue;
        }
        // It may have gone since the listing. A link is described, and not followed.
        let Ok(file) = entry.metadata() else { continue };
        let facts = (name, file.ino(), file.len(), file.mtime(), file.ctime(), file.ctime_nsec());
        let flaw = match file {
            _ if file.is_dir() => Some("it is a folder; pack it as a zip".into()),
            _ if !file.is_file() => Some("it is a link, or not an ordinary file".into()),
            _ => (file.len() > bytes_max).then(|| format!("it is larger than {bytes_max} bytes")),
        };
        let age = SystemTime::now().duration_since(file.modified()?).unwrap_or_else(|ahead| ahead.duration());
        let mark = blake3::hash(format!("{facts:?}").as_bytes()).to_hex()[..24].into();
        dropped.push(Dropped { path: entry.path(), mark, is_settled: age >= SETTLED_AFTER, flaw });
    }
    dropped.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(dropped)
}

/// As an export if it is one, and otherwise as a document in a conversation named after the monitor.
pub fn read(
    path: &Path,
    monitor: &str,
    visibility: Option<Visibility>,
    sink: &mut dyn Sink,
) -> Result<(), ImportError> {
    let paths = [path.to_owned()];
    let unrecognised = match import(&paths, &Options { visibility, ..Options::default() }, sink) {
        Err(error @ ImportError::Unrecognised { .. }) => error,
        read => return read.map(drop),
    };
    let options =
        Options { visibility, name: Some(monitor.into()), format: Some(Format::Document), ..Options::default() };
    match import(&paths, &options, sink) {
        Err(ImportError::Unrecognised { .. }) => Err(unrecognised),
        read => read.map(drop),
    }
}
