use annals_ops::{
    Result,
    operations::grants::{AddGrant, ListGrants, ListedGrant, RevokeGrant},
};
use clap::{ArgGroup, Subcommand};

use crate::{
    App, Exit,
    render::{one_line, time},
};

#[derive(Subcommand)]
pub enum Grant {
    /// Let an account or a group read more than their own view. Each such read goes on record
    #[command(group(ArgGroup::new("to").required(true)), group(ArgGroup::new("of").required(true)))]
    Add {
        /// For the audit trail, and to revoke it by
        name: String,
        /// A group that the directory sent, or a group or role that the provider names at sign-in
        #[arg(long, value_name = "NAME", group = "to")]
        group: Option<String>,
        /// An account's id, user name or address
        #[arg(long, value_name = "WHO", group = "to")]
        account: Option<String>,
        /// Let them read this conversation. May be repeated
        #[arg(long, value_name = "NAME", group = "of")]
        conversation: Vec<String>,
        /// Let them read every conversation and mailbox
        #[arg(long, group = "of")]
        everything: bool,
        /// Let them review this matter, for as long as it is open
        #[arg(long, value_name = "NAME", group = "of")]
        matter: Option<String>,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// End a grant, from the next request
    Revoke { name: String },
    /// List the grants in force
    List,
}

impl Grant {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Add { name, group, account, conversation: conversations, everything, matter, reason } => {
                let added =
                    app.session.call(AddGrant { name, account, group, conversations, everything, matter, reason })?;
                app.console.print(&added, |added| format!("Granted {} to {}.", added.reach(), one_line(&added.to)))
            }
            Self::Revoke { name } => app
                .console
                .print(&app.session.call(RevokeGrant { name: name.clone() })?, |_| format!("Revoked {name}.")),
            Self::List => app.console.list(&app.session.call(ListGrants {})?, "No grants.", listed),
        }?;
        Ok(Exit::Done)
    }
}

fn listed(grant: &ListedGrant) -> String {
    format!("{}  {}  {} to {}", time(grant.created_at), grant.name, grant.reach(), one_line(&grant.to))
}
