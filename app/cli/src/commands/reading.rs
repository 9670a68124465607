use annals_ops::{
    Result,
    operations::reading::{self, PAGE_MESSAGES_MAX, Read, Select, Showing},
};
use annals_proto::{MessageId, State};
use clap::Args;

use crate::{
    App,
    console::Exit,
    render::{message_in_full, message_line},
    selector::Selector,
};

#[derive(Args)]
pub struct Hidden {
    /// Also read tombstoned messages and earlier versions. This is audited
    #[arg(long, requires = "reason")]
    include_hidden: bool,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT", requires = "include_hidden")]
    pub reason: Option<String>,
}

#[derive(Args)]
pub struct List {
    #[command(flatten)]
    hidden: Hidden,
    #[command(flatten)]
    selector: Selector,
}

impl List {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let hidden_reason = self.hidden.reason;
        let ids = app.session.call(Select { selection: self.selector.into(), hidden_reason: hidden_reason.clone() })?;
        // Even an empty page is read, so that an audited read that finds nothing is on record too.
        for page in ids.chunks(PAGE_MESSAGES_MAX).chain(ids.is_empty().then_some(&[][..])) {
            let messages = app.session.call(Read { ids: page.into(), hidden_reason: hidden_reason.clone() })?;
            app.console.list(&messages, if ids.is_empty() { "No messages." } else { "" }, message_line)?;
            if app.console.is_closed() {
                break;
            }
        }
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Show {
    /// Such as m4821
    id: MessageId,
    #[command(flatten)]
    hidden: Hidden,
}

impl Show {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let showing = app.session.call(reading::Show { id: self.id, hidden_reason: self.hidden.reason })?;
        app.console.print(&showing, |showing| match showing {
            Showing::Message(message) => {
                let correction =
                    message.correction.as_ref().map(|found| format!("\n\n{}", super::correct::in_words(found)));
                let pages = super::wiki::section("Cited by", &message.pages);
                format!("{}{}{pages}", message_in_full(message), correction.unwrap_or_default())
            }
            Showing::Hidden { id, state: State::Purged, .. } => {
                format!("{id} was purged. `annals audit list` says when, by whom and why.")
            }
            Showing::Hidden { id, state: State::Live, .. } => {
                format!("{id} is an agent's note or outcome. --include-hidden reads it, and is audited.")
            }
            Showing::Hidden { id, state: State::Awaited, .. } => {
                format!("Something refers to {id}, but its text has not arrived.")
            }
            Showing::Hidden { id, .. } => format!(
                "{id} is tombstoned. `annals restore` brings it back; --include-hidden reads it, and is audited."
            ),
        })?;
        Ok(Exit::Done)
    }
}
