//! Where in the data folder is a word? Looks as a forensic examiner would, sharing no code with the purge.

use std::{fs, path::Path};

use annals_archive::{
    Layout, Options, SealedFolder,
    testing::{OpenedFolder, opened_views, payloads_with_keys, salvage_store},
};
use annals_search::SealedDirectory;
use prost::Message;

use crate::support::{Annals, files_under};

fn holds(bytes: &[u8], word: &str) -> bool {
    bytes.windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
}

/// A term dictionary is compressed, and serves deleted documents as well as live ones.
fn index_holds(files: &SealedFolder, word: &str) -> bool {
    let index = tantivy::Index::open(SealedDirectory::new(files.clone())).unwrap();
    let in_use: Vec<_> = index.searchable_segment_ids().unwrap().iter().map(|segment| segment.uuid_string()).collect();
    for name in files.names() {
        assert!(in_use.iter().any(|segment| name.starts_with(segment)), "{name} belongs to no segment");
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

/// The files whose names, bytes or decoded contents hold `word`, for someone who has no key.
pub fn scan_clear(annals: &Annals, word: &str) -> Vec<String> {
    let found = files_under(&annals.data).into_iter().filter(|path| {
        holds(path.strip_prefix(&annals.data).unwrap().as_os_str().as_encoded_bytes(), word)
            || holds(&fs::read(path).unwrap_or_default(), word)
            || (path.ends_with("IDENTITY") && store_holds(path.parent().unwrap(), word))
    });
    found.map(|path| within(annals, &path)).collect()
}

/// As `scan_clear`, and the views that hold `word` once they are opened. It must be its own stem.
pub fn scan(annals: &Annals, word: &str) -> Vec<String> {
    annals.close_segments();
    let is_indexed = |it: &OpenedFolder| it.view == "index" && index_holds(&it.files, word);
    let views = opened_views(&options(annals)).unwrap().into_iter();
    let found = views.filter(|folder| folder.holds(word.as_bytes()) || is_indexed(folder));
    found.map(|folder| within(annals, &folder.path)).chain(scan_clear(annals, word)).collect()
}

/// Whether any of the store's files, however old, still says who sent this message and when.
pub fn store_describes(annals: &Annals, id: &str) -> bool {
    salvage_store(&options(annals)).rows.iter().any(|(found, row)| found.to_string() == id && row.author().is_some())
}

/// The keys in any of the store's files, however old.
pub fn names_in_store(annals: &Annals) -> std::collections::BTreeSet<Vec<u8>> {
    salvage_store(&options(annals)).names
}

fn within(annals: &Annals, path: &Path) -> String {
    path.strip_prefix(&annals.data).unwrap().display().to_string()
}

/// With the master key that the settings name.
fn options(annals: &Annals) -> Options {
    let layout = Layout::new(&annals.data);
    Options { master_key: annals_ops::Settings::load(&layout).unwrap().master_key(&layout), ..Options::new(layout) }
}

/// The positions of the events that hold `word`, for someone who has every key that is left.
pub fn scan_sealed(annals: &Annals, word: &str) -> Vec<u64> {
    let payloads = payloads_with_keys(options(annals.alone()));
    payloads.into_iter().filter(|(_, payload)| holds(&payload.encode_to_vec(), word)).map(|(at, _)| at).collect()
}

/// For what is not a word, such as a vector.
pub fn holds_bytes(annals: &Annals, bytes: &[u8]) -> bool {
    let holds = |contents: &Vec<u8>| contents.windows(bytes.len()).any(|window| window == bytes);
    files_under(&annals.data).into_iter().any(|path| holds(&fs::read(path).unwrap_or_default()))
        || opened_views(&options(annals)).unwrap().iter().flat_map(|folder| &folder.contents).any(holds)
}

pub fn is_under(found: &[String], folder: &str) -> bool {
    found.iter().any(|path| path.starts_with(folder))
}
