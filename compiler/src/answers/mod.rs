//! What does the archive say in answer to a question?
//!
//! Pages and searches only lead to messages. Every word of an answer comes from a message read through the asker's
//! gate, or from a model that was shown nothing else.

mod exchange;
mod leads;
mod passages;
mod reasoning;
mod saving;

use annals_archive::{Access, Archive, Derivation, Error, Inputs, Message, Reader};
use annals_inference::{Budget, LanguageModel, Usage};
use annals_proto::{DerivedKind, MessageId, Position};
pub use leads::{Leads, PAGES_SEARCHED};
use passages::Judged;
pub use passages::Passage;
use serde::{Deserialize, Serialize};

use crate::{
    corrections::Corrections,
    grounding::{Source, Statement},
    markdown::one_line,
};

pub(crate) const NO_ANSWER: &str = "The archive has no answer to this.";
const PASSAGES_MAX: usize = 3;

pub struct Asking<'a, E> {
    pub archive: &'a Archive,
    pub question: &'a str,
    /// Searches within the asker's rights.
    pub find: &'a dyn Fn(&str) -> Result<Leads, E>,
    pub access: &'a Access,
    /// Narrows what the gate admits.
    pub filter: &'a dyn Fn(&Message) -> bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Answer {
    /// Plain text, ready to show.
    pub answer: String,
    pub citations: Vec<MessageId>,
    /// If not, `passages` are only the nearest that there are.
    pub found: bool,
    /// The model that wrote `claims`, or that found no answer.
    pub model: Option<String>,
    pub claims: Vec<Statement>,
    pub passages: Vec<Passage>,
    /// Of the messages cited.
    pub corrections: Vec<Corrected>,
    /// What the model searched for, after the question itself.
    pub searches: Vec<String>,
    /// Why the model's answer was not used.
    pub fallback: Option<String>,
    pub usage: Usage,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Corrected {
    pub id: MessageId,
    pub by: String,
    pub text: String,
}

/// An answer, and what it was made from.
pub struct Answered {
    pub answer: Answer,
    question: String,
    inputs: Inputs,
    read_at: Position,
}

impl Answered {
    /// For storing something that was made of this answer.
    pub fn derivation(&self, kind: DerivedKind, author: &str, subject: String, body: Vec<u8>) -> Derivation {
        let (inputs, read_at) = (self.inputs.clone(), self.read_at);
        Derivation { kind, author: author.into(), subject, body, inputs, read_at, needs_approval: false }
    }
}

/// What the asker may read, as of one position.
struct Sight<'a> {
    reader: Reader,
    access: Access,
    filter: &'a dyn Fn(&Message) -> bool,
}

impl Sight<'_> {
    fn open(&self, ids: &[MessageId]) -> Result<Vec<Message>, Error> {
        Ok(self.reader.messages(ids, &self.access)?.into_iter().filter(|message| (self.filter)(message)).collect())
    }
}

impl<E: From<Error>> Asking<'_, E> {
    pub fn with_passages(&self) -> Result<Answered, E> {
        let sight = self.sight()?;
        let mut best = self.look(&sight, self.question)?;
        let found = best.first().is_some_and(|judged| judged.is_answer);
        best.retain(|judged| judged.is_answer == found);
        best.truncate(PASSAGES_MAX);
        let inputs = Inputs::of(best.iter().flat_map(|judged| &judged.read));
        let passages = best.into_iter().map(|judged| judged.passage).collect();
        self.finish(&sight, Answer { found, passages, ..Answer::default() }, inputs)
    }

    /// Falls back to passages if the model fails, or if something that it was shown is forgotten meanwhile.
    pub fn with_model(&self, model: &LanguageModel, mut budget: Budget) -> Result<Answered, E> {
        let sight = self.sight()?;
        let reasoning::Reasoned { outcome, mut inputs, searches, mut shown } =
            reasoning::reason(self, &sight, model, &mut budget)?;
        let claims = outcome.as_deref().unwrap_or_default();
        let cited: Vec<_> = claims.iter().flat_map(|claim| &claim.evidence).map(|evidence| evidence.id).collect();
        if cited.is_empty() {
            shown.truncate(PASSAGES_MAX);
        } else {
            keep_only(&mut shown, cited);
        }
        shown.iter().flat_map(|judged| &judged.read).for_each(|message| inputs.add(message));
        let is_current = self.archive.reader()?.is_current(&inputs, sight.reader.bookmark().position)?;
        match if is_current { outcome } else { Err(annals_inference::Error::Withdrawn.into()) } {
            Ok(claims) => {
                let passages = shown.into_iter().map(|judged| judged.passage).collect();
                let (found, model, usage) = (!claims.is_empty(), Some(model.name().into()), budget.used);
                let answer = Answer { found, model, claims, passages, searches, usage, ..Answer::default() };
                self.finish(&sight, answer, inputs)
            }
            Err(rejection) => {
                let mut answered = self.with_passages()?;
                (answered.answer.fallback, answered.answer.usage) = (Some(rejection.to_string()), budget.used);
                Ok(answered)
            }
        }
    }

    fn sight(&self) -> Result<Sight<'_>, E> {
        let access = Access { hidden: false, ..self.access.clone() };
        Ok(Sight { reader: self.archive.reader()?, access, filter: self.filter })
    }

    fn look(&self, sight: &Sight<'_>, query: &str) -> Result<Vec<Judged>, E> {
        Ok(passages::judge(sight, query, &(self.find)(query)?)?)
    }

    fn finish(&self, sight: &Sight<'_>, mut answer: Answer, inputs: Inputs) -> Result<Answered, E> {
        let sources = answer.passages.iter().filter(|_| answer.found).flat_map(|passage| &passage.messages);
        answer.citations = sources.map(|source| source.id).collect();
        let corrections = Corrections::within(&sight.reader, &sight.access)?;
        let corrected = answer.citations.iter().filter_map(|&id| corrections.of(id));
        answer.corrections =
            corrected.map(|it| Corrected { id: it.message, by: it.by.clone(), text: it.text.clone() }).collect();
        answer.answer = answer.in_words();
        Ok(Answered { answer, question: self.question.into(), inputs, read_at: sight.reader.bookmark().position })
    }
}

/// Leaves each of these messages in the first passage that has it, and nothing else.
fn keep_only(passages: &mut Vec<Judged>, mut ids: Vec<MessageId>) {
    for Judged { passage, read, .. } in passages.iter_mut() {
        passage.messages.retain(|source| ids.contains(&source.id));
        read.retain(|message| ids.contains(&message.id));
        ids.retain(|id| !read.iter().any(|message| message.id == *id));
    }
    passages.retain(|judged| !judged.read.is_empty());
}

impl Answer {
    fn in_words(&self) -> String {
        let quoted = |source: &Source, words: &str| {
            let file = source.file.as_ref().map(|file| format!(", in {file}")).unwrap_or_default();
            let old = source.superseded_by.map(|new| format!("Superseded by {new}: ")).unwrap_or_default();
            format!(
                "{old}“{}” — {}{file}, {}, {}",
                one_line(words, usize::MAX),
                source.author,
                source.date(),
                source.id
            )
        };
        let sources = || self.passages.iter().flat_map(|passage| &passage.messages);
        let claim = |claim: &Statement| {
            let lines = claim.evidence.iter().filter_map(|evidence| {
                Some(format!("\n  {}", quoted(sources().find(|source| source.id == evidence.id)?, &evidence.quotation)))
            });
            claim.text.clone() + &lines.collect::<String>()
        };
        let passage = |passage: &Passage| {
            Vec::from_iter(passage.messages.iter().map(|source| quoted(source, &source.text))).join("\n  ")
        };
        let mut paragraphs: Vec<_> = match (self.found, self.claims.is_empty()) {
            (false, _) => return NO_ANSWER.into(),
            (true, true) => self.passages.iter().map(passage).collect(),
            (true, false) => self.claims.iter().map(claim).collect(),
        };
        let corrected =
            |it: &Corrected| format!("{} was corrected by {}: {}", it.id, it.by, one_line(&it.text, usize::MAX));
        paragraphs.extend(self.corrections.iter().map(corrected));
        paragraphs.join("\n\n")
    }
}
