//! What does a folder on disk hold? A Maildir has a file for each mail, so all cores look at them.

use std::{
    fs, io, iter,
    path::{Path, PathBuf},
};

use rayon::prelude::*;

use super::{File, containers::Container, file::Source, names};

const ENTRIES_AT_ONCE: usize = 4096;
const ENTRIES_PER_CORE_MIN: usize = 32;

pub(super) enum Entry {
    Folder(PathBuf),
    File(File, Option<Container>),
    /// Or anything else that is neither.
    Link,
}

/// An entry's path in the tree, and what it is.
type Labelled = (String, io::Result<Entry>);

/// `label` is the folder's path in the tree. Litter is left out.
pub(super) fn list(folder: &Path, label: &str) -> io::Result<impl Iterator<Item = io::Result<Labelled>>> {
    let mut entries = fs::read_dir(folder)?;
    let next_few = move || {
        let few = Vec::from_iter(entries.by_ref().take(ENTRIES_AT_ONCE));
        #[cfg(target_os = "linux")]
        super::readahead::begin(&few);
        let looks = few.into_par_iter().with_min_len(ENTRIES_PER_CORE_MIN);
        let found: Vec<_> = looks.map(|entry| Ok(labelled(&entry?, label))).collect();
        (!found.is_empty()).then_some(found)
    };
    Ok(iter::from_fn(next_few).flatten().filter_map(Result::transpose))
}

fn labelled(entry: &fs::DirEntry, folder: &str) -> Option<Labelled> {
    let name = names::composed(&annals_extract::text::decode(entry.file_name().as_encoded_bytes(), None).text);
    if names::is_litter(&name) {
        return None;
    }
    let label = format!("{folder}/{name}");
    let found = entry.metadata().map(|metadata| match metadata.file_type() {
        kind if kind.is_dir() => Entry::Folder(entry.path()),
        kind if kind.is_file() => {
            let file = on_disk(entry.path(), label.clone(), &metadata);
            let container = Container::of(&file);
            Entry::File(file, container)
        }
        _ => Entry::Link,
    });
    Some((label, found))
}

pub(super) fn on_disk(path: PathBuf, label: String, metadata: &fs::Metadata) -> File {
    let modified = metadata.modified().ok().and_then(|time| jiff::Timestamp::try_from(time).ok());
    File::new(label, metadata.len(), modified.map(|time| time.as_microsecond()), Source::Disk(path))
}
