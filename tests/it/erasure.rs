use serde_json::{Value, json};

use crate::{
    scanner::scan,
    support::{Annals, Ran, counts, said, text},
};

const SENTENCE: &str = "the plantq1 turbine bearings overheat whenever coolant pressure drops";

fn chat() -> Vec<Value> {
    let mut reply = said(
        "3",
        "ops",
        "Bo",
        3,
        "> the plantq1 turbine bearings overheat\n> whenever coolant pressure drops\nThen we fit a second pump.",
    );
    reply["reply_to"] = "1".into();
    vec![said("1", "ops", "Plantq9", 1, SENTENCE), said("2", "legal", "Plantq9", 2, "plantq2 was agreed"), reply]
}

fn numbers<const N: usize>(result: &Value, names: [&str; N]) -> [u64; N] {
    names.map(|name| result[name].as_u64().unwrap())
}

#[test]
fn an_erasure_waits_for_a_hold_and_then_leaves_nothing() {
    let annals = Annals::with(&chat());
    annals.one(&["compile"]);
    assert!(["plantq1", "plantq2", "plantq9"].iter().all(|word| !scan(&annals, word).is_empty()));
    let held = annals.id("2");
    annals.one(&["hold", "add", "case-1", "--conversation", "legal", "--reason", "a claim"]);

    let erase = ["erase", "--person", "Plantq9", "--with-copies", "--reason", "request 17"];
    annals.run(&erase).fails(2, "nobody to ask");
    let preview = annals.one(&[&erase[..], &["--dry-run"]].concat());
    assert_eq!(annals.all(&["list"]).len(), 3);
    for result in [preview, annals.one(&erase)] {
        assert_eq!(numbers(&result, ["purged", "withheld", "copies"]), [1, 1, 1]);
        assert_eq!(result["grounds"][0]["ground"], "held by case-1");
    }
    assert_eq!(annals.texts(&["list"]), ["> [redacted]\nThen we fit a second pump."]);
    assert_eq!((scan(&annals, "plantq1"), scan(&annals, "plantq9")), (vec![], vec![]));
    assert_eq!(annals.all(&["people"]).len(), 1);
    assert_eq!(annals.json(&["restore", &held, "--reason", "try"]).exits(5).object()["changed"], 0);
    assert_eq!(annals.all(&["erase", "list"])[0]["state"], "withheld");

    assert_eq!(annals.one(&["hold", "release", "case-1", "--reason", "settled"])["purged"]["messages"], 1);
    let request = &annals.all(&["erase", "list"])[0];
    assert_eq!((&request["state"], &request["purged"]), (&json!("done"), &json!(2)));

    let later = [chat(), vec![said("0", "ops", "Plantq9", 1, "plantq3 from an older export")]].concat();
    assert_eq!(counts(&annals.one(&["import", &annals.lines("later.jsonl", &later)])), [0, 0, 1, 3, 0]);
    assert!(["plantq1", "plantq2", "plantq3", "plantq9"].iter().all(|word| scan(&annals, word).is_empty()));
    annals.json(&["list", "--person", "Plantq9"]).fails(2, "no person is called");
    annals.assert_sound();
}

#[test]
fn a_purge_preview_lists_copies_and_its_receipt_can_be_checked_without_the_archive() {
    let annals = Annals::with(&[chat(), vec![said("4", "ops", "Cy", 4, "ask Plantq9")]].concat());
    let preview = annals.one(&["purge", "--person", "Plantq9", "--dry-run"]);
    assert_eq!((&preview["copies"], &preview["mentions"]), (&json!([annals.id("3")]), &json!([annals.id("4")])));

    let id = annals.id("1");
    let position = annals.one(&["purge", &id, "--reason", "plantq5"])["entries"][0].to_string();
    assert_eq!(annals.all(&["receipt", "list"])[0]["receipt"].to_string(), position);
    let (json, page) = (
        annals.run(&["receipt", "show", &position]).stdout,
        annals.run(&["receipt", "show", &position, "--page"]).stdout,
    );
    annals.one(&["replay"]);
    assert_eq!(annals.run(&["receipt", "show", &position]).stdout, json);
    let (key, other_key) = (text(&annals.one(&["key"])["key"]), text(&Annals::with(&chat()).one(&["key"])["key"]));

    let elsewhere = Annals::new();
    for receipt in [json, page] {
        assert!(receipt.contains(&id) && !receipt.to_lowercase().contains("plantq"));
        let check = |text: &str, key: &str| {
            elsewhere.json(&["receipt", "check", &elsewhere.file("receipt", text), "--key", key]).code
        };
        assert_eq!(check(&receipt, &key), 0);
        assert_eq!(check(&receipt, &other_key), 4);
        assert_eq!(check(&receipt.replacen(&id, "m1", 1), &key), 4);
        assert_eq!(check(&receipt.replace(&id, "m1"), &key), 4);
    }
    assert!(!elsewhere.data.exists());
}

#[test]
fn a_redacted_password_is_nowhere_and_does_not_come_back() {
    let records = [said("1", "ops", "Ada", 1, "log in with plantq1 today"), said("2", "ops", "Bo", 2, "PLANTQ1 fails")];
    let annals = Annals::with(&records);
    annals.one(&["compile"]);
    annals
        .json(&["redact", "--passage", "plantq1", "--reason", "plantq1 leaked"])
        .fails(2, "the reason holds the passage");
    let first = annals.one(&["redact", &annals.id("1"), "--passage", "plantq1", "--reason", "a password"]);
    assert_eq!(numbers(&first, ["changed", "withheld", "copies"]), [1, 0, 1]);
    let file = annals.file("passage.txt", "plantq1\n");
    assert_eq!(annals.one(&["redact", "--passage-file", &file, "--reason", "a password"])["changed"], 1);

    let mut edit = said("1", "ops", "Ada", 1, "log in with plantq1 tomorrow");
    edit["edited_at"] = "2026-03-05T00:00:00Z".into();
    let again = annals.one(&["import", &annals.lines("again.jsonl", &[&records[..], &[edit]].concat())]);
    assert_eq!(counts(&again), [0, 1, 2, 0, 0]);
    assert_eq!(annals.texts(&["list"]), ["log in with [redacted] tomorrow", "[redacted] fails"]);
    assert_eq!(scan(&annals, "plantq1"), Vec::<String>::new());
    annals.assert_sound();
}

#[test]
fn a_hold_shows_whom_it_covers_and_links_widen_it_for_good() {
    let annals = Annals::with(&[
        said("1", "ops", "Ada Park", 1, "one"),
        said("2", "ops", "Park, Ada", 2, "two"),
        said("3", "ops", "Bo Park", 3, "three"),
    ]);
    let names = |hold: &Value, field: &str| {
        hold[field].as_array().unwrap().iter().map(|it| text(&it["name"])).collect::<Vec<_>>()
    };
    let hold = annals.one(&["hold", "add", "case-1", "--person", "Ada Park", "--reason", "a claim"]);
    assert_eq!([names(&hold, "identities"), names(&hold, "look_alikes")], [["Ada Park"], ["Park, Ada"]]);

    annals.one(&["people", "link", "Ada Park", "Park, Ada", "--reason", "she says so"]);
    assert_eq!(annals.texts(&["list", "--person", "Ada Park"]), ["one", "two"]);
    annals.one(&["people", "unlink", "Park, Ada", "--reason", "a mistake"]);
    assert_eq!(annals.texts(&["list", "--person", "Ada Park"]), ["one"]);
    let hold = &annals.all(&["hold", "list"])[0];
    assert_eq!((names(hold, "identities").len(), &hold["messages"]), (2, &json!(2)));
    annals.json(&["purge", &annals.id("2"), "--reason", "try"]).exits(5);
}

#[test]
fn a_restriction_hides_and_keeps_until_it_is_lifted_with_notice() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "one"), said("2", "ops", "Bo", 2, "two")]);
    let id = annals.id("1");
    assert_eq!(annals.one(&["restrict", "add", "dispute", "--person", "Ada", "--reason", "contested"])["messages"], 1);
    annals.one(&["import", &annals.lines("later.jsonl", &[said("3", "ops", "Ada", 3, "three")])]);
    assert_eq!(annals.texts(&["list"]), ["two"]);
    for command in ["purge", "restore"] {
        assert_eq!(annals.json(&[command, &id, "--reason", "try"]).exits(5).object()["changed"], 0);
    }
    annals.json(&["restrict", "lift", "dispute", "--reason", "resolved", "--notice", " "]).fails(2, "must be told");
    annals.one(&["restrict", "lift", "dispute", "--reason", "resolved", "--notice", "by letter on 2 April"]);
    assert_eq!(annals.texts(&["list"]), ["one", "two", "three"]);
    assert!(annals.all(&["restrict", "list"]).is_empty());
    annals.assert_sound();
}

#[test]
fn a_retention_plan_lists_the_copies_that_its_purges_would_leave() {
    let annals = Annals::with(&chat());
    let rules = "grace = '0 days'\n[[rule]]\nname = 'hers'\npeople = ['Plantq9']\ndelete_after = '1 day'\n";
    annals.one(&["policy", "set", &annals.file("policy.toml", rules)]);
    let plan = annals.one(&["retention", "plan", "--ids", "--at", "2100-01-01"]);
    assert_eq!((&plan["purge"], &plan["traces"]["copies"]), (&json!(2), &json!([annals.id("3")])));
}

/// A correction and a saved question that hold `words`, as no message that they were made from does.
fn type_beside_the_messages(annals: &Annals, words: &str) -> [Value; 2] {
    annals.one(&[
        "import",
        &annals.lines(
            "kiln.jsonl",
            &[said("9", "kiln", "Cy", 9, "the gas tunnel kiln fires porcelain mugs at dawn on Fridays")],
        ),
    ]);
    annals.one(&["compile"]);
    let correction = annals.one(&["correct", &annals.id("9"), &format!("ask\n{words}")])["id"].take();
    let question = format!("{words}, when does the gas tunnel kiln fire porcelain mugs at dawn?");
    [correction, annals.one(&["ask", &question, "--save"])["saved"]["id"].take()]
}

#[test]
fn a_redaction_reaches_corrections_and_saved_questions_once_no_guard_keeps_them() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "plantq1 again"), said("2", "ops", "Bo", 2, "plantq1 too")]);
    let items = json!(type_beside_the_messages(&annals, "plantq1"));
    annals.one(&["hold", "add", "case-1", "--conversation", "kiln", "--reason", "a claim"]);
    let redact = |selector: &[&str]| {
        annals.one(&[&["redact", "--passage", "plantq1", "--reason", "a password"], selector].concat())
    };

    assert_eq!(redact(&[&annals.id("1")])["details"]["takes_aside"], false);
    let kept = redact(&[])["details"]["kept"].take();
    assert_eq!(json!([kept[0]["place"], kept[1]["place"]]), items);
    assert_eq!(scan(&annals, "plantq1"), [""; 0]);
    assert_eq!(annals.all(&["derived", "list"]).len(), 2);

    annals.one(&["hold", "release", "case-1", "--reason", "settled"]);
    let last = redact(&[]);
    assert_eq!((&last["details"]["derived"], last["receipts"].as_array().unwrap().len()), (&items, 2));
    assert!(annals.all(&["derived", "list"]).is_empty());
    annals.assert_sound();
}

#[test]
fn an_erasure_lists_where_the_name_stays_outside_the_messages_and_the_notes_that_go() {
    let annals = Annals::with(&chat());
    let derived = type_beside_the_messages(&annals, "Plantq9");
    annals.one(&["correct", &annals.id("1"), "Plantq9 erred, which goes with the message"]);
    let note = annals.one(&["remember", "mind the bearings", "--rests-on", &annals.id("1")])["id"].take();
    let rules = "grace = '0 days'\n[[rule]]\nname = 'hers'\npeople = ['Plantq9']\ndelete_after = '1 day'\n";
    let policy = annals.one(&["policy", "set", &annals.file("policy.toml", rules)])["position"].take();
    assert_eq!(annals.one(&["retention", "plan", "--at", "2100-01-01"])["notes"], 1);
    let entry = annals.one(&["forget", &annals.id("2"), "--reason", "Plantq9 asked"])["entries"].take();

    let erase = ["erase", "--person", "Plantq9", "--reason", "request 17"];
    for result in [annals.one(&[&erase[..], &["--dry-run"]].concat()), annals.one(&erase)] {
        let aside = json!({"derived": derived, "reasons": entry, "policies": [1], "terms": [policy], "permanent_terms": [], "conversations": [], "people": [], "kept": []});
        assert_eq!(result["aside"], aside);
        assert_eq!(result["notes"], json!([note]));
    }
}

#[test]
fn a_profile_that_a_hold_keeps_is_shown_only_on_the_record() {
    let annals = Annals::new();
    let mail = "From: bo@example.com\nTo: Plantq9 <ada@example.com>\nDate: Sun, 1 Mar 2026 10:00:00 +0000\n\nHello\n";
    annals.one(&["import", &annals.file("inbox.eml", mail)]);
    annals.one(&["hold", "add", "case-1", "--matching", "hello", "--reason", "a claim"]);
    annals.one(&["erase", "--person", "Plantq9", "--reason", "request 17"]);
    let reader = crate::server::running::token(&annals, "reader", &["--everything"]);
    let read = |arguments: &[&str]| Ran::from(annals.command(arguments).env("ANNALS_TOKEN", &reader).output().unwrap());

    let listed = read(&["list", "--json"]).exits(0).stdout;
    assert!(listed.contains("Hello") && !listed.contains("Plantq9") && !listed.contains("ada@"), "{listed}");
    read(&["list", "--involving", "Plantq9"]).fails(2, "no person is called");
    assert_eq!(annals.one(&["list", "--include-hidden", "--reason", "review"])["recipients"][0]["name"], "Plantq9");
}
