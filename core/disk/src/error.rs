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

#[derive(Debug, thiserror::Error)]
pub enum StorageError {
    #[error(transparent)]
    Disk(#[from] DiskError),
    #[error("the archive is damaged: {0}")]
    Damaged(#[from] Fault),
    #[error("{} is in format {found}, and this release reads up to format {known}", path.display())]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error("{0}")]
    Locked(String),
}
