use std::{fs, io::Write, process::Stdio};

use serde_json::json;

use crate::{
    importing::file_server,
    scanner::{is_under, scan},
    support::{Annals, Ran, counts, files_under, said, text},
};

fn archive() -> Annals {
    Annals::with(&[
        said("1", "ops", "Ada", 1, "the zebrax plan"),
        said("2", "ops", "Bo", 2, "another plan"),
        said("3", "lunch", "Cy", 3, "zebrax again"),
    ])
}

#[test]
fn forgetting_hides_everywhere_at_once_and_restoring_brings_everything_back() {
    let annals = archive();
    annals.one(&["compile"]);
    let everything = || (annals.all(&["list"]), annals.all(&["search", "zebrax plan"]), annals.files("wiki"));
    let (before, id) = (everything(), annals.id("3"));
    assert!(annals.wiki().contains(&id) && annals.wiki().contains("lunch"));

    assert_eq!(annals.one(&["forget", "--matching", "zebrax", "--reason", "posted by mistake"])["changed"], 2);
    assert!(
        !["zebrax", "lunch", "Cy"].iter().any(|word| annals.wiki().contains(word))
            && !is_under(&scan(&annals, "lunch"), "wiki")
    );
    assert_eq!([annals.texts(&["list"]), annals.texts(&["search", "zebrax plan"])], [["another plan"]; 2]);
    assert_eq!(annals.one(&["show", &id]), json!({"id": id, "state": "tombstoned", "text": null}));

    assert_eq!(annals.one(&["restore", "--matching", "zebrax", "--reason", "it was fine"])["changed"], 2);
    assert!(everything() == before);
    let trail = annals.all(&["audit", "list"]);
    let told: Vec<_> = trail[trail.len() - 2..]
        .iter()
        .map(|entry| ["action", "actor", "reason"].map(|field| text(&entry[field])))
        .collect();
    assert_eq!(told, [["forget", "tester", "posted by mistake"], ["restore", "tester", "it was fine"]]);
    annals.assert_sound();
}

#[test]
fn a_purged_word_is_nowhere_and_does_not_come_back() {
    const WORDS: [&str; 4] = ["plantq1", "plantq2", "plantq3", "plantq4"];
    let annals = Annals::new();
    // Long enough to be sealed in a file of its own.
    let origin = file_server(|_| ("200 OK".into(), format!("{} plantq3", "filler ".repeat(20_000))));
    let file =
        json!({"id": "F1", "name": "plantq4.txt", "mimetype": "text/plain", "url_private": format!("{origin}/f")});
    let day = json!([
        {"type": "message", "user": "U1", "ts": "1772366400.000100", "text": "password plantq1", "files": [file]},
        {"type": "message", "user": "U1", "ts": "1772366500.000100", "text": "an innocent remark"},
        {"type": "message", "subtype": "message_changed", "user": "U1", "ts": "1772366600.000000", "original_ts": "1772366400.000100",
         "text": "password plantq2", "files": [file], "previous": {"text": "password plantq1"}},
    ]);
    annals.file("slack/channels.json", json!([{"id": "C1", "name": "ops"}]).to_string());
    annals.file("slack/ops/2026-03-01.json", day.to_string());
    let import = || counts(&annals.one(&["import", &annals.path("slack"), "--fetch-files", "--fetch-from", &origin]));
    import();
    annals.one(&["compile"]);
    annals.one(&["replay"]);
    assert!(WORDS.iter().all(|word| is_under(&scan(&annals, word), "views/index")));
    assert!(is_under(&scan(&annals, "plantq2"), "wiki") && !annals.files("payloads/attachments").is_empty());
    let (id, old_payloads) = (text(&annals.all(&["search", "password"])[0]["id"]), annals.files("payloads"));

    annals.one(&["forget", "--matching", "plantq2", "--reason", "first hide it"]);
    assert_eq!(annals.one(&["purge", "--matching", "plantq1", "--reason", "a leaked password"])["changed"], 1);
    let assert_gone = || {
        assert_eq!(WORDS.map(|word| scan(&annals, word)), [[""; 0]; 4]);
        for command in [
            &["list"][..],
            &["search", "password plantq2"],
            &["show", &id],
            &["show", &id, "--include-hidden", "--reason", "look"],
            &["audit", "list"],
        ] {
            let ran = annals.json(command);
            assert!(!format!("{}{}", ran.stdout, ran.stderr).contains("plantq"), "{command:?}");
        }
    };
    assert_gone();
    assert!(annals.files("payloads/attachments").is_empty());
    annals.assert_sound();
    assert_eq!(import(), [0, 0, 1, 2, 0]);
    assert!(annals.files("payloads/attachments").is_empty() && annals.files("payloads/staging").is_empty());
    assert_eq!(annals.json(&["restore", &id, "--reason", "try"]).exits(5).object()["refused"], 1);
    assert_eq!(annals.one(&["status"])["messages"], json!({"live": 1, "tombstoned": 0, "purged": 1}));
    assert_gone();

    annals.alone();
    old_payloads.iter().for_each(|(path, bytes)| fs::write(annals.data.join("payloads").join(path), bytes).unwrap());
    assert_gone();
    fs::remove_dir_all(annals.data.join("views")).unwrap();
    annals.json(&["replay"]);
    assert_gone();
    annals.json(&["verify"]).exits(4);
}

fn mail(annals: &Annals, name: &str, body: &str) -> String {
    let head = "From: bo@example.com\nTo: ada@example.com\nDate: 2 Mar 2026 10:00 +0000\nMessage-ID: <1@example.com>";
    annals.file(name, format!("{head}\nSubject: Lease\n\n{body}\n"))
}

#[test]
fn a_purged_mail_is_refused_even_with_a_notice_added_on_its_way() {
    let annals = Annals::new();
    annals.one(&["import", &mail(&annals, "sent.eml", "zebrax")]);
    annals.one(&["purge", "--matching", "zebrax", "--reason", "test"]);
    let copy = mail(&annals, "received.eml", "zebrax\n\nChecked by the gateway.");
    assert_eq!(counts(&annals.one(&["import", &copy])), [0, 0, 0, 1, 0]);
    annals.assert_sound();
}

#[test]
fn held_mail_keeps_its_erased_recipient_and_explains_its_erased_author() {
    let annals = Annals::new();
    annals.one(&["import", &mail(&annals, "sent.eml", "terms")]);
    let message = annals.all(&["list"]).remove(0);
    annals.one(&["hold", "add", "case-1", "--matching", "terms", "--reason", "test"]);
    annals.json(&["erase", "--person", "ada@example.com", "--reason", "test"]);
    assert_eq!(annals.one(&["list", "--include-hidden", "--reason", "review"])["recipients"], message["recipients"]);
    let trail = annals.all(&["audit", "list"]);
    let erasure = trail.iter().find(|entry| entry["action"] == "erase").unwrap();
    assert_eq!(erasure["targets"][0], message["recipients"][0]["id"]);

    annals.json(&["erase", "--person", "bo@example.com", "--reason", "test"]);
    let reasons = annals.one(&["retention", "explain", &text(&message["id"])])["reasons"].to_string();
    assert!(reasons.contains("erased") && reasons.contains("case-1"), "{reasons}");
    annals.one(&["hold", "release", "case-1", "--reason", "test"]);
    assert!(!annals.json(&["people"]).stdout.contains("example.com"));
}

#[test]
fn a_purge_reaches_a_wiki_whose_views_were_deleted() {
    let annals = archive();
    annals.one(&["compile"]);
    fs::remove_dir_all(annals.alone().data.join("views")).unwrap();
    annals.one(&["purge", "--matching", "zebrax", "--reason", "test"]);
    assert_eq!(scan(&annals, "zebrax"), [""; 0]);
}

#[test]
fn a_held_message_is_refused_whatever_the_index_says() {
    let annals = archive();
    let stale_index = annals.alone().files("views/index");
    annals.one(&["hold", "add", "case-114", "--matching", "merger", "--reason", "litigation"]);
    annals.one(&["import", &annals.lines("more.jsonl", &[said("4", "ops", "Bo", 4, "the merger")])]);
    files_under(&annals.data.join("views/index")).iter().for_each(|path| fs::remove_file(path).unwrap());
    stale_index.iter().for_each(|(path, bytes)| fs::write(annals.data.join("views/index").join(path), bytes).unwrap());

    let outcome = annals.json(&["purge", "--person", "Bo", "--reason", "tidy"]).exits(5).object();
    assert_eq!(
        (&outcome["changed"], &outcome["refused"], &outcome["refusals"][0]["ground"]),
        (&json!(1), &json!(1), &json!("held by case-114"))
    );
    assert_eq!(annals.all(&["hold", "list"])[0]["messages"], 1);
    annals.one(&["hold", "release", "case-114", "--reason", "settled"]);
    assert!(annals.all(&["hold", "list"]).is_empty());
    assert_eq!(annals.one(&["purge", "--person", "Bo", "--reason", "tidy"])["changed"], 1);
}

#[test]
fn a_purge_refuses_an_empty_or_ambiguous_selector_and_needs_a_yes() {
    let annals = archive();
    annals.file("slack/channels.json", json!([{"id": "C1", "name": "ops"}]).to_string());
    annals.file(
        "slack/ops/2026-03-01.json",
        json!([{"type": "message", "user": "U1", "ts": "1772366400.000100", "text": "hi"}]).to_string(),
    );
    annals.one(&["import", &annals.path("slack")]);
    annals.json(&["purge", "--reason", "all"]).fails(2, "nothing is selected");
    annals.json(&["purge", "--matching", " ", "--reason", "all"]).fails(2, "no word");
    annals.json(&["purge", "--conversation", "ops", "--reason", "r"]).fails(2, "ambiguous");
    annals.json(&["purge", "--person", "Ada", "--reason", " "]).fails(2, "needs a reason");
    annals.run(&["purge", "--person", "Ada", "--reason", "r"]).fails(2, "--yes");
    assert_eq!(annals.one(&["purge", "--person", "Ada", "--dry-run"])["would_change"], 1);
    assert_eq!(annals.one(&["status"])["messages"]["live"], 4);
}

#[test]
fn a_yes_binds_to_what_was_shown_and_a_hold_placed_meanwhile_wins() {
    let annals = archive();
    let mut command = annals.command(&["purge", "--matching", "zebrax", "--reason", "r", "--json"]);
    let mut purge = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (mut asked, mut stderr) = (Vec::new(), std::io::BufReader::new(purge.stderr.take().unwrap()));
    std::io::BufRead::read_until(&mut stderr, b'?', &mut asked).unwrap();
    assert!(String::from_utf8(asked).unwrap().contains("2 messages"));

    annals.one(&["import", &annals.lines("more.jsonl", &[said("4", "ops", "Bo", 4, "zebrax, later")])]);
    annals.one(&["hold", "add", "case-1", "--person", "Cy", "--reason", "just in time"]);
    purge.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert_eq!(Ran::from(purge.wait_with_output().unwrap()).exits(5).object()["changed"], 1);
    assert_eq!(annals.texts(&["list", "--matching", "zebrax"]), ["zebrax again", "zebrax, later"]);
}

#[test]
fn a_reason_that_says_too_much_is_pointed_out_and_can_be_purged() {
    let annals = archive();
    let ran =
        annals.json(&["purge", "--matching", "zebrax", "--since", "2020-01-01", "--reason", "zebrax leaked"]).exits(0);
    assert!(ran.stderr.contains("purge-reason"));
    annals.one(&["audit", "purge-reason", &ran.object()["entries"][0].to_string(), "--reason", "it held the secret"]);
    assert!(!annals.json(&["audit", "list"]).exits(0).stdout.contains("zebrax"));
    annals.assert_sound();
}
