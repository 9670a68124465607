//! Where is content kept, and how is it made unrecoverable?
//!
//! Each event is sealed under a random key of its own, which derives from nothing. Destroying that key is what
//! purges; dropping the ciphertext follows. Views' files are sealed in the same way: see [`SealedFolder`]. This crate
//! does as it is told, and leaves who may purge to the archive.

mod attachments;
mod copies;
mod files;
mod keyring;
mod master;
mod open_files;
mod payloads;
mod seal;
mod secrets;
mod sharing;
mod stream;
mod wrapping;

pub use annals_proto::wording::hex;
pub use attachments::{Attachments, Staging};
pub use copies::{PinnedFile, install_keys};
pub use files::{Heartbeat, MapReader, SealedFolder, SealedMap, SealedWriter, TableKey};
pub use keyring::{Keyring, SLOTS_PER_PAGE};
pub use master::{MasterKey, MasterKeySource};
pub use payloads::Payloads;
pub use seal::{EventKey, Sealer, Unsealable, commits_to_key, unseal, unseal_bounded};
pub use secrets::{Fingerprint, Fingerprinter, SecretStore};
pub use sharing::SharingKeys;
pub use stream::SealedFile;
pub use wrapping::{WRAPPED_BYTES, Wrapper};

/// Bytes from the operating system's generator.
pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    fill_random(&mut bytes);
    bytes
}

fn fill_random(bytes: &mut [u8]) {
    getrandom::fill(bytes).expect("the operating system gives no random bytes, so no key can be made");
}
