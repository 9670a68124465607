//! A name never makes two people one, and an erased one names nothing any longer.

use serde_json::json;

use crate::{
    formats::kept,
    masks::{WHY, act, add, mail},
    scanner::scan_sealed,
    support::{Annals, counts, files_under, said, text},
};

#[test]
fn a_bare_name_belongs_to_its_source_until_it_is_linked() {
    let annals = Annals::new();
    let import = |source, row| annals.one(&["import", &annals.lines("in.jsonl", &[row]), "--source", source]);
    import("crm", said("1", "repairs", "Alex", 1, "the plumber"));
    import("desk", said("2", "audit", "Alex", 2, "the auditor"));
    assert_eq!(counts(&import("desk", said("1", "repairs", "Alex", 1, "the plumber"))), [0, 0, 1, 0, 0]);
    import("desk", said("3", "lunch", "Alex", 3, "the auditor again"));
    let [one, other] = &Vec::from_iter(annals.all(&["people"]).iter().map(|it| text(&it["id"])))[..] else {
        panic!("two")
    };

    let policy = annals.file("policy.toml", "[[rule]]\nname = 'r'\npeople = ['Alex']\ndelete_after = '1 day'\n");
    annals.json(&["policy", "set", &policy]).fails(2, "ambiguous");
    for command in [
        &["erase", "--person", "Alex"][..],
        &["export", "--out", "x", "--person", "Alex"],
        &["export", "--out", "x", "--where", "from:alex"],
    ] {
        annals.json(&[command, &WHY].concat()).fails(2, "ambiguous");
    }
    assert_eq!(annals.one(&["erase", "--person", one, "--dry-run"])["purged"], 1);
    act(&annals, &["people", "link", one, other]);
    assert_eq!(act(&annals, &["export", "--out", "x", "--person", "Alex"])["messages"], 3);
}

#[test]
fn a_name_in_an_export_from_an_unnamed_phone_belongs_to_its_chat() {
    for (flags, left) in [(&[][..], &["the auditor"][..]), (&["--source", "one-phone"], &[])] {
        let annals = Annals::new();
        let import = |chat: &str, day: u32, said: &str| {
            let file = annals
                .file(&format!("WhatsApp Chat with {chat}.txt"), format!("{day}/03/2026, 10:00 - Alex: {said}\n"));
            counts(&annals.one(&[&["import", &file], flags].concat()))
        };
        import("Repairs", 14, "the plumber");
        import("Audit", 15, "the auditor");
        import("Repairs", 16, "the plumber again");
        act(&annals, &["erase", "--person", &text(&annals.all(&["list"])[0]["author"]["id"])]);
        assert_eq!(import("Repairs", 17, "still the plumber"), [0, 0, 0, 1, 0]);
        assert_eq!(annals.texts(&["list"]), left);
        annals.assert_sound();
    }
}

#[test]
fn an_erasure_is_done_only_when_no_conversation_bears_the_name_and_none_takes_it_again() {
    let annals = Annals::new();
    let chat = "14/03/2026, 10:00 - Hana Sato: I am moving\n14/03/2026, 10:01 - Bo: good luck\n";
    add(&annals, "WhatsApp Chat with Hana Sato.txt", chat);
    act(&annals, &["hold", "add", "case", "--person", "Bo"]);
    act(&annals, &["erase", "--person", "Hana Sato"]);
    let request = annals.all(&["erase", "list"]).remove(0);
    assert_eq!(
        (&request["state"], request["withheld"][0]["conversations"].as_array().unwrap().len()),
        (&json!("withheld"), 1)
    );

    act(&annals, &["hold", "release", "case"]);
    assert_eq!(counts(&add(&annals, "WhatsApp Chat with Hana Sato.txt", chat)), [0, 0, 1, 1, 0]);
    assert_eq!(annals.all(&["erase", "list"])[0]["state"], "done");
    assert_eq!(scan_sealed(&annals, "sato"), [0; 0]);
    assert_eq!(annals.all(&["conversations"]).len(), 1);
    annals.assert_sound();
}

#[test]
fn another_alexs_chat_keeps_its_name() {
    let annals = Annals::new();
    for (source, said) in
        [("adas", "14/03/2026, 10:00 - Alex: the plumber\n"), ("bos", "15/03/2026, 10:00 - Alex: the auditor\n")]
    {
        let name = if source == "bos" { "WhatsApp Chat with Alex.txt" } else { "WhatsApp Chat with Repairs.txt" };
        annals.one(&["import", &annals.file(name, said), "--source", source]);
    }
    act(&annals, &["erase", "--person", &text(&annals.all(&["list"])[0]["author"]["id"])]);
    let [left] = &annals.all(&["list"])[..] else { panic!("one is left") };
    assert_eq!([&left["author"]["name"], &left["conversation"]["name"]], ["Alex"; 2]);
}

#[test]
fn no_wiki_file_is_named_for_someone_erased_and_mail_to_them_is_counted_apart() {
    let annals = Annals::new();
    add(&annals, "0.eml", &mail("0", "Hana Sato <all@example.com>", 1, "Hello", "", "Hello."));
    let note = annals.file(
        "notes/Leave for Hana Sato.md",
        "The leave was granted. It begins in May, and ends in June.\n".repeat(40),
    );
    annals.one(&["import", &note, "--format", "document", "--visibility", "open"]);
    add(&annals, "1.eml", &mail("1", "bo@example.com", 2, "Lunch", "", "At noon."));
    annals.one(&["compile"]);
    let named = || {
        files_under(&annals.data.join("wiki")).iter().filter(|it| it.to_string_lossy().contains("hana-sato")).count()
    };
    assert!(named() >= 2);
    act(&annals, &["erase", "--person", "Hana Sato"]);
    assert_eq!(named(), 0);
    let counted = annals.one(&["count", "--where", "to:all@example.com"]);
    assert_eq!([&counted["messages"], &counted["hidden"]], [0, 1]);
    annals.assert_sound();
}

#[test]
fn a_hold_of_format_1_on_a_name_covers_it_in_a_new_source() {
    let annals = kept("v1-registers");
    for (id, source) in [("90", "import"), ("91", "another")] {
        annals.one(&[
            "import",
            &annals.lines("in.jsonl", &[said(id, "new", "Ada", 2, "marmalade")]),
            "--source",
            source,
        ]);
    }
    let authors = Vec::from_iter(
        annals.all(&["list", "--matching", "marmalade"]).into_iter().map(|it| text(&it["author"]["id"])),
    );
    assert!(authors[0] == "p4" && authors[1] != "p4", "{authors:?}");
    assert_eq!(annals.json(&["purge", "--matching", "marmalade", WHY[0], WHY[1]]).exits(5).object()["refused"], 2);
}
