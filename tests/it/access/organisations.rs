//! In random organisations, a member's archive is indistinguishable from one that held only their view.

use std::collections::{BTreeSet, HashMap};

use annals_node::Session;
use annals_ops::{Context, Credential};
use fastrand::Rng;
use serde_json::json;

use super::{read_log::requests, *};
use crate::{
    server::running::{hold, token},
    support::text,
};

const PEOPLE: [&str; 5] = ["ada", "bo", "cy", "dee", "eve"];
const WORDS: [&str; 8] = ["budget", "turbine", "lease", "audit", "harbour", "invoice", "pilot", "launch"];

#[derive(Clone)]
struct Mail {
    id: u64,
    /// Its sender, its recipient, and who got a blind copy.
    people: [&'static str; 2],
    blind: Option<&'static str>,
    text: String,
}

#[derive(Clone)]
struct Organisation {
    guests: BTreeSet<&'static str>,
    /// Slack has no address for these. Of those, an officer links these to their mail.
    unverified: BTreeSet<&'static str>,
    linked: BTreeSet<&'static str>,
    /// Each export in turn.
    exports: Vec<Vec<Room>>,
    journal: Vec<Mail>,
}

impl Organisation {
    fn random(random: &mut Rng) -> Self {
        let some =
            |random: &mut Rng, odds: u8| BTreeSet::from_iter(PEOPLE.into_iter().filter(|_| random.u8(..odds) == 0));
        let words =
            |random: &mut Rng| Vec::from_iter((0..random.usize(1..7)).map(|_| random.choice(WORDS).unwrap())).join(" ");
        let (mut exports, mut minute) = (Vec::<Vec<Room>>::new(), 0);
        for _ in 0..3 {
            let rooms =
                ["channels", "channels", "groups", "groups", "groups"].into_iter().enumerate().map(|(index, list)| {
                    let mut room = room(list, &format!("room{index}"), &Vec::from_iter(some(random, 2)).join(" "), &[]);
                    for _ in 0..random.usize(usize::from(index == 0)..4) {
                        minute += 1;
                        room.messages.push((random.choice(PEOPLE).unwrap().into(), minute, words(random)));
                    }
                    room
                });
            exports.push(rooms.collect());
        }
        // Each has written once, and so has an address to be linked to.
        let journal = (0..12).map(|id| {
            let (mut others, sender) = (PEOPLE, PEOPLE[id as usize % PEOPLE.len()]);
            random.shuffle(&mut others);
            let others = Vec::from_iter(others.into_iter().filter(|&other| other != sender));
            Mail { id, people: [sender, others[0]], blind: random.bool().then_some(others[1]), text: words(random) }
        });
        let (journal, unverified) = (journal.collect(), some(random, 2));
        Self { guests: some(random, 3), linked: &unverified & &some(random, 2), unverified, exports, journal }
    }

    /// What the sources would show them.
    fn as_seen_by(&self, name: &'static str) -> Self {
        let mut seen = self.clone();
        let is_theirs = |room: &&Room| {
            room.members.iter().any(|it| it == name) || (room.list == "channels" && !self.guests.contains(name))
        };
        let theirs = Vec::from_iter(self.exports.last().unwrap().iter().filter(is_theirs).map(|room| &room.name));
        seen.exports.iter_mut().for_each(|rooms| rooms.retain(|room| theirs.contains(&&room.name)));
        for room in seen.exports.iter_mut().flatten() {
            room.members
                .clone_from(&self.exports.last().unwrap().iter().find(|it| it.name == room.name).unwrap().members);
        }
        let has_mail = !self.unverified.contains(name) || self.linked.contains(name);
        seen.journal.retain(|mail| has_mail && (mail.people.contains(&name) || mail.blind == Some(name)));
        seen.journal
            .iter_mut()
            .for_each(|mail| mail.blind = mail.blind.filter(|&it| it == name || mail.people[0] == name));
        let is_in_mail =
            |name: &&str| seen.journal.iter().any(|mail| mail.people.contains(name) || mail.blind == Some(name));
        seen.linked = self.linked.iter().copied().filter(is_in_mail).collect();
        seen
    }

    fn archive(&self, has_wiki: bool) -> Annals {
        let annals = Annals::new();
        annals.alone().one(&["init"]);
        let users = PEOPLE.map(|name| {
            let profile = if self.unverified.contains(name) { json!({}) } else { user(name)["profile"].take() };
            json!({"id": format!("U{name}"), "name": name, "real_name": name, "profile": profile, "is_restricted": self.guests.contains(name)})
        });
        for (index, rooms) in self.exports.iter().enumerate() {
            // Without a conversation it would be no export.
            let rooms = [&rooms[..], &[room("groups", "unused", "", &[])]].concat();
            annals.json(&["import", &slack(&annals, &format!("export{index}"), &users, &rooms)]).exits(0);
        }
        let mbox = String::from_iter(self.journal.iter().map(|it| {
            let blind = it.blind.map(|name| format!("Bcc: {name}@example.com\n")).unwrap_or_default();
            mail(it.id, it.people[0], it.people[1], &blind, &it.text)
        }));
        if !mbox.is_empty() {
            annals.one(&["import", &annals.file("journal.mbox", mbox), "--name", "journal"]);
        }
        for name in &self.linked {
            annals.one(&["people", "link", &format!("U{name}"), &format!("{name}@example.com"), "--reason", "test"]);
        }
        if has_wiki {
            annals.one(&["compile"]);
        }
        annals
    }
}

struct Held {
    session: Session,
    /// What each id stands for, which is the same in any archive.
    names: HashMap<String, String>,
}

impl Held {
    fn new(annals: &Annals) -> Self {
        let mut held = Self { session: hold(annals), names: HashMap::new() };
        let messages = held.perform(&owner(), "list_messages", &json!({"limit": 1000}))["results"].take();
        let [people, places] =
            ["list_people", "list_conversations"].map(|name| held.perform(&owner(), name, &json!({})));
        for it in [messages, people, places].iter().flat_map(|list| list.as_array().unwrap()) {
            let name = it["origin_id"].as_str().or(it["name"].as_str()).unwrap();
            held.names.insert(text(&it["id"]), format!("<{} {name}>", text(&it["channel"])));
        }
        held
    }

    fn perform(&self, credential: &Credential, name: &str, request: &Value) -> Value {
        let engine = self.session.engine().unwrap();
        let (actor, operation) =
            (engine.authenticate(credential).unwrap(), annals_node::operations::all().find(|it| it.name == name));
        let answer = (operation.unwrap().perform)(&Context::new(engine, &actor), &request.to_string());
        answer
            .map_or_else(|failure| json!({"error": failure.code}), |output| serde_json::from_str(output.get()).unwrap())
    }

    /// The answer of every operation that reads, with names for ids. `target` is the name of a message.
    fn answers(&self, credential: &Credential, target: &str, query: &str) -> Vec<(&'static str, String)> {
        let id = self.names.iter().find(|(_, name)| *name == target).map_or("m999999", |(id, _)| id);
        let answer = |(name, request): (&'static str, Value)| {
            let mut answer = self.perform(credential, name, &request);
            // One is a place in the log, and the other counts the digits of ids.
            answer
                .as_object_mut()
                .into_iter()
                .for_each(|fields| fields.retain(|name, _| name != "cursor" && name != "tokens"));
            let answer = answer.to_string();
            let words = answer.split_inclusive(|letter: char| !letter.is_ascii_alphanumeric()).map(|word| {
                let (id, rest) =
                    word.split_at(word.trim_end_matches(|letter: char| !letter.is_ascii_alphanumeric()).len());
                format!("{}{rest}", self.names.get(id).map_or(id, String::as_str))
            });
            let mut answer = serde_json::from_str(&String::from_iter(words)).unwrap();
            sort_by_name(name, &mut answer);
            (name, answer.to_string())
        };
        requests(id, query).into_iter().map(answer).collect()
    }

    fn scores(&self, credential: &Credential, query: &str) -> Vec<(Value, Value)> {
        let hits = self.perform(credential, "search", &json!({"query": query, "limit": 100}));
        hits.as_array().unwrap().iter().map(|hit| (hit["origin_id"].clone(), hit["score"].clone())).collect()
    }
}

/// People and conversations are listed in the order of their ids, which is the order in which an archive met them.
fn sort_by_name(field: &str, value: &mut Value) {
    match value {
        Value::Object(fields) => fields.iter_mut().for_each(|(field, value)| sort_by_name(field, value)),
        Value::Array(values) => {
            values.iter_mut().for_each(|value| sort_by_name("", value));
            if ["recipients", "members", "list_people", "list_conversations"].contains(&field) {
                values.sort_by_key(Value::to_string);
            }
        }
        _ => {}
    }
}

fn owner() -> Credential {
    Credential::Owner("tester".into())
}

#[test]
fn through_every_operation_a_member_meets_an_archive_that_holds_only_their_view() {
    let seeds = std::env::var("ANNALS_SEEDS").map_or(3, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let random = &mut Rng::with_seed(seed);
        let organisation = Organisation::random(random);
        let annals = organisation.archive(true);
        let member =
            |annals: &Annals, name| Credential::Token(token(annals, "reader", &["--member", &format!("U{name}")]));
        let (credentials, whole) = (PEOPLE.map(|name| member(&annals, name)), Held::new(&annals));
        let messages =
            BTreeSet::from_iter(whole.names.iter().filter(|(id, _)| id.starts_with('m')).map(|(_, name)| name));
        for (name, credential) in PEOPLE.into_iter().zip(&credentials) {
            let seen = organisation.as_seen_by(name);
            // A guest who is not in every open channel cannot read what is made from them all.
            let has_wiki = whole.perform(credential, "list_wikis", &json!({})) != json!([]);
            assert!(has_wiki || organisation.guests.contains(name), "seed {seed}, {name}");
            let annals = seen.archive(has_wiki);
            let (alone, part) = (member(&annals, name), Held::new(&annals));
            for _ in 0..4 {
                let (query, target) = (random.choose_multiple(WORDS, 2).join(" "), random.choice(&messages).unwrap());
                assert_eq!(
                    whole.scores(credential, &query),
                    part.scores(&owner(), &query),
                    "seed {seed}, {name}: {query}"
                );
                for (here, there) in
                    whole.answers(credential, target, &query).into_iter().zip(part.answers(&alone, target, &query))
                {
                    let same = here.1.bytes().zip(there.1.bytes()).take_while(|(one, other)| one == other).count();
                    let [from_here, from_there] =
                        [&here.1, &there.1].map(|text| &text[text.floor_char_boundary(same.saturating_sub(200))..]);
                    let is_expected = here == there || (!has_wiki && here.0 == "list_wikis");
                    assert!(
                        is_expected,
                        "seed {seed}, {name}, {} of {query}:\n{from_here:.500}\n{from_there:.500}",
                        here.0
                    );
                }
            }
        }
    }
}
