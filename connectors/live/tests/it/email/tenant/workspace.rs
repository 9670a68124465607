use annals_live::{Progress, Verdict};

use super::{
    dovecot::Dovecot,
    gaps,
    gmail::{DIRECTORY_SCOPE, Gmail},
    mail, until_filed,
};
use crate::{google_check, graph_check::Exchanges, support::until};

fn in_all_mail(owners_and_texts: &[(&str, &str)]) -> Vec<String> {
    owners_and_texts.iter().map(|(owner, text)| format!("{owner}@example.com/[Gmail]/All Mail: {text}")).collect()
}

async fn read_a_domain(exchanges: Option<&Exchanges>) {
    let (gmail, bench) = Gmail::start(exchanges).await;
    for number in 0..9 {
        gmail.hire(&number.to_string(), &format!("user{number}@example.com"));
    }
    gmail.user("0", |user| user.deliver("a"));
    gmail.user("8", |user| user.deliver("b"));
    gmail.user("1", |user| user.lacks_mailbox = true);
    gmail.user("2", |user| {
        user.is_suspended = true;
        user.deliver("c");
    });
    let running = bench.start(&gmail.settings()).await;
    let most = Progress { done: 7, total: 8 };
    until("all but one are read", || running.source.health().progress.get("mailboxes") == Some(&most)).await;
    until("that one has failed", || running.source.health().counts.errors == 1).await;
    until_filed(&bench, &in_all_mail(&[("user0", "a"), ("user8", "b")])).await;
    assert!(running.source.health().failing_since.is_none());
    let missed = gaps(&running).await;
    assert!(missed.len() == 1 && missed[0].starts_with("user2@example.com: no access token"), "{missed:?}");

    gmail.user("2", |user| user.is_suspended = false);
    gmail.user("0", |user| user.mails.clear());
    until_filed(&bench, &in_all_mail(&[("user2", "c"), ("user8", "b")])).await;
    running.shut_down().await;
}

#[tokio::test]
async fn every_users_mail_is_filed_under_them_and_a_suspended_one_shows_in_coverage() {
    read_a_domain(None).await;
}

#[tokio::test]
#[ignore = "needs Python with google-api-python-client"]
async fn googles_discovery_document_knows_each_call_and_each_answer() {
    let exchanges = Exchanges::default();
    read_a_domain(Some(&exchanges)).await;
    let scopes_of = |token: &str| if token.starts_with("admin.") { DIRECTORY_SCOPE.into() } else { String::new() };
    let called = google_check::check(&exchanges, &["admin.directory_v1=/directory"], scopes_of);
    let called = called.unwrap_or_else(|faults| panic!("{faults}"));
    assert!(called.contains("directory.users.list") && called.contains("directory.users.get"), "{called}");
}

#[tokio::test]
async fn an_address_that_passes_to_a_newcomer_mixes_up_no_cursor() {
    let (gmail, bench) = Gmail::start(None).await;
    gmail.hire("1", "ada@example.com");
    gmail.user("1", |ada| ada.deliver("a"));
    let settings = gmail.settings();
    let running = bench.start(&settings.replace("directory_seconds = 1", "directory_seconds = 900")).await;
    until_filed(&bench, &in_all_mail(&[("ada", "a")])).await;

    // The source's list of users is now out of date.
    gmail.user("1", |ada| {
        ada.address = "park@example.com".into();
        ada.deliver("b");
    });
    gmail.hire("2", "ada@example.com");
    gmail.user("2", |heir| ["c", "d", "e"].into_iter().for_each(|id| heir.deliver(id)));
    until("it notices", || running.source.health().last_error.is_some_and(|it| it.message.contains("renamed"))).await;
    running.shut_down().await;

    let _running = bench.start(&settings).await;
    until_filed(&bench, &in_all_mail(&[("ada", "a"), ("ada", "c"), ("ada", "d"), ("ada", "e"), ("park", "b")])).await;
    assert_eq!(gmail.0.lock().fetched, 5);
    let folders = bench.sink.records().into_iter().map(|record| record.conversation.unwrap().key);
    assert_eq!(std::collections::BTreeSet::from_iter(folders).len(), 3, "the newcomer's folder is not the leaver's");
}

#[tokio::test]
async fn a_token_that_is_refused_before_its_time_is_replaced_at_once() {
    let (gmail, bench) = Gmail::start(None).await;
    gmail.hire("1", "ada@example.com");
    gmail.user("1", |ada| ada.deliver("a"));
    let running = bench.start(&gmail.settings()).await;
    until_filed(&bench, &in_all_mail(&[("ada", "a")])).await;
    gmail.0.lock().token_age += 1;
    // The second comes by a turn that began after the token had expired.
    gmail.user("1", |ada| ada.deliver("b"));
    until("the next comes", || bench.sink.holds("b")).await;
    gmail.user("1", |ada| ada.deliver("c"));
    until_filed(&bench, &in_all_mail(&[("ada", "a"), ("ada", "b"), ("ada", "c")])).await;
    assert_eq!(running.source.health().counts.errors, 0);
}

#[tokio::test]
async fn without_the_mail_scope_the_check_and_the_source_fail() {
    let (gmail, bench) = Gmail::start(None).await;
    gmail.hire("1", "ada@example.com");
    gmail.0.lock().lacks_mail_scope = true;
    let running = bench.start(&gmail.settings()).await;
    let verdicts = async || Vec::from_iter(running.source.check().await.iter().map(|finding| finding.verdict));
    assert_eq!(verdicts().await, [Verdict::Passed, Verdict::Failed]);
    until("it fails", || running.source.health().failing_since.is_some()).await;
    gmail.0.lock().lacks_mail_scope = false;
    assert_eq!(verdicts().await, [Verdict::Passed, Verdict::Passed]);
    until("it works", || running.source.health().failing_since.is_none()).await;
}

#[tokio::test]
async fn a_huge_mailbox_gives_way_and_is_not_listed_whole_at_each_turn() {
    const MAILS: u32 = 6000;
    let (gmail, bench) = Gmail::start(None).await;
    gmail.hire("1", "ada@example.com");
    // Its UIDs begin late, and have gaps.
    let old = (0..MAILS).map(|number| (90_000 + 2 * number, mail(&number.to_string(), "old")));
    gmail.user("1", |ada| ada.mails.extend(old));
    gmail.hire("2", "bo@example.com");
    gmail.user("2", |bo| bo.deliver("new"));
    let running = bench.start(&format!("{}mailboxes.at_once = 1", gmail.settings())).await;
    until("all is read", || running.source.health().counts.added == u64::from(MAILS) + 1).await;
    assert!(bench.sink.records().iter().position(|record| record.versions[0].text == "new").unwrap() <= 600);
    let listed = gmail.0.lock().listed;
    assert!(listed < 4 * MAILS as usize, "{listed}");
}

#[tokio::test]
#[ignore = "needs Dovecot"]
async fn dovecot_takes_each_users_token_over_tls() {
    let (gmail, bench) = Gmail::start(None).await;
    let introspection_url = format!("{}/introspect", gmail.0.lock().url);
    let dovecot = Dovecot::start(Some(&introspection_url)).await;
    gmail.hire("1", "desk@example.com");
    gmail.hire("2", "bo@example.com");
    dovecot.command(&["CREATE Work", "CREATE Junk"]).await;
    dovecot.deliver("Work", &mail("a", "a")).await;
    dovecot.deliver("Junk", &mail("b", "b")).await;
    let for_bo = mail("c", "c");
    dovecot.command_as("bo@example.com", &[&format!("APPEND INBOX {{{}+}}\r\n{for_bo}", for_bo.len())]).await;

    gmail.0.lock().imap_port = dovecot.tls_port;
    let settings = gmail.settings().replace("'none'", "'tls'");
    let running = bench.start(&format!("{settings}ca_file = {:?}", dovecot.path("certificate.pem"))).await;
    until_filed(&bench, &["bo@example.com/INBOX: c", "desk@example.com/Work: a"]).await;
    assert!(running.source.check().await.iter().all(|finding| finding.verdict == Verdict::Passed));

    gmail.0.lock().token_age += 1;
    dovecot.command(&["SELECT Work", "MOVE 1 INBOX"]).await;
    until_filed(&bench, &["bo@example.com/INBOX: c", "desk@example.com/INBOX: a"]).await;
    running.shut_down().await;
}
