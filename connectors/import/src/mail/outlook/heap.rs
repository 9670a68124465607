//! Which properties does a small PST item hold?
//!
//! outlook-pst refuses an item that has no recipients, attachments or long values, as many contacts and notes do
//! not. Such an item is one block: a heap with a list of properties in it ([MS-PST] 2.3.1 to 2.3.3).

use encoding_rs::UTF_16LE;

use super::{Item, Value};

/// The marks of a heap, and of a list of properties.
const SIGNATURES: [u8; 2] = [0xec, 0xbc];

/// `None` also if the item goes on in further blocks.
pub(super) fn read(block: &[u8]) -> Option<Item> {
    let short = |at: usize| Some(usize::from(u16::from_le_bytes(*block.get(at..)?.first_chunk()?)));
    let allocation = |id: &[u8]| {
        let id = u32::from_le_bytes(*id.first_chunk()?) as usize;
        let (map, index) = (short(0)?, id >> 5);
        if index == 0 {
            return Some(&[][..]);
        }
        short(map).filter(|&count| id & 0x1f == 0 && index <= count)?;
        block.get(short(map + 2 + 2 * index)?..short(map + 4 + 2 * index)?)
    };
    block.get(2..4).filter(|marks| *marks == SIGNATURES)?;
    // The tree's kind, the sizes of its keys and values, and no levels above its leaves.
    let leaves = allocation(allocation(block.get(4..)?)?.strip_prefix(&[0xb5, 2, 6, 0])?)?;
    let mut item = Item::default();
    for &[id_low, id_high, type_low, type_high, ref held @ ..] in leaves.as_chunks::<8>().0 {
        let value = match u16::from_le_bytes([type_low, type_high]) {
            0x0003 => Value::Number(i32::from_le_bytes(*held).into()),
            0x0040 => Value::Number(i64::from_le_bytes(*allocation(held)?.first_chunk()?)),
            0x001f => Value::Text(UTF_16LE.decode_without_bom_handling(allocation(held)?).0.into_owned()),
            0x001e => Value::Narrow(allocation(held)?.to_vec()),
            0x0102 => Value::Bytes(allocation(held)?.to_vec()),
            _ => continue,
        };
        item.properties.insert(u16::from_le_bytes([id_low, id_high]), value);
    }
    Some(item)
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn a_subject_is_read_and_a_cut_block_is_refused() {
        let block = [
            &[28, 0, 0xec, 0xbc, 0x20, 0, 0, 0][..],
            &[0xb5, 2, 6, 0, 0x40, 0, 0, 0],
            &[0x37, 0, 0x1f, 0, 0x60, 0, 0, 0],
            b"H\0i\0",
            &[3, 0, 0, 0, 8, 0, 16, 0, 24, 0, 28, 0],
        ]
        .concat();
        assert_eq!(read(&block).unwrap().text(0x37).unwrap(), "Hi");
        assert!((0..block.len()).all(|length| read(&block[..length]).is_none()));
    }
}
