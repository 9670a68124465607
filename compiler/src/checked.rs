//! How is damage to one of the view's own files noticed? It ends in a hash of the rest.

use std::path::Path;

use annals_archive::Result;
use annals_disk::{Disk, RealDisk};
use prost::{Message, bytes::Bytes};

use crate::short_hash;

const HASH_BYTES: usize = size_of::<u64>();

/// Without the hash. `None` if it is missing or damaged.
pub(crate) fn read(path: &Path) -> Result<Option<Bytes>> {
    let bytes = Bytes::from(RealDisk.read(path)?.unwrap_or_default());
    let checked = bytes.split_last_chunk().filter(|(body, hash)| short_hash(body).to_le_bytes() == **hash);
    Ok(checked.map(|(body, _)| bytes.slice(..body.len())))
}

/// Replaces the file, durably, with `start` and then the message.
pub(crate) fn write(path: &Path, start: &[u8], message: &impl Message) -> Result<()> {
    let mut bytes = Vec::with_capacity(start.len() + message.encoded_len() + HASH_BYTES);
    bytes.extend(start);
    message.encode(&mut bytes).expect("a Vec grows");
    bytes.extend(short_hash(&bytes).to_le_bytes());
    Ok(RealDisk.replace(path, &bytes)?)
}
