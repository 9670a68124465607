//! Does a hold or a keep rule cover all that its author could have meant?

use serde_json::{Value, json};

use crate::support::{Annals, said, text};

/// One entry of an mbox. `headers` end in a line break.
pub fn mail(id: &str, from: &str, to: &str, body: &str, headers: &str) -> String {
    let date = if headers.contains("Date:") { "" } else { "Date: Sat, 14 Mar 2026 10:00:00 +0000\n" };
    format!(
        "From x Sat Mar 14 10:00:00 2026\nMessage-ID: <{id}@example.com>\n{date}From: {from}\nTo: {to}\n{headers}\n{body}\n\n"
    )
}

fn import_mail(annals: &Annals, mailbox: &str, mails: &[String]) {
    annals.one(&["import", &annals.file(&format!("{mailbox}.mbox"), mails.concat()), "--name", mailbox]);
}

/// In an mbox, the separator would give it a date.
fn import_undated(annals: &Annals, word: &str) {
    let mail = format!("From: bo@example.com\nTo: cy@example.com\nSubject: hello\nDate: soon\n\n{word}\n");
    annals.one(&["import", &annals.file("undated.eml", mail)]);
}

fn hold(annals: &Annals, selector: &[&str]) -> Value {
    annals.one(&[&["hold", "add", "case", "--reason", "a dispute"], selector].concat())
}

fn set_policy(annals: &Annals, policy: &str) -> Value {
    annals.one(&["policy", "set", &annals.file("policy.toml", policy)])
}

/// What is left after a purge of everything, in order.
fn survivors(annals: &Annals) -> Vec<String> {
    let purged = annals.json(&["purge", "--where", "is:anything", "--reason", "tidying"]).object();
    let mut left = annals.texts(&["list", "--include-hidden", "--reason", "a check"]);
    assert_eq!(purged["refused"], left.len());
    left.sort();
    left.iter().map(|text| text.trim().to_owned()).collect()
}

#[test]
fn involving_covers_what_they_were_sent_or_had_under_any_later_identity_of_the_name() {
    let (annals, bo, cy) = (Annals::new(), "bo@example.com", "cy@example.com");
    let others = [
        mail("1", "Ada Park <ada@example.com>", bo, "wrote", ""),
        mail("2", bo, cy, "copied", "Cc: ada@example.com\n"),
        mail("3", bo, cy, "blind", "Bcc: ada@example.com\n"),
        mail("4", bo, cy, "unrelated", ""),
    ];
    import_mail(&annals, bo, &others);
    hold(&annals, &["--involving", "ada  PARK"]);
    import_mail(
        &annals,
        "ada@example.com",
        &[mail("5", bo, "board@example.com", "had", "List-Id: <board.example.com>\n")],
    );
    let later = [
        mail("6", "Adá Park <ap@example.org>", bo, "alias", ""),
        mail("7", "Ada Lee <al@example.org>", bo, "other", ""),
    ];
    import_mail(&annals, cy, &later);
    assert_eq!(survivors(&annals), ["alias", "blind", "copied", "had", "wrote"]);
}

#[test]
fn involving_covers_their_closed_conversations_but_a_purge_takes_only_what_is_surely_theirs() {
    let closed = |mut row: Value| {
        row["private"] = true.into();
        row
    };
    let annals = Annals::with(&[
        closed(said("1", "pair", "Bo", 1, "to her")),
        closed(said("2", "pair", "Ada", 2, "hers")),
        closed(said("3", "others", "Bo", 1, "not to her")),
        json!({"id": "4", "conversation": "all", "author": "Bo", "sent_at": "2026-03-01", "text": "open", "private": false}),
        json!({"id": "5", "conversation": "all", "author": "Ada", "sent_at": "2026-03-03", "text": "in the open", "private": false}),
    ]);
    assert_eq!(annals.texts(&["list", "--involving", "Ada"]), ["to her", "hers", "in the open"]);
    assert_eq!(annals.one(&["purge", "--involving", "Ada", "--dry-run"])["would_change"], 2);
    // Only her own message shows that she is in the pair.
    hold(&annals, &["--involving", "Ada", "--until", "2026-03-01"]);
    annals.one(&["purge", "--matching", "hers", "--reason", "tidying"]);
    assert_eq!(survivors(&annals), ["to her"]);
}

#[test]
fn a_hold_may_name_an_address_that_has_not_been_seen_and_then_warns() {
    let annals = Annals::with(&[said("1", "ops", "Di Wu", 1, "hello")]);
    annals.json(&["hold", "add", "case", "--involving", "Dee", "--reason", "x"]).fails(2, "no person is called Dee");
    let placed = annals.run(&["hold", "add", "case", "--involving", "Di.Wu@example.net", "--reason", "x"]).exits(0);
    assert!(placed.stderr.contains("covers no message") && placed.stdout.contains("looks alike, not covered: p"));
    import_mail(&annals, "bo", &[mail("2", "bo@example.com", "di.wu@example.net", "later", "")]);
    assert_eq!(survivors(&annals), ["later"]);
}

#[test]
fn look_alikes_come_by_volume() {
    let annals = Annals::new();
    let senders = [
        "vera.kowal@example.com",
        "vkowal@example.org",
        "j.kowal@example.com",
        "j.kowal@example.com",
        "bo.kowal@example.com",
    ];
    import_mail(
        &annals,
        "all",
        &Vec::from_iter((0..).zip(senders).map(|(id, from)| mail(&format!("{id}"), from, "cy@example.com", "hi", ""))),
    );
    let placed = hold(&annals, &["--person", senders[0]]);
    let alike = placed["look_alikes"].as_array().unwrap().iter().map(|it| (text(&it["name"]), it["messages"].clone()));
    assert_eq!(Vec::from_iter(alike), [(senders[2].into(), json!(2)), (senders[1].into(), json!(1))]);
}

#[test]
fn a_hold_by_matching_keeps_inflections_and_one_by_where_keeps_what_it_says() {
    let texts = ["bought invoices", "buy invoice", "buyInvoice", "buy invoker"];
    let rows = Vec::from_iter((1..).zip(texts).map(|(day, text)| said(&day.to_string(), "ops", "Ada", day, text)));
    let annals = Annals::with(&rows);
    assert_eq!(annals.texts(&["list", "--matching", "buy invoice"]), ["buy invoice"]);
    let placed = hold(&annals, &["--matching", "buy invoice"]);
    assert_eq!((&placed["where"], &placed["messages"]), (&json!("buy~ AND invoice~"), &json!(3)));
    assert_eq!(survivors(&annals), ["bought invoices", "buy invoice", "buyInvoice"]);

    let annals = Annals::with(&rows);
    for query in ["buy OR sell", "invo*"] {
        annals.json(&["hold", "add", "case", "--matching", query, "--reason", "x"]).fails(2, "--where");
    }
    hold(&annals, &["--where", "invo* NOT buy"]);
    assert_eq!(survivors(&annals), ["bought invoices"]);
}

#[test]
fn involving_covers_a_second_author_a_sender_and_a_chat_that_only_bears_their_name() {
    let (annals, bo) = (Annals::with(&[said("1", "ops", "Ada Park", 1, "hello")]), "bo@example.com");
    let mails = [
        mail("1", "bo@example.com, Ada Park <ada@example.com>", bo, "second", ""),
        mail("2", bo, bo, "sent", "Sender: ada@example.com\n"),
        mail("3", bo, bo, "resent", "Resent-From: ada@example.com\n"),
        mail("4", bo, bo, "unrelated", ""),
    ];
    import_mail(&annals, "park-a", &mails);
    annals.one(&["import", &annals.file("WhatsApp Chat with Ada Park.txt", "14/03/2026, 10:30 - Bo: unanswered\n")]);
    let placed = hold(&annals, &["--involving", "Ada Park"]);
    assert_eq!(survivors(&annals), ["hello", "resent", "second", "sent", "unanswered"]);
    assert_eq!(placed["look_alike_mailboxes"], json!([{"name": "park-a", "messages": 4}]));
    annals.assert_sound();
}

#[test]
fn a_purge_of_their_own_messages_does_not_take_someone_out_of_a_group() {
    let rule = "[[rule]]\nname = 'l'\ninvolving = ['Ada']\nwhere = 'sent>=2026'\nkeep_for = 'forever'";
    let guards: [&dyn Fn(&Annals) -> Value; 2] =
        [&|annals| hold(annals, &["--involving", "Ada", "--since", "2026-01-01"]), &|annals| set_policy(annals, rule)];
    for guard in guards {
        let annals = Annals::with(&[said("1", "ops", "Ada", 1, "hello")]);
        guard(&annals);
        let chat = "14/03/2019, 10:30 - Ada: old\n14/03/2026, 10:31 - Bo: since\n";
        annals.one(&["import", &annals.file("WhatsApp Chat with Ops.txt", chat)]);
        for _ in 0..2 {
            assert_eq!(survivors(&annals), ["hello", "since"]);
        }
        annals.assert_sound();
    }
}

#[test]
fn a_deletion_is_not_sure_that_a_group_which_someone_has_left_does_not_involve_them() {
    let annals = Annals::new();
    annals.file("slack/users.json", r#"[{"id": "U1", "name": "ada"}, {"id": "U2", "name": "bo"}]"#);
    annals.file("slack/groups.json", r#"[{"id": "G1", "name": "deal", "members": ["U2"]}]"#);
    let line = |user, ts| json!({"type": "message", "user": user, "ts": ts, "text": "terms"});
    annals.file(
        "slack/deal/2026-03-14.json",
        json!([line("U1", "1773482401.1"), line("U2", "1773482402.1")]).to_string(),
    );
    annals.one(&["import", &annals.path("slack")]);
    assert_eq!(annals.one(&["purge", "--where", "NOT involving:ada", "--dry-run"])["would_change"], 0);
}

#[test]
fn erasing_the_owner_of_a_mailbox_does_not_end_a_hold_on_it() {
    let (annals, ada) = (Annals::new(), "ada@example.com");
    let inbox = annals.file("in.mbox", mail("1", "cy@example.com", "all@example.com", "signed", ""));
    annals.one(&["import", &inbox, "--name", "custodian", "--owner", ada]);
    hold(&annals, &["--where", "mailbox:ada@example.com"]);
    annals.json(&["erase", "--person", ada, "--reason", "her request"]);
    assert_eq!(annals.all(&["erase", "list"]).len(), 1);
    assert_eq!(survivors(&annals), ["signed"]);
}

#[test]
fn a_deletion_by_source_leaves_the_mail_that_another_source_put_into_another_mailbox() {
    for headers in ["", "List-Id: <board.example.com>\n"] {
        let annals = Annals::new();
        let inbox = annals.file("in.mbox", mail("1", "cy@example.com", "all@example.com", "signed", headers));
        for owner in ["ada", "bo"] {
            annals.one(&["import", &inbox, "--name", owner, "--source", owner]);
        }
        let due = |bo: &str| {
            let rule =
                |name, after| format!("[[rule]]\nname = '{name}'\nsources = ['{name}']\ndelete_after = '{after}'\n");
            set_policy(&annals, &(rule("ada", "1 day") + &rule("bo", bo)));
            let explained = annals.one(&["retention", "explain", &text(&annals.all(&["list"])[0]["id"])]);
            text(&explained["tombstone_at"])
        };
        assert_eq!([due("70 years"), due("2 days")], ["2096-03-14T10:00:00Z", "2026-03-16T10:00:00Z"], "{headers}");
        assert_eq!(annals.one(&["purge", "--source", "bo", "--reason", "he left"])["sightings_ended"], 1);
        let counts = ["mailbox:ada", "mailbox:bo"].map(|query| annals.all(&["list", "--where", query]).len());
        assert_eq!(counts, [1, 0], "{headers}");
        annals.assert_sound();
    }
}

#[test]
fn a_hold_with_dates_keeps_the_undated_and_what_a_correction_moves_out() {
    let annals = Annals::new();
    let chat = annals
        .file("WhatsApp Chat with Ops.txt", "01/03/2026, 00:30 - Hana: moved\n20/02/2026, 09:00 - Hana: earlier\n");
    annals.one(&["import", &chat]);
    import_undated(&annals, "undated");
    hold(&annals, &["--since", "2026-03-01"]);
    annals.one(&["import", &chat, "--timezone", "Europe/Berlin"]);
    assert_eq!(annals.texts(&["list", "--since", "2026-03-01"]), [""; 0]);
    assert_eq!(annals.one(&["purge", "--where", "NOT sent>=2026-03-01", "--dry-run"])["refused"], 0);
    assert_eq!(survivors(&annals), ["moved", "undated"]);
}

#[test]
fn a_hold_on_a_source_keeps_what_it_only_repeated() {
    let (annals, shared) = (Annals::new(), said("1", "ops", "Ada", 1, "shared"));
    annals.one(&[
        "import",
        &annals.lines("a.jsonl", &[shared.clone(), said("2", "ops", "Ada", 2, "old")]),
        "--source",
        "backup",
    ]);
    annals.one(&[
        "import",
        &annals.lines("b.jsonl", &[shared, said("3", "ops", "Ada", 3, "own")]),
        "--source",
        "custodian",
    ]);
    assert_eq!(annals.texts(&["list", "--source", "Custodian"]), ["shared", "own"]);
    hold(&annals, &["--source", "custodian"]);
    assert_eq!(survivors(&annals), ["own", "shared"]);
}

#[test]
fn a_hold_on_a_label_outlasts_the_label() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "deed"), said("2", "ops", "Ada", 2, "chat")]);
    annals.one(&["label", "add", "Contract", "--where", "deed", "--reason", "signed"]);
    assert_eq!(annals.one(&["show", &annals.id("1")])["labels"], json!(["contract"]));
    hold(&annals, &["--where", "label:contract"]);
    annals.one(&["label", "remove", "contract", "--where", "label:contract", "--reason", "a slip"]);
    assert_eq!(annals.texts(&["list", "--where", "label:contract"]), [""; 0]);
    assert_eq!(survivors(&annals), ["deed"]);
}

#[test]
fn a_hold_beats_never_record_even_for_people_and_conversations_that_are_new() {
    let annals = Annals::with(&[said("1", "hr", "Ada", 1, "first")]);
    set_policy(&annals, "[[rule]]\nname = 'no'\nwhere = 'in:hr OR in:medical OR diagnos*'\nnever_record = true");
    hold(&annals, &["--where", "falcon OR from:di@example.com"]);
    let mut edit = said("1", "hr", "Ada", 1, "edited");
    edit["edited_at"] = "2026-03-09T00:00:00Z".into();
    let arrivals = [
        edit,
        said("2", "hr", "Ada", 2, "falcon"),
        said("3", "medical", "di@example.com", 3, "hers"),
        said("4", "medical", "Bo", 4, "dropped"),
        said("5", "ops", "Bo", 5, "a diagnosis"),
    ];
    assert_eq!(annals.one(&["import", &annals.lines("more.jsonl", &arrivals)])["excluded"], 2);
    assert_eq!(annals.texts(&["list"]), ["edited", "falcon", "hers"]);
    assert!(annals.all(&["people"]).iter().all(|person| person["name"] != "Bo"));
}

#[test]
fn redacting_the_word_by_which_a_rule_keeps_does_not_end_the_keep() {
    for scope in ["matching = 'falcon'", "where = 'falc* W/3 inspector'"] {
        let annals =
            Annals::with(&[said("1", "ops", "Ada", 1, "falcons pay the inspector"), said("2", "ops", "Ada", 2, "pay")]);
        set_policy(&annals, &format!("[[rule]]\nname = 'a'\n{scope}\nkeep_for = 'forever'"));
        annals.one(&["redact", "--passage", "falcons", "--reason", "a slip"]);
        annals.one(&["redact", "--passage", "pay", "--reason", "a slip"]);
        set_policy(
            &annals,
            &format!(
                "grace = '0 days'\n[[rule]]\nname = 'renamed'\n{scope}\nkeep_for = 'forever'\n[[rule]]\nname = 'all'\ndelete_after = '1 day'"
            ),
        );
        assert_eq!(annals.one(&["retention", "plan"])["purge"], 1);
        assert_eq!(survivors(&annals), ["[redacted] [redacted] the inspector"]);
        annals.assert_sound();
    }
}

#[test]
fn periods_count_from_the_later_of_the_date_and_the_delivery() {
    let (annals, received) = (Annals::new(), "Received: from a by b; Tue, 3 Mar 2026 08:00:00 +0000\n");
    let dated = |id, date: &str| mail(id, "bo@example.com", "cy@example.com", id, &format!("{received}Date: {date}\n"));
    let mails = [
        dated("backdated", "Fri, 1 Jan 2010 00:00:00 +0000"),
        dated("ahead", "Thu, 5 Mar 2026 08:00:00 +0000"),
        dated("undated", "soon"),
    ];
    import_mail(&annals, "cy", &mails);
    import_undated(&annals, "undelivered");
    let review = set_policy(&annals, "[[rule]]\nname = 'all'\nkeep_for = '70 years'\ndelete_after = '70 years'");
    assert_eq!(review["effect"]["undated"], 1);
    for (id, end) in
        [("backdated", "2096-03-03T08:00:00Z"), ("ahead", "2096-03-05T08:00:00Z"), ("undated", "2096-03-03T08:00:00Z")]
    {
        let explained = annals.one(&["retention", "explain", &text(&annals.all(&["list", "--matching", id])[0]["id"])]);
        assert_eq!([&explained["keep_until"], &explained["tombstone_at"]], [end; 2], "{id}");
    }
}

#[test]
fn locking_a_rule_is_asked_about_and_its_query_can_then_only_widen() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "falcon"), said("2", "ops", "Ada", 2, "osprey")]);
    let locked = |query: &str| {
        annals.file("p.toml", format!("[[rule]]\nname = 'l'\nwhere = '{query}'\nkeep_for = 'forever'\nlocked = true"))
    };
    annals.run(&["policy", "set", &locked("falcon")]).fails(2, "--yes");
    assert_eq!(annals.one(&["policy", "show"])["version"], 0);
    annals.one(&["policy", "set", &locked("falcon")]);
    annals.json(&["policy", "set", &locked("falcon NOT from:ada")]).fails(5, "cannot be narrowed by `where`");
    annals
        .json(&["policy", "set", &locked("falcon or osprey")])
        .fails(2, "line 3: `where` cannot be read: at column 8");
    annals.run(&["policy", "set", &locked("osprey OR falcon")]).exits(0);
    assert_eq!(survivors(&annals), ["falcon", "osprey"]);
}
