//! What could not be read is counted and kept, and what could be is found wherever it stands.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::{
    scanner::scan,
    server::{
        mcp,
        running::{Server, token},
    },
    support::{Annals, counts, said, text},
};

pub const PICTURE: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\0";

/// `from` is also its id, and gives the file's name.
pub fn mail_with(annals: &Annals, from: &str, body: &str, name: &str, bytes: &[u8]) -> String {
    let mail = format!(
        "From: {from}@example.com\nDate: 1 Mar 2026 09:00:00 +0000\nMessage-ID: <{from}>\nContent-Type: multipart/mixed; boundary=b\n\n\
         --b\n\n{body}\n--b\nContent-Type: application/octet-stream; name={name}\nContent-Transfer-Encoding: base64\n\n{}\n--b--\n",
        BASE64_STANDARD.encode(bytes)
    );
    annals.file(&format!("mail/{from}.eml"), mail)
}

fn archive() -> Annals {
    let annals = Annals::new();
    mail_with(&annals, "ada", "a photo", "a.png", PICTURE);
    mail_with(&annals, "bo", "a report", "b.pdf", b"%PDF-1.4 broken");
    mail_with(&annals, "cy", "a recipe", "c.txt", "cobalt é".as_bytes());
    mail_with(&annals, "di", "a list", "d.txt", b"stoneware");
    let imported = annals.one(&["import", "mail"]);
    assert_eq!((&imported["unsearchable"], &imported["unread"]), (&json!(2), &json!({"scan": 1, "damaged": 1})));
    annals
}

#[test]
fn they_are_listed_and_counted_within_a_selections_other_conditions() {
    let annals = archive();
    let listed = annals.all(&["list", "--where", "is:unsearchable"]);
    assert_eq!(Vec::from_iter(listed.iter().map(|it| text(&it["attachments"][0]["unread"]))), ["scan", "damaged"]);
    let query = "cobalt AND NOT from:bo@example.com";
    assert_eq!(annals.one(&["count", "--where", query])["unsearchable"], 1);
    assert_eq!(annals.one(&["export", "--where", query, "--out", "out", "--reason", "a test"])["unsearchable"], 1);
    let purged = annals.one(&["purge", "--where", query, "--reason", "a test"]);
    assert_eq!((&purged["changed"], &purged["unsearchable"]), (&json!(1), &json!(1)));
    let entry = annals.all(&["audit", "list", "--action", "purge"])[0]["position"].to_string();
    assert!(annals.json(&["receipt", "show", &entry]).exits(0).stdout.contains(r#""unsearchable":1"#));
}

#[test]
fn a_hold_by_words_keeps_them_unless_told_not_to_and_a_restriction_does_not_hide_them() {
    let annals = archive();
    let purge = |word: &str| annals.json(&["purge", "--matching", word, "--reason", "a test"]).code;
    assert_eq!(annals.one(&["hold", "add", "wide", "--matching", "cobalt", "--reason", "a test"])["unsure"], 2);
    assert_eq!(["photo", "report", "recipe", "list"].map(purge), [5, 5, 5, 0]);
    annals.one(&["hold", "add", "narrow", "--matching", "cobalt", "--skip-unsearchable", "--reason", "a test"]);
    annals.one(&["hold", "release", "wide", "--reason", "a test"]);
    assert_eq!(["photo", "recipe"].map(purge), [0, 5]);
    annals.one(&["restrict", "add", "r", "--matching", "cobalt", "--reason", "a test"]);
    assert_eq!(annals.texts(&["list"]), ["a report"]);
    annals.assert_sound();
}

#[test]
fn an_erasure_lists_the_unsure_apart_for_an_officer_to_release() {
    let annals = archive();
    let [unsure, sure] = ["ada", "cy"].map(|id| annals.id(id));
    annals.one(&["hold", "add", "h", "--matching", "cobalt", "--reason", "a test"]);
    let erase = |who: &str| annals.json(&["erase", "--person", who, "--reason", "a test"]).object();
    assert_eq!([&erase("ada@example.com")["unsure"], &erase("cy@example.com")["unsure"]], [1, 0]);
    annals.json(&["erase", "release", &unsure, &sure, "--reason", "looked"]).fails(5, &sure);
    assert!(!scan(&annals, "photo").is_empty());
    annals.one(&["erase", "release", &unsure, "--reason", "looked"]);
    assert!(scan(&annals, "photo").is_empty() && !scan(&annals, "cobalt").is_empty());
    assert_eq!(annals.all(&["audit", "list", "--action", "unread_release"])[0]["targets"], json!([unsure]));
    annals.assert_sound();
}

#[test]
fn words_that_are_not_shown_are_held_redacted_and_purged_like_any() {
    let mut row = said("1", "shop", "Cy", 1, "Sold.");
    row["buyer"] = json!({"note": "pays with plantq1"});
    let annals = Annals::with(&[row]);
    let mail = "From: ada@example.com\nContent-Type: multipart/alternative; boundary=b\n\n--b\n\nThe order has left.\n\
                --b\nContent-Type: text/html\n\n<p>The order has left.<p>plantq2 plantq3\n--b--\n";
    annals.file("a.eml", mail);
    annals
        .file("a.csv", "id,conversation,author,sent_at,text,ticket\n1,desk,Di,2026-03-01T09:00:00Z,Closed.,plantq4\n");
    annals.one(&["import", "a.eml", "a.csv"]);
    annals.one(&["hold", "add", "h", "--matching", "plantq2", "--reason", "a test"]);
    annals.json(&["purge", "--matching", "order", "--reason", "a test"]).exits(5);
    annals.one(&["hold", "release", "h", "--reason", "a test"]);

    for word in ["plantq1", "plantq3"] {
        assert_eq!(annals.all(&["search", word]).len(), 1);
        annals.one(&["redact", "--passage", word, "--reason", "a test"]);
    }
    assert_eq!(annals.one(&["purge", "--matching", "plantq4", "--reason", "a test"])["changed"], 1);
    assert_eq!(counts(&annals.one(&["import", "chat.jsonl", "a.eml", "a.csv"]))[..2], [0, 0]);
    assert_eq!(["plantq1", "plantq3", "plantq4"].map(|word| scan(&annals, word)), [[""; 0]; 3]);
    annals.assert_sound();
}

#[test]
fn the_api_and_mcp_give_an_attachment_to_whoever_may_read_its_message() {
    let annals = archive();
    let (id, server) = (annals.id("cy"), Server::start(&annals));
    let [wide, narrow] = [&["--everything"][..], &[]].map(|scope| server.caller(&token(&annals, "reader", scope)));
    for route in ["", "/text"].map(|end| format!("/api/v1/messages/{id}/attachments/0{end}")) {
        assert!(wide.get(&route).text.contains("cobalt é"), "{route}");
        narrow.get(&route).fails(404, "no such attachment");
    }
    let page = |request| mcp::call(&wide, "read_attachment", request)["structuredContent"].take();
    let first = page(json!({"id": id, "limit": 8}));
    assert_eq!([&first["text"], &page(json!({"id": id, "offset": first["next"]}))["text"]], ["cobalt ", "é"]);
    assert_eq!(page(json!({"id": annals.id("ada"), "bytes": true}))["base64"], BASE64_STANDARD.encode(PICTURE));
    assert_eq!(annals.all(&["audit", "list", "--action", "read"]).len(), 5);
    annals.one(&["forget", &id, "--reason", "a test"]);
    wide.get(&format!("/api/v1/messages/{id}/attachments/0")).fails(404, "no such attachment");
}

#[test]
fn two_deliveries_of_one_undated_text_are_two_mails() {
    let annals = Annals::new();
    let delivered = |day: &u8| format!("From x Sun Mar  {day} 09:00:00 2026\nFrom: ada@example.com\n\nok\n\n");
    let import = |days: &[u8]| {
        counts(&annals.one(&["import", &annals.file("Chat.mbox", String::from_iter(days.iter().map(delivered)))]))
    };
    assert_eq!([import(&[1, 8]), import(&[1, 8, 9])], [[2, 0, 0, 0, 0], [1, 0, 2, 0, 0]]);
}

#[test]
fn settings_that_are_not_utf8_are_refused_with_their_line() {
    let annals = Annals::with(&[said("1", "shop", "Cy", 1, "Sold.")]);
    std::fs::write(annals.alone().data.join("annals.toml"), b"\n# K\xf6ln\n").unwrap();
    let ran = annals.run(&["status"]);
    assert!(ran.code != 0 && ran.stderr.contains("line 2: it is not UTF-8"), "{}", ran.stderr);
}
