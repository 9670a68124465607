//! How do logs reach an auditor's witness? By C2SP's one request, `POST /add-checkpoint`.

use std::{
    num::NonZeroU32,
    path::Path,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use annals_log::witness::{Refusal, Witness};
use annals_ops::{Result, ServerSettings};
use axum::{
    extract::Request,
    http::{Method, StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use tokio::runtime::Builder;

use crate::{bind, body::Bodies, cannot_start, connections, start_logging, stop_on_signal, tls};

/// Room for 63 hashes and a checkpoint with many signatures.
const BODY_BYTES_MAX: NonZeroU32 = NonZeroU32::new(128 << 10).unwrap();

struct Desk {
    witness: Arc<Witness>,
    settings: ServerSettings,
    bodies: Bodies,
}

/// Serves until SIGINT or SIGTERM. `on_ready` is given the witness's URL.
pub fn serve(witness: Witness, settings: ServerSettings, on_ready: impl FnOnce(&str)) -> Result<()> {
    let settings = ServerSettings { body_bytes_max: BODY_BYTES_MAX, ..settings };
    let (tls, listener) = (tls::acceptor(&settings, Path::new(""))?, bind(&settings.listen)?);
    let url =
        format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().map_err(cannot_start)?);
    start_logging(settings.log);
    let (stop, runtime) =
        (stop_on_signal()?, Builder::new_current_thread().enable_all().build().map_err(cannot_start)?);
    let desk = Arc::new(Desk { witness: Arc::new(witness), bodies: Bodies::new(&settings), settings });
    runtime.block_on(async {
        let listener = tokio::net::TcpListener::from_std(listener).map_err(cannot_start)?;
        on_ready(&url);
        connections::accept(listener, tls, desk, stop).await;
        Ok(())
    })
}

impl connections::Service for Desk {
    fn settings(&self) -> &ServerSettings {
        &self.settings
    }

    async fn answer(&self, request: Request) -> Response {
        if request.method() != Method::POST || request.uri().path() != "/add-checkpoint" {
            return (StatusCode::NOT_FOUND, "this witness takes only POST /add-checkpoint\n").into_response();
        }
        let (request, _room) = match self.bodies.read(request).await {
            Ok(read) => read,
            Err(problem) => return problem.into_response(),
        };
        let body = axum::body::to_bytes(request.into_body(), usize::MAX).await.unwrap_or_default();
        let (witness, now) = (self.witness.clone(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        match tokio::task::spawn_blocking(move || witness.add_checkpoint(&body, now.as_secs())).await {
            Ok(Ok(line)) => line.into_response(),
            Ok(Err(refusal)) => refuse(&refusal),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }
}

fn refuse(refusal: &Refusal) -> Response {
    let status = StatusCode::from_u16(refusal.http_status()).expect("it is a status");
    match refusal {
        Refusal::OtherSize(size) => {
            return (status, [(CONTENT_TYPE, "text/x.tlog.size")], format!("{size}\n")).into_response();
        }
        Refusal::Storage(_) => {
            tracing::error!(cause = %refusal, "the witness cannot use its folder");
            return status.into_response();
        }
        Refusal::Inconsistent { .. } => tracing::error!(cause = %refusal, "a log may have been rewritten"),
        _ => tracing::info!(cause = %refusal, "a request was refused"),
    }
    (status, format!("{refusal}\n")).into_response()
}
