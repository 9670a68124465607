//! On which day of which conversation does each message count, and which days have changed?
//!
//! A change does not say where a message was before, and a purge leaves no row to ask. So each message's *placements*
//! are stored, and a change subtracts the old ones and adds the new.

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Result, Touched};
use annals_proto::{ConversationId, DerivedKind, MessageId, MessageKind, MessageRow, Position, State};
use foldhash::HashMap;
use prost::bytes::Bytes;

use crate::{
    ledger::Volume,
    names::Names,
    period::{MonthDay, date_of},
    tables::{Editor, Table, damaged},
    varints,
};

/// Bounds what a single change rewrites.
const IDS_PER_BLOCK: u64 = 1024;

/// A conversation's id and a date.
pub(crate) type Cell = (u64, MonthDay);

/// What a live message counts as in one of its conversations. See [`Volume`].
const MESSAGE: u64 = 0;
const SYSTEM: u64 = 1;
const ELSEWHERE: u64 = 2;
const OUTSIDE: u64 = 3;

#[derive(Clone, Copy)]
struct Placement {
    id: u64,
    cell: Cell,
    counts_as: u64,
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

fn placements(id: MessageId, row: &MessageRow, names: &Names) -> Result<Vec<Placement>> {
    let mut placements = Vec::new();
    if row.state() == State::Live && !row.is_memo() {
        let is_said = row.facts().kind() == MessageKind::Message;
        let (is_admitted, date) = (is_said && names.scope.admits(names.reader, id, row)?, date_of(row.sent_at()));
        for conversation in row.conversations().map(|id| id.0) {
            let counts_as = match (is_filed_under(conversation, row, names), is_admitted) {
                (true, true) => MESSAGE,
                (true, false) if is_said => OUTSIDE,
                (true, false) => SYSTEM,
                (false, true) => ELSEWHERE,
                (false, false) => continue,
            };
            placements.push(Placement { id: id.0, cell: (conversation, date), counts_as });
        }
    }
    Ok(placements)
}

/// Each is three numbers: its id's step from the last with what it counts as, its conversation, and the bits in which its
/// date differs from the last.
fn pack(number: u64, placements: &[Placement]) -> Bytes {
    let (mut packed, mut last) = (Vec::new(), (number * IDS_PER_BLOCK, 0));
    for &Placement { id, cell: (conversation, (month, day)), counts_as } in placements {
        let date = u64::from(month << 5 | day);
        [(id - last.0) << 2 | counts_as, conversation, date ^ last.1]
            .into_iter()
            .for_each(|it| varints::push(&mut packed, it));
        last = (id, date);
    }
    packed.into()
}

fn unpack(number: u64, packed: &[u8]) -> Vec<Placement> {
    let (mut numbers, mut id, mut date) = (varints::numbers(packed), number * IDS_PER_BLOCK, 0);
    Vec::from_iter(std::iter::from_fn(|| {
        let (step, conversation) = (numbers.next()?, numbers.next()?);
        (id, date) = (id + (step >> 2), date ^ numbers.next()? as u32);
        Some(Placement { id, cell: (conversation, (date >> 5, date & 31)), counts_as: step & 3 })
    }))
}

struct Census<'a> {
    names: &'a Names<'a>,
    editor: &'a Editor<'a>,
    /// The number of the block that is being changed, and its placements in the order of ids.
    block: Option<(u64, Vec<Placement>)>,
    /// By what is counted. A cell of a changed message is here even if its count is the same.
    changes: HashMap<(Cell, u64), i64>,
}

impl Census<'_> {
    /// Messages come in the order of their ids.
    fn place(&mut self, id: MessageId, row: &MessageRow) -> Result<()> {
        let number = id.0 / IDS_PER_BLOCK;
        if self.block.as_ref().is_none_or(|(open, _)| *open != number) {
            self.close_block()?;
            let packed: Bytes = self.editor.flushed.get(Table::Placements, number.to_be_bytes())?.unwrap_or_default();
            self.block = Some((number, unpack(number, &packed)));
        }
        let ((_, block), new) = (self.block.as_mut().expect("just opened"), placements(id, row, self.names)?);
        let theirs = block.partition_point(|other| other.id < id.0)..block.partition_point(|other| other.id <= id.0);
        let mut count =
            |placement: Placement, by| *self.changes.entry((placement.cell, placement.counts_as)).or_default() += by;
        new.iter().for_each(|&placement| count(placement, 1));
        block.splice(theirs, new).for_each(|placement| count(placement, -1));
        Ok(())
    }

    fn close_block(&mut self) -> Result<()> {
        let Some((number, block)) = self.block.take() else { return Ok(()) };
        self.editor.set(Table::Placements, number.to_be_bytes(), &pack(number, &block))
    }
}

/// Brings `volumes` from the position `since` to the reader's, and gives the cells whose messages have changed.
/// `corrected` messages count as changed, and so do those whose reading has.
pub(crate) fn update(
    names: &Names,
    editor: &Editor,
    volumes: &mut BTreeMap<u64, Volume>,
    (since, mut touched): (Position, Touched),
    corrected: impl Iterator<Item = u64>,
) -> Result<BTreeSet<Cell>> {
    let reader = names.reader;

    // What it shares with other conversations may now be filed elsewhere.
    for (&id, _) in volumes.iter().filter(|&(&id, volume)| (volume.label != 0) != names.conversation(id).is_some()) {
        touched.messages.extend(reader.in_conversation(ConversationId(id), None, None)?.into_iter().map(|(_, id)| id));
    }

    let read = reader.about_touched_derived(DerivedKind::Reading, &touched)?;
    let mut older = touched.messages;
    older.extend(corrected.map(MessageId).chain(read));
    let mut census = Census { names, editor, block: None, changes: HashMap::default() };
    reader.each_row_of(older.into_iter(), since, |id, row| census.place(id, &row))?;
    census.close_block()?;
    let mut changed = BTreeSet::new();
    for ((cell @ (conversation, (month, day)), counts_as), by) in census.changes {
        let volume = volumes.entry(conversation).or_default();
        let count = match counts_as {
            SYSTEM => &mut volume.system,
            ELSEWHERE => &mut volume.elsewhere,
            OUTSIDE => &mut volume.outside,
            _ => {
                changed.insert(cell);
                let days = volume.months.entry(month).or_default();
                days.add([(day.into(), by)])?;
                if days.is_empty() {
                    volume.months.remove(&month);
                }
                &mut volume.messages
            }
        };
        *count = count.checked_add_signed(by).ok_or_else(damaged)?;
    }
    Ok(changed)
}
