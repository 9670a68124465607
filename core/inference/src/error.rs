//! Why did a call give nothing usable?

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Settings(String),
    #[error("cannot reach the model: {0}")]
    Unreachable(String),
    #[error("the model did not answer within {seconds} seconds")]
    TimedOut { seconds: u64 },
    /// `kind` is the endpoint's own name for the error. Its message is dropped, since it may quote the prompt or key.
    #[error("the model's endpoint answered {status}{}", kind.as_ref().map(|kind| format!(" ({kind})")).unwrap_or_default())]
    Status { status: u16, kind: Option<String> },
    #[error("the model's reply is longer than {bytes_max} bytes")]
    ReplyTooLong { bytes_max: u64 },
    #[error("the prompt has about {tokens} tokens, and input_tokens_max is {tokens_max}")]
    PromptTooLong { tokens: u64, tokens_max: u64 },
    #[error("the model's reply was cut off at output_tokens_max")]
    CutOff,
    #[error("the model declined to answer")]
    Declined,
    #[error("the model's reply is malformed: {0}")]
    Malformed(&'static str),
    #[error("the token budget is spent")]
    OverBudget,
    #[error("what the model was to be shown has changed or been forgotten")]
    Withdrawn,
}

impl Error {
    /// Whether the same request may fare better next time.
    pub(crate) fn is_passing(&self) -> bool {
        match self {
            Self::Unreachable(_) | Self::TimedOut { .. } | Self::Malformed(_) => true,
            Self::Status { status, .. } => matches!(status, 408 | 409 | 429 | 500..),
            _ => false,
        }
    }

    /// Whether any other prompt would fail likewise, so that a run should stop.
    pub fn ends_run(&self) -> bool {
        match self {
            Self::Settings(_) | Self::Unreachable(_) | Self::OverBudget => true,
            Self::Status { status, .. } => !matches!(status, 400 | 413 | 422 | 500),
            _ => false,
        }
    }
}
