//! How does a large act keep out of capture's way? It takes the writer for a portion at a time, and only to commit.
//!
//! Asking the guards opens every message, so that is done first, without the writer. With the writer held, the answer
//! counts only if nothing has been logged since that could change it. Otherwise they are asked again.

use annals_proto::{Action, MessageId, MessageRow, PersonId};

use super::{Outcome, Writer};
use crate::{Archive, Guards, Reader, Result};

/// What the store can take in a tenth of a second, however scattered.
pub(super) const PORTION_MESSAGES_MAX: usize = 5000;
/// After that many, the guards are asked with the writer held, so that a busy archive cannot put a purge off for ever.
const TRIES_MAX: usize = 3;

impl Archive {
    /// As `write`, for work that can be done on a part of `ids` at a time.
    pub fn write_in_portions(
        &self,
        ids: &[MessageId],
        work: impl Fn(&mut Writer, &[MessageId]) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let (outcome, has_hidden) = self.hiding(|| self.commit_in_portions(ids, work));
        if has_hidden {
            let _ = self.settle_views();
        }
        outcome
    }

    /// As `write_in_portions`, and leaves the views to the caller.
    pub(super) fn commit_in_portions(
        &self,
        ids: &[MessageId],
        work: impl Fn(&mut Writer, &[MessageId]) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        for ids in distinct(ids).chunks(PORTION_MESSAGES_MAX) {
            outcome.add(work(&mut *self.lock_to_change()?, ids)?);
        }
        Ok(outcome)
    }

    /// Gives `commit` what `decide` would say at the log's head. That may depend on the guards, and on the messages
    /// that it `concerns`.
    pub(super) fn decide_and_commit<Decided, T>(
        &self,
        decide: impl Fn(&Reader, &Guards) -> Result<Decided>,
        concerns: impl Fn(&Decided, MessageId, &MessageRow) -> bool,
        commit: impl FnOnce(&mut Writer, Decided) -> Result<T>,
    ) -> Result<T> {
        for _ in 0..TRIES_MAX {
            let reader = self.reader()?;
            let guards = self.guards(&reader)?;
            let decided = decide(&reader, &guards)?;
            let mut writer = self.lock_to_change()?;
            if still_stands(&reader, &writer.reader()?, &guards, |id, row| concerns(&decided, id, row))? {
                return commit(&mut writer, decided);
            }
        }
        let mut writer = self.lock_to_change()?;
        let reader = writer.reader()?;
        let decided = decide(&reader, &writer.guards(&reader)?)?;
        commit(&mut writer, decided)
    }
}

/// In order.
pub(super) fn distinct(ids: &[MessageId]) -> Vec<MessageId> {
    let mut ids = ids.to_vec();
    ids.sort_unstable();
    ids.dedup();
    ids
}

/// Whether all that has come between is reads, deletions, and messages that neither the decision nor a guard goes by.
fn still_stands(
    then: &Reader,
    now: &Reader,
    guards: &Guards,
    concerns: impl Fn(MessageId, &MessageRow) -> bool,
) -> Result<bool> {
    let since = then.bookmark().position;
    let mut stands = now.totals().people_changed.max(now.totals().conversations_changed) <= since;
    for position in now.rows().audit_positions(since, usize::MAX)? {
        let action = now.rows().clear_fields(position)?.unwrap_or_default().action();
        stands &= matches!(action, Action::Read | Action::ComplianceRead | Action::Forget | Action::PurgeCompleted);
    }
    // A guard on a person covers each chat that they write in, with all that was said there before.
    let involved = guards.involved();
    now.each_row_since(since, |id, row| {
        stands &= !concerns(id, &row) && !involved.contains(&PersonId(row.facts().author));
        Ok(())
    })?;
    Ok(stands)
}
