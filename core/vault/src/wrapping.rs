//! How is an event's key kept under another key? AES-256-GCM, with the nonce beside it.
//!
//! AES key wrap needs no nonce, but its 24 rounds in series cost more than sealing the message does.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ring::aead::{Aad, LessSafeKey, NONCE_LEN, Nonce};
use zeroize::Zeroizing;

use crate::{EventKey, seal::cipher};

const KEY_BYTES: usize = 32;
const TAG_BYTES: usize = 16;
pub const WRAPPED_BYTES: usize = NONCE_LEN + KEY_BYTES + TAG_BYTES;
pub(crate) const DESTROYED: [u8; WRAPPED_BYTES] = [0; WRAPPED_BYTES];

pub(crate) struct Wrapper {
    cipher: LessSafeKey,
    /// Nonces count on from a random start, and not from the position, since a slot is written again after a crash.
    first_nonce: u128,
    wrapped: AtomicU64,
}

impl Wrapper {
    pub fn new(key: &[u8; KEY_BYTES]) -> Self {
        Self { cipher: cipher(key), first_nonce: u128::from_le_bytes(crate::random()), wrapped: AtomicU64::new(0) }
    }

    pub fn wrap(&self, key: &EventKey) -> [u8; WRAPPED_BYTES] {
        let mut slot = DESTROYED;
        if *key != EventKey::destroyed() {
            let count = self.first_nonce.wrapping_add(self.wrapped.fetch_add(1, Relaxed).into()).to_le_bytes();
            let nonce: [u8; NONCE_LEN] = std::array::from_fn(|at| count[at]);
            let (start, rest) = slot.split_at_mut(NONCE_LEN);
            let (sealed, end) = rest.split_at_mut(KEY_BYTES);
            start.copy_from_slice(&nonce);
            sealed.copy_from_slice(&key.0);
            let tag = self.cipher.seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), sealed);
            end.copy_from_slice(tag.expect("a key is far below the cipher's limit").as_ref());
        }
        slot
    }

    pub fn unwrap(&self, slot: &[u8]) -> Option<EventKey> {
        let (nonce, sealed) = slot.split_first_chunk()?;
        let mut sealed = Zeroizing::new(<[u8; KEY_BYTES + TAG_BYTES]>::try_from(sealed).ok()?);
        let key = self.cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), &mut *sealed).ok()?;
        Some(EventKey(key.try_into().ok()?))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn no_nonce_is_used_twice_and_any_damage_shows() {
        let (key, wrappers) = (EventKey([7; 32]), [Wrapper::new(&[1; 32]), Wrapper::new(&[1; 32])]);
        let slots = Vec::from_iter((0..100).map(|turn| wrappers[turn % 2].wrap(&key)));
        assert_eq!(HashSet::<&[u8]>::from_iter(slots.iter().map(|slot| &slot[..NONCE_LEN])).len(), 100);
        assert!(slots.iter().all(|slot| wrappers[0].unwrap(slot) == Some(key.clone())));
        for at in 0..WRAPPED_BYTES {
            let mut damaged = slots[0];
            damaged[at] ^= 1;
            assert!(wrappers[0].unwrap(&damaged).is_none() && wrappers[0].unwrap(&slots[0][..at]).is_none());
        }
        assert!(Wrapper::new(&[2; 32]).unwrap(&slots[0]).is_none());
    }
}
