//! How does a file or a folder reach the browser?

use std::io::{self, Write};

use annals_archive::SealedFolder;
use annals_ops::{Result, operations::exports::Destination, scratch::failed};
use axum::body::Body;
use zip::{ZipWriter, write::SimpleFileOptions};

use super::visit::{Reply, Visit};
use crate::downloads;
pub use crate::downloads::opened;

pub fn download(name: &str, body: impl Into<Body>) -> Reply {
    Reply::Raw(downloads::of(name, body))
}

pub fn download_file(visit: &Visit<'_>, write: impl FnOnce(&mut dyn Write) -> Result<String>) -> Result<Reply> {
    downloads::of_file(visit.context.engine, write).map(Reply::Raw)
}

/// `write` fills a folder, and gives the name for the zip of it.
pub fn download_folder(visit: &Visit<'_>, write: impl FnOnce(Destination) -> Result<String>) -> Result<Reply> {
    let (folder, name) = Destination::in_scratch(visit.context.engine, write)?;
    download_file(visit, |out| zip_into(out, &folder, &name).map(|()| format!("{name}.zip")).map_err(failed))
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
