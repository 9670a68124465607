use std::fs;

use crate::{
    auditing::{eventful, saved},
    server::running::{Server, hold, token, until},
    support::{Annals, counts, said, text},
};

#[test]
fn what_was_signed_before_a_rotation_still_verifies() {
    let (annals, auditor) = (eventful(), Annals::new());
    let (old_key, checkpoint) = (saved(&annals, "old", &["key"]), saved(&annals, "checkpoint", &["checkpoint"]));
    let purge = annals.all(&["receipt", "list"])[0]["receipt"].to_string();
    let (receipt, export) = (saved(&annals, "receipt", &["receipt", "show", &purge]), annals.path("export"));
    annals.one(&["export", "--everything", "--out", &export, "--reason", "test"]);

    let new_key = text(&annals.one(&["key", "rotate", "--reason", "yearly"])["key"]);
    assert_eq!(annals.one(&["key", "rotate-master", "--reason", "yearly"])["finished"], true);
    let all_keys = saved(&annals, "all", &["key", "--all"]);
    let reissued = saved(&annals, "reissued", &["receipt", "show", &purge]);
    for key in [&old_key, &new_key, &all_keys] {
        annals.one(&["verify", "--key", key, "--checkpoint", &checkpoint]);
        auditor.one(&["verify", annals.data.join("log").to_str().unwrap(), "--key", key]);
    }
    for key in [&old_key, &all_keys] {
        auditor.one(&["receipt", "check", &receipt, "--key", key]);
        auditor.one(&["export", "verify", &export, "--key", key]);
    }
    auditor.run(&["receipt", "check", &receipt, "--key", &new_key]).exits(4);
    auditor.one(&["receipt", "check", &reissued, "--key", &all_keys]);
    annals.one(&["receipt", "check", &receipt]);
    let grown = saved(&annals, "grown", &["prove", "--since", &checkpoint]);
    auditor.one(&["verify", &grown, "--key", &all_keys, "--checkpoint", &checkpoint]);

    assert_eq!(counts(&annals.one(&["import", &annals.path("chat.jsonl")]))[3], 1, "the purged one is refused");
    annals.assert_sound();
}

#[test]
fn a_master_key_kept_elsewhere_takes_over_once_the_settings_give_it() {
    let annals = eventful();
    let (settings, own_file) = (annals.alone().data.join("annals.toml"), annals.data.join("keys/master.key"));
    let old = annals.file("old.key", fs::read(&own_file).unwrap());
    assert_eq!(
        annals.one(&["key", "rotate-master", "--new-key-file", "new.key", "--reason", "test"])["finished"],
        false
    );
    assert!(annals.one(&["verify"])["not_checked"].to_string().contains("has not finished"));

    fs::write(&settings, format!("[keys]\nmaster_key_command = [\"cat\", \"{}\"]", annals.path("new.key"))).unwrap();
    assert!(!annals.one(&["verify"])["not_checked"].to_string().contains("has not finished") && !own_file.exists());
    assert_eq!(annals.texts(&["list"]), ["kumquat again"]);
    annals.json(&["key", "rotate-master", "--reason", "test"]).fails(2, "--new-key-file");
    fs::write(&settings, format!("[keys]\nmaster_key_file = \"{old}\"")).unwrap();
    annals.run(&["list"]).fails(1, "master key");
}

#[test]
fn a_source_goes_on_writing_through_rotations_and_a_removed_one_loses_its_key() {
    let annals = eventful();
    for name in ["office", "shop"] {
        hold(&annals).engine().unwrap().archive.write(|writer| writer.add_source(&Default::default(), name)).unwrap();
    }
    let holders =
        || Vec::from_iter(annals.all(&["key", "list"]).iter().filter_map(|it| Some(it["source"].as_str()?.to_owned())));
    annals.one(&["key", "retire", "office", "--reason", "gone"]);
    annals.json(&["key", "retire", "office", "--reason", "gone"]).fails(2, "holds no key");
    assert_eq!(holders(), ["shop"]);

    // As if the server's upkeep had last run long ago.
    let stamp = fs::File::create(annals.data.join("state/last-upkeep")).unwrap();
    stamp.set_modified(std::time::UNIX_EPOCH).unwrap();
    let server = Server::start(&annals);
    let caller = server.caller(&token(&annals, "ingest", &[]));
    caller.add(&[said("3", "ops", "Cy", 3, "before")]);
    until("the removed source's key was retired", || holders() == ["api"]);
    annals.json(&["key", "retire", "api", "--reason", "test"]).fails(5, "in use");
    for rotation in [&["rotate", "--source", "api"][..], &["rotate"], &["rotate-master"]] {
        annals.one(&[&["key"], rotation, &["--reason", "test"]].concat());
    }
    caller.add(&[said("4", "ops", "Cy", 4, "after")]);
    server.stop();
    assert_eq!(annals.texts(&["list", "--source", "api"]), ["before", "after"]);
    annals.assert_sound();
}

#[test]
fn agents_and_monitors_keep_their_keys_although_they_are_no_sources() {
    let annals = eventful();
    annals.one(&["remember", "a note"]);
    for name in ["drop", "shop"] {
        hold(&annals).engine().unwrap().archive.write(|writer| writer.add_source(&Default::default(), name)).unwrap();
    }
    annals.file("data/annals.toml", "[monitors.drop]\ninbox = '../inbox'\nevery = 'off'");
    fs::File::create(annals.data.join("state/last-upkeep")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    let server = Server::start(&annals);
    until("the removed source's key was retired", || !annals.json(&["key", "list"]).stdout.contains("shop"));
    server.stop();
    for name in ["agent", "drop"] {
        annals.json(&["key", "retire", name, "--reason", "test"]).fails(5, "in use");
    }
}
