//! What do the records look like? `docs/formats.md` gives the bytes.
//!
//! A value that is too large for one record takes several, whose keys differ in their last four bytes.

use annals_disk::LaterFormat;
use annals_log::Hash;
use annals_proto::{FORMAT_VERSION, Position};

use crate::{Result, topics::Topic};

const PART_BYTES_MAX: usize = 512 << 10;
const VERSION: u8 = FORMAT_VERSION as u8;
/// The value that supersedes a key or a payload. An absent value would mean the same, but only for a while.
pub(crate) const MARKER: &[u8] = &[0];
/// The spaces in which records are tagged.
pub(crate) const COMMIT: u8 = b'c';
pub(crate) const BEACON: u8 = b'b';
pub(crate) const FILE_NAME: u8 = b'f';

pub(crate) struct Record {
    pub offset: i64,
    pub key: Vec<u8>,
    pub value: Vec<u8>,
}

/// Names an event's key and payload. With the hash, an aborted batch's differ from those that took their place.
pub(crate) fn event_name(position: Position, payload_hash: &Hash) -> Vec<u8> {
    [&position.to_be_bytes()[..], payload_hash].concat()
}

pub(crate) fn position_in(name: &[u8]) -> Option<Position> {
    name.first_chunk().copied().map(Position::from_be_bytes)
}

/// Records that are sent in one transaction.
#[derive(Default)]
pub(crate) struct Outgoing {
    pub records: Vec<(Topic, Vec<u8>, Vec<u8>)>,
    pub bytes: usize,
}

impl Outgoing {
    pub fn put(&mut self, topic: Topic, name: &[u8], value: &[u8], has_objects: bool) {
        let parts = (value.len().div_ceil(PART_BYTES_MAX) as u32).to_be_bytes();
        for (number, part) in (0_u32..).zip(value.chunks(PART_BYTES_MAX)) {
            let key = [name, &number.to_be_bytes()].concat();
            self.records.push((topic, key, [&[VERSION, has_objects.into()][..], &parts, part].concat()));
        }
        self.bytes += value.len();
    }

    pub fn mark(&mut self, topic: Topic, key: Vec<u8>) {
        self.records.push((topic, key, MARKER.into()));
    }
}

pub(crate) struct Part<'a> {
    pub name: &'a [u8],
    number: u32,
    count: u32,
    /// Its event has attachments in the bucket.
    pub has_objects: bool,
    bytes: &'a [u8],
}

impl Record {
    /// `None` for a marker, and for whatever is not ours.
    pub fn part(&self) -> Result<Option<Part<'_>>> {
        let (Some((name, number)), Some((&[version, has_objects, ref count @ ..], bytes))) =
            (self.key.split_last_chunk(), self.value.split_first_chunk::<6>())
        else {
            return Ok(None);
        };
        if let Some(later) = LaterFormat::than(FORMAT_VERSION, version.into()) {
            return Err(later.in_file("a record in Kafka"));
        }
        let (number, count) = (u32::from_be_bytes(*number), u32::from_be_bytes(*count));
        Ok(Some(Part { name, number, count, has_objects: has_objects == 1, bytes }))
    }
}

pub(crate) struct Whole {
    /// Of its first part, and after its last.
    pub offsets: (i64, i64),
    pub name: Vec<u8>,
    pub value: Vec<u8>,
}

/// Puts parts together. A value that has lost one, to compaction, counts as gone.
#[derive(Default)]
pub(crate) struct Assembler(Option<(Whole, u32)>);

impl Assembler {
    pub fn add(&mut self, record: &Record) -> Result<Option<Whole>> {
        let Some(part) = record.part()? else { return Ok(None) };
        let mut whole = match self.0.take() {
            _ if part.number == 0 => Whole { offsets: (record.offset, 0), name: part.name.into(), value: Vec::new() },
            Some((whole, next)) if next == part.number && whole.name == part.name => whole,
            _ => return Ok(None),
        };
        whole.value.extend(part.bytes);
        whole.offsets.1 = record.offset + 1;
        if part.number + 1 >= part.count {
            return Ok(Some(whole));
        }
        self.0 = Some((whole, part.number + 1));
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_in_a_later_format_is_refused() {
        let record = Record { offset: 0, key: b"name\0\0\0\0".into(), value: vec![VERSION + 1, 0, 0, 0, 0, 1] };
        assert!(matches!(record.part(), Err(annals_disk::StorageError::Newer { .. })));
    }

    #[test]
    fn a_value_comes_back_whole_or_not_at_all() {
        let (large, mut outgoing) =
            (Vec::from_iter((0..PART_BYTES_MAX * 2 + 1).map(|it| it as u8)), Outgoing::default());
        outgoing.put(Topic::Payloads, b"large", &large, false);
        outgoing.mark(Topic::Payloads, b"gone\0\0\0\0".into());
        outgoing.put(Topic::Payloads, b"small", b"x", false);
        for lost in [None, Some(0), Some(1), Some(2)] {
            let mut assembler = Assembler::default();
            let kept = (0..).zip(&outgoing.records).filter(|(offset, _)| Some(*offset) != lost);
            let records =
                kept.map(|(offset, (_, key, value))| Record { offset, key: key.clone(), value: value.clone() });
            let values = Vec::from_iter(records.filter_map(|it| assembler.add(&it).unwrap()).map(|it| it.value));
            assert!(values == if lost.is_none() { vec![large.clone(), b"x".into()] } else { vec![b"x".to_vec()] });
        }
    }
}
