use annals_disk::{DiskError, Fault, StorageError};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Archive(#[from] annals_archive::Error),
    #[error("the backup in {place} is damaged: {problem}")]
    Damaged { place: String, problem: String },
    #[error(transparent)]
    Remote(annals_objects::Error),
    #[error("purges kept changing the archive while it was backed up")]
    Overtaken,
}

impl Error {
    /// The request is at fault, and nothing was changed.
    pub(crate) fn invalid(problem: impl Into<String>, help: impl Into<String>) -> Self {
        annals_archive::Error::invalid(problem, help).into()
    }
}

impl From<annals_objects::Error> for Error {
    fn from(error: annals_objects::Error) -> Self {
        match error {
            annals_objects::Error::Disk(error) => error.into(),
            annals_objects::Error::Invalid { problem, help } => Self::invalid(problem, help),
            remote => Self::Remote(remote),
        }
    }
}

impl From<StorageError> for Error {
    fn from(error: StorageError) -> Self {
        Self::Archive(error.into())
    }
}

impl From<DiskError> for Error {
    fn from(error: DiskError) -> Self {
        Self::Archive(error.into())
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Archive(fault.into())
    }
}
