//! Where does one commit end and the next begin?
//!
//! The checksum only tells a torn write from a whole one. Tampering is for the chain and signatures to show.

const LENGTH_BYTES: usize = 4;
const CHECKSUM_BYTES: usize = 4;

pub(crate) struct Frame<'a> {
    pub body: &'a [u8],
    pub intact: bool,
    /// Counting the length and the checksum.
    pub bytes: usize,
}

pub(crate) fn encode(body: &[u8]) -> Vec<u8> {
    let length = u32::try_from(body.len()).expect("commits are bounded far below 4 GiB");
    let mut frame = Vec::with_capacity(LENGTH_BYTES + body.len() + CHECKSUM_BYTES);
    frame.extend(length.to_le_bytes());
    frame.extend(body);
    frame.extend(crc32fast::hash(&frame).to_le_bytes());
    frame
}

/// `None` if `bytes` end before the frame does.
pub(crate) fn decode(bytes: &[u8]) -> Option<Frame<'_>> {
    let length = u32::from_le_bytes(*bytes.first_chunk()?) as usize;
    let (covered, rest) = bytes.split_at_checked(LENGTH_BYTES + length)?;
    let intact = u32::from_le_bytes(*rest.first_chunk()?) == crc32fast::hash(covered);
    Some(Frame { body: &covered[LENGTH_BYTES..], intact, bytes: covered.len() + CHECKSUM_BYTES })
}

/// Whether a crash could have left these bytes. It tears only the last frame, so no whole one can follow.
pub(crate) fn is_torn(bytes: &[u8]) -> bool {
    decode(bytes).is_none_or(|frame| !frame.intact && !decode(&bytes[frame.bytes..]).is_some_and(|next| next.intact))
}
