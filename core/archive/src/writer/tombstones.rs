//! How is a message hidden, and shown again? No guard stands against either, since neither destroys anything.

use std::collections::BTreeSet;

use annals_proto::detail::About;
use annals_proto::{Action, Audit, Cause, MessageId, MessageRow, State};

use super::{Act, Outcome, TARGETS_PER_ENTRY_MAX, Writer};
use crate::Result;

enum Step {
    Change,
    Unchanged,
    Refuse(&'static str),
}

impl Writer {
    pub fn forget(&mut self, act: &Act, ids: &[MessageId], cause: Cause) -> Result<Outcome> {
        self.mark(act, ids, Action::Forget, cause, |row| {
            // One that is hidden for another cause still gets this tombstone, so that it stays hidden if that cause ends.
            if row.purged || row.tombstones.iter().any(|tombstone| tombstone.cause() == cause) {
                Step::Unchanged
            } else {
                Step::Change
            }
        })
    }

    /// Lifts the tombstone of this cause. By hand, it also lifts a rule's and the masks on its copies, and overrules a deletion at the source.
    pub fn restore(&mut self, act: &Act, ids: &[MessageId], cause: Cause) -> Result<Outcome> {
        let outcome = self.mark(act, ids, Action::Restore, cause, |row| {
            let has = |wanted: Cause| row.is_hidden_by(wanted);
            match row.state() {
                State::Purged => Step::Refuse("it was purged, which cannot be undone"),
                State::Live | State::Awaited => Step::Unchanged,
                State::Tombstoned if has(Cause::Erasure) && matches!(cause, Cause::Manual | Cause::Erasure) => {
                    Step::Refuse("its author asked to be erased, and it is kept only until its guard ends")
                }
                State::Tombstoned if cause != Cause::Manual => {
                    if has(cause) {
                        Step::Change
                    } else {
                        Step::Unchanged
                    }
                }
                State::Tombstoned if has(Cause::Restriction) => {
                    Step::Refuse("it is restricted; `annals restrict lift` ends that")
                }
                State::Tombstoned if has(Cause::ImportUndone) => {
                    Step::Refuse("its import was undone; `annals import redo` brings it back")
                }
                State::Tombstoned if !row.facts().has_text => {
                    Step::Refuse("its source deleted it before its text was recorded")
                }
                State::Tombstoned => Step::Change,
            }
        })?;
        if cause == Cause::Manual {
            self.unmask_copies_of_live(&act.without_note(), ids)?;
        }
        Ok(outcome)
    }

    fn mark(
        &mut self,
        act: &Act,
        ids: &[MessageId],
        action: Action,
        cause: Cause,
        step: impl Fn(&MessageRow) -> Step,
    ) -> Result<Outcome> {
        let reader = self.reader()?;
        let (mut outcome, mut targets) = (Outcome::default(), Vec::new());
        for &id in BTreeSet::from_iter(ids) {
            match reader.row(id)?.as_ref().map_or(Step::Refuse("there is no such message"), &step) {
                Step::Change => targets.push(id.0),
                Step::Unchanged => outcome.unchanged += 1,
                Step::Refuse(ground) => outcome.refuse(id, ground),
            }
        }
        let rules = self.core.options.guard.as_ref().map(|guard| guard.rules(&reader)).transpose()?;
        let rules_hash = crate::guard::hash_at(&reader, rules.as_deref())?;
        for targets in targets.chunks(TARGETS_PER_ENTRY_MAX) {
            let audit = Audit {
                action: action.into(),
                cause: cause.into(),
                targets: targets.into(),
                rules_hash: rules_hash.into(),
                ..Audit::default()
            };
            let is_for_good = action == Action::Forget && matches!(cause, Cause::Manual | Cause::Erasure);
            let known = if is_for_good { reader.resemblances(targets)? } else { None };
            outcome.entries.push(self.log(act, audit, known.map(About::Resemblances))?);
            outcome.changed += targets.len() as u64;
        }
        Ok(outcome)
    }
}
