//! Answering questions.

use annals_archive::{Access, Message, Standing};
use annals_compiler::{
    answers::{Answer, Answered, Asking, Hit, Note},
    schema::{MAIN, Scope},
};
use annals_inference::Budget;
use annals_proto::DerivedId;
use annals_select::{Reach, words::Words};
use serde::{Deserialize, Serialize};

use super::{
    memory::{Recommend, Recommendation, ShownNote},
    searching::Search,
};
use crate::{Actor, Code, Context, Failure, Operation, Purpose, Result, Right, Selection, Settings};

const QUESTION_CHARS_MAX: usize = 1000;
const NOTES_CONSIDERED: usize = 20;

/// Reads only what the actor may. If annals.toml names a model, that is sent the question and what is found.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ask {
    pub question: String,
    /// Every message that is shown or cited meets it.
    #[serde(default)]
    pub selection: Selection,
    /// Gives passages even if there is a model.
    #[serde(default)]
    pub no_model: bool,
}

impl Ask {
    /// From messages alone. Agents' notes are left out, since what this gives may be stored or sent to others.
    pub fn answer(&self, context: &Context<'_>, filter: &dyn Fn(&Message) -> bool) -> Result<Answered> {
        context.on_record(Self::NAME, Self::RIGHT, || {
            let answered = self.compose(context, filter)?;
            let (Answer { citations, passages, model, .. }, reader) = (&answered.answer, context.archive().reader()?);
            let quoted = passages.iter().flat_map(|passage| &passage.messages).map(|message| message.id);
            let shown = quoted.chain(citations.iter().copied());
            // A model's words can come from anything that it was given.
            if model.is_some() {
                context.showed(&reader, shown)?
            } else {
                context.showed_only(&reader, shown)?
            }
            Ok(answered)
        })
    }

    fn compose(&self, context: &Context<'_>, filter: &dyn Fn(&Message) -> bool) -> Result<Answered> {
        let question = self.question.trim();
        if question.chars().count() > QUESTION_CHARS_MAX || Words::of(question).next().is_none() {
            return Err(Failure::usage("a question has at least one word, and at most 1,000 characters", "reword it"));
        }
        let (archive, reader) = (context.archive(), context.archive().reader()?);
        let predicate = self.selection.resolve(&reader, context.actor, Purpose::Read)?;
        let matcher = reader.matcher_for(&predicate, Reach::Current, &context.actor.access())?;
        context.asked(question);
        context.selected(&reader, &self.selection, &predicate)?;
        let search = |query: &str, limit: usize| {
            let selection = self.selection.clone();
            let found = context.perform(Search {
                query: query.into(),
                selection,
                limit,
                as_text: true,
                ..Search::default()
            })?;
            Result::Ok(Vec::from_iter(found.iter().map(|it| Hit {
                id: it.id,
                score: it.score.unwrap_or(0.0),
                sent_at: it.sent_at,
            })))
        };
        let reranker = |question: &str, passages: &[String]| context.engine.rerank(question, passages);
        let filter = |message: &Message| {
            reader.matches(&matcher, &context.actor.access(), message).unwrap_or(false) && filter(message)
        };
        let asking = Asking {
            archive,
            question,
            search: &search,
            reranker: &reranker,
            access: &context.actor.access(),
            filter: &filter,
        };
        if self.no_model {
            return asking.with_passages();
        }
        let layout = &archive.options().layout;
        let settings = Settings::load(layout)?;
        match settings.language_model(layout)?.zip(settings.model) {
            Some((model, limits)) => asking.with_model(&model, Budget::new(limits.question_tokens_max.get().into())),
            None => asking.with_passages(),
        }
    }

    /// Those that the actor may read and the selection admits, in the order in which they are recommended.
    fn notes(&self, context: &Context<'_>) -> Result<Vec<Note>> {
        let topic = self.question.trim().into();
        let recommended = context.perform(Recommend { topic, limit: Some(NOTES_CONSIDERED) })?.results;
        let (reader, access) = (context.archive().reader()?, context.actor.access());
        let predicate = self.selection.resolve(&reader, context.actor, Purpose::Read)?;
        let matcher = reader.matcher_for(&predicate, Reach::Current, &access)?;
        let mut notes = Vec::new();
        for Recommendation { note, successes, failures, .. } in recommended {
            if let Some(memo) = reader.memos(&[note.id], &context.actor.agent())?.pop()
                && reader.matches(&matcher, &access, &memo)?
            {
                let ShownNote { id, author, at, tags, text, .. } = note;
                notes.push(Note { id, author, at, tags, text, successes, failures });
            }
        }
        Ok(notes)
    }
}

impl Operation for Ask {
    const NAME: &'static str = "ask";
    const RIGHT: Right = Right::Consult;
    type Output = Answer;

    fn run(self, context: &Context<'_>) -> Result<Answer> {
        Ok(self.answer(context, &|_| true)?.with_notes(self.notes(context)?))
    }
}

/// Asks within one wiki's scope, and files the answer there if there is one. It compiles afterwards.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SaveAnswer {
    pub ask: Ask,
    /// The main wiki if absent.
    pub wiki: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedAnswer {
    pub answer: Answer,
    /// `None` if there was no answer to save.
    pub saved: Option<Saved>,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub id: DerivedId,
    pub wiki: String,
    pub standing: Standing,
}

impl Operation for SaveAnswer {
    const NAME: &'static str = "save_answer";
    const RIGHT: Right = Right::Operate;
    type Output = SavedAnswer;

    fn run(self, context: &Context<'_>) -> Result<SavedAnswer> {
        let (archive, wiki) = (context.archive(), self.wiki.unwrap_or(MAIN.into()));
        let (reader, own) = (archive.reader()?, context.actor.access());
        let scope = Scope::of(&reader, &wiki)?;
        let within = scope.access(&reader)?.scope;
        let covered = within.iter().flat_map(|within| within.listed()).filter(|&id| own.covers(id));
        let (narrowed, unrecorded) = (Access::to(covered), context.actor.unrecorded.as_ref());
        let reaches_further =
            unrecorded.zip(narrowed.scope.as_ref()).is_some_and(|(own, all)| all.listed().any(|id| !own.covers(id)));
        let actor = &Actor { scope: narrowed.scope, reaches_further, ..context.actor.clone() };
        let answered = self.ask.answer(&Context::new(context.engine, actor), &|message| scope.has(message))?;
        if !answered.answer.found {
            return Ok(SavedAnswer { answer: answered.answer, saved: None });
        }
        let review = Settings::load(&archive.options().layout)?.model.is_some_and(|model| model.review);
        let id = answered.save(archive, &wiki, &actor.name, review)?;
        let item = id.map(|id| archive.reader()?.derived_item(id, &own)).transpose()?.flatten().ok_or_else(|| {
            Failure::new(Code::Failed, "a message in the answer changed before it could be saved", "ask again")
        })?;
        annals_compiler::catch_up(archive)?;
        Ok(SavedAnswer { answer: answered.answer, saved: Some(Saved { id: item.id, wiki, standing: item.standing }) })
    }
}
