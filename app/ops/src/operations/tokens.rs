//! Creating and revoking tokens. Only a hash of each is logged.

use annals_archive::Registered;
use annals_proto::{ConversationId, PersonId, Role, Token};
use annals_vault::{hex, random};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{audit::Logged, check_name};
use crate::{Context, Failure, Operation, Purpose, Result, Right, Selection, actor::hash_of_secret, timestamp};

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
            hash: hash_of_secret(&secret).into(),
            role: role.into(),
            conversations: conversations.iter().map(|found| found.id.0).collect(),
            member: Selection::people_named(member.as_slice(), &reader, context.actor, Purpose::Change)?
                .first()
                .map_or(0, |found| found.id.0),
        };
        context.archive().write(|writer| writer.create_token(&context.actor.plain_act(), token))?;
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
        let position = context.archive().write(|writer| writer.revoke_token(&context.actor.plain_act(), &self.name))?;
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
        let tokens = context.archive().reader()?.tokens()?;
        let listed = tokens.into_iter().map(|Registered { at, actor, terms: token, .. }| ListedToken {
            role: token.role(),
            conversations: token.conversations.into_iter().map(ConversationId).collect(),
            member: Some(PersonId(token.member)).filter(|member| member.0 != 0),
            name: token.name,
            created_at: timestamp(at),
            created_by: actor,
        });
        Ok(listed.collect())
    }
}
