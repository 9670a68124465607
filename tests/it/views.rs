//! Capture waits for no view, and a view keeps nothing in clear.

use std::{
    fs::{self, File},
    process::{Command, Stdio},
};

use annals_archive::testing::{import, items, record};
use annals_ops::{
    Actor, Context,
    operations::{
        backups::{CreateBackup, Location},
        imports::{Ingest, StartImport},
        views::Replay,
    },
};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{
    scanner::{is_under, names_in_store, scan, scan_clear, store_describes},
    server::running::{Caller, Reply, Server, add_settings, hold, token, until},
    support::{Annals, Ran, copy_folder, said, text},
};

fn compiled() -> Annals {
    let texts = ["Decision: we drop plantq1.", "Decision: we drop plantq2.", "Decision: we keep plantq3."];
    let annals =
        Annals::with(&Vec::from_iter((1..).zip(texts).map(|(n, it)| said(&n.to_string(), "ops", "Ada", n, it))));
    annals.alone().one(&["compile"]);
    annals
}

fn has_problem(caller: &Caller, view: &str, problem: &str) -> bool {
    caller.get("/metrics").text.contains(&format!("annals_view_problem{{view=\"{view}\",problem=\"{problem}\"}} 1"))
}

fn unfinished_purges(annals: &Annals) -> Value {
    annals.one(&["status"])["unfinished_purges"].clone()
}

/// Whether a read fails is left open.
fn assert_not_shown(annals: &Annals, word: &str) {
    for read in [&["search", "drop"][..], &["list"], &["wiki", "read", "Ada"], &["wiki", "search", "drop"]] {
        let Ran { stdout, stderr, .. } = annals.json(read);
        assert!(!stdout.contains(word) && !stderr.contains(word), "{read:?}: {stdout}");
    }
}

#[test]
fn with_a_view_that_cannot_be_written_capture_goes_on_and_a_purge_stays_unfinished() {
    for (view, folder) in [("wiki", "wiki/main/people"), ("wiki", "views/wiki"), ("index", "views/index")] {
        let annals = compiled();
        let (admin, ids) = (token(&annals, "admin", &[]), ["1", "2"].map(|id| annals.id(id)));
        let (folder, away) = (annals.data.join(folder), annals.path("away"));
        fs::rename(&folder, &away).and_then(|()| fs::write(&folder, "")).unwrap();
        assert_eq!(annals.one(&["forget", &ids[0], "--reason", "test"])["changed"], 1);

        let server = Server::start(&annals);
        let caller = server.caller(&admin);
        assert_eq!(caller.add(&[said("4", "ops", "Bo", 4, "still here")])["added"], 1);
        assert_eq!(server.caller(&token(&annals, "reader", &[])).get("/api/v1/messages").status, 200);
        annals.json(&["purge", &ids[1], "--reason", "test"]).fails(1, "unfinished");
        ["plantq1", "plantq2"].iter().for_each(|word| assert_not_shown(&annals, word));
        let status = annals.one(&["status"]);
        assert!(status["warnings"].to_string().contains(&format!("the {view} view")), "{status}");
        assert!(has_problem(&caller, view, "failed") && status["unfinished_purges"] == 1, "{status}");
        server.stop();

        fs::remove_file(&folder).and_then(|()| fs::rename(&away, &folder)).unwrap();
        assert!(unfinished_purges(&annals) == 0 && scan(&annals, "plantq2").is_empty());
        assert_eq!(annals.texts(&["search", "still"]), ["still here"]);
        annals.assert_sound();
    }
}

#[test]
fn with_the_wiki_stalled_in_a_purge_capture_goes_on_and_a_restart_finishes_it() {
    let annals = compiled();
    let (admin, id) = (token(&annals, "admin", &[]), annals.id("1"));
    let server = Server::start(&annals);
    let (caller, marker) = (server.caller(&admin), annals.data.join("wiki/main/.annals"));
    // A read of a pipe hangs as one from a dead network disk does.
    let pipe = annals.path("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    fs::rename(pipe, &marker).unwrap();
    let mut purge = annals.command(&["--yes", "purge", &id, "--reason", "test"]);
    let purge = purge.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // This returns once the wiki's worker has opened the other end.
    let _never_written = File::options().write(true).open(&marker).unwrap();
    until("the purge is logged", || caller.walk("limit=9").len() == 2);

    assert_eq!(caller.add(&[said("4", "ops", "Bo", 4, "still here")])["added"], 1);
    assert_eq!(caller.search("still"), ["still here"]);
    Ran::from(purge.wait_with_output().unwrap()).fails(1, "unfinished");
    assert!(has_problem(&caller, "wiki", "stalled") && unfinished_purges(&annals) == 1);
    assert!(annals.run(&["status"]).stdout.contains("STALLED"));
    assert_not_shown(&annals, "plantq1");

    drop(server);
    fs::remove_file(marker).unwrap();
    assert!(unfinished_purges(&annals) == 0 && scan(&annals, "plantq1").is_empty());
    annals.assert_sound();
}

#[test]
fn a_message_is_committed_in_the_middle_of_a_replay_and_of_a_backup() {
    let annals = compiled();
    let session = hold(&annals);
    let (engine, actor, posted) = (&**session.engine().unwrap(), &Actor::owner("tester"), std::cell::Cell::new(0));
    let post = |_, _| {
        let key = format!("late {}", posted.replace(posted.get() + 1));
        // The job goes on only when it is in. A replay comes back for what arrived.
        let add = || import(&engine.archive, [record(&key, "ops", "Bo", 9, "late")]).unwrap();
        if posted.get() == 1 {
            std::thread::scope(|scope| scope.spawn(add).join().unwrap());
        }
    };
    let context = Context::new(engine, actor).with_progress(&post);
    assert!(context.perform(Replay { check: false }).unwrap().equal && posted.replace(0) > 0);
    let to = Location::new(&annals.path("backup"), "/".as_ref()).unwrap();
    let recovery_key = annals.path("recovery.key").into();
    context.perform(CreateBackup { to, recovery_key, may_make_key: true, reread: false }).unwrap();
    assert!(posted.get() > 0);
    drop(session);
    assert_eq!(annals.texts(&["search", "late"]), ["late"]);
    annals.assert_sound();
}

#[test]
fn a_request_that_is_sent_again_gives_its_first_result() {
    let annals = compiled();
    let (admin, ids) = (token(&annals, "admin", &[]), ["1", "2"].map(|id| annals.id(id)));
    let requests = [
        ("create_token", json!({"name": "bot", "role": "reader"})),
        ("add_hold", json!({"name": "case", "selection": {"ids": [annals.id("3")]}, "reason": "test"})),
        ("apply", json!({"step": "forget", "ids": [ids[0]], "reason": "test"})),
        ("apply", json!({"step": "purge", "ids": [ids[1]], "reason": "test"})),
        ("release_hold", json!({"name": "case", "reason": "test"})),
        ("revoke_token", json!({"name": "bot"})),
    ];
    for (number, (operation, body)) in requests.into_iter().enumerate() {
        let send = |key: &str| {
            let server = Server::start(&annals);
            let request = server.caller(&admin).request(Method::POST, &format!("/api/v1/operations/{operation}"));
            Reply::to(request.header("idempotency-key", format!("{key}{number}")).body(body.to_string()))
        };
        let (first, events) = (send("one").ok(), annals.all(&["audit", "list"]).len());
        assert_eq!(send("one").ok(), first, "{operation}");
        assert_eq!(annals.all(&["audit", "list"]).len(), events, "{operation}");
        assert_ne!(serde_json::from_str::<Value>(&send("another").text).unwrap(), first, "{operation}");
    }
}

#[test]
fn with_the_key_elsewhere_and_no_markdown_the_data_folder_says_nothing() {
    let annals = Annals::new();
    annals.alone().json(&["init", "--master-key-file", "data/own.key"]).fails(2, "is in the data folder");
    annals.one(&["init", "--master-key-file", "master.key"]);
    add_settings(&annals, "[wiki]\nfiles = false\n");
    let mail = "From: Plantq1 <plantq2@example.org>\nTo: plantq3@example.org\nSubject: plantq4\nMessage-ID: <plantq5@x>\n\
                Date: Mon, 2 Mar 2026 12:00:00 +0000\n\nDecision: we will buy plantq6.\n";
    annals.one(&["import", &annals.file("plantq7.eml", mail), "--visibility", "open"]);
    annals.one(&["import", &annals.lines("chat.jsonl", &[said("1", "plantq8", "Plantq9", 1, "Is plantq6 there?")])]);
    annals.one(&["hold", "add", "plantq10", "--matching", "plantq11", "--reason", "plantq12"]);
    for command in [&["compile"][..], &["lint", "--all"], &["replay"], &["verify"]] {
        annals.one(command);
    }
    let server = Server::start(&annals);
    assert_eq!(server.caller(&token(&annals, "admin", &[])).search("plantq6").len(), 2);
    drop(server);
    assert_eq!(scan_clear(&annals, "plantq"), [""; 0]);
    assert!(!annals.data.join("keys/master.key").exists());

    let found = scan(&annals, "plantq6");
    assert!(is_under(&found, "views/index") && is_under(&found, "views/wiki"), "{found:?}");
    annals.one(&["purge", "--matching", "plantq6", "--reason", "test"]);
    assert_eq!(scan(&annals, "plantq6"), [""; 0]);
}

#[test]
fn no_file_of_the_store_keeps_a_purged_row_even_under_an_open_reader() {
    let annals = Annals::with(&Vec::from_iter((0..5000).map(|n| said(&n.to_string(), "ops", "Ada", 1, "a remark"))));
    let listed = annals.alone().all(&["list"]);
    let ids = [0, 1, 4999].map(|at| text(&listed[at]["id"]));
    // So that its row is in two files.
    annals.one(&["forget", &ids[0], "--reason", "test"]);
    let session = hold(&annals);
    let _open = session.engine().unwrap().archive.reader().unwrap();
    assert!(ids.iter().all(|id| store_describes(&annals, id)));
    annals.one(&["purge", &ids[0], &ids[2], "--reason", "test"]);
    assert_eq!(ids.each_ref().map(|id| store_describes(&annals, id)), [false, true, false]);
}

#[test]
fn the_keys_in_the_stores_old_files_do_not_say_whose_a_purged_message_was() {
    let known = Annals::with(&[said("1", "ops", "Ada", 1, "one"), said("2", "lab", "Bo", 1, "two")]);
    // So that the next messages have a run of ids to themselves.
    let filler = Vec::from_iter((3..4200).map(|n| said(&n.to_string(), "hall", "Cy", 1, "a remark")));
    known.alone().one(&["import", &known.lines("filler.jsonl", &filler)]);
    let [one, other] = [("ops", "Ada", "1"), ("lab", "Bo", "2")].map(|(conversation, author, parent)| {
        let annals = Annals::new();
        copy_folder(&known.data, &annals.alone().data);
        let mut reply = said("reply", conversation, author, 2, "a secret");
        reply["reply_to"] = parent.into();
        annals.one(&["import", &annals.lines("filler.jsonl", &[reply])]);
        annals.one(&["purge", "--matching", "secret", "--reason", "test"]);
        // The rest are fingerprints: of requests, and of the keys that keep a purged message out.
        Vec::from_iter(names_in_store(&annals).into_iter().filter(|name| !b"Qi~".contains(&name[0])))
    });
    assert!(one.len() > 4200 / 32);
    assert_eq!(Vec::from_iter(one.iter().zip(&other).filter(|(one, other)| one != other).take(3)), []);
}

#[test]
fn a_post_that_is_sent_again_gives_its_first_result_and_undoes_no_later_edit() {
    let annals = Annals::with(&[said("0", "ops", "Ada", 1, "first")]);
    let admin = token(&annals, "admin", &[]);
    // More than one commit's worth, with a line that is rejected.
    let mut lines = Vec::from_iter((0..9000).map(|n| said(&n.to_string(), "ops", "Ada", 1, "draft").to_string()));
    lines.extend([lines[7].clone(), "{".into()]);
    let send = |server: &Server, key: &str| {
        let request = server.caller(&admin).request(Method::POST, "/api/v1/messages");
        Reply::to(request.header("idempotency-key", key).body(lines.join("\n"))).ok()
    };
    let server = Server::start(&annals);
    let first = send(&server, "one");
    assert!(first["added"].as_u64() >= Some(8999) && first["duplicate"] == 1 && first["rejected"] == 1, "{first}");
    server.caller(&admin).add(&[said("7", "ops", "Ada", 1, "final")]);
    drop(server);
    annals.alone().one(&["replay"]);
    let server = Server::start(&annals);
    assert_eq!(send(&server, "one"), first);
    assert_eq!(server.caller(&admin).search("final"), ["final"]);
    assert_eq!(send(&server, "another")["added"], 0);
    drop(server);
    // The last message of a commit has its result.
    annals.one(&["purge", "--matching", "draft", "--reason", "test"]);
    annals.assert_sound();
}

#[test]
fn a_batch_of_an_import_that_is_sent_again_gives_its_first_result() {
    let annals = Annals::with(&[said("0", "ops", "Ada", 1, "first")]);
    let session = hold(&annals);
    let (engine, owner) = (session.engine().unwrap(), Actor::owner("test"));
    let start = StartImport { source: "test".into(), label: "test".into() };
    let import = Some(Context::new(engine, &owner).perform(start).unwrap());
    let send = |request| {
        let batch = items([record("a", "ops", "Ada", 0, "hello")]).into();
        let actor = Actor { request: Some([request; 16]), ..owner.clone() };
        let counts = Context::new(engine, &actor).perform(Ingest { import, source: "".into(), batch }).unwrap().counts;
        (counts.added, counts.duplicate)
    };
    assert_eq!([1, 1, 2].map(send), [(1, 0), (1, 0), (0, 1)]);
}

#[test]
fn the_archives_keys_cannot_confirm_a_guess_at_the_words_of_a_keyed_request() {
    let annals = compiled();
    let (admin, path) = (token(&annals, "admin", &[]), "/api/v1/operations/apply");
    let body = json!({"step": "purge", "ids": [annals.id("1")], "reason": "plantq1"}).to_string();
    let server = Server::start(&annals);
    let request = server.caller(&admin).request(Method::POST, path);
    Reply::to(request.header("idempotency-key", "1").body(body.clone())).ok();
    drop(server);

    let session = hold(&annals);
    let engine = session.engine().unwrap();
    let actor = engine.authenticate(&annals_ops::Credential::Token(admin.clone())).unwrap();
    let confirms = |marks: &[&[u8]]| {
        let guess = actor.asking_under(marks).request.unwrap();
        !engine.archive.reader().unwrap().entries_made_by(&guess).unwrap().is_empty()
    };
    assert!(!confirms(&[b"1", path.as_bytes(), body.as_bytes()]));
    assert!(confirms(&[format!("Bearer {admin}").as_bytes(), b"1", path.as_bytes(), body.as_bytes()]));
}
