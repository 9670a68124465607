use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use annals_live::{GapKind, Verdict};
use axum::{Json, Router, http::StatusCode, routing::post};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{
    dovecot::{Dovecot, PASSWORD},
    mail,
};
use crate::support::{Bench, serve, until};

const ACCOUNT: &str = "channel = 'email'\naddress = 'desk@example.com'\nimap.host = '127.0.0.1'\n";

fn settings(dovecot: &Dovecot, more: &str) -> String {
    let (trusted, port) = (dovecot.path("certificate.pem"), dovecot.tls_port);
    format!("{ACCOUNT}password.file = 'password'\nca_file = {trusted:?}\nimap.port = {port}\n{more}")
}

fn bench() -> Bench {
    Bench::new(&[("password", PASSWORD)])
}

#[tokio::test]
#[ignore = "needs Dovecot"]
async fn history_is_read_unchanged_and_new_mail_comes_by_idle() {
    let (dovecot, bench) = (Dovecot::start(None).await, bench());
    let folder = r#""Entw&APw-rfe.R&-D \"new\"""#;
    dovecot.command(&[&format!("CREATE {folder}"), "CREATE Junk"]).await;
    dovecot.deliver(folder, &mail("a", "filed")).await;
    dovecot.deliver("INBOX", &mail("b", "waiting")).await;
    dovecot.deliver("Junk", &mail("c", "lottery")).await;

    let running = bench.start(&settings(&dovecot, "imap.poll_seconds = 1500\nanswer_questions = true")).await;
    until("history is read", || bench.sink.texts() == ["filed", "waiting"]).await;
    let filed = bench.sink.records().remove(0);
    assert_eq!(filed.conversation.unwrap().name, "desk@example.com/Entwürfe/R&D \"new\"");
    assert_eq!(filed.versions[0].original.as_ref().unwrap().bytes, mail("a", "filed").as_bytes());

    dovecot.deliver("INBOX", &format!("Auto-Submitted: auto-replied\r\n{}", mail("d", "away"))).await;
    let answer = mail("e", "Who approves it?\r\n\r\n> waiting");
    dovecot.deliver("INBOX", &format!("In-Reply-To: <b@example.com>\r\n{answer}")).await;
    until("new mail comes", || bench.sink.texts().len() == 4).await;
    let asked: Vec<_> = bench.sink.questions.lock().iter().map(|question| question.text.clone()).collect();
    assert_eq!(asked, ["waiting", "Who approves it?"]);
    assert!(dovecot.command(&["STATUS INBOX (UNSEEN)"]).await.contains("UNSEEN 3"));

    let gaps = running.source.coverage().await;
    let missed: Vec<_> = gaps.iter().filter(|gap| gap.kind == GapKind::Conversation).map(|gap| &gap.subject).collect();
    assert_eq!(missed, ["Junk"]);
    running.shut_down().await;
}

#[tokio::test]
#[ignore = "needs Dovecot"]
async fn the_cursor_waits_for_the_commit_and_is_void_under_a_new_uidvalidity() {
    let (dovecot, bench) = (Dovecot::start(None).await, bench());
    let settings = settings(&dovecot, "imap.folders = ['work']");
    dovecot.command(&["CREATE Work"]).await;
    for number in 0..130 {
        dovecot.deliver("Work", &mail(&format!("a{number}"), "early")).await;
    }
    bench.sink.set_broken(true);
    let running = bench.start(&settings).await;
    until("it fails", || running.source.health().failing_since.is_some()).await;
    bench.sink.set_broken(false);
    until("it recovers", || running.source.health().failing_since.is_none()).await;
    running.shut_down().await;
    assert_eq!(bench.sink.texts().len(), 130);

    dovecot.deliver("Work", &mail("b", "while we were down")).await;
    let running = bench.start(&settings).await;
    until("the gap is closed", || bench.sink.holds("while we were down")).await;
    running.shut_down().await;
    assert_eq!(bench.sink.records().len(), 131, "nothing is fetched twice");

    dovecot.command(&["DELETE Work", "CREATE Work"]).await;
    dovecot.deliver("Work", &mail("c", "with the first UID again")).await;
    let running = bench.start(&settings).await;
    until("the folder is read anew", || bench.sink.holds("with the first UID again")).await;
    running.shut_down().await;
}

#[tokio::test]
#[ignore = "needs Dovecot"]
async fn check_tries_the_password_the_certificate_and_the_folders() {
    let dovecot = Dovecot::start(None).await;
    let check = async |password, settings: String| {
        let mut findings = Bench::new(&[("password", password)]).connect(&settings).await.source.check().await;
        findings.pop().map(|finding| (finding.verdict, finding.detail)).unwrap()
    };
    let tls = settings(&dovecot, "");
    let starttls = settings(&dovecot, "imap.security = 'starttls'")
        .replace(&format!("port = {}", dovecot.tls_port), &format!("port = {}", dovecot.port));
    assert_eq!(check(PASSWORD, starttls).await.0, Verdict::Passed);
    for (password, settings, cause) in [
        ("hunter2", tls.clone(), "refused the sign-in"),
        (PASSWORD, tls.replace("ca_file", "# ca_file"), "certificate"),
        (PASSWORD, format!("{tls}imap.folders = ['Wrok']"), "no folder \"Wrok\""),
    ] {
        let (verdict, detail) = check(password, settings).await;
        assert!(verdict == Verdict::Failed && detail.contains(cause) && !detail.contains(password), "{detail}");
    }
}

#[tokio::test]
#[ignore = "needs Dovecot"]
async fn xoauth2_signs_in_and_replaces_a_token_that_is_refused() {
    fn fields(body: &str) -> HashMap<String, String> {
        url::form_urlencoded::parse(body.as_bytes()).into_owned().collect()
    }
    let issued = Arc::new(AtomicUsize::new(0));
    let issue = async move |body: String| {
        let form = fields(&body);
        assert_eq!((&*form["grant_type"], &*form["refresh_token"]), ("refresh_token", "lasting"));
        Json(json!({"access_token": format!("token-{}", issued.fetch_add(1, Ordering::SeqCst)), "expires_in": 3600}))
    };
    let introspect = async |body: String| match fields(&body)["token"].as_str() {
        "token-0" => (StatusCode::UNAUTHORIZED, Json(json!({"error": "invalid_token"}))),
        _ => (StatusCode::OK, Json(json!({"email": "desk@example.com"}))),
    };
    let service = serve(Router::new().route("/token", post(issue)).route("/introspect", post(introspect))).await;
    let dovecot = Dovecot::start(Some(&format!("http://{service}/introspect"))).await;
    dovecot.deliver("INBOX", &mail("a", "by token")).await;

    let oauth = format!(
        "oauth = {{ grant = 'refresh_token', token_url = 'http://{service}/token', client_id = 'annals', \
         refresh_token.file = 'refresh' }}"
    );
    let bench = Bench::new(&[("refresh", "lasting")]);
    let running = bench.start(&settings(&dovecot, "").replace("password.file = 'password'", &oauth)).await;
    until("the mail is read", || bench.sink.holds("by token")).await;
    assert!(running.source.health().last_error.unwrap().message.contains("refused the sign-in"));
    running.shut_down().await;
}

/// Exchange says NO to a mail that it cannot convert, which Dovecot cannot be made to do.
#[tokio::test]
async fn a_mail_that_the_server_withholds_is_asked_for_again_and_holds_up_no_other() {
    let socket = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (port, is_mended) = (socket.local_addr().unwrap().port(), Arc::new(AtomicBool::new(false)));
    let mended = is_mended.clone();
    tokio::spawn(async move {
        let (mut stream, mut line) = (BufReader::new(socket.accept().await.unwrap().0), String::new());
        stream.write_all(b"* OK ready\r\n").await.unwrap();
        while stream.read_line(&mut line).await.is_ok_and(|read| read > 0) {
            let words: Vec<_> = line.split_whitespace().collect();
            let (said, status) = match words[1..] {
                ["LIST", ..] => ("* LIST () \"/\" INBOX\r\n".into(), "OK"),
                ["EXAMINE", ..] => ("* 2 EXISTS\r\n* OK [UIDVALIDITY 7] ok\r\n".into(), "OK"),
                [.., "RFC822.SIZE)"] => {
                    ("* 1 FETCH (UID 1 RFC822.SIZE 9)\r\n* 2 FETCH (UID 2 RFC822.SIZE 9)\r\n".into(), "OK")
                }
                ["UID", _, uids, ..] if uids.contains('1') && !mended.load(Ordering::SeqCst) => (String::new(), "NO"),
                ["UID", _, uid, ..] => {
                    let mail = mail(uid, &format!("number {uid}"));
                    (format!("* {uid} FETCH (UID {uid} BODY[] {{{}}}\r\n{mail})\r\n", mail.len()), "OK")
                }
                _ => (String::new(), "OK"),
            };
            stream.write_all(format!("{said}{} {status} done\r\n", words[0]).as_bytes()).await.unwrap();
            line.clear();
        }
    });
    let more = "password.file = 'password'\nimap.security = 'none'\nimap.poll_seconds = 1";
    let bench = bench();
    let running = bench.start(&format!("{ACCOUNT}{more}\nimap.port = {port}")).await;
    until("the second comes", || bench.sink.texts() == ["number 2"]).await;
    assert_eq!(running.source.health().missing_attachments.len(), 1);
    is_mended.store(true, Ordering::SeqCst);
    until("the first comes", || bench.sink.texts() == ["number 1", "number 2"]).await;
    assert!(running.source.health().missing_attachments.is_empty());
    running.shut_down().await;
}
