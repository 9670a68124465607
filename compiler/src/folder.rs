//! Which files are the wiki's, and how do they reach the disk?
//!
//! It owns `index.md`, `log.md`, `SCHEMA.md` and what is in its folders, dot files aside. Nothing else is read or removed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    io::{self, ErrorKind::NotFound},
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use annals_archive::{Digest, Result};
use annals_disk::{Disk, DiskError, RealDisk};
use parking_lot::Mutex;

use crate::{ledger::Written, schema::PAGE_PATH, short_hash};

pub(crate) const INDEX: &str = "index.md";
pub(crate) const LOG: &str = "log.md";
pub(crate) const CONVERSATIONS: &str = "conversations";
pub(crate) const PEOPLE: &str = "people";
pub(crate) const TOPICS: &str = "topics";
pub(crate) const TRANSCRIPTS: &str = "transcripts";
pub(crate) const THREADS: &str = "threads";
pub(crate) const QUESTIONS: &str = "questions";
pub(crate) const DECISIONS: &str = "decisions";
pub(crate) const COMMITMENTS: &str = "commitments";
pub(crate) const DIGESTS: &str = "digests";
pub(crate) const TICKETS: &str = "tickets";
pub(crate) const COMPARISONS: &str = "comparisons";
pub(crate) const ANSWERS: &str = "answers";
pub(crate) const FOLDERS: [&str; 12] = [
    CONVERSATIONS,
    PEOPLE,
    TOPICS,
    TRANSCRIPTS,
    THREADS,
    QUESTIONS,
    DECISIONS,
    COMMITMENTS,
    DIGESTS,
    TICKETS,
    COMPARISONS,
    ANSWERS,
];
/// With more, one sync of the whole file system is cheaper than one of each file.
const FILES_SYNCED_SINGLY_MAX: usize = 16;

#[derive(Clone)]
pub(crate) struct Folder(pub PathBuf);

#[derive(Default)]
pub(crate) struct Work {
    pub written: u64,
    pub removed: u64,
    pub edited: Vec<String>,
    /// All that there are now.
    pub pages_by_folder: BTreeMap<String, u64>,
}

/// For `map_err`. A page's name is content, so the error gives only its folder.
fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> DiskError {
    move |cause| {
        let is_page = path.extension().is_some_and(|ending| ending == "md");
        DiskError { action, path: if is_page { path.with_file_name("*.md") } else { path.into() }, cause }
    }
}

fn unless_missing<T>(result: io::Result<T>, action: &'static str, path: &Path) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == NotFound => Ok(None),
        other => Ok(Some(other.map_err(failed(action, path))?)),
    }
}

fn metadata(path: &Path) -> Result<Option<fs::Metadata>> {
    unless_missing(fs::symlink_metadata(path), "examine", path)
}

fn stamp(metadata: &fs::Metadata) -> u64 {
    // No editor can put this time back.
    #[cfg(unix)]
    let changed =
        (std::os::unix::fs::MetadataExt::ctime(metadata), std::os::unix::fs::MetadataExt::ctime_nsec(metadata));
    #[cfg(not(unix))]
    let changed = metadata.modified().ok();
    short_hash(format!("{} {changed:?}", metadata.len()))
}

impl Written {
    /// Whether the file is surely as it was left. If not, it may be all the same.
    pub fn is_untouched(&self, file: &Path) -> Result<bool> {
        Ok(metadata(file)?.is_some_and(|metadata| stamp(&metadata) == self.stamp))
    }
}

/// `None` unless it is a plain file.
fn read(path: &Path) -> Result<Option<(Vec<u8>, Written)>> {
    let Some(metadata) = metadata(path)?.filter(fs::Metadata::is_file) else { return Ok(None) };
    Ok(unless_missing(fs::read(path), "read", path)?.map(|bytes| {
        let written = Written { content: short_hash(&bytes), stamp: stamp(&metadata), draft: 0 };
        (bytes, written)
    }))
}

fn remove(path: &Path) -> Result<()> {
    let is_folder = metadata(path)?.is_some_and(|metadata| metadata.is_dir());
    unless_missing(if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) }, "remove", path).map(drop)
}

impl Folder {
    /// Each by its path from here, with forward slashes, and its whole path. Temporary files are among them.
    pub fn files(&self) -> Result<BTreeMap<String, PathBuf>> {
        let mut files = BTreeMap::new();
        for name in [INDEX, LOG, PAGE_PATH] {
            let path = self.0.join(name);
            files.extend(metadata(&path)?.map(|_| (name.into(), path)));
        }
        for name in FOLDERS {
            let folder = self.0.join(name);
            for entry in unless_missing(fs::read_dir(&folder), "list", &folder)?.into_iter().flatten() {
                let entry = entry.map_err(DiskError::of("list", &folder))?;
                if !entry.file_name().as_encoded_bytes().starts_with(b".") {
                    files.insert(format!("{name}/{}", entry.file_name().display()), entry.path());
                }
            }
        }
        Ok(files)
    }

    pub fn holds_pages(&self) -> Result<bool> {
        Ok(metadata(&self.0.join(INDEX))?.is_some() || !self.files()?.is_empty())
    }

    /// Whether nobody has touched, added or removed a file since these were written.
    pub fn is_as(&self, pages: &BTreeMap<u64, Written>) -> Result<bool> {
        let mut found = BTreeMap::new();
        for (name, path) in self.files()? {
            found.insert(short_hash(name), metadata(&path)?.as_ref().map(stamp));
        }
        Ok(found.into_iter().eq(pages.iter().map(|(&name, written)| (name, Some(written.stamp)))))
    }

    pub fn digest(&self) -> Result<Digest> {
        let mut hasher = blake3::Hasher::new();
        for (name, path) in self.files()? {
            let (bytes, _) = read(&path)?.unwrap_or_default();
            hasher.update(blake3::hash(name.as_bytes()).as_bytes()).update(blake3::hash(&bytes).as_bytes());
        }
        Ok(hasher.finalize().into())
    }

    /// `before` is how the last edition left the pages. With `mend`, they are not taken on trust.
    pub fn edit(&self, before: BTreeMap<u64, Written>, mend: bool) -> Result<Edition<'_>> {
        RealDisk.create_folder(&self.0.join(CONVERSATIONS))?;
        Ok(Edition { folder: self, before, mend, temporaries: AtomicU64::new(0), so_far: Mutex::default() })
    }

    /// Makes the pages here those of `other`, which were left as `written`, and removes `other`.
    pub fn take_over(&self, other: &Self, written: &BTreeMap<u64, Written>) -> Result<BTreeMap<u64, Written>> {
        let edition = self.edit(BTreeMap::new(), false)?;
        for (name, path) in other.files()? {
            let draft = written.get(&short_hash(&name)).map_or(0, |written| written.draft);
            edition.put(&name, &fs::read(&path).map_err(failed("read", &path))?, draft)?;
        }
        let (pages, _) = edition.finish()?;
        remove(&other.0)?;
        Ok(pages)
    }
}

/// One pass over the wiki. Every page must be kept or put: the rest are removed at the end.
pub(crate) struct Edition<'a> {
    folder: &'a Folder,
    before: BTreeMap<u64, Written>,
    mend: bool,
    temporaries: AtomicU64,
    so_far: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    pages: BTreeMap<String, Written>,
    unsynced: BTreeSet<PathBuf>,
    work: Work,
}

impl Edition<'_> {
    /// Keeps a page that was put with this hash of its draft. False if it has to be put.
    pub fn keep(&self, name: &str, draft: u64) -> Result<bool> {
        let Some(mut written) = self.before.get(&short_hash(name)).copied().filter(|written| written.draft == draft)
        else {
            return Ok(false);
        };
        let path = self.folder.0.join(name);
        if self.mend && !written.is_untouched(&path)? {
            match read(&path)? {
                Some((_, found)) if found.content == written.content => written.stamp = found.stamp,
                _ => return Ok(false),
            }
        }
        self.so_far.lock().pages.insert(name.into(), written);
        Ok(true)
    }

    /// Leaves the file alone if it holds these bytes already.
    pub fn put(&self, name: &str, bytes: &[u8], draft: u64) -> Result<()> {
        let (path, before) = (self.folder.0.join(name), self.before.get(&short_hash(name)));
        let found = read(&path)?;
        if let Some((_, found)) = found.as_ref().filter(|(found, _)| found == bytes) {
            let mut so_far = self.so_far.lock();
            so_far.pages.insert(name.into(), Written { draft, ..*found });
            // A pass that was cut short may have written it and never synced.
            so_far.unsynced.extend(before.is_none_or(|before| before.stamp != found.stamp).then_some(path));
            return Ok(());
        }
        // In a folder that we own, so that one left by a crash is removed like any other stray.
        let temporary = self.folder.0.join(format!("{CONVERSATIONS}/{}.tmp", self.temporaries.fetch_add(1, Relaxed)));
        fs::write(&temporary, bytes).map_err(DiskError::of("write", &temporary))?;
        if found.is_none() {
            remove(&path)?;
            // A folder is made when it has a page, so that readers meet no empty ones.
            let folder = path.parent().unwrap_or(&self.folder.0);
            fs::create_dir_all(folder).map_err(DiskError::of("create", folder))?;
        }
        fs::rename(&temporary, &path).map_err(DiskError::of("rename", &temporary))?;
        let written = Written { content: short_hash(bytes), stamp: metadata(&path)?.as_ref().map_or(0, stamp), draft };
        let mut so_far = self.so_far.lock();
        so_far.pages.insert(name.into(), written);
        so_far.unsynced.insert(path);
        so_far.work.written += 1;
        if found.zip(before).is_some_and(|((_, found), before)| found.content != before.content) {
            so_far.work.edited.push(name.into());
        }
        Ok(())
    }

    /// Durable on return.
    pub fn finish(self) -> Result<(BTreeMap<u64, Written>, Work)> {
        let (root, Progress { pages, unsynced, mut work }) = (&self.folder.0, self.so_far.into_inner());
        for (_, path) in self.folder.files()?.into_iter().filter(|(name, _)| !pages.contains_key(name)) {
            remove(&path)?;
            work.removed += 1;
        }
        sync_files(root, &unsynced)?;
        for folder in FOLDERS.map(|name| root.join(name)).into_iter().filter(|folder| folder.is_dir()) {
            RealDisk.sync_folder(&folder)?;
        }
        RealDisk.sync_folder(root)?;
        for (folder, _) in pages.keys().filter_map(|name| name.split_once('/')) {
            *work.pages_by_folder.entry(folder.into()).or_default() += 1;
        }
        Ok((pages.into_iter().map(|(name, written)| (short_hash(name), written)).collect(), work))
    }
}

/// All are under `root`.
pub(crate) fn sync_files(root: &Path, paths: &BTreeSet<PathBuf>) -> Result<()> {
    if paths.len() <= FILES_SYNCED_SINGLY_MAX || !sync_file_system(root) {
        for path in paths {
            let file = fs::File::options().write(cfg!(windows)).read(true).open(path);
            file.and_then(|file| file.sync_all()).map_err(failed("sync", path))?;
        }
    }
    Ok(())
}

/// False if it could not be done.
#[cfg(target_os = "linux")]
fn sync_file_system(folder: &Path) -> bool {
    fs::File::open(folder).is_ok_and(|folder| rustix::fs::syncfs(folder).is_ok())
}

#[cfg(not(target_os = "linux"))]
fn sync_file_system(_: &Path) -> bool {
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_does_not_name_the_page() {
        let error = metadata(Path::new("/dev/null/people/ada-p1.md")).unwrap_err().to_string();
        assert!(error.contains("people/*.md") && !error.contains("ada"), "{error}");
    }
}
