//! Which conversations and people are there?

use annals_archive::{ConversationInfo, PersonInfo};
use annals_proto::{Channel, ConversationId, PersonId, Visibility};
use annals_search::TextSearch;
use serde::{Deserialize, Serialize};

use super::audit::Logged;
use crate::{Context, Operation, Purpose, Result, Right, Selection};

#[derive(Serialize, Deserialize)]
pub struct ListConversations {}

#[derive(Serialize, Deserialize)]
pub struct ListedConversation {
    pub id: ConversationId,
    pub name: String,
    pub channel: Channel,
    pub visibility: Visibility,
    /// False if it is private only because nobody said otherwise.
    pub visibility_is_known: bool,
    /// It may be open only because the first release took it to be.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open_by_old_default: bool,
    pub members: Vec<PersonId>,
    /// The name of the mailbox that it is a folder of.
    pub mailbox: Option<String>,
    /// The addresses of that mailbox's owner.
    pub owners: Vec<String>,
    /// Live ones.
    pub messages: u64,
}

impl Operation for ListConversations {
    const NAME: &'static str = "list_conversations";
    const RIGHT: Right = Right::Read;
    type Output = Vec<ListedConversation>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (index, access) = (TextSearch::of(context.archive())?, context.actor.access());
        let counts = index.count_by_conversation(&access)?;
        let doubtful = index.reader.open_by_old_default()?;
        let visible = index.reader.conversations()?.into_iter().filter(|found| access.knows(found.id));
        // Who else belongs to it is no part of a matter.
        let visible = visible.map(|found| match access.covers(found.id) {
            true => found,
            false => ConversationInfo { members: Vec::new(), ..found },
        });
        let listed = visible.map(|found| ListedConversation {
            messages: counts.get(&found.id).copied().unwrap_or(0),
            id: found.id,
            name: found.name,
            channel: found.channel,
            visibility: found.visibility,
            visibility_is_known: found.visibility_is_known,
            open_by_old_default: doubtful.binary_search(&found.id).is_ok(),
            members: found.members,
            mailbox: found.mailbox.as_ref().map(|mailbox| mailbox.name.clone()),
            owners: found.mailbox.map(|mailbox| mailbox.owners).unwrap_or_default(),
        });
        Ok(listed.collect())
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListPeople {}

#[derive(Serialize, Deserialize)]
pub struct ListedPerson {
    pub id: PersonId,
    pub name: String,
    pub channel: Channel,
    pub addresses: Vec<String>,
    /// Live ones that they wrote.
    pub messages: u64,
    /// The same person's other identities.
    pub linked: Vec<PersonId>,
}

impl Operation for ListPeople {
    const NAME: &'static str = "list_people";
    const RIGHT: Right = Right::Read;
    type Output = Vec<ListedPerson>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let index = TextSearch::of(context.archive())?;
        let (counts, reader) = (index.count_by_author(&context.actor.access())?, index.reader);
        let is_seen = |id: &PersonId| counts.contains_key(id) || context.actor.scope.is_none();
        let (links, mut listed) = (reader.links()?, Vec::new());
        let is_shown = |found: &PersonInfo| is_seen(&found.id) && !found.withheld && context.actor.may_know_of(found);
        for found in reader.people()?.into_iter().filter(is_shown) {
            listed.push(ListedPerson {
                messages: counts.get(&found.id).copied().unwrap_or(0),
                linked: links.group_of(found.id)?.into_iter().filter(|id| *id != found.id && is_seen(id)).collect(),
                id: found.id,
                name: found.name,
                channel: found.channel,
                addresses: found.addresses,
            });
        }
        Ok(listed)
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetVisibility {
    pub conversation: String,
    pub visibility: Visibility,
    pub reason: String,
}

impl Operation for SetVisibility {
    const NAME: &'static str = "set_visibility";
    const RIGHT: Right = Right::Govern;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let found = Selection::conversations_named(
            &[self.conversation],
            &context.archive().reader()?,
            context.actor,
            Purpose::Change,
        )?;
        let (ids, act) = (
            Vec::from_iter(found.iter().map(|found| found.id)),
            context.actor.act(&self.reason, &format!("now {}", self.visibility))?,
        );
        Ok(Logged { position: context.archive().write(|writer| writer.set_visibility(&act, &ids, self.visibility))? })
    }
}
