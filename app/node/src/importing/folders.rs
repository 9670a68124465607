//! How do the mails of a folder such as `Inbox` get the key that the archive has chosen for it?

use std::collections::HashMap;

use annals_archive::{ArrivingFolder, OPENING_MAILS, PlacedFolder};
use annals_ops::Result;
use annals_proto::{Conversation, Item, item::Subject};
use prost::Message;

const BATCH_ITEMS_MAX: usize = 16_384;
const BATCH_BYTES_TARGET: usize = 4 << 20;
const BATCH_BYTES_MAX: usize = 64 << 20;

pub(crate) const NAMESAKE_NOTICE: &str = "a mailbox has the name of one that is here but other mail, so it is kept \
                                          apart; --owner or --name says whose it is, and keeps later exports together";

/// Says when a batch is full. It goes on until it has a folder's opening, since that is what the folder is placed by.
#[derive(Default)]
pub(crate) struct Gauge {
    items: usize,
    bytes: usize,
    /// The last folder, and how many of its mails have come in a row.
    run: Option<(String, usize)>,
    pub has_met_a_folder: bool,
}

impl Gauge {
    /// Whether the batch is full with this item. If so, the next one begins.
    pub fn fills(&mut self, item: &mut Item) -> bool {
        (self.items, self.bytes) = (self.items + 1, self.bytes + item.encoded_len());
        match (shared_folder(item), &mut self.run) {
            (Some((folder, _)), Some((key, count))) if *key == folder.key => *count += 1,
            (found, run) => *run = found.map(|(folder, _)| (folder.key.clone(), 1)),
        }
        self.has_met_a_folder |= self.run.is_some();
        let is_opening = self.run.as_ref().is_some_and(|(_, count)| *count < OPENING_MAILS);
        let is_large = self.items >= BATCH_ITEMS_MAX || self.bytes >= BATCH_BYTES_TARGET;
        let is_full = self.bytes >= BATCH_BYTES_MAX || (is_large && !is_opening);
        if is_full {
            (self.items, self.bytes) = (0, 0);
        }
        is_full
    }
}

/// With the keys of the mail.
fn shared_folder(item: &mut Item) -> Option<(&mut Conversation, impl Iterator<Item = &String>)> {
    let Some(Subject::Record(record)) = &mut item.subject else { return None };
    let folder = record.mailbox.as_deref_mut().or(record.conversation.as_mut())?;
    let former = record.aliases.iter().chain([&record.undated_key]).filter(|key| !key.is_empty());
    folder.key_is_shared.then_some((folder, std::iter::once(&record.key).chain(former)))
}

/// Those of one import.
#[derive(Default)]
pub(crate) struct Folders {
    keys: HashMap<String, String>,
    pub has_namesake: bool,
}

impl Folders {
    pub fn forget_keys(&mut self) {
        self.keys.clear();
    }

    pub fn place(
        &mut self,
        items: &mut [Item],
        ask: impl FnOnce(Vec<ArrivingFolder>) -> Result<Vec<PlacedFolder>>,
    ) -> Result<()> {
        let mut arriving = HashMap::new();
        for (folder, mail) in items.iter_mut().filter_map(shared_folder).filter(|it| !self.keys.contains_key(&it.0.key))
        {
            let new = || {
                let owner = folder.owners.first().map(|owner| owner.address.clone());
                ArrivingFolder { key: folder.key.clone(), owner, mails: Vec::new() }
            };
            arriving.entry(folder.key.clone()).or_insert_with(new).mails.push(mail.cloned().collect());
        }
        if !arriving.is_empty() {
            let (names, folders): (Vec<_>, Vec<_>) = arriving.into_iter().unzip();
            for (name, placed) in names.into_iter().zip(ask(folders)?) {
                self.has_namesake |= placed.has_namesake;
                self.keys.insert(name, placed.key);
            }
        }
        for (folder, _) in items.iter_mut().filter_map(shared_folder) {
            folder.key = self.keys[&folder.key].clone();
        }
        Ok(())
    }
}
