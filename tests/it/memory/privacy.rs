use annals_ops::operations::{ALL, imports::Batch};
use annals_proto::{Channel, Item};
use serde_json::{Value, json};

use super::{Agent, archive};
use crate::{
    server::running::{Caller, Server, each, token},
    support::text,
};

/// The answer to every read that an agent has, asked about `id` and the planted words. Any new read is met too.
fn every_read(caller: &Caller, id: &str) -> Vec<(&'static str, u16, String)> {
    let values = json!({
        "query": "plantq runner", "question": "plantq runner?", "topic": "plantq runner", "id": id, "ids": [id],
        "limit": 10, "budget_tokens": 500, "page": "index.md",
    });
    let selections = [json!({}), json!({"matching": "plantq"}), json!({"people": ["hermit"]}), json!({"ids": [id]})];
    let mut answers = Vec::new();
    for operation in ALL.iter().filter(|it| it.right.is_for_reading() && it.may_cross_a_network()) {
        let schema = (operation.request)().json;
        let takes = |field: &str| !schema["properties"][field].is_null();
        let fields = values.as_object().unwrap().iter().filter(|(field, _)| takes(field));
        let mut request: Value = fields.map(|(field, value)| (field.clone(), value.clone())).collect();
        for selection in &selections[..if takes("selection") { selections.len() } else { 1 }] {
            if takes("selection") {
                request["selection"] = selection.clone();
            }
            let reply = caller.operate(operation.name, request.clone());
            let mut answer: Value = serde_json::from_str(&reply.text).unwrap();
            // It is the log's length, which every write moves.
            answer.as_object_mut().and_then(|answer| answer.remove("cursor"));
            answers.push((operation.name, reply.status, without_scores(answer).to_string()));
        }
    }
    answers
}

/// Recency moves their last digits with the clock.
fn without_scores(value: Value) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => json!(format!("{:.2}", number.as_f64().unwrap())),
        Value::Array(values) => values.into_iter().map(without_scores).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, value)| (name, without_scores(value))).collect(),
        other => other,
    }
}

#[test]
fn private_notes_change_nothing_that_another_agent_can_read() {
    let annals = archive();
    let (hermit, other) = (Agent::new(&annals, "hermit", &[]), Agent::new(&annals, "other", &[]));
    let shared = other.remember("Restart the runner", &["--shared", "--tag", "deploy"]);
    annals.one(&["compile"]);
    let server = Server::start(&annals);
    // The first note comes after its author's profile.
    let next = format!("m{}", annals.one(&["status"])["events"].as_u64().unwrap() + 1);
    let caller = server.caller(&other.token);
    let (before, wiki) = (every_read(&caller, &next), annals.files("wiki"));
    for name in ["search", "list_messages", "list_changes", "list_people", "ask", "recommend", "count_outcomes"] {
        assert!(before.iter().any(|(read, status, _)| (*read, *status) == (name, 200)), "{name}");
    }

    let flags = ["--tag", "deploy,plantq", "--rests-on", &annals.id("1"), "--supersedes", &shared];
    let note = hermit.remember("plantq runner", &flags);
    assert_eq!(note, next);
    hermit.one(&["record-outcome", "plantq runner", "--failed", "--note", &note, "--shared"]);
    hermit.one(&["record-outcome", "plantq runner", "--failed", "--note", &shared]);
    assert_eq!(hermit.notes(), ["plantq runner"]);
    for step in ["compile", "replay", "forget", "purge"] {
        let arguments = if ["forget", "purge"].contains(&step) { &[step, &note, "--reason", "r"][..] } else { &[step] };
        annals.one(arguments);
        for (now, before) in every_read(&caller, &next).into_iter().zip(&before) {
            assert_eq!(&now, before, "after {step}");
        }
        if step == "replay" {
            assert!(annals.files("wiki") == wiki);
            other.run(&["remember", "mine", "--supersedes", &note]).fails(2, "there is no note");
            other.run(&["record-outcome", "x", "--failed", "--note", &note]).fails(2, "there is no note");
        }
    }
    other.remember("plantq runner", &[]);
}

#[test]
fn the_owner_reads_a_private_note_only_on_the_record() {
    let annals = archive();
    let note = Agent::new(&annals, "deployer", &[]).remember("plantq", &[]);
    assert!(annals.all(&["notes"]).is_empty() && annals.all(&["list", "--source", "agent"]).is_empty());
    assert_eq!(annals.one(&["show", &note])["text"], Value::Null);
    assert_eq!(annals.texts(&["list", "--matching", "plantq", "--include-hidden", "--reason", "review"]), ["plantq"]);
    assert_eq!(annals.all(&["audit", "list"]).pop().unwrap()["targets"], json!([note]));
}

#[test]
fn a_shared_note_reaches_only_those_who_may_read_where_it_came_from() {
    let annals = archive();
    let wide = Agent::new(&annals, "wide", &[]);
    let [narrow, twin] = ["narrow", "twin"].map(|name| Agent::new(&annals, name, &["--conversation", "ops"]));
    wide.remember("from ops", &["--shared", "--rests-on", &annals.id("1")]);
    wide.remember("from both", &["--shared", "--rests-on", &annals.id("1"), "--rests-on", &annals.id("2")]);
    wide.remember("from anywhere", &["--shared"]);
    twin.remember("from a twin", &["--shared"]);
    assert_eq!(narrow.notes(), ["from ops", "from a twin"]);
    assert_eq!(wide.notes().len(), 4);
    narrow.run(&["remember", "a guess", "--rests-on", &annals.id("2")]).fails(2, "there is no message");
    narrow.remember("from anywhere", &["--shared"]);
}

#[test]
fn no_import_can_pass_for_an_agent() {
    let annals = archive();
    let server = Server::start(&annals);
    let caller = server.caller(&token(&annals, "ingest", &[]));
    let import = caller.operate("start_import", json!({"source": "agent", "label": ""})).ok();
    let batch = Batch::from(vec![Item { posted: false, channel: Channel::Agent.into(), subject: None }]);
    for import in [import, Value::Null] {
        caller.operate("ingest", json!({"import": import, "batch": batch})).fails(400, "only `remember`");
    }
}

#[test]
fn an_agent_learns_over_mcp_and_a_reader_is_offered_no_tool_that_writes() {
    let annals = archive();
    let (agent, reader) = (token(&annals, "agent", &[]), token(&annals, "reader", &[]));
    let server = Server::start(&annals);
    let ask = |token: &str, method: &str, params: Value| {
        let request = server.caller(token).request(reqwest::Method::POST, "/mcp");
        let request = request.header("Accept", "application/json, text/event-stream");
        let reply =
            request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).send().unwrap();
        reply.json::<Value>().unwrap()["result"].take()
    };
    let call = |token: &str, name: &str, arguments: Value| {
        ask(token, "tools/call", json!({"name": name, "arguments": arguments}))
    };
    let note = call(&agent, "remember", json!({"text": "Restart the runner", "tags": ["deploy"], "shared": true}));
    let note = text(&note["structuredContent"]["id"]);
    call(&agent, "record_outcome", json!({"action": "restarted", "succeeded": true, "notes": [note], "shared": true}));
    let best = &call(&reader, "recommend", json!({"topic": "deploy"}))["structuredContent"]["results"][0];
    assert_eq!([&best["note"]["id"], &best["successes"]], [&json!(note), &json!(1)]);
    assert_eq!(each(&call(&reader, "list_notes", json!({}))["structuredContent"]["results"], "id"), [note]);
    assert_eq!(call(&reader, "remember", json!({"text": "mine"}))["isError"], true);
    assert!(!each(&ask(&reader, "tools/list", json!({}))["tools"], "name").contains(&"remember".into()));
}
