//! Where in the data folder is a word? Looks as a forensic examiner would, sharing no code with the purge.

use std::{fs, path::Path};

use annals_archive::{Layout, Options, testing::payloads_with_keys};
use prost::Message;

use crate::support::{Annals, files_under};

fn holds(bytes: &[u8], word: &str) -> bool {
    bytes.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
}

/// A term dictionary is compressed, and serves deleted documents as well as live ones.
fn index_holds(folder: &Path, word: &str) -> bool {
    let index = tantivy::Index::open_in_dir(folder).unwrap();
    let in_use: Vec<_> = index.searchable_segment_ids().unwrap().iter().map(|segment| segment.uuid_string()).collect();
    let dictionaries =
        files_under(folder).into_iter().filter(|path| path.extension().is_some_and(|kind| kind == "term"));
    for path in dictionaries {
        assert!(
            in_use.iter().any(|segment| path.file_stem().unwrap() == segment.as_str()),
            "{path:?} belongs to no segment"
        );
    }
    let searcher = index.reader().unwrap().searcher();
    searcher.segment_readers().iter().any(|segment| {
        index.schema().fields().any(|(field, _)| {
            let inverted = segment.inverted_index(field).unwrap();
            let mut terms = inverted.terms().stream().unwrap();
            std::iter::from_fn(|| terms.next().map(|(term, _)| holds(term, word))).any(|found| found)
        })
    })
}

fn store_holds(folder: &Path, word: &str) -> bool {
    let store = rocksdb::DB::open_for_read_only(&rocksdb::Options::default(), folder, false).unwrap();
    store
        .iterator(rocksdb::IteratorMode::Start)
        .map(Result::unwrap)
        .any(|(key, value)| holds(&key, word) || holds(&value, word))
}

/// The files whose names, bytes or decoded contents hold `word`, which must be its own stem.
pub fn scan(annals: &Annals, word: &str) -> Vec<String> {
    annals.close_segments();
    let found = files_under(&annals.data).into_iter().filter(|path| {
        let (name, folder) = (path.file_name().unwrap(), path.parent().unwrap());
        holds(path.as_os_str().as_encoded_bytes(), word)
            || holds(&fs::read(path).unwrap(), word)
            || (name == "meta.json" && index_holds(folder, word))
            || (name == "IDENTITY" && store_holds(folder, word))
    });
    found.map(|path| path.strip_prefix(&annals.data).unwrap().display().to_string()).collect()
}

/// The positions of the events that hold `word`, for someone who has every key that is left.
pub fn scan_sealed(annals: &Annals, word: &str) -> Vec<u64> {
    let payloads = payloads_with_keys(Options::new(Layout::new(&annals.alone().data)));
    payloads.into_iter().filter(|(_, payload)| holds(&payload.encode_to_vec(), word)).map(|(at, _)| at).collect()
}

/// For what is not a word, such as a vector.
pub fn holds_bytes(annals: &Annals, bytes: &[u8]) -> bool {
    let holds = |contents: Vec<u8>| contents.windows(bytes.len()).any(|window| window == bytes);
    files_under(&annals.data).into_iter().any(|path| holds(fs::read(path).unwrap()))
}

pub fn is_under(found: &[String], folder: &str) -> bool {
    found.iter().any(|path| path.starts_with(folder))
}
