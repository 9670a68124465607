//! What does tesseract see in this picture? It goes through a pipe, and never to the disk.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use annals_proto::Unread;

use crate::{Extracted, Extractor, kind::Kind, lines::word_count};

const PROGRAM: &str = "tesseract";
/// A smaller picture in a document is an icon or a logo.
const SCAN_BYTES_MIN: usize = 16 << 10;
/// A document with more words than this for each of its larger pictures is illustrated, and no scan.
const WORDS_PER_SCAN_MAX: usize = 25;

/// The error says why tesseract cannot read in `languages`, such as `eng+deu`.
pub fn check(languages: &str) -> Result<(), String> {
    let listed = Command::new(PROGRAM).arg("--list-langs").stdin(Stdio::null()).output();
    let listed = listed.map_err(|error| format!("{PROGRAM} cannot be run: {error}"))?.stdout;
    let has = |language: &&str| listed.split(u8::is_ascii_whitespace).any(|known| known == language.as_bytes());
    match languages.split('+').find(|language| language.is_empty() || !has(language)) {
        Some(language) => Err(format!("{PROGRAM} has no data for the language \"{language}\"")),
        None => Ok(()),
    }
}

/// `picture` must begin as one does: tesseract takes anything else for a list of paths and addresses to open.
pub(super) fn read(extractor: &Extractor, picture: &[u8]) -> Extracted {
    let run = || {
        let mut command = Command::new(PROGRAM);
        // The first mode also finds out which way up the page is.
        command.args(["stdin", "stdout", "--psm", "1", "-l", &extractor.languages]).env("OMP_THREAD_LIMIT", "1");
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
        // It reads all of the picture before it writes anything.
        let written = child.stdin.take()?.write_all(picture);
        let output = child.wait_with_output().ok().filter(|output| written.is_ok() && output.status.success())?;
        String::from_utf8(output.stdout).ok()
    };
    // Where it sees no word there may still be handwriting.
    let text = run().filter(|text| word_count(text) > 0);
    text.map_or_else(|| Extracted::nothing(Unread::Scan), |text| Extracted::of(text.trim().replace('\x0c', "\n")))
}

/// Reads a document's pictures, if it has so few words that they may be its content.
pub(super) fn add_scans(extractor: &mut Extractor, found: &mut Extracted, pictures: &[impl AsRef<[u8]>]) {
    if extractor.takes_inventory() {
        return pictures.iter().for_each(|picture| extractor.list_picture(picture.as_ref()));
    }
    let words = word_count(&found.text);
    let pictures = pictures.iter().map(AsRef::as_ref).filter(|bytes| words == 0 || bytes.len() >= SCAN_BYTES_MIN);
    let pictures = Vec::from_iter(pictures);
    if words >= WORDS_PER_SCAN_MAX * pictures.len() {
        return;
    }
    for picture in pictures {
        let is_raster = Kind::of("", "", picture) == Kind::Picture;
        found.append("", if is_raster { extractor.read("", "", picture) } else { Extracted::nothing(Unread::Scan) });
    }
}
