//! What went wrong, and what should the user do next?

use std::fmt;

use annals_disk::{DiskError, StorageError};
use serde::{Deserialize, Serialize};

const MAKE_ROOM: &str = "nothing acknowledged was lost; make room and try again";

pub type Result<T> = std::result::Result<T, Failure>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Failed,
    NotFound,
    DiskFull,
    Damaged,
    /// The log is unharmed.
    ViewFailed,
    /// The request, as opposed to the archive, is at fault.
    Usage,
    Settings,
    NoArchive,
    UnreadableInput,
    Unauthenticated,
    Forbidden,
    /// A guard stands against it.
    Refused,
    /// Kafka, or the node that writes, is away. The same request may work soon.
    Unavailable,
    /// This node stopped being the writer while it worked on the request.
    NotWriter,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub code: Code,
    pub message: String,
    pub help: String,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>, help: impl Into<String>) -> Self {
        Self { code, message: message.into(), help: help.into() }
    }

    pub fn usage(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::new(Code::Usage, message, help)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<&StorageError> for Failure {
    fn from(error: &StorageError) -> Self {
        let (code, help) = match error {
            StorageError::Disk(error) if error.is_full() => (Code::DiskFull, MAKE_ROOM),
            StorageError::Disk(_) => (Code::Failed, "check the disk and the folder's permissions, then try again"),
            StorageError::Damaged(_) => {
                (Code::Damaged, "run `annals verify` for a report, and `annals backup recover` if it finds faults")
            }
            StorageError::Newer { .. } => (Code::Settings, "use a later release of annals"),
            StorageError::Unavailable(_) => (Code::Unavailable, "nothing acknowledged was lost; try again shortly"),
            StorageError::NotWriter => (Code::NotWriter, "try again, and it goes to the node that is"),
            StorageError::Misconfigured { help, .. } => (Code::Settings, help.as_str()),
            StorageError::Locked(_) => {
                (Code::Settings, "check [keys] in annals.toml; without its master key the archive cannot be read")
            }
        };
        Self::new(code, error.to_string(), help)
    }
}

impl From<&annals_archive::Error> for Failure {
    fn from(error: &annals_archive::Error) -> Self {
        use annals_archive::Error;
        match error {
            Error::Storage(error) => error.into(),
            Error::Shared(error) => (&**error).into(),
            Error::Invalid { problem, help } => Self::usage(problem, help),
            Error::Stalled { .. } => Self::new(
                Code::Unavailable,
                error.to_string(),
                "capture goes on; check the disk that holds views/ and wiki/",
            ),
            Error::View { .. } if error.is_view_out_of_room() => {
                Self::new(Code::DiskFull, error.to_string(), MAKE_ROOM)
            }
            Error::View { .. } => Self::new(
                Code::ViewFailed,
                error.to_string(),
                "the log is unharmed; `annals replay` rebuilds the views",
            ),
        }
    }
}

impl From<annals_archive::Error> for Failure {
    fn from(error: annals_archive::Error) -> Self {
        (&error).into()
    }
}

impl From<annals_access::Error> for Failure {
    fn from(error: annals_access::Error) -> Self {
        use annals_access::Error;
        match error {
            Error::Archive(error) => error.into(),
            Error::Unauthenticated { problem, help } => Self::new(Code::Unauthenticated, problem, help),
            Error::Forbidden { problem, help } => Self::new(Code::Forbidden, problem, help),
        }
    }
}

impl From<StorageError> for Failure {
    fn from(error: StorageError) -> Self {
        (&error).into()
    }
}

impl From<DiskError> for Failure {
    fn from(error: DiskError) -> Self {
        StorageError::from(error).into()
    }
}
