//! Listing and showing messages.

use annals_archive::{Access, Message, Reader};
use annals_proto::{MessageId, State};
use annals_select::Reach;
use serde::{Deserialize, Serialize};

use crate::{Code, Context, Failure, Names, Operation, Purpose, Result, Right, Selection, ShownMessage};

pub const PAGE_MESSAGES_MAX: usize = 1000;

/// With a reason, a read also takes in tombstoned messages and earlier versions, and is audited.
pub(super) fn access(context: &Context<'_>, hidden_reason: Option<&str>) -> Result<Access> {
    if let Some(reason) = hidden_reason {
        context.actor.require(Right::Govern)?;
        context.actor.act(reason, "")?;
    }
    Ok(Access { hidden: hidden_reason.is_some(), ..context.actor.access() })
}

pub(super) fn reach_of(access: &Access) -> Reach {
    if access.hidden { Reach::Ever } else { Reach::Current }
}

pub(super) fn log_read(context: &Context<'_>, reason: &str, targets: Vec<u64>) -> Result<()> {
    let act = context.actor.act(reason, "")?;
    Ok(context.archive().write(|writer| writer.record_read(&act, targets)).map(drop)?)
}

/// An audited read is logged before anything is shown, even if it found nothing.
pub(super) fn show(
    context: &Context<'_>,
    reader: &Reader,
    messages: &[Message],
    hidden_reason: Option<&str>,
) -> Result<Vec<ShownMessage>> {
    if let Some(reason) = hidden_reason {
        log_read(context, reason, messages.iter().map(|message| message.id.0).collect())?;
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
        let predicate = self.selection.resolve(&context.archive().reader()?, context.actor, Purpose::Read)?;
        Ok(Selection::find(context.archive(), &predicate, reach_of(&access), &access)?.0)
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
            let correction = super::corrections::of(context, id)?;
            // A wiki that cannot be read must not keep anyone from a message. Lint and replay report it.
            let pages = super::pages::on_all(context, |shelf| shelf.citing(id)).unwrap_or_default();
            let labels =
                if context.actor.may(Right::Govern) { context.archive().reader()?.labels_on(id)? } else { Vec::new() };
            return Ok(Showing::Message(Box::new(ShownMessage { correction, pages, labels, ..message })));
        }
        let row = context.archive().reader()?.row(id)?.filter(|_| context.actor.may(Right::Govern));
        row.map(|row| Showing::Hidden { id, state: row.state(), text: () }).ok_or_else(|| no_such_message(id))
    }
}

pub(super) fn no_such_message(id: MessageId) -> Failure {
    Failure::new(Code::NotFound, format!("there is no message {id}"), "`annals search` and `annals list` show ids")
}
