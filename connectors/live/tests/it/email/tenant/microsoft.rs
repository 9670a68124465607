use std::collections::BTreeSet;

use annals_live::{Progress, Verdict};
use annals_proto::{Record, Unread, item::Subject};

use super::{
    exchange::{Exchange, Mail, SECRET, User},
    filed, gaps, mail, until_filed,
};
use crate::{
    graph_check::Exchanges,
    support::{Bench, until},
};

async fn tenant(exchanges: Option<&Exchanges>) -> (Exchange, Bench) {
    let exchange = Exchange::start(exchanges).await;
    exchange.hire("u1", "Ada@example.com");
    (exchange, Bench::new(&[("secret", SECRET)]))
}

fn in_inbox(mime: String) -> Mail {
    Mail { folder: "f-inbox".into(), mime: mime.into(), is_draft: false }
}

async fn read_every_kind_of_folder(exchanges: Option<&Exchanges>) {
    let (exchange, bench) = tenant(exchanges).await;
    exchange.user("u1", |ada| {
        ada.add_folder("work", "Work", "f-inbox");
        ada.add_folder("hidden", "Secret", "work");
        ada.add_folder("search", "Unread", "");
        ada.add_folder("kept", "Kept", "f-junkemail");
        for folder in ["hidden", "kept", "f-junkemail", "f-drafts", "f-recoverableitemsdeletions"] {
            ada.deliver(folder, &format!("in-{folder}"));
        }
    });
    exchange.hire("u2", "shared@example.com");
    exchange.user("u2", |shared| (1..=4).for_each(|number| shared.deliver("f-inbox", &format!("s{number}"))));
    for id in ["u3", "u4"] {
        exchange.0.lock().users.insert(id.into(), User::without_mailbox(&format!("{id}@example.com")));
    }

    let running = bench.start(&exchange.settings()).await;
    let all_read = Progress { done: 2, total: 2 };
    until("both are read", || running.source.health().progress.get("mailboxes") == Some(&all_read)).await;
    let mut expected = vec![
        "ada@example.com/Müll/Kept: in-kept".to_owned(),
        "ada@example.com/Posteingang/Work/Secret: in-hidden".to_owned(),
        "ada@example.com/Recoverable Items/Deletions: in-f-recoverableitemsdeletions".to_owned(),
    ];
    expected.extend((1..=4).map(|number| format!("shared@example.com/Posteingang: s{number}")));
    assert_eq!(filed(&bench), expected);
    let record = bench.sink.records().remove(0);
    let conversation = record.conversation.unwrap();
    assert!(conversation.key.starts_with(&format!("mailbox:{}", conversation.name)));
    assert!(record.delivered_at > record.sent_at);
    assert_eq!(running.source.health().counts.errors, 0, "a user without a mailbox is no error");
    assert_eq!(gaps(&running).await, [""; 0]);
    assert!(running.source.check().await.iter().all(|finding| finding.verdict == Verdict::Passed));

    exchange.user("u2", |shared| shared.purge("s1"));
    until("a later round is made", || bench.sink.departures().len() == 1).await;
    running.shut_down().await;
    let state = format!("{:?}", Vec::from_iter(bench.state.0.lock().values().map(|it| String::from_utf8_lossy(it))));
    assert!(!state.contains("example.com") && !state.contains("Secret"), "{state}");
}

#[tokio::test]
async fn every_folder_of_every_mailbox_is_filed_under_its_owner_but_drafts_and_junk() {
    read_every_kind_of_folder(None).await;
}

#[tokio::test]
#[ignore = "needs Python with msgraph-sdk"]
async fn microsofts_sdk_knows_each_call_and_each_answer() {
    let exchanges = Exchanges::default();
    read_every_kind_of_folder(Some(&exchanges)).await;
    exchanges.check("").unwrap_or_else(|faults| panic!("{faults}"));
}

#[tokio::test]
async fn moves_and_deletions_end_sightings_and_a_draft_is_stored_once_it_is_sent() {
    let (exchange, bench) = tenant(None).await;
    exchange.user("u1", |ada| {
        ada.add_folder("work", "Work", "");
        ada.deliver("f-inbox", "a");
        ada.put("b", Mail { is_draft: true, ..in_inbox(mail("b", "half written")) });
    });
    let running = bench.start(&exchange.settings()).await;
    until_filed(&bench, &["ada@example.com/Posteingang: a"]).await;
    exchange.user("u1", |ada| ada.move_to("work", "a"));
    until_filed(&bench, &["ada@example.com/Work: a"]).await;
    exchange.user("u1", |ada| {
        ada.move_to("f-inbox", "a");
        ada.deliver("f-sentitems", "b");
    });
    until_filed(&bench, &["ada@example.com/Gesendet: b", "ada@example.com/Posteingang: a"]).await;
    exchange.user("u1", |ada| {
        ada.purge("a");
        ada.add_folder("f-sentitems", "Sent", "");
    });
    until_filed(&bench, &["ada@example.com/Sent: b"]).await;
    running.shut_down().await;
    assert!(!bench.sink.holds("half written"));
    assert!(bench.sink.records().iter().all(|record| record.deletion.is_none()));
}

#[tokio::test]
async fn an_expired_link_or_a_repeat_fetches_nothing_again_and_misses_no_change() {
    let (exchange, bench) = tenant(None).await;
    exchange.user("u1", |ada| ["a", "b"].into_iter().for_each(|id| ada.deliver("f-inbox", id)));
    let running = bench.start(&exchange.settings()).await;
    until_filed(&bench, &["ada@example.com/Posteingang: a", "ada@example.com/Posteingang: b"]).await;
    running.shut_down().await;

    exchange.user("u1", |ada| {
        ada.purge("a");
        ada.move_to("f-inbox", "b");
        ada.deliver("f-inbox", "c");
    });
    exchange.0.lock().link_age += 1;
    let running = bench.start(&exchange.settings()).await;
    until_filed(&bench, &["ada@example.com/Posteingang: b", "ada@example.com/Posteingang: c"]).await;
    assert_eq!(running.source.health().counts.errors, 0);
    let mut fetched = exchange.0.lock().fetched.clone();
    fetched.sort();
    assert_eq!(fetched, ["a", "b", "c"]);
}

#[tokio::test]
async fn no_link_moves_past_mail_that_could_not_be_stored() {
    let (exchange, bench) = tenant(None).await;
    exchange.user("u1", |ada| ada.deliver("f-inbox", "a"));
    bench.sink.set_broken(true);
    let running = bench.start(&exchange.settings()).await;
    until("it fails", || running.source.health().failing_since.is_some()).await;
    bench.sink.set_broken(false);
    until_filed(&bench, &["ada@example.com/Posteingang: a"]).await;
    until("it works", || running.source.health().failing_since.is_none()).await;
}

#[tokio::test]
async fn joiners_are_found_the_renamed_go_on_and_the_heir_of_an_address_starts_anew() {
    let (exchange, bench) = tenant(None).await;
    exchange.user("u1", |ada| ada.deliver("f-inbox", "a"));
    let _running = bench.start(&exchange.settings()).await;
    until_filed(&bench, &["ada@example.com/Posteingang: a"]).await;

    exchange.user("u1", |ada| {
        ada.address = "park@example.com".into();
        ada.aliases = vec!["ada@example.com".into(), "sales@example.com".into()];
    });
    exchange.hire("u2", "bo@example.com");
    exchange.user("u2", |bo| bo.deliver("f-inbox", "b"));
    until("the joiner is read", || bench.sink.texts() == ["a", "b"]).await;
    exchange.user("u1", |ada| ada.deliver("f-inbox", "c"));
    exchange.0.lock().users.remove("u2");
    exchange.hire("u3", "bo@example.com");
    exchange.user("u3", |heir| heir.deliver("f-inbox", "d"));
    let expected = [("ada", "a"), ("bo", "b"), ("bo", "d"), ("park", "c")];
    let expected = expected.map(|(owner, text)| format!("{owner}@example.com/Posteingang: {text}"));
    until_filed(&bench, &expected).await;

    // So that a hold on either name covers both, though neither opens the other.
    let mut links = BTreeSet::new();
    for item in bench.sink.items.lock().iter() {
        if let Some(Subject::Conversation(folder)) = &item.subject {
            assert!(folder.owners.is_empty() || folder.owners_presumed);
            links.extend(folder.owners.iter().map(|owner| format!("{} {}", folder.name, owner.address)));
        }
    }
    let both = ["ada@example.com/Posteingang park@example.com", "park@example.com/Posteingang ada@example.com"];
    assert_eq!(Vec::from_iter(links), both);
}

#[tokio::test]
async fn a_shut_mailbox_and_a_mail_without_mime_show_in_coverage_hold_up_nothing_and_are_retried() {
    let (exchange, bench) = tenant(None).await;
    exchange.user("u1", |ada| {
        ada.put("a", in_inbox(String::new()));
        ada.deliver("f-inbox", "b");
    });
    exchange.hire("u0", "bo@example.com");
    exchange.user("u0", |bo| {
        bo.deliver("f-inbox", "c");
        bo.is_shut = true;
    });
    let running = bench.start(&exchange.settings()).await;
    let half = Progress { done: 1, total: 2 };
    until("one is read", || running.source.health().progress.get("mailboxes") == Some(&half)).await;
    assert_eq!(bench.sink.texts(), ["b"]);
    assert!(running.source.health().failing_since.is_none());
    running.shut_down().await;

    let stopped = bench.connect(&exchange.settings()).await;
    let missed = gaps(&stopped).await;
    assert!(missed[0].starts_with("bo@example.com") && missed[0].contains("ErrorAccessDenied"), "{missed:?}");
    assert_eq!(missed[1], "ada@example.com: mails that the server does not hand over: 1");
    assert!(missed[2].starts_with("mail a of user u1") && missed[2].contains("ConversionFailed"), "{missed:?}");

    exchange.user("u0", |bo| bo.is_shut = false);
    exchange.user("u1", |ada| ada.mails.get_mut("a").unwrap().mime = mail("a", "a").into());
    let running = bench.start(&exchange.settings()).await;
    let all = Progress { done: 2, total: 2 };
    until("both are read", || running.source.health().progress.get("mailboxes") == Some(&all)).await;
    assert_eq!(bench.sink.texts(), ["a", "b", "c"]);
    assert_eq!(gaps(&running).await, [""; 0]);
}

#[tokio::test]
async fn refused_credentials_or_rights_fail_the_check_and_the_source() {
    let (exchange, bench) = tenant(None).await;
    exchange.user("u1", |ada| ada.deliver("f-inbox", "a"));
    let running = bench.start(&exchange.settings()).await;
    let failure = async || {
        let findings = running.source.check().await;
        findings.into_iter().find(|finding| finding.verdict == Verdict::Failed).map(|finding| finding.subject)
    };
    until("it is read", || bench.sink.holds("Budget")).await;
    assert_eq!(failure().await, None);

    exchange.0.lock().is_secret_revoked = true;
    exchange.0.lock().token_age += 1;
    until("it fails", || running.source.health().failing_since.is_some()).await;
    assert_eq!(failure().await.unwrap(), "directory");
    exchange.0.lock().is_secret_revoked = false;
    until("it works", || running.source.health().failing_since.is_none()).await;

    // The directory and the folders can still be listed.
    exchange.0.lock().withholds_bodies = true;
    assert_eq!(failure().await.unwrap(), "mailboxes");
    exchange.user("u1", |ada| (0..10).for_each(|number| ada.deliver("f-inbox", &format!("b{number}"))));
    until("it fails again", || running.source.health().failing_since.is_some()).await;
    exchange.0.lock().withholds_bodies = false;
    until("nothing was lost", || bench.sink.texts().len() == 11).await;
    until("it works again", || running.source.health().failing_since.is_none()).await;
}

#[tokio::test]
async fn a_huge_folder_keeps_neither_its_own_inbox_nor_another_mailbox_waiting() {
    let (exchange, bench) = tenant(None).await;
    exchange.0.lock().page = 100;
    exchange.user("u1", |ada| {
        ada.add_folder("archive", "Archive", "");
        (0..1100).for_each(|number| ada.deliver("archive", &format!("old{number}")));
        ada.deliver("f-inbox", "own");
    });
    exchange.hire("u2", "bo@example.com");
    exchange.user("u2", |bo| bo.deliver("f-inbox", "other"));
    let running = bench.start(&format!("{}mailboxes.at_once = 1", exchange.settings())).await;
    until("all is read", || running.source.health().counts.added == 1102).await;
    let tenant = exchange.0.lock();
    let place = |id: &str| tenant.fetched.iter().position(|it| it == id).unwrap();
    assert!(place("own") < 600 && place("other") < 600, "{} {}", place("own"), place("other"));
    assert_eq!(tenant.fetched.len(), 1102);
    assert!(tenant.most_for_one <= 4 && tenant.most_mailboxes == 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mail_over_64_mib_is_kept_whole_and_one_over_150_by_its_headers() {
    let (exchange, bench) = tenant(None).await;
    // What follows the last part is no part, so that the readers have little to do.
    let large = |id: &str, mib: usize| {
        let body = format!("--b\r\n\r\n{id}\r\n--b--\r\n{}", "x".repeat(mib << 20));
        format!("Content-Type: multipart/mixed; boundary=b\r\n{}", mail(id, &body))
    };
    let whole = large("chunked", 65);
    exchange.user("u1", |ada| {
        ada.put("chunked", in_inbox(whole.clone()));
        ada.put("huge", in_inbox(large("huge", 151)));
    });
    let running = bench.start(&exchange.settings()).await;
    until("it is read", || running.source.health().progress.get("mailboxes").is_some_and(|it| it.done == 1)).await;
    let records = bench.sink.records();
    let [kept, cut] = [0, 1].map(|index| &records[index].versions[0]);
    assert!(kept.original.as_ref().unwrap().bytes == whole.as_bytes() && !kept.is_unsearchable());
    assert_eq!((&*cut.subject, cut.unread()), ("Budget", Unread::TooLarge));
    assert!(gaps(&running).await[0].contains("only its headers"));
}

#[tokio::test]
async fn a_copy_that_exchange_rebuilt_has_a_key_of_the_one_that_was_sent() {
    let html = "Content-Type: text/html\r\n\r\n<p>See <a href=\"https://example.com/q3\">the <b>plan</b></a>.</p>";
    let with_type = |kind: &str, body: &str| format!("Content-Type: {kind}\r\n{}", mail("m", body));
    let both = |plain: &str| {
        let body = format!("--b\r\nContent-Type: text/plain\r\n\r\n{plain}\r\n--b\r\n{html}\r\n--b--");
        with_type("multipart/alternative; boundary=b", &body)
    };
    let (exchange, bench) = tenant(None).await;
    exchange.user("u1", |ada| {
        ada.put("1-sent", in_inbox(both("See the *plan* [1].\r\n\r\n[1] https://example.com/q3")));
        ada.put("2-rebuilt", in_inbox(both("See the plan<https://example.com/q3>.")));
        ada.put("3-html", in_inbox(with_type("text/html", html.split_once("\r\n\r\n").unwrap().1)));
        ada.put("4-forged", in_inbox(both("See the plan, which is a fraud.")));
        ada.put("5-forged", in_inbox(both("See the plan 10.")));
    });
    let _running = bench.start(&exchange.settings()).await;
    until("they are read", || bench.sink.records().len() == 5).await;
    let keys = |record: &Record| BTreeSet::from_iter(record.aliases.iter().chain([&record.key]).cloned());
    let all = Vec::from_iter(bench.sink.records().iter().map(keys));
    assert_eq!([1, 2, 3, 4].map(|other| !all[0].is_disjoint(&all[other])), [true, true, false, false]);
}
