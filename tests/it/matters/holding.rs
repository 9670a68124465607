use serde_json::json;

use super::*;
use crate::support::said;

#[test]
fn a_matter_holds_what_its_custodians_have_and_get_until_it_is_closed() {
    let annals = matter(&["--matching", "lease"]);
    let purge = |number| annals.json(&["purge", &id(&annals, number), "--keep-copies", "--reason", "a test"]);
    receive(&annals, &mail("5", "bo@example.com", 13, "Later", "", "More leases"));
    receive(&annals, &mail("6", "bo@example.com", 14, "Other", "", "A harbour"));
    let shown = annals.one(&["matter", "show", "case"]);
    let counts = json!([{"custodian": "ada@example.com", "messages": 2}, {"custodian": "Bo Lind", "messages": 2}]);
    assert_eq!((&shown["messages"], &shown["by_custodian"]), (&json!(4), &counts));
    purge(5).exits(5);

    annals.json(&["matter", "extend", "case", "--custodian", "Bo Lind", "--reason", "r"]).fails(2, "adds nothing");
    let wider = act(&annals, &["matter", "extend", "case", "--custodian", "cy@example.com", "--matching", "harbour"]);
    assert_eq!((&wider["messages"], &wider["position"]), (&json!(6), &shown["position"]));
    [1, 4, 6].into_iter().for_each(|number| drop(purge(number).exits(5)));
    assert_eq!(annals.all(&["hold", "list"]).len(), 1);

    act(&annals, &["matter", "close", "case"]);
    purge(5).exits(0);
    assert_eq!(annals.one(&["matter", "list"])["closed"], true);
    annals.json(&["tag", "add", "late", &id(&annals, 1), "--matter", "case"]).fails(2, "is closed");
    produce(&annals, "late", &[]).fails(2, "is closed");
    annals.json(&["hold", "add", "case", "--person", "Bo Lind", "--reason", "r"]).fails(2, "already is a matter");
    let trail = column(&annals.all(&["audit", "list", "--matter", "case"]), "action");
    assert_eq!(trail, ["hold_add", "hold_add", "hold_release"]);
    annals.assert_sound();
}

#[test]
fn a_matter_is_refused_what_would_hold_the_wrong_messages() {
    let annals = matter(&[]);
    let create = |more: &[&str]| annals.json(&[&["matter", "create", "other", "--reason", "r"], more].concat());
    create(&[]).fails(2, "would cover everything");
    receive(&annals, &with_file("6", "cy@example.com", 14, "Scan", "See it.", ("scan.bin", "\u{1}\u{2}")));
    let by_words = act(&annals, &["matter", "create", "words", "--matching", "kumquat"]);
    assert_eq!(
        (&by_words["messages"], &by_words["hold"]["messages"]),
        (&json!(1), &json!(2)),
        "a stranger's scan is only held"
    );
    create(&["--custodian", "Adda Quil"]).fails(2, "no person is called");
    receive(&annals, &mail("5", "Bo Lind <lind@example.org>", 13, "Hello", "", "A namesake"));
    create(&["--custodian", "Bo Lind"]).fails(2, "ambiguous");
    within(&annals, &["tag", "add", "hot", &id(&annals, 1)]);
    for stored in
        [&["hold", "add", "h"][..], &["restrict", "add", "r"], &["trigger", "set", "t"], &["matter", "create", "m"]]
    {
        annals
            .json(&[stored, &["--where", "tag:case/hot", "--reason", "r"]].concat())
            .fails(2, "cannot go by a matter");
    }
    let policy = annals.file("policy.toml", "[[rule]]\nname = 'r'\nwhere = 'matter:case'\ndelete_after = '1 day'");
    annals.json(&["policy", "set", &policy]).fails(2, "cannot go by a matter");
}

#[test]
fn a_saved_search_reports_hits_by_term_and_custodian_as_the_matter_grows() {
    let annals = matter(&[]);
    let terms = annals.file("terms.txt", "lease\r\n\r\nsettle W/3 auditors\r\nkumquat\r\n");
    within(&annals, &["matter", "search", "first", "--terms", &terms]);
    annals.json(&["matter", "search", "bad", "--term", "a AND", "--matter", "case"]).fails(2, "line 1");
    receive(&annals, &mail("5", "bo@example.com", 13, "Later", "", "A kumquat"));
    let report = annals.one(&["matter", "report", "case"]);
    let hits =
        |of: &Value| Vec::from_iter(of["terms"].as_array().unwrap().iter().map(|it| it["hits"].as_u64().unwrap()));
    assert_eq!(
        [hits(&report), hits(&report["custodians"][0]), hits(&report["custodians"][1])],
        [[3, 1, 1], [2, 0, 0], [1, 1, 1]]
    );
    assert_eq!((&report["any_term"], &report["terms"][1]["unique"]), (&json!(4), &json!(0)));
    assert_eq!(within(&annals, &["count", "--where", &text(&report["where"])])["messages"], 4);
    within(&annals, &["matter", "search", "FIRST", "--remove"]);
    assert!(annals.all(&["matter", "report", "case"]).is_empty());
}

#[test]
fn no_export_leaves_out_a_held_message_in_silence() {
    let edited = |text, at: &str| {
        let mut record = said("3", "ops", "Ada", 3, text);
        record["edited_at"] = json!(at);
        record
    };
    let annals = Annals::with(&[
        said("1", "ops", "Ada", 1, "falcon"),
        said("2", "ops", "Ada", 2, "falcon"),
        edited("falcon", "2026-03-03T13:00:00Z"),
    ]);
    annals.one(&["import", &annals.lines("later.jsonl", &[edited("osprey", "2026-03-04T13:00:00Z")])]);
    act(&annals, &["hold", "add", "birds", "--matching", "falcon"]);
    let left_out = json!([annals.id("2"), annals.id("3")]);
    act(&annals, &["forget", &annals.id("2"), "--keep-copies"]);
    let preview = annals.one(&["export", "--matching", "falcon", "--dry-run"]);
    assert_eq!((&preview["messages"], &preview["ids"]["held_left_out"]), (&json!(1), &left_out));
    assert!(annals.all(&["export", "list"]).is_empty());
    let ran = annals.run(&["export", "--matching", "falcon", "--out", "out", "--reason", "r"]).exits(0);
    assert!(ran.stderr.contains("left out 2 held messages"), "{}", ran.stderr);
    let whole = act(&annals, &["export", "--matching", "falcon", "--include-hidden", "--out", "whole"]);
    assert_eq!((&whole["messages"], &whole["held_left_out"]), (&json!(3), &json!(0)));
}
