//! Exports, as an officer makes them and a recipient checks them.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::support::{Annals, Ran, said, text};

#[test]
fn an_export_is_audited_and_can_be_checked_without_the_archive() {
    let annals = Annals::with(&[
        said("1", "ops", "Ada", 1, "one"),
        said("2", "ops", "Ada", 2, "two"),
        said("3", "ops", "Bo", 3, "three"),
    ]);
    annals.one(&["forget", &annals.id("2"), "--reason", "a mistake"]);
    let ran = annals.json(&["export", "--about", "Ada", "--out", "ada", "--reason", "her request"]).exits(0);
    assert!(ran.object()["messages"] == 1 && ran.stderr.contains("left out 1 hidden message"), "{}", ran.stderr);
    let line: Value = serde_json::from_slice(&fs::read(annals.path("ada/messages.jsonl")).unwrap()).unwrap();
    assert_eq!((&line["text"], &line["author"]["name"]), (&json!("one"), &json!("Ada")));
    let listed = annals.one(&["export", "list"]);
    assert_eq!((&listed["reason"], &listed["messages"]), (&json!("her request"), &json!(1)));

    let (key, recipient) = (text(&annals.one(&["key"])["key"]), Annals::new());
    let check = |key: &str| recipient.json(&["export", "verify", &annals.path("ada"), "--key", key]);
    assert_eq!(check(&key).exits(0).object()["ok"], true);
    check(&text(&Annals::with(&[said("1", "ops", "Ada", 1, "one")]).one(&["key"])["key"])).exits(4);
    annals.file("ada/messages.jsonl", "{}\n");
    assert_eq!(check(&key).exits(4).object()["faults"], json!(["messages.jsonl has changed"]));
    let purge = annals.one(&["purge", &annals.id("1"), "--reason", "no longer needed"])["entries"][0].to_string();
    assert!(
        annals
            .json(&["receipt", "show", &purge])
            .exits(0)
            .stdout
            .contains(&format!("\"position\":{}", listed["audit_entry"]))
    );
    annals.assert_sound();
}

#[test]
fn an_export_that_is_refused_leaves_nothing_and_harms_nothing() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "one")]);
    let export = |more: &[&str]| annals.command(&[&["export", "--reason", "a test", "--out"], more].concat());
    let ran = |more: &[&str]| Ran::from(export(more).output().unwrap());
    let kept = annals.file("used/messages.jsonl", "mine");
    ran(&["used"]).fails(2, "not empty");
    assert_eq!(fs::read_to_string(kept).unwrap(), "mine");
    ran(&["data/export"]).fails(2, "inside the archive's folder");
    ran(&["out"]).fails(2, "ask for --everything");
    ran(&["out", "--everything", "--person", "Ada"]).fails(2, "takes no selector");
    ran(&["out", "--about", "Nobody"]).fails(2, "no person is called");
    let reader = text(&annals.one(&["token", "create", "guest", "--role", "reader"])["token"]);
    Ran::from(export(&["out"]).env("ANNALS_TOKEN", reader).output().unwrap()).fails(5, "may not do this");
    assert!(!Path::new(&annals.path("out")).exists() && annals.all(&["export", "list"]).is_empty());
}
