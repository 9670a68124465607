//! How is one payload sealed? AES-256-GCM under a key used once, bound to the archive and the position.
//!
//! AES-GCM does not commit to its key: whoever chooses two keys can make one ciphertext that opens under both. So a
//! hash of the key follows the ciphertext, and the log's hash of the sealed bytes then fixes what they say. The key is
//! random and the hash covers no content, so it confirms no guess once the key is destroyed.

use annals_proto::{Payload, Position};
use prost::Message;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use zeroize::{Zeroize, Zeroizing};

pub(crate) const TAG_BYTES: usize = 16;
const CODEC_PLAIN: u8 = 0;
const CODEC_LZ4: u8 = 1;
/// Shorter payloads seldom repeat themselves enough to shrink.
const COMPRESSED_BYTES_MIN: usize = 96;
const KEYS_PER_DRAW: usize = 128;
/// Ends a payload that has a commitment. It needs no key to see, so no second key can pass it off as one that has none.
const COMMITTED: &[u8; 8] = b"ANNALSKC";
const COMMITMENT_BYTES: usize = 32;

/// 255 random bits, and one that marks the first event of a commit. By that mark, recovery can tell the keys of
/// one interrupted commit from those of several lost ones.
#[derive(Clone, PartialEq, Eq)]
pub struct EventKey(pub(crate) [u8; 32]);

impl EventKey {
    /// Stands in for one that was purged before a node could copy it. The keyring keeps nothing for it.
    pub fn destroyed() -> Self {
        Self([0; 32])
    }

    pub(crate) fn begins_commit(&self) -> bool {
        self.0[0] & 1 == 1
    }

    /// For someone who is to read the whole payload. No purge reaches that copy.
    pub fn disclose(&self) -> [u8; 32] {
        self.0
    }

    pub fn disclosed(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    fn commitment(&self) -> blake3::Hash {
        let mut input = Zeroizing::new([0; 48]);
        input[..16].copy_from_slice(b"annals event key");
        input[16..].copy_from_slice(&self.0);
        blake3::hash(&*input)
    }
}

impl Drop for EventKey {
    fn drop(&mut self) {
        self.0.zeroize();
    }
}

pub(crate) fn cipher(key: &[u8; 32]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).expect("the key has the right length"))
}

/// No key seals twice, so the nonce need not vary.
pub(crate) fn only_nonce() -> Nonce {
    Nonce::assume_unique_for_key([0; 12])
}

fn binding(archive: &[u8; 16], position: Position) -> Aad<[u8; 24]> {
    let mut bytes = [0; 24];
    bytes[..16].copy_from_slice(archive);
    bytes[16..].copy_from_slice(&position.to_be_bytes());
    Aad::from(bytes)
}

/// Seals the events of one commit.
pub struct Sealer {
    archive: [u8; 16],
    /// Drawn ahead, since a system call for each key would cost more than the sealing.
    unused_keys: Zeroizing<Vec<[u8; 32]>>,
    encoded: Vec<u8>,
    compressed: Vec<u8>,
    is_first: bool,
}

impl Sealer {
    pub fn new(archive: [u8; 16]) -> Self {
        Self { archive, unused_keys: Zeroizing::default(), encoded: Vec::new(), compressed: Vec::new(), is_first: true }
    }

    /// For the later events of a commit that another sealer begins.
    pub fn continuing(archive: [u8; 16]) -> Self {
        Self { is_first: false, ..Self::new(archive) }
    }

    pub fn seal(&mut self, position: Position, payload: &Payload) -> (EventKey, Vec<u8>) {
        let key = self.draw_key();
        self.encoded.clear();
        payload.encode(&mut self.encoded).expect("a Vec grows");
        let mut sealed = self.with_codec();
        cipher(&key.0)
            .seal_in_place_append_tag(only_nonce(), binding(&self.archive, position), &mut sealed)
            .expect("a payload is far below the cipher's limit");
        sealed.extend(key.commitment().as_bytes());
        sealed.extend(COMMITTED);
        (key, sealed)
    }

    fn draw_key(&mut self) -> EventKey {
        if self.unused_keys.is_empty() {
            self.unused_keys.resize(KEYS_PER_DRAW, [0; 32]);
            crate::fill_random(self.unused_keys.as_flattened_mut());
        }
        let mut key = EventKey(self.unused_keys.pop().expect("just refilled"));
        key.0[0] = key.0[0] & !1 | u8::from(std::mem::take(&mut self.is_first));
        key
    }

    /// LZ4 turns the text's second appearance, inside the original, into a reference. It looks only within this payload.
    fn with_codec(&mut self) -> Vec<u8> {
        let plain = &self.encoded;
        let mut sealed = Vec::with_capacity(plain.len() + 1 + TAG_BYTES + COMMITMENT_BYTES + COMMITTED.len());
        if plain.len() >= COMPRESSED_BYTES_MIN {
            self.compressed.resize(self.compressed.len().max(lz4_flex::block::get_maximum_output_size(plain.len())), 0);
            let length =
                lz4_flex::block::compress_into(plain, &mut self.compressed).expect("there is room for the worst case");
            if length + prost::length_delimiter_len(plain.len()) < plain.len() {
                sealed.push(CODEC_LZ4);
                prost::encode_length_delimiter(plain.len(), &mut sealed).expect("a Vec grows");
                sealed.extend(&self.compressed[..length]);
                return sealed;
            }
        }
        sealed.push(CODEC_PLAIN);
        sealed.extend(plain);
        sealed
    }
}

/// The bytes, the key or the position are not those that were sealed together.
#[derive(Debug, PartialEq, Eq)]
pub struct Unsealable;

/// Whether only one key can open it. Those of format 1 have no commitment.
pub fn commits_to_key(sealed: &[u8]) -> bool {
    sealed.ends_with(COMMITTED)
}

pub fn unseal(archive: &[u8; 16], position: Position, key: &EventKey, sealed: Vec<u8>) -> Result<Payload, Unsealable> {
    unseal_bounded(archive, position, key, sealed, usize::MAX)
}

/// For a payload that someone else sealed, and that may claim to inflate to any size.
pub fn unseal_bounded(
    archive: &[u8; 16],
    position: Position,
    key: &EventKey,
    mut sealed: Vec<u8>,
    inflated_bytes_max: usize,
) -> Result<Payload, Unsealable> {
    if let Some(rest) = sealed.strip_suffix(COMMITTED) {
        let (ciphertext, commitment) = rest.split_last_chunk::<COMMITMENT_BYTES>().ok_or(Unsealable)?;
        if key.commitment() != *commitment {
            return Err(Unsealable);
        }
        sealed.truncate(ciphertext.len());
    }
    let plain =
        cipher(&key.0).open_in_place(only_nonce(), binding(archive, position), &mut sealed).map_err(|_| Unsealable)?;
    let decoded = match &*plain {
        [CODEC_PLAIN, encoded @ ..] => Payload::decode(encoded),
        [CODEC_LZ4, rest @ ..] => {
            let mut rest = rest;
            // LZ4 cannot shrink by more than 255 to 1.
            let length = prost::decode_length_delimiter(&mut rest).ok();
            let length = length.filter(|&length| length / 256 <= rest.len() && length <= inflated_bytes_max);
            Payload::decode(&lz4_flex::block::decompress(rest, length.ok_or(Unsealable)?).map_err(|_| Unsealable)?[..])
        }
        _ => return Err(Unsealable),
    };
    decoded.map_err(|_| Unsealable)
}
