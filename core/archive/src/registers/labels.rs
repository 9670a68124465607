//! Which messages bear which labels?
//!
//! A message keeps its row when a label is taken off, with the position at which that happened, since a hold on the
//! label must go on covering it. Purged messages keep theirs too.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{Detail, MessageId, Micros, Position, retention_detail::About};
use annals_vault::Fingerprint;

use super::{Register, about_retention};
use crate::{Reader, Result};

pub(crate) fn removes_label(detail: &Detail) -> bool {
    matches!(about_retention(detail), Some(About::Labelling(labelling)) if labelling.removed)
        || matches!(&detail.about, Some(annals_proto::detail::About::Tagging(tagging)) if tagging.removed)
}

impl Reader {
    /// The messages that bear it now, and when each was given it.
    pub fn labelled(&self, label: &str) -> Result<BTreeMap<MessageId, Micros>> {
        self.bearers(&self.fingerprint(Register::Labels, label))
    }

    /// Every message that has borne it at any time from position `since` on.
    pub fn labelled_since(&self, label: &str, since: Position) -> Result<BTreeSet<MessageId>> {
        let rows = self.rows().ever_labelled(&self.fingerprint(Register::Labels, label))?.into_iter();
        Ok(rows.filter(|(_, row)| row.removed == 0 || row.removed >= since).map(|(id, _)| id).collect())
    }

    /// In the order of their names.
    pub fn labels_on(&self, id: MessageId) -> Result<Vec<String>> {
        let mut labels = Vec::new();
        for (position, label) in self.rows().in_force(Register::Labels)? {
            if self.rows().label(&label, id)?.is_some_and(|row| row.removed == 0) {
                labels.extend(self.label_at(position)?);
            }
        }
        labels.sort_unstable();
        Ok(labels)
    }

    /// Each label that is borne, with the number of messages that bear it.
    pub fn labels(&self) -> Result<BTreeMap<String, usize>> {
        let mut counts = BTreeMap::new();
        for (position, label) in self.rows().in_force(Register::Labels)? {
            let count = self.bearers(&label)?.len();
            if count > 0 {
                counts.extend(self.label_at(position)?.map(|name| (name, count)));
            }
        }
        Ok(counts)
    }

    fn bearers(&self, label: &Fingerprint) -> Result<BTreeMap<MessageId, Micros>> {
        let rows = self.rows().ever_labelled(label)?.into_iter();
        Ok(rows.filter(|(_, row)| row.removed == 0).map(|(id, row)| (id, row.given_at)).collect())
    }

    /// `None` if the name was purged.
    fn label_at(&self, entry: Position) -> Result<Option<String>> {
        Ok(self.audit_entry(entry)?.and_then(|entry| entry.name().map(str::to_owned)))
    }
}
