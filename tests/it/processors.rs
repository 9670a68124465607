//! An admin's own programs, pinned by their hash.

use serde_json::json;

use crate::{
    scanner::scan,
    server::running::{Server, token},
    support::{Annals, Ran, said, text},
};

/// Labels each message with its last word, and leaves a copy of its input where it runs.
const LABELLER: &str = r#"#!/bin/sh
tee copy | sed -E 's/.*"id":"(m[0-9]+)".*"text":"[^"]* ([a-z0-9]+)".*/{"id":"\1","label":"\2"}/'
"#;

fn archive() -> Annals {
    let mut private = said("4", "board", "Cy", 4, "about cuts");
    private["private"] = json!(true);
    let open = [said("1", "ops", "Ada", 1, "about plantq1"), said("2", "ops", "Bo", 2, "about disks")];
    Annals::with(&[&open[..], &[said("3", "lunch", "Bo", 3, "about soup"), private]].concat())
}

fn trust(annals: &Annals, program: &str, flags: &[&str]) -> Ran {
    annals.json(&[&["processor", "trust", "tagger", &annals.file("tagger.sh", program)], flags].concat())
}

fn labels(annals: &Annals) -> Vec<String> {
    annals.all(&["processor", "findings"]).iter().map(|finding| text(&finding["label"])).collect()
}

fn run(annals: &Annals) -> u64 {
    annals.one(&["processor", "run"])["messages"].as_u64().unwrap()
}

#[test]
fn findings_are_derived_content_and_go_with_any_message_of_their_batch() {
    let annals = archive();
    annals.one(&["remember", "about notes", "--shared"]);
    trust(&annals, LABELLER, &[]).exits(0);
    assert_eq!([run(&annals), run(&annals)], [3, 0]);
    assert_eq!(labels(&annals), ["plantq1", "disks", "soup"]);
    let mut scoped = annals.command(&["processor", "findings", "--json"]);
    let scoped =
        Ran::from(scoped.env("ANNALS_TOKEN", token(&annals, "agent", &["--conversation", "lunch"])).output().unwrap());
    assert_eq!(scoped.object()["label"], "soup");

    let id = annals.id("1");
    annals.one(&["forget", &id, "--reason", "test"]);
    assert_eq!(labels(&annals), ["soup"]);
    assert_eq!(run(&annals), 1);
    annals.one(&["restore", &id, "--reason", "test"]);
    assert_eq!(labels(&annals), ["plantq1", "disks", "soup"]);
    annals.one(&["purge", &id, "--reason", "test"]);
    assert_eq!(labels(&annals), ["disks", "soup"]);
    assert_eq!(scan(&annals, "plantq1"), [""; 0]);

    std::fs::remove_file(annals.path("tagger.sh")).unwrap();
    annals.assert_sound();
    annals.one(&["replay"]);
    assert_eq!(labels(&annals), ["disks", "soup"]);
    annals.one(&["processor", "remove", "tagger"]);
    assert!(labels(&annals).is_empty());
}

#[test]
fn a_changed_program_does_not_run_until_it_is_trusted_again() {
    let annals = archive();
    let hash = text(&trust(&annals, LABELLER, &[]).exits(0).object()["sha256"]);
    assert_eq!(annals.all(&["audit", "list"]).pop().unwrap()["name"], format!("tagger sha256:{hash}"));
    let (sign, changed) = (annals.path("ran"), format!("{LABELLER}touch {}\n", annals.path("ran")));
    annals.file("tagger.sh", &changed);
    assert!(annals.json(&["processor", "run"]).exits(1).stdout.contains("has changed"));
    assert!(annals.json(&["lint", "--quick"]).stdout.contains("processor_changed"));
    trust(&annals, &changed, &["--sha256", &hash]).fails(5, "not the one expected");
    assert!(!std::fs::exists(&sign).unwrap());

    trust(&annals, &changed, &["--conversation", "board"]).exits(0);
    assert_eq!((run(&annals), labels(&annals)), (1, vec!["cuts".into()]));
    assert!(std::fs::exists(&sign).unwrap());
}

#[test]
fn a_program_that_misbehaves_stores_nothing_and_is_told_why() {
    let annals = archive();
    let (id, elsewhere) = (annals.id("1"), annals.id("4"));
    let claim = |quote: &str| format!("echo '{}'", json!({"id": id, "claim": "a plant", "quote": quote}));
    for (body, error) in [
        ("echo plantq1 >&2; exit 3".into(), "exit status: 3"),
        ("echo; echo plantq1".into(), "line 2 of the program's output is not an object"),
        (format!("echo '{}'", json!({"id": elsewhere, "label": "x"})), "was not shown"),
        (claim("plantq1 is fine"), "not in the message"),
        ("exec yes".into(), "more than 512 KiB"),
        ("exec sleep 600".into(), "more than 1 seconds"),
    ] {
        let seconds = if body.contains("sleep") { "1" } else { "60" };
        trust(&annals, &format!("#!/bin/sh\n{body}\n"), &["--timeout-seconds", seconds]).exits(0);
        let ran = annals.json(&["processor", "run"]).exits(1);
        assert!(ran.stdout.contains(error) && !(ran.stdout + &ran.stderr).contains("plantq"), "{body}");
        assert!(labels(&annals).is_empty());
    }
    let program = format!("#!/bin/sh\ntest -z \"$ANNALS_DATA\" && {}\n", claim("plantq1"));
    trust(&annals, &program, &["--conversation", "ops"]).exits(0);
    assert_eq!((run(&annals), text(&annals.one(&["processor", "findings", &id])["claim"])), (2, "a plant".into()));
}

#[test]
fn no_token_can_trust_a_program_by_any_route() {
    let annals = archive();
    let (admin, program) = (token(&annals, "admin", &[]), annals.file("tagger.sh", LABELLER));
    let server = Server::start(&annals);
    let request = json!({"name": "tagger", "program": program});
    server.caller(&admin).operate("trust_processor", request).fails(404, "no such route");
    let mut locally = annals.command(&["--yes", "processor", "trust", "tagger", &program]);
    Ran::from(locally.env("ANNALS_TOKEN", &admin).output().unwrap()).fails(5, "only the archive's owner");
    assert!(annals.all(&["processor", "list"]).is_empty());
}
