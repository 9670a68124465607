//! Writing an agent's notes and outcomes.

use annals_agents::memory::{Note, Outcome};
use annals_archive::{Kept, MemoDraft};
use annals_proto::{Channel, MessageId};
use annals_vault::{hex, random};
use serde::{Deserialize, Serialize};

use crate::{Context, Operation, Result, Right};

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Remember {
    pub text: String,
    /// `note` by default.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    /// Otherwise only its author reads it.
    #[serde(default)]
    pub shared: bool,
    /// Messages, with which it is forgotten.
    #[serde(default)]
    pub rests_on: Vec<MessageId>,
    pub supersedes: Option<MessageId>,
}

#[derive(Serialize, Deserialize)]
pub struct Remembered {
    pub result: Kept,
    /// Absent if it was suppressed or excluded.
    pub id: Option<MessageId>,
}

fn store(context: &Context<'_>, draft: MemoDraft) -> Result<Remembered> {
    let source = context.engine.signer_for(&Channel::Agent.to_string())?;
    let (result, id) = context.archive().store_memo(source, &context.actor.agent(), draft)?;
    Ok(Remembered { result, id })
}

impl Operation for Remember {
    const NAME: &'static str = "remember";
    const RIGHT: Right = Right::Remember;
    type Output = Remembered;

    fn run(self, context: &Context<'_>) -> Result<Remembered> {
        let Self { text, kind, tags, shared, rests_on, supersedes } = self;
        store(context, Note { text, kind: kind.unwrap_or_default(), tags, shared, rests_on, supersedes }.draft()?)
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RecordOutcome {
    /// What was tried.
    pub action: String,
    pub succeeded: bool,
    /// The notes that were followed. It has their tags too, and is forgotten with them.
    #[serde(default)]
    pub notes: Vec<MessageId>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    #[serde(default)]
    pub shared: bool,
    /// Names the attempt, so that a request that is sent again counts once.
    pub attempt: Option<String>,
}

impl RecordOutcome {
    /// For a caller whose request may be repeated for it, as a session's is when the holder exits.
    pub fn named(self) -> Self {
        Self { attempt: self.attempt.or_else(|| Some(hex(&random::<16>()))), ..self }
    }
}

impl Operation for RecordOutcome {
    const NAME: &'static str = "record_outcome";
    const RIGHT: Right = Right::Remember;
    type Output = Remembered;

    fn run(self, context: &Context<'_>) -> Result<Remembered> {
        let Self { action, succeeded, notes, kind, tags, shared, attempt } = self.named();
        let (kind, attempt) = (kind.unwrap_or_default(), attempt.unwrap_or_default());
        store(context, Outcome { action, succeeded, kind, tags, shared, notes, attempt }.draft(&context.actor.agent())?)
    }
}
