//! Listing what is tombstoned, without its words.

use std::collections::BTreeSet;

use annals_proto::{Action, Cause, MessageId, State};
use annals_retention::plan;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Context, Names, Operation, Result, Right, ShownConversation, timestamp};

pub const PAGE_BINNED: usize = 25;

/// The most recently hidden first, 25 at a time.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListBin {
    pub skip: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Binned {
    pub id: MessageId,
    pub conversation: ShownConversation,
    pub sent_at: Option<Timestamp>,
    pub hidden_at: Option<Timestamp>,
    pub causes: Vec<Cause>,
    pub restorable: bool,
    pub purge_at: Option<Timestamp>,
    pub holds: Vec<String>,
}

impl Operation for ListBin {
    const NAME: &'static str = "list_bin";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<Binned>;

    fn run(self, context: &Context<'_>) -> Result<Vec<Binned>> {
        let reader = context.archive().reader()?;
        // Every tombstone has an entry, so the trail finds them without a look at every message.
        let mut entries = reader.audit_positions_of(Action::Forget)?;
        entries.extend(reader.audit_positions_of(Action::ImportUndo)?);
        entries.sort_unstable();
        let binned = reader.totals().tombstoned + reader.totals().tombstoned_memos;
        let wanted = self.skip.saturating_add(PAGE_BINNED).min(binned as usize);
        let (mut met, mut rows) = (BTreeSet::new(), Vec::new());
        while let Some(position) = entries.pop().filter(|_| met.len() < wanted) {
            for id in reader.audit_entry(position)?.into_iter().flat_map(|entry| entry.audit.targets).map(MessageId) {
                let row = reader.row(id)?.filter(|row| row.state() == State::Tombstoned && met.insert(id));
                rows.extend(row.filter(|_| met.len() > self.skip).map(|row| (id, row)));
                if met.len() == wanted {
                    break;
                }
            }
        }
        let (mut names, mut page) = (Names::new(&reader), Vec::new());
        for (id, row) in rows {
            let explained = plan::explain(context.archive(), id)?;
            let causes: Vec<_> = row.all_tombstones().map(|tombstone| tombstone.cause()).collect();
            page.push(Binned {
                id,
                conversation: row
                    .conversations()
                    .next()
                    .map(|id| names.conversation(id))
                    .transpose()?
                    .unwrap_or_default(),
                sent_at: row.sent_at().and_then(timestamp),
                hidden_at: row.all_tombstones().map(|tombstone| tombstone.at).min().and_then(timestamp),
                restorable: causes
                    .iter()
                    .all(|cause| matches!(cause, Cause::Manual | Cause::Rule | Cause::Source | Cause::Resemblance)),
                causes,
                purge_at: explained.purge_at,
                holds: explained.holds,
            });
        }
        if !page.is_empty() {
            context.previewed("", page.iter().map(|binned| binned.id));
        }
        Ok(page)
    }
}
