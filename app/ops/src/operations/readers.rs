//! Who has read these messages, beyond their own view?

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Access, lasting_name};
use annals_proto::{Action, MessageId, Position};
use annals_select::Reach;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Context, Operation, Purpose, Result, Right, Selection, timestamp};

/// By the reads, previews and exports that are on record. The latest reader comes first.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListReaders {
    /// Empty for every message. An id is found even if its message has been purged.
    pub selection: Selection,
}

#[derive(Default, Serialize, Deserialize)]
pub struct ListedReader {
    pub actor: String,
    pub first_at: Option<Timestamp>,
    pub last_at: Option<Timestamp>,
    /// Those of the selection that they were shown.
    pub messages: BTreeSet<MessageId>,
    /// The audit entries, which say how.
    pub entries: Vec<Position>,
}

impl Operation for ListReaders {
    const NAME: &'static str = "list_readers";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<ListedReader>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (archive, mut wanted) = (context.archive(), BTreeSet::from_iter(self.selection.ids.iter().copied()));
        let is_by_ids = self.selection == Selection { ids: self.selection.ids.clone(), ..Selection::default() };
        if !is_by_ids {
            let predicate = self.selection.resolve(&archive.reader()?, context.actor, Purpose::Read)?;
            wanted = Selection::find(archive, &predicate, Reach::Ever, &Access::EVERYTHING)?.0.into_iter().collect();
            // The answer says which of the messages that were read meet the selection.
            context.previewed(&Selection::describe(&predicate), []);
        }
        let is_wanted = |id: &MessageId| wanted.contains(id) || (is_by_ids && wanted.is_empty());
        let (reader, mut positions) = (archive.reader()?, Vec::new());
        for action in [Action::Read, Action::ComplianceRead, Action::Export] {
            positions.extend(reader.audit_positions_of(action)?);
        }
        positions.sort_unstable();
        let mut readers = BTreeMap::<String, ListedReader>::new();
        for position in positions {
            // Most entries are about other messages, and are not opened.
            let shown = Vec::from_iter(reader.targets_of(position)?.into_iter().map(MessageId).filter(is_wanted));
            if shown.is_empty() {
                continue;
            }
            let Some(entry) = reader.audit_entry(position)? else { continue };
            let listed = readers.entry(lasting_name(&entry.detail.actor).into()).or_default();
            (listed.actor, listed.last_at) = (entry.detail.actor, timestamp(entry.at));
            listed.first_at = listed.first_at.or(listed.last_at);
            listed.messages.extend(shown);
            listed.entries.push(position);
        }
        let mut readers = Vec::from_iter(readers.into_values());
        readers.sort_by_key(|listed| std::cmp::Reverse(listed.entries.last().copied()));
        Ok(readers)
    }
}
