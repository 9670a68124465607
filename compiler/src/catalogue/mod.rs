//! What is on each page, for those who would otherwise read them all? The page index: a card for each.
//!
//! It is one file beside the ledger. Every save replaces it with the cards of the pages as they then are, so it forgets
//! when they do. A card counts only for the very bytes that it was made from, and a reader makes any that is missing.

mod card;
mod stems;

use std::{collections::BTreeMap, path::Path};

use annals_archive::Result;
use annals_disk::{Disk, RealDisk};
pub(crate) use card::Card;
use prost::Message;
pub(crate) use stems::{StemKey, each_word, stem};

use crate::{checked, folder::Folder, ledger::Written, parallel, reading::PageText, short_hash};

const FILE: &str = "catalogue";

#[derive(Message)]
pub(crate) struct Catalogue {
    /// By a hash of the path.
    #[prost(btree_map = "fixed64, message", tag = 1)]
    cards: BTreeMap<u64, Card>,
}

impl Catalogue {
    /// Empty if it is missing or damaged. `home` is the wiki's folder in the view.
    pub fn load(home: &Path) -> Result<Self> {
        Ok(checked::read(&home.join(FILE))?.and_then(|bytes| Self::decode(bytes).ok()).unwrap_or_default())
    }

    /// Of the page at this hash of a path, if its text has this hash.
    pub fn card(&self, path: u64, content: u64) -> Option<&Card> {
        self.cards.get(&path).filter(|card| card.content == content)
    }

    pub fn covers(&self, pages: &BTreeMap<u64, Written>) -> bool {
        let contents = self.cards.iter().map(|(path, card)| (path, card.content));
        contents.eq(pages.iter().map(|(path, written)| (path, written.content)))
    }

    /// Makes it that of `pages`, durably. Nothing that someone has typed into a page gets in.
    pub fn update(home: &Path, folder: &Folder, pages: &BTreeMap<u64, Written>) -> Result<()> {
        let (before, files) = (Self::load(home)?, folder.files()?);
        let (mut cards, mut unread) = (BTreeMap::new(), Vec::new());
        for (path, file) in &files {
            let key = short_hash(path);
            let Some(&Written { content, .. }) = pages.get(&key) else { continue };
            match before.card(key, content) {
                Some(card) => drop(cards.insert(key, card.clone())),
                None => unread.push((key, path, file, content)),
            }
        }
        let made = parallel::map(&unread, |&(key, path, file, content)| {
            let card = Card::of(&PageText::read(path, file, Some(content))?);
            Ok((card.content == content).then_some((key, card)))
        })?;
        cards.extend(made.into_iter().flatten());
        checked::write(&home.join(FILE), &[], &Self { cards })
    }

    pub fn digest(home: &Path) -> Result<blake3::Hash> {
        Ok(blake3::hash(&RealDisk.read(&home.join(FILE))?.unwrap_or_default()))
    }
}
