//! Watched folders, feeds and pages. Every server here is the test's own, on loopback.

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpListener,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, SystemTime},
};

use serde_json::{Value, json};

use crate::{
    importing::file_server,
    scanner::scan,
    server::running::{Server, configured, token, until},
    support::{Annals, counts, said, text},
};

/// A server, and what it answers, which the test may change.
fn site(media_type: &'static str, first: &str) -> (String, impl Fn(&str) + use<>) {
    let body = Arc::new(Mutex::new(first.to_owned()));
    let served = body.clone();
    let origin =
        file_server(move |_| (format!("200 OK\r\nContent-Type: {media_type}"), served.lock().unwrap().clone()));
    (origin, move |next: &str| *body.lock().unwrap() = next.into())
}

fn check(annals: &Annals) -> [u64; 5] {
    counts(&annals.one(&["monitor", "run"])["counts"])
}

fn advice(annals: &Annals, check: &str) -> Vec<String> {
    let findings = annals.one(&["lint", "--quick"])["findings"].take();
    findings.as_array().unwrap().iter().filter(|it| it["check"] == check).map(|it| text(&it["problem"])).collect()
}

#[test]
fn a_changed_page_is_a_new_version_and_lint_reports_the_drift() {
    let page =
        |price: &str, nonce: u8| format!("<html><script>n={nonce}</script><h1>Prices</h1><p>Seat: {price}</p></html>");
    let (origin, serve) = site("text/html", &page("plantq1", 1));
    let annals = configured(&format!("[monitors.prices]\npage = '{origin}/p?key=tokenq'\nvisibility = 'open'"));
    assert_eq!(check(&annals), [1, 0, 0, 0, 0]);
    serve(&page("plantq1", 2));
    assert_eq!(check(&annals), [0, 0, 1, 0, 0]);
    assert!(advice(&annals, "drift").is_empty());

    for (price, version) in [("plantq2", 2), ("plantq1", 3)] {
        serve(&page(price, 3));
        assert_eq!([check(&annals), check(&annals)], [[0, 1, 0, 0, 0], [0, 0, 1, 0, 0]]);
        assert!(text(&annals.one(&["list", "--source", "prices"])["text"]).ends_with(price));
        assert!(advice(&annals, "drift")[0].ends_with(&format!("(version {version}, lines +1 -1)")));
    }
    assert!(
        !annals.json(&["list"]).stdout.contains("tokenq")
            && !annals.json(&["monitor", "list"]).stdout.contains("tokenq")
    );

    annals.one(&["redact", "--passage", "plantq1", "--reason", "test"]);
    assert_eq!(check(&annals), [0, 0, 1, 0, 0]);
    annals.one(&["compile"]);
    annals.one(&["purge", "--source", "prices", "--reason", "test"]);
    assert_eq!(check(&annals), [0, 0, 0, 1, 0]);
    assert!(scan(&annals, "plantq").is_empty() && advice(&annals, "drift").is_empty());
    annals.assert_sound();
}

#[test]
fn a_feed_gives_a_document_for_each_entry_and_keeps_those_that_drop_off() {
    let feed = |entries: &[(u8, &str)]| {
        let item = |(id, text): &(u8, &str)| format!("<item><guid>{id}</guid><description>{text}</description></item>");
        format!("<rss version='2.0'><channel>{}</channel></rss>", entries.iter().map(item).collect::<String>())
    };
    let (origin, serve) = site("application/rss+xml", &feed(&[(1, "one"), (2, "two")]));
    let annals = configured(&format!("[monitors.news]\nfeed = '{origin}'"));
    assert_eq!(check(&annals), [2, 0, 0, 0, 0]);
    serve(&feed(&[(2, "two, corrected"), (3, "three")]));
    assert_eq!(check(&annals), [1, 1, 0, 0, 0]);
    assert_eq!(annals.texts(&["list"]), ["one", "two, corrected", "three"]);
    assert!(annals.all(&["monitor", "run", "--due"]).is_empty());

    serve("<html>Sign in</html>");
    annals.json(&["monitor", "run"]).exits(1);
    assert!(advice(&annals, "monitor_failing")[0].contains("not an RSS or Atom feed"));
}

/// Answers with no length, and then sends this piece again and again.
fn endless(piece: &'static [u8], pause: Duration) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let _ = socket.read(&mut [0; 4096]).and_then(|_| socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n"));
        while socket.write_all(piece).is_ok() {
            std::thread::sleep(pause);
        }
    });
    origin
}

#[test]
fn a_fetch_keeps_to_its_host_its_size_and_its_time() {
    static ASKED_ELSEWHERE: AtomicUsize = AtomicUsize::new(0);
    let elsewhere = file_server(|_| ("200 OK".into(), ASKED_ELSEWHERE.fetch_add(1, Ordering::SeqCst).to_string()));
    let origin = file_server(move |path| match path {
        "/away" => (format!("302 Found\r\nLocation: {elsewhere}/x"), String::new()),
        "/moved" => ("301 Moved\r\nLocation: /here".into(), String::new()),
        "/circle" => ("302 Found\r\nLocation: /circle".into(), String::new()),
        "/gone" => ("404 Not Found".into(), "an error page".into()),
        "/large" => ("200 OK".into(), "x".repeat(101)),
        _ => ("200 OK".into(), "arrived".into()),
    });
    let cases = [
        ("away", format!("{origin}/away"), "redirects to another host"),
        ("circle", format!("{origin}/circle"), "more than 5 times"),
        ("flood", endless(b"0123456789", Duration::ZERO), "larger than 100 bytes"),
        ("gone", format!("{origin}/gone"), "404"),
        ("large", format!("{origin}/large"), "larger than 100 bytes"),
        ("moved", format!("{origin}/moved"), "null"),
        ("trickle", endless(b"x", Duration::from_millis(300)), "more than 1 seconds"),
    ];
    let table = |(name, url, _): &(&str, String, &str)| {
        let seconds = if *name == "trickle" { 1 } else { 60 };
        format!("[monitors.{name}]\npage = '{url}'\nbytes_max = 100\ntimeout_seconds = {seconds}\n")
    };
    let annals = configured(&cases.iter().map(table).collect::<String>());
    let checked = annals.json(&["monitor", "run"]).exits(1).objects();
    assert_eq!(checked.len(), cases.len());
    for (checked, (name, _, error)) in checked.iter().zip(cases) {
        assert!(checked["name"] == name && checked["error"].to_string().contains(error), "{checked}");
    }
    assert_eq!((annals.texts(&["list"]), ASKED_ELSEWHERE.load(Ordering::SeqCst)), (vec!["arrived".into()], 0));
}

fn drop_file(annals: &Annals, name: &str, contents: impl AsRef<[u8]>, minutes_ago: u64) {
    let (staged, at) = (annals.file("staged", contents), SystemTime::now() - Duration::from_mins(minutes_ago));
    File::options().write(true).open(&staged).unwrap().set_modified(at).unwrap();
    std::fs::create_dir_all(annals.path("inbox")).unwrap();
    std::fs::rename(staged, annals.path(&format!("inbox/{name}"))).unwrap();
}

#[test]
fn an_inbox_takes_documents_and_exports_once_and_says_what_it_refused() {
    let annals = configured("[monitors.drop]\ninbox = '../inbox'\nbytes_max = 1000");
    drop_file(&annals, "plantq1.md", "\u{feff}first draft\r\n", 9);
    drop_file(&annals, "chat.jsonl", said("1", "ops", "Ada", 1, "hello").to_string(), 9);
    drop_file(&annals, "half.md.part", "unfinished", 9);
    assert_eq!([check(&annals), check(&annals)], [[2, 0, 0, 0, 0], [0; 5]]);
    drop_file(&annals, "plantq1.md", "second draft", 5);
    assert_eq!(check(&annals), [0, 1, 0, 0, 0]);
    assert_eq!(annals.texts(&["list", "--source", "drop"]), ["hello", "second draft"]);

    annals.one(&["purge", "--matching", "draft", "--reason", "test"]);
    assert_eq!(scan(&annals, "plantq"), [""; 0]);
    std::fs::remove_dir_all(annals.data.join("state/monitors")).unwrap();
    assert_eq!(check(&annals), [0, 0, 1, 1, 0]);

    drop_file(&annals, "large.txt", "x".repeat(1001), 9);
    drop_file(&annals, "tool.exe", b"MZ\x90\0\x03\0\0\0\x04\0", 9);
    std::fs::create_dir(annals.path("inbox/folder")).unwrap();
    File::open(annals.path("inbox/folder")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    let rejections = annals.json(&["monitor", "run"]).exits(3).object()["rejections"].to_string();
    assert!(["pack it as a zip", "large.txt: it is larger", "tool.exe"].iter().all(|why| rejections.contains(why)));
    assert!(advice(&annals, "monitor_failing")[0].contains("3 of its files"));
    annals.assert_sound();
}

#[test]
fn an_inbox_takes_a_later_exports_word_that_a_message_was_deleted() {
    let annals = configured("[monitors.drop]\ninbox = '../inbox'\n");
    for (second, minutes_ago) in [("regretted", 9), ("This message was deleted", 5)] {
        let export = format!("14/03/2026, 10:00 - Hana: kept\n14/03/2026, 10:00 - Hana: {second}\n");
        drop_file(&annals, "WhatsApp Chat with Shift.txt", export, minutes_ago);
        check(&annals);
    }
    assert_eq!(annals.texts(&["list", "--source", "drop"]), ["kept", "This message was deleted"]);
    assert_eq!(annals.all(&["people"]).len(), 1);
    annals.assert_sound();
}

#[test]
fn a_server_checks_a_monitor_that_was_added_while_it_ran() {
    let annals = configured("[schedules]\nmonitors = '1 second'\n");
    let admin = token(&annals, "admin", &[]);
    let server = Server::start(&annals);
    drop_file(&annals, "memo.txt", "kumquat", 9);
    crate::server::running::add_settings(&annals, "[monitors.drop]\ninbox = '../inbox'\n");
    let caller = server.caller(&admin);
    until("the file is read", || caller.search("kumquat") == ["kumquat"]);
    let monitor = || caller.operate("list_monitors", json!({})).ok()[0].clone();
    until("the check is noted", || monitor()["checked_at"].is_string());
    assert_eq!(monitor()["problem"], Value::Null);
}

#[test]
fn a_monitor_that_cannot_work_is_refused_with_its_line() {
    for (table, problem) in [
        ("[monitors.a]\npage = 'file:///notes.txt'", "http or https"),
        ("[monitors.a]\ninbox = 'x'\nfeed = 'http://127.0.0.1/'", "exactly one of"),
        ("[monitors.a]\ninbox = 'x'\ntimeout_seconds = 0", "1 to 300"),
        ("[monitors.a]\ninbox = 'x'\nevery = 'often'", "line 3"),
        ("[monitors.agent]\ninbox = 'x'", "stands for other messages"),
    ] {
        configured(table).json(&["monitor", "list"]).fails(2, problem);
    }
    let inside = configured("[monitors.a]\ninbox = 'state'").json(&["monitor", "run"]).exits(1);
    assert!(inside.stdout.contains("inside the data folder"));
}
