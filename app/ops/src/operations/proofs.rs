//! Proving that an event is in the log, and that the log extends an earlier checkpoint.

use annals_archive::Archive;
use annals_log::{Checkpoint, note};
use annals_proto::{MessageId, Position};
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Failure, Operation, Result, Right, auditing::log_files};

#[derive(Serialize, Deserialize)]
pub struct Proof {
    /// What `annals verify` takes as a file.
    pub proof: String,
    /// Of the checkpoint that it leads to.
    pub size: u64,
    /// Positions of the message's edits, reactions and other events, each of which can be proved too.
    pub later_events: Vec<Position>,
}

fn not_this_history() -> Failure {
    let help = "it was rolled back or rewritten; `annals verify --checkpoint FILE` says more";
    Failure::new(Code::Damaged, "the log does not extend that checkpoint", help)
}

/// The one given, which must be this archive's, or else a new one.
fn checkpoint(archive: &Archive, given: Option<&str>) -> Result<(Checkpoint, String)> {
    let signed = given.map_or_else(|| archive.checkpoint(), |text| Ok(note::as_printed(text.as_bytes())))?;
    let reader = archive.reader()?;
    let keys = Vec::from_iter(reader.archive_keys()?.into_iter().map(|held| held.key));
    let (checkpoint, _) = Checkpoint::open_with(&signed, &keys).map_err(|error| {
        Failure::usage(
            format!("the checkpoint is not this archive's: {error}"),
            "give what `annals checkpoint` printed",
        )
    })?;
    if checkpoint.size > reader.bookmark().position { Err(not_this_history()) } else { Ok((checkpoint, signed)) }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProveEvent {
    /// A message's id, for its first event, or any event's position.
    pub id: String,
    /// To prove it under, such as one that a witness cosigned. Otherwise a new one is signed.
    pub checkpoint: Option<String>,
}

impl Operation for ProveEvent {
    const NAME: &'static str = "prove_event";
    const RIGHT: Right = Right::Audit;
    type Output = Proof;

    fn run(self, context: &Context<'_>) -> Result<Proof> {
        let (archive, id) = (context.archive(), self.id.trim());
        let missing =
            |problem| Failure::new(Code::NotFound, problem, "`annals list` and `annals audit list` show them");
        let (position, later_events) = match (id.parse::<Position>(), id.parse::<MessageId>()) {
            (Ok(position), _) => (position, Vec::new()),
            (_, Ok(id)) => {
                let row = archive.reader()?.row(id)?.ok_or_else(|| missing(format!("there is no message {id}")))?;
                (id.0, row.events.iter().map(|event| event.position).filter(|&event| event != id.0).collect())
            }
            _ => return Err(Failure::usage(format!("{id} is no id or position"), "give one such as m4821 or 4821")),
        };
        let (Checkpoint { size, .. }, signed) = checkpoint(archive, self.checkpoint.as_deref())?;
        if position >= size {
            return Err(missing(format!("{id} is not among the checkpoint's {size} events")));
        }
        let proof = log_files(archive).prove_inclusion(position, &signed)?.ok_or_else(not_this_history)?;
        Ok(Proof { proof: proof.to_string(), size, later_events })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProveConsistency {
    /// The earlier checkpoint.
    pub since: String,
    /// The later. Otherwise a new one is signed.
    pub checkpoint: Option<String>,
}

impl Operation for ProveConsistency {
    const NAME: &'static str = "prove_consistency";
    const RIGHT: Right = Right::Audit;
    type Output = Proof;

    fn run(self, context: &Context<'_>) -> Result<Proof> {
        let archive = context.archive();
        let (old, _) = checkpoint(archive, Some(&self.since))?;
        let (new, signed) = checkpoint(archive, self.checkpoint.as_deref())?;
        let proof = log_files(archive).prove_consistency(old.size, &signed)?;
        let proof = proof.ok_or_else(|| Failure::usage("--since names the later checkpoint", "swap the two"))?;
        if !proof.joins(&old, &new) {
            return Err(not_this_history());
        }
        Ok(Proof { proof: proof.to_string(), size: new.size, later_events: Vec::new() })
    }
}
