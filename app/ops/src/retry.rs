//! What does an operation answer when it is tried again?
//!
//! A request is sent again if the process that had it died, if its node stopped being the writer, or if a view had to
//! be rebuilt under it. Every try has the same id, and so has each entry that any of them logs. An operation that would
//! refuse to be done twice looks for those first, finishes what is left, and answers as if it had done it all.

use std::collections::BTreeSet;

use annals_archive::{AuditEntry, Outcome};
use annals_proto::{Action, MessageId, Position};

use crate::{Code, Context, Failure, Result};

impl Context<'_> {
    /// The entries of this action that the request has logged so far, oldest first.
    pub(crate) fn logged(&self, action: Action) -> Result<Vec<AuditEntry>> {
        let Some(request) = &self.actor.request else { return Ok(Vec::new()) };
        let mut entries = self.archive().reader()?.entries_made_by(request)?;
        entries.retain(|entry| entry.audit.action() == action);
        Ok(entries)
    }

    pub(crate) fn first_logged(&self, action: Action) -> Result<Option<Position>> {
        Ok(self.logged(action)?.first().map(|entry| entry.position))
    }

    /// Calls `log` unless the request has logged an entry of this action, and gives the entry's position.
    pub(crate) fn once(&self, action: Action, log: impl FnOnce() -> Result<Position>) -> Result<Position> {
        match self.first_logged(action)? {
            Some(position) => Ok(position),
            // An earlier try may still have been running.
            None => log().or_else(|failure| self.first_logged(action).ok().flatten().ok_or(failure)),
        }
    }

    /// As `once`, for a purge, which is finished too.
    pub(crate) fn purging_once(&self, purge: impl FnOnce() -> Result<Position>) -> Result<Position> {
        let position = self.once(Action::Purge, purge)?;
        Ok(self.archive().destroy_purged().map(|()| position)?)
    }

    /// What the request's entries of this action have done, and those of `ids` that they do not name.
    pub(crate) fn progress_in(&self, action: Action, ids: &[MessageId]) -> Result<(Outcome, Vec<MessageId>)> {
        let entries = self.logged(action)?;
        let named = BTreeSet::from_iter(entries.iter().flat_map(|entry| &entry.audit.targets));
        let (done, left): (Vec<_>, _) = ids.iter().partition(|id| named.contains(&id.0));
        let (changed, entries) =
            (BTreeSet::from_iter(done).len() as u64, entries.iter().map(|entry| entry.position).collect());
        Ok((Outcome { changed, entries, ..Outcome::default() }, left))
    }

    /// Fails if the request has logged a purge that this node cannot finish. To say "purged" would then be untrue.
    pub(crate) fn check_purged(&self) -> Result<()> {
        let unfinished = self.archive().reader()?.unfinished_purge_positions()?;
        let ours = if unfinished.is_empty() { Vec::new() } else { self.logged(Action::Purge)? };
        let Some(purge) = ours.iter().find(|purge| unfinished.contains(&purge.position)) else { return Ok(()) };
        self.archive().finish_purges().map_err(|error| {
            let cause = self.archive().view_problems().unwrap_or_else(|| error.to_string());
            Failure::new(
                if error.is_view_out_of_room() { Code::DiskFull } else { Code::Failed },
                format!(
                    "purge {} is on record, and nothing of it is shown any longer, but it is unfinished: {cause}",
                    purge.position
                ),
                "mend that, and the purge finishes by itself; `annals status` shows when it has",
            )
        })
    }
}
