//! Who and what do Slack's ids stand for?

use std::collections::{HashMap, HashSet};

use annals_proto::{Affiliation, Conversation, Listing, Person, Visibility};
use serde_json::Value;

use super::{first_string, list, markup, string};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum List {
    People,
    Conversations(Visibility),
}

pub(super) const LISTS: [(&str, List); 6] = [
    ("users.json", List::People),
    ("org_users.json", List::People),
    ("channels.json", List::Conversations(Visibility::Open)),
    ("groups.json", List::Conversations(Visibility::Private)),
    ("dms.json", List::Conversations(Visibility::Direct)),
    ("mpims.json", List::Conversations(Visibility::Direct)),
];

impl List {
    pub fn named(file_name: &str) -> Option<Self> {
        LISTS.iter().find(|(name, _)| *name == file_name).map(|&(_, list)| list)
    }

    pub fn visibility(self) -> Visibility {
        match self {
            Self::People => Visibility::Unstated,
            Self::Conversations(visibility) => visibility,
        }
    }
}

/// The names behind ids. An id that is not here is shown as it is.
#[derive(Default)]
pub struct Directory {
    people: HashMap<String, Person>,
    conversation_names: HashMap<String, String>,
    /// The ids of our own workspaces.
    teams: HashSet<String>,
}

impl Directory {
    pub fn add_person(&mut self, person: Person) {
        self.people.insert(person.key.clone(), person);
    }

    /// Of a user who is listed as one of ours.
    pub fn add_team_of(&mut self, user: &Value) {
        if affiliation(user) == Affiliation::Member {
            self.teams.extend(user["team_id"].as_str().map(str::to_owned));
        }
    }

    /// A user object that did not come from our own list, and so may be from another organisation.
    pub fn person(&self, user: &Value) -> Person {
        let mut person = person(user);
        if self.is_foreign(string(user, "team_id")) && person.affiliation() == Affiliation::Member {
            person.set_affiliation(Affiliation::Guest);
        }
        person
    }

    /// Whether a workspace is known to be another organisation's.
    fn is_foreign(&self, team: &str) -> bool {
        !team.is_empty() && !self.teams.is_empty() && !self.teams.contains(team)
    }

    /// Only open channels, since the name of any other must not reach readers through a mention.
    pub fn add_conversation(&mut self, conversation: &Conversation) {
        if conversation.visibility() == Visibility::Open {
            self.conversation_names.insert(conversation.key.clone(), conversation.name.clone());
        }
    }

    pub(super) fn person_name(&self, id: &str) -> Option<&str> {
        self.people.get(id).map(|person| &*person.name).filter(|name| !name.is_empty())
    }

    pub(super) fn conversation_name(&self, id: &str) -> Option<&str> {
        self.conversation_names.get(id).map(String::as_str)
    }

    pub(super) fn author(&self, message: &Value) -> Option<Person> {
        let message =
            if message["user"].is_null() && message["comment"].is_object() { &message["comment"] } else { message };
        let (user, bot, alias) = (string(message, "user"), string(message, "bot_id"), string(message, "username"));
        if let Some(known) = self.people.get(user) {
            return Some(known.clone());
        }
        let bot_name = if alias.is_empty() { string(&message["bot_profile"], "name") } else { alias };
        let (key, name) = match (user, bot, alias) {
            ("", "", "") => return None,
            ("", bot, "") => (bot.into(), bot_name),
            // One webhook posts under any number of names.
            ("", bot, alias) => (format!("{bot}/{alias}"), alias),
            ("USLACKBOT", ..) => (user.into(), "Slackbot"),
            _ => match first_string(&message["user_profile"], &NAMES) {
                "" => (user.into(), bot_name),
                name => (user.into(), name),
            },
        };
        let bot = user.is_empty() || user == "USLACKBOT" || !bot.is_empty();
        let is_outsider = self.is_foreign(string(message, "user_team"));
        let affiliation = if is_outsider { Affiliation::Guest } else { Affiliation::Unstated }.into();
        Some(Person { key, name: name.into(), bot, affiliation, ..Person::default() })
    }
}

const NAMES: [&str; 3] = ["real_name", "display_name", "name"];

pub(super) fn reference(id: &str) -> Person {
    Person { key: id.into(), ..Person::default() }
}

/// A user object, as in users.json and `users.list`.
pub fn person(user: &Value) -> Person {
    let profile = &user["profile"];
    let names = [string(user, "real_name"), first_string(profile, &NAMES), string(user, "name")];
    let address = string(profile, "email").trim().to_lowercase();
    Person {
        key: string(user, "id").into(),
        name: names.into_iter().find(|name| !name.is_empty()).unwrap_or_default().into(),
        address_verified: !address.is_empty() && user["is_email_confirmed"] != false,
        address,
        bot: user["is_bot"] == true || user["id"] == "USLACKBOT",
        as_of: user["updated"].as_i64().and_then(|seconds| seconds.checked_mul(1_000_000)).unwrap_or(0),
        affiliation: affiliation(user).into(),
        key_is_a_name: false,
    }
}

fn affiliation(user: &Value) -> Affiliation {
    if user["deleted"] == true {
        Affiliation::Deactivated
    } else if ["is_restricted", "is_ultra_restricted", "is_stranger"].iter().any(|flag| user[flag] == true) {
        Affiliation::Guest
    } else {
        Affiliation::Member
    }
}

/// A conversation object, as in an export's lists and `conversations.list`. Its own flags outrank `listed_as`.
pub fn conversation(entry: &Value, listed_as: Visibility, directory: &Directory) -> Conversation {
    let visibility = match entry["is_private"].as_bool() {
        _ if entry["is_im"] == true || entry["is_mpim"] == true => Visibility::Direct,
        Some(true) => listed_as.max(Visibility::Private),
        Some(false) => listed_as.max(Visibility::Open),
        None => listed_as,
    };
    let members: Vec<_> = list(entry, "members").iter().filter_map(Value::as_str).collect();
    let name = if visibility == Visibility::Direct && !members.is_empty() {
        let mut names: Vec<_> = members.iter().map(|id| directory.person_name(id).unwrap_or(id)).collect();
        names.sort_unstable();
        names.dedup();
        names.join(", ")
    } else {
        first_string(entry, &["name", "id"]).into()
    };
    let topic = ["topic", "purpose"].iter().map(|key| string(&entry[key], "value")).find(|topic| !topic.is_empty());
    Conversation {
        key: string(entry, "id").into(),
        name,
        visibility: visibility.into(),
        topic: markup::render(topic.unwrap_or_default(), directory).text,
        listing: if entry["members"].is_array() { Listing::Whole } else { Listing::Unstated }.into(),
        members: members.into_iter().map(reference).collect(),
        ..Conversation::default()
    }
}
