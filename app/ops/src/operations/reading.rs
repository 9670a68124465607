//! Listing, showing and searching messages.

use annals_archive::{Access, Message, Reach, Reader};
use annals_proto::{Action, Audit, MessageId, State};
use annals_search::TextSearch;
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Failure, Names, Operation, Purpose, Result, Right, Selection, ShownMessage};

pub const PAGE_MESSAGES_MAX: usize = 1000;
pub const SEARCH_RESULTS_MAX: usize = 10_000;

/// With a reason, a read also takes in tombstoned messages and earlier versions, and is audited.
fn access(context: &Context<'_>, hidden_reason: Option<&str>) -> Result<Access> {
    if let Some(reason) = hidden_reason {
        context.actor.require(Right::Govern)?;
        context.actor.act(reason, "")?;
    }
    Ok(Access { hidden: hidden_reason.is_some(), ..context.actor.access() })
}

/// An audited read is logged before anything is shown, even if it found nothing.
fn show(
    context: &Context<'_>,
    reader: &Reader,
    messages: &[Message],
    hidden_reason: Option<&str>,
) -> Result<Vec<ShownMessage>> {
    if let Some(reason) = hidden_reason {
        let targets = messages.iter().map(|message| message.id.0).collect();
        let (act, audit) = (
            context.actor.act(reason, "")?,
            Audit { action: Action::ComplianceRead.into(), targets, ..Audit::default() },
        );
        context.archive().write(|writer| writer.log(&act, audit, None))?;
    }
    let (access, mut names) = (access(context, hidden_reason)?, Names::new(reader));
    messages.iter().map(|message| names.message(message, &access)).collect()
}

/// The ids of the matching messages, oldest first, to be read a page at a time.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Select {
    pub selection: Selection,
    pub hidden_reason: Option<String>,
}

impl Operation for Select {
    const NAME: &'static str = "select";
    const RIGHT: Right = Right::Read;
    type Output = Vec<MessageId>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let access = access(context, self.hidden_reason.as_deref())?;
        let selector = self.selection.resolve(&context.archive().reader()?, context.actor, Purpose::Read)?;
        Ok(Selection::find(
            context.archive(),
            &selector,
            if access.hidden { Reach::Ever } else { Reach::Current },
            &access,
        )?
        .0)
    }
}

/// Those of the messages that may be read by now.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub ids: Vec<MessageId>,
    pub hidden_reason: Option<String>,
}

impl Operation for Read {
    const NAME: &'static str = "read";
    const RIGHT: Right = Right::Read;
    type Output = Vec<ShownMessage>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        if self.ids.len() > PAGE_MESSAGES_MAX {
            return Err(Failure::usage("too many messages at once", "ask for at most 1,000"));
        }
        let (reader, reason) = (context.archive().reader()?, self.hidden_reason.as_deref());
        show(context, &reader, &reader.messages(&self.ids, &access(context, reason)?)?, reason)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Show {
    pub id: MessageId,
    pub hidden_reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Showing {
    Message(Box<ShownMessage>),
    /// Only those who govern learn that a message they cannot read exists.
    Hidden {
        id: MessageId,
        state: State,
        text: (),
    },
}

impl Operation for Show {
    const NAME: &'static str = "show";
    const RIGHT: Right = Right::Read;
    type Output = Showing;

    fn run(self, context: &Context<'_>) -> Result<Showing> {
        let Self { id, hidden_reason } = self;
        if let Some(message) = context.perform(Read { ids: vec![id], hidden_reason })?.pop() {
            return Ok(Showing::Message(Box::new(message)));
        }
        let row = context.archive().reader()?.row(id)?.filter(|_| context.actor.may(Right::Govern));
        let missing = || {
            Failure::new(
                Code::NotFound,
                format!("there is no message {id}"),
                "`annals search` and `annals list` show ids",
            )
        };
        row.map(|row| Showing::Hidden { id, state: row.state(), text: () }).ok_or_else(missing)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pub query: String,
    #[serde(default)]
    pub selection: Selection,
    pub limit: usize,
    pub hidden_reason: Option<String>,
}

impl Operation for Search {
    const NAME: &'static str = "search";
    const RIGHT: Right = Right::Read;
    type Output = Vec<ShownMessage>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        if self.limit > SEARCH_RESULTS_MAX {
            return Err(Failure::usage(
                "a search gives at most 10,000 results",
                "`annals list --matching WORDS` has no limit",
            ));
        }
        let reason = self.hidden_reason.as_deref();
        let (access, search) = (access(context, reason)?, TextSearch::of(context.archive())?);
        let selector = self.selection.resolve(&search.reader, context.actor, Purpose::Read)?;
        let filter = search.reader.matcher(&selector, if access.hidden { Reach::Ever } else { Reach::Current })?;
        let hits = search.search(&self.query, &filter, &access, self.limit)?;
        let (messages, scores): (Vec<_>, Vec<_>) = hits.into_iter().map(|hit| (hit.message, hit.score)).unzip();
        let shown = show(context, &search.reader, &messages, reason)?;
        Ok(shown
            .into_iter()
            .zip(scores)
            .map(|(message, score)| ShownMessage { score: Some(score), ..message })
            .collect())
    }
}
