//! Reviewers' notes on a matter's messages. A note is derived from its message, and so is hidden and purged with it.

use annals_archive::{Access, Derivation, Derived, Inputs, Reader, Standing};
use annals_proto::{DerivedId, DerivedKind, MessageId};
use annals_retention::review::{is_note_for_log, is_note_of, note_subject};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{matters, reading::no_such_message, tags};
use crate::{Code, Context, Failure, Operation, Result, Right, Selection, timestamp};

const NOTE_BYTES_MAX: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub struct ReviewNote {
    pub id: DerivedId,
    pub message: Option<MessageId>,
    pub text: String,
    /// It is the message's description in the privilege log, which the other side reads.
    pub for_log: bool,
    pub by: String,
    pub at: Option<Timestamp>,
}

fn shown(reader: &Reader, note: Derived) -> Result<ReviewNote> {
    Ok(ReviewNote {
        id: note.id,
        message: note.inputs.messages().next(),
        for_log: is_note_for_log(&note),
        text: String::from_utf8_lossy(&note.body).into(),
        by: reader.named_actor(&note.author)?,
        at: timestamp(note.recorded_at),
    })
}

fn no_such_note(id: DerivedId) -> Failure {
    Failure::new(Code::NotFound, format!("the matter has no note {id}"), "`annals matter notes` shows them")
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AddReviewNote {
    pub matter: Option<String>,
    pub message: MessageId,
    pub text: String,
    #[serde(default)]
    pub for_log: bool,
}

impl Operation for AddReviewNote {
    const NAME: &'static str = "add_review_note";
    const RIGHT: Right = Right::Review;
    type Output = ReviewNote;

    fn run(self, context: &Context<'_>) -> Result<ReviewNote> {
        if self.text.trim().is_empty() || self.text.len() > NOTE_BYTES_MAX {
            return Err(Failure::usage("a note has 1 to 10,000 bytes of text", "nothing was stored"));
        }
        let selection = Selection { ids: vec![self.message], matter: self.matter, ..Selection::default() };
        let ((matter, _, reader), gone) = (tags::select(context, &selection)?, || no_such_message(self.message));
        let note = Derivation {
            kind: DerivedKind::ReviewNote,
            author: context.actor.name.clone(),
            subject: note_subject(&matter, self.for_log),
            body: self.text.into(),
            inputs: Inputs::of_wording(&reader.message(self.message, &Access::EVERYTHING)?.ok_or_else(gone)?),
            read_at: reader.bookmark().position,
            needs_approval: false,
        };
        let id = context.archive().write(|writer| writer.note_on_message(&context.actor.plain_act(), &matter, note))?;
        let reader = context.archive().reader()?;
        shown(&reader, reader.derived_item(id.ok_or_else(gone)?, &Access::EVERYTHING)?.ok_or_else(gone)?)
    }
}

/// Oldest first.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListReviewNotes {
    /// With its matter.
    pub selection: Selection,
}

impl Operation for ListReviewNotes {
    const NAME: &'static str = "list_review_notes";
    const RIGHT: Right = Right::Review;
    type Output = Vec<ReviewNote>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let ((matter, ids, reader), mut notes) = (tags::select(context, &self.selection)?, Vec::new());
        for id in reader.derived_about(DerivedKind::ReviewNote, ids)? {
            let note = reader.derived_item(id, &tags::access(context, &matter))?;
            let note = note.filter(|note| note.standing == Standing::Published && is_note_of(note, &matter));
            notes.extend(note.map(|note| shown(&reader, note)).transpose()?);
        }
        context.showed(&reader, notes.iter().filter_map(|note| note.message))?;
        Ok(notes)
    }
}

/// Takes a note out of use. `derived purge` destroys one.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WithdrawReviewNote {
    pub matter: Option<String>,
    pub id: DerivedId,
}

impl Operation for WithdrawReviewNote {
    const NAME: &'static str = "withdraw_review_note";
    const RIGHT: Right = Right::Review;
    type Output = ReviewNote;

    fn run(self, context: &Context<'_>) -> Result<ReviewNote> {
        let reader = context.archive().reader()?;
        let matter = matters::known(context, &reader, self.matter.as_deref())?;
        let note = reader.derived_item(self.id, &tags::access(context, &matter))?;
        let note = note.filter(|note| is_note_of(note, &matter)).ok_or_else(|| no_such_note(self.id))?;
        context.showed(&reader, note.inputs.messages())?;
        context.archive().write(|writer| writer.withdraw_note(&context.actor.plain_act(), &matter, self.id))?;
        shown(&reader, note)
    }
}
