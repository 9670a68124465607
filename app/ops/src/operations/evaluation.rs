//! Finding out where the memory fails.

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::Reader;
use annals_compiler::evaluation::{self, Stage, Verdict};
use annals_proto::{ConversationId, MessageId};
use annals_select::{Predicate, Reach};
use serde::{Deserialize, Serialize};

use super::asking::Ask;
use crate::{Code, Context, Failure, Operation, Purpose, Result, Right, Selection};

pub(crate) const QUESTIONS_MAX: usize = 1000;
/// The wiki is locked while these are judged.
const JUDGED_AT_ONCE: usize = 50;
const OPENED_AT_ONCE: usize = 256;

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Question {
    pub question: String,
    /// Each is an id such as `m4821`, or a message's id at its source.
    pub evidence: Vec<String>,
    /// Where to look for ids at the source. With it, every id is taken as one.
    pub conversation: Option<String>,
    /// Words that a page must quote.
    pub answer: Option<String>,
    /// Messages whose answer is no longer true.
    #[serde(default)]
    pub outdated: Vec<String>,
}

/// Judges the wikis as they were last compiled. It calls no model.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Evaluate {
    pub questions: Vec<Question>,
    /// Every wiki that the actor may read, if absent.
    pub wiki: Option<String>,
}

/// Each share is of all the questions, from 0 to 1.
#[derive(Serialize, Deserialize)]
pub struct Evaluated {
    pub questions: u64,
    pub compiled: f64,
    pub found: f64,
    pub sufficient: f64,
    pub current: f64,
    /// `ask` with no model, which also reads the messages, cites some of the evidence.
    pub answered: f64,
    /// In the order of the questions.
    pub results: Vec<Judged>,
}

#[derive(Serialize, Deserialize)]
pub struct Judged {
    pub question: String,
    pub verdict: Verdict,
    pub answered: bool,
}

/// The live messages that the actor may read and that a question may mean, by their ids at the source.
type Origins = BTreeMap<String, Vec<(MessageId, Vec<ConversationId>)>>;

impl Question {
    fn own_id(&self, name: &str) -> Option<MessageId> {
        name.parse().ok().filter(|_| self.conversation.is_none())
    }

    fn resolve(&self, context: &Context<'_>, reader: &Reader, origins: &Origins) -> Result<evaluation::Question> {
        let places =
            Selection::conversations_named(self.conversation.as_slice(), reader, context.actor, Purpose::Read)?;
        let one = |name: &String| {
            let named = origins.get(name).into_iter().flatten();
            let named =
                named.filter(|(_, homes)| places.is_empty() || places.iter().any(|place| homes.contains(&place.id)));
            let mut ids: Vec<_> = named.map(|(id, _)| *id).collect();
            if let Some(id) = self.own_id(name) {
                ids = Vec::from_iter(reader.row(id)?.filter(|row| context.actor.access().admits(row)).map(|_| id));
            }
            match ids[..] {
                [id] => Ok(id),
                [] => Err(Failure::usage(format!("there is no live message {name}"), "`annals search` shows ids")),
                _ => Err(Failure::usage(format!("several messages are called {name}"), "add \"conversation\"")),
            }
        };
        if self.evidence.is_empty() {
            return Err(Failure::usage("it has no evidence", "list the ids of the messages that answer it"));
        }
        Ok(evaluation::Question {
            text: self.question.clone(),
            evidence: self.evidence.iter().map(one).collect::<Result<_>>()?,
            answer: self.answer.clone(),
            outdated: self.outdated.iter().map(one).collect::<Result<_>>()?,
        })
    }
}

impl Evaluate {
    /// The store keeps no ids of sources, so finding one opens every message.
    fn origins(&self, context: &Context<'_>, reader: &Reader) -> Result<Origins> {
        let names = self.questions.iter().flat_map(|question| {
            question.evidence.iter().chain(&question.outdated).filter(|name| question.own_id(name).is_none())
        });
        let (names, access, mut origins) = (BTreeSet::from_iter(names), context.actor.access(), Origins::new());
        if names.is_empty() {
            return Ok(origins);
        }
        let all = reader.select(&reader.matcher(&Predicate::EVERYTHING, Reach::Current)?, &access, None)?;
        for ids in all.chunks(OPENED_AT_ONCE) {
            for message in reader.messages(ids, &access)?.into_iter().filter(|it| names.contains(&it.origin_id)) {
                origins.entry(message.origin_id).or_default().push((message.id, message.row.conversations().collect()));
            }
        }
        Ok(origins)
    }
}

fn placed(index: usize) -> impl Fn(Failure) -> Failure {
    move |failure| match failure.code {
        Code::Usage => Failure { message: format!("question {}: {}", index + 1, failure.message), ..failure },
        _ => failure,
    }
}

impl Operation for Evaluate {
    const NAME: &'static str = "evaluate";
    const RIGHT: Right = Right::Consult;
    type Output = Evaluated;

    fn run(self, context: &Context<'_>) -> Result<Evaluated> {
        let total = self.questions.len();
        if !(1..=QUESTIONS_MAX).contains(&total) {
            return Err(Failure::usage("an evaluation has 1 to 1,000 questions", "give one to a line"));
        }
        super::pages::on_one(context, self.wiki.as_deref(), |_| Ok(())).or_else(|failure| {
            let has_another = super::pages::on_all(context, |shelf| Ok(shelf.wikis().iter().any(|it| it.compiled)))?;
            if self.wiki.is_none() && has_another { Ok(()) } else { Err(failure) }
        })?;
        let (archive, reader) = (context.archive(), context.archive().reader()?);
        let origins = self.origins(context, &reader)?;
        let resolved = self.questions.iter().enumerate();
        let resolved =
            resolved.map(|(index, question)| question.resolve(context, &reader, &origins).map_err(placed(index)));
        let mut results = Vec::new();
        for questions in resolved.collect::<Result<Vec<_>>>()?.chunks(JUDGED_AT_ONCE) {
            let verdicts = evaluation::evaluate(archive, &context.actor.access(), self.wiki.as_deref(), questions)?;
            for (question, verdict) in questions.iter().zip(verdicts) {
                (context.progress)(results.len() as u64, total as u64);
                let ask = Ask { question: question.text.clone(), no_model: true, ..Ask::default() };
                let cited = context.perform(ask).map_err(placed(results.len()))?.citations;
                let answered = cited.iter().any(|id| question.evidence.contains(id));
                results.push(Judged { question: question.text.clone(), verdict, answered });
            }
        }
        context.showed_only(&reader, [])?;
        let share =
            |passes: &dyn Fn(&Judged) -> bool| results.iter().filter(|it| passes(it)).count() as f64 / total as f64;
        let past = |stage| share(&|judged| judged.verdict.failed.is_none_or(|failed| failed > stage));
        Ok(Evaluated {
            questions: total as u64,
            compiled: past(Stage::Compiled),
            found: past(Stage::Found),
            sufficient: past(Stage::Sufficient),
            current: past(Stage::Current),
            answered: share(&|judged| judged.answered),
            results,
        })
    }
}
