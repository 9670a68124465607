//! Has this log ever shown us another history? A C2SP witness cosigns a checkpoint only if it extends the last one.
//!
//! This is the deciding and the remembering. `annals witness` puts it behind HTTP.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use annals_disk::{Disk, Fault, LaterFormat, StorageError};
use sha2::{Digest, Sha256};

use crate::{
    Checkpoint, SigningKey, hex,
    merkle::Frontier,
    note::{self, VerifierKey, WitnessKey},
    proof::Consistency,
};

const KEY: &str = "private.key";
const KEY_HEADING: &str = "annals witness key v1";
const LOGS: &str = "logs";
const CHECKPOINTS: &str = "checkpoints";
const REFUSED: &str = "refused";
/// Bounds what a dishonest log can make us store.
const REFUSED_MAX: usize = 1000;

/// Only one process may add checkpoints to a folder; the caller sees to that.
pub struct Witness {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
    key: WitnessKey,
    private: SigningKey,
    /// Comparing with the last checkpoint and replacing it are one step.
    adding: Mutex<()>,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the request is not an old size, a proof and a checkpoint of at least that size")]
    Malformed,
    #[error("this witness knows no log of that origin")]
    UnknownLog,
    #[error("the checkpoint is not signed by a key that this witness has for the log")]
    UnknownKey,
    #[error("this witness last cosigned {0} events")]
    OtherSize(u64),
    #[error("{origin} signed a checkpoint of {size} events, and did not show that it extends the {seen} cosigned here")]
    Inconsistent { origin: String, size: u64, seen: u64 },
    #[error(transparent)]
    Storage(#[from] StorageError),
}

impl Refusal {
    pub fn http_status(&self) -> u16 {
        match self {
            Self::Malformed => 400,
            Self::UnknownKey => 403,
            Self::UnknownLog => 404,
            Self::OtherSize(_) => 409,
            Self::Inconsistent { .. } => 422,
            Self::Storage(_) => 500,
        }
    }
}

impl Witness {
    /// `None` if the folder holds no witness.
    pub fn open(disk: Arc<dyn Disk>, folder: &Path) -> Result<Option<Self>, StorageError> {
        let path = folder.join(KEY);
        let Some(saved) = disk.read(&path)? else { return Ok(None) };
        let text = note::as_printed(&saved);
        if let Some(later) = LaterFormat::of_text(KEY_HEADING, &text) {
            return Err(later.in_file(path));
        }
        let read = || {
            let [KEY_HEADING, name, seed] = text.lines().collect::<Vec<_>>()[..] else { return None };
            let private = SigningKey::from_bytes(blake3::Hash::from_hex(seed).ok()?.as_bytes());
            Some((WitnessKey::new(name, private.verifying_key()).ok()?, private))
        };
        let (key, private) = read().ok_or_else(|| Fault::new("the witness's key is damaged").in_file(&path))?;
        Ok(Some(Self { disk, folder: folder.into(), key, private, adding: Mutex::new(()) }))
    }

    /// `key` is the public half of `private`.
    pub fn create(
        disk: Arc<dyn Disk>,
        folder: &Path,
        key: WitnessKey,
        private: SigningKey,
    ) -> Result<Self, StorageError> {
        disk.create_folder(folder)?;
        let text = format!("{KEY_HEADING}\n{}\n{}\n", key.name(), hex(private.as_bytes()));
        disk.replace(&folder.join(KEY), text.as_bytes())?;
        Ok(Self { disk, folder: folder.into(), key, private, adding: Mutex::new(()) })
    }

    pub fn key(&self) -> &WitnessKey {
        &self.key
    }

    /// The keys whose checkpoints are taken. They are read afresh each time, so a change needs no restart.
    pub fn trusted(&self) -> Result<Vec<VerifierKey>, StorageError> {
        let path = self.folder.join(LOGS);
        let keys = VerifierKey::list(&note::as_printed(&self.disk.read(&path)?.unwrap_or_default()));
        Ok(keys.map_err(|error| Fault::new(format!("a line is {error}")).in_file(&path))?)
    }

    /// Each key replaces any earlier one for its origin, so that a key which was rotated out counts no more.
    pub fn trust(&self, keys: &[VerifierKey]) -> Result<(), StorageError> {
        let mut trusted = self.trusted()?;
        for key in keys {
            trusted.retain(|earlier| earlier.name() != key.name());
            trusted.push(key.clone());
        }
        let lines = String::from_iter(trusted.iter().map(|key| format!("{key}\n")));
        Ok(self.disk.replace(&self.folder.join(LOGS), lines.as_bytes())?)
    }

    /// The newest checkpoint that was cosigned for this origin, with the cosignature.
    pub fn newest(&self, origin: &str) -> Result<Option<(Checkpoint, String)>, StorageError> {
        let path = self.path(CHECKPOINTS, origin);
        let Some(saved) = self.disk.read(&path)? else { return Ok(None) };
        let note = note::as_printed(&saved);
        let checkpoint = self.key.seen_at(&note).and_then(|_| Checkpoint::claimed_by(&note));
        Ok(Some((checkpoint.map_err(|error| Fault::new(error.to_string()).in_file(&path))?, note)))
    }

    /// Files of signed checkpoints that were not shown to extend what was cosigned. They may be proof of a fork.
    pub fn refused(&self, origin: &str) -> Result<Vec<PathBuf>, StorageError> {
        let folder = self.path(REFUSED, origin);
        Ok(self.disk.list(&folder)?.into_iter().map(|name| folder.join(name)).collect())
    }

    /// Answers an `add-checkpoint` request with a signature line. The checkpoint is durable by then.
    pub fn add_checkpoint(&self, request: &[u8], now_seconds: u64) -> Result<String, Refusal> {
        let proof = str::from_utf8(request).ok().and_then(Consistency::parse).ok_or(Refusal::Malformed)?;
        let claim = Checkpoint::claimed_by(&proof.checkpoint).map_err(|_| Refusal::Malformed)?;
        let keys = Vec::from_iter(self.trusted()?.into_iter().filter(|key| key.name() == claim.origin));
        if keys.is_empty() {
            return Err(Refusal::UnknownLog);
        }
        let (text, key) = note::open(&proof.checkpoint, &keys).map_err(|_| Refusal::UnknownKey)?;
        if proof.old_size > claim.size {
            return Err(Refusal::Malformed);
        }
        // Without the signatures that we could not check, which anyone may have added.
        let note = format!("{text}\n{}", key.line_in(&proof.checkpoint));
        let _one_at_a_time = self.adding.lock().unwrap_or_else(PoisonError::into_inner);
        let last = self.newest(&claim.origin)?.map(|(last, _)| last).filter(|last| last.size > 0);
        let seen = last.as_ref().map_or(0, |last| last.size);
        if proof.old_size != seen {
            return Err(Refusal::OtherSize(seen));
        }
        let is_first = proof.hashes.is_empty() && (claim.size > 0 || claim.root == Frontier::default().root());
        if !last.map_or(is_first, |last| proof.joins(&last, &claim)) {
            self.keep_refused(&claim, &note)?;
            return Err(Refusal::Inconsistent { origin: claim.origin, size: claim.size, seen });
        }
        let line = self.key.cosign(&self.private, text, now_seconds);
        self.keep(&self.path(CHECKPOINTS, &claim.origin), &format!("{note}{line}"))?;
        Ok(line)
    }

    fn keep_refused(&self, claim: &Checkpoint, note: &str) -> Result<(), StorageError> {
        if self.refused(&claim.origin)?.len() >= REFUSED_MAX {
            return Ok(());
        }
        let name = format!("{:020}-{}", claim.size, hex(&claim.root[..8]));
        self.keep(&self.path(REFUSED, &claim.origin).join(name), note)
    }

    fn keep(&self, path: &Path, note: &str) -> Result<(), StorageError> {
        self.disk.create_folder(path.parent().expect("it is inside the witness's folder"))?;
        Ok(self.disk.replace(path, note.as_bytes())?)
    }

    fn path(&self, folder: &str, origin: &str) -> PathBuf {
        self.folder.join(folder).join(hex(&Sha256::digest(origin)))
    }
}
