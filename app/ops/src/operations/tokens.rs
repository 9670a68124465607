//! Creating and revoking tokens. Only a hash of each is logged.

use annals_archive::{AuditEntry, Error, Reader};
use annals_proto::{Action, Audit, ConversationId, PersonId, Role, Token, detail::About};
use annals_vault::{hex, random};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{audit::Logged, check_name};
use crate::{Context, Failure, Operation, Purpose, Result, Right, Selection, timestamp};

pub(crate) fn in_force(reader: &Reader) -> annals_archive::Result<Vec<(AuditEntry, Token)>> {
    let revoked: Vec<_> =
        reader.audit_entries_of(Action::TokenRevoke)?.iter().map(|entry| entry.audit.subject).collect();
    let created =
        reader.audit_entries_of(Action::TokenCreate)?.into_iter().filter(|entry| !revoked.contains(&entry.position));
    let tokens = created.filter_map(|mut entry| match entry.detail.about.take() {
        Some(About::Token(token)) => Some((entry, token)),
        _ => None,
    });
    Ok(tokens.collect())
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateToken {
    pub name: String,
    pub role: Role,
    /// With either, it reads only these conversations and those that this person belongs to.
    #[serde(default)]
    pub conversations: Vec<String>,
    pub member: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct CreatedToken {
    pub name: String,
    pub role: Role,
    /// Shown this once.
    pub token: String,
}

impl Operation for CreateToken {
    const NAME: &'static str = "create_token";
    const RIGHT: Right = Right::Operate;
    type Output = CreatedToken;

    fn run(self, context: &Context<'_>) -> Result<CreatedToken> {
        let Self { name, role, conversations, member } = self;
        check_name("token", &name)?;
        if (member.is_some() || !conversations.is_empty()) && !matches!(role, Role::Reader | Role::Agent) {
            return Err(Failure::usage(
                format!("the {role} role cannot have a scope"),
                "only reader and agent tokens can",
            ));
        }
        let (reader, secret) = (context.archive().reader()?, format!("annals_{}", hex(&random::<32>())));
        let conversations = Selection::conversations_named(&conversations, &reader, context.actor, Purpose::Change)?;
        let token = Token {
            name: name.clone(),
            hash: blake3::hash(secret.as_bytes()).as_bytes().into(),
            role: role.into(),
            conversations: conversations.iter().map(|found| found.id.0).collect(),
            member: Selection::people_named(member.as_slice(), &reader, context.actor, Purpose::Change)?
                .first()
                .map_or(0, |found| found.id.0),
        };
        context.archive().write(|writer| {
            if in_force(&writer.reader()?)?.iter().any(|(_, other)| other.name == name) {
                return Err(Error::invalid(
                    format!("there already is a token named {name}"),
                    "revoke it, or choose another name",
                ));
            }
            let audit = Audit { action: Action::TokenCreate.into(), ..Audit::default() };
            writer.log(&context.actor.plain_act(), audit, Some(About::Token(token)))
        })?;
        Ok(CreatedToken { name, role, token: secret })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevokeToken {
    pub name: String,
}

impl Operation for RevokeToken {
    const NAME: &'static str = "revoke_token";
    const RIGHT: Right = Right::Operate;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let position = context.archive().write(|writer| {
            let found = in_force(&writer.reader()?)?.into_iter().find(|(_, token)| token.name == self.name);
            let (entry, token) = found.ok_or_else(|| {
                Error::invalid(format!("there is no token named {}", self.name), "`annals token list` shows them")
            })?;
            let audit = Audit { action: Action::TokenRevoke.into(), subject: entry.position, ..Audit::default() };
            writer.log(&context.actor.plain_act(), audit, Some(About::Token(token)))
        })?;
        Ok(Logged { position })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListTokens {}

#[derive(Serialize, Deserialize)]
pub struct ListedToken {
    pub name: String,
    pub role: Role,
    pub conversations: Vec<ConversationId>,
    pub member: Option<PersonId>,
    pub created_at: Option<Timestamp>,
    pub created_by: String,
}

impl Operation for ListTokens {
    const NAME: &'static str = "list_tokens";
    const RIGHT: Right = Right::Operate;
    type Output = Vec<ListedToken>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let listed = in_force(&context.archive().reader()?)?.into_iter().map(|(entry, token)| ListedToken {
            role: token.role(),
            conversations: token.conversations.into_iter().map(ConversationId).collect(),
            member: Some(PersonId(token.member)).filter(|member| member.0 != 0),
            name: token.name,
            created_at: timestamp(entry.at),
            created_by: entry.detail.actor,
        });
        Ok(listed.collect())
    }
}
