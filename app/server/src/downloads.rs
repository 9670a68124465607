//! How is a file sent? Always as a download, which no browser renders in our origin.

use std::io::{self, Write};

use annals_archive::{SealedFile, SealedFolder};
use annals_ops::{Engine, Result, scratch::failed};
use axum::{
    body::{Body, Bytes},
    http::header,
    response::{IntoResponse, Response},
};

const PIECE_BYTES: u64 = 256 << 10;

pub fn of(name: &str, body: impl Into<Body>) -> Response {
    let encoded: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{}", encoded.replace('+', "%20").replace('*', "%2A")),
        ),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
    ];
    (headers, body.into()).into_response()
}

/// `write` fills the file, and gives its name. It is whole before any of it is sent, so that a failure can be told.
pub fn of_file(engine: &Engine, write: impl FnOnce(&mut dyn Write) -> Result<String>) -> Result<Response> {
    let scratch = engine.scratch()?;
    let mut out = scratch.create("").map_err(failed)?;
    let name = write(&mut out)?;
    let file = out.finish().and_then(|()| opened(&scratch, "")).map_err(failed)?;
    let pieces = futures_util::stream::try_unfold((file, 0), async |(file, start)| {
        let read = tokio::task::spawn_blocking(move || {
            let piece = file.read(start..start + PIECE_BYTES)?;
            io::Result::Ok((!piece.is_empty()).then(|| (Bytes::from(piece), (file, start + PIECE_BYTES))))
        });
        read.await.map_err(io::Error::other)?
    });
    Ok(of(&name, Body::from_stream(pieces)))
}

pub fn opened(folder: &SealedFolder, name: &str) -> io::Result<SealedFile> {
    folder.open_file(name)?.ok_or(io::ErrorKind::NotFound.into())
}
