//! What does a watched folder, feed or page hold now?
//!
//! Like every connector, this never sees storage. Whether a document has changed is for the caller to ask.

mod documents;
mod feeds;
mod fetch;
pub mod inbox;

pub use documents::{Origin, feed, page};
pub use fetch::{Fetched, Limits, fetch, is_fetchable, shown};
pub use reqwest::Url;

/// None of these quotes an address, which may hold a token.
#[derive(Debug, thiserror::Error)]
pub enum MonitorError {
    #[error("it redirects to another host, which is not followed")]
    LeavesHost,
    #[error("it redirects more than 5 times")]
    TooManyRedirects,
    #[error("it is larger than {0} bytes")]
    TooLarge(u64),
    #[error("it took more than {0} seconds")]
    TooSlow(u64),
    #[error("the server answered {0}")]
    Status(reqwest::StatusCode),
    #[error("it cannot be fetched: {0}")]
    Unreachable(String),
    #[error("it is not an RSS or Atom feed, or it is damaged")]
    NotAFeed,
    #[error("it gives no text: it {}", .0.in_words())]
    NoText(annals_proto::Unread),
}
