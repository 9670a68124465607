//! What does an RSMF file hold?
//!
//! It is read strictly as we write it. A lenient reader would leave room for a second zip, a second body or a repeated
//! field, which a review tool might show in place of the one that was checked.

use std::{
    collections::BTreeSet,
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
};

use annals_log::{Hash, listing};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::Value;
use tempfile::SpooledTempFile;
use zip::ZipArchive;

use crate::export::{
    manifest::read_at_most,
    mime,
    rsmf::{MANIFEST, ZIP, body_text, list},
};

const LINE_BYTES_MAX: u64 = 4096;
/// Counted after inflating.
const MANIFEST_BYTES_MAX: u64 = 512 << 20;
/// A larger zip goes to a temporary file that has no name.
const ZIP_IN_MEMORY_BYTES_MAX: usize = 64 << 20;

pub(super) struct RsmfFile {
    pub manifest: Value,
    pub zip: Zip,
}

pub(super) struct Zip(ZipArchive<SpooledTempFile>);

fn altered(what: &str) -> io::Error {
    io::Error::other(what.to_owned())
}

fn not_ours() -> io::Error {
    altered("its MIME structure is not the one that an export has")
}

impl RsmfFile {
    pub fn read(path: &Path) -> io::Result<Self> {
        let mut mail = BufReader::new(listing::open_regular(path)?);
        skip_headers(&mut mail)?;
        expect(&mut mail, |out| mime::begin_parts(out))?;
        expect(&mut mail, |out| mime::part(out, "application/zip", Some(ZIP)).map(drop))?;
        let mut zipped = io::BufWriter::new(SpooledTempFile::new(ZIP_IN_MEMORY_BYTES_MAX));
        decode_part(&mut mail, &mut zipped)?;
        let mut zip = ZipArchive::new(zipped.into_inner().map_err(io::IntoInnerError::into_error)?)?;

        let json = read_at_most(zip.by_name(MANIFEST)?, MANIFEST_BYTES_MAX)?;
        let manifest = serde_json::from_slice::<Value>(&json).ok();
        let manifest = manifest.filter(|manifest| serde_json::to_vec(manifest).is_ok_and(|again| again == json));
        let manifest = manifest.ok_or_else(|| altered("its manifest is not JSON as an export writes it"))?;
        let files = list(&manifest["events"]).iter().flat_map(|event| list(&event["attachments"]));
        let named = BTreeSet::from_iter(files.filter_map(|file| file["id"].as_str()).chain([MANIFEST]));
        if named.len() != zip.len() || !named.iter().all(|name| zip.index_for_name(name).is_some()) {
            return Err(altered("its zip does not hold exactly the files that its events name"));
        }

        expect(&mut mail, |out| mime::part(out, "text/plain", None).map(drop))?;
        let mut body = blake3::Hasher::new();
        decode_part(&mut mail, &mut body)?;
        let mut expected = blake3::Hasher::new();
        for piece in body_text(&manifest) {
            // A long name on many events could make far more text than the file holds.
            if expected.update(piece.as_bytes()).count() > body.count() {
                break;
            }
        }
        if expected.finalize() != body.finalize() {
            return Err(altered("its body is not the text of its events"));
        }
        expect(&mut mail, |out| mime::end_parts(out))?;
        if !mail.fill_buf()?.is_empty() {
            return Err(not_ours());
        }
        Ok(Self { manifest, zip: Zip(zip) })
    }
}

impl Zip {
    pub fn digest(&mut self, name: &str) -> Option<Hash> {
        Some(blake3::Hasher::new().update_reader(self.0.by_name(name).ok()?).ok()?.finalize().into())
    }
}

/// Gives the next line without its end, unless it begins with this byte.
fn line_unless(mail: &mut impl BufRead, first: u8) -> io::Result<Option<Vec<u8>>> {
    if mail.fill_buf()?.first() == Some(&first) {
        return Ok(None);
    }
    let mut line = Vec::with_capacity(80);
    mail.take(LINE_BYTES_MAX).read_until(b'\n', &mut line)?;
    let length = line.strip_suffix(b"\r\n").filter(|text| !text.contains(&b'\r')).ok_or_else(not_ours)?.len();
    line.truncate(length);
    Ok(Some(line))
}

/// Up to `MIME-Version`. None of those before it may say how to read the mail, or end its headers.
fn skip_headers(mail: &mut impl BufRead) -> io::Result<()> {
    while let Some(line) = line_unless(mail, b'M')? {
        let is_content = line.get(..8).is_some_and(|start| start.eq_ignore_ascii_case(b"Content-"));
        if is_content || line.trim_ascii().is_empty() {
            return Err(not_ours());
        }
    }
    Ok(())
}

/// Reads past the bytes that `write` gives.
fn expect(mail: &mut impl BufRead, write: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<()> {
    let (mut expected, mut found) = (Vec::new(), Vec::new());
    write(&mut expected)?;
    mail.take(expected.len() as u64).read_to_end(&mut found)?;
    if found == expected { Ok(()) } else { Err(not_ours()) }
}

/// Up to the next boundary.
fn decode_part(mail: &mut impl BufRead, out: &mut impl Write) -> io::Result<()> {
    while let Some(line) = line_unless(mail, b'-')? {
        out.write_all(&BASE64.decode(line).map_err(|_| not_ours())?)?;
    }
    Ok(())
}
