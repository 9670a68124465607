//! What do the files in this zip, gzip, tar or mbox say?

use std::io::Cursor;

use annals_proto::Unread;
use flate2::read::MultiGzDecoder;
use mail_parser::mailbox::mbox::MessageIterator;
use zip::{ZipArchive, result::ZipError};

use super::office;
use crate::{Extracted, Extractor, text};

pub(super) type Zip<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// By the header's checksum, since the oldest tars have no magic.
pub fn is_tar(head: &[u8]) -> bool {
    let Some(block) = head.get(..512) else { return false };
    let mut header = tar::Header::from_byte_slice(block).clone();
    let Ok(stated) = header.cksum() else { return false };
    header.set_cksum();
    header.cksum().is_ok_and(|computed| computed == stated)
}

pub(super) fn zip(extractor: &mut Extractor, bytes: &[u8]) -> Extracted {
    let Ok(mut zip) = ZipArchive::new(Cursor::new(bytes)) else { return Extracted::nothing(Unread::Damaged) };
    let names = Vec::from_iter((0..zip.len()).map(|index| name_of(&mut zip, index)));
    if let Some(found) = office::read_package(extractor, &mut zip, &names, bytes) {
        return found;
    }
    let mut all = Extracted::default();
    for (index, name) in names.iter().enumerate().filter(|(_, name)| !is_clutter(name)) {
        let entry = inflate_entry(extractor, &mut zip, index);
        all.append(name, entry.map_or_else(Extracted::nothing, |bytes| extractor.read(name, "", &bytes)));
        if all.is_full() {
            break;
        }
    }
    all
}

/// Programs write names in the local code page, whatever the zip says.
fn name_of(zip: &mut Zip<'_>, index: usize) -> String {
    let entry = zip.by_index_raw(index);
    entry.map(|entry| text::decode(entry.name_raw(), None).text.replace('\\', "/")).unwrap_or_default()
}

pub(super) fn inflate_entry(extractor: &mut Extractor, zip: &mut Zip<'_>, index: usize) -> Result<Vec<u8>, Unread> {
    match zip.by_index_raw(index) {
        Ok(entry) if entry.encrypted() => return Err(Unread::Encrypted),
        Ok(entry) if entry.size() > extractor.inflatable_bytes() => return Err(Unread::TooLarge),
        _ => {}
    }
    match zip.by_index(index) {
        Ok(entry) => extractor.inflate(entry),
        Err(ZipError::Io(_) | ZipError::InvalidArchive(_)) => Err(Unread::Damaged),
        Err(_) => Err(Unread::UnknownKind),
    }
}

/// Folders, and what macOS and Windows leave in them.
fn is_clutter(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    path.ends_with('/') || name.starts_with("._") || matches!(name, ".DS_Store" | "Thumbs.db")
}

pub(super) fn gzip(extractor: &mut Extractor, name: &str, bytes: &[u8]) -> Extracted {
    let mut content = Vec::new();
    let inflated = extractor.inflate_into(MultiGzDecoder::new(bytes), &mut content);
    let mut found = Extracted::nothing(inflated.err().unwrap_or_default());
    found.append("", extractor.read(name.rsplit_once('.').map_or(name, |(inner, _)| inner), "", &content));
    found
}

pub(super) fn tar(extractor: &mut Extractor, bytes: &[u8]) -> Extracted {
    let (mut tar, mut all) = (tar::Archive::new(bytes), Extracted::default());
    for entry in tar.entries().into_iter().flatten() {
        let Ok(entry) = entry else {
            all.note(Unread::Damaged);
            break;
        };
        let name = text::decode(&entry.path_bytes(), None).text.into_owned();
        if entry.size() > 0 && !is_clutter(&name) && !entry.header().entry_type().is_pax_global_extensions() {
            all.append(&name, extractor.read_entry(&name, entry));
        }
        if all.is_full() {
            break;
        }
    }
    all
}

pub(super) fn mbox(extractor: &mut Extractor, bytes: &[u8]) -> Extracted {
    let mut all = Extracted::default();
    for mail in MessageIterator::new(bytes).flatten() {
        all.append("", extractor.read("", "message/rfc822", mail.contents()));
        if all.is_full() {
            break;
        }
    }
    all
}
