//! How does an auditor set up and read their witness? It has a folder of its own, and no archive.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_disk::{Disk, DiskError, RealDisk, StorageError};
use annals_log::{SigningKey, note::WitnessKey, witness::Witness};
use annals_ops::{Code, Failure, Result};
use annals_vault::{hex, random};
use jiff::Timestamp;
use serde::Serialize;

#[derive(Serialize)]
pub struct WitnessedLog {
    pub origin: String,
    pub key: String,
    /// Of the newest cosigned checkpoint; 0 if there is none.
    pub size: u64,
    pub seen_at: Option<Timestamp>,
    pub checkpoint: Option<String>,
    /// Files of checkpoints that the log signed, and did not show to extend what was cosigned.
    pub refused: Vec<PathBuf>,
}

fn damaged(error: StorageError) -> Failure {
    Failure { help: "check the witness's folder, and put damaged files back from a copy".into(), ..error.into() }
}

pub fn open(folder: &Path) -> Result<Witness> {
    Witness::open(Arc::new(RealDisk), folder).map_err(damaged)?.ok_or_else(|| {
        let help = "`annals witness trust KEY` makes one; --folder names another";
        Failure::new(Code::NoArchive, format!("there is no witness in {}", folder.display()), help)
    })
}

/// Makes the witness if there is none, and has it take checkpoints under `keys`, each a text of one key a line.
pub fn set_up(folder: &Path, name: Option<&str>, keys: &[String]) -> Result<Witness> {
    let keys = keys.iter().map(|text| annals_ops::auditing::keys(text)).collect::<Result<Vec<_>>>()?.concat();
    let witness = if keys.is_empty() { open(folder)? } else { open_or_create(folder, name)? };
    if name.is_some_and(|name| name != witness.key().name()) {
        let problem = format!("the witness in {} is called {}", folder.display(), witness.key().name());
        return Err(Failure::usage(
            problem,
            "its name is part of its key; leave out --name, or choose another --folder",
        ));
    }
    witness.trust(&keys).map_err(damaged)?;
    Ok(witness)
}

fn open_or_create(folder: &Path, name: Option<&str>) -> Result<Witness> {
    if let Some(witness) = Witness::open(Arc::new(RealDisk), folder).map_err(damaged)? {
        return Ok(witness);
    }
    if RealDisk.list(folder)?.iter().any(|name| !name.ends_with(".tmp") && name != "lost+found") {
        let problem = format!("{} is not empty, and holds no witness", folder.display());
        return Err(Failure::usage(problem, "choose an empty or new folder with --folder"));
    }
    let (private, made_up) = (SigningKey::from_bytes(&random()), format!("annals-witness/{}", hex(&random::<8>())));
    let key = WitnessKey::new(name.unwrap_or(&made_up), private.verifying_key());
    let key = key.map_err(|_| Failure::usage("that cannot name a witness", "use no space or plus sign in --name"))?;
    Witness::create(Arc::new(RealDisk), folder, key, private).map_err(damaged)
}

/// Held while serving: two processes in one folder could each cosign another history.
pub fn lock(folder: &Path) -> Result<File> {
    let lock = File::open(folder).map_err(DiskError::of("open", folder))?;
    lock.try_lock().map_err(|_| {
        Failure::new(Code::Failed, format!("a witness is already running in {}", folder.display()), "stop it first")
    })?;
    Ok(lock)
}

pub fn logs(witness: &Witness) -> Result<Vec<WitnessedLog>> {
    let logs = witness.trusted().map_err(damaged)?.into_iter().map(|key| {
        let (newest, note) = witness.newest(key.name())?.unzip();
        let seconds = note.as_ref().and_then(|note| i64::try_from(witness.key().seen_at(note).ok()?).ok());
        Ok(WitnessedLog {
            origin: key.name().into(),
            key: key.to_string(),
            size: newest.map_or(0, |newest| newest.size),
            seen_at: seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()),
            checkpoint: note,
            refused: witness.refused(key.name())?,
        })
    });
    logs.collect::<std::result::Result<_, _>>().map_err(damaged)
}
