//! What guards the keyring's root and the signing keys?

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use annals_disk::{Disk, Fault, StorageError};
use annals_proto::FORMAT_VERSION;
use prost::Message;
use ring::aead::{Aad, Nonce};
use zeroize::Zeroizing;

use crate::seal::cipher;

const MAGIC: &[u8; 8] = b"ANNALSKY";

/// Either gives 64 hexadecimal digits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MasterKeySource {
    File(PathBuf),
    /// A program and its arguments. No shell is involved.
    Command(Vec<String>),
}

#[derive(Clone)]
pub struct MasterKey(Zeroizing<[u8; 32]>);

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
        Ok(MasterKey(Zeroizing::new(key.into())))
    }

    fn read_or_create(disk: &dyn Disk, path: &Path, may_create: bool) -> Result<Vec<u8>, StorageError> {
        if let Some(text) = disk.read(path)? {
            return Ok(text);
        }
        if !may_create {
            return Err(StorageError::Locked(format!("the master key {} is missing", path.display())));
        }
        let text = format!("{}\n", crate::hex(&crate::random::<32>())).into_bytes();
        disk.replace(path, &text)?;
        Ok(text)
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
        cipher(&self.0)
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
        let Some(bytes) = disk.read(path)? else { return Ok(None) };
        let mut bytes = Zeroizing::new(bytes);
        let damaged = || Fault::new("the file is damaged, or the master key is not this archive's").in_file(path);
        let (start, sealed) =
            bytes.split_first_chunk_mut::<24>().filter(|(start, _)| start.starts_with(MAGIC)).ok_or_else(damaged)?;
        let nonce = Nonce::try_assume_unique_for_key(&start[12..]).map_err(|_| damaged())?;
        let bound = Aad::from([&start[..], purpose.as_bytes()].concat());
        let plain = cipher(&self.0).open_in_place(nonce, bound, sealed).map_err(|_| damaged())?;
        let found = u32::from_le_bytes([start[8], start[9], start[10], start[11]]);
        if found > FORMAT_VERSION {
            return Err(StorageError::Newer { path: path.to_owned(), found, known: FORMAT_VERSION });
        }
        Ok(Some(T::decode(&*plain).map_err(|_| damaged())?))
    }
}
