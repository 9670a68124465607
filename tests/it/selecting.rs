//! Does every command mean the same messages by one query?

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::{
    holds::mail,
    naive::{DAYS, PEOPLE, Said, pick, random_query, sentence},
    support::{Annals, said, sample, text},
};

const PLACES: [&str; 4] = ["ops", "sales", "north", "south"];
const SOURCES: [&str; 2] = ["chat", "post"];

/// Adds rows and mails, edits some rows, and files some mails in the other mailbox too.
fn arrive(annals: &Annals, random: &mut Rng, all: &mut Vec<Said>, round: u32) {
    let first = all.len();
    for number in first..first + 12 {
        let (is_mail, to) = (number % 4 >= 2, random.usize(..3));
        all.push(Said {
            id: format!("n{number}"),
            subject: if is_mail { sentence(random, 2) } else { String::new() },
            text: sentence(random, 5),
            author: PEOPLE[number % 3],
            to: Vec::from_iter(is_mail.then_some(PEOPLE[to])),
            cc: Vec::from_iter((is_mail && random.bool()).then_some(PEOPLE[(to + 1) % 3])),
            places: vec![PLACES[number % 4]],
            sources: vec![SOURCES[usize::from(is_mail)]],
            day: random.u32(DAYS),
            is_labelled: false,
        });
    }
    let mut rows = Vec::new();
    for (number, it) in all.iter_mut().enumerate().filter(|(number, _)| *number >= first || number % 3 == 0) {
        if it.sources == ["post"] {
            it.places.extend((number < first).then(|| pick(random, &PLACES[2..])));
            continue;
        }
        it.text = sentence(random, 5 + round as usize);
        rows.push(said(&it.id, it.places[0], it.author, it.day, &it.text));
        rows.last_mut().unwrap()["edited_at"] = format!("2026-04-0{round}T00:00:00Z").into();
    }
    annals.one(&["import", &annals.lines("rows.jsonl", &rows), "--source", "chat"]);
    for mailbox in &PLACES[2..] {
        let mails = all.iter().filter(|it| it.places.contains(mailbox)).map(|it| {
            let cc = it.cc.iter().map(|cc| format!("Cc: {cc}\n")).collect::<String>();
            let headers = format!("Date: {} Mar 2026 10:00:00 +0000\nSubject: {}\n{cc}", it.day, it.subject);
            mail(&it.id, it.author, it.to[0], &it.text, &headers)
        });
        annals.one(&[
            "import",
            &annals.file("mail.mbox", mails.collect::<String>()),
            "--name",
            mailbox,
            "--source",
            "post",
        ]);
    }
}

fn origins(messages: &[Value]) -> BTreeSet<String> {
    let origin = |message: &Value| text(&message["origin_id"]).trim_matches(['<', '>']).replace("@example.com", "");
    messages.iter().map(origin).collect()
}

#[test]
fn list_count_search_export_and_the_writer_agree_with_a_naive_scan() {
    let (annals, mut random, mut all, mut found) = (Annals::new(), Rng::with_seed(3), Vec::new(), 0);
    for round in 1..=3 {
        arrive(&annals, &mut random, &mut all, round);
        let labelled = random.usize(..all.len() / 4) * 4;
        annals.one(&["label", "add", "keep", &annals.id(&all[labelled].id), "--reason", "a test"]);
        all[labelled].is_labelled = true;
        for number in 0..7 {
            let query = random_query(&mut random, 3, &PLACES, &SOURCES);
            let wanted = BTreeSet::from_iter(all.iter().filter(|it| (query.matches)(it)).map(|it| it.id.clone()));
            let (query, out) = (query.text, annals.path(&format!("out-{round}-{number}")));
            assert_eq!(origins(&annals.all(&["list", "--where", &query])), wanted, "list {query}");
            assert_eq!(annals.one(&["count", "--where", &query])["messages"], wanted.len(), "count {query}");
            assert_eq!(origins(&annals.all(&["search", &query, "--limit", "100"])), wanted, "search {query}");
            annals.one(&["export", "--where", &query, "--out", &out, "--reason", "a test"]);
            let lines = std::fs::read_to_string(format!("{out}/messages.jsonl")).unwrap();
            let exported = Vec::from_iter(lines.lines().map(|line| serde_json::from_str(line).unwrap()));
            assert_eq!(origins(&exported), wanted, "export {query}");
            found += wanted.len();

            if (round, number) == (3, 6) {
                annals.one(&["hold", "add", "case", "--where", &query, "--reason", "a test"]);
                annals.json(&["purge", "--where", "is:anything", "--reason", "a test"]);
                let left = origins(&annals.all(&["list"]));
                assert!(left.is_superset(&wanted) && left.len() < all.len(), "hold {query}");
            }
        }
    }
    assert!(found > 100, "{found}");
}

#[test]
fn whatever_changes_or_hands_out_messages_says_how_the_query_was_read_and_logs_no_word_of_it() {
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "quokka"), said("2", "ops", "Bo", 2, "quokka")]);
    let out = annals.path("out");
    for command in [&["export", "--out", &out][..], &["label", "add", "odd"], &["forget"], &["restore"], &["purge"]] {
        let ran =
            annals.run(&[command, &["--where", "Quokka -from:bo", "--reason", "a test", "--yes"]].concat()).exits(0);
        assert!(ran.stderr.contains("Read as: quokka AND NOT from:bo"), "{command:?}: {}", ran.stderr);
    }
    let trail = json!(annals.all(&["audit", "list"])).to_string();
    assert!(trail.contains("matching given words; not (by p") && !trail.to_lowercase().contains("quokka"), "{trail}");
    annals
        .json(&["purge", "--where", "quokka form:bo", "--reason", "x"])
        .fails(2, "at column 8, there is no such field");
    annals.json(&["purge", "--where", "quokka -from:boo", "--reason", "x"]).fails(2, "no person is called boo");
    assert_eq!(annals.all(&["list"])[0]["author"]["name"], "Bo");
}

#[test]
fn a_purge_reaches_an_earlier_wording_but_not_through_a_not() {
    let mut edit = said("1", "ops", "Ada", 1, "lease");
    edit["edited_at"] = "2026-03-02T00:00:00Z".into();
    let annals = Annals::with(&[said("1", "ops", "Ada", 1, "lease privileged"), edit]);
    let taken = |query| annals.one(&["purge", "--where", query, "--dry-run"])["would_change"].clone();
    assert_eq!([taken("privileged"), taken("lease NOT privileged")], [1, 0]);
    assert_eq!(annals.texts(&["list", "--where", "lease NOT privileged"]), ["lease"]);
}

#[test]
fn a_domain_is_not_a_sender_who_goes_by_its_name() {
    let (annals, to) = (Annals::new(), "cy@example.com");
    let senders = ["Example.org <shop@example.net>", "ada@example.org", "bo@mail.example.org", "di@notexample.org"];
    let mails = (0..).zip(senders).map(|(id, from)| mail(&format!("n{id}"), from, to, "hello", ""));
    annals.one(&["import", &annals.file("in.mbox", mails.collect::<String>())]);
    let listed = |query| Vec::from_iter(origins(&annals.all(&["list", "--where", query])));
    assert_eq!([listed("from:@example.org"), listed("from:example.org")], [&["n1", "n2"][..], &["n0"]]);
    assert_eq!(annals.one(&["purge", "--person", "@example.org", "--dry-run"])["would_change"], 1);
}

#[test]
fn a_scoped_reader_learns_nothing_of_another_mailbox_by_a_query() {
    let (annals, from, to) = (Annals::new(), "bo@example.com", "cy@example.com");
    for (mailbox, headers) in [(from, "Bcc: di@example.com\n"), (to, "")] {
        annals.one(&["import", &annals.file("in.mbox", mail("1", from, to, "terms", headers)), "--name", mailbox]);
    }
    annals.one(&["label", "add", "suspect", "--where", "terms", "--reason", "a test"]);
    let token = text(&annals.one(&["token", "create", "cy", "--role", "reader", "--conversation", to])["token"]);
    let as_reader = |arguments: &[&str]| -> crate::support::Ran {
        annals.command(&[&["--json"], arguments].concat()).env("ANNALS_TOKEN", &token).output().unwrap().into()
    };
    for query in ["bcc:di@example.com", "involving:di@example.com"] {
        assert_eq!(annals.all(&["list", "--where", query]).len(), 1, "{query}");
        assert_eq!(as_reader(&["list", "--where", query]).exits(0).objects().len(), 0, "{query}");
    }
    let seen = as_reader(&["list", "--where", "to:cy@example.com NOT bcc:@example.com"]).exits(0).object();
    assert_eq!(as_reader(&["show", &text(&seen["id"])]).object()["labels"], Value::Null);
    as_reader(&["list", "--where", "mailbox:bo@example.com"]).fails(2, "no mailbox is called");
    as_reader(&["list", "--where", "label:suspect"]).fails(2, "only those who govern");
}

#[test]
fn a_wiki_is_made_from_what_its_query_selects() {
    let rows = [
        said("1", "ops", "Ada", 1, "the falcon lease"),
        said("2", "ops", "Bo", 1, "lunch at noon"),
        said("3", "ops", "Bo", 1, "falcons fly"),
    ];
    let annals = Annals::with(&rows);
    annals.one(&["label", "add", "secret", "--where", "fly", "--reason", "a test"]);
    let schema = annals
        .file("main.toml", "name = 'main'\nfiles = true\n[scope]\nprivate = true\nwhere = 'falcon* NOT label:secret'");
    annals.one(&["wiki", "set", &schema]);
    let holds = |words: [&str; 3]| {
        annals.one(&["compile"]);
        annals.assert_sound();
        words.map(|words| annals.wiki().contains(words))
    };
    assert_eq!(holds(["falcon lease", "at noon", "falcons fly"]), [true, false, false]);
    annals.one(&["label", "remove", "secret", "--where", "fly", "--reason", "a test"]);
    assert_eq!(holds(["falcon lease", "at noon", "falcons fly"]), [true, false, true]);
    assert!(annals.run(&["wiki", "show"]).stdout.contains("where = \"falcon* AND NOT label:secret\""));
}

/// The counts are from a separate scan of subjects and bodies.
#[test]
#[ignore = "needs the samples"]
fn real_mail_gives_the_counts_of_another_tool() {
    let annals = Annals::new();
    annals.one(&["import", &sample("email/Edgar427+Team22introtoAI/enron.zip")]);
    for (query, count) in [
        ("raptor AND ljm", 7),
        ("raptor OR ljm", 26),
        ("ljm NOT raptor", 16),
        ("(raptor OR ljm) AND valuation", 5),
        ("manipulat*", 17),
        ("fastow W/10 partnership*", 8),
        ("\"special committee\"", 8),
        ("accounting", 90),
        // The other tool's eleventh has "Dynegydirect".
        ("subject:dynegy", 10),
        ("subject:dynegy*", 11),
        ("from:@dynegy.com", 4),
    ] {
        assert_eq!(annals.one(&["count", "--where", query])["messages"], count, "{query}");
        assert_eq!(annals.all(&["list", "--where", query]).len(), count, "{query}");
    }
}

#[test]
fn a_scoped_reader_confirms_no_link_or_source_from_outside() {
    let annals = Annals::with(&[said("1", "tips", "Anon", 1, "a tip")]);
    let shared = mail("1", "cy@example.com", "ada@example.com", "signed", "");
    annals.one(&["import", &annals.file("in.mbox", &shared), "--name", "ada"]);
    let other = shared + &mail("2", "zed@example.org", "bo@example.com", "hello", "");
    annals.one(&["import", &annals.file("in.mbox", other), "--name", "bo", "--source", "inquiry"]);
    annals.one(&["people", "link", "Anon", "zed@example.org", "--reason", "the same person"]);
    let scope = ["--conversation", "tips", "--conversation", "ada"];
    let token = text(&annals.one(&[&["token", "create", "r", "--role", "reader"], &scope[..]].concat())["token"]);
    for (query, within) in
        [("from:zed@example.org", 0), ("from:@example.org", 0), ("source:inquiry", 0), ("source:import", 2)]
    {
        let arguments = ["--json", "count", "--where", query];
        let ran: crate::support::Ran = annals.command(&arguments).env("ANNALS_TOKEN", &token).output().unwrap().into();
        assert_eq!([&annals.one(&arguments[1..])["messages"], &ran.object()["messages"]], [2, within], "{query}");
    }
}
