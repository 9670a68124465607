//! Backups, recovery, and what else an operator needs to survive.

mod recovery;
pub mod s3;
mod survival;
mod tails;

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{
    importing::file_server,
    server::running::{Server, token, until},
    support::{Annals, Ran, files_under, said, text},
};

fn archive() -> Annals {
    Annals::with(&[
        said("1", "ops", "Ada", 1, "the zebrax plan"),
        said("2", "ops", "Bo", 2, "another plan"),
        said("3", "lunch", "Cy", 3, "the password is quuxly today"),
    ])
}

/// Imports a message with a file of its own, of that many bytes.
fn attach(annals: &Annals, bytes: usize) {
    let origin = file_server(move |_| ("200 OK".into(), "x".repeat(bytes)));
    let file = json!({"id": "F1", "name": "a.png", "mimetype": "image/png", "url_private": format!("{origin}/f")});
    let day = json!([{"type": "message", "user": "U1", "ts": "1772366400.000100", "text": "see", "files": [file]}]);
    annals.file("slack/channels.json", json!([{"id": "C1", "name": "files"}]).to_string());
    annals.file("slack/files/2026-03-01.json", day.to_string());
    annals.one(&["import", &annals.path("slack"), "--fetch-files", "--fetch-from", &origin]);
}

fn try_backup(annals: &Annals, to: &str, more: &[&str]) -> Ran {
    annals.json(&[&["backup", "create", to, "--recovery-key", "recovery.key"], more].concat())
}

fn back_up(annals: &Annals) -> Value {
    try_backup(annals, "backup", &[]).exits(0).object()
}

fn try_recovery(into: &Annals, of: &Annals, more: &[&str]) -> Ran {
    into.json(&[&["backup", "recover", &of.path("backup"), "--recovery-key", &of.path("recovery.key")], more].concat())
}

fn recovered(of: &Annals, more: &[&str]) -> (Annals, Value) {
    let annals = Annals::new();
    let report = try_recovery(&annals, of, more).exits(0).object();
    annals.assert_sound();
    (annals, report)
}

fn purge(annals: &Annals, word: &str) -> String {
    annals.one(&["purge", "--matching", word, "--reason", "test"])["entries"][0].to_string()
}

fn warnings(annals: &Annals) -> String {
    annals.one(&["status"])["warnings"].to_string()
}

fn stored(annals: &Annals) -> Vec<(std::path::PathBuf, Vec<u8>)> {
    files_under(Path::new(&annals.path("backup")))
        .into_iter()
        .map(|path| (path.clone(), fs::read(path).unwrap()))
        .collect()
}

fn flip_a_byte(path: &Path) {
    let mut bytes = fs::read(path).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_receipt_names_a_backup_until_a_refresh_has_taken_the_purged_content_out() {
    let annals = archive();
    assert!(warnings(&annals).contains("no backup") && annals.run(&["status"]).stderr.contains("no backup"));
    assert_eq!(back_up(&annals)["made_recovery_key"], true);
    assert_eq!(warnings(&annals), "[]");
    let before = stored(&annals);
    let master_key = fs::read(annals.data.join("keys/master.key")).unwrap();
    for needle in [&b"zebrax"[..], b"ANNALS", &master_key[..64]] {
        assert!(before.iter().all(|(_, bytes)| !bytes.windows(needle.len()).any(|window| window == needle)));
    }

    let receipt = purge(&annals, "zebrax");
    assert_eq!(annals.one(&["receipt", "show", &receipt])["backups"][0]["place"], annals.path("backup"));
    assert!(annals.run(&["receipt", "show", &receipt, "--page"]).stdout.contains(&annals.path("backup")));
    assert!(warnings(&annals).contains("predates a purge"));
    assert_eq!(recovered(&annals, &[]).0.texts(&["list"]).len(), 2);
    fs::remove_dir_all(annals.path("backup/tail")).unwrap();
    assert_eq!(recovered(&annals, &[]).0.texts(&["list"]).len(), 3, "the warning is true");

    back_up(&annals);
    let shown = annals.one(&["receipt", "show", &receipt]);
    assert_eq!((&shown["backups"], &shown["backups_cleared"][0]["cleared"]["is_retired"]), (&json!([]), &json!(false)));
    assert_eq!(warnings(&annals), "[]");
    let old_parts = before.iter().filter(|(path, _)| path.parent().unwrap().ends_with("parts"));
    assert!(old_parts.clone().all(|(path, _)| !path.exists()), "the old page and ciphertext are gone");
    old_parts.for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    let (again, _) = recovered(&annals, &[]);
    assert_eq!(again.texts(&["list"]), ["another plan", "the password is quuxly today"]);
    assert_eq!(again.one(&["import", &annals.path("chat.jsonl")])["suppressed"], 1);
}

#[test]
fn a_second_disk_at_the_same_path_does_not_clear_the_first() {
    let annals = archive();
    let first = text(&back_up(&annals)["id"]);
    fs::rename(annals.path("backup"), annals.path("in-the-safe")).unwrap();
    let receipt = purge(&annals, "zebrax");
    back_up(&annals);
    assert!(warnings(&annals).contains(&format!("retire {first}")));
    annals.json(&["backup", "retire", &annals.path("backup"), "--reason", "shredded"]).fails(2, "several");
    annals.one(&["backup", "retire", &first, "--reason", "shredded"]);
    assert_eq!((warnings(&annals), annals.all(&["backup", "list"]).len()), ("[]".into(), 1));
    assert_eq!(annals.one(&["receipt", "show", &receipt])["backups_cleared"][0]["cleared"]["is_retired"], true);
}

#[test]
fn what_would_destroy_a_backup_or_other_files_is_refused() {
    let (annals, other) = (archive(), archive());
    back_up(&annals);
    annals.file("papers/thesis.txt", "mine");
    try_backup(&annals, "papers", &[]).fails(2, "is not empty");
    try_backup(&annals, "papers/thesis.txt", &[]).fails(2, "not a folder");
    try_backup(&annals, "data/views/x/../y", &[]).fails(2, "lie in each other");
    try_backup(&annals, "ftp://host/x", &[]).fails(2, "s3://");
    annals.json(&["backup", "create", "new", "--recovery-key", "new/key"]).fails(2, "lie in the backup");
    annals.json(&["backup", "create", "backup", "--recovery-key", "typo.key"]).fails(2, "no recovery key");
    annals.json(&["backup", "create", "backup", "--recovery-key", "papers/thesis.txt"]).fails(2, "64 hexadecimal");
    assert!(!Path::new(&annals.path("typo.key")).exists());

    back_up(&other);
    try_backup(&other, &annals.path("backup"), &[]).fails(2, "another recovery key");
    fs::copy(annals.path("recovery.key"), other.path("recovery.key")).unwrap();
    try_backup(&other, &annals.path("backup"), &[]).fails(2, "another archive");

    let (drill, _) = recovered(&annals, &[]);
    back_up(&annals);
    let (before, key) = (stored(&annals), annals.path("recovery.key"));
    drill.json(&["backup", "create", &annals.path("backup"), "--recovery-key", &key]).fails(2, "holds events");
    assert!(stored(&annals) == before);
}

#[test]
fn a_damaged_archive_does_not_replace_a_good_backup() {
    for folder in ["payloads", "keys/pages"] {
        let annals = archive();
        back_up(annals.alone());
        flip_a_byte(&files_under(&annals.data.join(folder))[0]);
        try_backup(&annals, "backup", &[]).fails(1, "damaged");
        assert_eq!(recovered(&annals, &[]).0.texts(&["list"]).len(), 3);
    }
}

#[test]
fn a_damaged_backup_is_not_served_and_can_be_repaired() {
    let (annals, into) = (Annals::new(), Annals::new());
    attach(&annals, 210_000);
    assert!(!annals.files("payloads/attachments").is_empty());
    let (first, second) = (back_up(&annals), back_up(&annals));
    assert!(first["bytes_sent"].as_u64() > Some(210_000) && second["bytes_sent"].as_u64() < Some(100_000), "{second}");

    flip_a_byte(Path::new(&annals.path("backup/manifest")));
    assert_eq!(recovered(&annals, &[]).0.texts(&["list"]).len(), 1, "the spare manifest serves");
    flip_a_byte(&stored(&annals).into_iter().max_by_key(|(_, bytes)| bytes.len()).unwrap().0);
    try_recovery(into.alone(), &annals, &[]).fails(1, "payloads/attachments");
    for command in ["status", "init"] {
        into.json(&[command]).fails(2, "has not finished");
    }
    assert!(into.files("keys").is_empty());
    assert_eq!(try_backup(&annals, "backup", &["--reread"]).exits(0).object()["parts_repaired"], 1);
    try_recovery(&into, &annals, &[]).exits(0);
    into.assert_sound();
}

#[test]
fn the_server_refreshes_its_backup_on_a_schedule_while_messages_arrive() {
    let annals = archive();
    back_up(annals.alone());
    let settings =
        "\n[backup]\nto = '../backup'\nrecovery_key_file = '../recovery.key'\n[schedules]\nbackup = '1 second'";
    fs::write(annals.data.join("annals.toml"), settings).unwrap();
    let server = Server::start(&annals);
    let ingest = server.caller(&token(&annals, "ingest", &[]));
    purge(&annals, "zebrax");
    let mut sent = 0;
    until("the backup was refreshed", || {
        sent += 1;
        ingest.add(&[said(&format!("n{sent}"), "ops", "Bo", 4, "more")]);
        warnings(&annals) == "[]"
    });
    assert!(!server.stop().contains("job failed"));
    let (again, report) = recovered(&annals, &[]);
    assert!(again.texts(&["search", "zebrax"]).is_empty());
    assert!(fs::read_to_string(text(&report["settings"])).unwrap().contains("\n[backup]"));
    assert!(!fs::read_to_string(again.data.join("annals.toml")).unwrap().contains("\n[backup]"));
}
