use std::fs;

use serde_json::json;

use super::{Agent, archive};
use crate::{scanner::scan, support::Annals};

/// A note that rests on message 1, and an outcome of it, all of whose words, tags and types are planted.
fn plant(annals: &Annals, agent: &Agent<'_>) -> String {
    let flags = ["--shared", "--type", "plantq2", "--tag", "plantq3,deploy", "--rests-on", &annals.id("1")];
    let note = agent.remember("plantq1 runner", &flags);
    agent.one(&["record-outcome", "plantq4", "--failed", "--note", &note, "--tag", "plantq5", "--shared"]);
    note
}

fn stored(annals: &Annals) -> String {
    annals.json(&["list", "--source", "agent", "--include-hidden", "--reason", "look"]).exits(0).stdout
}

#[test]
fn notes_outcomes_links_and_counts_go_with_their_message_and_do_not_come_back() {
    let annals = archive();
    let (ada, source) = (Agent::new(&annals, "ada", &[]), annals.id("1"));
    ada.remember("an innocent runner", &["--tag", "deploy,ci"]);
    let without = ada.knowledge("runner");
    plant(&annals, &ada);
    let with = ada.knowledge("runner");
    assert!((1..=5).all(|number| with.contains(&format!("plantq{number}"))));
    assert!(ada.one(&["notes", "--counts"])["links"].to_string().contains("plantq5"));
    annals.one(&["compile"]);
    assert_eq!(scan(&annals, "plantq"), [""; 0], "no view holds a note, even a live one");

    annals.one(&["forget", &source, "--reason", "test"]);
    assert_eq!(ada.knowledge("runner"), without);
    annals.one(&["restore", &source, "--reason", "test"]);
    assert_eq!(ada.knowledge("runner"), with);

    assert!(annals.run(&["purge", &source, "--dry-run"]).stdout.contains("and follow them: 2."));
    let old_payloads = annals.files("payloads");
    annals.one(&["purge", &source, "--reason", "test"]);
    assert_eq!(annals.one(&["status"])["notes"], json!({"live": 1, "tombstoned": 0, "purged": 2}));
    assert_eq!(annals.all(&["receipt", "list"])[0]["messages"], 3);
    assert_eq!(ada.run(&["remember", "plantq1 runner", "--shared"]).exits(5).object()["result"], "suppressed");
    annals.assert_sound();
    assert_eq!(ada.knowledge("runner"), without);
    fs::remove_dir_all(annals.alone().data.join("views")).unwrap();
    assert_eq!(ada.knowledge("runner"), without);
    assert!(!stored(&annals).contains("plantq") && scan(&annals, "plantq").is_empty());

    // The old ciphertext is of no use, since its keys are gone.
    for (path, bytes) in &old_payloads {
        fs::write(annals.data.join("payloads").join(path), bytes).unwrap();
    }
    fs::remove_dir_all(annals.data.join("views")).unwrap();
    assert!(!ada.run(&["notes"]).stdout.contains("plantq") && scan(&annals, "plantq").is_empty());
}

#[test]
fn a_hold_keeps_a_note_hidden_past_its_messages_purge_until_it_is_released() {
    let annals = archive();
    let ada = Agent::new(&annals, "ada", &[]);
    let note = plant(&annals, &ada);
    annals.one(&["hold", "add", "case-1", "--matching", "plantq3", "--reason", "test"]);
    assert_eq!(annals.json(&["purge", &note, "--reason", "test"]).exits(5).object()["refused"], 1);
    annals.one(&["purge", &annals.id("1"), "--reason", "test"]);
    assert!(ada.notes().is_empty() && stored(&annals).contains("plantq1") && !stored(&annals).contains("plantq4"));
    let receipt = annals.all(&["receipt", "list"])[0]["receipt"].to_string();
    assert!(annals.json(&["receipt", "show", &receipt]).exits(0).stdout.contains("case-1"));
    annals.one(&["hold", "release", "case-1", "--reason", "test"]);
    assert_eq!(stored(&annals), "");
    annals.assert_sound();
}

#[test]
fn erasing_an_author_or_redacting_their_message_takes_what_rests_on_it() {
    for command in [&["erase", "--person", "Ada"][..], &["redact", "--passage", "hangs on"]] {
        let annals = archive();
        plant(&annals, &Agent::new(&annals, "clerk", &[]));
        annals.one(&[command, &["--reason", "test"]].concat());
        assert_eq!(stored(&annals), "", "{command:?}");
        annals.assert_sound();
    }
}

#[test]
fn a_note_can_be_redacted_and_its_agent_erased() {
    let annals = archive();
    let clerk = Agent::new(&annals, "clerk", &[]);
    clerk.remember("the password is plantq1 today", &["--tag", "plantq1"]);
    annals.one(&["redact", "--passage", "plantq1", "--reason", "test"]);
    assert!(clerk.notes()[0].starts_with("the password is") && !stored(&annals).contains("plantq"));
    assert_eq!(annals.one(&["erase", "--person", "clerk", "--reason", "test"])["purged"], 1);
    clerk.remember("a fresh start", &[]);
    assert_eq!(clerk.notes(), ["a fresh start"]);
    annals.assert_sound();
}

#[test]
fn rules_keep_delete_and_exclude_notes_as_they_do_messages() {
    let annals = archive();
    let ada = Agent::new(&annals, "ada", &[]);
    let note = ada.remember("plantq1", &[]);
    let set = |policy: &str| annals.one(&["policy", "set", &annals.file("policy.toml", policy)]);
    set("[[rule]]\nname = 'notes'\nsources = ['agent']\nkeep_for = '1 year'\n\
        [[rule]]\nname = 'secrets'\nmatching = ['password']\nnever_record = true");
    annals.json(&["purge", &note, "--reason", "test"]).exits(5);
    assert_eq!(ada.run(&["remember", "the password is x"]).exits(5).object()["result"], "excluded");
    set("grace = '0 days'\n[[rule]]\nname = 'notes'\nsources = ['agent']\ndelete_after = '0 days'");
    assert_eq!(annals.one(&["retention", "apply"])["tombstone"], 1);
    assert!(ada.notes().is_empty());
    annals.one(&["retention", "apply"]);
    assert_eq!((stored(&annals), annals.all(&["list"]).len()), (String::new(), 2));
    annals.assert_sound();
}
