use std::{fs, time::Duration};

use annals_inference::testing::{Double, Reply};
use serde_json::{Value, json};

use crate::{
    ranking::{mailbox, order},
    scanner::holds_bytes,
    server::running::{Server, token},
    support::{Annals, files_under, said, text},
};

/// A stand-in model that knows two subjects. Its vectors are stored as [`MONEY`] and [`FOOD`].
fn endpoint() -> Double {
    Double::start(|request, _| {
        let vector = |text: &Value| {
            let is_money = ["salary", "wages"].iter().any(|word| text.as_str().unwrap().contains(word));
            if is_money { MONEY } else { FOOD }.map(|part| f32::from(part.cast_signed()))
        };
        let input = request.body["input"].as_array().unwrap().iter().enumerate();
        let data: Vec<_> = input.map(|(index, text)| json!({"index": index, "embedding": vector(text)})).collect();
        Reply::json(200, &json!({"data": data}))
    })
}

const MONEY: [u8; 12] = [127, 3, 99, 14, 71, 55, 0, 0, 0, 0, 0, 0];
const FOOD: [u8; 12] = [0, 0, 0, 0, 0, 0, 127, 8, 64, 21, 90, 33];

/// An archive that has these settings before any server holds it.
fn archive_with(settings: &str) -> Annals {
    let annals = Annals::new();
    annals.one(&["init"]);
    fs::write(annals.data.join("annals.toml"), settings).unwrap();
    let talk = [said("1", "ops", "Ada", 1, "my salary is too low"), said("2", "ops", "Bo", 3, "soup for lunch")];
    annals.one(&["import", &annals.lines("chat.jsonl", &talk)]);
    annals
}

fn using(endpoint: &Double, every: &str) -> String {
    format!(
        "[embeddings.endpoint]\nurl = '{}'\nname = 'two'\nretries = 0\n[schedules]\nembed = '{every}'",
        endpoint.url()
    )
}

#[test]
fn a_purged_messages_vector_is_in_no_file_and_does_not_come_back() {
    let endpoint = endpoint();
    let annals = archive_with(&using(&endpoint, "off"));
    assert!(annals.all(&["search", "wages"]).is_empty() && endpoint.requests().is_empty());
    assert_eq!(
        annals.one(&["embed"]),
        json!({"model": "two", "embedded": 2, "refused": 0, "remaining": 0, "vectors": 2})
    );
    annals.one(&["replay"]);
    let found = annals.one(&["search", "wages"]);
    assert_eq!([text(&found["origin_id"]), text(&found["found_by"])], ["1", "meaning"]);
    assert!(annals.all(&["search", "wages", "--words-only"]).is_empty() && holds_bytes(&annals, &MONEY));
    // What a crash in the middle of a write would leave.
    let folder = annals.view_folder("vectors");
    let written = files_under(&folder).into_iter().find(|path| path.extension().is_some_and(|it| it == "sealed"));
    fs::copy(written.unwrap(), folder.join("0000000000000007.sealed")).unwrap();

    annals.one(&["purge", &text(&found["id"]), "--reason", "private"]);
    assert!(!holds_bytes(&annals, &MONEY) && holds_bytes(&annals, &FOOD));
    annals.one(&["import", &annals.path("chat.jsonl")]);
    assert_eq!(annals.one(&["embed", "--afresh"])["vectors"], 1);
    assert!(!holds_bytes(&annals, &MONEY) && annals.all(&["search", "wages"]).is_empty());
    annals.assert_sound();

    fs::write(annals.alone().data.join("annals.toml"), "").unwrap();
    annals.run(&["embed"]).fails(2, "no embedding model is set");
    assert!(!holds_bytes(&annals, &FOOD));
}

#[test]
fn a_server_embeds_unasked_and_search_goes_by_words_while_the_model_is_down() {
    let (endpoint, broken) = (endpoint(), Double::start(|_, _| Reply::json(503, &json!({}))));
    let annals = archive_with(&using(&endpoint, "1 second"));
    let server = Server::start(&annals);
    let reader = server.caller(&token(&annals, "reader", &[]));
    let is_found = || {
        std::thread::sleep(Duration::from_millis(100));
        reader.search("wages") == ["my salary is too low"]
    };
    assert!((0..600).any(|_| is_found()));
    drop(server);
    fs::write(annals.alone().data.join("annals.toml"), using(&broken, "off")).unwrap();
    let ran = annals.run(&["search", "soup"]).exits(0);
    assert!(ran.stdout.contains("Bo: soup for lunch") && ran.stderr.contains("searching by words alone"));
}

#[test]
fn as_of_shows_an_earlier_wording_only_to_those_who_govern_and_audits_it() {
    let mut edit = said("1", "ops", "Ada", 1, "launch on friday");
    edit["edited_at"] = "2026-03-09T08:00:00Z".into();
    let annals = Annals::with(&[
        said("1", "ops", "Ada", 1, "launch on tuesday"),
        said("2", "ops", "Bo", 2, "launch budget"),
        said("3", "ops", "Bo", 3, "launch secret"),
        said("4", "ops", "Bo", 5, "launch party"),
        edit,
    ]);
    annals.one(&["forget", &annals.id("3"), "--reason", "test"]);
    let reads = || annals.all(&["audit", "list"]).iter().filter(|entry| entry["action"] == "compliance_read").count();
    assert_eq!((annals.texts(&["search", "budget", "--as-of", "2026-03-04"]).len(), reads()), (1, 0));
    assert_eq!(annals.texts(&["search", "launch", "--as-of", "2026-03-04"]), ["launch budget", "launch on tuesday"]);
    assert_eq!(reads(), 1);
    annals.run(&["search", "launch", "--as-of", "soon"]).fails(2, "is not a date");

    let server = Server::start(&annals);
    let found = server.caller(&token(&annals, "reader", &[])).get("/api/v1/search?q=launch&as_of=2026-03-04").ok();
    let snippet = json!([{"text": "launch", "matched": true}, {"text": " budget", "matched": false}]);
    assert!(found["results"][0]["snippet"] == snippet && found["results"][1].is_null(), "{found}");
}

#[test]
fn in_mail_meaning_leads_only_where_words_fail() {
    let annals = mailbox(&[
        (
            "words",
            "Subject: Notes",
            "soup and bread, bread and soup, for all who come in on the first day that they get their salary",
        ),
        ("weaker", "Subject: Notes", "soup for all who come in to lunch on the first day of the month"),
        ("meaning", "Subject: Notes", "noodles at noon"),
    ]);
    let endpoint = endpoint();
    fs::write(annals.data.join("annals.toml"), using(&endpoint, "off")).unwrap();
    annals.one(&["embed"]);
    assert_eq!(order(&annals, "is there bread with the soup?"), ["words", "weaker", "meaning"]);
    assert_eq!(order(&annals, "who gets wages in this month?")[0], "words");
}

#[cfg(feature = "embeddings")]
#[test]
#[ignore = "needs the default model in the folder that ANNALS_EMBEDDING_MODEL names"]
fn the_local_model_finds_a_message_asked_for_in_other_words() {
    let folder = std::env::var("ANNALS_EMBEDDING_MODEL").expect("ANNALS_EMBEDDING_MODEL names a folder");
    let annals = archive_with(&format!("[embeddings.local]\nfolder = '{folder}'"));
    assert_eq!(annals.one(&["embed"])["vectors"], 2);
    assert_eq!(annals.texts(&["search", "who feels underpaid?"]), ["my salary is too low"]);
    assert_eq!(annals.texts(&["search", "midday meal"]), ["soup for lunch"]);
}

#[test]
fn a_word_is_found_however_it_is_spelled_grouped_or_inflected() {
    let pairs = [
        ("Søren i Łódź", "soren lodz"),
        ("Đorđe yıldız", "dorde yildiz"),
        ("un œuvre d'Ærø", "oeuvre aero"),
        ("Herr Müller", "Mueller"),
        ("Frau Kruegers", "Krügers"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("pass\u{200b}wo\u{ad}rd", "password"),
        ("pay 1,250,000 now", "1250000"),
        ("zahle 7340000 jetzt", "7.340.000"),
        ("Мы подписали договоры", "договор"),
        ("Die Rechnungen sind noch nicht bezahlt", "Rechnung"),
        ("Les factures sont dans le bureau", "facture"),
    ];
    let annals = Annals::with(&Vec::from_iter(pairs.map(|(written, _)| said(written, written, "Ada", 1, written))));
    for (written, queries) in pairs {
        queries
            .split(' ')
            .for_each(|query| assert_eq!(annals.texts(&["search", query, "--limit", "1"]), [written], "{query}"));
    }
    assert_eq!(annals.texts(&["list", "--where", "Mueller OR 1250000 OR password"]).len(), 3);
}

#[test]
fn a_sender_or_recipient_is_found_by_name_address_or_domain_but_no_blind_copy_by_a_stranger() {
    let annals = Annals::new();
    let import = |mailbox: &str, headers: &str| {
        let mail = format!(
            "From: Ada Quill <ada@kiln.example>\nTo: Bo <bo@clay.example>\n{headers}Message-ID: <1>\n\nHello\n"
        );
        annals.one(&["import", &annals.file("a.eml", mail), "--name", mailbox]);
    };
    import("sent", "Bcc: boss@secret.example\n");
    import("inbox", "");
    for query in ["Quill", "ada@kiln.example", "clay.example", "bo@clay.example", "boss@secret.example"] {
        assert_eq!(annals.texts(&["search", query]), ["Hello"], "{query}");
    }
    let server = crate::server::running::Server::start(&annals);
    let bo = server.caller(&crate::server::running::token(&annals, "reader", &["--conversation", "inbox"]));
    assert_eq!([bo.search("Quill").len(), bo.search("boss").len()], [1, 0]);
}
