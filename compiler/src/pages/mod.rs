//! What does each kind of page say? These functions only read; `build` decides which of them to call.

mod chapter;
mod conversation;
mod index;
mod log;
mod page;
mod person;

use annals_archive::Reader;
pub(crate) use chapter::{Place, chapter};
pub(crate) use conversation::conversation;
use foldhash::HashMap;
pub(crate) use index::index;
pub(crate) use log::log;
pub(crate) use page::Page;
pub(crate) use person::person;

use crate::{
    ledger::{Activity, Chapter, Highlight, Ledger, Share, Volume},
    names::{Label, Names},
};

#[derive(Clone, Copy)]
pub(crate) struct Sources<'a> {
    pub reader: &'a Reader,
    pub names: &'a Names<'a>,
}

/// A conversation that has pages.
pub(crate) struct Book<'a> {
    pub id: u64,
    pub label: &'a Label,
    pub volume: &'a Volume,
    pub activity: Activity,
}

/// Someone who wrote in one.
pub(crate) struct Author<'a> {
    pub id: u64,
    pub activity: Activity,
    /// By conversation, then by period.
    pub shares: Vec<(&'a Book<'a>, &'a Chapter, &'a Share)>,
}

impl<'a> Book<'a> {
    /// In the order of their ids.
    pub fn all(ledger: &'a Ledger, names: &'a Names) -> Vec<Self> {
        let written = ledger.volumes.iter().filter(|(_, volume)| !volume.chapters.is_empty());
        let books = written.filter_map(|(&id, volume)| {
            let activity = volume.chapters.iter().map(|chapter| chapter.activity).sum();
            Some(Self { id, label: names.conversation(id)?, volume, activity })
        });
        books.collect()
    }

    fn path_of(&self, chapter: &Chapter) -> String {
        self.label.chapter_path(chapter.period)
    }

    fn highlights(&self) -> impl Iterator<Item = (&Self, &'a Chapter, &'a Highlight)> {
        let chapters = self.volume.chapters.iter();
        chapters.flat_map(move |chapter| chapter.highlights.iter().map(move |highlight| (self, chapter, highlight)))
    }
}

impl<'a> Author<'a> {
    /// In the order of their ids.
    pub fn all(books: &'a [Book<'a>]) -> Vec<Self> {
        let mut authors = HashMap::default();
        for book in books {
            for chapter in &book.volume.chapters {
                for share in &chapter.shares {
                    let new = || Self { id: share.person, activity: Activity::default(), shares: Vec::new() };
                    let author = authors.entry(share.person).or_insert_with(new);
                    author.activity.add(share.activity);
                    author.shares.push((book, chapter, share));
                }
            }
        }
        let mut authors: Vec<_> = authors.into_values().collect();
        authors.sort_unstable_by_key(|author| author.id);
        authors
    }
}

/// The first `limit` by `key`, which must leave no ties.
fn best<T, K: Ord>(items: impl IntoIterator<Item = T>, limit: usize, key: impl Fn(&T) -> K) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    if items.len() > limit {
        items.select_nth_unstable_by_key(limit, &key);
        items.truncate(limit);
    }
    items.sort_unstable_by_key(key);
    items
}
