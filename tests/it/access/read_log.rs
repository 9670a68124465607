use std::{collections::BTreeSet, sync::Arc};

use annals_archive::testing::{Fixture, import, record};
use annals_disk::Failure;
use annals_ops::{
    Actor, Code, Context, Credential, Engine, Host, Settings,
    operations::{searching::Search, tokens::CreateToken},
};
use serde_json::{json, value::RawValue};

use super::*;
use crate::{
    scanner::scan_sealed,
    server::{
        console::{Browser, status},
        running::{Server, token},
    },
    support::text,
};

fn reads(annals: &Annals) -> Vec<Value> {
    annals.all(&["audit", "list", "--action", "read", "--action", "compliance_read"])
}

/// A request of each operation that reads, which reaches the message `id` if it can.
pub fn requests(id: &str, query: &str) -> Vec<(&'static str, Value)> {
    let (search, selection) = (json!({"query": query, "limit": 100}), json!({"selection": {"matching": query}}));
    let mut requests = vec![
        ("search", search.clone()),
        ("search_with_total", search.clone()),
        ("search_pages", search),
        ("count", json!({"terms": [query]})),
        ("select", selection.clone()),
        ("list_messages", selection),
        ("read", json!({"ids": [id]})),
        ("show", json!({"id": id})),
        ("read_attachment", json!({"id": id, "index": 0})),
        ("read_thread", json!({"id": id})),
        ("ask", json!({"question": query})),
        ("pack_context", json!({"query": query, "budget_tokens": 5000})),
        ("evaluate", json!({"questions": [{"question": query, "evidence": [id]}]})),
        ("recommend", json!({"topic": query})),
        ("read_page", json!({"page": "index"})),
    ];
    let plain = "list_changes list_conversations list_people count_activity list_notes count_outcomes list_corrections \
        list_findings list_pages list_wikis";
    requests.extend(plain.split(' ').map(|name| (name, json!({}))));
    let reading =
        annals_node::operations::all().filter(|it| it.right.is_for_reading() && it.name != "propose_correction");
    assert_eq!(BTreeSet::from_iter(reading.map(|it| it.name)), requests.iter().map(|it| it.0).collect());
    requests
}

#[test]
fn every_read_beyond_ones_own_view_is_one_entry_and_no_other_read_is() {
    let annals = organisation();
    let (schema, direct) = ("name = \"main\"\n[scope]\nprivate = true\ndirect = true\n", id_of(&annals, "direct"));
    annals.one(&["wiki", "set", &annals.file("wiki.toml", schema)]);
    annals.one(&["compile"]);
    annals.one(&["correct", &direct, "It was the other budget."]);
    let server = Server::start(&annals);
    let [wide, officer, open, bo] = [
        token(&annals, "reader", &["--everything"]),
        token(&annals, "compliance", &["--member", "Uada"]),
        token(&annals, "reader", &[]),
        token(&annals, "reader", &["--member", "Ubo"]),
    ]
    .map(|it| server.caller(&it));
    let auditor = server.caller(&token(&annals, "auditor", &[]));
    let latest = || auditor.operate("list_latest_audit", json!({})).ok().as_array().unwrap().clone();
    for (name, request) in requests(&direct, "direct") {
        for (caller, is_beyond) in [(&wide, true), (&officer, true), (&open, false), (&bo, false)] {
            let before = latest()[0]["position"].as_u64();
            let reply = caller.operate(name, request.clone());
            let entries = Vec::from_iter(latest().into_iter().filter(|entry| entry["position"].as_u64() > before));
            // It names wikis, and nothing in them. No processor has found anything.
            let shows_nothing = ["list_wikis", "list_findings"].contains(&name);
            assert_eq!(entries.len(), usize::from(is_beyond && !shows_nothing), "{name}: {}", reply.text);
            for entry in entries {
                assert!(entry["action"] == "read" && !entry.to_string().contains("direct"), "{entry}");
                let is_named = entry["targets"].as_array().unwrap().contains(&json!(direct));
                assert!(is_named || !(reply.text.contains("budget direct") || name == "select"), "{name}");
            }
        }
    }
}

#[test]
fn an_officer_reads_their_own_and_what_is_open_unrecorded() {
    let annals = organisation();
    let officer = token(&annals, "compliance", &["--member", "Uada"]);
    let run = |line: &str| run_as(&annals, &officer, &Vec::from_iter(line.split(' '))).exits(0);
    for line in ["search budget --conversation general", "search budget in:board", "list --conversation board"] {
        run(line);
    }
    run(&format!("show {}", id_of(&annals, "general")));
    annals.all(&["search", "budget"]);
    assert_eq!(reads(&annals), [json!(null); 0]);

    // The mail is hers, but not the knowledge of who else got it.
    run(&format!("show {}", id_of(&annals, "blind")));
    assert_eq!(reads(&annals).len(), 1);
}

#[test]
fn the_words_of_a_search_are_for_officers_and_can_be_purged_and_those_of_a_preview_are_never_kept() {
    let annals = organisation();
    annals.one(&["restrict", "add", "r", "--person", "Ucy", "--reason", "test"]);
    let [officer, auditor] = ["compliance", "auditor"].map(|role| token(&annals, role, &[]));
    for preview in [
        "redact --passage quokkaquokka",
        "purge --matching quokka",
        "restore --matching quokka",
        "forget --where quokka",
    ] {
        let before = reads(&annals).len();
        run_as(&annals, &officer, &Vec::from_iter(preview.split(' ').chain(["--dry-run", "--reason", "test"])));
        assert_eq!(reads(&annals).len(), before + 1, "{preview}");
    }
    assert!(scan_sealed(&annals, "quokka").is_empty());

    run_as(&annals, &officer, &["search", "numbat"]).exits(0);
    let entry = reads(&annals).pop().unwrap();
    assert_eq!(entry["asked"], json!(["numbat"]));
    assert!(!run_as(&annals, &auditor, &["audit", "list"]).exits(0).stdout.contains("numbat"));
    annals.one(&["audit", "bundle", "--out", &annals.path("bundle")]);
    let bundle = crate::support::files_under(annals.path("bundle").as_ref());
    assert!(!bundle.iter().any(|file| String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("numbat")));
    assert!(!scan_sealed(&annals, "numbat").is_empty());
    annals.one(&["audit", "purge-terms", &entry["position"].to_string(), "--reason", "test"]);
    assert!(scan_sealed(&annals, "numbat").is_empty());
    annals.assert_sound();
}

#[test]
fn an_officer_asks_who_has_read_a_message_or_a_persons_mail() {
    let annals = organisation();
    let attached = "Content-Type: text/plain\nContent-Disposition: attachment; filename=pay.txt\n";
    annals.one(&["import", &annals.file("ceo/Inbox.mbox", mail(9, "hr", "ceo", attached, "payslip"))]);
    let (payslip, direct) = (id_of(&annals, "payslip"), id_of(&annals, "direct"));
    let server = Server::start(&annals);
    let browser = Browser::signed_in(&server, &token(&annals, "admin", &[]));
    assert_eq!(status(browser.get(&format!("message/attachment?id={payslip}&index=0"))), 200);
    run_as(&annals, &token(&annals, "compliance", &[]), &["show", &direct]).exits(0);

    let readers = |selector: &[&str]| {
        Vec::from_iter(annals.all(&[&["audit", "readers"], selector].concat()).iter().map(|it| text(&it["actor"])))
    };
    assert_eq!(readers(&["--involving", "ceo@example.com"]), ["token:admin"]);
    assert_eq!(readers(&[]), ["token:compliance", "token:admin"]);
    annals.one(&["purge", &direct, "--reason", "test"]);
    assert_eq!(readers(&[&direct]), ["token:compliance"]);
    assert!(
        browser
            .get(&format!("audit/readers?ids={direct}"))
            .send()
            .unwrap()
            .text()
            .unwrap()
            .contains("compliance (token)")
    );
}

#[test]
fn a_read_that_cannot_be_recorded_is_refused_and_ones_own_go_on() {
    let fixture = Fixture::new(vec![Arc::new(annals_search::TextIndexKind)]);
    let archive = fixture.open();
    let mut closed = record("2", "board", "Bo", 2, "budget board");
    closed.conversation.as_mut().unwrap().set_visibility(annals_proto::Visibility::Private);
    import(&archive, [record("1", "general", "Bo", 1, "budget general"), closed]).unwrap();
    let engine = Engine::new(archive, Settings::default(), Box::new(Alone));
    let request = serde_json::from_value::<CreateToken>(json!({"name": "dana", "role": "compliance"})).unwrap();
    let secret = Context::new(&engine, &Actor::owner("tester")).perform(request).unwrap().token;
    let search = |query: &str| {
        let officer = engine.authenticate(&Credential::Token(secret.clone())).unwrap();
        let search = Search { query: query.into(), limit: 10, ..Search::default() };
        Context::new(&engine, &officer).perform(search).map(|found| found.len()).map_err(|failure| failure.code)
    };
    fixture.disk.set_failure(Some(Failure::FullFrom(fixture.disk.operations())));
    assert_eq!([search("budget"), search("budget in:general")], [Err(Code::DiskFull), Ok(1)]);
    fixture.disk.set_failure(None);
    assert_eq!(search("budget"), Ok(2));
}

struct Alone;

impl Host for Alone {
    fn is_writer(&self) -> bool {
        true
    }

    fn forward(&self, _: &Actor, _: &str, _: &RawValue, _: &[String]) -> annals_ops::Result<Option<Box<RawValue>>> {
        Ok(None)
    }

    fn become_writer(&self) -> annals_ops::Result<()> {
        Ok(())
    }

    fn purge_awaits(&self, _: u64) -> Option<String> {
        None
    }
}
