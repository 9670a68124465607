//! What does the archive say in answer to a question?
//!
//! Pages and searches only lead to messages. Every word of an answer comes from a message read through the asker's
//! gate, or from a model that was shown nothing else.
//!
//! With no model: `question` weighs the question's words, `leads` says where to look, `passages` reads each lead with
//! the messages around it, `support` says how much of the question a passage holds and what it lacks, and `ranking`
//! puts the passages in order and decides whether the best is an answer.

mod cues;
mod excerpt;
mod exchange;
mod leads;
mod notes;
mod passages;
mod question;
mod ranking;
mod reading;
mod reasoning;
mod saving;
mod support;
mod synonyms;
mod wording;

use annals_archive::{Access, Archive, Derivation, Error, Inputs, Message, Reader};
use annals_inference::{Budget, LanguageModel, Usage};
use annals_proto::{DerivedKind, MessageId, Position};
use annals_search::TextSearch;
use leads::Leads;
pub use leads::{Hit, PAGES_SEARCHED};
pub use notes::Note;
pub use passages::Passage;
use question::Question;
use ranking::Judged;
use serde::{Deserialize, Serialize};

use crate::{corrections::Corrections, grounding::Statement};

pub(crate) const NO_ANSWER: &str = "The archive has no answer to this.";
const PASSAGES_MAX: usize = 3;

/// A cross-encoder's logit for each passage as an answer to a question. `None` if there is no such model.
pub type Reranker<'a> = &'a dyn Fn(&str, &[String]) -> Option<Vec<f32>>;

/// The best messages for a query, at most so many, within the asker's rights.
pub type Search<'a, E> = &'a dyn Fn(&str, usize) -> Result<Vec<Hit>, E>;

pub struct Asking<'a, E> {
    pub archive: &'a Archive,
    pub question: &'a str,
    pub search: Search<'a, E>,
    pub reranker: Reranker<'a>,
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
    /// If nothing was found, the question's words that the nearest passage lacks.
    pub missing: Vec<String>,
    /// The model that wrote `claims`, or that found no answer.
    pub model: Option<String>,
    pub claims: Vec<Statement>,
    pub passages: Vec<Passage>,
    /// Agents' notes that answer it. They are not among the `citations`.
    pub notes: Vec<Note>,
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
    asked: String,
    question: Question,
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

    /// As its source states it.
    fn parent_of(&self, message: &Message) -> Result<Option<Message>, Error> {
        let facts = message.row.facts();
        let parent = self.reader.identified_by(&facts.parent)?.or(self.reader.identified_by(&facts.thread)?);
        Ok(self.open(parent.filter(|&id| id != message.id).as_slice())?.pop())
    }
}

impl<E: From<Error>> Asking<'_, E> {
    pub fn with_passages(&self) -> Result<Answered, E> {
        let sight = self.sight()?;
        let question = self.weigh(&sight, self.question)?;
        let mut best = self.look(&sight, self.question, &question)?;
        let found = best.first().is_some_and(|judged| judged.is_answer);
        best.retain(|judged| judged.is_answer == found);
        best.truncate(PASSAGES_MAX);
        let inputs = Inputs::of(best.iter().flat_map(|judged| &judged.read));
        let missing = if found { Vec::new() } else { missing(&question, &best) };
        let passages = best.into_iter().map(|judged| judged.passage).collect();
        self.finish(&sight, question, Answer { found, missing, passages, ..Answer::default() }, inputs)
    }

    /// Falls back to passages if the model fails, or if something that it was shown is forgotten meanwhile.
    pub fn with_model(&self, model: &LanguageModel, mut budget: Budget) -> Result<Answered, E> {
        let sight = self.sight()?;
        let question = self.weigh(&sight, self.question)?;
        let reasoning::Reasoned { outcome, mut inputs, searches, mut shown } =
            reasoning::reason(self, &sight, &question, model, &mut budget)?;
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
                let missing = if claims.is_empty() { missing(&question, &shown) } else { Vec::new() };
                let passages = shown.into_iter().map(|judged| judged.passage).collect();
                let (found, model, usage) = (!claims.is_empty(), Some(model.name().into()), budget.used);
                let answer = Answer { found, missing, model, claims, passages, searches, usage, ..Answer::default() };
                self.finish(&sight, question, answer, inputs)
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

    fn weigh(&self, sight: &Sight<'_>, query: &str) -> Result<Question, E> {
        Ok(Question::of(query, |words| TextSearch::of(self.archive)?.frequencies(words, &sight.access))?)
    }

    fn look(&self, sight: &Sight<'_>, query: &str, question: &Question) -> Result<Vec<Judged>, E> {
        let hits = (self.search)(query, Leads::hits_wanted(question.wants_newest))?;
        let leads = Leads::of(self.archive, self.access, query, hits)?;
        Ok(ranking::rank(sight, query, question, &leads, self.reranker)?)
    }

    fn finish(&self, sight: &Sight<'_>, question: Question, mut answer: Answer, inputs: Inputs) -> Result<Answered, E> {
        let sources = answer.passages.iter().filter(|_| answer.found).flat_map(|passage| &passage.messages);
        answer.citations = sources.map(|source| source.id).collect();
        let corrections = Corrections::within(&sight.reader, &sight.access)?;
        let corrected = answer.citations.iter().filter_map(|&id| corrections.of(id));
        answer.corrections =
            corrected.map(|it| Corrected { id: it.message, by: it.by.clone(), text: it.text.clone() }).collect();
        answer.answer = answer.in_words();
        Ok(Answered {
            answer,
            asked: self.question.into(),
            question,
            inputs,
            read_at: sight.reader.bookmark().position,
        })
    }
}

fn missing(question: &Question, nearest: &[Judged]) -> Vec<String> {
    nearest.first().map_or_else(|| question.words(question.all()), |judged| judged.missing.clone())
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
