use annals_ops::{
    Result,
    operations::tokens::{CreateToken, ListTokens, ListedToken, RevokeToken},
};
use annals_proto::Role;
use clap::Subcommand;

use super::word;
use crate::{App, console::Exit, render::time};

#[derive(Subcommand)]
pub enum Token {
    /// Make a token and print it, this once. Only its hash is kept
    Create {
        /// Who or what it is for. The audit trail will use this
        name: String,
        /// admin, compliance, auditor, reader, agent or ingest
        #[arg(long, value_parser = word::<Role>)]
        role: Role,
        /// Let it read only this conversation. May be repeated
        #[arg(long, value_name = "NAME")]
        conversation: Vec<String>,
        /// Let it read only the conversations that this person belongs to
        #[arg(long, value_name = "WHO")]
        member: Option<String>,
    },
    /// Make a token useless, at once
    Revoke { name: String },
    /// List the tokens in force
    List,
}

impl Token {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Create { name, role, conversation, member } => {
                let created = app.session.call(CreateToken { name, role, conversations: conversation, member })?;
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
    let scope = token
        .conversations
        .iter()
        .map(ToString::to_string)
        .chain(token.member.map(|member| format!("those of {member}")));
    format!("{}  {:<10} {}  {}", time(token.created_at), token.role, token.name, scope.collect::<Vec<_>>().join(", "))
        .trim_end()
        .into()
}
