//! What can go wrong with stored bytes?

use std::{
    fmt, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", path.display())]
pub struct DiskError {
    pub action: &'static str,
    pub path: PathBuf,
    pub cause: io::Error,
}

impl DiskError {
    /// For `map_err`.
    pub fn of(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self { action, path: path.to_owned(), cause }
    }

    pub fn is_full(&self) -> bool {
        matches!(self.cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
    }
}

/// For the standard library's traits. `io::Error::downcast` gives it back.
impl From<DiskError> for io::Error {
    fn from(error: DiskError) -> Self {
        Self::new(error.cause.kind(), error)
    }
}

/// Stored bytes that are not what was written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    /// The first event that it touches.
    pub position: Option<u64>,
    pub file: Option<String>,
    pub problem: String,
}

impl Fault {
    pub fn new(problem: impl Into<String>) -> Self {
        Self { position: None, file: None, problem: problem.into() }
    }

    pub fn at(position: u64, problem: impl Into<String>) -> Self {
        Self { position: Some(position), ..Self::new(problem) }
    }

    pub fn in_file(self, path: &Path) -> Self {
        Self { file: Some(path.display().to_string()), ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(position) = self.position {
            write!(out, "position {position}: ")?;
        }
        out.write_str(&self.problem)?;
        self.file.as_ref().map_or(Ok(()), |file| write!(out, " ({file})"))
    }
}

impl std::error::Error for Fault {}

/// Something that a later release wrote. It reads as the end of a sentence about that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("is in format {found}, and this release reads up to format {known}")]
pub struct LaterFormat {
    found: u32,
    known: u32,
}

impl LaterFormat {
    pub fn than(known: u32, found: u32) -> Option<Self> {
        (found > known).then_some(Self { found, known })
    }

    /// For a text whose first line would be `heading`, which ends in a version such as ` v1`.
    pub fn of_text(heading: &str, text: &str) -> Option<Self> {
        let (name, known) = heading.trim_end().rsplit_once(" v")?;
        let found = text.lines().next()?.strip_prefix(name)?.strip_prefix(" v")?;
        Self::than(known.parse().ok()?, found.parse().ok()?)
    }

    pub fn in_file(self, path: impl Into<PathBuf>) -> StorageError {
        StorageError::Newer { path: path.into(), format: self }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("the archive is damaged: {0}")]
    Damaged(#[from] Fault),
    #[error("{} {format}", path.display())]
    Newer { path: PathBuf, format: LaterFormat },
    #[error("{0}")]
    Locked(String),
    /// Something on the network is away, and may be back soon.
    #[error("{0}")]
    Unavailable(String),
    #[error("this node is not the writer")]
    NotWriter,
    #[error("{problem}")]
    Misconfigured { problem: String, help: String },
}
