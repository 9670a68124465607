use std::path::PathBuf;

use annals_ops::{
    Result,
    operations::proofs::{ProveConsistency, ProveEvent},
};
use clap::Args;

use super::evidence::printed;
use crate::{
    App,
    console::{Exit, tell},
};

#[derive(Args)]
#[command(after_help = "`annals verify FILE --key KEY` checks a proof, with no archive.")]
pub struct Prove {
    /// A message's id, such as m4821, or any event's position
    #[arg(required_unless_present = "since", conflicts_with = "since")]
    id: Option<String>,
    /// Prove that the log extends this earlier checkpoint
    #[arg(long, value_name = "FILE")]
    since: Option<PathBuf>,
    /// Lead to this checkpoint, such as a cosigned one, instead of a new one
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
}

impl Prove {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let checkpoint = self.checkpoint.map(|path| printed(&path, "checkpoint")).transpose()?;
        let proof = match self.since {
            Some(path) => app.session.call(ProveConsistency { since: printed(&path, "checkpoint")?, checkpoint }),
            None => app.session.call(ProveEvent { id: self.id.unwrap_or_default(), checkpoint }),
        }?;
        if !proof.later_events.is_empty() && !app.console.json {
            let positions = Vec::from_iter(proof.later_events.iter().map(u64::to_string)).join(", ");
            tell(&format!("note: this proves the message's first event; its later ones are at {positions}"));
        }
        app.console.print(&proof, |proof| proof.proof.clone())?;
        Ok(Exit::Done)
    }
}
