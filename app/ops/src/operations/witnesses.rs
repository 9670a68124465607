//! Having a checkpoint cosigned by the witnesses in the settings.

use annals_log::Checkpoint;
use serde::{Deserialize, Serialize};

use crate::{
    Code, Context, Failure, Operation, Result, Right, Settings,
    auditing::{Answer, WitnessReply, ask_witnesses},
};

#[derive(Serialize, Deserialize)]
pub struct Cosign {}

#[derive(Serialize, Deserialize)]
pub struct Cosigned {
    /// With the cosignatures that were won.
    pub checkpoint: String,
    pub size: u64,
    pub witnesses: Vec<WitnessReply>,
}

impl Cosigned {
    /// `None` if every witness cosigned. Its code is `Damaged` if one has seen another history.
    pub fn failure(&self) -> Option<Failure> {
        let problems = self.witnesses.iter().filter_map(|reply| {
            Some(format!("the witness {} did not cosign: {}", reply.name, reply.problem.as_ref()?))
        });
        let answered = |answer| self.witnesses.iter().any(|reply| reply.answer == answer);
        let (code, help) = if answered(Answer::Conflict) {
            (Code::Damaged, "the log was rolled back or rewritten; verify it against the witness's checkpoint")
        } else if answered(Answer::Untrusted) {
            (Code::Failed, "give its keeper what `annals key` prints, for `annals witness trust`")
        } else {
            (Code::Failed, "check [[witnesses]] in annals.toml, and that the witness is running")
        };
        problems.reduce(|before, next| format!("{before}; {next}")).map(|message| Failure::new(code, message, help))
    }
}

impl Operation for Cosign {
    const NAME: &'static str = "cosign";
    const RIGHT: Right = Right::Audit;
    type Output = Cosigned;

    fn run(self, context: &Context<'_>) -> Result<Cosigned> {
        let witnesses = Settings::load(&context.archive().options().layout)?.witnesses;
        if witnesses.is_empty() {
            return Err(Failure::usage(
                "annals.toml names no witness",
                "add a [[witnesses]] table with a url and a key",
            ));
        }
        let (checkpoint, witnesses) = ask_witnesses(context.archive(), &witnesses)?;
        let size = Checkpoint::claimed_by(&checkpoint).map_or(0, |claim| claim.size);
        Ok(Cosigned { checkpoint, size, witnesses })
    }
}
