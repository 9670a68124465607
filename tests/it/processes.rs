//! Several commands at once, and commands that are killed.

use std::path::PathBuf;
use std::{
    process::{Child, Stdio},
    time::Duration,
};

use crate::{
    scanner::scan,
    support::{Annals, Ran, counts, files_under, said},
};

/// More than one batch.
const MESSAGES: u64 = 16_500;
const BAD_LINES: u64 = 4000;

fn chat(count: u64) -> Vec<serde_json::Value> {
    (0..count).map(|number| said(&number.to_string(), "ops", "Ada", 1, &format!("remark w{number}"))).collect()
}

fn live(annals: &Annals) -> u64 {
    let status = annals.json(&["status"]);
    if status.code == 0 { status.object()["messages"]["live"].as_u64().unwrap() } else { 0 }
}

fn spawn(annals: &Annals, arguments: &[&str]) -> Child {
    annals
        .command(&[&["--json", "--yes"], arguments].concat())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

/// An import that has committed a batch and cannot end, because nobody is reading its complaints about bad lines.
fn stalled_import(annals: &Annals) -> (Child, String) {
    annals.alone();
    let good: String = chat(MESSAGES).iter().map(|record| format!("{record}\n")).collect();
    let path = annals.file("chat.jsonl", good + &"{\"id\": 1}\n".repeat(BAD_LINES as usize));
    let mut import = spawn(annals, &["import", &path]);
    while live(annals) == 0 {
        assert!(import.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(100));
    }
    (import, path)
}

#[test]
fn search_and_forget_work_during_an_import_however_deep_the_folder_lies() {
    let mut annals = Annals::new();
    annals.data = annals.data.join("deep".repeat(40));
    let (mut import, _) = stalled_import(&annals);
    assert_eq!(annals.texts(&["search", "w17"]), ["remark w17"]);
    assert_eq!(annals.one(&["forget", "--matching", "w17", "--reason", "test"])["changed"], 1);
    assert!(import.try_wait().unwrap().is_none());
    assert_eq!(
        counts(&Ran::from(import.wait_with_output().unwrap()).exits(3).object()),
        [MESSAGES, 0, 0, 0, BAD_LINES]
    );
    assert_eq!(live(&annals), MESSAGES - 1);
}

#[test]
fn a_killed_import_verifies_and_is_completed_without_duplicates() {
    let annals = Annals::new();
    let (mut import, path) = stalled_import(&annals);
    let acknowledged = live(&annals);
    import.kill().unwrap();
    import.wait().unwrap();
    assert_eq!(annals.one(&["verify"])["ok"], true);
    assert_eq!(
        counts(&annals.json(&["import", &path]).exits(3).object()),
        [MESSAGES - acknowledged, 0, acknowledged, 0, BAD_LINES]
    );
    assert_eq!((live(&annals), annals.all(&["search", "w17"]).len()), (MESSAGES, 1));
}

#[test]
fn commands_that_start_together_all_succeed_as_holders_come_and_go() {
    let annals = Annals::new();
    let files: Vec<_> = (0..8)
        .map(|number| annals.lines(&format!("{number}.jsonl"), &[said(&number.to_string(), "ops", "Ada", 1, "hi")]))
        .collect();
    let imports: Vec<_> = files.iter().map(|file| spawn(&annals, &["import", file])).collect();
    for import in imports {
        assert_eq!(counts(&Ran::from(import.wait_with_output().unwrap()).exits(0).object()), [1, 0, 0, 0, 0]);
    }
    assert_eq!(annals.all(&["search", "hi"]).len(), 8);
    annals.assert_sound();
}

#[test]
fn a_purge_killed_at_any_moment_is_finished_or_never_begun() {
    // A word of four letters turns up in ciphertext by chance.
    let remark = |number: u32| said(&number.to_string(), "ops", "Ada", 1, &format!("remark plantq{number}"));
    let annals = Annals::with(&Vec::from_iter((0..200).map(remark)));
    annals.alone().one(&["compile"]);
    let purge = |word: &str| spawn(&annals, &["purge", "--matching", word, "--reason", "test"]);
    let steps = ["nothing", "log", "keys", "payloads", "views/store", "views/index", "views/wiki", "wiki"];
    let mut cut_short = 0;
    for (round, folder) in steps.into_iter().enumerate() {
        // It is killed as soon as it touches the folder.
        let state = || {
            let files = files_under(&annals.data.join(folder)).into_iter();
            let is_ours = |path: &PathBuf| folder != "views/store" || path.ends_with("keys");
            Vec::from_iter(files.filter(is_ours).map(|path| path.metadata().and_then(|it| it.modified()).ok()))
        };
        let (word, before) = (format!("plantq{}", 100 + round), state());
        let mut killed = purge(&word);
        while !before.is_empty() && state() == before && killed.try_wait().unwrap().is_none() {
            std::thread::yield_now();
        }
        killed.kill().unwrap();
        let was_killed = !killed.wait().unwrap().success();
        cut_short += u32::from(was_killed && annals.all(&["list", "--matching", &word]).is_empty());
        assert_eq!(annals.one(&["verify"])["ok"], true);
        assert_eq!(
            annals.all(&["list", "--matching", &word]).is_empty(),
            scan(&annals, &word).is_empty(),
            "round {round}"
        );
        Ran::from(purge(&word).wait_with_output().unwrap()).exits(0);
        assert_eq!(scan(&annals, &word), [""; 0]);
    }
    assert!(cut_short > 0, "no purge was killed after its intent was logged");
    assert_eq!(annals.one(&["status"])["messages"]["purged"], steps.len());
    annals.assert_sound();
}
