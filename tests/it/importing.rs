use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use serde_json::json;

use crate::{
    scanner::scan,
    support::{Annals, counts, said, text},
};

#[test]
fn a_bad_record_is_reported_with_its_place_and_the_rest_goes_in() {
    let annals = Annals::new();
    let good = |id| said(id, "ops", "Ada", 1, "fine");
    let path = annals
        .file("chat.jsonl", format!("{}\n{{\"id\": \"2\", \"text\": \"confidential\"\n{}\n", good("1"), good("3")));
    let ran = annals.json(&["import", &path]).exits(3);
    assert_eq!(counts(&ran.object()), [2, 0, 0, 0, 1]);
    assert!(ran.stderr.contains("chat.jsonl, line 2") && !ran.stderr.contains("confidential"), "{}", ran.stderr);
    assert_eq!(counts(&annals.json(&["import", &path]).exits(3).object()), [0, 0, 2, 0, 1]);
}

#[test]
fn what_is_no_export_is_refused_and_makes_no_archive() {
    let annals = Annals::new();
    annals.run(&["import", &annals.file("photo.bin", [0xFF, 0xD8, 0, 1, 2, 3])]).fails(2, "JSON Lines");
    annals.run(&["import", &annals.path("missing.zip")]).fails(2, "missing.zip");
    assert!(!annals.data.exists());
}

#[test]
fn a_dry_run_counts_and_stores_nothing() {
    let annals = Annals::new();
    let mut records = vec![said("1", "ops", "Ada", 1, "one")];
    assert_eq!(counts(&annals.one(&["import", &annals.lines("a.jsonl", &records), "--dry-run"])), [1, 0, 0, 0, 0]);
    assert!(!annals.data.exists());
    annals.one(&["import", &annals.path("a.jsonl")]);
    let before = annals.one(&["status"]);
    records.push(said("2", "ops", "Ada", 2, "two"));
    assert_eq!(counts(&annals.one(&["import", &annals.lines("b.jsonl", &records), "--dry-run"])), [1, 0, 1, 0, 0]);
    assert_eq!(annals.one(&["status"]), before);
}

#[test]
fn an_import_can_be_undone_redone_and_repeated() {
    let shared = said("1", "ops", "Ada", 1, "in both");
    let annals = Annals::with(std::slice::from_ref(&shared));
    let path = annals.lines("mistake.jsonl", &[shared, said("2", "ops", "Ada", 2, "mistaken")]);
    let id = text(&annals.one(&["import", &path])["import"]);
    annals.one(&["compile"]);
    assert_eq!(annals.one(&["import", "undo", &id])["changed"], 1);
    assert!(
        annals.texts(&["list"]) == ["in both"]
            && annals.all(&["search", "mistaken"]).is_empty()
            && !annals.wiki().contains("mistaken")
    );
    annals.one(&["import", "redo", &id]);
    assert_eq!(annals.texts(&["list"]), ["in both", "mistaken"]);
    annals.one(&["import", "undo", &id, "--reason", "wrong file"]);
    assert_eq!(counts(&annals.one(&["import", &path])), [1, 0, 1, 0, 0]);
    annals.assert_sound();
}

#[test]
fn importing_a_chat_again_with_another_zone_order_or_name_corrects_it_in_place() {
    let annals = Annals::new();
    let path = annals.file("chat.txt", "03/04/2026, 10:00 - Ada: ok\n03/04/2026, 10:00 - Ada: ok\n");
    annals.run(&["import", &path, "--name", "Crew"]).fails(2, "--date-order");
    let import = |order, zone, name| {
        let summary = annals.one(&["import", &path, "--date-order", order, "--timezone", zone, "--name", name]);
        let listed = annals.all(&["list"]);
        assert_eq!(listed.len(), 2);
        (
            counts(&summary),
            format!(
                "{} {} {}",
                text(&listed[0]["id"]),
                text(&listed[0]["sent_at"]),
                text(&listed[0]["conversation"]["name"])
            ),
        )
    };
    let (first, id) = (import("dmy", "UTC", "Crew"), text(&annals.all(&["list"])[0]["id"]));
    assert_eq!(first, ([2, 0, 0, 0, 0], format!("{id} 2026-04-03T10:00:00Z Crew")));
    assert_eq!(import("dmy", "Europe/Berlin", "Crew"), ([0, 2, 0, 0, 0], format!("{id} 2026-04-03T08:00:00Z Crew")));
    assert_eq!(import("mdy", "-05:00", "Family"), ([0, 2, 0, 0, 0], format!("{id} 2026-03-04T15:00:00Z Family")));
    assert_eq!(import("mdy", "-05:00", "Family").0, [0, 0, 2, 0, 0]);
    annals.assert_sound();
}

#[test]
fn mail_of_unstated_visibility_stays_out_of_the_wiki_until_an_audited_command_opens_it() {
    let annals = Annals::new();
    let mail = |id: &str, more: &str| {
        format!(
            "From ada Mon Mar  2 10:00:00 2026\nFrom: Ada <ada@example.com>\nTo: bo@example.com\nDate: 2 Mar 2026 10:0{id} +0000\nMessage-ID: <{id}@example.com>\n{more}Subject: Lease\n\nRenewal terms {id}\n\n"
        )
    };
    let path = annals.file("inbox.mbox", mail("2", "In-Reply-To: <1@example.com>\n") + &mail("1", ""));
    assert!(annals.run(&["import", &path]).exits(0).stdout.contains("Treated as private"));
    let listed = annals.all(&["list", "--involving", "BO@example.com"]);
    assert_eq!(listed[1]["reply_to"], listed[0]["id"]);
    let set = |visibility| {
        annals.one(&[
            "conversations",
            "set-visibility",
            &text(&listed[0]["conversation"]["id"]),
            visibility,
            "--reason",
            "agreed",
        ])
    };
    annals.one(&["compile"]);
    assert!(!annals.wiki().contains("Renewal"));
    set("open");
    assert!(annals.wiki().contains("Renewal"));
    set("private");
    assert!(!annals.wiki().contains("Renewal"));
    assert_eq!(annals.all(&["audit", "list"]).last().unwrap()["action"], "set_visibility");
}

/// Answers each request for a path with the status line, headers and body that `answer` gives.
pub fn file_server(answer: impl Fn(&str) -> (String, String) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut socket in listener.incoming().map(Result::unwrap) {
            let request: Vec<_> =
                BufReader::new(&socket).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let (head, body) = answer(request[0].split(' ').nth(1).unwrap());
            let _ =
                write!(socket, "HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len());
        }
    });
    origin
}

#[test]
fn linked_files_are_fetched_on_request_from_their_own_origin_only_and_no_token_is_kept() {
    let annals = Annals::new();
    let elsewhere = file_server(|_| ("200 OK".into(), "foreign".into()));
    let origin = file_server(move |path| match path.starts_with("/moved") {
        true => (format!("302 Found\r\nLocation: {elsewhere}/x"), String::new()),
        false => ("200 OK".into(), "quarterly forecast".into()),
    });
    let file = |name: &str| json!({"id": name, "name": format!("{name}.txt"), "mimetype": "text/plain", "url_private": format!("{origin}/{name}.txt?t=xoxe-tokenq")});
    annals.file("slack/channels.json", json!([{"id": "C1", "name": "ops"}]).to_string());
    annals.file("slack/ops/2026-03-01.json", json!([{"type": "message", "user": "U1", "ts": "1772366400.000100", "text": "see", "files": [file("plan"), file("moved")]}]).to_string());
    annals.one(&["import", &annals.path("slack")]);
    assert!(annals.all(&["search", "forecast"]).is_empty());

    let ran = annals.json(&["import", &annals.path("slack"), "--fetch-files", "--fetch-from", &origin]).exits(0);
    assert_eq!(counts(&ran.object()), [0, 1, 0, 0, 0]);
    assert_eq!(annals.all(&["search", "forecast"]).len(), 1);
    assert!(annals.all(&["search", "foreign"]).is_empty());
    assert!(!format!("{}{}", ran.stdout, ran.stderr).contains("tokenq") && scan(&annals, "tokenq").is_empty());
}
