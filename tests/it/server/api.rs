use serde_json::json;

use super::running::{Server, configured, each, token, until};
use crate::scanner::{is_under, scan_clear};
use crate::support::{Annals, counts, said, text};

#[test]
fn lines_are_stored_once_and_a_bad_one_is_placed() {
    let annals = configured("");
    let server = Server::start(&annals);
    let admin = server.caller(&token(&annals, "admin", &[]));
    let (one, two) = (said("1", "ops", "Ada", 1, "deploy is done"), said("2", "ops", "Bo", 2, "café & déploiement"));
    let body =
        [format!("\u{feff}{one}\r\n\r\n{{\"id\": 3}}\n").as_bytes(), b"\xff\n", two.to_string().as_bytes()].concat();
    let added = admin.post("/api/v1/messages", body.clone()).ok();
    assert_eq!(counts(&added), [2, 0, 0, 0, 2]);
    assert_eq!([&added["rejections"][0]["line"], &added["rejections"][1]["line"]], [3, 4]);
    assert_eq!(counts(&admin.post("/api/v1/messages", body).ok()), [0, 0, 2, 0, 2]);
    admin.post("/api/v1/messages", "[1, 2]").fails(400, "line 1");
    assert_eq!(admin.search("caf%C3%A9+%26"), ["café & déploiement"]);

    assert_eq!(counts(&annals.one(&["import", &annals.lines("same.jsonl", &[one])])), [0, 0, 1, 0, 0]);
    let found = annals.all(&["list", "--source", "api"]);
    assert_eq!(found.len(), 2);
    assert_eq!(admin.get(&format!("/api/v1/messages/{}", text(&found[0]["id"]))).ok(), found[0]);
    annals.one(&["purge", "--matching", "done", "--reason", "test"]);
    assert_eq!(counts(&admin.add(&[said("1", "ops", "Ada", 1, "deploy is done")])), [0, 0, 0, 1, 0]);
    annals.assert_sound();
}

#[test]
fn a_deletion_is_not_served_once_it_is_acknowledged_and_soon_leaves_the_markdown() {
    let mut record = said("1", "ops", "Ada", 1, "the kumquat plan");
    let annals = Annals::with(&[record.clone(), said("2", "ops", "Bo", 1, "noted")]);
    annals.one(&["compile"]);
    let server = Server::start(&annals);
    let ingest = server.caller(&token(&annals, "ingest", &[]));
    assert!(annals.wiki().contains("kumquat"));
    record["deleted"] = true.into();
    ingest.add(&[record]);
    assert!(annals.all(&["wiki", "search", "kumquat"]).is_empty());
    until("it left the Markdown", || !is_under(&scan_clear(&annals, "kumquat"), "wiki"));
}

#[test]
fn pages_hold_each_message_once_whatever_arrives_meanwhile() {
    let remark = |n: u32| said(&n.to_string(), ["ops", "board"][n as usize % 2], "Ada", 28 - n, &format!("remark {n}"));
    let annals = Annals::with(&(0..7).map(remark).collect::<Vec<_>>());
    let server = Server::start(&annals);
    let admin = server.caller(&token(&annals, "admin", &[]));
    let remarks = |numbers: &[u32]| numbers.iter().map(|n| format!("remark {n}")).collect::<Vec<_>>();
    let first = admin.get("/api/v1/messages?limit=4").ok();
    admin.add(&[remark(7)]);
    let second = admin.get(&format!("/api/v1/messages?limit=4&after={}", text(&first["next"]))).ok();
    assert_eq!(
        [each(&first["results"], "text"), each(&second["results"], "text")].concat(),
        remarks(&[0, 1, 2, 3, 4, 5, 6, 7])
    );
    assert!(second["next"].is_null());
    assert_eq!(admin.walk("limit=3&conversation=board"), remarks(&[1, 3, 5, 7]));
    assert_eq!(admin.walk("limit=1&conversation=ops&matching=remark"), remarks(&[0, 2, 4, 6]));
    assert_eq!(admin.search("remark&limit=3").len(), 3);
}

#[test]
fn a_bad_request_says_what_is_wrong_and_changes_nothing() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "hello")]);
    let server = Server::start(&annals);
    let admin = server.caller(&token(&annals, "admin", &[]));
    for (path, status, saying) in [
        ("search", 400, "q is missing"),
        ("search?q=a&limit=ten", 400, "limit is malformed"),
        ("search?q=a&limit=10001", 400, "at most 10,000"),
        ("search?q=a&q=b", 400, "twice"),
        ("search?q=a&conversaton=ops", 400, "no parameter \"conversaton\""),
        ("messages?limit=0", 400, "1 to 1,000"),
        ("messages/17", 400, "such as m4821"),
        ("messages/m999", 404, "there is no message m999"),
        ("changes?cursor=999-0", 400, "not one of this archive's"),
        ("operations/status", 405, "another method"),
        ("nothing", 404, "no such route"),
    ] {
        admin.get(&format!("/api/v1/{path}")).fails(status, saying);
    }
    let purge = json!({"step": "purge", "ids": [annals.id("1")], "reason": "test"});
    admin.post("/api/v1/operations/apply?dry_run=true", purge.to_string()).fails(400, "no parameter");
    admin.post("/api/v1/operations/apply", "{").fails(400, "malformed");
    assert_eq!(admin.search("hello"), ["hello"]);
    assert_eq!(admin.operate("apply", purge).ok()["changed"], 1);
    let mut trail = annals.all(&["audit", "list"]).into_iter();
    assert_eq!(trail.find(|entry| entry["action"] == "purge").unwrap()["actor"], "token:admin");
}

#[test]
fn the_key_of_a_live_source_cannot_be_borrowed_or_retired() {
    let annals = configured("");
    let server = Server::start(&annals);
    let ingest = server.caller(&token(&annals, "ingest", &[]));
    ingest.add(&[said("1", "ops", "Ada", 1, "one")]);
    let introductions =
        || Vec::from_iter(annals.all(&["audit", "list"]).into_iter().filter(|it| it["action"] == "source_add"));
    let id = format!("i{}", introductions()[0]["position"]);
    ingest.operate("ingest", json!({"import": id, "batch": ""})).fails(400, "there is no import");
    let nothing = json!({"added": 0, "updated": 0, "duplicate": 0, "suppressed": 0, "rejected": 0, "excluded": 0});
    ingest.operate("finish_import", json!({"import": id, "counts": nothing})).fails(400, "there is no import");
    server.stop();
    let server = Server::start(&annals);
    server.caller(&token(&annals, "admin", &[])).add(&[said("2", "ops", "Ada", 1, "two")]);
    assert_eq!((introductions().len(), annals.all(&["import", "list"]).len()), (1, 0));
    annals.assert_sound();
}

#[test]
fn the_openapi_document_gives_real_schemas() {
    let annals = configured("");
    let server = Server::start(&annals);
    let document = server.caller(&token(&annals, "reader", &[])).get("/api/v1/openapi.json").ok();
    let apply = &document["paths"]["/api/v1/operations/apply"]["post"];
    let request = &apply["requestBody"]["content"]["application/json"]["schema"];
    assert_eq!(request["required"], json!(["ids", "reason", "step"]));
    assert_eq!(request["properties"]["step"]["enum"], json!(["forget", "restore", "purge"]));
    assert_eq!(request["properties"]["ids"]["items"]["pattern"], "^m[0-9]+$");
    let found =
        &document["paths"]["/api/v1/search"]["get"]["responses"]["200"]["content"]["application/json"]["schema"];
    assert_eq!(found["properties"]["results"]["items"]["properties"]["text"]["type"], "string");
}
