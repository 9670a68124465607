//! Agents' notes and outcomes.

mod asking;
mod forgetting;
mod privacy;

use serde_json::{Value, json};

use crate::{
    server::running::{Server, each},
    support::{Annals, Ran, said, text},
};

fn archive() -> Annals {
    Annals::with(&[
        said("1", "ops", "Ada", 1, "the runner hangs on deploy"),
        said("2", "board", "Bo", 2, "budget cuts"),
    ])
}

struct Agent<'a> {
    annals: &'a Annals,
    token: String,
}

impl<'a> Agent<'a> {
    fn new(annals: &'a Annals, name: &str, scope: &[&str]) -> Self {
        Self {
            annals,
            token: text(&annals.one(&[&["token", "create", name, "--role", "agent"], scope].concat())["token"]),
        }
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        self.annals
            .command(&[&["--json"], arguments].concat())
            .env("ANNALS_TOKEN", &self.token)
            .output()
            .unwrap()
            .into()
    }

    fn one(&self, arguments: &[&str]) -> Value {
        self.run(arguments).exits(0).object()
    }

    fn remember(&self, note: &str, flags: &[&str]) -> String {
        let remembered = self.one(&[&["remember", note], flags].concat());
        assert_eq!(remembered["result"], "added");
        text(&remembered["id"])
    }

    fn notes(&self) -> Vec<String> {
        self.run(&["notes"]).exits(0).objects().iter().map(|note| text(&note["text"])).collect()
    }

    /// Everything that it can learn from the memory.
    fn knowledge(&self, topic: &str) -> String {
        let commands = [&["notes", "--superseded"][..], &["notes", "--outcomes"], &["notes", "--counts"]];
        let mut recommended = self.one(&["recommend", topic]);
        for result in recommended["results"].as_array_mut().unwrap() {
            // These move with the clock.
            (result["score"], result["activation"]) = (Value::Null, Value::Null);
        }
        commands.map(|command| self.run(command).exits(0).stdout).concat() + &recommended.to_string()
    }
}

#[test]
fn what_one_agent_learns_guides_another_with_the_evidence() {
    let annals = archive();
    let (ada, bo, source) = (Agent::new(&annals, "ada", &[]), Agent::new(&annals, "bo", &[]), annals.id("1"));
    let good = ada
        .remember("Restart the runner", &["--shared", "--type", "Fix", "--tag", "#Deploy,ci", "--rests-on", &source]);
    let bad = ada.remember("Clear the cache", &["--shared", "--tag", "deploy"]);
    ada.one(&["record-outcome", "cleared it, still stuck", "--failed", "--note", &bad, "--shared"]);
    for _ in 0..2 {
        ada.one(&["record-outcome", "restarted", "--succeeded", "--note", &good, "--shared", "--attempt", "run 7"]);
    }
    ada.one(&["record-outcome", "waited out the deploy", "--failed", "--shared"]);

    let recommended = bo.one(&["recommend", "deploying"]);
    let [first, second] = &recommended["results"].as_array().unwrap()[..] else { panic!("{recommended}") };
    let note = &first["note"];
    assert_eq!([&note["id"], &note["author"], &note["type"]], [&good, "ada", "fix"]);
    assert_eq!([&note["tags"], &note["rests_on"]], [&json!(["ci", "deploy"]), &json!([source])]);
    assert_eq!([&first["successes"], &second["failures"]], [1, 1]);
    assert_eq!(each(&second["failed"], "text"), ["cleared it, still stuck"]);
    assert_eq!(each(&recommended["also_failed"], "text"), ["waited out the deploy"]);
    let counts = bo.one(&["notes", "--counts"]);
    assert_eq!(counts["tags"][1], json!({"name": "deploy", "notes": 2, "successes": 1, "failures": 1}));
    assert_eq!(counts["types"][1], json!({"name": "fix", "notes": 1, "successes": 1, "failures": 0}));

    let before = bo.knowledge("deploy");
    annals.assert_sound();
    std::fs::remove_dir_all(annals.alone().data.join("views")).unwrap();
    assert_eq!(bo.knowledge("deploy"), before);

    let mut edit = said("1", "ops", "Ada", 1, "it was the network");
    edit["edited_at"] = json!("2026-03-09T00:00:00Z");
    annals.one(&["import", &annals.lines("edit.jsonl", &[edit])]);
    assert_eq!(bo.one(&["recommend", "runner"])["results"][0]["note"]["edited_since"], json!([source]));
}

#[test]
fn a_repeat_adds_nothing_and_a_successor_replaces_a_note_while_it_lives() {
    let annals = archive();
    let (ada, bo) = (Agent::new(&annals, "ada", &[]), Agent::new(&annals, "bo", &[]));
    let old = ada.remember("Use port 80", &["--shared"]);
    let events = annals.one(&["status"])["events"].clone();
    assert_eq!(bo.one(&["remember", " use  PORT 80\r\n", "--shared"]), json!({"result": "duplicate", "id": old}));
    assert_eq!(annals.one(&["status"])["events"], events);

    let new = bo.remember("Use port 443", &["--shared", "--supersedes", &old]);
    assert_eq!(ada.one(&["remember", "Use port 443", "--shared"])["id"], new);
    assert_eq!(ada.notes(), ["Use port 443"]);
    annals.one(&["forget", &new, "--reason", "wrong"]);
    assert_eq!(ada.notes(), ["Use port 80"]);
    assert_eq!(ada.run(&["remember", "Use port 443", "--shared"]).exits(5).object()["result"], "suppressed");
}

#[test]
fn what_cannot_be_a_note_is_refused_and_nothing_is_stored() {
    let annals = archive();
    let ada = Agent::new(&annals, "ada", &[]);
    let (note, message) = (ada.remember("first", &[]), annals.id("1"));
    ada.run(&["remember", " "]).fails(2, "1 to 16,384 bytes");
    ada.run(&["remember", &"x".repeat(16_385)]).fails(2, "1 to 16,384 bytes");
    ada.run(&["remember", "second", "--tag", "#!"]).fails(2, "a letter or digit");
    ada.run(&["remember", "second", "--rests-on", &note]).fails(2, "never on another note");
    ada.run(&["remember", "second", "--supersedes", &message]).fails(2, "there is no note");
    ada.run(&["record-outcome", "tried", "--failed", "--note", &message]).fails(2, "there is no note");
    ada.run(&["record-outcome", "tried"]).fails(2, "--succeeded");
    let token = text(&annals.one(&["token", "create", "viewer", "--role", "reader"])["token"]);
    Agent { annals: &annals, token }.run(&["remember", "second"]).fails(5, "may not");
    assert_eq!(annals.one(&["status"])["notes"]["live"], 1);
}

#[test]
fn many_agents_write_at_once() {
    let annals = archive();
    let agents = ["a", "b", "c", "d", "e", "f"].map(|name| Agent::new(&annals, name, &[]));
    let server = Server::start(&annals);
    std::thread::scope(|scope| {
        for (number, agent) in agents.iter().enumerate() {
            let caller = server.caller(&agent.token);
            scope.spawn(move || {
                for round in 0..10 {
                    let note =
                        caller.operate("remember", json!({"text": format!("lesson {round}"), "shared": true})).ok();
                    let outcome =
                        json!({"action": "tried", "succeeded": number % 2 == 0, "notes": [note["id"]], "shared": true});
                    caller.operate("record_outcome", outcome).ok();
                }
            });
        }
    });
    let counts = agents[0].one(&["notes", "--counts"]);
    assert_eq!(counts["types"], json!([{"name": "note", "notes": 10, "successes": 30, "failures": 30}]));
    annals.assert_sound();
}

#[test]
fn fading_lowers_the_rank_of_chosen_notes_and_hides_nothing() {
    let annals = archive();
    let ada = Agent::new(&annals, "ada", &[]);
    ada.remember("queue lesson", &["--type", "lesson", "--tag", "on-call"]);
    ada.remember("queue status", &["--type", "status", "--tag", "on-call"]);
    let ranking = || {
        let results = ada.one(&["recommend", "queue"])["results"].take();
        Vec::from_iter(results.as_array().unwrap().iter().map(|it| (text(&it["note"]["type"]), it["fade"] != 1.0)))
    };
    assert_eq!(ranking(), [("status".into(), false), ("lesson".into(), false)]);
    let rule = "[[rule]]\nname = 'stale'\ntypes = ['Status']\ntags = ['On call']\nfade_after = '1 second'\n";
    annals.one(&["policy", "set", &annals.file("policy.toml", rule)]);
    crate::server::running::until("it fades", || ranking() == [("lesson".into(), false), ("status".into(), true)]);
    assert_eq!(annals.one(&["retention", "plan"])["tombstone"], 0);
    let deleting = annals.file("bad.toml", format!("{rule}delete_after = '1 day'\n"));
    annals.json(&["policy", "check", &deleting]).fails(2, "only what fades");
}

#[test]
fn fading_lowers_a_messages_score_along_its_curve() {
    let sent = |id: &str, room: &str, days_ago: i64| {
        let at = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24 * days_ago);
        json!({"id": id, "conversation": room, "author": id, "sent_at": at, "text": "queue backlog"})
    };
    let annals = Annals::with(&[sent("kept", "ops", 90), sent("old", "alerts", 40), sent("new", "alerts", 5)]);
    let score = |id: &str| {
        annals.all(&["search", "queue"]).iter().find(|hit| hit["origin_id"] == id).unwrap()["score"].as_f64().unwrap()
    };
    let before = ["kept", "old", "new"].map(|id| (id, score(id)));
    let rule = "[[rule]]\nname = 'noise'\nconversations = ['alerts']\nfade_after = '10 days'\n";
    annals.one(&["policy", "set", &annals.file("policy.toml", rule)]);
    assert_eq!(before.map(|(id, was)| (100.0 * score(id) / was).round()), [100.0, 25.0, 100.0]);
}

#[test]
fn an_agents_newer_note_on_a_subject_comes_first_until_the_older_does_better() {
    let annals = archive();
    let (ada, bo) = (Agent::new(&annals, "ada", &[]), Agent::new(&annals, "bo", &[]));
    let older = ada.remember("The deploy window is Tuesday", &["--shared"]);
    let succeed = |attempt| ada.one(&["record-outcome", "went", "--succeeded", "--note", &older, "--attempt", attempt]);
    succeed("1");
    let newer = ada.remember("Since the audit, the deploy window has moved to Thursday afternoon", &["--shared"]);
    let unrelated = ada.remember("Logs of each deploy are kept in the cold bucket for a year", &["--shared"]);
    let others =
        bo.remember("I heard from someone in sales that the deploy window may be Monday or later", &["--shared"]);
    let order = |topic| {
        let recommended = ada.one(&["recommend", topic]);
        Vec::from_iter(recommended["results"].as_array().unwrap().iter().map(|it| text(&it["note"]["id"])))
    };
    assert_eq!(order("deploy window"), [&*newer, &*older, &*others, &*unrelated]);
    assert_eq!(order("deploy")[..2], [&*newer, &*older]);
    succeed("2");
    assert_eq!(order("deploy window")[..2], [&*older, &*newer]);
}
