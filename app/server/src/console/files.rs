//! How does a file reach the browser? Always as a download, which nothing renders in our origin.

use std::io::{self, Write};

use annals_archive::{SealedFile, SealedFolder};
use annals_ops::{Result, operations::exports::Destination, scratch::failed};
use axum::{
    body::{Body, Bytes},
    http::header,
    response::IntoResponse,
};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::visit::{Reply, Visit};

const PIECE_BYTES: u64 = 256 << 10;

pub fn download(name: &str, body: impl Into<Body>) -> Reply {
    let encoded: String = form_urlencoded::byte_serialize(name.as_bytes()).collect();
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".into()),
        (
            header::CONTENT_DISPOSITION,
            format!("attachment; filename*=UTF-8''{}", encoded.replace('+', "%20").replace('*', "%2A")),
        ),
        (header::CONTENT_SECURITY_POLICY, "default-src 'none'; sandbox".into()),
    ];
    Reply::Raw((headers, body.into()).into_response())
}

/// `write` fills the file, and gives its name. It is whole before any of it is sent, so that a failure can be told.
pub fn download_file(visit: &Visit<'_>, write: impl FnOnce(&mut dyn Write) -> Result<String>) -> Result<Reply> {
    let scratch = visit.context.engine.scratch()?;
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
    Ok(download(&name, Body::from_stream(pieces)))
}

/// `write` fills a folder, and gives the name for the zip of it.
pub fn download_folder(visit: &Visit<'_>, write: impl FnOnce(Destination) -> Result<String>) -> Result<Reply> {
    let (folder, name) = Destination::in_scratch(visit.context.engine, write)?;
    download_file(visit, |out| zip_into(out, &folder, &name).map(|()| format!("{name}.zip")).map_err(failed))
}

pub fn opened(folder: &SealedFolder, name: &str) -> io::Result<SealedFile> {
    folder.open_file(name)?.ok_or(io::ErrorKind::NotFound.into())
}

fn zip_into(out: &mut dyn Write, folder: &SealedFolder, name: &str) -> io::Result<()> {
    let mut zip = ZipWriter::new_stream(out);
    for path in folder.names() {
        let file = opened(folder, &path)?;
        zip.start_file(format!("{name}/{path}"), SimpleFileOptions::default().large_file(file.size() >= 1 << 31))?;
        io::copy(&mut file.into_reader(), &mut zip)?;
    }
    Ok(zip.finish().map(drop)?)
}
