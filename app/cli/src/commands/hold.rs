use annals_ops::{
    Result,
    operations::holds::{AddHold, ListHolds, ReleaseHold, ShownHold},
};
use clap::Subcommand;

use crate::{
    App,
    console::Exit,
    render::{counted, number, one_line, time},
    selector::Selector,
    traces::{identities, resumed},
};

const CONVERSATIONS_SHOWN_MAX: usize = 10;

#[derive(Subcommand)]
pub enum Hold {
    /// Place a hold. It also covers what arrives later, earlier versions and tombstoned messages
    Add {
        name: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// Do not keep a message merely because its words may be in a part that could not be read
        #[arg(long)]
        skip_unsearchable: bool,
        #[command(flatten)]
        selector: Box<Selector>,
    },
    /// Release a hold. Others that overlap it stay
    Release {
        name: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// List the holds in force
    List,
}

impl Hold {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Add { name, reason, skip_unsearchable, selector } => {
                let hold =
                    app.session.call(AddHold { name, selection: (*selector).into(), reason, skip_unsearchable })?;
                warn_if_empty(app, &hold);
                app.console.print(&hold, |hold| {
                    format!(
                        "Hold {} covers {}, and any that match later.{}",
                        hold.name,
                        counted(hold.messages, "message"),
                        covered(hold)
                    )
                })
            }
            Self::Release { name, reason } => {
                app.console.print(&app.session.call(ReleaseHold { name, reason })?, |released| {
                    format!("Released {}.{}", released.name, resumed(&released.purged))
                })
            }
            Self::List => app.console.list(&app.session.call(ListHolds {})?, "No holds.", listed),
        }?;
        Ok(Exit::Done)
    }
}

pub fn warn_if_empty(app: &mut App, hold: &ShownHold) {
    hold.warning.iter().for_each(|warning| app.console.warn(warning));
}

/// For one that has just been placed.
pub fn covered(hold: &ShownHold) -> String {
    let mut lines = vec![format!("\n  read as {}", one_line(&hold.query))];
    if hold.first_sent_at.is_some() {
        lines.push(format!("\n  sent from {} to {}", time(hold.first_sent_at), time(hold.last_sent_at)));
    }
    if hold.unsure > 0 {
        lines.push(format!(
            "\n  {} only because its words may be in a part that could not be read",
            number(hold.unsure)
        ));
    }
    let (shown, more) = hold.conversations.split_at(hold.conversations.len().min(CONVERSATIONS_SHOWN_MAX));
    lines.extend(
        shown.iter().map(|held| format!("\n  {} in {}", number(held.messages), one_line(&held.conversation.name))),
    );
    if !more.is_empty() {
        lines.push(format!("\n  and {}, which --json lists", counted(more.len() as u64, "more conversation")));
    }
    lines.concat() + &people(hold) + &crate::traces::in_originals(&hold.in_originals)
}

fn people(hold: &ShownHold) -> String {
    let mailboxes = hold.people.look_alike_mailboxes.iter().map(|mailbox| {
        let (name, messages) = (one_line(&mailbox.name), counted(mailbox.messages, "message"));
        format!("\n  looks alike, not covered: the mailbox {name}, {messages}; if it is theirs, hold it by `mailbox:`")
    });
    identities("covers ", &hold.people.identities)
        + &mailboxes.collect::<String>()
        + &identities("looks alike, not covered: ", &hold.people.look_alikes)
}

pub fn listed(hold: &ShownHold) -> String {
    let reason = one_line(hold.reason.as_deref().unwrap_or_default());
    let (messages, query) = (counted(hold.messages, "message"), one_line(&hold.query));
    format!("{}  {}  {}  {messages} ({query})  {reason}{}", hold.name, time(hold.at), hold.actor, people(hold))
}
