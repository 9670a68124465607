use std::path::PathBuf;

use annals_ops::{Result, auditing};
use annals_retention::export::{
    Checked,
    proofs::{OMITTED, ProofCounts, ProofReport},
};
use clap::Args;

use super::evidence::{given_or_own_keys, printed};
use crate::{App, console::Exit, render::counted};

#[derive(Args)]
pub struct Verify {
    folder: PathBuf,
    /// The archive's public key, or a file of what `annals key --all` printed
    #[arg(long)]
    key: Option<String>,
    /// A checkpoint from elsewhere, of the same size as the export's own, that the proofs must lead to
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

impl Verify {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let checkpoint = self.checkpoint.map(|path| printed(&path, "checkpoint")).transpose()?;
        let checked = auditing::check_export(&self.folder, &given_or_own_keys(app, self.key)?, checkpoint.as_deref())?;
        app.console.print(&checked, described)?;
        Ok(if checked.ok { Exit::Done } else { Exit::FaultsFound })
    }
}

fn described(Checked { ok, files, proofs, faults }: &Checked) -> String {
    if !ok {
        return faults.iter().map(|fault| format!("FAULT  {fault}\n")).chain(["Verification failed.".into()]).collect();
    }
    let verified = format!("Verified: the signature, and {}.", counted(*files as u64, "file"));
    let Some(ProofReport { counts, log_size, checkpoint_given, files_not_covered, .. }) = proofs else {
        return format!(
            "{verified}\nIt has no proofs, so whoever holds the archive's key could have written any of it."
        );
    };
    let mut caveats = caveats(*counts);
    if *files_not_covered > 0 {
        caveats.push(format!("no proof covers {} of metadata or extracted text", counted(*files_not_covered, "file")));
    }
    if !checkpoint_given {
        caveats.push("the checkpoint is the export's own; give one from elsewhere with --checkpoint".into());
    }
    let (proved, events) = (counted(counts.proved, "item"), counted(*log_size, "event"));
    let caveats = String::from_iter(caveats.iter().map(|caveat| format!("\nNote: {caveat}.")));
    format!("{verified}\nProved to be in the log of {events}: {proved}.{caveats}")
}

pub fn caveats(ProofCounts { uncommitted, without_proof, .. }: ProofCounts) -> Vec<String> {
    let mut caveats = Vec::new();
    if uncommitted > 0 {
        let items = counted(uncommitted, "item");
        caveats.push(format!("a weaker proof is given for {items} recorded with no commitment to the key"));
    }
    if without_proof > 0 {
        caveats.push(format!("there is no proof for {}; {OMITTED} says why", counted(without_proof, "item")));
    }
    caveats
}
