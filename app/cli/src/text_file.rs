//! What does a small file that the user names say?

use std::{fs::File, io::Read, path::Path};

use annals_ops::{Code, Failure, Result};

fn unreadable(path: &Path, why: impl std::fmt::Display, help: &str) -> Failure {
    Failure::new(Code::UnreadableInput, format!("cannot read {}: {why}", path.display()), help)
}

/// `help` says what kind of file is wanted.
pub fn bytes(path: &Path, bytes_max: usize, help: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(bytes_max as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| unreadable(path, error, help))?;
    if bytes.len() > bytes_max {
        return Err(unreadable(path, format!("it is larger than {} KiB", bytes_max >> 10), help));
    }
    Ok(bytes)
}

/// No charset is guessed, since a rule for a misread name would cover nothing. Its parser checks `text_bytes_max`.
pub fn unicode(path: &Path, text_bytes_max: usize, help: &str) -> Result<String> {
    // UTF-16 takes up to twice the room, and a mark.
    let bytes = bytes(path, 2 * text_bytes_max + 2, help)?;
    let text = annals_extract::text::exactly(&bytes).map(Into::into);
    text.ok_or_else(|| unreadable(path, "it is not UTF-8 text", "save it as UTF-8"))
}
