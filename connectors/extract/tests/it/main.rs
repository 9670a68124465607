//! Files of each kind, made here, and the words that must come out of them.

mod containers;
mod inventory;
mod mail;
mod office;
mod pdf;
mod text;

use std::io::{Cursor, Write};

use annals_extract::Extracted;
use annals_proto::Unread;

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Extracted {
    annals_extract::read(name, "", bytes.as_ref())
}

/// All of it was read, and each phrase stands in it with no letter glued to either end.
#[track_caller]
fn assert_says(found: &Extracted, phrases: &[&str]) {
    let words = |text: &str| {
        let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
        format!(" {} ", Vec::from_iter(words).join(" "))
    };
    assert_eq!(found.unread(), Unread::None, "{}", found.text);
    for phrase in phrases {
        assert!(words(&found.text).contains(&words(phrase)), "{phrase:?} is not in {:?}", found.text);
    }
}

fn zip(files: &[(&str, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes.as_ref()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// Whatever is cut off or changed, reading ends. A cut that loses `word` is owned up to.
fn assert_survives_damage(name: &str, bytes: &[u8], word: &str) {
    let mut chance = fastrand::Rng::with_seed(7);
    for _ in 0..60 {
        let found = read(name, &bytes[..chance.usize(16..bytes.len())]);
        assert!(found.text.contains(word) || found.unread() != Unread::None, "{name}: {:?}", found.text);
        let mut changed = bytes.to_vec();
        changed[chance.usize(..bytes.len())] ^= chance.u8(1..);
        read(name, changed);
    }
}
