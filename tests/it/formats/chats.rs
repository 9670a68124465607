//! `tests/formats/make-chats` wrote the files.

use super::*;
use crate::server::{
    channels::{Proof, Scene, telegram},
    running::token,
};

fn unsearchable(annals: &Annals) -> Vec<String> {
    let mut texts = annals.texts(&["list", "--where", "is:unsearchable"]);
    texts.sort();
    texts
}

fn has_edits(annals: &Annals) -> bool {
    let shown = |id| annals.one(&["show", &text(id), "--include-hidden", "--reason", "a test"]);
    annals.all(&["list"]).iter().any(|message| shown(&message["id"]).get("earlier_versions").is_some())
}

#[test]
fn reread_marks_what_was_understood_in_part_and_reads_what_was_not_at_all() {
    let annals = kept("v1-chats");
    annals.one(&["reread"]);
    assert_eq!(unsearchable(&annals), ["partial slack", "partial teams", "partial telegram"]);
    assert_eq!(annals.texts(&["search", "crates"]), ["Order\ntwo crates"]);
    assert_eq!(annals.texts(&["list", "--matching", "says"]), ["whole, says @Ada"]);
    assert_eq!(annals.one(&["reread"])["read"], 0);
    annals.assert_sound();
}

#[test]
fn reread_tells_apart_those_who_had_one_phone_number() {
    let annals = kept("v1-chats");
    annals.one(&["reread"]);
    assert_eq!(["US.1", "US.2"].map(|id| annals.texts(&["list", "--person", id])), [["owner 1"], ["owner 2"]]);
}

#[test]
fn reread_brings_no_purged_word_out_of_a_masked_original() {
    let annals = kept("v1-chats");
    assert_eq!(annals.one(&["purge", &annals.id("5"), "--reason", "a test"])["copies"], 1);
    annals.one(&["reread"]);
    assert_eq!(annals.texts(&["search", "inspector"]), [""; 0]);
}

#[test]
fn an_import_marks_it_too_and_stores_no_edit() {
    for is_reread in [false, true] {
        let annals = kept("v1-chats");
        is_reread.then(|| annals.one(&["reread"]));
        let import = || annals.one(&["import", "slack", "teams.json", "telegram.json"]);
        assert_eq!((import()["added"].take(), counts(&import())), (0.into(), [0, 0, 4, 0, 0]));
        for text in ["partial export", "partial slack", "partial teams"] {
            assert!(unsearchable(&annals).contains(&text.into()), "{text}");
        }
        assert!(!has_edits(&annals));
    }
}

#[test]
fn reread_takes_an_ephemeral_message_out_of_its_group_whose_holds_still_keep_it() {
    let scene = Scene::of(kept("v1-chats"), &[telegram::WEBHOOK]);
    let annals = &scene.annals;
    let reader = token(annals, "reader", &["--conversation", "Studio"]);
    annals.one(&["hold", "add", "case", "--conversation", "Studio", "--reason", "a test"]);
    annals.one(&["reread"]);

    let server = scene.serve();
    for update in fs::read_to_string(annals.path("updates.jsonl")).unwrap().lines() {
        assert_eq!(telegram::post(&server.caller(""), update.parse().unwrap(), Proof::Good), Some(true));
    }
    assert_eq!(server.caller(&reader).search("whole"), ["whole aloud"]);
    assert_eq!(["aside", "crates"].map(|word| annals.all(&["list", "--matching", word]).len()), [1, 1]);
    assert!(!has_edits(annals));
    annals.json(&["purge", "--matching", "aside", "--reason", "a test"]).exits(5);
    annals.assert_sound();
}
