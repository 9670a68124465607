//! What an officer typed can be purged once nothing depends on it, and not before.

use std::fs;

use serde_json::{Value, json};

use crate::{
    scanner::{scan, scan_sealed},
    support::{Annals, Ran, said, text},
};

const WHY: [&str; 2] = ["--reason", "a test"];

fn archive() -> Annals {
    Annals::with(&[said("1", "ops", "Ada", 1, "the plan"), said("2", "lunch", "Bo", 2, "the menu")])
}

fn act(annals: &Annals, command: &[&str]) -> Value {
    annals.one(&[command, &WHY].concat())
}

/// The position of the first entry of this action.
fn entry(annals: &Annals, action: &str) -> String {
    annals.all(&["audit", "list", "--action", action])[0]["position"].to_string()
}

fn purge_terms(annals: &Annals, entry: &str) -> Ran {
    annals.run(&["audit", "purge-terms", entry, "--yes", WHY[0], WHY[1]])
}

#[track_caller]
fn assert_refused(annals: &Annals, entry: &str, saying: &str) {
    purge_terms(annals, entry).fails(5, saying);
}

#[track_caller]
fn assert_purges(annals: &Annals, entry: &str, words: &[&str]) {
    assert!(words.iter().all(|word| !scan_sealed(annals, word).is_empty()));
    purge_terms(annals, entry).exits(0);
    for word in words {
        assert_eq!(scan_sealed(annals, word), [0; 0], "{word}");
        assert_eq!(scan(annals, word), [""; 0], "{word}");
    }
    annals.assert_sound();
    let bundle = format!("bundle-{entry}");
    annals.one(&["audit", "bundle", "--out", &bundle]);
    assert_eq!(annals.one(&["verify", &bundle])["ok"], true);
    purge_terms(annals, entry).fails(2, "purged already");
}

#[test]
fn a_released_holds_name_and_words_go_with_the_grounds_that_named_it() {
    let annals = archive();
    annals.one(&["import", &annals.lines("more.jsonl", &[said("3", "ops", "Ada", 3, "the plan of zebrax")])]);
    act(&annals, &["hold", "add", "plantq1", "--matching", "zebrax"]);
    let placed = entry(&annals, "hold_add");
    annals.json(&["redact", "--passage", "the plan", WHY[0], WHY[1]]);
    let ground = || annals.json(&["receipt", "show", &entry(&annals, "purge")]).exits(0).stdout;
    assert!(ground().contains("held by plantq1"));
    assert_refused(&annals, &placed, "has not been released");

    act(&annals, &["hold", "release", "plantq1"]);
    assert_eq!(annals.all(&["audit", "list", "--action", "hold_release"])[0]["name"], "plantq1");
    act(&annals, &["purge", "--conversation", "ops"]);
    assert_purges(&annals, &placed, &["plantq1", "zebrax"]);
    assert!(ground().contains("[purged]"));
    assert_eq!(annals.all(&["audit", "list", "--action", "hold_release"])[0]["name"], Value::Null);

    act(&annals, &["hold", "add", "plantq1", "--conversation", "lunch"]);
    annals.json(&["purge", "--conversation", "lunch", WHY[0], WHY[1]]).exits(5);
    annals.assert_sound();
}

#[test]
fn the_grace_still_counts_from_a_release_whose_terms_are_purged() {
    let annals = archive();
    let policy = "grace = '30 days'\n[[rule]]\nname = 'bin'\npurge_forgotten_after = '1 day'\n";
    annals.one(&["policy", "set", &annals.file("policy.toml", policy)]);
    let (held, free) = (annals.id("1"), annals.id("2"));
    act(&annals, &["hold", "add", "plantq1", "--matching", "plan"]);
    act(&annals, &["forget", &held, &free]);
    act(&annals, &["hold", "release", "plantq1"]);
    assert_eq!(annals.all(&["audit", "list", "--action", "hold_release"])[0]["targets"], json!([held]));
    assert_purges(&annals, &entry(&annals, "hold_add"), &["plantq1"]);
    let waits = |id: &str| annals.one(&["retention", "explain", id]).to_string().contains("last hold was released");
    assert_eq!([waits(&held), waits(&free)], [true, false]);
}

#[test]
fn a_lifted_restrictions_name_goes() {
    let annals = archive();
    act(&annals, &["restrict", "add", "plantq1", "--person", "Ada"]);
    assert_refused(&annals, &entry(&annals, "restrict"), "has not been lifted");
    act(&annals, &["restrict", "lift", "plantq1", "--notice", "by letter"]);
    assert_purges(&annals, &entry(&annals, "restrict"), &["plantq1"]);
}

#[test]
fn a_label_goes_from_all_its_entries_once_no_message_bears_it() {
    let annals = archive();
    act(&annals, &["label", "add", "plantq1", "--conversation", "ops"]);
    act(&annals, &["label", "add", "plantq1", "--conversation", "lunch"]);
    act(&annals, &["label", "add", "other", "--conversation", "lunch"]);
    act(&annals, &["label", "remove", "plantq1", "--conversation", "lunch"]);
    assert_refused(&annals, &entry(&annals, "label"), &format!("{} still bears", annals.id("1")));
    act(&annals, &["purge", "--conversation", "ops"]);
    assert_purges(&annals, &entry(&annals, "label"), &["plantq1"]);
    assert_eq!(annals.all(&["label", "list"]), [json!({"label": "other", "messages": 1})]);
}

#[test]
fn a_revoked_tokens_name_goes_from_what_it_did_too() {
    let annals = archive();
    let secret = text(&annals.one(&["token", "create", "plantq1", "--role", "compliance"])["token"]);
    let forget = || {
        let mut command = annals.command(&["forget", "--conversation", "ops", WHY[0], WHY[1]]);
        Ran::from(command.env("ANNALS_TOKEN", &secret).output().unwrap())
    };
    forget().exits(0);
    let actor = || text(&annals.all(&["audit", "list", "--action", "forget"])[0]["actor"]);
    assert_eq!(actor(), "token:plantq1");
    let created = entry(&annals, "token_create");
    assert_refused(&annals, &created, "has not been revoked");
    annals.one(&["token", "revoke", "plantq1"]);
    assert_purges(&annals, &created, &["plantq1"]);
    assert_eq!(actor(), format!("token:#{created}"));
    assert!(forget().stderr.contains("unknown or was revoked"));
}

#[test]
fn a_removed_wikis_schema_goes() {
    let annals = archive();
    annals.one(&["wiki", "set", &annals.file("wiki.toml", "name = 'plantq1'\ntitle = 'plantq2'\n")]);
    annals.one(&["compile"]);
    assert_refused(&annals, &entry(&annals, "wiki_set"), "still has that schema");
    annals.one(&["wiki", "remove", "plantq1"]);
    assert_purges(&annals, &entry(&annals, "wiki_set"), &["plantq1", "plantq2"]);
}

#[test]
fn a_replaced_policy_goes_and_so_does_a_trigger_that_no_rule_counts_from() {
    let annals = archive();
    let policy = "[[rule]]\nname = 'plantq1'\nkeep_for = '1 year'\ntrigger = 'plantq2'\n";
    annals.one(&["policy", "set", &annals.file("policy.toml", policy)]);
    act(&annals, &["trigger", "set", "plantq2", "--all"]);
    act(&annals, &["trigger", "set", "plantq2", "--conversation", "ops"]);
    let (first, trigger) = (entry(&annals, "policy_set"), entry(&annals, "trigger"));
    assert_refused(&annals, &first, "is in force");
    assert_refused(&annals, &trigger, "counts from the trigger");

    annals.one(&["policy", "set", &annals.file("policy.toml", "[[rule]]\nname = 'next'\nkeep_for = '1 year'\n")]);
    assert_purges(&annals, &first, &["plantq1"]);
    assert_purges(&annals, &trigger, &["plantq2"]);
    assert_eq!(annals.one(&["policy", "show"])["version"], 2);
    assert_eq!(annals.all(&["trigger", "list"]), [Value::Null; 0]);
    let bundled = fs::read_to_string(annals.path(&format!("bundle-{trigger}/policies.jsonl"))).unwrap();
    assert!(bundled.lines().count() == 2 && !bundled.contains("next"), "{bundled}");
}

#[test]
fn a_policy_that_still_asks_for_a_second_approver_stays() {
    let annals = archive();
    annals.one(&["policy", "set", &annals.file("policy.toml", "purge_needs_approval = true\n")]);
    annals.one(&["policy", "set", &annals.file("policy.toml", "purge_needs_approval = false\n")]);
    assert_refused(&annals, &entry(&annals, "policy_set"), "second approver");
}

#[test]
fn a_redaction_says_which_terms_hold_the_passage() {
    let annals = archive();
    act(&annals, &["hold", "add", "on the menu", "--conversation", "ops"]);
    let plan = annals.one(&["redact", "--passage", "the menu", "--dry-run", WHY[0], WHY[1]]);
    assert_eq!(plan["details"]["kept"][0]["place"], format!("entry {}", entry(&annals, "hold_add")));
    purge_terms(&annals, &entry(&annals, "import_finished")).fails(2, "no audit entry with terms");
}

#[test]
fn a_recovery_keeps_the_terms_of_a_hold_whose_release_is_lost() {
    let annals = archive();
    act(&annals, &["hold", "add", "plantq1", "--conversation", "ops"]);
    act(&annals, &["label", "add", "plantq2", "--conversation", "lunch"]);
    act(&annals, &["label", "remove", "plantq2", "--conversation", "lunch"]);
    annals.one(&["backup", "create", "backup", "--recovery-key", "recovery.key"]);
    act(&annals, &["hold", "release", "plantq1"]);
    purge_terms(&annals, &entry(&annals, "hold_add")).exits(0);
    purge_terms(&annals, &entry(&annals, "label")).exits(0);
    let lost_purge = entry(&annals, "purge");

    fs::rename(&annals.alone().data, annals.path("lost")).unwrap();
    let recovered = annals.one(&["backup", "recover", "backup", "--recovery-key", "recovery.key", "--log", "lost"]);
    let left = recovered["carried_over"]["not_carried"].to_string();
    assert!(left.contains(&format!(r#"{{"action":"purge","positions":[{lost_purge}]}}"#)), "{left}");
    assert_eq!(annals.all(&["hold", "list"])[0]["name"], "plantq1");
    assert_eq!(scan_sealed(&annals, "plantq2"), [0; 0]);
    annals.assert_sound();
}
