//! Which properties, or which table, does this node hold?
//!
//! Both are laid out in a heap ([MS-PST] 2.3). outlook-pst reads these too, but refuses much that is sound: items
//! without recipients, attached mails, and whole files that Outlook did not write itself.

use std::{cell::Cell, collections::BTreeMap};

use annals_extract::mail::outlook::{Item, Value};
use encoding_rs::UTF_16LE;

use super::nodes::{Node, Nodes};

const TREE: u8 = 0xb5;
const TABLE: u8 = 0x7c;
const TREE_LEVELS_MAX: u8 = 4;
/// What each value costs of the allowance besides its bytes, so that empty ones are bounded too.
const VALUE_OVERHEAD_BYTES: usize = 64;

pub(super) struct Heap<'a, P: Nodes> {
    pst: &'a P,
    blocks: Vec<Vec<u8>>,
    pub children: BTreeMap<u32, Node<P::Block>>,
    /// Bytes that may still be read for this item. Values can share blocks, so the file's size is no bound.
    allowance: &'a Cell<usize>,
}

fn u16_at(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..)?.first_chunk().copied().map(u16::from_le_bytes)
}

pub(super) fn u32_at(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

impl<'a, P: Nodes> Heap<'a, P> {
    pub fn open(pst: &'a P, node: Node<P::Block>, allowance: &'a Cell<usize>) -> Option<Self> {
        let children = node.children.map_or(Some(BTreeMap::new()), |list| pst.children(list))?;
        let heap = Self { pst, blocks: pst.blocks(node.data)?, children, allowance };
        heap.charge(heap.blocks.iter().map(Vec::len).sum())?;
        Some(heap)
    }

    pub fn child(&self, id: u32) -> Option<Self> {
        Self::open(self.pst, *self.children.get(&id)?, self.allowance)
    }

    pub fn properties(&self) -> Option<Item> {
        let &[TREE, 2, 6, levels @ ..=TREE_LEVELS_MAX, ref top @ ..] = self.root()? else { return None };
        let mut item = Item::default();
        let mut pending = vec![(u32_at(top, 0)?, levels)];
        while let Some((id, level)) = pending.pop() {
            let records = self.allocation(id)?;
            self.charge(records.len())?;
            for record in records.chunks_exact(if level == 0 { 8 } else { 6 }) {
                match level.checked_sub(1) {
                    Some(below) => pending.push((u32_at(record, 2)?, below)),
                    None => self.set(&mut item, u16_at(record, 0)?, u16_at(record, 2)?, &record[4..])?,
                }
            }
        }
        Some(item)
    }

    /// The node that each row of a table stands for.
    pub fn row_ids(&self) -> Option<Vec<u32>> {
        self.each_row(|row| u32_at(row, 0))
    }

    pub fn rows(&self) -> Option<Vec<Item>> {
        let table = self.root()?;
        let columns = table.get(22..)?.chunks_exact(8).take(usize::from(*table.get(1)?));
        let presence = usize::from(u16_at(table, 6)?);
        self.each_row(|row| {
            let mut item = Item::default();
            for column in columns.clone() {
                let (start, size, bit) = (usize::from(u16_at(column, 4)?), usize::from(column[6]), column[7]);
                if row.get(presence + usize::from(bit / 8))? & (0x80 >> (bit % 8)) != 0 {
                    self.set(&mut item, u16_at(column, 2)?, u16_at(column, 0)?, row.get(start..start + size)?)?;
                }
            }
            Some(item)
        })
    }

    fn each_row<T>(&self, read: impl Fn(&[u8]) -> Option<T>) -> Option<Vec<T>> {
        let table = self.root().filter(|table| table.first() == Some(&TABLE))?;
        let row_bytes = usize::from(u16_at(table, 8).filter(|&bytes| bytes > 0)?);
        // No row runs from one block into the next.
        self.pieces(u32_at(table, 14)?)?.iter().flat_map(|block| block.chunks_exact(row_bytes)).map(read).collect()
    }

    /// `held` is the value itself if that is short, and otherwise says where it is.
    fn set(&self, item: &mut Item, id: u16, kind: u16, held: &[u8]) -> Option<()> {
        let bytes = || Some(if held.len() == 8 { held.to_vec() } else { self.pieces(u32_at(held, 0)?)?.concat() });
        let value = match kind {
            0x0003 => Value::Number(u32_at(held, 0)?.cast_signed().into()),
            0x0040 => Value::Number(bytes()?.first_chunk().copied().map_or(0, i64::from_le_bytes)),
            // An attached item, given as the node that holds it.
            0x000d => Value::Number(u32_at(&bytes()?, 0).unwrap_or(0).into()),
            0x001f => Value::Text(UTF_16LE.decode_without_bom_handling(&bytes()?).0.into_owned()),
            0x001e => Value::Narrow(bytes()?),
            0x0102 => Value::Bytes(bytes()?),
            _ => return Some(()),
        };
        item.properties.insert(id, value);
        self.charge(VALUE_OVERHEAD_BYTES)
    }

    /// A value in the heap, or the blocks of one too long for it.
    fn pieces(&self, id: u32) -> Option<Vec<Vec<u8>>> {
        let pieces = match id & 0x1f {
            0 => vec![self.allocation(id)?.to_vec()],
            _ => self.pst.blocks(self.children.get(&id)?.data)?,
        };
        self.charge(pieces.iter().map(Vec::len).sum())?;
        Some(pieces)
    }

    fn root(&self) -> Option<&[u8]> {
        self.allocation(u32_at(self.blocks.first()?, 4)?)
    }

    /// Each block begins with the place of its map, which gives two counts and then where each allocation starts.
    fn allocation(&self, id: u32) -> Option<&[u8]> {
        if id == 0 {
            return Some(&[]);
        }
        let (block, index) = (self.blocks.get(id as usize >> 16)?, (id as usize >> 5) & 0x7ff);
        let short = |at| u16_at(block, at).map(usize::from);
        let map = short(0)?;
        short(map).filter(|&count| (1..=count).contains(&index))?;
        block.get(short(map + 2 + 2 * index)?..short(map + 4 + 2 * index)?)
    }

    fn charge(&self, bytes: usize) -> Option<()> {
        self.allowance.get().checked_sub(bytes).map(|rest| self.allowance.set(rest))
    }
}
