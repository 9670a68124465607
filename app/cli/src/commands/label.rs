use annals_ops::{
    Result,
    operations::policies::{ChangeLabel, ListLabels, ListTriggers, SetTrigger, ShownTrigger},
};
use clap::{Args, Subcommand};

use crate::{
    App,
    console::Exit,
    render::{counted, time},
    selector::Selector,
};

#[derive(Args)]
pub struct Named {
    name: String,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    selector: Selector,
}

#[derive(Subcommand)]
pub enum Label {
    /// Label the messages that are selected now
    Add(Named),
    /// Take a label off, unless a locked rule keeps the message by it
    Remove(Named),
    /// List the labels in use
    List,
}

impl Label {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let (Named { name, reason, selector }, remove) = match self {
            Self::Add(named) => (named, false),
            Self::Remove(named) => (named, true),
            Self::List => {
                let labels = app.session.call(ListLabels {})?;
                app.console.list(&labels, "No labels.", |it| {
                    format!("{}  {}", it.label, counted(it.messages as u64, "message"))
                })?;
                return Ok(Exit::Done);
            }
        };
        let applied =
            app.session.call(ChangeLabel { label: name, selection: selector.announced()?, remove, reason })?;
        app.console.print(&applied, |applied| {
            let refused = applied.refusals.first().map_or(String::new(), |first| {
                format!(" Refused for {}, such as {}: {}", counted(applied.refused, "message"), first.id, first.ground)
            });
            format!(
                "{} {}.{refused}",
                if remove { "Unlabelled" } else { "Labelled" },
                counted(applied.changed, "message")
            )
        })?;
        Ok(if applied.refused > 0 { Exit::Refused } else { Exit::Done })
    }
}

#[derive(Args)]
pub struct Event {
    /// For every message, in place of a selector
    #[arg(long, conflicts_with_all = ["ids", "source", "import", "conversation", "person", "involving", "since", "until", "matching", "matter"])]
    all: bool,
    #[command(flatten)]
    named: Named,
}

#[derive(Subcommand)]
pub enum Trigger {
    /// Record that something happened, which starts the clock of the rules that name it
    Set {
        /// When: a date or a time. Now, if left out
        #[arg(long, value_name = "TIME")]
        at: Option<String>,
        #[command(flatten)]
        event: Event,
    },
    /// Record that it has not happened after all
    Cancel(Event),
    /// List what has been recorded, oldest first
    List,
}

impl Trigger {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let (Event { all, named: Named { name, reason, selector } }, at, cancel) = match self {
            Self::Set { at, event } => (event, at, false),
            Self::Cancel(event) => (event, None, true),
            Self::List => {
                app.console.list(&app.session.call(ListTriggers {})?, "No triggers.", listed)?;
                return Ok(Exit::Done);
            }
        };
        let selection = (!all).then(|| selector.announced()).transpose()?;
        let trigger = app.session.call(SetTrigger { name, selection, at, cancel, reason })?;
        if trigger.rules.is_empty() {
            app.console.warn(&format!("no rule in force has trigger = \"{}\"", trigger.name));
        }
        app.console.print(&trigger, listed)?;
        Ok(Exit::Done)
    }
}

fn listed(trigger: &ShownTrigger) -> String {
    let when = if trigger.at.is_some() { time(trigger.at) } else { "cancelled".into() };
    format!("{}  {when}  {}  (recorded {} by {})", trigger.name, trigger.scope, time(trigger.logged_at), trigger.actor)
}
