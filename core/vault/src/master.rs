//! What guards the keyring's root and the signing keys?
//!
//! Rotation cannot change the key's source and two files in one step. So it first leaves the old key on the disk,
//! sealed under the new: until the source changes the old key opens everything, and from then on the new one does.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use annals_disk::{Disk, Fault, LaterFormat, StorageError};
use annals_proto::FORMAT_VERSION;
use parking_lot::RwLock;
use prost::Message;
use ring::aead::{Aad, Nonce};
use zeroize::Zeroizing;

use crate::seal::cipher;

const MAGIC: &[u8; 8] = b"ANNALSKY";
const PREVIOUS: &str = "master.previous";

/// Either gives 64 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MasterKeySource {
    File(PathBuf),
    /// A program and its arguments. No shell is involved.
    Command(Vec<String>),
}

/// Clones share the key, so that a rotation reaches them all.
#[derive(Clone)]
pub struct MasterKey(Arc<RwLock<Zeroizing<[u8; 32]>>>);

impl MasterKeySource {
    /// With `may_create`, a missing file is made with a new key.
    pub fn load(&self, disk: &dyn Disk, may_create: bool) -> Result<MasterKey, StorageError> {
        let (text, from) = match self {
            Self::File(path) => (Self::read_or_create(disk, path, may_create)?, path.display().to_string()),
            Self::Command(words) => (Self::run(words)?, "the master key command's output".to_owned()),
        };
        // BLAKE3's hash type is 32 bytes with a hex parser.
        let key = blake3::Hash::from_hex(Zeroizing::new(text).trim_ascii());
        let key = key.map_err(|_| StorageError::Locked(format!("{from} is not a key of 64 hexadecimal digits")))?;
        Ok(MasterKey::of(key.into()))
    }

    fn read_or_create(disk: &dyn Disk, path: &Path, may_create: bool) -> Result<Vec<u8>, StorageError> {
        if let Some(text) = disk.read(path)? {
            // Whoever made it may have died before this. A read-only mount refuses, and needs none.
            path.parent().filter(|_| may_create).into_iter().for_each(|folder| drop(disk.sync_folder(folder)));
            return Ok(text);
        }
        if !may_create {
            return Err(StorageError::Locked(format!("the master key {} is missing", path.display())));
        }
        let key = MasterKey::random();
        // Or the next try would seal under a key that is visible, and not durable.
        key.save(disk, path).inspect_err(|_| drop(disk.remove(path)))?;
        Ok(key.text().as_bytes().into())
    }

    fn run(words: &[String]) -> Result<Vec<u8>, StorageError> {
        let failed = |why: String| StorageError::Locked(format!("the master key command {why}"));
        let (program, arguments) = words.split_first().ok_or_else(|| failed("is empty".into()))?;
        let output = Command::new(program).args(arguments).stderr(Stdio::inherit()).output();
        let output = output.map_err(|error| failed(format!("{program} did not start: {error}")))?;
        if output.status.success() {
            Ok(output.stdout)
        } else {
            Err(failed(format!("{program} failed: {}", output.status)))
        }
    }
}

impl MasterKey {
    pub fn random() -> Self {
        Self::of(crate::random())
    }

    fn of(bytes: [u8; 32]) -> Self {
        Self(Arc::new(RwLock::new(Zeroizing::new(bytes))))
    }

    pub(crate) fn bytes(&self) -> Zeroizing<[u8; 32]> {
        self.0.read().clone()
    }

    fn text(&self) -> Zeroizing<String> {
        Zeroizing::new(crate::hex(&*self.bytes()) + "\n")
    }

    /// Replaces the file, durably, with one that [`MasterKeySource::File`] reads.
    pub fn save(&self, disk: &dyn Disk, path: &Path) -> Result<(), StorageError> {
        Ok(disk.replace(path, self.text().as_bytes())?)
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        // Compared in constant time.
        blake3::Hash::from(*self.bytes()) == *other.bytes()
    }

    /// Lets `next` open all that this key does. This key goes on working. Durable on return.
    pub fn hand_over(&self, disk: &dyn Disk, keys: &Path, next: &Self) -> Result<(), StorageError> {
        next.write(disk, &keys.join(PREVIOUS), PREVIOUS, &self.bytes().to_vec())
    }

    /// Whether a handover has begun, to whichever key, and not ended.
    pub fn is_handing_over(disk: &dyn Disk, keys: &Path) -> Result<bool, StorageError> {
        Ok(disk.read(&keys.join(PREVIOUS))?.is_some())
    }

    /// The key that is being handed over to this one, if any.
    pub fn predecessor(&self, disk: &dyn Disk, keys: &Path) -> Result<Option<Self>, StorageError> {
        match self.read_own::<Vec<u8>>(disk, &keys.join(PREVIOUS), PREVIOUS) {
            Ok(bytes) => Ok(bytes.map(Zeroizing::new).and_then(|bytes| bytes[..].try_into().ok()).map(Self::of)),
            Err(StorageError::Damaged(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// From now on this and its clones seal under `next`, to which it has been handed over.
    pub fn become_successor(&self, next: &Self) {
        let bytes = next.bytes();
        *self.0.write() = bytes;
    }

    /// Once nothing is sealed under the old key. Durable on return.
    pub fn end_handover(disk: &dyn Disk, keys: &Path) -> Result<(), StorageError> {
        disk.remove(&keys.join(PREVIOUS))?;
        Ok(disk.sync_folder(keys)?)
    }

    /// Replaces the file, durably. `purpose` keeps one sealed file from passing as another.
    pub(crate) fn write(
        &self,
        disk: &dyn Disk,
        path: &Path,
        purpose: &str,
        value: &impl Message,
    ) -> Result<(), StorageError> {
        let nonce = crate::random::<12>();
        let start = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes(), &nonce].concat();
        let mut sealed = Zeroizing::new(Vec::with_capacity(value.encoded_len() + 16));
        value.encode(&mut *sealed).expect("a Vec grows");
        let bound = Aad::from([&start, purpose.as_bytes()].concat());
        cipher(&self.bytes())
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), bound, &mut *sealed)
            .expect("the file is small");
        Ok(disk.replace(path, &[&start[..], &sealed].concat())?)
    }

    pub(crate) fn read<T: Message + Default>(
        &self,
        disk: &dyn Disk,
        path: &Path,
        purpose: &str,
    ) -> Result<Option<T>, StorageError> {
        self.read_beside(disk, path, purpose, || self.predecessor(disk, path.parent().unwrap_or(Path::new("."))))
    }

    /// As `read`, for a file that is not in keys/.
    pub(crate) fn read_beside<T: Message + Default>(
        &self,
        disk: &dyn Disk,
        path: &Path,
        purpose: &str,
        predecessor: impl FnOnce() -> Result<Option<Self>, StorageError>,
    ) -> Result<Option<T>, StorageError> {
        self.read_own(disk, path, purpose).or_else(|error| match predecessor()? {
            Some(previous) if matches!(error, StorageError::Damaged(_)) => previous.read_own(disk, path, purpose),
            _ => Err(error),
        })
    }

    fn read_own<T: Message + Default>(
        &self,
        disk: &dyn Disk,
        path: &Path,
        purpose: &str,
    ) -> Result<Option<T>, StorageError> {
        let Some(bytes) = disk.read(path)? else { return Ok(None) };
        let mut bytes = Zeroizing::new(bytes);
        let damaged = || Fault::new("the file is damaged, or the master key is not this archive's").in_file(path);
        let (start, sealed) =
            bytes.split_first_chunk_mut::<24>().filter(|(start, _)| start.starts_with(MAGIC)).ok_or_else(damaged)?;
        // Before opening it, since a later format may be sealed in another way.
        let found = u32::from_le_bytes([start[8], start[9], start[10], start[11]]);
        if let Some(later) = LaterFormat::than(FORMAT_VERSION, found) {
            return Err(later.in_file(path));
        }
        let nonce = Nonce::try_assume_unique_for_key(&start[12..]).map_err(|_| damaged())?;
        let bound = Aad::from([&start[..], purpose.as_bytes()].concat());
        let plain = cipher(&self.bytes()).open_in_place(nonce, bound, sealed).map_err(|_| damaged())?;
        Ok(Some(T::decode(&*plain).map_err(|_| damaged())?))
    }
}
