//! What opens a backup? One key that is kept apart from both the archive and the backup.

use std::path::Path;

use annals_disk::{Access, Disk};
use annals_vault::{hex, random};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use zeroize::Zeroizing;

use crate::{Error, Result};

/// Room for the digits in UTF-16.
const FILE_BYTES_MAX: usize = 1024;

pub(crate) type PartName = [u8; 16];

pub struct RecoveryKey {
    cipher: LessSafeKey,
    naming: Zeroizing<[u8; 32]>,
    check: String,
}

impl RecoveryKey {
    pub fn new(key: &[u8; 32]) -> Self {
        let derive = |purpose| Zeroizing::new(blake3::derive_key(purpose, key));
        let sealing = UnboundKey::new(&AES_256_GCM, &*derive("annals backup 1 sealing"));
        Self {
            cipher: LessSafeKey::new(sealing.expect("the key has the right length")),
            naming: derive("annals backup 1 naming"),
            check: hex(&derive("annals backup 1 check")[..8]),
        }
    }

    /// `None` if there is no such file.
    pub fn read(disk: &dyn Disk, path: &Path) -> Result<Option<Self>> {
        let Some(file) = disk.open(path, Access::Read)? else { return Ok(None) };
        let mut digits = Zeroizing::new(file.read_at(0, FILE_BYTES_MAX)?);
        // It may have been typed back from paper, in groups, and saved with a byte order mark or as UTF-16.
        digits.retain(|byte| byte.is_ascii_graphic() && *byte != b'-');
        // BLAKE3's hash type is 32 bytes with a hex parser.
        let key = blake3::Hash::from_hex(&*digits).map_err(|_| {
            let problem = format!("{} is not a recovery key of 64 hexadecimal digits", path.display());
            Error::invalid(problem, "give the file that the first `annals backup create` made")
        })?;
        Ok(Some(Self::new(key.as_bytes())))
    }

    /// Durable on return, and readable by its owner alone.
    pub fn make(disk: &dyn Disk, path: &Path) -> Result<Self> {
        let key = Zeroizing::new(random::<32>());
        path.parent().map_or(Ok(()), |folder| disk.create_folder(folder))?;
        disk.replace(path, Zeroizing::new(format!("{}\n", hex(&*key))).as_bytes())?;
        Ok(Self::new(&key))
    }

    /// Tells a wrong key from a damaged backup.
    pub(crate) fn check(&self) -> &str {
        &self.check
    }

    pub(crate) fn name_of(&self, part: &[u8]) -> PartName {
        *blake3::keyed_hash(&self.naming, part).as_bytes().first_chunk().expect("a hash has 32 bytes")
    }

    /// `name` keeps one sealed object from passing as another.
    pub(crate) fn seal(&self, name: &str, plain: &[u8]) -> Vec<u8> {
        let nonce = random::<NONCE_LEN>();
        let mut sealed = Vec::with_capacity(NONCE_LEN + plain.len() + AES_256_GCM.tag_len());
        sealed.extend(nonce);
        sealed.extend(plain);
        let nonce = Nonce::assume_unique_for_key(nonce);
        let tag = self.cipher.seal_in_place_separate_tag(nonce, Aad::from(name), &mut sealed[NONCE_LEN..]);
        sealed.extend(tag.expect("an object is far below the cipher's limit").as_ref());
        sealed
    }

    pub(crate) fn open(&self, name: &str, sealed: Vec<u8>) -> Option<Zeroizing<Vec<u8>>> {
        let mut bytes = Zeroizing::new(sealed);
        let nonce = Nonce::assume_unique_for_key(*bytes.first_chunk()?);
        let length = self.cipher.open_within(nonce, Aad::from(name), &mut bytes, NONCE_LEN..).ok()?.len();
        bytes.truncate(length);
        Some(bytes)
    }
}
