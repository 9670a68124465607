//! Which spaces can be read, by whom, and who is in them?

use std::collections::BTreeMap;

use annals_import::json::Loose;
use annals_proto::{Affiliation, Conversation, Person, Visibility, item::Subject};
use jiff::Timestamp;
use reqwest::Method;
use serde_json::Value;

use super::GoogleChat;
use crate::{Error, Result, following::Members, oauth::Api};

pub(super) struct Space {
    /// The index of the first reader that is in it.
    pub reader: usize,
    /// Its title, or else its name.
    pub label: String,
    pub keeps_history: bool,
}

impl GoogleChat {
    /// By name, whether or not the settings choose them. Fails only if no reader can list any.
    pub(super) async fn spaces(&self) -> Result<(BTreeMap<String, Space>, Vec<Error>)> {
        let (mut spaces, mut errors) = (BTreeMap::new(), Vec::new());
        for (reader, api) in self.readers.iter().enumerate() {
            let doing =
                format!("cannot list the spaces of {}", self.settings.users.get(reader).map_or("the app", |it| it));
            let listed = match list(api, &doing, &self.chat_url("spaces", &[("pageSize", "1000")]), "spaces").await {
                Err(error @ Error::Refused(_)) if errors.len() + 1 < self.readers.len() => {
                    errors.push(error);
                    continue;
                }
                listed => listed?,
            };
            for space in listed.iter().map(Loose) {
                let Some(name) = space.get("name").id() else { continue };
                let label = space.get("displayName").or(space.get("name")).text().into();
                let keeps_history = space.get("spaceHistoryState").text() != "HISTORY_OFF";
                spaces.entry(name).or_insert(Space { reader, label, keeps_history });
            }
        }
        Ok((spaces, errors))
    }

    pub(super) fn is_chosen(&self, space: &str) -> bool {
        self.settings.spaces.is_empty() || self.settings.spaces.iter().any(|chosen| chosen == space)
    }

    /// The app, for a space that no reader is known to be in.
    pub(super) fn reader_of(&self, space: &str) -> &Api {
        self.followed.lock().get(space).map_or(&self.app, |&reader| &self.readers[reader])
    }

    /// Stores its name and members as of now.
    pub(super) async fn describe(&self, name: &str, reader: &Api) -> Result<()> {
        let (as_of, doing) = (Timestamp::now().as_microsecond(), format!("cannot read {name}"));
        let space = reader.json(&doing, Method::GET, &self.chat_url(name, &[]), None).await;
        if let Ok(_) | Err(Error::Refused(_)) = &space {
            self.following.set(name, space.is_ok().then(|| name.to_owned())).await?;
        }
        let space = space?;
        let url = self.chat_url(&format!("{name}/members"), &[("pageSize", "1000")]);
        let memberships = list(reader, &doing, &url, "memberships").await;
        let person = |membership: Loose<'_>| {
            let member = membership.get("member");
            // It is relative to whoever owns the space, so being internal anywhere outranks being external.
            let (affiliation, as_of) = match membership.get("affiliation").text() {
                "INTERNAL" => (Affiliation::Member.into(), 1),
                "EXTERNAL" | "MANAGED_EXTERNAL" => (Affiliation::Guest.into(), 0),
                _ => Default::default(),
            };
            let (key, name) = (member.get("name").id()?, member.get("displayName").text().into());
            Some(Person { key, name, bot: member.get("type").text() == "BOT", affiliation, as_of, ..Person::default() })
        };
        let members = Members::of(memberships.map(|all| all.iter().map(Loose).filter_map(person).collect()))?;
        let space = Loose(&space);
        let visibility = match (space.get("spaceType").text(), space.at(&["accessSettings", "accessState"]).text()) {
            ("DIRECT_MESSAGE", _) => Visibility::Direct,
            (_, "DISCOVERABLE") => Visibility::Open,
            ("GROUP_CHAT", _) | (_, "PRIVATE") => Visibility::Private,
            _ => Visibility::Unstated,
        };
        let conversation = Conversation {
            key: name.into(),
            name: space.get("displayName").text().into(),
            visibility: visibility.into(),
            topic: space.at(&["spaceDetails", "description"]).text().into(),
            as_of,
            ..Conversation::default()
        };
        self.context.store_one(Subject::Conversation(members.of_conversation(conversation))).await.map(drop)
    }
}

/// `url` has a query already.
pub(super) fn page_url(url: &str, token: Option<&str>) -> String {
    let escaped = |token: &str| url::form_urlencoded::byte_serialize(token.as_bytes()).collect::<String>();
    token.map_or_else(|| url.into(), |token| format!("{url}&pageToken={}", escaped(token)))
}

pub(super) async fn list(api: &Api, doing: &str, url: &str, field: &str) -> Result<Vec<Value>> {
    let (mut token, mut all) = (None, Vec::new());
    loop {
        let page = api.json(doing, Method::GET, &page_url(url, token.as_deref()), None).await?;
        all.extend(Loose(&page).get(field).list().map(|entry| entry.0.clone()));
        token = Loose(&page).get("nextPageToken").id();
        if token.is_none() {
            return Ok(all);
        }
    }
}
