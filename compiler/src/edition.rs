//! Which pages does a save keep, which does it store anew, and which go?

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
};

use annals_archive::Result;
use parking_lot::Mutex;
use prost::{Message, bytes::Bytes};

use crate::{
    catalogue::Card,
    pages::Row,
    reading::PageText,
    short_hash,
    tables::{Editor, Table, Tables},
};

/// What is known of a stored page without reading it.
#[derive(Clone, PartialEq, Message)]
pub(crate) struct PageRecord {
    /// A hash of its text.
    #[prost(fixed64, tag = 1)]
    pub content: u64,
    #[prost(uint64, tag = 2)]
    pub bytes: u64,
    /// A hash of the draft that it was made from.
    #[prost(fixed64, tag = 3)]
    pub draft: u64,
    /// A hash of what its job was given.
    #[prost(fixed64, tag = 4)]
    pub setting: u64,
    /// What else its draft went by: four bytes for each fact.
    #[prost(bytes = "bytes", tag = 5)]
    pub facts: Bytes,
    /// Its line in the index.
    #[prost(message, optional, tag = 6)]
    pub row: Option<Row>,
    /// Lint has found nothing to say of this text.
    #[prost(bool, tag = 7)]
    pub is_linted: bool,
}

/// The paths of the pages that have changed.
#[derive(Default)]
pub(crate) struct PageChanges {
    /// Each with whether there was no such page before.
    pub written: BTreeMap<String, bool>,
    pub removed: BTreeSet<String>,
    /// The sum of the hashes of all the pages that there then are.
    pub sum: u64,
}

impl PageChanges {
    pub fn then(&mut self, later: Self) {
        self.sum = later.sum;
        for (path, is_new) in later.written {
            let is_new = is_new && !self.removed.remove(&path);
            self.written.entry(path).or_insert(is_new);
        }
        for path in later.removed {
            if self.written.remove(&path) != Some(true) {
                self.removed.insert(path);
            }
        }
    }
}

/// One pass over the wiki. Every page must be kept or put: the rest are removed at the end.
pub(crate) struct Edition {
    /// By path, each with whether it stays.
    before: foldhash::HashMap<String, (PageRecord, AtomicBool)>,
    written: Mutex<BTreeMap<String, bool>>,
    /// What writing has added to the sum of the pages' hashes.
    added: AtomicU64,
}

impl Edition {
    pub fn after(tables: &Tables) -> Result<Self> {
        let before = tables.by_path(Table::Pages)?.into_iter().map(|(path, record)| (path, (record, false.into())));
        Ok(Self { before: before.collect(), written: Mutex::default(), added: 0.into() })
    }

    pub fn record(&self, path: &str) -> Option<&PageRecord> {
        self.before.get(path).map(|(record, _)| record)
    }

    pub fn keep(&self, path: &str) {
        self.before.get(path).into_iter().for_each(|(_, stays)| stays.store(true, Relaxed));
    }

    /// `text` is asked for only if `record` has another draft than the stored page.
    pub fn put(
        &self,
        editor: &Editor,
        path: &str,
        mut record: PageRecord,
        text: impl FnOnce() -> Result<String>,
    ) -> Result<()> {
        self.keep(path);
        let former = self.record(path);
        if let Some(&PageRecord { content, bytes, is_linted, .. }) = former {
            record = PageRecord { content, bytes, is_linted, ..record };
        }
        if former.is_none_or(|former| former.draft != record.draft) {
            let page = PageText { path: path.into(), text: text()? };
            let content = short_hash(&page.text);
            if former.is_none_or(|former| former.content != content) {
                record = PageRecord { content, bytes: page.text.len() as u64, is_linted: false, ..record };
                editor.put_text(path, &page.text)?;
                editor.put(Table::Cards, path, &Card::of(&page))?;
                self.written.lock().insert(path.into(), former.is_none());
                self.added.fetch_add(content.wrapping_sub(former.map_or(0, |former| former.content)), Relaxed);
            }
        }
        if former == Some(&record) { Ok(()) } else { editor.put(Table::Pages, path, &record) }
    }

    /// For a page that has no quotation to fill in.
    pub fn put_whole(&self, editor: &Editor, path: &str, text: String) -> Result<()> {
        self.put(editor, path, PageRecord { draft: short_hash(&text), ..PageRecord::default() }, || Ok(text))
    }

    /// Also gives how many pages each folder has, the root's under the empty name.
    pub fn finish(self, editor: &Editor) -> (PageChanges, BTreeMap<String, u64>) {
        let (mut changes, mut by_folder) = (
            PageChanges { written: self.written.into_inner(), sum: self.added.into_inner(), removed: BTreeSet::new() },
            BTreeMap::new(),
        );
        let kept = self.before.iter().filter_map(|(path, (record, stays))| {
            let stays = stays.load(Relaxed);
            changes.sum = changes.sum.wrapping_add(if stays { record.content } else { 0 });
            changes.removed.extend((!stays).then(|| path.clone()));
            stays.then_some(path)
        });
        for path in kept.chain(changes.written.iter().filter(|(_, is_new)| **is_new).map(|(path, _)| path)) {
            *by_folder.entry(path.split_once('/').map_or("", |(folder, _)| folder)).or_default() += 1;
        }
        let by_folder = by_folder.into_iter().map(|(folder, pages)| (folder.to_owned(), pages)).collect();
        for path in &changes.removed {
            Table::OF_A_PAGE.into_iter().for_each(|table| editor.remove(table, path));
        }
        (changes, by_folder)
    }
}
