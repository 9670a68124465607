//! Which files does a zip, tar or gzip file hold?

use std::{
    io::{self, BufReader},
    sync::Arc,
};

use annals_extract::{is_tar, text};
use zip::CompressionMethod;

use super::{
    File,
    bytes::{Reader, damaged},
    file::Source,
    inflate::{Allowance, Framing, is_gzip},
    names,
};
use crate::limits;

/// Enough to hold a tar's first header.
const HEAD_BYTES: usize = 512;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Container {
    Zip,
    Tar,
    Gzip,
}

impl Container {
    /// A file that cannot be read is none. Whoever reads it next reports that.
    pub fn of(file: &File) -> Option<Self> {
        let head = &file.head(HEAD_BYTES).ok()?;
        if head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06") {
            Some(Self::Zip)
        } else if is_gzip(head) {
            Some(Self::Gzip)
        } else {
            is_tar(head).then_some(Self::Tar)
        }
    }

    /// Adds the entries to `entries`. After an error, those before the damage are there.
    pub fn list(self, file: &File, entries: &mut Vec<File>, allowance: &Allowance) -> io::Result<()> {
        match self {
            Self::Zip => list_zip(file, entries),
            Self::Tar => list_tar(file, entries),
            Self::Gzip => list_gzip(file, entries, allowance),
        }
    }
}

/// Keeps a container that is itself compressed open, so that its entries share one seekable decoder.
fn shared(file: &File) -> io::Result<Arc<Source>> {
    Ok(match &**file.source() {
        source @ (Source::Deflated { .. } | Source::Deflated64 { .. }) => Arc::new(Source::Open(source.open()?)),
        _ => file.source().clone(),
    })
}

fn list_zip(file: &File, entries: &mut Vec<File>) -> io::Result<()> {
    let unreadable = |error| damaged(format!("the zip is damaged or was not downloaded in full ({error})"));
    let whole = shared(file)?;
    let reader = BufReader::with_capacity(1 << 10, Reader::new(whole.open()?, None));
    let mut zip = zip::ZipArchive::new(reader).map_err(unreadable)?;
    if ["[Content_Types].xml", "mimetype"].iter().any(|name| zip.index_for_name(name).is_some()) {
        // An office document, which is a file in its own right.
        return Ok(());
    }
    let mut inflated = 0u64;
    let mut fault = Ok(());
    for index in 0..zip.len() {
        let entry = match zip.by_index_raw(index) {
            Ok(entry) => entry,
            Err(error) => {
                fault = Err(unreadable(error));
                continue;
            }
        };
        // Slack writes UTF-8 without setting the flag that says so.
        let name =
            std::str::from_utf8(entry.name_raw()).map(Into::into).or_else(|_| entry.name()).map_err(unreadable)?;
        let Some(path) = names::entry_path(file.path(), &name).filter(|_| entry.is_file()) else { continue };
        inflated = inflated.saturating_add(entry.size());
        if inflated > limits::inflated_bytes_max(file.size()) {
            entries.clear();
            return Err(limits::inflates_too_much());
        }
        let start = entry.data_start().ok_or_else(|| damaged("the zip is damaged"))?;
        let range = Source::Range { of: whole.clone(), start, size: entry.compressed_size() };
        let source = match entry.compression() {
            _ if entry.encrypted() => Source::Unreadable("it needs a password; unpack the zip first".into()),
            CompressionMethod::STORE => range,
            CompressionMethod::DEFLATE => {
                let framing = Framing::Zip { crc: entry.crc32(), size: entry.size() };
                Source::Deflated { packed: Arc::new(range), framing }
            }
            CompressionMethod::DEFLATE64 => {
                Source::Deflated64 { packed: Arc::new(range), crc: entry.crc32(), size: entry.size() }
            }
            _ => Source::Unreadable("it is compressed by a method other than Deflate; unpack the zip first".into()),
        };
        entries.push(File::new(path, entry.size(), None, source));
    }
    fault
}

fn list_tar(file: &File, entries: &mut Vec<File>) -> io::Result<()> {
    // The crate's own messages quote the bytes that it could not read.
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::Other => damaged("the tar is damaged or was not downloaded in full"),
        _ => error,
    };
    let whole = shared(file)?;
    let mut tar = tar::Archive::new(Reader::new(whole.open()?, None));
    for entry in tar.entries_with_seek()? {
        let entry = entry.map_err(unreadable)?;
        let kind = entry.header().entry_type();
        let path = names::entry_path(file.path(), &text::decode(&entry.path_bytes(), None).text);
        let Some(path) = path.filter(|_| kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse()) else {
            continue;
        };
        let seconds = entry.header().mtime().ok().and_then(|seconds| i64::try_from(seconds).ok());
        let modified = seconds.filter(|&seconds| seconds > 0).and_then(|seconds| seconds.checked_mul(1_000_000));
        let source = if kind.is_gnu_sparse() {
            Source::Unreadable("it is stored as a sparse file; unpack the tar first".into())
        } else {
            Source::Range { of: whole.clone(), start: entry.raw_file_position(), size: entry.size() }
        };
        entries.push(File::new(path, entry.size(), modified, source));
        if entries.len() > limits::FILES_MAX {
            return Err(limits::too_many_files());
        }
    }
    Ok(())
}

/// The content goes beside the gzip file, as `gunzip` would leave it, so that it finds its neighbours.
fn list_gzip(file: &File, entries: &mut Vec<File>, allowance: &Allowance) -> io::Result<()> {
    const USUAL_RATIO: u64 = 4;
    let path = match file.path().rsplit_once('.') {
        Some((stem, _)) if file.has_extension("gz") => stem.to_owned(),
        Some((stem, _)) if file.has_extension("tgz") => format!("{stem}.tar"),
        _ => format!("{}/{}", file.path(), file.name()),
    };
    let source = Source::Deflated { packed: file.source().clone(), framing: Framing::Gzip(allowance.share()) };
    entries.push(File::new(path, file.size().saturating_mul(USUAL_RATIO), file.modified(), source));
    Ok(())
}
