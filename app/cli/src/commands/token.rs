use annals_ops::{
    Result,
    operations::tokens::{CreateToken, ListTokens, ListedToken, RevokeToken},
};
use annals_proto::Role;
use clap::Subcommand;

use super::word;
use crate::render::last_use;
use crate::{App, console::Exit, render::time};

#[derive(Subcommand)]
pub enum Token {
    /// Make a token and print it, this once. With no scope, a reader or agent reads open conversations only
    Create {
        /// Who or what it is for. The audit trail will use this
        name: String,
        /// admin, compliance, auditor, reader, reviewer, agent, librarian, ingest or provisioner
        #[arg(long, value_parser = word::<Role>)]
        role: Role,
        /// Let it read only this conversation. May be repeated
        #[arg(long, value_name = "NAME")]
        conversation: Vec<String>,
        /// Give it this person's view: what is open, their own chats, and their mail
        #[arg(long, value_name = "WHO")]
        member: Option<String>,
        /// Let it read every conversation and mailbox. Each read of what is private goes on record
        #[arg(long, conflicts_with = "conversation")]
        everything: bool,
        /// The one wiki that a librarian reads for, if not the main one
        #[arg(long, value_name = "NAME")]
        wiki: Option<String>,
        /// The one matter that a reviewer reads
        #[arg(long, value_name = "NAME")]
        matter: Option<String>,
        /// Make it useless after this long, such as "90 days"
        #[arg(long, value_name = "PERIOD")]
        expires: Option<String>,
    },
    /// Make a token useless, at once
    Revoke { name: String },
    /// List the tokens in force
    List,
}

impl Token {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Create { name, role, conversation, member, everything, wiki, matter, expires } => {
                let conversations = Some(conversation).filter(|names| !names.is_empty());
                let created = app.session.call(CreateToken {
                    name,
                    role,
                    conversations,
                    member,
                    everything,
                    wiki,
                    matter,
                    expires,
                })?;
                app.console.print(&created, |created| created.token.clone())
            }
            Self::Revoke { name } => app
                .console
                .print(&app.session.call(RevokeToken { name: name.clone() })?, |_| format!("Revoked {name}.")),
            Self::List => app.console.list(&app.session.call(ListTokens {})?, "No tokens.", listed),
        }?;
        Ok(Exit::Done)
    }
}

fn listed(token: &ListedToken) -> String {
    let expiry = token.expires_at.map(|at| format!("; good until {}", time(Some(at)))).unwrap_or_default();
    let ListedToken { role, name, .. } = token;
    format!(
        "{}  {role:<11} {name}  reads {}{expiry}; {}",
        time(token.created_at),
        token.reach(),
        last_use(token.last_used_at)
    )
}
