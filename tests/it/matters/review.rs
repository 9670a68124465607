use serde_json::json;

use super::*;
use crate::{
    scanner::scan_sealed,
    server::running::{Server, token},
    support::said,
};

#[test]
fn a_reviewer_reads_the_matter_and_nothing_else() {
    let annals = matter(&[]);
    annals.one(&["compile"]);
    let (rita, outside, inside) = (reviewer(&annals, "rita"), id(&annals, 4), id(&annals, 1));
    let server = Server::start(&annals);
    let caller = server.caller(&rita);
    let replies = [
        caller.get("/api/v1/search?q=lease"),
        caller.get("/api/v1/messages"),
        caller.operate("read", json!({"ids": [inside, outside]})),
        caller.operate("read_thread", json!({"id": inside})),
        caller.operate("list_people", json!({})),
    ];
    for reply in replies {
        assert!(
            reply.text.contains("Ada Quill") && !reply.text.contains("kumquat") && !reply.text.contains("Fenn"),
            "{}",
            reply.text
        );
    }
    assert_eq!(caller.get("/api/v1/count").ok()["messages"], 3);
    within(&annals, &["matter", "search", "others", "--term", "from:\"Cy Fenn\""]);
    assert_eq!(caller.operate("report_hits", json!({})).ok()[0]["any_term"], 0);
    caller.get(&format!("/api/v1/messages/{outside}")).fails(404, "there is no message");
    caller.get("/api/v1/search?q=lease&person=Cy+Fenn").fails(400, "no person");
    caller
        .operate("change_tag", json!({"tag": "hot", "selection": {"ids": [outside]}}))
        .fails(404, "there is no message");
    caller.operate("search", json!({"query": "lease", "limit": 5, "hidden_reason": "r"})).fails(403, "may not");
    act(&annals, &["matter", "create", "other", "--custodian", "cy@example.com"]);
    annals.one(&["tag", "add", "hot", &outside, "--matter", "other"]);
    caller.get("/api/v1/count?matter=other").fails(400, "no matter named");
    caller.get("/api/v1/count?where=tag:other/hot").fails(400, "no matter named");
    assert_eq!(column(caller.operate("list_matters", json!({})).ok().as_array().unwrap(), "name"), ["case"]);
    server
        .caller(&token(&annals, "reader", &["--everything"]))
        .get("/api/v1/count?matter=case")
        .fails(400, "no matter named");

    receive(&annals, &mail("5", "bo@example.com", 13, "Later", "", "A medlar"));
    act(&annals, &["forget", &inside]);
    assert_eq!(caller.search("medlar"), ["A medlar"]);
    act(&annals, &["matter", "extend", "case", "--include-hidden"]);
    assert_eq!(caller.get(&format!("/api/v1/messages/{inside}")).ok()["state"], "tombstoned");
    let reads = annals.all(&["audit", "list", "--matter", "case", "--actor", "rita"]);
    assert!(reads[0]["action"] == "read" && reads.last().unwrap()["action"] == "compliance_read", "{reads:?}");
    act(&annals, &["matter", "close", "case"]);
    assert_eq!(caller.get("/api/v1/count").ok()["messages"], 0);
    caller.operate("show_progress", json!({})).fails(403, "no open matter");
}

#[test]
fn a_message_that_stops_being_a_member_is_no_longer_the_reviewers() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "falcon"), said("2", "ops", "Alias", 2, "falcon too")]);
    act(&annals, &["matter", "create", "case", "--where", "from:Ada falcon"]);
    let (rita, server) = (reviewer(&annals, "rita"), Server::start(&annals));
    assert_eq!(server.caller(&rita).search("falcon"), ["falcon"]);
    act(&annals, &["people", "link", "Ada", "Alias"]);
    assert_eq!(server.caller(&rita).search("falcon").len(), 2);
    let mut edit = said("1", "ops", "Ada", 1, "private now");
    edit["edited_at"] = json!("2026-03-05T00:00:00Z");
    annals.one(&["import", &annals.lines("edit.jsonl", &[edit])]);
    assert_eq!(server.caller(&rita).search("falcon private"), ["falcon too"]);
}

#[test]
fn two_reviewers_tag_at_once_and_progress_shows_each() {
    let annals =
        Annals::with(&Vec::from_iter((0..40).map(|number| said(&number.to_string(), "ops", "Ada", 1, "falcon"))));
    act(&annals, &["matter", "create", "case", "--custodian", "Ada"]);
    let (ids, tokens) = (column(&annals.all(&["list"]), "id"), ["rita", "sam"].map(|name| reviewer(&annals, name)));
    let server = Server::start(&annals);
    std::thread::scope(|scope| {
        for (token, ids) in tokens.iter().zip([&ids[..25], &ids[20..30]]) {
            let caller = server.caller(token);
            let tag =
                move |id| caller.operate("change_tag", json!({"tag": "Responsive", "selection": {"ids": [id]}})).ok();
            scope.spawn(move || ids.iter().for_each(|id| drop(tag(id))));
        }
    });
    run_as(&annals, &tokens[1], &["tag", "add", "privileged", &ids[0], &ids[39]]).exits(0);
    let progress = run_as(&annals, &tokens[0], &["tag", "list"]).exits(0).object();
    assert_eq!((&progress["tagged"], &progress["tags"][1]["messages"]), (&json!(31), &json!(30)));
    assert_eq!(progress["tags"][0], json!({"tag": "privileged", "messages": 2, "reviewers": {"token:sam": 2}}));
    assert!(progress["reviewers"]["token:rita"].as_u64() >= Some(20), "{progress}");
    let wanted = "tag:responsive NOT tag:privileged";
    assert_eq!(within(&annals, &["count", "--where", wanted])["messages"], 29);
    assert_eq!(annals.all(&["search", wanted, "--matter", "case", "--limit", "50"]).len(), 29);
    assert_eq!(run_as(&annals, &tokens[0], &["list", "--where", wanted]).exits(0).objects().len(), 29);
    annals.json(&["count", "--matter", "case", "--where", "NOT tag:priviliged"]).fails(2, "has had the tag");
    annals.json(&["count", "--where", "tag:responsive"]).fails(2, "none is named");
    within(&annals, &["tag", "remove", "responsive", &ids[0]]);
    assert_eq!(annals.one(&["show", &ids[0]])["tags"], json!(["case/privileged"]));
}

#[test]
fn tags_are_apart_from_labels_and_make_no_plan_stale() {
    let annals = matter(&[]);
    let policy = "[[rule]]\nname = 'all'\ndelete_after = '1 day'\n[[rule]]\nname = 'kept'\nlabels = ['hot']\nkeep_for = '99 years'";
    annals.one(&["policy", "set", &annals.file("policy.toml", policy)]);
    let plan = text(&annals.one(&["retention", "plan"])["id"]);
    within(&annals, &["tag", "add", "hot", "--where", "is:anything"]);
    within(&annals, &["matter", "note", &id(&annals, 1), "see clause 4"]);
    assert!(annals.all(&["label", "list"]).is_empty());
    annals.one(&["retention", "apply", &plan]);
}

#[test]
fn tags_and_notes_go_when_their_message_is_purged() {
    let annals = matter(&[]);
    let (rita, [first, second]) = (reviewer(&annals, "rita"), [1, 2].map(|number| id(&annals, number)));
    within(&annals, &["tag", "add", "plantq1", &first]);
    within(&annals, &["tag", "add", "plantq2", &first, &second]);
    run_as(&annals, &rita, &["matter", "note", &first, "plantq3"]).exits(0);
    let withdrawn = text(&within(&annals, &["matter", "note", &first, "plantq4"])["id"]);
    within(&annals, &["matter", "notes", "--withdraw", &withdrawn]);
    act(&annals, &["matter", "create", "other", "--custodian", "ada@example.com"]);
    assert!(annals.all(&["matter", "notes", "--matter", "other"]).is_empty());
    let note = within(&annals, &["matter", "notes"]);
    assert_eq!((&note["text"], &note["by"]), (&json!("plantq3"), &json!("token:rita")));
    ["case", "other"].into_iter().for_each(|name| drop(act(&annals, &["matter", "close", name])));
    act(&annals, &["purge", &first]);
    assert_eq!(column(within(&annals, &["tag", "list"])["tags"].as_array().unwrap(), "tag"), ["plantq2"]);
    assert_eq!(["plantq1", "plantq2", "plantq3", "plantq4"].map(|word| scan_sealed(&annals, word).len()), [0, 1, 0, 0]);
    act(&annals, &["purge", &second]);
    assert_eq!(scan_sealed(&annals, "plantq"), [0; 0]);
    annals.assert_sound();
}
