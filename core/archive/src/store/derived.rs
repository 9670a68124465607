//! How do events change the rows of derived items, and how are those found by kind and by input?

use std::collections::{BTreeMap, btree_map::Entry};
use std::ops::ControlFlow::{Break, Continue};

use annals_proto::{
    Action, Audit, DerivedEvent, DerivedId, DerivedKind, DerivedRow, Detail, MessageId, Micros, Position, detail::About,
};

use super::Rows;
use super::keys::{self, Key, last_number};
use super::rows::decode;
use crate::Result;

/// The rows that a run changes. `None` deletes one.
#[derive(Default)]
pub(super) struct DerivedDrafts(pub BTreeMap<u64, Option<DerivedRow>>);

impl DerivedDrafts {
    pub fn add(&mut self, position: Position, recorded_at: Micros, event: DerivedEvent) {
        let DerivedEvent { kind, inputs, people, needs_approval: pending, .. } = event;
        self.0.insert(position, Some(DerivedRow { kind, inputs, people, recorded_at, pending, withdrawn: false }));
    }

    /// Gives the items that the entry names. In a replay, one that was purged later has no row.
    pub fn audit(&mut self, before: &Rows, audit: &Audit, detail: &Detail) -> Result<Vec<u64>> {
        let mut named = Vec::new();
        if let Some(About::Purge(intent)) = &detail.about {
            self.0.extend(intent.derived.iter().map(|&id| (id, None)));
            named.extend(&intent.derived);
        }
        let withdrawn = audit.action() == Action::DerivedWithdraw;
        for &id in audit.targets.iter().filter(|_| withdrawn || audit.action() == Action::DerivedApprove) {
            named.push(id);
            let draft = match self.0.entry(id) {
                Entry::Occupied(draft) => draft.into_mut(),
                Entry::Vacant(place) => place.insert(before.derived(DerivedId(id))?),
            };
            if let Some(row) = draft {
                (row.pending, row.withdrawn) = (false, withdrawn);
            }
        }
        Ok(named)
    }
}

fn by_kind(kind: DerivedKind) -> Key {
    Key::new(keys::BY_KIND).number(kind as u64)
}

fn by_input(kind: DerivedKind, message: u64) -> Key {
    Key::new(keys::BY_INPUT).number(kind as u64).number(message)
}

/// The keys that lead to a row, each with its value.
pub(super) fn index_entries(id: u64, row: &DerivedRow) -> impl Iterator<Item = (Key, bool)> {
    let inputs = row.inputs.iter().map(move |input| (by_input(row.kind(), input.message).number(id), input.is_context));
    inputs.chain([(by_kind(row.kind()).number(id), false)])
}

impl Rows {
    /// The first `limit` items of a kind.
    pub fn derived_of_kind(&self, kind: DerivedKind, limit: usize) -> Result<Vec<DerivedId>> {
        let mut ids = Vec::new();
        self.scan(by_kind(kind), by_kind(kind), |key, _| {
            ids.push(DerivedId(last_number(key)));
            Ok(if ids.len() < limit { Continue(()) } else { Break(()) })
        })?;
        Ok(ids)
    }

    /// The items of a kind that were made from a message, each with whether it was only context.
    pub fn derived_with_input(&self, kind: DerivedKind, message: MessageId) -> Result<Vec<(DerivedId, bool)>> {
        let (prefix, mut ids) = (by_input(kind, message.0), Vec::new());
        self.scan(prefix, prefix, |key, value| {
            ids.push((DerivedId(last_number(key)), decode(value)?));
            Ok(Continue(()))
        })?;
        Ok(ids)
    }
}
