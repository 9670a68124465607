use annals_ops::{
    Result,
    operations::holds::{AddHold, ListHolds, ReleaseHold, ShownHold},
};
use clap::Subcommand;

use crate::{
    App,
    console::Exit,
    render::{counted, one_line, time},
    selector::Selector,
    traces::{identities, resumed},
};

#[derive(Subcommand)]
pub enum Hold {
    /// Place a hold. It also covers what arrives later, earlier versions and tombstoned messages
    Add {
        name: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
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
            Self::Add { name, reason, selector } => {
                let hold = app.session.call(AddHold { name, selection: (*selector).into(), reason })?;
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

pub fn covered(hold: &ShownHold) -> String {
    identities("covers ", &hold.people.identities) + &identities("looks alike, not covered: ", &hold.people.look_alikes)
}

pub fn listed(hold: &ShownHold) -> String {
    let words = if hold.matching.is_empty() { String::new() } else { format!(": {}", hold.matching.join(" ")) };
    let reason = one_line(hold.reason.as_deref().unwrap_or_default());
    format!(
        "{}  {}  {}  {} ({}{words})  {reason}{}",
        hold.name,
        time(hold.at),
        hold.actor,
        counted(hold.messages, "message"),
        hold.scope,
        covered(hold)
    )
}
