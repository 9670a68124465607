//! What can an importer do with one file, wherever it lies?

use std::{
    fs,
    io::{self, Read},
    path::PathBuf,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
};

use annals_extract::text::Text;
use annals_proto::Micros;
use encoding_rs::Encoding;
use rayon::prelude::*;

use super::{
    bytes::{Bytes, Reader, Slice, damaged},
    inflate::{Framing, Inflated},
    inflate64::Inflated64,
};

/// Where a file's bytes are. Opening is put off, since an export may hold more files than can be open at once.
pub(super) enum Source {
    Disk(PathBuf),
    Open(Arc<dyn Bytes>),
    Range { of: Arc<Source>, start: u64, size: u64 },
    Deflated { packed: Arc<Source>, framing: Framing },
    Deflated64 { packed: Arc<Source>, crc: u32, size: u64 },
    Unreadable(String),
}

impl Source {
    pub fn open(&self) -> io::Result<Arc<dyn Bytes>> {
        Ok(match self {
            Self::Disk(path) => Arc::new(fs::File::open(path)?),
            Self::Open(bytes) => bytes.clone(),
            Self::Range { of, start, size } => Arc::new(Slice { whole: of.open()?, start: *start, size: *size }),
            Self::Deflated { packed, framing } => Arc::new(Inflated::new(packed.open()?, framing.clone())),
            Self::Deflated64 { packed, crc, size } => Arc::new(Inflated64::new(packed.open()?, *crc, *size)),
            Self::Unreadable(cause) => return Err(damaged(cause.clone())),
        })
    }
}

/// A file on disk or in a container. Clones are cheap.
#[derive(Clone)]
pub struct File(Arc<Shared>);

struct Shared {
    path: String,
    size: u64,
    modified: Option<Micros>,
    source: Arc<Source>,
    reached: AtomicU64,
    used: AtomicBool,
    guessed_charset: Arc<OnceLock<&'static Encoding>>,
    container: OnceLock<File>,
}

impl File {
    pub(super) fn new(path: String, size: u64, modified: Option<Micros>, source: Source) -> Self {
        let (reached, used, guessed_charset, container) = Default::default();
        Self(Arc::new(Shared {
            path,
            size,
            modified,
            source: Arc::new(source),
            reached,
            used,
            guessed_charset,
            container,
        }))
    }

    /// In NFC, with `/` between its parts. A container counts as a folder: `export.zip/general/2024-01-02.json`.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    pub fn name(&self) -> &str {
        &self.path()[self.folder().len()..]
    }

    /// The path before the name: empty, or ending in `/`.
    pub fn folder(&self) -> &str {
        &self.path()[..self.path().rfind('/').map_or(0, |slash| slash + 1)]
    }

    /// The name of the folder or container that holds the file, if the path has one.
    pub(crate) fn folder_name(&self) -> &str {
        self.path().rsplit('/').nth(1).unwrap_or_default()
    }

    /// Whether the name ends in a dot and `extension`, in any letter case.
    pub(crate) fn has_extension(&self, extension: &str) -> bool {
        self.name().rsplit_once('.').is_some_and(|(_, found)| found.eq_ignore_ascii_case(extension))
    }

    /// An estimate for the content of a gzip file, and exact otherwise.
    pub fn size(&self) -> u64 {
        self.0.size
    }

    /// Absent in a zip, whose times have no zone.
    pub fn modified(&self) -> Option<Micros> {
        self.0.modified
    }

    /// The bytes as they are: `Read` and `Seek`, unbuffered.
    pub fn open(&self) -> io::Result<Reader> {
        Ok(Reader::new(self.0.source.open()?, Some(self.clone())))
    }

    /// The content as UTF-8 with `\n` line ends, whatever it was saved as.
    pub fn text(&self) -> io::Result<Text<Reader>> {
        Ok(Text::new(self.open()?).noting_guess_in(self.0.guessed_charset.clone()))
    }

    /// The content less any byte-order mark, with UTF-16 turned into UTF-8 and nothing else changed. For mail.
    pub fn unicode(&self) -> io::Result<Text<Reader>> {
        Ok(Text::verbatim(self.open()?))
    }

    /// The whole of [`Self::open`], or an error beyond `bytes_max`.
    pub fn read_bytes(&self, bytes_max: usize) -> io::Result<Vec<u8>> {
        read_whole(self.open()?, bytes_max)
    }

    /// The whole of [`Self::text`], or an error beyond `bytes_max`.
    pub(crate) fn read_text(&self, bytes_max: usize) -> io::Result<String> {
        let bytes = read_whole(self.text()?, bytes_max)?;
        Ok(String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    }

    /// Up to `count` first bytes. A fault further in is left for whoever reads that far.
    pub(crate) fn head(&self, count: usize) -> io::Result<Vec<u8>> {
        let mut head = Vec::with_capacity(count);
        match Reader::new(self.0.source.open()?, None).take(count as u64).read_to_end(&mut head) {
            Err(error) if head.is_empty() => Err(error),
            _ => Ok(head),
        }
    }

    /// Keeps the file out of the report's list of files passed over.
    pub(crate) fn mark_used(&self) {
        self.0.used.store(true, Relaxed);
    }

    pub(crate) fn is_used(&self) -> bool {
        self.0.used.load(Relaxed)
    }

    /// And not in a container, or in memory.
    pub(crate) fn is_on_disk(&self) -> bool {
        matches!(*self.0.source, Source::Disk(_))
    }

    /// The zips, tars and gzips that it lies in, innermost first.
    pub(crate) fn containers(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(self.0.container.get(), |file| file.0.container.get())
    }

    pub(super) fn set_container(&self, container: &Self) {
        self.0.container.get_or_init(|| container.clone());
    }

    pub(super) fn source(&self) -> &Arc<Source> {
        &self.0.source
    }

    pub(super) fn reach(&self, offset: u64) {
        self.0.reached.store(offset, Relaxed);
    }

    /// How far the latest reader has come.
    pub(crate) fn reached(&self) -> u64 {
        self.0.reached.load(Relaxed).min(self.size())
    }

    pub(crate) fn guessed_charset(&self) -> Option<&'static str> {
        self.0.guessed_charset.get().map(|encoding| encoding.name())
    }
}

/// In order. Many plain files are shared between cores. A container's are not, since it is best read from end to end.
pub(crate) fn map_files<T: Send>(files: &[File], work: impl Fn(usize, &File) -> T + Sync) -> Vec<T> {
    const SHARED_FILES_MIN: usize = 64;
    if files.len() >= SHARED_FILES_MIN && files.iter().all(File::is_on_disk) {
        return files.par_iter().enumerate().map(|(index, file)| work(index, file)).collect();
    }
    files.iter().enumerate().map(|(index, file)| work(index, file)).collect()
}

pub(super) fn read_whole(input: impl Read, bytes_max: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take((bytes_max as u64).saturating_add(1)).read_to_end(&mut bytes)?;
    if bytes.len() > bytes_max {
        return Err(damaged(format!("it is larger than the limit of {} MiB", bytes_max >> 20)));
    }
    Ok(bytes)
}
