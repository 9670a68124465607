//! Which channels and chats are there, what are they called, and who is in them?

use std::collections::BTreeSet;

use annals_import::{json::Loose, teams::graph};
use annals_proto::{Affiliation, Conversation, Person, Visibility, item::Subject};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::Value;
use url::Url;

use super::{Teams, settings::is_all};
use crate::{Error, Result, error::unless_refused, following::Members};

/// Of a chat without a title, so many members are named.
const NAMED_MEMBERS_MAX: usize = 5;

/// What Graph describes as one: a team with its channels, or a chat.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner {
    Team(String),
    Chat(String),
}

impl Owner {
    pub fn label(&self) -> String {
        match self {
            Self::Team(id) => format!("team {id}"),
            Self::Chat(id) => format!("chat {id}"),
        }
    }
}

/// A channel or a chat.
pub(super) struct Room {
    pub team: Option<String>,
    pub conversation: Conversation,
}

impl Room {
    /// Graph's path to its messages.
    pub fn path(&self) -> Vec<&str> {
        match &self.team {
            Some(team) => vec!["teams", team, "channels", &self.conversation.key, "messages"],
            None => vec!["chats", &self.conversation.key, "messages"],
        }
    }
}

impl Teams {
    pub(super) async fn owners(&self) -> Result<BTreeSet<Owner>> {
        let (mut teams, mut chats) = (self.settings.teams.clone(), self.settings.chats.clone());
        if is_all(&teams) {
            teams = self.ids("cannot list the teams", &["teams"]).await?;
        }
        if is_all(&chats) {
            chats.clear();
            for user in self.ids("cannot list the users", &["users"]).await? {
                // Not every user has Teams. A missing permission shows when subscribing, and in `check`.
                chats.extend(unless_refused(self.ids("cannot list the chats", &["users", &user, "chats"]).await)?);
            }
        }
        Ok(teams.into_iter().map(Owner::Team).chain(chats.into_iter().map(Owner::Chat)).collect())
    }

    /// Stores their names and members as of now.
    pub(super) async fn describe(&self, owner: &Owner) -> Result<Vec<Room>> {
        let rooms = self.rooms(owner).await;
        if let Ok(_) | Err(Error::Refused(_)) = &rooms {
            let keys = Vec::from_iter(rooms.iter().flatten().map(|room| room.conversation.key.clone()));
            self.following.set(&owner.label(), keys).await?;
        }
        let rooms = rooms?;
        let items = rooms.iter().map(|room| self.context.item(Subject::Conversation(room.conversation.clone())));
        self.context.store(items.collect()).await?;
        self.described.lock().extend(rooms.iter().map(|room| room.conversation.key.clone()));
        Ok(rooms)
    }

    pub(super) async fn rooms(&self, owner: &Owner) -> Result<Vec<Room>> {
        let as_of = Timestamp::now().as_microsecond();
        let doing = format!("cannot read {}", owner.label());
        let one =
            async |kind, id| self.graph.json(&doing, Method::GET, self.graph_url(&[kind, id]).as_str(), None).await;
        match owner {
            Owner::Chat(id) => {
                let (chat, members) = (one("chats", id).await?, self.members(&["chats", id, "members"]).await?);
                let mut names: Vec<_> =
                    members.0.iter().map(|it| it.name.as_str()).filter(|it| !it.is_empty()).collect();
                names.sort_unstable();
                names.truncate(NAMED_MEMBERS_MAX);
                let name = Loose(&chat).get("topic").id().unwrap_or_else(|| names.join(", "));
                let conversation = members.of_conversation(Conversation { name, as_of, ..graph::conversation(id) });
                Ok(vec![Room { team: None, conversation }])
            }
            Owner::Team(id) => {
                let (team, everyone) = (one("teams", id).await?, self.members(&["teams", id, "members"]).await?);
                let (team, mut rooms) = (Loose(&team), Vec::new());
                for channel in self.list(&doing, self.graph_url(&["teams", id, "channels"])).await? {
                    let channel = Loose(&channel);
                    let Some(key) = channel.get("id").id() else { continue };
                    let is_standard = channel.get("membershipType").text() == "standard";
                    let is_open = is_standard && team.get("visibility").text().eq_ignore_ascii_case("public");
                    let members = match is_standard {
                        true => everyone.clone(),
                        false => self.members(&["teams", id, "channels", &key, "members"]).await?,
                    };
                    let conversation = Conversation {
                        name: format!("{}/{}", team.get("displayName").text(), channel.get("displayName").text()),
                        visibility: if is_open { Visibility::Open } else { Visibility::Private }.into(),
                        topic: channel.get("description").text().into(),
                        key,
                        as_of,
                        ..Conversation::default()
                    };
                    rooms.push(Room { team: Some(id.clone()), conversation: members.of_conversation(conversation) });
                }
                Ok(rooms)
            }
        }
    }

    /// It takes a permission that capture does not need.
    async fn members(&self, path: &[&str]) -> Result<Members> {
        let person = |member: &Value| {
            let (member, address) = (Loose(member), Loose(member).get("email").text().to_lowercase());
            let (key, name) = (member.get("userId").id()?, member.get("displayName").text().into());
            let is_guest = member.get("roles").list().any(|role| role.text() == "guest");
            let affiliation = if is_guest { Affiliation::Guest } else { Affiliation::Unstated }.into();
            Some(Person { key, name, affiliation, address_verified: !address.is_empty(), address, ..Person::default() })
        };
        let listed = self.list("cannot list members", self.graph_url(path)).await;
        Members::of(listed.map(|members| members.iter().filter_map(person).collect()))
    }

    pub(super) async fn ids(&self, doing: &str, path: &[&str]) -> Result<Vec<String>> {
        Ok(self.list(doing, self.graph_url(path)).await?.iter().filter_map(|it| Loose(it).get("id").id()).collect())
    }

    pub(super) async fn list(&self, doing: &str, url: Url) -> Result<Vec<Value>> {
        let (mut next, mut all) = (Some(String::from(url)), Vec::new());
        while let Some(url) = next {
            let page = self.graph.json(doing, Method::GET, &url, None).await?;
            all.extend(Loose(&page).get("value").list().map(|entry| entry.0.clone()));
            next = Loose(&page).get("@odata.nextLink").id().filter(|next| *next != url);
        }
        Ok(all)
    }
}
