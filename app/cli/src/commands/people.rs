use annals_ops::{
    Result,
    operations::{
        directory::{ListPeople, ListedPerson},
        links::{LinkPeople, UnlinkPeople},
    },
};
use clap::{Args, Subcommand};

use crate::{
    App,
    console::Exit,
    render::{number, one_line},
    traces::ids,
};

#[derive(Args)]
pub struct People {
    #[command(subcommand)]
    command: Option<PeopleCommand>,
}

#[derive(Subcommand)]
enum PeopleCommand {
    /// List identities, with their live messages and their links
    List,
    /// Say that identities are one person. Selectors, holds and erasure then take them together
    Link {
        /// An id, or a name or address that only one identity has
        #[arg(value_name = "WHO")]
        person: String,
        #[arg(value_name = "OTHER", required = true)]
        others: Vec<String>,
        /// How you know, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Part an identity from another, or from all. Holds and keep rules that covered it still do
    Unlink {
        #[arg(value_name = "WHO")]
        person: String,
        #[arg(value_name = "OTHER")]
        from: Option<String>,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

impl People {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self.command.unwrap_or(PeopleCommand::List) {
            PeopleCommand::List => app.console.list(&app.session.call(ListPeople {})?, "No people.", listed),
            PeopleCommand::Link { person, others, reason } => {
                let linked = app.session.call(LinkPeople { person, others, reason })?;
                app.console.print(&linked, |linked| format!("One person: {}.", ids(&linked.people)))
            }
            PeopleCommand::Unlink { person, from, reason } => {
                let left = app.session.call(UnlinkPeople { person, from, reason })?;
                app.console.print(&left, |left| format!("Unlinked. That person is now: {}.", ids(&left.people)))
            }
        }?;
        Ok(Exit::Done)
    }
}

fn listed(person: &ListedPerson) -> String {
    let addresses: String = person
        .addresses
        .iter()
        .filter(|address| **address != person.name)
        .map(|address| format!(" <{address}>"))
        .collect();
    let linked = if person.linked.is_empty() { String::new() } else { format!("  = {}", ids(&person.linked)) };
    let who = one_line(&format!("{}{addresses}", person.name));
    format!("{:<8} {:<12} {:>9}  {who}{linked}", person.id.to_string(), person.channel, number(person.messages))
}
