use std::fs;

use serde_json::json;

use super::{archive, back_up, flip_a_byte, purge, recovered, try_recovery, warnings};
use crate::{
    scanner::scan,
    server::running::token,
    support::{Annals, files_under, said, text},
};

#[test]
fn with_the_data_folder_gone_recovery_warns_pauses_retention_and_takes_a_new_origin() {
    let annals = archive();
    annals.one(&[
        "policy",
        "set",
        &annals.file("policy.toml", "grace = '1 day'\n[[rule]]\nname = 'all'\ndelete_after = '1 day'"),
    ]);
    let (listed, origin) = (annals.all(&["list"]), annals.one(&["status"])["origin"].clone());
    let kept = annals.file("kept", text(&annals.one(&["checkpoint"])["checkpoint"]));
    back_up(&annals);
    try_recovery(annals.alone(), &annals, &[]).fails(2, "recover into a new folder");
    fs::remove_dir_all(&annals.data).unwrap();
    let key = fs::read_to_string(annals.path("recovery.key")).unwrap();
    annals.file("recovery.key", format!("{}\n", "0".repeat(64)));
    try_recovery(&annals, &annals, &[]).fails(2, "another recovery key");
    let as_notepad_saves_it = format!("\u{feff}{}\r\n", key.trim().to_uppercase());
    annals.file("recovery.key", Vec::from_iter(as_notepad_saves_it.encode_utf16().flat_map(u16::to_le_bytes)));
    try_recovery(&annals, &annals, &["--newest"]).fails(2, "no log was given");

    assert!(try_recovery(&annals, &annals, &[]).exits(0).stderr.contains("later purges and holds may be missing"));
    assert_eq!(annals.all(&["list"]), listed);
    assert_eq!(annals.texts(&["search", "zebrax"]), ["the zebrax plan"]);
    assert_eq!(annals.one(&["verify", "--checkpoint", &kept])["ok"], true);
    let origins = [origin, annals.one(&["status"])["origin"].clone(), recovered(&annals, &[]).1["origin"].clone()];
    assert!(origins[0] != origins[1] && origins[1] != origins[2] && origins[0] != origins[2], "{origins:?}");

    assert!(warnings(&annals).contains("retention is paused"));
    annals.json(&["retention", "apply"]).fails(5, "retention is paused");
    annals.one(&["retention", "resume", "--reason", "no hold was placed"]);
    annals.json(&["retention", "resume", "--reason", "again"]).fails(2, "not paused");
    annals.one(&["retention", "apply"]);
    back_up(&annals);
    annals.assert_sound();
}

#[test]
fn a_later_log_takes_away_again_what_was_taken_after_the_backup() {
    let annals = archive();
    let more = [
        said("4", "ops", "Plantq9", 4, "erase me"),
        said("5", "ops", "Bo", 5, "hide me"),
        said("6", "ops", "Bo", 6, "blink"),
    ];
    annals.one(&["import", &annals.lines("more.jsonl", &more)]);
    let reader = token(&annals, "reader", &[]);
    let noted =
        annals.one(&["hold", "add", "old", "--matching", "zebrax", "--reason", "plantq8"])["position"].to_string();
    back_up(&annals);
    for change in [
        &["hold", "release", "old"][..],
        &["audit", "purge-reason", &noted],
        &["purge", "--where", "zebrax"],
        &["erase", "--person", "Plantq9"],
        &["redact", "--passage", "quuxly"],
        &["forget", "--matching", "hide"],
        &["forget", "--matching", "blink"],
        &["restore", "--matching", "blink"],
        &["hold", "add", "new", "--person", "Bo"],
    ] {
        annals.one(&[change, &["--reason", "test"]].concat());
    }
    annals.one(&["token", "revoke", "reader"]);
    annals.one(&["import", &annals.lines("late.jsonl", &[said("7", "ops", "Di", 7, "fleeting")])]);
    purge(&annals, "fleeting");

    let (again, report) = recovered(&annals, &["--log", annals.data.to_str().unwrap()]);
    let carried = &report["carried_over"];
    let counts = [
        "messages_purged",
        "messages_redacted",
        "messages_unknown",
        "messages_hidden",
        "erasure_requests",
        "tokens_revoked",
    ];
    assert_eq!(counts.map(|count| carried[count].as_u64().unwrap()), [3, 1, 1, 1, 1, 1], "{report}");
    assert!(report["warnings"].to_string().contains("later hold_add entries (1)"), "{report}");
    for file in ["chat.jsonl", "more.jsonl"] {
        assert_eq!(again.one(&["import", &annals.path(file)])["added"], 0);
    }
    again.one(&["compile"]);
    assert_eq!(again.texts(&["list"]), ["another plan", "blink"]);
    let told = again.json(&["people"]).stdout + &again.json(&["audit", "list"]).stdout;
    for word in ["zebrax", "quuxly", "plantq9", "plantq8"] {
        assert!(scan(&again, word).is_empty() && !told.to_lowercase().contains(word), "{word}");
    }
    assert_eq!(again.command(&["list"]).env("ANNALS_TOKEN", reader).output().unwrap().status.code(), Some(5));
    assert!(warnings(&again).contains("predates 4 purges"), "{}", warnings(&again));
    for listed in again.all(&["receipt", "list"]) {
        again.one(&["receipt", "show", &listed["receipt"].to_string()]);
    }
    again.assert_sound();
}

#[test]
fn a_log_that_survives_in_the_data_folder_is_used_as_far_as_it_verifies_and_is_kept() {
    let annals = archive();
    back_up(annals.alone());
    annals.one(&["compile"]);
    purge(&annals, "zebrax");
    annals.one(&["hold", "add", "case-1", "--person", "Bo", "--reason", "test"]);
    let last = files_under(&annals.data.join("log"))
        .into_iter()
        .find(|it| it.extension().is_some_and(|it| it == "log"))
        .unwrap();
    let whole = fs::read(&last).unwrap();
    fs::write(&last, &whole[..whole.len() - 9]).unwrap();
    let log = annals.files("log");
    for folder in ["keys", "payloads"] {
        fs::remove_dir_all(annals.data.join(folder)).unwrap();
    }
    try_recovery(&annals, &annals, &["--newest"]).fails(2, "up to a fault");
    let report = try_recovery(&annals, &annals, &[]).exits(0).object();
    assert_eq!(annals.texts(&["search", "zebrax plan"]), ["another plan"]);
    assert!(annals.files(&text(&report["earlier_log"])) == log && annals.wiki().is_empty());
    annals.assert_sound();
}

#[test]
fn only_the_newest_log_with_nothing_lost_keeps_the_origin() {
    let (annals, other) = (archive(), archive());
    back_up(&annals);
    let (log, origin) = (annals.path("data/log"), annals.one(&["status"])["origin"].clone());
    let (moved, report) = recovered(&annals, &["--log", &log, "--newest"]);
    assert_eq!((&report["origin"], &report["warnings"], warnings(&moved)), (&origin, &json!([]), "[]".into()));
    assert_ne!(recovered(&annals, &["--log", &log]).1["origin"], origin, "any copy of a log may be an old one");

    purge(&annals, "zebrax");
    let (_, report) = recovered(&annals, &["--log", &log, "--newest"]);
    assert!(report["origin"] != origin && report["retention_paused"] == true);

    back_up(&annals);
    purge(&moved, "another");
    for _ in 0..3 {
        moved.one(&["token", "create", "t", "--role", "reader"]);
        moved.one(&["token", "revoke", "t"]);
    }
    let into = Annals::new();
    try_recovery(&into, &annals, &["--log", &moved.path("data")]).fails(2, "another history");
    try_recovery(&into, &annals, &["--log", &other.path("data")]).fails(2, "another archive's");
    try_recovery(&into, &annals, &["--log", "nowhere"]).fails(2, "there is no log");
    flip_a_byte(&annals.alone().data.join(format!("log/{:020}.log", 0)));
    try_recovery(&into, &annals, &["--log", &log]).fails(2, "cannot be used");
}

#[test]
fn notes_that_were_purged_stay_gone_and_one_that_a_later_hold_kept_is_not_destroyed() {
    let annals = archive();
    let source = annals.id("1");
    let note = text(&annals.one(&["remember", "plantq1", "--tag", "plantq2", "--rests-on", &source])["id"]);
    annals.one(&["record-outcome", "plantq3", "--failed", "--note", &note]);
    annals.one(&["remember", "the evidence", "--rests-on", &source]);
    for words in ["plantq4 by itself", "in the bin", "an innocent one"] {
        annals.one(&["remember", words]);
    }
    back_up(&annals);
    annals.one(&["hold", "add", "case-1", "--matching", "evidence", "--reason", "test"]);
    annals.one(&["forget", "--matching", "bin", "--reason", "test"]);
    for word in ["zebrax", "plantq4"] {
        purge(&annals, word);
    }

    let (from_the_log, report) = recovered(&annals, &["--log", annals.data.to_str().unwrap()]);
    back_up(&annals);
    for again in [from_the_log, recovered(&annals, &[]).0] {
        let stored = again.texts(&["list", "--source", "agent", "--include-hidden", "--reason", "look"]);
        assert_eq!(stored, ["the evidence", "in the bin", "an innocent one"]);
        assert_eq!(again.texts(&["notes"]), ["an innocent one"]);
        assert_eq!(again.one(&["status"])["notes"]["purged"], 3);
        assert!(again.all(&["notes", "--outcomes"]).is_empty() && scan(&again, "plantq").is_empty());
        for words in ["plantq1", "plantq4 by itself"] {
            assert_eq!(again.json(&["remember", words]).exits(5).object()["result"], "suppressed");
        }
    }
    assert_eq!(["messages_purged", "messages_hidden"].map(|count| &report["carried_over"][count]), [4, 1]);
}

#[test]
fn what_was_closed_withdrawn_undone_or_masked_after_the_backup_does_not_show_again() {
    let annals = archive();
    annals.one(&["import", &annals.lines("mistake.jsonl", &[said("4", "ops", "Di", 4, "plantq1")])]);
    let import = text(&annals.all(&["import", "list"])[1]["id"]);
    let correction = text(&annals.one(&["correct", &annals.id("2"), "plantq2"])["id"]);
    annals.one(&["import", &annals.lines("board.jsonl", &[said("5", "board", "Di", 5, "plantq3")])]);
    annals.one(&["hold", "add", "case-1", "--person", "Cy", "--reason", "test"]);
    back_up(&annals);
    for change in [
        &["import", "undo", &import][..],
        &["derived", "withdraw", &correction],
        &["conversations", "set-visibility", "board", "private"],
        &["redact", "--passage", "quuxly"],
    ] {
        annals.one(&[change, &["--reason", "test"]].concat());
    }

    let (again, report) = recovered(&annals, &["--log", annals.data.to_str().unwrap()]);
    again.one(&["compile"]);
    assert!(again.wiki().contains("another plan") && !again.wiki().contains("plantq"));
    assert_eq!(again.texts(&["list"]), ["the zebrax plan", "another plan", "plantq3"]);
    let left = report["carried_over"]["not_carried"].as_array().unwrap();
    assert_eq!(Vec::from_iter(left.iter().map(|it| &it["action"])), ["set_visibility", "redact"]);
}
