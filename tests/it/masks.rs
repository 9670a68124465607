//! What is forgotten is not shown where others repeat it, and nothing of theirs is lost.

use std::fs;

use serde_json::{Value, json};

use crate::{
    scanner::scan_sealed,
    server::running::token,
    support::{Annals, said, text},
};

pub const SECRET: &str = "The inspector took the envelope on Tuesday behind the loading dock";
pub const WHY: [&str; 2] = ["--reason", "a test"];

pub fn mail(id: &str, from: &str, hour: u32, subject: &str, more: &str, body: &str) -> String {
    format!(
        "Message-ID: <{id}@example.com>\nDate: 14 Mar 2026 {hour:02}:00:00 +0000\nFrom: {from}\nTo: all@example.com\n\
         Subject: {subject}\n{more}\n{body}\n"
    )
}

pub fn add(annals: &Annals, name: &str, contents: &str) -> Value {
    annals.one(&["import", &annals.file(name, contents), "--visibility", "open"])
}

pub fn act(annals: &Annals, arguments: &[&str]) -> Value {
    annals.one(&[arguments, &WHY].concat())
}

fn reply(id: &str, parent: &str, hour: u32, body: &str) -> String {
    mail(id, "ada@example.com", hour, "Re: Falcon", &format!("In-Reply-To: <{parent}@example.com>\n"), body)
}

/// With the ids of Bo's mail and of Ada's reply, which has a file.
fn thread() -> (Annals, String, String) {
    let annals = Annals::new();
    add(&annals, "1.eml", &mail("1", "Bo Lind <bo@example.com>", 10, "Falcon", "", SECRET));
    let headers = "In-Reply-To: <1@example.com>\nContent-Type: multipart/mixed; boundary=b\n";
    let body = format!(
        "--b\n\nUnderstood, kumquat.\n\nOn Sat, Bo wrote:\n> {SECRET}\n--b\nContent-Disposition: attachment; filename=n.txt\n\nmedlar\n--b--"
    );
    add(&annals, "2.eml", &mail("2", "ada@example.com", 11, "Re: Falcon", headers, &body));
    let ids = ["1@example.com", "2@example.com"].map(|origin| annals.id(origin));
    let [source, copy] = ids;
    (annals, source, copy)
}

fn finds(annals: &Annals, word: &str) -> [usize; 3] {
    let wiki = annals.wiki().matches(word).count().min(1);
    [
        annals.all(&["search", word, "--words-only"]).len().min(1),
        annals.all(&["list", "--matching", word]).len().min(1),
        wiki,
    ]
}

fn exported(annals: &Annals, name: &str, more: &[&str]) -> (Value, String) {
    let manifest = act(annals, &[&["export", "--out", name], more].concat());
    let files = crate::support::files_under(annals.path(name).as_ref());
    (manifest, files.iter().map(|file| fs::read_to_string(file).unwrap()).collect())
}

#[test]
fn forgetting_masks_the_quote_until_a_restore() {
    let (annals, source, copy) = thread();
    annals.one(&["compile"]);
    assert_eq!(annals.one(&["forget", &source, "--dry-run"])["copies"], json!([copy]));
    let done = act(&annals, &["forget", &source]);
    assert_eq!(
        [&done["copies"], &done["copies_are"], &done["copy_ids"]],
        [&json!(1), &json!("masked"), &json!([copy])]
    );
    assert_eq!(
        [finds(&annals, "envelope"), finds(&annals, "medlar"), finds(&annals, "kumquat")],
        [[0; 3], [0; 3], [1; 3]]
    );
    let shown = annals.one(&["show", &copy]);
    assert_eq!((&shown["masked"], &shown["attachments"][0]["stored"]), (&json!(true), &json!(false)));
    assert!(text(&act(&annals, &["show", &copy, "--include-hidden"])["text"]).contains(SECRET));
    assert_eq!(annals.one(&["count", "--matching", "envelope"])["hidden"], 2);
    assert!(annals.run(&["search", "envelope"]).stderr.contains("Not counted"));
    let reader = annals
        .command(&["--json", "count", "--matching", "envelope"])
        .env("ANNALS_TOKEN", token(&annals, "reader", &[]))
        .output();
    assert!(!String::from_utf8(reader.unwrap().stdout).unwrap().contains("hidden"));
    annals.assert_sound();

    assert_eq!(act(&annals, &["restore", &source])["copy_ids"], json!([copy]));
    assert_eq!((finds(&annals, "medlar")[0], annals.all(&["list", "--matching", "envelope"]).len()), (1, 2));
    assert_eq!(annals.all(&["mask", "list"]), [Value::Null; 0]);
}

#[test]
fn a_mask_outlasts_a_purge_a_redaction_and_a_second_import_until_it_is_lifted() {
    let (annals, source, copy) = thread();
    let receipt = act(&annals, &["purge", &source])["entries"][0].to_string();
    assert_eq!(annals.one(&["receipt", "show", &receipt])["copies"], json!({"are": "masked", "messages": 1}));
    act(&annals, &["redact", "--passage", "kumquat. On Sat, Bo wrote: The inspector"]);
    annals.one(&["import", "2.eml"]);
    assert_eq!(annals.texts(&["list"]), ["Understood, [redacted][masked]"]);
    annals.assert_sound();

    act(&annals, &["mask", "lift", &copy]);
    assert!(annals.texts(&["list"])[0].ends_with("[redacted] took the envelope on Tuesday behind the loading dock"));
    assert_eq!(annals.all(&["audit", "list"]).pop().unwrap()["action"], "unmask");
    annals.json(&["mask", "lift", &copy, WHY[0], WHY[1]]).fails(2, "has no mask");
}

#[test]
fn copies_are_destroyed_or_kept_on_request() {
    for steps in [
        &[&["purge", "--with-copies"][..]][..],
        &[&["forget", "--with-copies"], &["purge"]],
        &[&["purge"], &["mask", "destroy"]],
    ] {
        let (annals, source, copy) = thread();
        for step in steps {
            act(&annals, &[step, &[if step[0] == "mask" { &copy[..] } else { &source }][..]].concat());
        }
        assert_eq!(scan_sealed(&annals, "envelope"), [0; 0], "{steps:?}");
        assert_eq!((&annals.one(&["show", &copy])["masked"], finds(&annals, "medlar")[0]), (&Value::Null, 1));
        annals.assert_sound();
    }
    let (annals, source, _) = thread();
    let said = annals.run(&["purge", &source, "--keep-copies", "--yes", WHY[0], WHY[1]]).exits(0).stdout;
    assert!(said.contains("stay, quoted or forwarded, in 1 other message"), "{said}");
    add(&annals, "3.eml", &reply("3", "1", 12, &format!("Late.\n\n> {SECRET}")));
    assert_eq!(annals.all(&["list", "--matching", "envelope"]).len(), 2);
}

#[test]
fn an_export_counts_masks_and_what_is_held_goes_out_whole() {
    let (annals, source, _) = thread();
    act(&annals, &["purge", &source]);
    let (counts, files) = exported(&annals, "plain", &["--everything"]);
    assert!(
        counts["masked"] == 1 && files.contains("kumquat") && !files.contains("envelope") && !files.contains("medlar")
    );
    assert_eq!(exported(&annals, "by-word", &["--matching", "envelope"]).0["hidden_left_out"], 1);

    assert_eq!(act(&annals, &["hold", "add", "case", "--matching", "envelope"])["messages"], 1);
    let (counts, files) = exported(&annals, "held", &["--matching", "envelope"]);
    assert!(
        counts["masks_ignored"] == 1 && counts["masked"] == 0 && files.contains(SECRET) && files.contains("medlar")
    );
    assert!(!exported(&annals, "hers", &["--about", "ada@example.com", "--include-hidden"]).1.contains("envelope"));
}

#[test]
fn the_quotes_of_later_replies_are_masked_but_not_after_an_expiry() {
    let (annals, source, _) = thread();
    act(&annals, &["purge", &source]);
    add(&annals, "3.eml", &reply("3", "1", 12, &format!("Late.\n\n> {SECRET}")));
    add(&annals, "4.eml", &reply("4", "3", 13, &format!("Later.\n\n> Late.\n>\n> > {SECRET}")));
    assert_eq!(annals.texts(&["list"])[1..], ["Late.\n\n[masked]", "Later.\n\n> Late.\n>\n> > [masked]"]);
    assert!(!annals.json(&["list"]).stdout.contains("Falcon"));
    annals.assert_sound();

    let (annals, ..) = thread();
    let policy = "grace = '0 days'\n[[rule]]\nname = 'r'\npeople = ['bo@example.com']\ndelete_after = '1 day'\n";
    annals.one(&["policy", "set", &annals.file("policy.toml", policy)]);
    annals.one(&["retention", "apply"]);
    add(&annals, "3.eml", &reply("3", "1", 12, &format!("Late.\n\n> {SECRET}")));
    assert_eq!((annals.all(&["list"]).len(), annals.all(&["list", "--matching", "envelope"]).len()), (2, 2));
}

#[test]
fn a_quoted_header_loses_the_subject_and_a_stranger_keeps_the_same_one() {
    let annals = Annals::new();
    add(&annals, "1.eml", &mail("1", "Bo Lind <bo@example.com>", 10, "Budget", "", "See you."));
    let quoted = "Fine.\n\n-----Original Message-----\nFrom: Bo Lind\nSent: Saturday\nBetreff: AW: Budget\n\nSee you.";
    add(&annals, "2.eml", &mail("2", "ada@example.com", 11, "RE: Budget", "", quoted));
    add(&annals, "3.eml", &mail("3", "cy@example.com", 12, "RE: Budget", "", &quoted.replace("Bo Lind", "Di Roy")));
    assert_eq!(act(&annals, &["erase", "--person", "bo@example.com", "--with-copies"])["copies"], 1);
    let [left] = &annals.all(&["list", "--matching", "budget"])[..] else { panic!("one is left") };
    assert_eq!(left["origin_id"], "3@example.com");
}

#[test]
fn an_attached_mail_loses_the_subject_that_it_is_named_for() {
    for (step, name) in [(&["forget"][..], ""), (&["purge", "--with-copies"], "; filename=Okapi_liability.eml")] {
        let (annals, first) = (Annals::new(), mail("1", "bo@example.com", 10, "Okapi liability", "", SECRET));
        add(&annals, "1.eml", &first);
        let source = text(&annals.one(&["list"])["id"]);
        let part = format!("Content-Type: message/rfc822\nContent-Disposition: attachment{name}\n\n{first}");
        let body = format!("--b\n\nSee this.\n--b\n{part}\n--b--");
        add(
            &annals,
            "2.eml",
            &mail("2", "ada@example.com", 11, "FYI", "Content-Type: multipart/mixed; boundary=b\n", &body),
        );
        assert_eq!(act(&annals, &[step, &[&source]].concat())["copies"], 1);
        let left = annals.json(&["show", &text(&annals.one(&["list"])["id"])]).stdout;
        assert!(left.contains("See this") && !left.contains("Okapi"), "{left}");
        assert!(annals.all(&["search", "okapi"]).is_empty());
    }
}

#[test]
fn what_an_author_says_again_and_again_is_no_copy() {
    let report = "The nightly export of the ledger to the warehouse finished without any warning today";
    let annals = Annals::with(&Vec::from_iter((1..5).map(|day| said(&day.to_string(), "ops", "Cron", day, report))));
    assert_eq!(act(&annals, &["forget", &annals.id("1")])["copies"], 0);
    assert_eq!(annals.texts(&["list"]), [report; 3]);
}

#[test]
fn a_saved_answer_that_drew_on_a_copy_is_hidden_with_its_mask() {
    let (annals, source, copy) = thread();
    annals.one(&["correct", &copy, "It was the envelope, on Monday"]);
    annals.one(&["remember", "an envelope changed hands", "--rests-on", &copy]);
    act(&annals, &["purge", &source]);
    assert!(!(annals.json(&["notes"]).stdout + &annals.json(&["show", &copy]).stdout).contains("envelope"));
}
