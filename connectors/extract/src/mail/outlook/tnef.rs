//! Which Outlook item is wrapped in this winmail.dat (TNEF)?
//!
//! It is a series of attributes. A few are the body, or a file's name or bytes. Others are lists of MAPI properties,
//! which hold the HTML and RTF bodies and the files' long names. The layout is in Microsoft's [MS-OXTNEF].

use encoding_rs::UTF_16LE;

use super::{Item, Value, id};

pub(crate) const SIGNATURE: &[u8] = b"\x78\x9f\x3e\x22";

const BODY: u16 = 0x800c;
const FILE_DATA: u16 = 0x800f;
const FILE_NAME: u16 = 0x8010;
const FILE_BEGINS: u16 = 0x9002;
const MAIL_PROPERTIES: u16 = 0x9003;
const FILE_PROPERTIES: u16 = 0x9005;
const CODE_PAGE: u16 = 0x9007;

const MANY_VALUES: u16 = 0x1000;
const FIRST_NAMED_ID: u16 = 0x8000;
const GUID_BYTES: usize = 16;
/// What the mail around it does not already say.
const OF_THE_BODY: [u16; 6] =
    [id::BODY, id::RTF_BODY, id::HTML_BODY, id::INTERNET_CODE_PAGE, id::MESSAGE_CODE_PAGE, id::LOCALE];

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    fn u16(&mut self) -> Option<u16> {
        Some(u16::from_le_bytes(*self.take(2)?.first_chunk()?))
    }

    fn u32(&mut self) -> Option<u32> {
        Some(u32::from_le_bytes(*self.take(4)?.first_chunk()?))
    }

    /// A length, and then that many bytes, padded to a multiple of four.
    fn counted(&mut self) -> Option<&'a [u8]> {
        let length = self.u32()? as usize;
        let bytes = self.take(length)?;
        self.take((length.next_multiple_of(4) - length).min(self.0.len()));
        Some(bytes)
    }
}

/// Its body and attachments, and whether all of it could be read.
pub(crate) fn read(bytes: &[u8]) -> (Item, bool) {
    let (mut item, mut is_whole) = (Item::default(), true);
    let mut rest = Cursor(bytes.get(SIGNATURE.len() + 2..).unwrap_or_default());
    // Some programs add a line end.
    while rest.0.len() > 2 {
        let Some((attribute, value)) = next_attribute(&mut rest) else {
            is_whole = false;
            break;
        };
        is_whole &= take(&mut item, attribute, value).is_some();
    }
    item.properties.retain(|id, _| OF_THE_BODY.contains(id));
    // So that a file with no bytes counts as missing, as it does in any Outlook item.
    item.properties.insert(id::CLASS, Value::Text("IPM.Note".into()));
    (item, is_whole)
}

/// A level, an id, a type, a length, the value and a checksum.
fn next_attribute<'a>(rest: &mut Cursor<'a>) -> Option<(u16, &'a [u8])> {
    let (_level, attribute, _kind, length) = (rest.take(1)?, rest.u16()?, rest.u16()?, rest.u32()?);
    let value = rest.take(length as usize)?;
    rest.u16();
    Some((attribute, value))
}

fn take(item: &mut Item, attribute: u16, value: &[u8]) -> Option<()> {
    let id_of_file = if attribute == FILE_NAME { id::ATTACHED_SHORT_NAME } else { id::ATTACHED_DATA };
    let is_taken = |file: &Item| attribute != FILE_PROPERTIES && file.properties.contains_key(&id_of_file);
    let is_of_file = matches!(attribute, FILE_NAME | FILE_DATA | FILE_PROPERTIES);
    if attribute == FILE_BEGINS || (is_of_file && item.attachments.last().is_none_or(is_taken)) {
        item.attachments.push(Item::default());
    }
    let owner = if is_of_file { item.attachments.last_mut()? } else { item };
    let (id, value) = match attribute {
        BODY => (id::BODY, Value::Narrow(value.into())),
        CODE_PAGE => (id::MESSAGE_CODE_PAGE, Value::Number(Cursor(value).u32()?.into())),
        FILE_NAME => (id_of_file, Value::Narrow(value.into())),
        FILE_DATA => (id_of_file, Value::Bytes(value.into())),
        MAIL_PROPERTIES | FILE_PROPERTIES => return add_properties(owner, Cursor(value)),
        _ => return Some(()),
    };
    owner.properties.insert(id, value);
    Some(())
}

fn add_properties(item: &mut Item, mut rest: Cursor<'_>) -> Option<()> {
    for _ in 0..rest.u32()? {
        let (kind, id) = (rest.u16()?, rest.u16()?);
        if id >= FIRST_NAMED_ID {
            rest.take(GUID_BYTES)?;
            let is_named_by_number = rest.u32()? == 0;
            if is_named_by_number { rest.take(4) } else { rest.counted() }?;
        }
        let fixed_bytes = match kind & !MANY_VALUES {
            0x0001..=0x0004 | 0x000a | 0x000b => Some(4),
            0x0005..=0x0007 | 0x0014 | 0x0040 => Some(8),
            0x0048 => Some(GUID_BYTES),
            _ => None,
        };
        let count = if kind & MANY_VALUES != 0 || fixed_bytes.is_none() { rest.u32()? } else { 1 };
        for _ in 0..count {
            let bytes = if let Some(length) = fixed_bytes { rest.take(length) } else { rest.counted() }?;
            let value = match kind {
                0x0003 => Value::Number(Cursor(bytes).u32()?.into()),
                0x001e => Value::Narrow(bytes.into()),
                0x001f => Value::Text(UTF_16LE.decode_without_bom_handling(bytes).0.into_owned()),
                0x0102 => Value::Bytes(bytes.into()),
                // An attached mail or an OLE object, after the id of its interface.
                0x000d => Value::Bytes(bytes.get(GUID_BYTES..)?.into()),
                _ => continue,
            };
            item.properties.insert(id, value);
        }
    }
    Some(())
}
