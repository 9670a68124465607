//! Which files were we given?
//!
//! A folder, a single file and any nesting of zip, tar and gzip all become one sorted, read-only list.
//! A container stays in the list beside its content, since it may be somebody's attachment.

mod bytes;
mod containers;
mod file;
mod folders;
mod inflate;
mod inflate64;
mod names;
#[cfg(target_os = "linux")]
mod readahead;

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use bytes::{Bytes, Reader};
use containers::Container;
pub use file::File;
use file::Source;
pub(crate) use file::map_files;
use folders::{Entry, on_disk};
use inflate::Allowance;

use crate::limits;

#[derive(Default)]
pub struct Tree {
    /// Sorted by path.
    files: Vec<File>,
    /// Containers that could not be listed in full, and why.
    faults: Vec<(File, String)>,
    /// Symbolic links, which are not followed since they may lead out of the export.
    links: Vec<String>,
    /// If a single file was given: its folder, as the tree spells it and on disk.
    surroundings: Option<(String, PathBuf)>,
    is_one_file: bool,
}

impl Tree {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let metadata = fs::metadata(path)?;
        // "." says nothing, and importers take names from folders.
        let named = if path.file_name().is_some() { path.components().collect() } else { path.canonicalize()? };
        let label = names::composed(&named.to_string_lossy());
        let mut tree = Self::default();
        if metadata.is_dir() {
            tree.add_folder(path, label.trim_end_matches('/'))?;
        } else if metadata.is_file() {
            fs::File::open(path)?;
            let file = on_disk(path.to_owned(), label, &metadata);
            tree.surroundings = Some((file.folder().to_owned(), Path::new(".").join(path).with_file_name("")));
            tree.is_one_file = true;
            tree.add_given(file)?;
        } else {
            // A pipe can be read only once, and importers read twice.
            tree.add_given(in_memory(label, file::read_whole(fs::File::open(path)?, limits::PIPE_BYTES_MAX)?))?;
        }
        Ok(tree.sorted())
    }

    /// A single file that is not on the disk as it is.
    pub(crate) fn of_one(name: &str, bytes: Arc<dyn Bytes>) -> io::Result<Self> {
        let mut tree = Self { is_one_file: true, ..Self::default() };
        let modified = Some(jiff::Timestamp::now().as_microsecond());
        tree.add_given(File::new(names::composed(name), bytes.size()?, modified, Source::Open(bytes)))?;
        Ok(tree.sorted())
    }

    pub(crate) fn in_memory(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> io::Result<Self> {
        let mut tree = Self::default();
        for (path, bytes) in files {
            tree.add_given(in_memory(names::composed(&path), bytes))?;
        }
        Ok(tree.sorted())
    }

    pub fn files(&self) -> &[File] {
        &self.files
    }

    /// The files whose paths begin with `prefix`, such as a [`File::folder`], at any depth.
    pub fn under(&self, prefix: &str) -> &[File] {
        let rest = &self.files[self.files.partition_point(|file| file.path() < prefix)..];
        &rest[..rest.partition_point(|file| file.path().starts_with(prefix))]
    }

    pub fn get(&self, path: &str) -> Option<&File> {
        let at = self.files.partition_point(|file| file.path() < path);
        self.files.get(at).filter(|file| file.path() == path)
    }

    /// The file that an export refers to as `relative`, in or below the folder of `file` and never outside it.
    /// It is found even if the user named only `file`.
    pub fn beside(&self, file: &File, relative: &str) -> Option<File> {
        let parts: Vec<_> = names::parts(relative).collect();
        if parts.contains(&"..") || relative.starts_with(['/', '\\']) {
            return None;
        }
        let relative = parts.join("/");
        let path = format!("{}{}", file.folder(), names::composed(&relative));
        let found = self.get(&path).cloned().or_else(|| {
            let (_, folder) = self.surroundings.as_ref().filter(|(label, _)| label == file.folder())?;
            let folder = folder.canonicalize().ok()?;
            let target = folder.join(&relative).canonicalize().ok().filter(|target| target.starts_with(&folder))?;
            let metadata = fs::metadata(&target).ok().filter(fs::Metadata::is_file)?;
            Some(on_disk(target, path, &metadata))
        })?;
        found.mark_used();
        Some(found)
    }

    pub(crate) fn faults(&self) -> &[(File, String)] {
        &self.faults
    }

    pub(crate) fn links(&self) -> &[String] {
        &self.links
    }

    /// Whether the user named this very file, or a gzip of it.
    pub(crate) fn is_only(&self, file: &File) -> bool {
        let others = || self.files.iter().filter(|other| other.path() != file.path());
        self.is_one_file && self.files.len() <= 2 && others().all(File::is_used)
    }

    fn sorted(mut self) -> Self {
        self.files.sort_by(|a, b| a.path().cmp(b.path()));
        self.links.sort();
        self
    }

    fn add_folder(&mut self, folder: &Path, label: &str) -> io::Result<()> {
        for entry in folders::list(folder, label)? {
            let (label, entry) = entry?;
            let added = entry.and_then(|entry| match entry {
                Entry::Folder(path) => self.add_folder(&path, &label),
                Entry::File(file, container) => self.add_outermost(file, container),
                Entry::Link => {
                    self.links.push(label.clone());
                    Ok(())
                }
            });
            match added {
                Err(error) if self.files.len() > limits::FILES_MAX => return Err(error),
                Err(error) => self.files.push(File::new(label, 0, None, Source::Unreadable(error.to_string()))),
                Ok(()) => {}
            }
        }
        Ok(())
    }

    fn add_given(&mut self, file: File) -> io::Result<()> {
        let container = Container::of(&file);
        self.add_outermost(file, container)
    }

    fn add_outermost(&mut self, file: File, container: Option<Container>) -> io::Result<()> {
        let allowance = Allowance::of(file.size());
        self.add(file, container, 0, &allowance)
    }

    fn add(&mut self, file: File, container: Option<Container>, depth: usize, allowance: &Allowance) -> io::Result<()> {
        self.files.push(file.clone());
        if self.files.len() > limits::FILES_MAX {
            return Err(limits::too_many_files());
        }
        let Some(container) = container else { return Ok(()) };
        let mut entries = Vec::new();
        let mut listed = if depth < limits::NESTING_MAX {
            container.list(&file, &mut entries, allowance)
        } else {
            Err(limits::too_deep())
        };
        if container == Container::Zip {
            let size = entries.iter().fold(0u64, |sum, entry| sum.saturating_add(entry.size()));
            if let Err(error) = allowance.take(size.saturating_sub(file.size())) {
                (entries, listed) = (Vec::new(), Err(error));
            }
        }
        if listed.is_err() || !entries.is_empty() {
            file.mark_used();
        }
        if let Err(error) = listed {
            self.faults.push((file.clone(), error.to_string()));
        }
        entries.into_iter().try_for_each(|entry| {
            entry.set_container(&file);
            let container = Container::of(&entry);
            self.add(entry, container, depth + 1, allowance)
        })
    }
}

fn in_memory(path: String, bytes: Vec<u8>) -> File {
    File::new(path, bytes.len() as u64, None, Source::Open(Arc::new(bytes)))
}
