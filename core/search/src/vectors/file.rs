//! How are vectors laid out? One file for each run of ids, always written whole, so that it has no free space.

use annals_proto::{MessageId, Position};
use tantivy::directory::OwnedBytes;

/// Bounds what a purge of one message, or a batch of new vectors, has to rewrite.
pub(super) const IDS_PER_FILE: u64 = 4096;
const MAGIC_AND_VERSION: &[u8; 12] = b"ANNALSVC\x01\0\0\0";
const HEADER_BYTES: usize = 16;
const RECORD_HEADER_BYTES: usize = 20;

#[derive(Clone)]
pub(super) struct VectorFile {
    bytes: OwnedBytes,
    pub dimensions: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    pub id: MessageId,
    /// The event that holds the wording which was embedded.
    pub wording: Position,
    /// What each part, a signed byte, is multiplied by.
    pub scale: f32,
    pub parts: &'a [u8],
}

pub(super) fn quantised(vector: &[f32]) -> (f32, Vec<u8>) {
    let scale = vector.iter().fold(f32::MIN_POSITIVE, |largest, part| largest.max(part.abs())) / 127.0;
    (scale, vector.iter().map(|part| ((part / scale).round() as i8).cast_unsigned()).collect())
}

/// The records are in the order of their ids, and all of one length.
pub(super) fn encode(records: &[Record<'_>]) -> Vec<u8> {
    let mut bytes = MAGIC_AND_VERSION.to_vec();
    bytes.extend((records.first().map_or(0, |record| record.parts.len()) as u32).to_le_bytes());
    for record in records {
        bytes.extend(record.id.0.to_le_bytes());
        bytes.extend(record.wording.to_le_bytes());
        bytes.extend(record.scale.to_le_bytes());
        bytes.extend(record.parts);
    }
    bytes
}

impl VectorFile {
    /// `None` if it is damaged.
    pub fn read(bytes: OwnedBytes) -> Option<Self> {
        let (dimensions, records) = bytes.strip_prefix(MAGIC_AND_VERSION)?.split_first_chunk()?;
        let dimensions = u32::from_le_bytes(*dimensions) as usize;
        records.len().is_multiple_of(RECORD_HEADER_BYTES + dimensions).then_some(Self { bytes, dimensions })
    }

    pub fn count(&self) -> usize {
        (self.bytes.len() - HEADER_BYTES) / (RECORD_HEADER_BYTES + self.dimensions)
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> {
        (0..self.count()).map(|at| self.record(at))
    }

    pub fn find(&self, id: MessageId) -> Option<Record<'_>> {
        let at = crate::columns::search(self.count(), |at| self.record(at).id.cmp(&id))?;
        Some(self.record(at))
    }

    #[inline]
    fn record(&self, at: usize) -> Record<'_> {
        let length = RECORD_HEADER_BYTES + self.dimensions;
        let bytes = &self.bytes[HEADER_BYTES + at * length..][..length];
        let number = |from: usize| u64::from_le_bytes(bytes[from..from + 8].try_into().expect("eight bytes"));
        let scale = f32::from_le_bytes(bytes[16..RECORD_HEADER_BYTES].try_into().expect("four bytes"));
        Record { id: MessageId(number(0)), wording: number(8), scale, parts: &bytes[RECORD_HEADER_BYTES..] }
    }
}
