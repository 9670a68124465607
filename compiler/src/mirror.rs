//! How is a wiki copied to a folder of Markdown, for people and their editors?
//!
//! Nothing in the folder is ever served or compiled from, and only files that we wrote are removed. A *marker* in it
//! has the sum of its pages' hashes. While that is the last save's, only the changed pages are copied. Otherwise, as
//! after a crash, every page is compared, and files that are ours by their frontmatter and are no pages go.
//!
//! Only folders are synced. That makes the removal of a page durable, and a page that a crash leaves short is copied
//! again by the next compile.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, ErrorKind::NotFound, Read, Write},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use annals_archive::{Result, parallel};
use annals_disk::{Disk, DiskError, RealDisk};

use crate::{
    edition::{PageChanges, PageRecord},
    paths::{FOLDERS, INDEX, LOG},
    reading::{PageText, Saved},
    schema::PAGE_PATH,
    short_hash,
    tables::{Table, damaged},
};

const MARKER: &str = ".annals";
/// Enough for the frontmatter up to `author_kind`.
const HEAD_BYTES: u64 = 2048;
const PAGES_PER_JOB: usize = 256;

#[derive(Clone)]
pub(crate) struct Mirror(pub PathBuf);

/// What was done to the folder, beyond the pages that changed.
#[derive(Default)]
pub(crate) struct Mended {
    pub written: Vec<String>,
    pub edited: Vec<String>,
    pub removed: Vec<String>,
}

/// For `map_err`. A page's name is content, so the error gives only its folder.
fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> DiskError {
    move |cause| DiskError { action, path: path.with_file_name("*.md"), cause }
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn metadata(path: &Path) -> Result<Option<fs::Metadata>> {
    Ok(unless_missing(fs::symlink_metadata(path)).map_err(failed("examine", path))?)
}

fn remove(path: &Path) -> Result<()> {
    Ok(unless_missing(fs::remove_file(path)).map(drop).map_err(failed("remove", path))?)
}

/// The nanoseconds of a file's time say what we wrote in it, so that an edit shows without the file being read.
fn stamp(content: u64) -> u32 {
    (content % 1_000_000_000) as u32
}

fn marking(sum: u64) -> String {
    format!("{sum:016x}\n")
}

impl Mirror {
    pub fn is_of(&self, sum: u64) -> bool {
        fs::read(self.0.join(MARKER)).is_ok_and(|marker| marker == marking(sum).as_bytes())
    }

    /// The first release wrote no marker.
    pub fn holds_pages(&self) -> Result<bool> {
        Ok(self.0.is_dir() && (metadata(&self.0.join(MARKER))?.is_some() || self.is_ours(INDEX)?))
    }

    /// Makes it a copy of `saved`. `changes` lead there from the save with that sum. With `mend`, pages that did not
    /// change are not taken on trust either.
    pub fn follow(&self, saved: &Saved, (before, changes): (Option<u64>, &PageChanges), mend: bool) -> Result<Mended> {
        let (is_known, mut mended) = (before.is_some_and(|sum| self.is_of(sum)), Mended::default());
        let is_current = is_known && before == Some(saved.sum);
        if is_current && !mend {
            return Ok(mended);
        }
        if !is_current {
            // So that whatever a crash leaves is looked for.
            RealDisk.create_folder(&self.0).and_then(|()| RealDisk.replace(&self.0.join(MARKER), b""))?;
        }
        let spoilt = if is_known {
            changes.removed.iter().try_for_each(|path| self.remove_page(path))?;
            let (changed, look) = (Vec::from_iter(changes.written.clone()), || self.spoilt(saved));
            // Writing mostly waits for the disk.
            let (spoilt, written) =
                parallel::both(mend, || mend.then(look).transpose(), || self.write_all(saved, &changed));
            let mut spoilt = written.and(spoilt)?.unwrap_or_default();
            spoilt.retain(|(path, _)| !changes.written.contains_key(path));
            mended.edited.extend(spoilt.iter().filter(|(_, is_there)| *is_there).map(|(path, _)| path.clone()));
            spoilt
        } else {
            let pages = saved.tables.by_path::<()>(Table::Pages)?;
            mended.removed = self.remove_pages_but(&pages.into_iter().map(|(path, _)| path).collect())?;
            self.spoilt(saved)?
        };
        mended.written.extend(spoilt.into_iter().map(|(path, _)| path));
        if !is_known || !mended.written.is_empty() {
            self.write_all(saved, &Vec::from_iter(mended.written.iter().map(|path| (path.clone(), !is_known))))?;
        }
        let marker = self.0.join(MARKER);
        fs::write(&marker, marking(saved.sum)).map_err(DiskError::of("write", &marker))?;
        Ok(mended)
    }

    /// Takes the pages, and leaves whatever else people keep beside them.
    pub fn clear(&self) -> Result<()> {
        RealDisk.replace(&self.0.join(MARKER), b"")?;
        self.remove_pages_but(&BTreeSet::new())?;
        self.sync()?;
        RealDisk.remove(&self.0.join(MARKER))?;
        // Each of these fails, as it should, unless the folder is empty.
        FOLDERS
            .iter()
            .map(|name| self.0.join(name))
            .chain([self.0.clone()])
            .for_each(|folder| _ = fs::remove_dir(folder));
        Ok(())
    }

    /// The pages whose files are not copies of them, each with whether there is a file at all.
    pub fn spoilt(&self, saved: &Saved) -> Result<Vec<(String, bool)>> {
        let examine = |(path, record): &(String, PageRecord)| {
            let file = self.0.join(path);
            let Some(found) = metadata(&file)? else { return Ok(Some((path.clone(), false))) };
            let may_be_same = found.is_file() && found.len() == record.bytes;
            // Not every file system keeps nanoseconds, nor does every way of copying a folder.
            let is_same = may_be_same
                && (found.mtime_nsec() == i64::from(stamp(record.content))
                    || fs::read(&file).is_ok_and(|it| short_hash(it) == record.content));
            Ok((!is_same).then(|| (path.clone(), true)))
        };
        let pages = saved.tables.by_path(Table::Pages)?;
        let found = parallel::map(&Vec::from_iter(pages.chunks(PAGES_PER_JOB)), |some| {
            some.iter().map(examine).collect::<Result<Vec<_>>>()
        })?;
        Ok(found.into_iter().flatten().flatten().collect())
    }

    /// Each page comes with whether a file that is in its place may be someone else's.
    fn write_all(&self, saved: &Saved, pages: &[(String, bool)]) -> Result<()> {
        let folders = BTreeSet::from_iter(pages.iter().filter_map(|(path, _)| Some(path.split_once('/')?.0)));
        // A folder is made when it has a page, so that readers meet no empty ones.
        folders.into_iter().try_for_each(|folder| RealDisk.create_folder(&self.0.join(folder)))?;
        parallel::map(pages, |(path, may_be_theirs)| {
            self.write(&saved.read(path)?.ok_or_else(damaged)?, *may_be_theirs)
        })?;
        self.sync()
    }

    fn write(&self, page: &PageText, may_be_theirs: bool) -> Result<()> {
        let file = self.0.join(&page.path);
        if (may_be_theirs && metadata(&file)?.is_some() && !self.is_ours(&page.path)?) || file.is_dir() {
            self.set_aside(&file)?;
        }
        // Anew, so that no link leads the text elsewhere.
        remove(&file)?;
        let seconds = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().saturating_sub(1);
        let written = File::create_new(&file).and_then(|mut out| {
            out.write_all(page.text.as_bytes())?;
            out.set_modified(UNIX_EPOCH + Duration::new(seconds, stamp(short_hash(&page.text))))
        });
        Ok(written.map_err(failed("write", &file))?)
    }

    /// Someone's own file has the name of a page. No page has a space in its name.
    fn set_aside(&self, file: &Path) -> Result<()> {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let mut names = (1..).map(|number| file.with_file_name(format!("{stem} (own {number}).md")));
        let free = names.find(|name| fs::symlink_metadata(name).is_err()).expect("there is no end of them");
        Ok(fs::rename(file, free).map_err(failed("rename", file))?)
    }

    fn remove_page(&self, path: &str) -> Result<()> {
        let file = self.0.join(path);
        if file.is_dir() { Ok(()) } else { remove(&file) }
    }

    /// Gives the paths of those that it removed.
    fn remove_pages_but(&self, kept: &BTreeSet<String>) -> Result<Vec<String>> {
        let mut paths = Vec::from_iter([INDEX, LOG, PAGE_PATH].map(String::from));
        for folder in FOLDERS.into_iter().filter(|folder| self.0.join(folder).is_dir()) {
            paths.extend(RealDisk.list(&self.0.join(folder))?.into_iter().map(|name| format!("{folder}/{name}")));
        }
        let mut removed = Vec::new();
        for path in paths.into_iter().filter(|path| !kept.contains(path)) {
            if self.is_ours(&path)? {
                remove(&self.0.join(&path))?;
                removed.push(path);
            }
        }
        Ok(removed)
    }

    /// Whether we wrote this file under this name, as far as it shows. A copy under another name is its maker's.
    fn is_ours(&self, path: &str) -> Result<bool> {
        let file = self.0.join(path);
        if !metadata(&file)?.is_some_and(|found| found.is_file()) {
            return Ok(false);
        }
        let (mut head, name) = (Vec::new(), path.rsplit('/').next().unwrap_or(path));
        File::open(&file)
            .and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head))
            .map_err(failed("read", &file))?;
        let is_our_letter = |letter: u8| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == b'-';
        let Some(stem) = name.strip_suffix(".md").filter(|stem| path == PAGE_PATH || stem.bytes().all(is_our_letter))
        else {
            // The first release wrote each page under such a name first.
            return Ok(name.strip_suffix(".tmp").is_some_and(|number| number.parse::<u64>().is_ok())
                && head.starts_with(b"---\ntype: "));
        };
        let head = String::from_utf8_lossy(&head);
        let field = |name: &str| head.lines().skip(1).take(4).find_map(|line| line.strip_prefix(name));
        let has_our_id =
            field("id: ").is_some_and(|id| format!("{id}.md") == path || stem.rsplit('-').next() == Some(id));
        let is_page = (has_our_id && field("author_kind: ").is_some())
            || (path == PAGE_PATH && field("type: ") == Some("schema"));
        // A crash may leave one empty.
        Ok(is_page || head.is_empty())
    }

    fn sync(&self) -> Result<()> {
        let folders = FOLDERS.iter().map(|name| self.0.join(name)).chain([self.0.clone()]);
        Ok(folders.filter(|folder| folder.is_dir()).try_for_each(|folder| RealDisk.sync_folder(&folder))?)
    }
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
