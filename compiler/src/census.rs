//! Which months of which conversations have changed, and how many messages does each hold now?

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow::Continue,
};

use annals_archive::{Changes, Reader, Result};
use annals_proto::{ConversationId, MessageId, MessageKind, MessageRow, Position, State};
use foldhash::{HashMap, HashSet};

use crate::{
    ledger::{Roll, Tally, Volume},
    names::Names,
    period::{Month, Period, month_of},
};

/// Changed ids are remembered by the block, which bounds the memory that a large change takes.
const IDS_PER_BLOCK: u64 = 256;

/// A conversation's id and a month.
pub(crate) type Cell = (u64, Month);

/// What has happened since the last save.
#[derive(Default)]
pub(crate) struct Pending {
    cells: HashSet<Cell>,
    /// Of older messages, which may have left a cell: a change does not say where a message was before.
    blocks: BTreeSet<u64>,
}

impl Pending {
    pub fn note(&mut self, changes: &Changes, saved: Position) {
        for message in &changes.messages {
            self.cells.extend(cells_of(&message.row));
        }
        let ids = changes.messages.iter().map(|message| &message.id).chain(&changes.purged);
        self.blocks.extend(ids.filter(|id| id.0 < saved).map(|id| id.0 / IDS_PER_BLOCK));
    }

    fn may_have_left(&self, roll: Roll) -> bool {
        self.blocks.range(roll.lowest / IDS_PER_BLOCK..=roll.highest / IDS_PER_BLOCK).next().is_some()
    }
}

/// Everywhere that the store lists it.
fn cells_of(row: &MessageRow) -> impl Iterator<Item = Cell> + '_ {
    let (facts, month) = (row.facts(), month_of(row.sent_at()));
    let places = facts.conversations.iter().chain(&facts.former_conversations);
    places.filter(|_| !row.is_memo()).map(move |&conversation| (conversation, month))
}

/// A message that is in several conversations appears once, in the first that is open.
fn is_filed_under(conversation: u64, row: &MessageRow, names: &Names) -> bool {
    let all = || row.conversations().map(|id| id.0);
    let is_alone = row.facts().conversations.len() == 1;
    all().find(|&id| is_alone || names.conversation(id).is_some()).or_else(|| all().next()) == Some(conversation)
}

/// Whether this conversation's pages, if it has any, are made from this message.
pub(crate) fn belongs_to(conversation: u64, id: MessageId, row: &MessageRow, names: &Names) -> Result<bool> {
    Ok(row.state() == State::Live
        && row.facts().kind() == MessageKind::Message
        && is_filed_under(conversation, row, names)
        && names.scope.admits(names.reader, id, row)?)
}

impl Roll {
    /// In any order.
    fn add(&mut self, id: MessageId) {
        // The finaliser of SplitMix64, so that no two sets of ids are likely to have one sum.
        let mixed = (id.0 ^ (id.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        self.checksum = self.checksum.wrapping_add(mixed ^ (mixed >> 31));
        self.lowest = if self.highest == 0 { id.0 } else { self.lowest.min(id.0) };
        self.highest = self.highest.max(id.0);
    }
}

impl Tally {
    fn add(&mut self, conversation: u64, id: MessageId, row: &MessageRow, names: &Names) -> Result<()> {
        let facts = row.facts();
        self.roll.add(id);
        self.shared |= facts.conversations.len() > 1;
        if row.state() == State::Live && facts.conversations.contains(&conversation) {
            match (is_filed_under(conversation, row, names), facts.kind()) {
                (true, MessageKind::Message) if !names.scope.admits(names.reader, id, row)? => self.outside += 1,
                (true, MessageKind::Message) => self.messages += 1,
                (true, _) => self.system += 1,
                (false, MessageKind::Message) if names.scope.admits(names.reader, id, row)? => self.elsewhere += 1,
                (false, _) => {}
            }
        }
        Ok(())
    }
}

/// Counts every cell, in one pass over the store.
pub(crate) fn count_all(reader: &Reader, names: &Names) -> Result<BTreeMap<Cell, Tally>> {
    let mut tallies = HashMap::<Cell, Tally>::default();
    reader.each_row(|id, row| {
        cells_of(&row).try_for_each(|cell| tallies.entry(cell).or_default().add(cell.0, id, &row, names))?;
        Ok(Continue(()))
    })?;
    Ok(tallies.into_iter().collect())
}

/// Counts again the cells that have changed since `volumes` were saved.
pub(crate) fn count_changed(
    reader: &Reader,
    names: &Names,
    volumes: &BTreeMap<u64, Volume>,
    pending: &Pending,
) -> Result<BTreeMap<Cell, Tally>> {
    let listed = |(conversation, month): Cell| {
        let (since, until) = Period::month(month).bounds();
        let timeline = reader.in_conversation(ConversationId(conversation), since, until)?;
        Result::Ok(timeline.into_iter().map(|(_, id)| id))
    };
    let has_another_roll = |cell: Cell, known: Roll| {
        let mut roll = Roll::default();
        listed(cell)?.for_each(|id| roll.add(id));
        Result::Ok(roll != known)
    };
    let visibility_changed = volumes.iter().any(|(&id, volume)| volume.open != names.conversation(id).is_some());
    let mut changed = pending.cells.clone();
    for (&conversation, volume) in volumes {
        for (&month, tally) in &volume.months {
            let cell = (conversation, month);
            if (visibility_changed && tally.shared)
                || (pending.may_have_left(tally.roll)
                    && !changed.contains(&cell)
                    && has_another_roll(cell, tally.roll)?)
            {
                changed.insert(cell);
            }
        }
    }
    let recount = |&cell: &Cell| {
        let mut tally = Tally::default();
        for id in listed(cell)? {
            tally.add(cell.0, id, &reader.row(id)?.unwrap_or_default(), names)?;
        }
        Ok((cell, tally))
    };
    Ok(crate::parallel::map(&Vec::from_iter(changed), recount)?.into_iter().collect())
}
