use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use annals_live::{GapKind, Verdict};
use axum::{Json, Router, http::StatusCode, routing::post};
use serde_json::json;

use super::{
    dovecot::{Dovecot, PASSWORD},
    mail,
    scripted::Scripted,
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
    assert!(filed.delivered_at > filed.sent_at, "without a Received header, the internal date is the delivery");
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
async fn a_mail_that_is_moved_or_deleted_departs_from_its_place() {
    let (dovecot, bench) = (Dovecot::start(None).await, bench());
    dovecot.command(&["CREATE Work"]).await;
    for id in ["a", "b", "c"] {
        dovecot.deliver("INBOX", &mail(id, id)).await;
    }
    let running = bench.start(&settings(&dovecot, "imap.poll_seconds = 1")).await;
    until("all are read", || bench.sink.texts().len() == 3).await;
    let places = Vec::from_iter(bench.sink.records().into_iter().map(|record| record.place));
    dovecot.command(&["SELECT INBOX", "UID MOVE 2 Work"]).await;
    until("the move is seen", || bench.sink.departures() == places[1..2] && bench.sink.records().len() == 4).await;
    running.shut_down().await;

    dovecot.command(&["SELECT INBOX", r"STORE 1:* +FLAGS (\Deleted)", "EXPUNGE"]).await;
    let running = bench.start(&settings(&dovecot, "")).await;
    until("so are deletions in an outage", || bench.sink.departures() == [1, 0, 2].map(|at| &*places[at])).await;
    running.shut_down().await;
    assert!(bench.sink.records().iter().all(|record| record.deletion.is_none()));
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
    for (withheld, withholds_sizes) in [(1, false), (250, false), (1, true), (350, true)] {
        let (server, bench) = (Scripted::start().await, bench());
        server.0.lock().inbox = (0..=withheld).map(|number| mail(&number.to_string(), "words")).collect();
        server.0.lock().withheld_up_to = withheld;
        server.0.lock().withholds_sizes = withholds_sizes;
        let running = bench.start(&server.settings()).await;
        until("the last comes", || bench.sink.records().len() == 1).await;
        assert_eq!(running.source.health().missing_attachments.len(), withheld);
        server.0.lock().withheld_up_to = 0;
        until("the others come", || bench.sink.records().len() == withheld + 1).await;
        assert!(running.source.health().missing_attachments.is_empty());
        running.shut_down().await;
    }
}

#[tokio::test]
async fn a_mail_that_is_not_listed_does_not_hide_that_another_has_left() {
    let (server, bench) = (Scripted::start().await, bench());
    server.0.lock().inbox = ["a", "b", "c"].map(|id| mail(id, id)).into();
    let _running = bench.start(&server.settings()).await;
    until("they are read", || bench.sink.records().len() == 3).await;
    {
        let mut mailbox = server.0.lock();
        (mailbox.withheld_up_to, mailbox.withholds_sizes) = (1, true);
        mailbox.inbox.pop();
    }
    until("the last has left", || bench.sink.departures() == [bench.sink.records()[2].place.clone()]).await;
}

#[tokio::test]
async fn a_folder_that_breaks_the_connection_does_not_keep_the_inbox_from_being_read() {
    let (server, bench) = (Scripted::start().await, bench());
    server.0.lock().inbox = vec![mail("a", "words")];
    server.0.lock().has_fatal_folder = true;
    let running = bench.start(&server.settings()).await;
    until("it has failed twice", || running.source.health().counts.errors >= 2).await;
    assert_eq!(bench.sink.texts(), ["words"]);
}

#[tokio::test]
async fn a_mail_is_no_question_if_the_answer_would_go_to_another_than_its_author() {
    let (server, bench) = (Scripted::start().await, bench());
    let from = |id, headers| mail(id, "Who?").replace("From: Ada Park <ada@example.com>", headers);
    let by_list = "From: Ada via Ops <eve@example.net>\r\nX-Google-Groups: ops\r\nX-BeenThere: ops@example.net\r\n\
                   X-Original-From: ada@example.com";
    server.0.lock().inbox =
        vec![from("a", "From: ada@example.com\r\nFrom: eve@example.net"), from("b", by_list), mail("c", "Who?")];
    let running = bench.start(&format!("{}\nanswer_questions = true", server.settings())).await;
    until("they are read", || !bench.sink.questions.lock().is_empty()).await;
    running.shut_down().await;
    assert!(bench.sink.records().iter().all(|record| record.author.as_ref().unwrap().key == "ada@example.com"));
    let asked = Vec::from_iter(bench.sink.questions.lock().iter().map(|it| it.reply_to.origin_id.clone()));
    assert_eq!(asked, ["c@example.com"]);
}

#[tokio::test]
async fn gmail_s_drafts_are_passed_over_until_they_are_sent() {
    let (server, bench) = (Scripted::start().await, bench());
    let labels = [r#""\\Draft""#, r"\Draft \Important", "Draft [Work]/Done", r#""\\Draft" "\\Sent""#];
    server.0.lock().inbox = ["first", "second", "own label", "sent"].map(|it| mail(&it[..3], it)).into();
    server.0.lock().labels = labels.into();
    let running = bench.start(&server.settings()).await;
    until("the last is read", || bench.sink.holds("sent")).await;
    running.shut_down().await;
    assert_eq!(bench.sink.texts(), ["own label", "sent"]);

    server.0.lock().labels[1] = r#""\\Sent""#;
    let running = bench.start(&server.settings()).await;
    until("the sent draft is read", || bench.sink.holds("second")).await;
    assert!(running.source.health().missing_attachments.is_empty());
    running.shut_down().await;
    assert_eq!(bench.sink.texts(), ["own label", "second", "sent"]);
}

#[tokio::test]
#[ignore = "needs Dovecot"]
async fn a_mail_flagged_as_a_draft_is_read_once_it_is_not_or_if_its_folder_is_named() {
    let (dovecot, bench) = (Dovecot::start(None).await, bench());
    dovecot.command(&["CREATE Drafts"]).await;
    dovecot.deliver(r"Drafts (\Draft)", &mail("a", "unsent")).await;
    dovecot.deliver(r"INBOX (\Draft)", &mail("b", "pending")).await;
    dovecot.deliver("INBOX", &mail("c", "received")).await;
    let running = bench.start(&settings(&dovecot, "imap.poll_seconds = 1")).await;
    until("the inbox is read", || bench.sink.holds("received")).await;
    assert_eq!(bench.sink.texts(), ["received"]);
    dovecot.command(&["SELECT INBOX", r"STORE 1 -FLAGS (\Draft)"]).await;
    until("the former draft is read", || bench.sink.holds("pending")).await;
    running.shut_down().await;
    assert!(!bench.sink.holds("unsent"));

    let _running = bench.start(&settings(&dovecot, "imap.folders = ['Drafts']")).await;
    until("the named folder is read", || bench.sink.holds("unsent")).await;
}

#[tokio::test]
async fn exchange_s_stub_is_a_missing_mail_that_is_asked_for_again() {
    let subjects = [
        "Retrieval using the IMAP4 protocol failed for the following\r\n message: 1",
        "=?utf-8?q?Fehler_beim_Abruf_=C3=BCber_das_IMAP4-Protokoll:_2?=",
    ];
    let stub = |at: usize| {
        let subject = subjects[at % 2];
        format!("From: Microsoft Exchange Server\r\nTo: desk@example.com\r\nSubject: {subject}\r\n\r\nSorry\r\n")
    };
    let (server, bench) = (Scripted::start().await, bench());
    let complaint = mail("a", "Why?").replace("Budget", subjects[0]);
    server.0.lock().inbox = (0..250).map(stub).chain([complaint]).collect();
    let running = bench.start(&server.settings()).await;
    until("the last is read", || bench.sink.holds("Why?")).await;
    assert_eq!(bench.sink.texts(), ["Why?"]);
    let gaps = running.source.coverage().await;
    assert_eq!(gaps.iter().filter(|gap| gap.detail.contains("Exchange cannot convert")).count(), 250);
    assert!(gaps.iter().any(|gap| gap.subject == "INBOX" && gap.detail.ends_with("250")));
    assert_eq!(running.source.health().counts.errors, 0);

    server.0.lock().inbox[180] = mail("b", "At last");
    until("the real mail comes", || bench.sink.holds("At last")).await;
    assert_eq!(running.source.health().missing_attachments.len(), 249);
}
