//! Which files has an export written, and what are their hashes?

use md5::Md5;
use std::{
    cell::{Ref, RefCell},
    fmt,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::PathBuf,
};

use annals_archive::{SealedFolder, SealedWriter};
use sha2::{Digest, Sha256};

use super::manifest::ListedFile;

const NAME_BYTES_MAX: usize = 100;

/// Where an export goes.
#[derive(Clone)]
pub enum Place {
    /// A folder that exists, outside the archive.
    Path(PathBuf),
    /// On its way to a browser.
    Scratch(SealedFolder),
}

enum Out {
    Plain(File),
    Sealed(Box<SealedWriter>),
}

pub struct Folder {
    place: Place,
    begun: RefCell<Vec<PathBuf>>,
    finished: RefCell<Vec<ListedFile>>,
}

/// Counts and hashes what passes through.
pub(super) struct Hashing<W> {
    inner: W,
    hasher: Sha256,
    /// Review tools tell duplicates by it.
    md5: Option<Md5>,
    size: u64,
}

pub struct OpenFile {
    pub path: String,
    out: BufWriter<Hashing<Out>>,
}

impl Folder {
    pub fn new(place: Place) -> Self {
        Self { place, begun: RefCell::default(), finished: RefCell::default() }
    }

    /// Any part of `path` that came from a message has passed [`safe_name`].
    pub fn create(&self, path: &str) -> io::Result<OpenFile> {
        let file = match &self.place {
            Place::Scratch(folder) => Out::Sealed(folder.create(path)?.into()),
            Place::Path(root) => {
                let full = root.join(path);
                fs::create_dir_all(full.parent().unwrap_or(root))?;
                let file = File::create_new(&full)?;
                self.begun.borrow_mut().push(full);
                Out::Plain(file)
            }
        };
        Ok(OpenFile { path: path.into(), out: BufWriter::with_capacity(1 << 16, Hashing::new(file)) })
    }

    /// As `create`, for a file that a load file gives the MD5 of.
    pub(super) fn create_native(&self, path: &str) -> io::Result<OpenFile> {
        let mut file = self.create(path)?;
        file.out.get_mut().md5 = Some(Md5::new());
        Ok(file)
    }

    pub fn finish(&self, file: OpenFile) -> io::Result<()> {
        self.finish_native(file).map(drop)
    }

    /// With its MD5, if it was created as a native.
    pub(super) fn finish_native(&self, file: OpenFile) -> io::Result<(ListedFile, String)> {
        let mut out = file.out.into_inner().map_err(io::IntoInnerError::into_error)?;
        if let Out::Sealed(sealed) = &mut out.inner {
            sealed.finish()?;
        }
        let md5 = out.md5.take().map(|md5| annals_log::hex(&md5.finalize())).unwrap_or_default();
        let (size, sha256) = out.finish();
        let listed = ListedFile { path: file.path, size, sha256 };
        self.finished.borrow_mut().push(listed.clone());
        Ok((listed, md5))
    }

    pub fn put(&self, path: &str, mut content: impl io::Read) -> io::Result<()> {
        let mut file = self.create(path)?;
        io::copy(&mut content, &mut file)?;
        self.finish(file)
    }

    pub(super) fn finished(&self) -> Ref<'_, Vec<ListedFile>> {
        self.finished.borrow()
    }

    pub fn listed(&self) -> Vec<ListedFile> {
        let mut files = self.finished.take();
        files.sort_by(|one, other| one.path.cmp(&other.path));
        files
    }

    /// After a failure, removes what was written, and nothing that was there before.
    pub fn discard(&self) {
        let Place::Path(root) = &self.place else { return };
        for file in self.begun.take() {
            let _ = fs::remove_file(&file);
            let _ = file.ancestors().skip(1).take_while(|folder| folder != root).try_for_each(fs::remove_dir);
        }
    }
}

impl Write for Out {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Plain(file) => file.write(bytes),
            Self::Sealed(file) => file.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.display().fmt(out),
            Self::Scratch(_) => out.write_str("a download"),
        }
    }
}

impl Write for OpenFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl<W> Hashing<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hasher: Sha256::new(), md5: None, size: 0 }
    }

    /// The size, and the hash in hexadecimal.
    pub fn finish(self) -> (u64, String) {
        (self.size, annals_log::hex(&self.hasher.finalize()))
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..count]);
        self.md5.iter_mut().for_each(|md5| md5.update(&bytes[..count]));
        self.size += count as u64;
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// A sender's file name, made fit for any file system. A long one keeps its end, where the extension is.
pub(super) fn safe_name(name: &str) -> String {
    let is_harmless = |letter: char| letter.is_alphanumeric() || matches!(letter, '.' | '-');
    let safe: String = name.chars().map(|letter| if is_harmless(letter) { letter } else { '_' }).collect();
    let safe = safe[safe.ceil_char_boundary(safe.len().saturating_sub(NAME_BYTES_MAX))..].trim_matches('.');
    if safe.is_empty() { "file".into() } else { safe.into() }
}
