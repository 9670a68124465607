//! Which identities are one person?
//!
//! Two are linked if platforms vouch for the same address on both, or if an audit entry says so. A name links nobody.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use annals_proto::{Action, PersonId, Position};

use crate::{Reader, Result};

pub struct Links<'a> {
    reader: &'a Reader,
    stated: Arc<Stated>,
}

/// What was last said of each pair, in both directions. It overrules their addresses.
pub(super) type Stated = BTreeMap<(PersonId, PersonId), bool>;

impl Reader {
    /// The links that stand now. Every request of a member asks, so they are read once for each change.
    pub fn links(&self) -> Result<Links<'_>> {
        let (shared, changed) = (&self.events().directory.links, self.totals().links_changed);
        Ok(Links { reader: self, stated: super::shared_or_read(shared, changed, || self.stated_links(Position::MAX))? })
    }

    /// Every link that has stood at any time since `position`.
    pub fn links_since(&self, position: Position) -> Result<Links<'_>> {
        Ok(Links { reader: self, stated: self.stated_links(position)?.into() })
    }

    /// Nothing that was parted from `position` on counts as parted.
    fn stated_links(&self, position: Position) -> Result<Stated> {
        let mut entries = self.audit_positions_of(Action::PeopleLink)?;
        entries.extend(self.audit_positions_of(Action::PeopleUnlink)?.into_iter().filter(|&at| at < position));
        entries.sort_unstable();
        let mut stated = BTreeMap::new();
        for entry in entries {
            let audit = self.rows().clear_fields(entry)?.unwrap_or_default();
            let Some((&first, others)) = audit.targets.split_first() else { continue };
            for &other in others {
                for (one, other) in [(first, other), (other, first)] {
                    stated.insert((PersonId(one), PersonId(other)), audit.action() == Action::PeopleLink);
                }
            }
        }
        Ok(stated)
    }
}

impl Links<'_> {
    /// `person`, and every identity that is linked to it, however indirectly.
    pub fn group_of(&self, person: PersonId) -> Result<BTreeSet<PersonId>> {
        self.groups_of([person])
    }

    pub fn groups_of(&self, people: impl IntoIterator<Item = PersonId>) -> Result<BTreeSet<PersonId>> {
        self.reach(people.into_iter().collect(), None)
    }

    /// Those that are linked to `person` directly.
    pub fn neighbours(&self, person: PersonId) -> Result<BTreeSet<PersonId>> {
        let (rows, mut found) = (self.reader.rows(), BTreeSet::new());
        for address in rows.person(person)?.unwrap_or_default().addresses.as_chunks().0 {
            found.extend(rows.with_address(address)?);
        }
        for (&(_, other), &is_linked) in self.stated.range((person, PersonId(0))..=(person, PersonId(u64::MAX))) {
            if is_linked {
                found.insert(other);
            } else {
                found.remove(&other);
            }
        }
        found.remove(&person);
        Ok(found)
    }

    /// All that links lead to from `pending`, without passing through `avoided`.
    pub(crate) fn reach(&self, mut pending: Vec<PersonId>, avoided: Option<PersonId>) -> Result<BTreeSet<PersonId>> {
        let mut found = BTreeSet::new();
        while let Some(person) = pending.pop() {
            if Some(person) != avoided && found.insert(person) {
                pending.extend(self.neighbours(person)?);
            }
        }
        Ok(found)
    }
}
