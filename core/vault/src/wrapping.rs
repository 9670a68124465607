//! How are many small values, such as events' keys, kept under one key? AES-256-GCM, with the nonce beside each.
//!
//! AES key wrap needs no nonce, but its 24 rounds in series cost more than sealing the message does.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ring::aead::{Aad, LessSafeKey, NONCE_LEN, Nonce};
use zeroize::Zeroizing;

use crate::{
    EventKey,
    seal::{TAG_BYTES, cipher},
};

const KEY_BYTES: usize = 32;
pub const WRAPPED_BYTES: usize = NONCE_LEN + KEY_BYTES + TAG_BYTES;
pub(crate) const DESTROYED: [u8; WRAPPED_BYTES] = [0; WRAPPED_BYTES];

pub struct Wrapper {
    cipher: LessSafeKey,
    /// Nonces count on from a random start, and not from the position, since a slot is written again after a crash.
    first_nonce: u128,
    wrapped: AtomicU64,
}

impl Wrapper {
    pub fn new(key: &[u8; KEY_BYTES]) -> Self {
        Self { cipher: cipher(key), first_nonce: u128::from_le_bytes(crate::random()), wrapped: AtomicU64::new(0) }
    }

    /// Appends the sealed value to `out`. It opens only with the same `place`.
    pub fn seal(&self, place: &[u8], value: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + NONCE_LEN + value.len() + TAG_BYTES, 0);
        self.seal_into(place, value, &mut out[start..]);
    }

    /// Opens it where it lies, and spoils it if that fails.
    pub fn open<'a>(&self, place: &[u8], sealed: &'a mut [u8]) -> Option<&'a mut [u8]> {
        let nonce = Nonce::assume_unique_for_key(*sealed.first_chunk()?);
        self.cipher.open_within(nonce, Aad::from(place), sealed, NONCE_LEN..).ok()
    }

    pub(crate) fn wrap(&self, key: &EventKey) -> [u8; WRAPPED_BYTES] {
        let mut slot = DESTROYED;
        if *key != EventKey::destroyed() {
            self.seal_into(&[], &key.0, &mut slot);
        }
        slot
    }

    pub(crate) fn unwrap(&self, slot: &[u8]) -> Option<EventKey> {
        let mut sealed = Zeroizing::new(<[u8; WRAPPED_BYTES]>::try_from(slot).ok()?);
        Some(EventKey(self.open(&[], &mut *sealed)?.try_into().ok()?))
    }

    fn seal_into(&self, place: &[u8], value: &[u8], out: &mut [u8]) {
        let count = self.first_nonce.wrapping_add(self.wrapped.fetch_add(1, Relaxed).into()).to_le_bytes();
        let nonce: [u8; NONCE_LEN] = std::array::from_fn(|at| count[at]);
        let (start, rest) = out.split_at_mut(NONCE_LEN);
        let (sealed, end) = rest.split_at_mut(value.len());
        start.copy_from_slice(&nonce);
        sealed.copy_from_slice(value);
        let tag = self.cipher.seal_in_place_separate_tag(Nonce::assume_unique_for_key(nonce), Aad::from(place), sealed);
        end.copy_from_slice(tag.expect("a value is far below the cipher's limit").as_ref());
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
