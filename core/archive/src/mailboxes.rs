//! Is this `Inbox` one that we have, exported again, or somebody else's?
//!
//! A file's name says little about whose mail it holds, and two people's must never become one conversation: whoever
//! was given the one would read both. So a folder that goes only by such a name gets a key of its own, the name and a
//! number, unless its owner or its mails show that it continues one that is here. In doubt it is a new one. That costs
//! little, since no mail is stored twice, and holds and rules that go by the name cover both.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{ACCOUNT_NUMBER, Channel, ConversationId, NUMBER_MARK};
use serde::{Deserialize, Serialize};

use crate::passage::without_pieces;
use crate::writer::cut_key;
use crate::{ConversationInfo, Directory, Reader, Result, writer::key_fingerprint};

/// So many mails at the start of a folder are evidence, if they are all in one that is here.
pub const OPENING_MAILS: usize = 25;

/// A folder that is being imported.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArrivingFolder {
    pub key: String,
    /// An address.
    pub owner: Option<String>,
    /// Its first mails, in order: all of them, or at least [`OPENING_MAILS`]. Each has its key, and then any that an
    /// earlier release gave it.
    pub mails: Vec<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
pub struct PlacedFolder {
    pub key: String,
    /// It is a new conversation, beside another of its name.
    pub has_namesake: bool,
}

pub(crate) fn without_number(key: &str) -> &str {
    key.split_once(NUMBER_MARK).map_or(key, |(name, _)| name)
}

/// The number, if it has one. The folders of one export share it.
pub(crate) fn number_in(key: &str) -> &str {
    key.split_once(NUMBER_MARK).map_or("", |(_, number)| number)
}

/// Those of `folders` that a directory gave to an account, by the account.
pub(crate) fn by_account<'a>(
    folders: impl IntoIterator<Item = &'a ConversationInfo>,
) -> BTreeMap<&'a str, BTreeSet<ConversationId>> {
    let mut accounts = BTreeMap::<_, BTreeSet<_>>::new();
    for folder in folders.into_iter().filter(|folder| number_in(&folder.key).starts_with(ACCOUNT_NUMBER)) {
        accounts.entry(number_in(&folder.key)).or_default().insert(folder.id);
    }
    accounts
}

impl Directory<'_> {
    /// The conversations whose key was this one, but for a number, until some words were cut from it.
    pub(crate) fn cut_namesakes(&self, key: &str) -> Result<Vec<&ConversationInfo>> {
        let is_namesake = |it: &&ConversationInfo| {
            let cut = |text: &str| without_pieces(text, &it.cuts, &self.reader.events().fingerprinter);
            !it.cuts.is_empty() && cut_key(without_number(key), &mut &cut) == without_number(&it.key)
        };
        Ok(self.conversations()?.all.values().filter(is_namesake).collect())
    }
}

impl Reader {
    /// `number` must be one that no other export uses.
    pub fn place_folders(&self, folders: &[ArrivingFolder], number: &str) -> Result<Vec<PlacedFolder>> {
        let directory = self.directory();
        let known = directory.conversations()?;
        let place = |folder: &ArrivingFolder| {
            let ids = BTreeSet::from_iter(known.names.bearers(&folder.key).map(|(id, _)| ConversationId(id)));
            let mut namesakes = Vec::from_iter(ids.iter().map(|id| &known.all[id]));
            namesakes.retain(|it| it.channel == Channel::Email && without_number(&it.key) == folder.key);
            namesakes.extend(directory.cut_namesakes(&folder.key)?);
            // The address has passed from one to another, and the export may be of either.
            let accounts = by_account(namesakes.iter().copied());
            namesakes.retain(|it| accounts.len() < 2 || !accounts.contains_key(number_in(&it.key)));
            for namesake in namesakes.iter().rev() {
                if self.continues(folder, namesake)? {
                    let key = [&folder.key, &namesake.key[without_number(&namesake.key).len()..]].concat();
                    return Ok(PlacedFolder { key, has_namesake: false });
                }
            }
            Ok(PlacedFolder {
                key: format!("{}{NUMBER_MARK}{number}", folder.key),
                has_namesake: !namesakes.is_empty(),
            })
        };
        folders.iter().map(place).collect()
    }

    fn continues(&self, folder: &ArrivingFolder, known: &ConversationInfo) -> Result<bool> {
        let owners = known.mailbox.as_ref().map_or(&[][..], |mailbox| &mailbox.owners);
        if let Some(owner) = folder.owner.as_ref().filter(|_| !owners.is_empty()) {
            return Ok(owners.contains(owner));
        }
        let mut unmet = BTreeSet::from_iter(self.in_conversation(known.id, None, None)?.into_iter().map(|(_, id)| id));
        let (held, mut is_known) = (unmet.clone(), Vec::new());
        for keys in &folder.mails {
            let known_by =
                |key| self.identified_by(&key_fingerprint(&self.events().fingerprinter, Channel::Email, key));
            let id = keys.iter().find_map(|key| known_by(key).transpose()).transpose()?;
            match id {
                Some(id) if held.contains(&id) => {
                    unmet.remove(&id);
                    is_known.push(true);
                }
                // Nothing says any more where it lay.
                Some(id) if self.row(id)?.is_some_and(|row| row.purged) => {}
                _ => is_known.push(false),
            }
        }
        let opening = is_known.iter().take_while(|is_known| **is_known).count();
        let has_grown = unmet.is_empty() && (!held.is_empty() || is_known.is_empty());
        // Two people who are on the same lists share many mails, but their own lie between those.
        let was_appended_to = opening >= OPENING_MAILS && !is_known[opening..].contains(&true);
        Ok(has_grown || was_appended_to)
    }
}
