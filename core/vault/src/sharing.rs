//! What protects what the nodes of one archive send each other? Keys that each derives from the master key.

use ring::aead::{Aad, LessSafeKey, NONCE_LEN, Nonce};
use zeroize::Zeroizing;

use crate::{EventKey, MasterKey, WRAPPED_BYTES, seal::cipher, wrapping::Wrapper};

pub struct SharingKeys {
    wrapper: Wrapper,
    sealer: LessSafeKey,
    tagger: Zeroizing<[u8; 32]>,
    peer_seed: Zeroizing<[u8; 32]>,
}

impl SharingKeys {
    /// `archive` keeps apart the archives that share a master key.
    pub fn new(master: &MasterKey, archive: &str) -> Self {
        let material = Zeroizing::new([&master.bytes()[..], archive.as_bytes()].concat());
        let derive = |purpose| Zeroizing::new(blake3::derive_key(purpose, &material));
        Self {
            wrapper: Wrapper::new(&derive("annals v1 cluster wrap")),
            sealer: cipher(&derive("annals v1 cluster seal")),
            tagger: derive("annals v1 cluster tag"),
            peer_seed: derive("annals v1 cluster peer"),
        }
    }

    pub fn wrap(&self, key: &EventKey) -> [u8; WRAPPED_BYTES] {
        self.wrapper.wrap(key)
    }

    pub fn unwrap(&self, wrapped: &[u8]) -> Option<EventKey> {
        self.wrapper.unwrap(wrapped)
    }

    pub fn seal(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let nonce = crate::random();
        self.sealer
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
            .expect("it is far below 64 GiB");
        [&nonce[..], &bytes].concat()
    }

    pub fn open(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, sealed) = sealed.split_first_chunk::<NONCE_LEN>()?;
        let (nonce, mut bytes) = (Nonce::assume_unique_for_key(*nonce), sealed.to_vec());
        Some(self.sealer.open_in_place(nonce, Aad::empty(), &mut bytes).ok()?.into())
    }

    /// `space` keeps one kind of record from passing as another.
    pub fn tag(&self, space: u8, bytes: &[u8]) -> blake3::Hash {
        blake3::Hasher::new_keyed(&self.tagger).update(&[space]).update(bytes).finalize()
    }

    /// Leaves the bytes readable, and shows that they come from a node.
    pub fn tagged(&self, space: u8, bytes: &[u8]) -> Vec<u8> {
        [bytes, self.tag(space, bytes).as_bytes()].concat()
    }

    pub fn untagged<'a>(&self, space: u8, tagged: &'a [u8]) -> Option<&'a [u8]> {
        let (bytes, tag) = tagged.split_last_chunk::<32>()?;
        (self.tag(space, bytes) == *tag).then_some(bytes)
    }

    /// Of the Ed25519 key by which nodes know each other.
    pub fn peer_seed(&self) -> &[u8; 32] {
        &self.peer_seed
    }
}
