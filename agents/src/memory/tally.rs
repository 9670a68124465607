//! How often has each tag, and each type, met with success and with failure?

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Entry, Memory};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub name: String,
    /// Those that are not superseded.
    pub notes: u64,
    pub successes: u64,
    pub failures: u64,
}

/// Both are in the order of names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tally {
    pub tags: Vec<Count>,
    pub types: Vec<Count>,
}

impl Memory {
    pub fn tally(&self) -> Tally {
        Tally { tags: self.count_by(|entry| &entry.tags), types: self.count_by(|it| std::slice::from_ref(&it.kind)) }
    }

    fn count_by(&self, names: fn(&Entry) -> &[String]) -> Vec<Count> {
        let mut counts = BTreeMap::new();
        for entry in self.standing().chain(&self.outcomes) {
            for name in names(entry) {
                let count = counts.entry(name).or_insert_with(|| Count { name: name.clone(), ..Count::default() });
                *match entry.succeeded {
                    None => &mut count.notes,
                    Some(true) => &mut count.successes,
                    Some(false) => &mut count.failures,
                } += 1;
            }
        }
        counts.into_values().collect()
    }

    /// The notes that are not superseded, oldest first.
    pub fn standing(&self) -> impl Iterator<Item = &Entry> {
        self.notes.iter().filter(|note| self.superseded_by(note.id).is_none())
    }
}
