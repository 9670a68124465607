//! Correcting what a message says, without changing the message.

use annals_archive::{Reader, lasting_name};
use annals_compiler::corrections::{self, Correction, CorrectionBody, Corrections};
use annals_proto::{DerivedId, MessageId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Failure, Operation, Result, Right, timestamp};

const TEXT_CHARS_MAX: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub struct ShownCorrection {
    pub id: DerivedId,
    pub message: MessageId,
    pub text: String,
    pub retracts: bool,
    pub by: String,
    pub at: Option<Timestamp>,
}

impl ShownCorrection {
    fn of(reader: &Reader, correction: &Correction) -> Result<Self> {
        let Correction { position, message, text, retracts, by, at } = correction.clone();
        Ok(Self { id: DerivedId(position), message, text, retracts, by: reader.named_actor(&by)?, at: timestamp(at) })
    }
}

pub(super) fn of(context: &Context<'_>, id: MessageId) -> Result<Option<ShownCorrection>> {
    let reader = context.archive().reader()?;
    Corrections::within(&reader, &context.actor.access())?.of(id).map(|it| ShownCorrection::of(&reader, it)).transpose()
}

/// Wikis that have been compiled follow before this returns.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Correct {
    pub id: MessageId,
    /// What is true instead.
    pub text: String,
    /// The message is to be listed as no decision, commitment, question or answer.
    #[serde(default)]
    pub retract: bool,
    pub reason: Option<String>,
}

impl Correct {
    fn body(&self) -> Result<CorrectionBody> {
        let body = CorrectionBody { text: self.text.trim().into(), retracts: self.retract };
        if body.text.is_empty() || body.text.chars().count() > TEXT_CHARS_MAX {
            return Err(Failure::usage("a correction has 1 to 1,000 characters", "say what is true instead"));
        }
        Ok(body)
    }
}

/// Whoever may read a message may propose its correction. That has no effect until it is approved.
#[derive(Serialize, Deserialize)]
pub struct ProposeCorrection(pub Correct);

impl Operation for ProposeCorrection {
    const NAME: &'static str = "propose_correction";
    const RIGHT: Right = Right::Consult;
    type Output = DerivedId;

    fn run(self, context: &Context<'_>) -> Result<DerivedId> {
        const WAITING_MAX: usize = 50;
        let (body, access, actor) = (self.0.body()?, context.actor.access(), context.actor);
        let all =
            context.archive().reader()?.derived_in_any_standing(annals_proto::DerivedKind::Correction, &access)?;
        let is_waiting = |it: &&annals_archive::Derived| {
            it.author == lasting_name(&actor.name) && it.standing == annals_archive::Standing::Pending
        };
        if all.iter().filter(is_waiting).count() >= WAITING_MAX {
            return Err(Failure::new(Code::Refused, "50 of your proposals are waiting", "have them reviewed first"));
        }
        context.showed_nothing();
        let act = actor.act_with(self.0.reason.as_deref())?;
        let proposed =
            context.archive().write(|writer| corrections::propose(writer, &act, &access, self.0.id, &body))?;
        proposed.ok_or_else(|| super::reading::no_such_message(self.0.id))
    }
}

impl Operation for Correct {
    const NAME: &'static str = "correct";
    const RIGHT: Right = Right::Govern;
    type Output = ShownCorrection;

    fn run(self, context: &Context<'_>) -> Result<ShownCorrection> {
        let (id, body) = (self.id, self.body()?);
        let act = context.actor.act_with(self.reason.as_deref())?;
        let stored = context.writing(|writer| {
            let appended = corrections::append(writer, &act, &context.actor.access(), id, &body)?;
            let reader = writer.reader()?;
            appended.and(Corrections::at(&reader)?.of(id)).map(|it| ShownCorrection::of(&reader, it)).transpose()
        })?;
        stored.ok_or_else(|| {
            Failure::new(
                Code::NotFound,
                format!("there is no live message {id}"),
                "a page gives the id after each quotation",
            )
        })
    }
}

/// The latest correction of each live message that the actor may read.
#[derive(Serialize, Deserialize)]
pub struct ListCorrections {}

impl Operation for ListCorrections {
    const NAME: &'static str = "list_corrections";
    const RIGHT: Right = Right::Consult;
    type Output = Vec<ShownCorrection>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let reader = context.archive().reader()?;
        let corrections = Corrections::within(&reader, &context.actor.access())?;
        context.showed(&reader, corrections.iter().map(|correction| correction.message))?;
        corrections.iter().map(|it| ShownCorrection::of(&reader, it)).collect()
    }
}
