//! Verifying, and what an auditor takes away: a checkpoint and the key.

use annals_archive::{
    Layout,
    verify::{Verification, verify},
};
use annals_log::{Checkpoint, Trust};
use base64::{Engine as _, engine::general_purpose::STANDARD as BASE64};
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Engine, Failure, Operation, Result, Right, Session, Settings};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Verify {
    /// Signed notes that were kept elsewhere.
    pub checkpoints: Vec<String>,
    pub key: Option<String>,
}

impl Verify {
    /// Through the session where the archive opens. An auditor's copy, or a damaged archive, is checked as it lies.
    pub fn run_in(self, session: &mut Session, progress: &dyn Fn(u64, u64)) -> Result<Verification> {
        let layout = session.layout().clone();
        self.trust()?;
        if layout.log().is_dir() && !layout.keys().is_dir() {
            return self.closed(&layout, progress);
        }
        match session.connect() {
            Ok(()) => session.call_with_progress(self, progress),
            Err(failure) if matches!(failure.code, Code::NoArchive | Code::Settings) => Err(failure),
            Err(failure) => {
                let mut report = self.closed(&layout, progress)?;
                if report.ok && failure.code == Code::Damaged {
                    report.faults.push(annals_disk::Fault::new(failure.message));
                    report.ok = false;
                }
                Ok(report)
            }
        }
    }

    fn closed(&self, layout: &Layout, progress: &dyn Fn(u64, u64)) -> Result<Verification> {
        Ok(verify(&Engine::options(layout, &Settings::load(layout)?), &self.trust()?, None, progress)?)
    }

    fn trust(&self) -> Result<Trust> {
        let key = self.key.as_deref().map(str::parse).transpose();
        let key =
            key.map_err(|error| Failure::usage(format!("the key is {error}"), "give what `annals key` printed"))?;
        // Mail and Windows editors change line endings and the last newline, which are not the signer's doing.
        let tidy = |note: &String| format!("{}\n", note.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim());
        let checkpoints: Vec<_> = self.checkpoints.iter().map(tidy).collect();
        for note in &checkpoints {
            Checkpoint::claimed_by(note).map_err(|error| {
                Failure::usage(format!("the checkpoint is {error}"), "give what `annals checkpoint` printed")
            })?;
        }
        Ok(Trust { key, checkpoints })
    }
}

impl Operation for Verify {
    const NAME: &'static str = "verify";
    const RIGHT: Right = Right::Audit;
    type Output = Verification;

    fn run(self, context: &Context<'_>) -> Result<Verification> {
        Ok(context.archive().verify(&self.trust()?, context.progress)?)
    }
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
}

impl Operation for GetKey {
    const NAME: &'static str = "key";
    const RIGHT: Right = Right::Audit;
    type Output = PublicKey;

    fn run(self, context: &Context<'_>) -> Result<PublicKey> {
        Ok(PublicKey { key: context.archive().verifier_key().to_string() })
    }
}
