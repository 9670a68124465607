//! What was written in each released format can still be read, and a later format is refused.
//!
//! `tests/formats/make` wrote the files, and says what they hold.

mod chats;
mod migration;
mod newer;
mod rereading;

use std::{fs, path::Path};

use crate::{
    scanner::scan,
    support::{Annals, copy_folder, counts, files_under, text},
};

const FORMATS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats");

/// A copy of a sample's folder, whose archive is the data folder.
pub fn kept(sample: &str) -> Annals {
    let annals = Annals::new();
    copy_folder(&Path::new(FORMATS).join(sample), Path::new(&annals.alone().path("")));
    fs::rename(annals.path("archive"), &annals.data).unwrap();
    annals
}

/// The archive and its backup in the present format, beside the evidence that format 1 wrote.
fn migrated() -> Annals {
    let annals = kept("v1");
    annals.one(&["backup", "create", "backup", "--recovery-key", "recovery.key"]);
    annals
}

fn each_format() -> [Annals; 2] {
    [kept("v1"), migrated()]
}

fn assert_holds_what_was_written(annals: &Annals) {
    assert_eq!(
        annals.texts(&["list", "--conversation", "kiln"]),
        [
            "When do we fire the kiln?",
            "We fire the kiln on Tuesday.",
            "The glaze needs 40 grams of cobalt.",
            "The gate code is [redacted] until Friday."
        ]
    );
    assert_eq!(annals.one(&["show", &annals.id("2")])["author"]["name"], "Bo");
    let hidden = annals.json(&["list", "--include-hidden", "--reason", "a test"]).exits(0).stdout;
    assert!(hidden.contains("on Monday") && hidden.contains("hideous"), "{hidden}");
    assert!(!hidden.contains("zebrax") && !hidden.contains("quokkaz"), "{hidden}");
    assert_eq!(annals.all(&["search", "stoneware"])[0]["subject"], "An order");
    assert!(annals.run(&["recommend", "kiln stalls"]).exits(0).stdout.contains("thermocouple"));
    assert_eq!(annals.all(&["token", "list"])[0]["role"], "agent");

    annals.one(&["compile"]);
    assert!(annals.wiki().contains("It needs 4 grams") && !annals.wiki().contains("landlord"));
    annals.one(&["export", "--source", "whatsapp", "--out", "out", "--reason", "a test"]);
    let readings: String = (1..=14000).map(|number| format!("{number}\n")).collect();
    let exported = files_under(Path::new(&annals.path("out")));
    assert!(exported.iter().any(|path| fs::read(path).unwrap() == readings.as_bytes()), "{exported:?}");
}

#[test]
fn an_archive_opens_verifies_replays_and_is_read() {
    for annals in each_format() {
        assert_eq!(annals.one(&["verify", "--key", "first.key", "--checkpoint", "early.checkpoint"])["ok"], true);
        assert_holds_what_was_written(&annals);
        annals.assert_sound();
    }
}

#[test]
fn its_guards_and_its_purges_still_stand() {
    for annals in each_format() {
        annals.json(&["purge", "--matching", "cobalt", "--reason", "a test"]).exits(5);
        annals.json(&["purge", "--conversation", "board", "--reason", "a test"]).exits(5);
        let [added, updated, ..] = counts(&annals.one(&["import", "chat.jsonl"]));
        assert_eq!((added, updated), (0, 0));
        assert_eq!([scan(&annals, "zebrax"), scan(&annals, "quokkaz")].concat(), [""; 0]);

        assert_eq!(annals.one(&["restore", "--matching", "hideous", "--reason", "a test"])["changed"], 1);
        annals.one(&["hold", "release", "recipe", "--reason", "a test"]);
        assert_eq!(annals.one(&["purge", "--matching", "cobalt", "--reason", "a test"])["changed"], 1);
        assert_eq!(scan(&annals, "cobalt"), [""; 0]);
        annals.assert_sound();
    }
}

#[test]
fn its_backup_recovers() {
    for annals in each_format() {
        fs::remove_dir_all(&annals.data).unwrap();
        annals.one(&["backup", "recover", "backup", "--recovery-key", "recovery.key"]);
        assert_holds_what_was_written(&annals);
    }
}

#[test]
fn its_evidence_is_checked_without_it() {
    for annals in each_format() {
        fs::remove_dir_all(&annals.data).unwrap();
        let report = annals.one(&["verify", "bundle", "--key", "first.key", "--checkpoint", "early.checkpoint"]);
        assert_eq!(text(&report["key"]), fs::read_to_string(annals.path("last.key")).unwrap().trim());
        assert_eq!(annals.one(&["export", "verify", "export", "--key", "last.key"])["ok"], true);
        assert_eq!(annals.one(&["receipt", "check", "receipt.json", "--key", "last.key"])["ok"], true);
    }
}
