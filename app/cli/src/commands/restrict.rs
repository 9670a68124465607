use annals_ops::{
    Result,
    operations::restrictions::{self, LiftRestriction, ListRestrictions},
};
use clap::Subcommand;

use super::hold::{covered, listed, warn_if_empty};
use crate::{App, console::Exit, render::counted, selector::Selector, traces::resumed};

#[derive(Subcommand)]
pub enum Restrict {
    /// Place a restriction. It also covers what arrives later
    Add {
        name: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
        #[command(flatten)]
        selector: Box<Selector>,
    },
    /// Lift a restriction, once the person has been told
    Lift {
        name: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// When and how the person was told
        #[arg(long, value_name = "TEXT")]
        notice: String,
    },
    /// List the restrictions in force
    List,
}

impl Restrict {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Add { name, reason, selector } => {
                let placed =
                    app.session.call(restrictions::Restrict { name, selection: (*selector).into(), reason })?;
                warn_if_empty(app, &placed);
                app.console.print(&placed, |it| {
                    let messages = counted(it.messages, "message");
                    format!(
                        "Restriction {} hides and keeps {messages}, and any that match later.{}",
                        it.name,
                        covered(it)
                    )
                })
            }
            Self::Lift { name, reason, notice } => {
                app.console.print(&app.session.call(LiftRestriction { name, reason, notice })?, |it| {
                    format!("Lifted {} from {}.{}", it.name, counted(it.changed, "message"), resumed(&it.purged))
                })
            }
            Self::List => app.console.list(&app.session.call(ListRestrictions {})?, "No restrictions.", listed),
        }?;
        Ok(Exit::Done)
    }
}
