//! Letting accounts read more than their own view. Every read of the difference goes on record.

use annals_archive::{Act, Claim, Registered};
use annals_proto::{Action, ConversationId, Grant, Position};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{accounts, audit::Logged, check_name};
use crate::{Context, Failure, Operation, Purpose, Result, Right, Selection, timestamp};

/// For one account or one group, and of some conversations, of a matter, or of everything.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AddGrant {
    pub name: String,
    pub account: Option<String>,
    /// A provisioned group's name or external id. Any other is looked for in the groups and roles of a sign-in.
    pub group: Option<String>,
    pub conversations: Vec<String>,
    pub everything: bool,
    /// They review it, for as long as it is open.
    pub matter: Option<String>,
    pub reason: Option<String>,
}

impl Operation for AddGrant {
    const NAME: &'static str = "add_grant";
    const RIGHT: Right = Right::Operate;
    type Output = ListedGrant;

    fn run(self, context: &Context<'_>) -> Result<ListedGrant> {
        let Self { name, account, group, conversations, everything, matter, reason } = self;
        check_name("grant", &name)?;
        if [everything, !conversations.is_empty(), matter.is_some()].iter().filter(|&&is_given| is_given).count() != 1 {
            return Err(Failure::usage(
                "a grant is of some conversations, of a matter, or of everything",
                "give one of the three",
            ));
        }
        let reader = context.archive().reader()?;
        let found = Selection::conversations_named(&conversations, &reader, context.actor, Purpose::Change)?;
        let conversations = found.iter().map(|conversation| conversation.id.0).collect();
        let matter = matter.map(|name| super::matters::open(context, &reader, &name)).transpose()?.map(|it| it.id);
        let mut grant = Grant { name, conversations, everything, matter: matter.unwrap_or(0), ..Grant::default() };
        match (account, group.as_deref().map(str::trim)) {
            (Some(account), None) => grant.account = accounts::named(&reader, &account)?.id,
            (None, Some(group)) => {
                check_name("group", group)?;
                match reader.group_with(Claim::GroupId(group))?.or(reader.group_with(Claim::GroupName(group))?) {
                    Some(provisioned) => grant.group = provisioned.id,
                    None => grant.claim = group.into(),
                }
            }
            _ => return Err(Failure::usage("a grant is for an account, or for a group", "name one of the two")),
        }
        let act = Act { matters: Vec::from_iter(matter), ..context.actor.act_with(reason.as_deref())? };
        let position = context.once(Action::GrantAdd, || {
            Ok(context.archive().write(|writer| writer.add_grant(&act, grant.clone()))?)
        })?;
        listed(context, Registered { position, at: context.archive().now(), actor: act.actor, terms: grant })
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RevokeGrant {
    pub name: String,
}

impl Operation for RevokeGrant {
    const NAME: &'static str = "revoke_grant";
    const RIGHT: Right = Right::Operate;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let act = context.actor.plain_act();
        let revoke = || Ok(context.archive().write(|writer| writer.revoke_grant(&act, &self.name))?);
        Ok(Logged { position: context.once(Action::GrantRevoke, revoke)? })
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListGrants {}

#[derive(Serialize, Deserialize)]
pub struct ListedGrant {
    pub name: String,
    pub position: Position,
    /// Whom it is for, in words.
    pub to: String,
    pub conversations: Vec<ConversationId>,
    pub everything: bool,
    /// For as long as it is open.
    pub matter: Option<String>,
    pub created_at: Option<Timestamp>,
    pub created_by: String,
}

impl ListedGrant {
    /// What it lets them read, in words.
    pub fn reach(&self) -> String {
        let listed = Vec::from_iter(self.conversations.iter().map(ToString::to_string));
        match &listed[..] {
            _ if self.everything => "everything".into(),
            [] => super::matters::in_words(self.matter.as_deref()),
            _ => listed.join(", "),
        }
    }
}

fn listed(
    context: &Context<'_>,
    Registered { position, at, actor, terms: grant }: Registered<Grant>,
) -> Result<ListedGrant> {
    let reader = context.archive().reader()?;
    let to = match grant {
        Grant { account: 0, group: 0, .. } => Some(format!("whoever signs in with the group or role {}", grant.claim)),
        Grant { account: 0, group, .. } => {
            reader.group(group)?.map(|group| format!("the directory's group {}", group.terms.name))
        }
        Grant { account, .. } => {
            reader.account(account)?.filter(|it| it.terms.renewed <= position).map(|it| it.terms.name)
        }
    };
    Ok(ListedGrant {
        name: grant.name,
        position,
        to: to.unwrap_or_else(|| "nobody any more".into()),
        conversations: grant.conversations.into_iter().map(ConversationId).collect(),
        everything: grant.everything,
        matter: super::matters::name_if_open(&reader, grant.matter)?,
        created_at: timestamp(at),
        created_by: actor,
    })
}

impl Operation for ListGrants {
    const NAME: &'static str = "list_grants";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<ListedGrant>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        context.archive().reader()?.grants()?.into_iter().map(|grant| listed(context, grant)).collect()
    }
}
