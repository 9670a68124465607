//! How much may a client send, and how slowly?

use std::{sync::Arc, time::Duration};

use annals_ops::ServerSettings;
use axum::{
    body::{Body, HttpBody},
    extract::Request,
    http::{StatusCode, header::CONTENT_ENCODING},
};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::problem::Problem;

/// All the bodies in memory together may take the room of this many of the largest.
const LARGEST_AT_ONCE: usize = 16;

pub struct Bodies {
    bytes_max: usize,
    patience: Duration,
    /// A permit for each byte.
    room: Arc<Semaphore>,
}

impl Bodies {
    pub fn new(settings: &ServerSettings) -> Self {
        let bytes_max = settings.body_bytes_max.get() as usize;
        let room = Semaphore::new(bytes_max.saturating_mul(LARGEST_AT_ONCE).min(Semaphore::MAX_PERMITS));
        let patience = Duration::from_secs(settings.client_timeout_seconds.get().into());
        Self { bytes_max, patience, room: Arc::new(room) }
    }

    /// The request with its whole body, and the room that it takes, to be kept until it is answered.
    pub async fn read(&self, request: Request) -> Result<(Request, Option<OwnedSemaphorePermit>), Problem> {
        let (head, body) = request.into_parts();
        if head.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
            let status = StatusCode::UNSUPPORTED_MEDIA_TYPE;
            return Err(Problem::new(status, "compressed bodies are not read", "send it without Content-Encoding"));
        }
        let (bytes, room) = tokio::time::timeout(self.patience, self.collect(body)).await.map_err(|_| {
            let message = format!("the body took more than {} s to arrive", self.patience.as_secs());
            Problem::new(StatusCode::REQUEST_TIMEOUT, message, "send less at a time")
        })??;
        Ok((Request::from_parts(head, bytes.into()), room))
    }

    async fn collect(&self, mut body: Body) -> Result<(Vec<u8>, Option<OwnedSemaphorePermit>), Problem> {
        let (mut bytes, mut room) = (Vec::new(), None::<OwnedSemaphorePermit>);
        self.check_size(body.size_hint().lower())?;
        while let Some(frame) = body.frame().await {
            let broken = |_| Problem::new(StatusCode::BAD_REQUEST, "the body broke off", "send the request again");
            let Ok(piece) = frame.map_err(broken)?.into_data() else { continue };
            self.check_size((bytes.len() + piece.len()) as u64)?;
            let more = self.room.clone().try_acquire_many_owned(piece.len() as u32);
            let more = more.map_err(|_| Problem::unavailable("too many large requests are under way"))?;
            match &mut room {
                Some(room) => room.merge(more),
                None => room = Some(more),
            }
            bytes.extend_from_slice(&piece);
        }
        Ok((bytes, room))
    }

    fn check_size(&self, bytes: u64) -> Result<(), Problem> {
        if bytes <= self.bytes_max as u64 {
            return Ok(());
        }
        let message = format!("the body is larger than {} bytes", self.bytes_max);
        Err(Problem::new(StatusCode::PAYLOAD_TOO_LARGE, message, "send less at a time"))
    }
}
