use annals_ops::{
    Result,
    operations::accounts::{EraseAccount, ListAccounts, ListedAccount, SetAccountActive},
};
use clap::{Args, Subcommand};

use crate::{
    App, Exit,
    render::{last_use, one_line},
};

#[derive(Subcommand)]
pub enum Account {
    /// List everyone who has signed in, or whom a directory has sent
    List,
    /// Refuse them from their next request
    Deactivate(Change),
    /// Let them in again
    Activate(Change),
    /// Purge an account's names and addresses. The audit trail keeps its id, and a leaver stays out
    Erase {
        /// Its id, user name or address
        account: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

#[derive(Args)]
pub struct Change {
    /// Its id, user name or address
    account: String,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Account {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::List => app.console.list(&app.session.call(ListAccounts {})?, "No accounts.", listed),
            Self::Deactivate(change) => change.run(app, false),
            Self::Activate(change) => change.run(app, true),
            Self::Erase { account, reason } => {
                app.console.confirm(&format!("Erase the account {account}? This cannot be undone."))?;
                app.console
                    .print(&app.session.call(EraseAccount { account, reason })?, |_| "Erased the account.".into())
            }
        }?;
        Ok(Exit::Done)
    }
}

impl Change {
    fn run(self, app: &mut App, active: bool) -> Result<()> {
        let logged =
            app.session.call(SetAccountActive { account: self.account.clone(), active, reason: self.reason })?;
        app.console
            .print(&logged, |_| format!("{} {}.", if active { "Activated" } else { "Deactivated" }, self.account))
    }
}

fn listed(account: &ListedAccount) -> String {
    let role = account.role.map_or("deactivated".into(), |role| role.to_string());
    let identities = Vec::from_iter(account.identities.iter().map(ToString::to_string)).join(", ");
    let facts = [
        account.guest.then(|| "guest".into()),
        Some(if identities.is_empty() { "at no source".into() } else { identities }).filter(|_| account.role.is_some()),
        Some(last_use(account.last_used_at)),
    ];
    let facts = Vec::from_iter(facts.into_iter().flatten()).join("; ");
    format!("{:>7}  {role:<11} {}  {facts}", account.id, one_line(&account.name))
}
