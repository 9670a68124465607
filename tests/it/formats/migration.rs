//! An archive of format 1 goes on in format 2, with all that was in force.

use std::fs;

use serde_json::{Value, json};

use super::{kept, migrated};
use crate::support::{Annals, Ran, text};

fn actions(annals: &Annals) -> Vec<String> {
    annals.all(&["audit", "list"]).iter().map(|entry| text(&entry["action"])).collect()
}

fn each(annals: &Annals, command: &[&str], field: &str) -> Value {
    annals.all(command).iter().map(|found| found[field].clone()).collect()
}

/// What a release looks at before it opens an archive, and a backup.
fn stated_formats(annals: &Annals) -> (u8, Value) {
    let label: Value = serde_json::from_slice(&fs::read(annals.path("backup/annals-backup.json")).unwrap()).unwrap();
    (fs::read(annals.data.join("keys/secrets")).unwrap()[8], label["format"].clone())
}

#[test]
fn the_first_open_migrates_by_one_entry_and_shuts_earlier_releases_out() {
    let annals = kept("v1");
    let log = annals.files("log").into_values().next().unwrap();
    assert_eq!(stated_formats(&annals), (1, json!(1)));
    assert!(annals.run(&["list"]).exits(0).stderr.contains("from format 1 to 2"));
    assert!(!annals.run(&["list"]).exits(0).stderr.contains("format"));
    assert_eq!(actions(&annals).iter().rev().take(2).collect::<Vec<_>>(), ["migrate", "backup_completed"]);
    assert!(annals.files("log").into_values().next().unwrap().starts_with(&log));
    assert_eq!(stated_formats(&annals), (2, json!(1)));
    assert_eq!(stated_formats(&migrated()), (2, json!(2)));
}

#[test]
fn a_new_archive_needs_no_migration() {
    let annals = Annals::new();
    annals.one(&["init"]);
    assert_eq!(actions(&annals), ["init"]);
}

#[test]
fn a_recovered_backup_migrates_only_under_its_new_origin() {
    let annals = kept("v1");
    fs::remove_dir_all(&annals.data).unwrap();
    annals.one(&["backup", "recover", "backup", "--recovery-key", "recovery.key"]);
    assert_eq!(actions(&annals).iter().rev().take(3).collect::<Vec<_>>(), ["recover", "migrate", "new_origin"]);
    assert_eq!(annals.one(&["verify", "--key", "first.key", "--checkpoint", "early.checkpoint"])["ok"], true);
}

#[test]
fn what_stood_in_format_1_stands_and_what_had_ended_stays_so() {
    let annals = kept("v1-registers");
    assert_eq!(each(&annals, &["hold", "list"], "name"), json!(["words", "again"]));
    assert_eq!(each(&annals, &["restrict", "list"], "name"), json!(["disputed"]));
    assert_eq!(annals.all(&["label", "list"]), [json!({"label": "contract", "messages": 1})]);
    assert_eq!(each(&annals, &["trigger", "list"], "name"), json!(["closing"]));
    assert_eq!(each(&annals, &["token", "list"], "name"), json!(["standing"]));
    assert_eq!(each(&annals, &["wiki", "list"], "name"), json!(["main", "studio"]));
    assert_eq!(each(&annals, &["processor", "list"], "name"), json!(["standing"]));
    assert_eq!(each(&annals, &["import", "list"], "undone"), json!([false, true]));
    assert_eq!(annals.one(&["policy", "show"])["rules"][0]["name"], "contracts");
    let list_with = |file: &str| {
        let created: Value = serde_json::from_slice(&fs::read(annals.path(file)).unwrap()).unwrap();
        Ran::from(annals.command(&["list"]).env("ANNALS_TOKEN", text(&created["token"])).output().unwrap())
    };
    list_with("standing.json").exits(0);
    assert!(list_with("revoked.json").stderr.contains("unknown or was revoked"));

    let purge = |conversation| annals.json(&["purge", "--conversation", conversation, "--reason", "a test"]).code;
    assert_eq!(["kiln", "glaze", "shop", "board", "yard", "van"].map(purge), [5, 5, 5, 5, 0, 0]);
    annals.assert_sound();
}

#[test]
fn what_format_1_placed_can_be_ended_but_its_terms_stay() {
    let annals = kept("v1-registers");
    annals.one(&["hold", "release", "words", "--reason", "a test"]);
    annals.one(&["restrict", "lift", "disputed", "--reason", "a test", "--notice", "by letter"]);
    annals.one(&["label", "remove", "contract", "--conversation", "board", "--reason", "a test"]);
    annals.one(&["token", "revoke", "standing"]);
    annals.one(&["wiki", "remove", "studio"]);
    annals.one(&["processor", "remove", "standing"]);
    for register in ["restrict", "label", "token", "processor"] {
        assert_eq!(annals.all(&[register, "list"]), [Value::Null; 0]);
    }
    assert_eq!(each(&annals, &["hold", "list"], "name"), json!(["again"]));
    assert_eq!(each(&annals, &["wiki", "list"], "name"), json!(["main"]));

    let entries = |action| each(&annals, &["audit", "list", "--action", action], "position");
    let purge_terms = |entry: &Value| annals.run(&["audit", "purge-terms", &entry.to_string(), "-y", "--reason", "x"]);
    purge_terms(&entries("hold_add")[0]).fails(2, "format 1");
    purge_terms(&entries("label")[2]).fails(5, "format 1");
    annals.assert_sound();
}

#[test]
fn the_grace_counts_from_a_release_of_format_1() {
    let annals = kept("v1-registers");
    let policy = "grace = '100 years'\n[[rule]]\nname = 'bin'\npurge_forgotten_after = '1 day'\n";
    annals.one(&["policy", "set", &annals.file("policy.toml", policy)]);
    let once_held = text(&annals.all(&["audit", "list", "--action", "forget"])[0]["targets"][0]);
    let explained = annals.one(&["retention", "explain", &once_held]).to_string();
    assert!(explained.contains("after its last hold was released"), "{explained}");
}

#[test]
fn what_was_open_by_the_old_default_stays_so_and_is_listed_and_an_old_reader_reads_only_what_is_open() {
    let annals = kept("v1-registers");
    assert!(annals.run(&["status"]).exits(0).stderr.contains("annals conversations"));
    let listed = annals.all(&["audit", "list", "--action", "migrate"]).remove(0)["targets"].take();
    assert_eq!(listed, each(&annals, &["conversations"], "id"));
    let created: Value = serde_json::from_slice(&fs::read(annals.path("standing.json")).unwrap()).unwrap();
    let finds_the_kiln = || {
        let listed = annals.command(&["list"]).env("ANNALS_TOKEN", text(&created["token"])).output().unwrap();
        Ran::from(listed).exits(0).stdout.contains("kiln")
    };
    assert!(finds_the_kiln());
    annals.one(&["conversations", "set-visibility", "kiln", "private", "--reason", "a test"]);
    assert!(!finds_the_kiln());
    assert!(
        annals.all(&["conversations"]).iter().all(|it| (it["open_by_old_default"] == true) == (it["name"] != "kiln"))
    );
}
