//! Verifying, and what an auditor takes away: a checkpoint and the key.

use std::path::Path;

use annals_archive::{
    Layout,
    verify::{Verification, verify},
};
use annals_log::{Checkpoint, Trust};
use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use serde::{Deserialize, Serialize};

use crate::{Context, Engine, Failure, Operation, Result, Right, Settings, auditing};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Verify {
    /// Signed notes that were kept elsewhere.
    pub checkpoints: Vec<String>,
    /// Any that the archive has had.
    pub keys: Vec<String>,
    /// The keys of witnesses, each of which must have cosigned one of the checkpoints.
    pub witnesses: Vec<String>,
    /// Root certificates in PEM, one of which must vouch for the authority of each time stamp.
    pub stamp_roots: Vec<String>,
}

impl Verify {
    /// Checks a log, bundle, audit export, proof or signed note, with no archive.
    pub fn run_on(&self, path: &Path) -> Result<Verification> {
        auditing::check(path, &self.trust()?)
    }

    /// For an archive that does not open.
    pub fn run_closed(&self, layout: &Layout, progress: &dyn Fn(u64, u64)) -> Result<Verification> {
        Ok(verify(&Engine::options(layout, &Settings::load(layout)?), &self.trust()?, None, progress)?)
    }

    pub fn trust(&self) -> Result<Trust> {
        let trust = Trust::read(&self.keys, &self.checkpoints, &self.witnesses).map_err(|problem| {
            Failure::usage(problem, "give what `annals key`, `annals checkpoint` or `annals witness key` printed")
        })?;
        Ok(Trust { stamp_roots: crate::auditing::stamp_roots(&self.stamp_roots)?, ..trust })
    }
}

impl Operation for Verify {
    const NAME: &'static str = "verify";
    const RIGHT: Right = Right::Audit;
    type Output = Verification;

    fn run(self, context: &Context<'_>) -> Result<Verification> {
        let verification = context.archive().verify(&self.trust()?, context.progress)?;
        let last = LastVerification { at: jiff::Timestamp::now(), ok: verification.ok, events: verification.events };
        // Without the note, the status only shows an older one.
        let _ = annals_disk::Disk::replace(
            &annals_disk::RealDisk,
            &last_path(context),
            serde_json::json!(last).to_string().as_bytes(),
        );
        Ok(verification)
    }
}

/// A reminder for the operator, and no evidence.
#[derive(Serialize, Deserialize)]
pub struct LastVerification {
    pub at: jiff::Timestamp,
    pub ok: bool,
    pub events: u64,
}

fn last_path(context: &Context<'_>) -> std::path::PathBuf {
    context.archive().options().layout.state().join("last-verification")
}

pub fn last_verification(context: &Context<'_>) -> Option<LastVerification> {
    serde_json::from_slice(&std::fs::read(last_path(context)).ok()?).ok()
}

#[derive(Serialize, Deserialize)]
pub struct GetCheckpoint {}

#[derive(Serialize, Deserialize)]
pub struct SignedCheckpoint {
    /// The signed note, which holds the other fields.
    pub checkpoint: String,
    pub origin: String,
    pub size: u64,
    pub root: String,
}

impl Operation for GetCheckpoint {
    const NAME: &'static str = "checkpoint";
    const RIGHT: Right = Right::Audit;
    type Output = SignedCheckpoint;

    fn run(self, context: &Context<'_>) -> Result<SignedCheckpoint> {
        let checkpoint = context.archive().checkpoint()?;
        let Checkpoint { origin, size, root } = Checkpoint::claimed_by(&checkpoint).expect("we have just written it");
        Ok(SignedCheckpoint { checkpoint, origin, size, root: BASE64.encode(root) })
    }
}

#[derive(Serialize, Deserialize)]
pub struct GetKey {}

#[derive(Serialize, Deserialize)]
pub struct PublicKey {
    pub key: String,
    /// That and the archive's earlier keys, oldest first.
    pub keys: Vec<String>,
}

impl Operation for GetKey {
    const NAME: &'static str = "key";
    const RIGHT: Right = Right::Audit;
    type Output = PublicKey;

    fn run(self, context: &Context<'_>) -> Result<PublicKey> {
        let reader = context.archive().reader()?;
        let keys = reader.archive_keys()?.iter().map(|held| held.key.to_string()).collect();
        Ok(PublicKey { key: reader.archive_key()?.to_string(), keys })
    }
}
