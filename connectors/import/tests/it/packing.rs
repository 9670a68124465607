//! Saves files as people and their tools do.

use std::io::{Cursor, Write};

use annals_import::{Collected, Options};
use jiff::tz::TimeZone;

pub type Files = Vec<(String, Vec<u8>)>;

pub fn utc() -> Options {
    Options { timezone: Some(TimeZone::UTC), ..Options::default() }
}

pub fn import_one(name: &str, bytes: impl AsRef<[u8]>) -> Collected {
    Collected::from_files(&[(name, bytes)], &utc()).unwrap()
}

/// The error and its help, as the user sees them.
pub fn refusal_of(name: &str, bytes: impl AsRef<[u8]>) -> String {
    let error = Collected::from_files(&[(name, bytes)], &utc()).unwrap_err();
    format!("{error}; {}", error.help())
}

pub fn rejections(found: &Collected) -> Vec<String> {
    found.rejections.iter().map(ToString::to_string).collect()
}

pub fn files(files: &[(&str, &str)]) -> Files {
    files.iter().map(|&(name, content)| (name.into(), content.into())).collect()
}

pub fn zip(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        zip.start_file(name.as_str(), zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn tar(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        tar.append_data(&mut header, name, &content[..]).unwrap();
    }
    tar.into_inner().unwrap()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = flate2::GzBuilder::new().filename("x").comment("y").write(Vec::new(), flate2::Compression::fast());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

pub fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

pub fn folder(files: &[(String, Vec<u8>)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }
    folder
}

/// A line of JSON Lines.
pub fn line(id: usize, text: &str) -> String {
    format!(r#"{{"id":"{id}","conversation":"ops","author":"Ada","sent_at":"2026-03-14T21:05:07Z","text":"{text}"}}"#)
        + "\n"
}
