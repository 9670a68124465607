use std::fs;

use serde_json::{Value, json};

use super::{
    address, beside, broker_holds, broker_path, new_name, node_name, share_broker, stored_bytes, with_settings,
};
use crate::{
    backups::s3::Minio,
    proofs::Production,
    scanner::scan,
    server::running::{Process, Server, until},
    support::{Annals, Ran, files_under, said, text},
};

/// A Telegram export of one message, with a file that is too large for its payload.
fn export(annals: &Annals, id: u32, words: &str) -> String {
    let message = json!({"id": id, "type": "message", "date": "2026-03-01T12:00:00", "date_unixtime": "1772366400",
        "from": "Ada", "from_id": "user1", "file": "files/large.bin", "text": words});
    annals.file(&format!("{words}/files/large.bin"), format!("{words}\0").repeat(150_000));
    let chat = json!({"name": "ops", "type": "public_supergroup", "id": 7, "messages": [message]});
    annals.file(&format!("{words}/result.json"), chat.to_string());
    annals.path(words)
}

#[test]
#[ignore = "needs a Kafka broker"]
fn a_purge_is_pending_until_it_has_left_every_node_and_the_brokers_files() {
    let (_broker, name, first) = (share_broker(), new_name(), Annals::new());
    let init = ["init", "--kafka", &address("address"), "--archive", &name];
    first.alone().one(&init);
    Annals::new().alone().run(&init).fails(2, "copy keys/master.key");
    first.one(&["import", &export(&first, 1, "plantq1")]);

    // Its import and its purge go through the server, attachment included.
    let (server, second, lost) = (Server::start(&first), beside(&first), beside(&first));
    second.one(&["import", &export(&second, 2, "innocent")]);
    assert_eq!(lost.texts(&["list"]), ["plantq1", "innocent"]);
    assert!(first.files("payloads/attachments").len() == 2 && first.files("payloads/staging").is_empty());
    assert!(lost.files("payloads/attachments") == first.files("payloads/attachments"));
    let stored = stored_bytes(&name, &second.all(&["search", "plantq1"])[0]["id"]);
    assert!(stored.len() == 2 && stored.iter().all(|bytes| broker_holds(&name, bytes)));
    assert!(!scan(&second, "plantq1").is_empty());
    let purged = second.json(&["purge", "--matching", "plantq1", "--reason", "a password"]).exits(0);
    assert!(purged.stderr.contains("pending"), "{}", purged.stderr);
    let receipt = purged.object()["entries"][0].to_string();

    let awaited = json!([{"purge": receipt.parse::<u64>().unwrap(), "in_topics": false, "nodes": [node_name(&lost)]}]);
    until("only the absent node was awaited", || {
        first.json(&["cluster", "finish", "--seconds", "1"]).exits(1).object()["pending"] == awaited
    });
    first.run(&["receipt", "show", &receipt]).fails(1, &format!("waits for {} to scrub", node_name(&lost)));
    // A backup need not wait for the others.
    let (place, key, recovered) = (first.path("backup"), first.path("recovery.key"), Annals::new());
    first.one(&["backup", "create", &place, "--recovery-key", &key]);
    recovered.alone().one(&["backup", "recover", &place, "--recovery-key", &key]);
    assert!(recovered.texts(&["list"]) == ["innocent"] && recovered.one(&["status"])["node"].is_null());
    second.run(&["cluster", "remove", &node_name(&first), "--reason", "r"]).fails(2, "is running");
    first.one(&["cluster", "remove", &node_name(&lost), "--reason", "its disk died"]);
    first.one(&["cluster", "finish"]);
    assert!(stored.iter().all(|bytes| !broker_holds(&name, bytes)));
    let shown = second.one(&["receipt", "show", &receipt]).to_string();
    let removed = format!("The node {}, which was removed", node_name(&lost));
    assert!(
        [&node_name(&second), &removed, "replicas were not inspected"].iter().all(|it| shown.contains(it)),
        "{shown}"
    );

    let exported = ["export", "--out", &second.path("out"), "--matching", "innocent", "--reason", "r"];
    second.json(&exported).fails(2, &format!("{} is the writer", node_name(&first)));
    second.json(&["key", "rotate-master", "--reason", "r"]).fails(2, "cannot be rotated in Kafka");
    server.stop();
    second.one(&exported);

    // One that comes back scrubs, and a new one, given all of a stale keys/, finds the gap explained.
    let late = beside(&first);
    lost.files("keys")
        .iter()
        .for_each(|(path, bytes)| drop(late.file(&format!("data/keys/{}", path.display()), bytes)));
    for node in [&first, &second, &lost, &late] {
        assert_eq!(node.texts(&["list"]), ["innocent"]);
        assert!(scan(node, "plantq1").is_empty() && node.files("payloads/attachments").len() == 1);
        assert_eq!(node.one(&["verify"])["ok"], true);
    }
    assert_eq!(late.one(&["import", &first.path("plantq1")])["suppressed"], 1);
    assert_eq!(late.one(&["replay", "--check"])["equal"], true);
}

#[test]
#[ignore = "needs a Kafka broker"]
fn a_node_proves_what_another_recorded() {
    let (_broker, first) = (share_broker(), Annals::new());
    first.alone().one(&["init", "--kafka", &address("address"), "--archive", &new_name()]);
    first.one(&["import", &export(&first, 1, "innocent")]);
    assert_eq!(Production::of(&beside(&first), "rsmf", &[]).counts(), [1, 0, 0]);
}

#[test]
#[ignore = "needs a Kafka broker, minio and curl"]
fn migrating_keeps_the_root_and_attachments_go_to_the_bucket_until_purged() {
    let (_broker, minio, files) = (share_broker(), Minio::start(), Annals::new());
    minio.put("annals", "");
    let run = |annals: &Annals, arguments: &[&str]| {
        let mut command = annals.command(&[&["--json", "--yes"], arguments].concat());
        Ran::from(minio.admit(&mut command).output().unwrap())
    };
    let objects = || files_under(&minio.folder.path().join("drive/annals")).len();
    // A payload this large takes several records.
    let noise = Vec::from_iter((0..90_000_u64).map(|it| format!("{:x}", it.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32)));
    let lines = [said("1", "ops", "Bo", 2, "gone before"), said("2", "ops", "Bo", 3, &noise.join("."))];
    files.alone().one(&["import", &export(&files, 1, "kumquat"), &files.lines("chat.jsonl", &lines)]);
    files.one(&["purge", "--matching", "gone", "--reason", "r"]);
    let (before, texts) = (files.one(&["checkpoint"]), files.texts(&["list"]));

    let (brokers, name) = (address("address"), new_name());
    files.run(&["init", "--kafka", &brokers, "--archive", &name]).fails(2, "annals migrate");
    files.file(
        "data/annals.toml",
        format!("[kafka]\nbrokers = '{brokers}'\narchive = '{name}'\nattachments = 's3://annals/a'"),
    );
    run(&files, &["status"]).fails(2, "annals migrate");
    let migrated = run(&files, &["migrate"]).exits(0).object();
    assert!(migrated["root_before"] == before["root"] && migrated["root_after"] == before["root"] && objects() > 0);

    let second = beside(&files);
    assert_eq!(run(&second, &["checkpoint"]).exits(0).object(), before);
    assert!(Vec::from_iter(run(&second, &["list"]).objects().iter().map(|it| text(&it["text"]))) == texts);
    assert!(second.files("payloads/attachments") == files.files("payloads/attachments"));
    run(&second, &["verify"]).exits(0);

    let other = Annals::with(&[said("1", "ops", "Cy", 1, "another archive")]);
    other.alone().run(&["migrate", "--kafka", &brokers, "--archive", &name]).fails(2, "already holds");
    assert_eq!(other.texts(&["list"]), ["another archive"]);

    let mut serving = files.command(&[]);
    minio.admit(&mut serving);
    let mut server = Process::serve(serving, std::process::Stdio::null());
    server.url().unwrap();
    run(&second, &["purge", "--matching", "kumquat", "--reason", "r"]).exits(0);
    run(&files, &["cluster", "finish"]).exits(0);
    assert_eq!(objects(), 0);
    run(&beside(&files), &["verify"]).exits(0);
}

#[test]
#[ignore = "needs a Kafka broker"]
fn tls_and_sasl_let_in_only_a_known_broker_and_the_right_password() {
    let _broker = share_broker();
    let node = |ca: &str, password: &str| {
        let node = with_settings(&format!(
            "[kafka]\nbrokers = '{}'\narchive = '{}'\ntls = true\n{ca}\nsasl_mechanism = 'PLAIN'\nsasl_user = 'annals'\n\
             sasl_password = {{ file = 'password' }}\ntakeover_seconds = 3",
            address("secure-address"),
            new_name()
        ));
        node.file("data/password", password);
        node
    };
    let ca = format!("tls_ca_file = {}", Value::from(broker_path("certificate.pem").to_str().unwrap()));
    let password = fs::read_to_string(broker_path("password")).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| node("", &password).run(&["init"]).fails(1, "certificate verify failed"));
        scope.spawn(|| {
            let refused = node(&ca, "hunter2").run(&["init"]);
            assert!(!refused.stderr.contains("hunter2"));
            refused.fails(1, "Invalid username or password");
        });
        let admitted = node(&ca, &password);
        admitted.one(&["init"]);
        assert_eq!(
            admitted.one(&["import", &admitted.lines("a.jsonl", &[said("1", "ops", "Bo", 1, "hi")])])["added"],
            1
        );
    });
}
