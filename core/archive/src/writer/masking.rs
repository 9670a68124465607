//! How are masks placed and lifted? No guard stands against either, since neither destroys anything.

use std::collections::BTreeSet;

use annals_proto::{Action, Audit, MaskedCopy, Masking, MessageId, Position, State, detail::About};

use super::{Act, Writer, entries::entry, portions::PORTION_MESSAGES_MAX, transaction::Transaction};
use crate::{Archive, Result};

fn sorted(numbers: impl Iterator<Item = u64>) -> Vec<u64> {
    BTreeSet::from_iter(numbers).into_iter().collect()
}

impl Transaction {
    pub(super) fn mask(&mut self, act: &Act, mut copies: Vec<MaskedCopy>) {
        copies.retain(|copy| !copy.stretches.is_empty());
        if !copies.is_empty() {
            let targets = sorted(copies.iter().map(|copy| copy.message));
            let positions = sorted(copies.iter().flat_map(|copy| &copy.stretches).map(|stretch| stretch.source));
            let audit = Audit { targets, positions, ..entry(Action::Mask) };
            self.audit(&act.without_note(), audit, Some(About::Masking(Masking { copies })));
        }
    }
}

impl Archive {
    /// Places the masks that were found as of position `found_at`. It leaves the views to whatever the caller forgets
    /// next. Gives the messages that have changed since, and are left as they are.
    pub fn mask(&self, act: &Act, copies: &[MaskedCopy], found_at: Position) -> Result<Vec<MessageId>> {
        let mut changed = Vec::new();
        for copies in copies.chunks(PORTION_MESSAGES_MAX) {
            let mut writer = self.lock_to_change()?;
            let (reader, mut transaction, mut new) = (writer.reader()?, writer.begin(), Vec::new());
            for mut copy in copies.iter().cloned() {
                let row = reader.row(MessageId(copy.message))?.unwrap_or_default();
                let is_new_wording = |it: &annals_proto::EventRef| it.stands_for != 0 || it.reread_event != 0;
                if row.events.iter().any(|event| event.position >= found_at && is_new_wording(event)) {
                    changed.push(MessageId(copy.message));
                } else if !row.purged {
                    copy.stretches.retain(|stretch| row.masks.iter().all(|mask| !mask.stretches.contains(stretch)));
                    new.push(copy);
                }
            }
            transaction.mask(act, new);
            writer.commit(transaction)?;
        }
        Ok(changed)
    }
}

impl Writer {
    /// Lifts every mask of those of these messages that have any, and gives them.
    pub fn lift_masks(&mut self, act: &Act, ids: &[MessageId]) -> Result<Vec<MessageId>> {
        let masked = self.reader()?.rows_of(ids)?.into_iter().filter(|(_, row)| !row.masks.is_empty());
        let masked = Vec::from_iter(masked.map(|(id, _)| id));
        self.unmask(act, &masked, Vec::new()).map(|()| masked)
    }

    /// Lifts the masks that were placed for those of `sources` that are live.
    pub fn unmask_copies_of_live(&mut self, act: &Act, sources: &[MessageId]) -> Result<()> {
        let reader = self.reader()?;
        let live = reader.rows_of(sources)?.into_iter().filter(|(_, row)| row.state() == State::Live);
        let live = BTreeSet::from_iter(live.map(|(id, _)| id));
        let (copies, sources): (Vec<_>, Vec<_>) = reader.masked_for(|id| live.contains(&id))?.into_iter().unzip();
        self.unmask(act, &copies, sorted(sources.into_iter().flatten().map(|id| id.0)))
    }

    fn unmask(&mut self, act: &Act, copies: &[MessageId], sources: Vec<u64>) -> Result<()> {
        for copies in copies.chunks(super::TARGETS_PER_ENTRY_MAX) {
            let targets = sorted(copies.iter().map(|id| id.0));
            self.log(act, Audit { targets, positions: sources.clone(), ..entry(Action::Unmask) }, None)?;
        }
        Ok(())
    }
}
