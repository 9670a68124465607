//! What does a wiki store, and under which keys? All wikis share one sealed map, so they are saved as one.
//!
//! A key is the wiki's name, a zero, a letter for the table, and then what the table says.

use std::ops::ControlFlow::{Break, Continue};

use annals_archive::{Error, MapReader, Result, SealedMap};
use prost::{Message, bytes::Bytes};

use crate::VIEW_NAME;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Table {
    /// One value each.
    Ledger = b'L',
    Manifest = b'M',
    Standings = b'S',
    /// By a block of ids: where each message was counted.
    Placements = b'b',
    /// By a chapter's number.
    Notes = b'n',
    /// By a term's key: its counts over all chapters.
    Terms = b't',
    /// The terms that would do as topics, the weightiest first.
    RankedTerms = b'r',
    /// By name, and again with the most named first.
    Tickets = b'k',
    RankedTickets = b'K',
    /// By a message's identity: how many chapters reply to it from elsewhere.
    RepliedTo = b'a',
    /// By a term, person, ticket or question: the chapters whose notes have it.
    Chapters = b'c',
    /// By subject.
    Dossiers = b'd',
    /// Each by a page's path.
    Pages = b'p',
    Texts = b'x',
    Cards = b'y',
    Quotations = b'z',
}

impl Table {
    pub const OF_A_PAGE: [Self; 4] = [Self::Pages, Self::Texts, Self::Cards, Self::Quotations];
    /// What the pages are worked out from.
    pub const WORKINGS: [Self; 11] = [
        Self::Ledger,
        Self::Standings,
        Self::Placements,
        Self::Notes,
        Self::Terms,
        Self::RankedTerms,
        Self::Tickets,
        Self::RankedTickets,
        Self::RepliedTo,
        Self::Chapters,
        Self::Dossiers,
    ];
}

pub(crate) fn in_files(error: std::io::Error) -> Error {
    Error::in_files_of(VIEW_NAME)(error)
}

pub(crate) fn damaged() -> Error {
    Error::in_view(VIEW_NAME)("what it has stored does not add up")
}

pub(crate) fn decode<T: Message + Default>(bytes: Bytes) -> Result<T> {
    T::decode(bytes).map_err(|_| damaged())
}

pub(crate) fn prefix_of(wiki: &str) -> Vec<u8> {
    [wiki.as_bytes(), &[0]].concat()
}

/// One wiki's tables, as of one flush.
#[derive(Clone)]
pub(crate) struct Tables {
    map: MapReader,
    prefix: Vec<u8>,
}

impl Tables {
    pub fn of(map: &MapReader, wiki: &str) -> Self {
        Self { map: map.clone(), prefix: prefix_of(wiki) }
    }

    pub fn bytes(&self, table: Table, key: impl AsRef<[u8]>) -> Result<Option<Bytes>> {
        self.map.get(&self.key(table, key)).map_err(in_files)
    }

    pub fn get<T: Message + Default>(&self, table: Table, key: impl AsRef<[u8]>) -> Result<Option<T>> {
        self.bytes(table, key)?.map(decode).transpose()
    }

    /// In the order of keys, for as long as `visit` says to go on.
    pub fn each<T: Message + Default>(&self, table: Table, mut visit: impl FnMut(&[u8], T) -> bool) -> Result<()> {
        let mut outcome = Ok(());
        let scanned =
            self.map.scan(&self.key(table, []), |key, bytes| match decode(bytes).map(|value| visit(key, value)) {
                Ok(true) => Continue(()),
                other => {
                    outcome = other.map(drop);
                    Break(())
                }
            });
        scanned.map_err(in_files).and(outcome)
    }

    /// Of a table whose keys are paths.
    pub fn by_path<T: Message + Default>(&self, table: Table) -> Result<Vec<(String, T)>> {
        let mut all = Vec::new();
        self.each(table, |path, value| {
            all.push((String::from_utf8_lossy(path).into_owned(), value));
            true
        })?;
        Ok(all)
    }

    fn key(&self, table: Table, key: impl AsRef<[u8]>) -> Vec<u8> {
        [&self.prefix, &[table as u8][..], key.as_ref()].concat()
    }
}

/// One wiki's tables, being changed. What is put can be read after `flush`.
pub(crate) struct Editor<'a> {
    map: &'a mut SealedMap,
    pub flushed: Tables,
}

impl<'a> Editor<'a> {
    pub fn of(map: &'a mut SealedMap, wiki: &str) -> Self {
        Self { flushed: Tables::of(map.reader(), wiki), map }
    }

    pub fn put(&self, table: Table, key: impl AsRef<[u8]>, value: &impl Message) -> Result<()> {
        self.map.put(&self.flushed.key(table, key), &value.encode_to_vec()).map_err(in_files)
    }

    /// Removes the key if the value is empty.
    pub fn set(&self, table: Table, key: impl AsRef<[u8]>, value: &impl Message) -> Result<()> {
        if value.encoded_len() > 0 {
            return self.put(table, key, value);
        }
        self.remove(table, key);
        Ok(())
    }

    pub fn put_text(&self, path: &str, text: &str) -> Result<()> {
        self.map.put_text(&self.flushed.key(Table::Texts, path), text.as_bytes()).map_err(in_files)
    }

    pub fn remove(&self, table: Table, key: impl AsRef<[u8]>) {
        self.map.remove(&self.flushed.key(table, key));
    }

    pub fn clear(&self, table: Table) -> Result<()> {
        self.map.remove_all(&self.flushed.key(table, [])).map_err(in_files)
    }

    pub fn flush(&mut self) -> Result<()> {
        self.map.flush().map_err(in_files)?;
        self.flushed.map = self.map.reader().clone();
        Ok(())
    }
}
