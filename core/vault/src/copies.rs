//! Which files make up the vault, and how do its keys leave it for a backup?
//!
//! Pages, payloads and attachments are sealed already, and travel as they are. Only what the master key guards is
//! opened, to be sealed again under another key.

use std::{
    ops::Range,
    path::{Path, PathBuf},
};

use annals_disk::{Disk, Fault, StorageError};
use annals_proto::{KeyCopy, Position};

use crate::{MasterKey, keyring, secrets::PURPOSE as SECRETS};

/// The start of a file, which stays as it is until the next purge.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PinnedFile {
    pub path: PathBuf,
    /// `None` for all of a file that will never grow again.
    pub bytes: Option<u64>,
    /// The events that it holds something of.
    pub positions: Range<Position>,
}

pub(crate) fn read_secrets(
    disk: &dyn Disk,
    keys: &Path,
    master: &MasterKey,
) -> Result<annals_proto::Secrets, StorageError> {
    let path = keys.join(SECRETS);
    Ok(master.read(disk, &path, SECRETS)?.ok_or_else(|| Fault::new("the secrets are missing").in_file(&path))?)
}

/// Puts the keys from a backup into `keys`, under `master`. Durable on return.
pub fn install_keys(disk: &dyn Disk, keys: &Path, master: &MasterKey, copy: &KeyCopy) -> Result<(), StorageError> {
    let (Some(root), Some(secrets)) = (&copy.root, &copy.secrets) else {
        return Err(Fault::new("the copy of the keys is incomplete").into());
    };
    master.write(disk, &keys.join(keyring::PURPOSE), keyring::PURPOSE, root)?;
    master.write(disk, &keys.join(SECRETS), SECRETS, secrets)
}
