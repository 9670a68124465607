use serde_json::json;

use crate::support::{Annals, said, text};

fn archive() -> Annals {
    let mut reply = said("3", "ops", "Bo", 3, "The deploy broke the invoice page");
    reply["reply_to"] = "1".into();
    Annals::with(&[
        reply,
        said("1", "ops", "Ada", 1, "Deploy is done"),
        said("2", "sales", "Ada", 2, "Invoices are out"),
    ])
}

#[test]
fn a_message_has_the_fields_that_programs_rely_on() {
    let annals = archive();
    let listed = annals.all(&["list"]);
    let first = &listed[0];
    let fields = ["/origin_id", "/kind", "/conversation/name", "/author/name", "/sent_at", "/text", "/state"];
    assert_eq!(
        fields.map(|field| text(first.pointer(field).unwrap())),
        ["1", "message", "ops", "Ada", "2026-03-01T12:00:00Z", "Deploy is done", "live"]
    );
    assert_eq!(annals.one(&["show", &text(&first["id"])]), *first);
    assert_eq!(listed[2]["reply_to"], first["id"]);
    assert_eq!(annals.one(&["status"])["messages"], json!({"live": 3, "tombstoned": 0, "purged": 0}));
    annals.run(&["show", "m999"]).fails(1, "there is no message m999");
}

#[test]
fn people_and_conversations_count_each_live_message_once() {
    let annals = Annals::with(&Vec::from_iter((0..300).map(|id| said(&id.to_string(), "ops", "Ada", 1, "hello"))));
    annals.one(&["forget", &annals.id("150"), "--reason", "test"]);
    for listing in ["people", "conversations"] {
        assert_eq!(annals.one(&[listing])["messages"], 299, "{listing}");
    }
}

#[test]
fn a_query_needs_no_quotation_marks_and_an_id_after_it_still_selects() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "kumquat"), said("2", "sales", "Bo", 2, "mango 2026")]);
    assert_eq!(annals.texts(&["search", "kumquat", "or", "2026"]).len(), 2);
    assert_eq!(annals.texts(&["search", "kumquat", "mango", &annals.id("2")]), ["mango 2026"]);
    assert_eq!(annals.one(&["ask", "which", "mango"])["citations"][0], annals.id("2"));
}

#[test]
fn selectors_narrow_a_listing() {
    let annals = archive();
    let listed = |selector: &[&str]| {
        annals
            .all(&[&["list"], selector].concat())
            .iter()
            .map(|message| text(&message["origin_id"]))
            .collect::<String>()
    };
    assert_eq!(listed(&[]), "123");
    assert_eq!(listed(&["--conversation", "#OPS"]), "13");
    assert_eq!(listed(&["--person", "ada", "--conversation", "ops", "--conversation", "sales"]), "12");
    assert_eq!(listed(&["--since", "2026-03-02", "--until", "2026-03-02"]), "2");
    assert_eq!(listed(&["--since", "2026-03-02T14:00:01+02:00"]), "3");
    assert_eq!(listed(&["--matching", "DEPLOY invoice"]), "3");
    assert_eq!(listed(&["--source", "slack"]), "");
    assert_eq!(listed(&["--import", &text(&annals.all(&["import", "list"])[0]["id"])]), "123");
    annals.run(&["list", "--conversation", "opps"]).fails(2, "no conversation is called opps");
    annals.run(&["list", "--since", "last week"]).fails(2, "is not a date");
}

#[test]
fn search_ranks_takes_any_text_and_obeys_selectors() {
    let annals = archive();
    let found = annals.all(&["search", "why did deploying break invoices?"]);
    assert_eq!((found.len(), text(&found[0]["origin_id"])), (3, "3".into()));
    assert!(found[0]["score"].as_f64() > found[1]["score"].as_f64());
    assert_eq!(annals.texts(&["search", "deploy", "--person", "Ada", "--limit", "1"]), ["Deploy is done"]);
    for query in ["", "-x OR (\"", "a:b:c ^~*"] {
        assert!(annals.all(&["search", query]).is_empty());
    }
}

#[test]
fn a_message_cannot_steer_the_terminal() {
    let annals = Annals::with(&[said("1", "ops\u{1b}[2J", "Ada", 1, "red \u{1b}[31m\u{9b}alert")]);
    for command in [&["list"][..], &["search", "red"], &["show", &annals.id("1")], &["conversations"]] {
        let printed = annals.run(command).exits(0).stdout;
        assert!(printed.contains("ops") && !printed.contains(['\u{1b}', '\u{9b}']), "{printed:?}");
    }
}

#[test]
fn errors_have_a_code_a_message_and_help() {
    let annals = Annals::new();
    let error = |arguments: &[&str]| {
        serde_json::from_str::<serde_json::Value>(&annals.json(arguments).exits(2).stderr).unwrap()["error"].clone()
    };
    assert_eq!(error(&["status"])["code"], "no_archive");
    assert!(text(&error(&["status"])["help"]).contains("annals import"));
    assert_eq!(error(&["list", "--nonsense"])["code"], "usage");
    assert!(!annals.data.exists());
    annals.one(&["init"]);
    std::fs::write(annals.alone().data.join("annals.toml"), "\n[kyes]\n").unwrap();
    assert!(text(&error(&["status"])["message"]).contains("line 2"));
}

#[test]
fn a_folder_that_holds_something_else_is_not_made_an_archive() {
    let annals = Annals::new();
    let page = annals.file("data/views/home.html", "mine");
    annals.run(&["init"]).fails(2, "is not an archive's");
    assert_eq!(std::fs::read_to_string(page).unwrap(), "mine");
}
