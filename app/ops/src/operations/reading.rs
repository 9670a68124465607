//! Listing and showing messages.

use annals_archive::{Access, Message, Reader, Scope};
use annals_proto::{MessageId, State};
use annals_select::Reach;
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Failure, Names, Operation, Purpose, Result, Right, Selection, ShownMessage};

pub const PAGE_MESSAGES_MAX: usize = 1000;

/// With a reason, a read also takes in tombstoned messages and earlier versions, and is audited. For a reviewer
/// it is then of the matters that allow it, and nothing else.
pub(super) fn access(context: &Context<'_>, hidden_reason: Option<&str>) -> Result<Access> {
    let Some(reason) = hidden_reason else { return Ok(context.actor.access()) };
    let matters = Vec::from_iter(context.actor.matters().iter().filter(|matter| matter.reads_hidden).cloned());
    if matters.is_empty() {
        context.actor.require(Right::Govern)?;
    }
    context.actor.act(reason, "")?;
    let reviewed = (!matters.is_empty()).then(|| Scope { matters, ..Scope::default() }.into());
    Ok(Access { hidden: true, scope: reviewed.or_else(|| context.actor.scope.clone()) })
}

pub(crate) fn reach_of(access: &Access) -> Reach {
    if access.hidden { Reach::Ever } else { Reach::Current }
}

/// An audited read is recorded even if it found nothing.
pub(super) fn show(
    context: &Context<'_>,
    reader: &Reader,
    messages: &[Message],
    hidden_reason: Option<&str>,
) -> Result<Vec<ShownMessage>> {
    let (access, mut names) = (access(context, hidden_reason)?, Names::new(reader));
    hidden_reason.into_iter().for_each(|reason| context.read_hidden(reason));
    context.showed(reader, messages.iter().map(|message| message.id))?;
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
        let predicate = self.selection.resolve(&context.archive().reader()?, context.actor, Purpose::Read)?;
        let (ids, reader) = Selection::find(context.archive(), &predicate, reach_of(&access), &access)?;
        context.selected(&reader, &self.selection, &predicate)?;
        context.showed(&reader, ids.iter().copied())?;
        // The owner's entry comes with the messages. Anyone else could stop here, knowing which ones hold a word.
        self.hidden_reason.iter().filter(|_| !context.actor.is_owner()).for_each(|reason| context.read_hidden(reason));
        Ok(ids)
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
            let consults = context.actor.may(Right::Consult);
            let correction = if consults { super::corrections::of(context, id)? } else { None };
            // A wiki that cannot be read must not keep anyone from a message. Lint and replay report it.
            let pages = if consults { super::pages::citing(context, id).unwrap_or_default() } else { Vec::new() };
            let tags = super::tags::on_message(context, id)?;
            let labels =
                if context.actor.may(Right::Govern) { context.archive().reader()?.labels_on(id)? } else { Vec::new() };
            return Ok(Showing::Message(Box::new(ShownMessage { correction, pages, labels, tags, ..message })));
        }
        let row = context.archive().reader()?.row(id)?.filter(|_| context.actor.may(Right::Govern));
        row.map(|row| Showing::Hidden { id, state: row.state(), text: () }).ok_or_else(|| no_such_message(id))
    }
}

pub(super) fn no_such_message(id: MessageId) -> Failure {
    Failure::new(Code::NotFound, format!("there is no message {id}"), "`annals search` and `annals list` show ids")
}
