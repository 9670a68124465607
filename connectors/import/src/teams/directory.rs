//! What do the admin export's lists say of people, teams and channels?

use std::collections::{BTreeMap, HashMap, HashSet};

use annals_proto::{Affiliation, Channel, Conversation, Listing, Micros, Person, Record, Visibility};

use super::graph;
use crate::{
    File, Job, Stopped,
    json::{self, Loose, Parsed},
};

#[derive(Default)]
pub struct Directory {
    /// The exports whose lists have been read.
    roots: HashSet<String>,
    people: HashMap<String, Person>,
    /// Without their members, as records refer to them.
    conversations: BTreeMap<String, Conversation>,
    members: HashMap<String, Vec<Person>>,
    /// Each chat's latest title, and when it was given.
    titles: HashMap<String, (Micros, String)>,
    /// The newest message's time, which is when the lists held.
    as_of: Micros,
}

struct Team {
    name: String,
    visibility: Visibility,
}

/// The admin export's folder, if this is its `teams/<id>/messages_<id>.json` or `users/<id>/messages_<id>.json`.
pub fn root_of(file: &File) -> Option<&str> {
    let id = file.name().strip_prefix("messages_")?.strip_suffix(".json")?;
    let above = file.folder().strip_suffix('/')?.strip_suffix(id)?;
    above.strip_suffix("teams/").or_else(|| above.strip_suffix("users/"))
}

/// Calls `visit` on each entry of a list, if the export has it. One that cannot be read costs only names.
fn each_in(path: &str, job: &mut Job<'_>, mut visit: impl FnMut(Loose<'_>)) {
    let Some(file) = job.tree.get(path) else { return };
    let mut is_whole = true;
    let outcome = file.text().map(|text| {
        json::each_listed(text, &["value"], &mut |element, _| {
            is_whole &= Parsed::of(element).map(|entry| visit(entry.fields())).is_ok();
            Ok(())
        })
    });
    if !is_whole || !matches!(outcome, Ok(Ok(()))) {
        job.notice(format!("{path} cannot be read in full, so some names or members are unknown"));
    }
}

impl Directory {
    pub fn load_around(&mut self, file: &File, job: &mut Job<'_>) -> Result<(), Stopped> {
        let Some(root) = root_of(file).filter(|root| self.roots.insert((*root).to_owned())) else { return Ok(()) };
        let mut people = Vec::new();
        each_in(&format!("{root}users/usersList.json"), job, |user| people.extend(person(user, "Id")));
        for person in people {
            job.person(Channel::Teams, person.clone())?;
            self.people.insert(person.key.clone(), person);
        }

        let mut teams = HashMap::new();
        for list in ["teamsSettings.json", "teamsList.json"] {
            each_in(&format!("{root}teams/{list}"), job, |team| {
                let visibility =
                    match team.get("Privacy").or(team.get("Visibility")).text().to_ascii_lowercase().as_str() {
                        "public" => Visibility::Open,
                        "" => Visibility::Unstated,
                        _ => Visibility::Private,
                    };
                let name = team.get("Name").or(team.get("DisplayName")).text().to_owned();
                teams.extend(team.get("GroupsId").or(team.get("Id")).id().map(|id| (id, Team { name, visibility })));
            });
        }
        let tree = job.tree;
        for list in tree.under(&format!("{root}teams/")) {
            if let Some(id) = list.name().strip_prefix("channels_").and_then(|rest| rest.strip_suffix(".json")) {
                self.load_channels(list, id, teams.get(id), job);
            }
        }
        Ok(())
    }

    fn load_channels(&mut self, list: &File, team_id: &str, team: Option<&Team>, job: &mut Job<'_>) {
        let (mut members, path) = (Vec::new(), format!("{}teamMembers_{team_id}.json", list.folder()));
        let is_listed = job.tree.get(&path).is_some();
        each_in(&path, job, |member| {
            members
                .extend(person(member, "UserId").map(|member| self.people.get(&member.key).cloned().unwrap_or(member)));
        });
        each_in(list.path(), job, |channel| {
            let Some(key) = channel.get("Id").id() else { return };
            // A private or shared channel has members of its own, whom the export does not list.
            let is_standard = channel.get("MembershipType").text().eq_ignore_ascii_case("standard");
            let visibility = if is_standard {
                team.map_or(Visibility::Unstated, |team| team.visibility)
            } else {
                Visibility::Private
            };
            if is_standard && is_listed {
                self.members.insert(key.clone(), members.clone());
            }
            // Every team has a channel called General.
            let own_name = channel.get("DisplayName").text();
            let name = team.map_or_else(|| own_name.to_owned(), |team| format!("{}/{own_name}", team.name));
            let topic = channel.get("Description").text().into();
            self.conversations.insert(
                key.clone(),
                Conversation { key, name, visibility: visibility.into(), topic, ..Conversation::default() },
            );
        });
    }

    /// `name` serves a conversation that no list names.
    pub fn conversation(&mut self, id: &str, name: Option<&str>) -> Conversation {
        let unlisted = || Conversation { name: name.unwrap_or(id).to_owned(), ..graph::conversation(id) };
        self.conversations.entry(id.to_owned()).or_insert_with(unlisted).clone()
    }

    /// Completes a record's author from the lists, and learns from the record what no list says.
    pub fn note(&mut self, record: &mut Record, message: Loose<'_>) {
        self.as_of = self.as_of.max(record.sent_at());
        if let Some(author) = &mut record.author
            && let Some(listed) = self.people.get(&author.key)
        {
            author.clone_from(listed);
        }
        let mut titles = Vec::new();
        message.get("eventDetail").gather(&["chatDisplayName"], &mut titles);
        if let (Some(title), Some(conversation)) = (titles.first(), &record.conversation) {
            let known = self.titles.entry(conversation.key.clone()).or_default();
            *known = std::mem::take(known).max((record.sent_at(), (*title).to_owned()));
        }
    }

    /// Hands over the conversations, once the export's time is known.
    pub fn finish(mut self, job: &mut Job<'_>) -> Result<(), Stopped> {
        for (key, mut conversation) in self.conversations {
            if self.members.contains_key(&key) {
                conversation.set_listing(Listing::Whole);
            }
            conversation.members = self.members.remove(&key).unwrap_or_else(|| pair_in(&key));
            let names: Option<Vec<_>> =
                pair_in(&key).iter().map(|one| Some(self.people.get(&one.key)?.name.as_str())).collect();
            match (self.titles.remove(&key), names) {
                _ if conversation.name != key => {}
                (Some((_, title)), _) => conversation.name = title,
                (None, Some(names)) if !names.is_empty() => conversation.name = names.join(", "),
                _ => {}
            }
            // An id that stands in for a name must not outrank a real one.
            conversation.as_of = if conversation.name == key { 0 } else { self.as_of };
            job.conversation(Channel::Teams, conversation)?;
        }
        Ok(())
    }
}

/// The two people in `19:<one>_<other>@unq.gbl.spaces`.
fn pair_in(id: &str) -> Vec<Person> {
    let pair = id.strip_prefix("19:").and_then(|rest| rest.strip_suffix("@unq.gbl.spaces")?.split_once('_'));
    pair.into_iter().flat_map(<[&str; 2]>::from).map(|key| Person { key: key.into(), ..Person::default() }).collect()
}

fn person(entry: Loose<'_>, id_key: &str) -> Option<Person> {
    // A sign-in name looks like an address, but need not be one.
    let address = entry.get("Mail").text().to_lowercase();
    let name = entry.get("DisplayName").or(entry.get("Name")).text().into();
    let mut kinds = entry.get("Roles").list().chain([entry.get("UserType")]);
    let affiliation = if *entry.get("AccountEnabled").0 == false {
        Affiliation::Deactivated
    } else if kinds.any(|kind| kind.text().eq_ignore_ascii_case("guest")) {
        Affiliation::Guest
    } else {
        Affiliation::Unstated
    };
    Some(Person {
        affiliation: affiliation.into(),
        key: entry.get(id_key).id()?,
        name,
        address_verified: !address.is_empty(),
        address,
        ..Person::default()
    })
}
