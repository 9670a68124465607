//! Which properties does this .msg file hold?
//!
//! It is a compound file (read by cfb) with a stream for each long property, one for all the short ones, and a
//! storage for each recipient and attachment.

use std::{
    io::{BufReader, Read, Seek},
    path::Path,
};

use cfb::CompoundFile;
use encoding_rs::UTF_16LE;

use super::{Item, Value};
use crate::{contain, mail::MAIL_BYTES_MAX};

pub(crate) const SHORT_PROPERTIES: &str = "__properties_version1.0";
const EMBEDDED_MAIL: &str = "__substg1.0_3701000D";
/// Each mail attached to a mail takes two levels.
const DEPTH_MAX: usize = 32;

pub fn is_message(file: impl Read + Seek) -> bool {
    contain(|| CompoundFile::open(BufReader::new(file)).is_ok_and(|it| it.is_stream(SHORT_PROPERTIES))) == Some(true)
}

pub fn read(file: impl Read + Seek) -> Option<Item> {
    contain(|| {
        Storages { file: CompoundFile::open(file).ok()?, allowance: MAIL_BYTES_MAX }.item(Path::new("/"), 32, 0)
    })?
}

struct Storages<F> {
    file: CompoundFile<F>,
    /// Streams can share sectors, so together they can be far larger than the file.
    allowance: usize,
}

impl<F: Read + Seek> Storages<F> {
    /// `header_bytes` come before the short properties, and depend on what the storage is.
    fn item(&mut self, storage: &Path, header_bytes: usize, depth: usize) -> Option<Item> {
        let mut item = Item::default();
        let entries: Vec<_> = self.file.read_storage(storage).ok().filter(|_| depth <= DEPTH_MAX)?.collect();
        for entry in entries {
            let (name, path) = (entry.name(), entry.path());
            if name.starts_with("__recip_") {
                item.recipients.push(self.item(path, 8, depth + 1)?);
            } else if name.starts_with("__attach_") {
                item.attachments.push(self.item(path, 8, depth + 1)?);
            } else if entry.is_storage() {
                if name == EMBEDDED_MAIL && self.file.is_stream(path.join(SHORT_PROPERTIES)) {
                    item.embedded = Some(Box::new(self.item(path, 24, depth + 1)?));
                }
            } else if name == SHORT_PROPERTIES {
                item.properties.extend(self.stream(path)?.get(header_bytes..)?.chunks_exact(16).filter_map(short));
            } else if let Some(tag) = name.strip_prefix("__substg1.0_").and_then(|it| u32::from_str_radix(it, 16).ok())
            {
                let value = match tag as u16 {
                    0x001f => Value::Text(UTF_16LE.decode_without_bom_handling(&self.stream(path)?).0.into_owned()),
                    0x001e => Value::Narrow(self.stream(path)?),
                    0x0102 => Value::Bytes(self.stream(path)?),
                    _ => continue,
                };
                item.properties.insert((tag >> 16) as u16, value);
            }
        }
        Some(item)
    }

    fn stream(&mut self, path: &Path) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.file.open_stream(path).ok()?.take(self.allowance as u64 + 1).read_to_end(&mut bytes).ok()?;
        self.allowance = self.allowance.checked_sub(bytes.len())?;
        Some(bytes)
    }
}

/// A type, an id, flags, and eight bytes of value.
fn short(entry: &[u8]) -> Option<(u16, Value)> {
    let number = match u16::from_le_bytes(*entry.first_chunk()?) {
        0x0003 => i32::from_le_bytes(*entry[8..].first_chunk()?).into(),
        0x0040 => i64::from_le_bytes(*entry.last_chunk()?),
        _ => return None,
    };
    Some((u16::from_le_bytes([entry[2], entry[3]]), Value::Number(number)))
}
