//! Which secrets outlive any purge? The signing keys, and the key by which identities are fingerprinted.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_disk::{Disk, Fault, StorageError};
use annals_proto::{Position, Secrets, SigningKey};
use parking_lot::Mutex;
use zeroize::Zeroizing;

use crate::MasterKey;

pub(crate) const PURPOSE: &str = "secrets";

/// A keyed hash of a source's identifier.
pub type Fingerprint = [u8; 16];

#[derive(Clone)]
pub struct Fingerprinter(Zeroizing<[u8; 32]>);

impl Fingerprinter {
    /// `space` keeps equal identifiers of different things apart.
    pub fn of(&self, space: [u8; 2], identifier: &[u8]) -> Fingerprint {
        const STACK_BYTES: usize = 128;
        let length = space.len() + identifier.len();
        // The one-shot function is twice as fast as a hasher, and most identifiers are short.
        let hash = if length <= STACK_BYTES {
            let mut input = [0; STACK_BYTES];
            input[..2].copy_from_slice(&space);
            input[2..length].copy_from_slice(identifier);
            blake3::keyed_hash(&self.0, &input[..length])
        } else {
            blake3::Hasher::new_keyed(&self.0).update(&space).update(identifier).finalize()
        };
        *hash.as_bytes().first_chunk().expect("a hash has 32 bytes")
    }
}

pub struct SecretStore {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    master: MasterKey,
    archive: [u8; 16],
    fingerprinter: Fingerprinter,
    secrets: Mutex<Secrets>,
}

impl SecretStore {
    /// With `may_create`, a missing file is made, with a new archive id and the archive's own signing key.
    pub fn open(disk: Arc<dyn Disk>, keys: &Path, master: MasterKey, may_create: bool) -> Result<Self, StorageError> {
        let path = keys.join(PURPOSE);
        let damaged = || Fault::new("the archive's secrets are missing or damaged").in_file(&path);
        let secrets = match master.read::<Secrets>(&*disk, &path, PURPOSE)? {
            Some(secrets) => secrets,
            None if may_create => {
                let secrets = Secrets {
                    archive: crate::random::<16>().into(),
                    fingerprint_key: crate::random::<32>().into(),
                    signing_keys: vec![SigningKey { signer: 0, seed: crate::random::<32>().into() }],
                };
                master.write(&*disk, &path, PURPOSE, &secrets)?;
                secrets
            }
            None => return Err(damaged().into()),
        };
        let archive = secrets.archive[..].try_into().map_err(|_| damaged())?;
        let fingerprinter =
            Fingerprinter(Zeroizing::new(secrets.fingerprint_key[..].try_into().map_err(|_| damaged())?));
        Ok(Self { disk, path, master, archive, fingerprinter, secrets: Mutex::new(secrets) })
    }

    pub fn archive(&self) -> [u8; 16] {
        self.archive
    }

    pub fn fingerprinter(&self) -> &Fingerprinter {
        &self.fingerprinter
    }

    pub fn master(&self) -> &MasterKey {
        &self.master
    }

    /// Takes the signing keys from the file again, which another node's has replaced.
    pub fn reload(&self) -> Result<(), StorageError> {
        let read = self.master.read::<Secrets>(&*self.disk, &self.path, PURPOSE)?;
        let read = read.filter(|secrets| secrets.archive == self.archive);
        *self.secrets.lock() =
            read.ok_or_else(|| Fault::new("the secrets are not this archive's").in_file(&self.path))?;
        Ok(())
    }

    /// Writes the file anew, under the master key as it is now.
    pub fn reseal(&self) -> Result<(), StorageError> {
        self.update(|_| {})
    }

    /// `signer` is the position of the entry that introduced the key, or rotated it in.
    pub fn signing_seed(&self, signer: Position) -> Option<Zeroizing<[u8; 32]>> {
        let secrets = self.secrets.lock();
        let key = secrets.signing_keys.iter().find(|key| key.signer == signer)?;
        key.seed[..].try_into().ok().map(Zeroizing::new)
    }

    /// Durable on return. Replaces a key for the same position, whose introduction never reached the log.
    pub fn add_signing_key(&self, signer: Position) -> Result<Zeroizing<[u8; 32]>, StorageError> {
        let seed = Zeroizing::new(crate::random::<32>());
        self.update(|keys| {
            keys.retain(|key| key.signer != signer);
            keys.push(SigningKey { signer, seed: seed.to_vec() });
        })?;
        Ok(seed)
    }

    pub fn destroy_signing_key(&self, signer: Position) -> Result<(), StorageError> {
        self.update(|keys| keys.retain(|key| key.signer != signer))
    }

    fn update(&self, change: impl FnOnce(&mut Vec<SigningKey>)) -> Result<(), StorageError> {
        let mut secrets = self.secrets.lock();
        let mut changed = secrets.clone();
        change(&mut changed.signing_keys);
        self.master.write(&*self.disk, &self.path, PURPOSE, &changed)?;
        *secrets = changed;
        Ok(())
    }
}
