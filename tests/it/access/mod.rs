//! Who reads what: tokens, members' views, signing in, the directory, and the record of reads.

mod keycloak;
mod members;
mod organisations;
mod read_log;
pub mod scim;
pub mod sign_in;
mod tokens;

use serde_json::{Value, json};

use crate::{
    server::running::Caller,
    support::{Annals, Ran},
};

/// 1 March 2026.
const MARCH: u64 = 1_772_323_200;

fn user(name: &str) -> Value {
    json!({"id": format!("U{name}"), "name": name, "profile": {"email": format!("{name}@example.com")}})
}

#[derive(Clone)]
struct Room {
    /// `channels`, `groups` or `dms`.
    list: &'static str,
    name: String,
    members: Vec<String>,
    /// Each with its author, and its minute of March.
    messages: Vec<(String, u64, String)>,
}

fn room(list: &'static str, name: &str, members: &str, said: &[(&str, u64, &str)]) -> Room {
    let messages = said.iter().map(|&(author, minute, text)| (author.into(), minute, text.into())).collect();
    Room { list, name: name.into(), members: members.split_whitespace().map(Into::into).collect(), messages }
}

/// Writes a Slack export, and gives its folder.
fn slack(annals: &Annals, folder: &str, users: &[Value], rooms: &[Room]) -> String {
    annals.file(&format!("{folder}/users.json"), json!(users).to_string());
    for list in ["channels", "groups", "dms"] {
        let listed = rooms.iter().filter(|room| room.list == list).map(|room| {
            let members = Vec::from_iter(room.members.iter().map(|name| format!("U{name}")));
            json!({"id": format!("C{}", room.name), "name": room.name, "members": members, "is_archived": false})
        });
        annals.file(&format!("{folder}/{list}.json"), json!(Vec::from_iter(listed)).to_string());
    }
    for room in rooms.iter().filter(|room| !room.messages.is_empty()) {
        let message = |(author, minute, text): &(String, u64, String)| json!({"type": "message", "user": format!("U{author}"), "ts": format!("{}.000100", MARCH + 60 * minute), "text": text});
        let name = if room.list == "dms" { format!("C{}", room.name) } else { room.name.clone() };
        annals.file(
            &format!("{folder}/{name}/2026-03-01.json"),
            json!(Vec::from_iter(room.messages.iter().map(message))).to_string(),
        );
    }
    annals.path(folder)
}

/// One entry of an mbox, between people at example.com.
fn mail(id: u64, from: &str, to: &str, more_headers: &str, text: &str) -> String {
    format!(
        "From {from}@example.com Sun Mar  1 10:00:00 2026\nFrom: {from}@example.com\nTo: {to}@example.com\n{more_headers}\
         Message-ID: <{id}@example.com>\nDate: Sun, 1 Mar 2026 10:{id:02}:00 +0000\n\n{text}\n\n"
    )
}

fn staff() -> Vec<Value> {
    let mut staff = Vec::from(["ada", "bo", "cy", "gus"].map(user));
    staff[3]["is_restricted"] = true.into();
    staff
}

fn rooms() -> Vec<Room> {
    vec![
        room("channels", "general", "bo", &[("bo", 1, "budget general")]),
        room("channels", "vendors", "bo gus", &[("gus", 2, "budget vendors")]),
        room("groups", "board", "ada bo", &[("bo", 3, "budget board")]),
        room("dms", "bo-cy", "bo cy", &[("cy", 4, "budget direct")]),
    ]
}

/// Ada, Bo and Cy, and Gus, who is a guest. Each message is "budget" and one word that tells it apart.
pub fn organisation() -> Annals {
    let annals = Annals::new();
    annals.one(&["import", &slack(&annals, "slack", &staff(), &rooms())]);
    let journal = [
        mail(1, "bo", "ada", "Bcc: cy@example.com\n", "budget blind"),
        mail(2, "cy", "bo", "", "budget others"),
        mail(3, "ada", "bo", "", "budget sent"),
    ];
    annals.one(&["import", &annals.file("journal.mbox", journal.concat()), "--name", "journal"]);
    annals
}

const OPEN: &str = "general vendors";
const ADAS: &str = "blind board general sent vendors";
pub const ALL: &str = "blind board direct general others sent vendors";

/// The words that tell apart what a search finds, in the order of the alphabet.
fn sees(caller: &Caller) -> String {
    let mut words = Vec::from_iter(caller.search("budget&limit=100").iter().map(|text| text.trim()[7..].to_owned()));
    words.sort();
    words.join(" ")
}

fn id_of(annals: &Annals, word: &str) -> String {
    crate::support::text(&annals.all(&["list", "--matching", word])[0]["id"])
}

fn run_as(annals: &Annals, token: &str, arguments: &[&str]) -> Ran {
    annals.command(&[&["--json", "--yes"], arguments].concat()).env("ANNALS_TOKEN", token).output().unwrap().into()
}
