//! How did an import end?

use std::io;

use serde::{Deserialize, Serialize};

use crate::{Format, Stopped};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub exports: Vec<Export>,
    /// Files that are neither an export nor part of one.
    pub passed_over: Vec<String>,
}

/// What was read in one format under one of the paths given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Export {
    pub format: Format,
    /// The file, or the folder or container that the files share.
    pub file: String,
    /// Records handed to the sink, not counting rejections.
    pub records: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum ImportError {
    #[error("the import was stopped")]
    Stopped,
    #[error("cannot read {file}: {cause}")]
    Unreadable { file: String, cause: String },
    #[error("{file} {finding}")]
    Unrecognised { file: String, finding: String, help: String },
    /// The file can be read in more than one way, and an option must say which.
    #[error("{file}: {question}")]
    Ambiguous { file: String, question: String, help: String },
}

impl ImportError {
    /// What to do next.
    pub fn help(&self) -> String {
        match self {
            Self::Stopped => "run the same import again to complete it; nothing will be added twice".into(),
            Self::Unreadable { .. } => "check the path and its permissions, and that the download is complete".into(),
            Self::Unrecognised { help, .. } | Self::Ambiguous { help, .. } => help.clone(),
        }
    }
}

impl From<Stopped> for ImportError {
    fn from(_: Stopped) -> Self {
        Self::Stopped
    }
}

/// Why an importer gave up on a file.
#[derive(Debug)]
pub enum Failure {
    /// The rest of the file is reported as one rejection, and the import goes on.
    File(io::Error),
    /// The whole import ends.
    Import(ImportError),
}

impl Failure {
    /// The file is not what it seemed. `cause` must not quote content.
    pub fn malformed(cause: impl Into<String>) -> Self {
        Self::File(io::Error::new(io::ErrorKind::InvalidData, cause.into()))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::File(error)
    }
}

impl From<ImportError> for Failure {
    fn from(error: ImportError) -> Self {
        Self::Import(error)
    }
}

impl From<Stopped> for Failure {
    fn from(_: Stopped) -> Self {
        Self::Import(ImportError::Stopped)
    }
}
