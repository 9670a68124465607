//! What can go wrong with a source, and is it worth trying again?

use std::{io, time::Duration};

use crate::SinkError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Its text is shown to operators, so it holds no content, no secret and no URL with a path.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Settings(String),
    /// Asking again will not help: a wrong token, a missing scope, a file that is gone.
    #[error("{0}")]
    Refused(String),
    #[error("{cause}")]
    Unavailable { cause: String, retry_after: Option<Duration> },
    #[error(transparent)]
    Sink(#[from] SinkError),
    #[error("cannot keep the source's cursors: {0}")]
    State(io::Error),
    #[error("the server is shutting down")]
    Stopped,
}

impl Error {
    pub fn unavailable(cause: impl Into<String>) -> Self {
        Self::Unavailable { cause: cause.into(), retry_after: None }
    }

    /// Whether the same call may succeed later with nothing changed.
    pub fn is_transient(&self) -> bool {
        !matches!(self, Self::Settings(_) | Self::Refused(_))
    }

    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Unavailable { retry_after, .. } => *retry_after,
            _ => None,
        }
    }
}

/// Takes a refusal for an empty list.
pub(crate) fn unless_refused<T>(listed: Result<Vec<T>>) -> Result<Vec<T>> {
    if let Err(Error::Refused(_)) = listed { Ok(Vec::new()) } else { listed }
}

impl From<reqwest::Error> for Error {
    /// Names only the host, since a path or query can hold a token.
    fn from(error: reqwest::Error) -> Self {
        let host = error.url().and_then(|url| url.host_str()).unwrap_or("the service").to_owned();
        let error = error.without_url();
        let deepest = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
        let cause = deepest.map(ToString::to_string).unwrap_or_default();
        if error.is_builder() || error.is_redirect() {
            Self::Refused(format!("cannot call {host}: {cause}"))
        } else {
            Self::unavailable(format!("cannot reach {host}: {cause}"))
        }
    }
}
