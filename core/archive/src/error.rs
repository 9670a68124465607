use annals_disk::{DiskError, Fault, StorageError};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Storage(#[from] StorageError),
    /// Views are disposable, so a replay mends this.
    #[error("the {view} view failed: {cause}")]
    View { view: &'static str, cause: String },
    /// The view has been in use for a while, and is getting nowhere.
    #[error("the {view} view is stalled: it has got nowhere for {seconds} seconds")]
    Stalled { view: &'static str, seconds: u64 },
    /// The request makes no sense against what the archive holds. Nothing was changed.
    #[error("{problem}")]
    Invalid { problem: String, help: String },
    /// A commit failed that held other callers' records too.
    #[error(transparent)]
    Shared(std::sync::Arc<Error>),
}

impl Error {
    /// For `map_err`. The cause must not quote content.
    pub fn in_view<E: std::fmt::Display>(view: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::View { view, cause: cause.to_string() }
    }

    /// For `map_err`, on a view's sealed files. Building the view again mends damage, and would not mend the disk.
    pub fn in_files_of(view: &'static str) -> impl Fn(std::io::Error) -> Self {
        move |error| error.downcast::<DiskError>().map_or_else(Self::in_view(view), Into::into)
    }

    /// Then the view is not damaged, and building it again would not help. RocksDB and Tantivy give only words.
    pub fn is_view_out_of_room(&self) -> bool {
        let words = ["No space left", "StorageFull", "uota exceeded"];
        match self {
            Self::View { cause, .. } => words.iter().any(|words| cause.contains(words)),
            Self::Storage(StorageError::Disk(error)) => error.is_full(),
            _ => false,
        }
    }

    pub fn is_in_view(&self) -> bool {
        match self {
            Self::Shared(error) => error.is_in_view(),
            other => matches!(other, Self::View { .. }),
        }
    }

    pub fn invalid(problem: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Invalid { problem: problem.into(), help: help.into() }
    }
}

impl From<DiskError> for Error {
    fn from(error: DiskError) -> Self {
        Self::Storage(error.into())
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Storage(fault.into())
    }
}
