//! How is a reading stored, and which readings count in a chapter?

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Derived, Result, Standing};
use annals_proto::{DerivedId, DerivedKind, MessageId, PersonId};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::Reply;
use crate::{chapter::Entry, names::Names, written::is_usable};

pub(super) const VERSION: u32 = 1;

/// The body of a derived item, as JSON. The messages that were read are those that the item is about.
#[derive(Serialize, Deserialize)]
pub struct Reading {
    pub(super) version: u32,
    pub wiki: String,
    /// An agent names its own.
    pub model: String,
    pub reply: Reply,
    /// The subjects that are authors.
    pub(crate) people: BTreeMap<String, PersonId>,
}

impl Reading {
    /// `None` for any other kind of item, or another version.
    pub fn of(item: &Derived) -> Option<Self> {
        let reading = (item.kind == DerivedKind::Reading).then(|| serde_json::from_slice::<Self>(&item.body).ok())?;
        reading.filter(|reading| reading.version == VERSION)
    }
}

/// A published reading that counts.
pub(crate) struct InForce {
    pub reading: Reading,
    /// All that was read. Since then, a chapter may have been cut in the middle of it.
    pub messages: BTreeSet<MessageId>,
}

/// What has been read of one chapter's entries. Where two readings share a message, only the newer counts.
pub(crate) struct Readings {
    in_force: Vec<InForce>,
    /// For each entry, its reading's place among those.
    owners: Vec<Option<usize>>,
    /// For each entry, whether it has a reading, if only one that waits for review or was rejected.
    is_read: Vec<bool>,
    /// Those that count for either purpose. A purge leaves no row to say which chapter a reading was of.
    pub used: Vec<DerivedId>,
}

impl Readings {
    pub fn of(names: &Names, entries: &[Entry]) -> Result<Self> {
        let (owners, is_read) = (vec![None; entries.len()], vec![false; entries.len()]);
        let mut readings = Self { in_force: Vec::new(), owners, is_read, used: Vec::new() };
        let ids = names.reader.derived_about(DerivedKind::Reading, entries.iter().map(|entry| entry.quote.id))?;
        if ids.is_empty() {
            return Ok(readings);
        }
        let places: HashMap<_, _> = entries.iter().enumerate().map(|(place, entry)| (entry.quote.id, place)).collect();
        for id in ids.into_iter().rev() {
            let Some(item) = names.reader.derived_item(id, &names.access)? else { continue };
            let Some(reading) = Reading::of(&item).filter(|it| it.wiki == names.scope.schema.name) else { continue };
            let here = Vec::from_iter(item.inputs.about().filter_map(|id| places.get(&id).copied()));
            let is_newest = here.iter().all(|&place| !readings.is_read[place]);
            let is_shown =
                item.standing == Standing::Published && here.iter().all(|&place| readings.owners[place].is_none());
            if !(is_newest || is_shown) || !is_usable(names.reader, names.scope, &item)? {
                continue;
            }
            readings.used.push(id);
            if is_newest {
                here.iter().for_each(|&place| readings.is_read[place] = true);
            }
            if is_shown {
                here.iter().for_each(|&place| readings.owners[place] = Some(readings.in_force.len()));
                readings.in_force.push(InForce { reading, messages: item.inputs.about().collect() });
            }
        }
        Ok(readings)
    }

    /// Tells apart the readings whose findings stand for the entries.
    pub fn number_at(&self, place: usize) -> Option<usize> {
        self.owners[place]
    }

    pub fn at(&self, place: usize) -> Option<&InForce> {
        self.owners[place].map(|number| &self.in_force[number])
    }

    pub fn is_read(&self, place: usize) -> bool {
        self.is_read[place]
    }
}
