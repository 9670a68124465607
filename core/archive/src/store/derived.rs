//! How do events change the rows of derived items?

use std::collections::{BTreeMap, btree_map::Entry};

use annals_proto::{Action, Audit, DerivedEvent, DerivedId, DerivedRow, Detail, Micros, Position, detail::About};

use super::Rows;
use crate::Result;

/// The rows that a run changes. `None` deletes one.
#[derive(Default)]
pub(super) struct DerivedDrafts(pub BTreeMap<u64, Option<DerivedRow>>);

impl DerivedDrafts {
    pub fn add(&mut self, position: Position, recorded_at: Micros, event: DerivedEvent) {
        let DerivedEvent { kind, inputs, people, needs_approval: pending, .. } = event;
        self.0.insert(position, Some(DerivedRow { kind, inputs, people, recorded_at, pending, withdrawn: false }));
    }

    /// In a replay, a target that was purged later has no row.
    pub fn audit(&mut self, before: &Rows, audit: &Audit, detail: &Detail) -> Result<()> {
        if let Some(About::Purge(intent)) = &detail.about {
            self.0.extend(intent.derived.iter().map(|&id| (id, None)));
        }
        let withdrawn = audit.action() == Action::DerivedWithdraw;
        for &id in audit.targets.iter().filter(|_| withdrawn || audit.action() == Action::DerivedApprove) {
            let draft = match self.0.entry(id) {
                Entry::Occupied(draft) => draft.into_mut(),
                Entry::Vacant(place) => place.insert(before.derived(DerivedId(id))?),
            };
            if let Some(row) = draft {
                (row.pending, row.withdrawn) = (false, withdrawn);
            }
        }
        Ok(())
    }
}
