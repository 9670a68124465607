//! Numbers in as few bytes as they need, for lists that are stored whole and seldom read whole.

use prost::encoding::{decode_varint, encode_varint};

pub(crate) fn push(bytes: &mut Vec<u8>, number: u64) {
    encode_varint(number, bytes);
}

pub(crate) fn numbers(mut bytes: &[u8]) -> impl Iterator<Item = u64> + '_ {
    std::iter::from_fn(move || if bytes.is_empty() { None } else { decode_varint(&mut bytes).ok() })
}
