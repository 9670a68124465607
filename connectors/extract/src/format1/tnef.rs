//! What did format 1 read of a winmail.dat?

use super::{charset, documents, outlook};

const SIGNATURE: &[u8] = b"\x78\x9f\x3e\x22";
const BODY: u16 = 0x800c;
const FILE_DATA: u16 = 0x800f;
const FILE_NAME: u16 = 0x8010;
const MAPI_PROPERTIES: u16 = 0x9003;

pub(super) struct Wrapped<'a> {
    pub body: String,
    files: Vec<(String, &'a [u8])>,
}

pub(super) fn read(bytes: &[u8]) -> Option<Wrapped<'_>> {
    let mut rest = bytes.strip_prefix(SIGNATURE)?.get(2..)?;
    let mut wrapped = Wrapped { body: String::new(), files: Vec::new() };
    let mut name = String::new();
    let text = |bytes| charset::decode(bytes, None).trim_end_matches('\0').trim().replace("\r\n", "\n");
    // A level, an id, a type, a length, the value and a checksum.
    while let Some((&[_, low, high, _, _, length @ ..], after)) = rest.split_first_chunk::<9>()
        && let Some((value, after)) = after.split_at_checked(u32::from_le_bytes(length) as usize)
    {
        match u16::from_le_bytes([low, high]) {
            BODY => wrapped.body = text(value),
            FILE_NAME => name = text(value),
            FILE_DATA => wrapped.files.push((std::mem::take(&mut name), value)),
            MAPI_PROPERTIES if wrapped.body.is_empty() => {
                // Compressed RTF has its mark eight bytes in, which spares us reading the other properties.
                let start = memchr::memmem::find(value, b"LZFu").and_then(|mark| mark.checked_sub(8));
                wrapped.body = start.and_then(|at| outlook::rtf_text(&value[at..])).unwrap_or_default().trim().into();
            }
            _ => {}
        }
        rest = after.get(2..).unwrap_or_default();
    }
    Some(wrapped)
}

impl Wrapped<'_> {
    pub fn into_text(self) -> String {
        let mut text = self.body;
        for (name, bytes) in self.files {
            if text.len() < documents::TEXT_BYTES_MAX {
                text.extend(["\n\n", &name, "\n", &documents::text_of(&name, "", bytes)]);
            }
        }
        text.trim().to_owned()
    }
}
