//! What does a webhook answer?
//!
//! A handler takes its body as `Bytes`, authenticates it, stores it, and ends in [`refuse`] or `acknowledge`.

use axum::{
    http::{HeaderMap, StatusCode, header::RETRY_AFTER},
    response::{IntoResponse, Response},
};

use crate::{Context, Error, Result, Stored};

/// The largest that any service sends is 3 MB.
pub const BODY_BYTES_MAX: usize = 16 << 20;

/// Where a source's webhooks are served.
pub fn path(source: &str) -> String {
    format!("/hooks/{source}")
}

/// Empty if it is absent or not text.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

/// Runs `work` in a task of its own, which goes on if the sender tires of waiting and the request is dropped.
pub(crate) async fn detached(work: impl Future<Output = Result<()>> + Send + 'static) -> Result<()> {
    tokio::spawn(work).await.unwrap_or_else(|_| Err(Error::unavailable("handling a delivery failed unexpectedly")))
}

/// 401, for a request that does not prove where it came from.
pub fn refuse(context: &Context, cause: &'static str) -> Response {
    context.monitor.refused(cause);
    (StatusCode::UNAUTHORIZED, cause).into_response()
}

/// 200 for a receipt; otherwise 503, which every service retries.
pub(crate) fn acknowledge(context: &Context, outcome: Result<Stored>) -> Response {
    match outcome {
        Ok(_) => StatusCode::OK.into_response(),
        Err(error) => {
            context.monitor.error(&error);
            (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "5")], "not stored; send it again").into_response()
        }
    }
}
