use serde_json::json;

use super::*;
use crate::{
    server::running::{Server, token, until},
    support::{said, text},
};

#[test]
fn a_token_reads_what_is_open_unless_it_is_given_more() {
    let annals = organisation();
    let server = Server::start(&annals);
    let reach = |role, scope: &[&str]| sees(&server.caller(&token(&annals, role, scope)));
    assert_eq!([reach("reader", &[]), reach("agent", &[])], [OPEN, OPEN]);
    assert_eq!([reach("reader", &["--everything"]), reach("compliance", &[])], [ALL, ALL]);
    assert_eq!(reach("reader", &["--conversation", "board"]), "board");
    assert_eq!(reach("reader", &["--member", "Ugus", "--conversation", "board"]), "board vendors");
}

#[test]
fn a_scope_that_names_nothing_is_an_error() {
    let annals = organisation();
    for scope in [["--conversation", ""], ["--member", " "], ["--conversation", "nowhere"], ["--member", "nobody"]] {
        annals.run(&[&["token", "create", "t", "--role", "reader"], &scope[..]].concat()).exits(2);
    }
    annals.run(&["token", "create", "t", "--role", "auditor", "--everything"]).fails(2, "cannot have that scope");
    let server = Server::start(&annals);
    let admin = server.caller(&token(&annals, "admin", &[]));
    admin
        .operate("create_token", json!({"name": "t", "role": "reader", "conversations": []}))
        .fails(400, "names nothing");
    assert_eq!(annals.all(&["token", "list"]).len(), 1);
}

#[test]
fn a_name_is_one_tokens_whatever_its_case_and_never_the_owners() {
    let annals = organisation();
    let create = |name| annals.json(&["token", "create", name, "--role", "compliance"]);
    let dana = text(&create("Dana").exits(0).object()["token"]);
    create("dANA").fails(2, "already is a token");
    for name in ["Tester", "OWNER", "token:tester", "user:ada@example.com#4", "#4", "schedule"] {
        create(name).fails(2, "could pass for");
    }
    run_as(&annals, &dana, &["hold", "add", "h", "--conversation", "board", "--reason", "test"]).exits(0);
    for name in ["dana", "token:Dana"] {
        assert_eq!(
            Vec::from_iter(annals.all(&["audit", "list", "--actor", name]).iter().map(|it| text(&it["action"]))),
            ["hold_add"]
        );
    }
}

#[test]
fn a_token_expires_and_shows_its_last_use() {
    let annals = organisation();
    let (lasting, brief) =
        (token(&annals, "reader", &["--expires", "90 days"]), token(&annals, "agent", &["--expires", "1 second"]));
    annals.run(&["token", "create", "t", "--role", "reader", "--expires", "soon"]).fails(2, "not a period");
    let listed = || annals.all(&["token", "list"]).remove(0);
    assert!(listed()["last_used_at"].is_null() && listed()["expires_at"].as_str() > listed()["created_at"].as_str());
    until("it expires", || run_as(&annals, &brief, &["list"]).stderr.contains("has expired"));
    run_as(&annals, &lasting, &["list"]).exits(0);
    assert!(listed()["last_used_at"].is_string());
}

#[test]
fn what_does_not_say_that_it_is_open_is_private() {
    let annals = Annals::new();
    let unstated = |id, conversation| {
        let mut record = said(id, conversation, "Ada", 1, &format!("budget {conversation}"));
        record.as_object_mut().unwrap().remove("private");
        record
    };
    annals.one(&[
        "import",
        &annals.lines("a.jsonl", &[unstated("1", "lines"), said("2", "stated", "Ada", 1, "budget stated")]),
    ]);
    annals.one(&[
        "import",
        &annals.file("b.csv", "id,conversation,author,sent_at,text\n3,rows,Ada,2026-03-01T12:00:00Z,budget rows\n"),
    ]);
    annals.one(&["import", &annals.lines("c.jsonl", &[unstated("4", "flagged")]), "--visibility", "open"]);
    let server = Server::start(&annals);
    server.caller(&token(&annals, "ingest", &[])).add(&[unstated("5", "posted")]);
    assert_eq!(sees(&server.caller(&token(&annals, "reader", &[]))), "flagged stated");
}

#[test]
fn an_ingest_token_opens_nothing_that_is_known_and_adds_nobody_to_it() {
    let annals = organisation();
    let server = Server::start(&annals);
    let (ingest, cy) =
        (server.caller(&token(&annals, "ingest", &[])), server.caller(&token(&annals, "reader", &["--member", "Ucy"])));
    let mut closed = said("1", "payroll", "Eve", 1, "budget payroll");
    closed["private"] = true.into();
    ingest.add(&[closed]);
    let before = (sees(&cy), annals.all(&["conversations"]).iter().map(|it| it["members"].clone()).collect::<Vec<_>>());
    ingest.add(&[said("2", "payroll", "Eve", 2, "now open"), said("3", "payroll", "cy@example.com", 2, "let me in")]);
    assert_eq!((sees(&cy), annals.all(&["conversations"]).iter().map(|it| it["members"].clone()).collect()), before);
    ingest.operate("link_people", json!({"person": "Ucy", "others": ["Ubo"], "reason": "test"})).fails(403, "may not");
}

#[test]
fn two_peoples_inboxes_stay_apart_even_in_one_import() {
    let annals = Annals::new();
    let inbox = |id, name: &str| {
        annals.file(&format!("{name}/Inbox.mbox"), mail(id, "hr", name, "", &format!("budget {name}")))
    };
    annals.all(&["import", &inbox(1, "ada"), &inbox(2, "bo")]);
    annals.one(&["import", &inbox(3, "cy")]);
    let places =
        std::collections::BTreeSet::from_iter(annals.all(&["list"]).iter().map(|it| text(&it["conversation"]["id"])));
    assert_eq!(places.len(), 3);
}
