//! What is in a commit? One or more batches, each a run of entries under one signature.
//!
//! The layout is by hand and not protobuf, so that it has one encoding and no room for unsigned bytes.

use annals_proto::{Audit, Header};
use prost::Message;

use crate::Hash;

pub(crate) const SIGNATURE_BYTES: usize = 64;
const THREAD_ENTRIES_MIN: usize = 512;

/// An event as the log holds it.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub header: Header,
    /// Of the header's stored bytes.
    pub hash: Hash,
    pub audit: Option<Box<Audit>>,
}

impl Entry {
    /// Those in a commit's bytes: at least one. Checks neither links nor signatures.
    pub fn all_in(commit: &[u8]) -> Option<Vec<Self>> {
        parse(commit).ok()?.iter().flat_map(|batch| &batch.entries).map(RawEntry::decode).collect()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct RawEntry<'a> {
    pub header: &'a [u8],
    pub clear: Option<&'a [u8]>,
}

pub(crate) struct RawBatch<'a> {
    pub entries: Vec<RawEntry<'a>>,
    pub signature: &'a [u8; SIGNATURE_BYTES],
}

impl RawBatch<'_> {
    /// Each entry, unless it is unreadable. Decoding and hashing need no order, so a long batch takes two threads.
    pub fn decode(&self) -> impl Iterator<Item = Option<Entry>> + use<> {
        let decode = |entries: &[RawEntry<'_>]| Vec::from_iter(entries.iter().map(RawEntry::decode));
        let (early, late) = self.entries.split_at(self.entries.len() / 2);
        let (early, late) = std::thread::scope(|scope| {
            let other = (late.len() >= THREAD_ENTRIES_MIN).then(|| scope.spawn(|| decode(late)));
            (decode(early), other.map_or_else(|| decode(late), |other| other.join().expect("decoding does not panic")))
        });
        early.into_iter().chain(late)
    }
}

impl RawEntry<'_> {
    pub fn encode(&self, out: &mut Vec<u8>) {
        out.push(u8::try_from(self.header.len()).expect("a header is at most 150 bytes"));
        out.push(self.clear.is_some().into());
        out.extend(self.header);
        if let Some(clear) = self.clear {
            out.extend((clear.len() as u32).to_le_bytes());
            out.extend(clear);
        }
    }

    pub fn decode(&self) -> Option<Entry> {
        let audit = self.clear.map(|clear| Audit::decode(clear).map(Box::new)).transpose().ok()?;
        Some(Entry { header: Header::decode(self.header).ok()?, hash: crate::hash(self.header), audit })
    }
}

/// On failure, says how many whole entries came first.
pub(crate) fn parse(mut bytes: &[u8]) -> Result<Vec<RawBatch<'_>>, u64> {
    let (mut batches, mut whole) = (Vec::new(), 0_u64);
    loop {
        let count = take_length(&mut bytes).filter(|&count| count > 0).ok_or(whole)?;
        let mut entries = Vec::with_capacity(count.min(bytes.len() / 64));
        for _ in 0..count {
            entries.push(take_entry(&mut bytes).ok_or(whole)?);
            whole += 1;
        }
        let (signature, rest) = bytes.split_first_chunk().ok_or(whole - 1)?;
        batches.push(RawBatch { entries, signature });
        bytes = rest;
        if bytes.is_empty() {
            return Ok(batches);
        }
    }
}

fn take_length(bytes: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(bytes.split_off(..4)?.try_into().ok()?) as usize)
}

fn take_entry<'a>(bytes: &mut &'a [u8]) -> Option<RawEntry<'a>> {
    let &[length, has_clear] = bytes.split_off(..2)? else { return None };
    let header = bytes.split_off(..usize::from(length))?;
    let clear = match has_clear {
        0 => None,
        1 => Some(take_length(bytes).and_then(|length| bytes.split_off(..length))?),
        _ => return None,
    };
    Some(RawEntry { header, clear })
}
