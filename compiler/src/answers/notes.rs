//! Which of the agents' notes answer a question?
//!
//! Notes stay apart from passages, and are added to an answer only once it is on its way to the asker. So no model is
//! shown one, and nothing that is stored or sent on is made from one.

use annals_proto::MessageId;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Answer, Answered,
    excerpt::Excerpt,
    question::Terms,
    support::{Said, Support},
};
use crate::analysis::sentences::Form;

const NOTES_MAX: usize = 3;
const NOTE_BYTES_MAX: usize = 900;

/// What an agent wrote, which is no evidence that anyone said so.
#[derive(Clone, Serialize, Deserialize)]
pub struct Note {
    pub id: MessageId,
    pub author: String,
    pub at: Option<Timestamp>,
    pub tags: Vec<String>,
    /// The stretch of it that bears most on the question.
    pub text: String,
    /// How often following it has worked, and failed.
    pub successes: u64,
    pub failures: u64,
}

impl Answered {
    /// With the first few of `notes` that answer the question. They must have come through the asker's own gate.
    pub fn with_notes(self, notes: Vec<Note>) -> Answer {
        let Self { mut answer, question, .. } = self;
        let answering = notes.into_iter().filter_map(|note| {
            let people = question.find_in(&note.author).terms;
            let setting = question.find_in(&note.tags.join(" ")).terms | people;
            let whole = Excerpt::whole(note.text, Form::Chat, &question);
            let excerpt = whole.best(&question, Terms::default(), NOTE_BYTES_MAX);
            let support = Support::of(&question, &[Said { excerpt: &excerpt, setting, people }], whole.terms());
            support.is_answer(0.0).then_some(Note { text: excerpt.text, ..note })
        });
        answer.notes = answering.take(NOTES_MAX).collect();
        if !answer.found && !answer.notes.is_empty() {
            (answer.found, answer.passages, answer.missing) = (true, Vec::new(), Vec::new());
        }
        answer.answer = answer.in_words();
        answer
    }
}
