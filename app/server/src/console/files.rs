//! How does a file reach the browser? Always as a download, which nothing renders in our origin.

use std::{
    fs::{self, File},
    io::{self, Read, Seek},
    path::Path,
};

use annals_ops::{Code, Failure, Result, Scratch, operations::exports::Destination};
use axum::{
    body::{Body, Bytes},
    http::header,
    response::IntoResponse,
};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::visit::{Reply, Visit};

const PIECE_BYTES: u64 = 256 << 10;

pub fn failed(error: io::Error) -> Failure {
    let code = if error.kind() == io::ErrorKind::StorageFull { Code::DiskFull } else { Code::Failed };
    Failure::new(code, format!("cannot use a temporary file: {error}"), "check the room in the data folder")
}

/// It has no name, so it goes with the download, or with the process.
pub fn nameless(visit: &Visit<'_>) -> Result<File> {
    tempfile::tempfile_in(visit.context.archive().options().layout.state()).map_err(failed)
}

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

pub fn download_file(name: &str, mut file: File) -> Result<Reply> {
    file.rewind().map_err(failed)?;
    let pieces = futures_util::stream::try_unfold(file, async |file| {
        let read = tokio::task::spawn_blocking(move || {
            let mut piece = Vec::new();
            (&file).take(PIECE_BYTES).read_to_end(&mut piece)?;
            io::Result::Ok((!piece.is_empty()).then(|| (Bytes::from(piece), file)))
        });
        read.await.map_err(io::Error::other)?
    });
    Ok(download(name, Body::from_stream(pieces)))
}

/// `write` fills a folder, and gives the name for the zip of it.
pub fn download_folder(visit: &Visit<'_>, write: impl FnOnce(Destination) -> Result<String>) -> Result<Reply> {
    let scratch = Scratch::new(&visit.context.archive().options().layout)?;
    let (name, mut zip) = (write(Destination::within(&scratch)?)?, ZipWriter::new(nameless(visit)?));
    add_folder(&mut zip, scratch.path(), &name).map_err(failed)?;
    download_file(&format!("{name}.zip"), zip.finish().map_err(|error| failed(error.into()))?)
}

fn add_folder(zip: &mut ZipWriter<File>, folder: &Path, name: &str) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, about) = (format!("{name}/{}", entry.file_name().to_string_lossy()), entry.metadata()?);
        if about.is_dir() {
            add_folder(zip, &entry.path(), &name)?;
        } else {
            zip.start_file(name, SimpleFileOptions::default().large_file(about.len() >= 1 << 31))?;
            io::copy(&mut File::open(entry.path())?, zip)?;
        }
    }
    Ok(())
}
