//! A mail is in every mailbox that it was seen in, and can be purged from one alone.

use std::fs;

use serde_json::{Value, json};

use crate::{
    server::running::{Server, each, token},
    support::{Annals, Ran, counts, files_under, text},
};

const LIST: &str = "List-Id: <board.example.com>\n";

fn mail(word: &str, headers: &str) -> String {
    format!(
        "From x Sat Mar 14 10:00:00 2020\n{headers}Message-ID: <{word}@example.com>\nFrom: cy@example.com\n\
         To: team@example.com\nDate: Sat, 14 Mar 2020 10:00:00 +0000\nSubject: About {word}\n\n{word}\n\n"
    )
}

/// Each mail says that it was delivered to the mailbox's owner.
fn import(annals: &Annals, owner: &str, mails: &[(&str, &str)]) -> Value {
    let delivered =
        |(word, headers): &(&str, &str)| mail(word, &format!("Delivered-To: {owner}@example.com\n{headers}"));
    let file = annals.file("Inbox.mbox", mails.iter().map(delivered).collect::<String>());
    annals.one(&["import", &file, "--name", &format!("{owner}/inbox"), "--owner", &format!("{owner}@example.com")])
}

fn found(annals: &Annals, query: &str) -> Vec<String> {
    let mut words = Vec::from_iter(annals.texts(&["list", "--where", query]).iter().map(|text| text.trim().to_owned()));
    words.sort();
    words
}

const ADAS: [(&str, &str); 4] =
    [("own", ""), ("shared", "Bcc: boss@example.com\n"), ("listed", LIST), ("posted", LIST)];

/// Ada has all four mails, and Bo "shared" and "posted".
fn two_mailboxes() -> Annals {
    let annals = Annals::new();
    import(&annals, "ada", &ADAS);
    import(&annals, "bo", &[("shared", ""), ("posted", LIST)]);
    annals
}

#[test]
fn a_list_s_mail_is_in_the_mailbox_too_and_its_readers_are_not_told() {
    let annals = two_mailboxes();
    let listed = annals.all(&["conversations"]).into_iter().map(|it| json!([it["name"], it["mailbox"], it["owners"]]));
    let expected = [
        json!(["ada/inbox", "ada", ["ada@example.com"]]),
        json!(["board", null, []]),
        json!(["bo/inbox", "bo", ["bo@example.com"]]),
    ];
    assert_eq!(Vec::from_iter(listed), expected);
    assert_eq!(
        [found(&annals, "mailbox:bo"), found(&annals, "in:board")],
        [["posted", "shared"], ["listed", "posted"]]
    );
    assert_eq!(annals.one(&["list", "--matching", "posted"])["conversation"]["name"], "board");

    annals.one(&["conversations", "set-visibility", "board", "open", "--reason", "test"]);
    annals.one(&["compile"]);
    let wiki = annals.wiki();
    assert!(wiki.contains("posted") && !wiki.contains("inbox") && !wiki.contains("ada@"));
    let server = Server::start(&annals);
    let subscriber = server.caller(&token(&annals, "reader", &["--conversation", "board"]));
    let seen = subscriber.get("/api/v1/messages").ok();
    assert_eq!(each(&seen["results"], "subject"), ["About listed", "About posted"]);
    assert!(["inbox", "ada@", "bo@"].iter().all(|secret| !seen.to_string().contains(secret)), "{seen}");
}

#[test]
fn a_mail_whose_date_has_no_zone_is_in_both_mailboxes() {
    let annals = Annals::new();
    let file = annals.file("Inbox.mbox", mail("shared", "").replace(" +0000", ""));
    for (name, zone) in [("ada", "UTC"), ("bo", "Europe/Berlin")] {
        annals.one(&["import", &file, "--name", name, "--timezone", zone]);
    }
    assert_eq!([found(&annals, "mailbox:ada"), found(&annals, "mailbox:bo")], [["shared"], ["shared"]]);
}

#[test]
fn someone_in_both_to_and_bcc_is_found_by_either() {
    let annals = Annals::new();
    import(&annals, "ada", &[("both", "Bcc: team@example.com\n")]);
    for query in ["to:team@example.com", "bcc:team@example.com", "bcc:ada@example.com"] {
        assert_eq!(found(&annals, query), ["both"], "{query}");
    }
    assert!(found(&annals, "to:ada@example.com OR cc:team@example.com").is_empty());
}

#[test]
fn purging_a_mailbox_leaves_what_another_has() {
    let annals = two_mailboxes();
    let shared = ["shared", "posted"].map(|word| annals.id(&format!("{word}@example.com")));
    let purge = ["purge", "--where", "mailbox:ada", "--reason", "left"];
    let preview = annals.one(&[&purge[..], &["--dry-run"]].concat());
    assert_eq!((&preview["would_change"], each(&preview["sightings"], "id")), (&json!(2), shared.to_vec()));
    assert_eq!(preview["kept_in"], json!(["bo/inbox", "board"]));
    let told = annals.run(&[&purge[..], &["--dry-run"]].concat()).exits(0).stdout;
    assert!(told.contains("2 mails that another mailbox also has") && told.contains("bo/inbox"), "{told}");

    let outcome = annals.one(&purge);
    assert_eq!([&outcome["changed"], &outcome["sightings_ended"]], [2, 2]);
    let receipt = annals.one(&["receipt", "show", &outcome["entries"][1].to_string()]);
    assert_eq!([&receipt["purged"]["messages"], &receipt["purged"]["sightings"]], [&json!([]), &json!(shared)]);

    assert_eq!(counts(&import(&annals, "ada", &ADAS)), [0, 0, 0, 4, 0]);
    assert_eq!(counts(&import(&annals, "bo", &[("shared", ""), ("posted", LIST)])), [0, 0, 2, 0, 0]);
    assert_eq!(found(&annals, "mailbox:bo"), ["posted", "shared"]);
    assert_eq!(found(&annals, "in:board"), ["posted"]);
    assert!(found(&annals, "mailbox:ada OR involving:ada@example.com OR involving:boss@example.com").is_empty());
    assert_eq!(annals.all(&["search", "shared"]).len(), 1);
    let out = annals.path("out");
    annals.one(&["export", "--where", "mailbox:bo", "--format", "eml", "--out", &out, "--reason", "test"]);
    let exported: String = files_under(out.as_ref()).iter().map(|file| fs::read_to_string(file).unwrap()).collect();
    assert!(exported.contains("Subject: About shared") && !exported.contains("boss@") && !exported.contains("ada@"));
    annals.assert_sound();

    assert_eq!(annals.one(&["purge", "--where", "mailbox:bo", "--reason", "left"])["changed"], 2);
    annals.assert_sound();
}

#[test]
fn the_text_that_a_purged_copy_held_is_then_the_other_import_s() {
    let annals = two_mailboxes();
    annals.one(&["purge", "--where", "mailbox:ada", "--reason", "left"]);
    let [adas, bos] = [0, 1].map(|index| text(&annals.all(&["import", "list"])[index]["id"]));
    annals.one(&["import", "undo", &adas]);
    assert_eq!(annals.all(&["list"]).len(), 2);
    annals.one(&["import", "undo", &bos]);
    assert!(annals.all(&["list"]).is_empty());
}

#[test]
fn a_guard_on_a_mail_keeps_each_of_its_sightings() {
    let annals = two_mailboxes();
    annals.one(&["hold", "add", "case", "--matching", "shared", "--reason", "test"]);
    let (held, folder) = (annals.id("shared@example.com"), annals.all(&["conversations"])[0]["id"].clone());
    let outcome = annals.json(&["purge", "--where", "mailbox:ada", "--reason", "left"]).exits(5).object();
    assert_eq!((each(&outcome["refusals"], "id"), &outcome["sightings_ended"]), (vec![held.clone()], &json!(1)));

    // The writer asks again, whatever a preview said.
    let server = Server::start(&annals);
    let sightings = json!([{"id": held, "conversations": [folder]}]);
    let request = json!({"step": "purge", "ids": [], "sightings": sightings, "reason": "left"});
    let applied = server.caller(&token(&annals, "admin", &[])).operate("apply", request).ok();
    assert_eq!(each(&applied["refusals"], "ground"), ["held by case"]);
    assert_eq!(found(&annals, "mailbox:ada"), ["shared"]);
}

#[test]
fn approving_the_purge_of_a_mailbox_approves_no_purge_of_what_another_has() {
    let annals = two_mailboxes();
    annals.one(&["policy", "set", &annals.file("policy.toml", "purge_needs_approval = true")]);
    let (first, second) = (token(&annals, "compliance", &[]), token(&annals, "admin", &[]));
    let purge = |token: &str, words: &[&str]| -> Ran {
        let words = [&["purge", "--json", "--yes", "--reason", "left"], words].concat();
        annals.command(&words).env("ANNALS_TOKEN", token).output().unwrap().into()
    };
    let mailbox = ["--where", "mailbox:ada shared"];
    purge(&first, &mailbox).fails(5, "second approver");
    let approval = purge(&second, &[&mailbox[..], &["--approve"]].concat()).exits(0).object()["entries"][0].clone();
    purge(&first, &["--matching", "shared"]).fails(5, "second approver");
    let entry = purge(&first, &mailbox).exits(0).object()["entries"][0].to_string();
    assert_eq!(annals.one(&["receipt", "show", &entry])["authority"]["approval"], approval);
}

#[test]
fn forgetting_a_mailbox_refuses_what_another_has() {
    let annals = two_mailboxes();
    let outcome = annals.json(&["forget", "--conversation", "ada/inbox", "--reason", "left"]).exits(5).object();
    assert_eq!([&outcome["changed"], &outcome["refused"]], [2, 2]);
    assert!(text(&outcome["refusals"][0]["ground"]).contains("another mailbox has it"));
    assert_eq!(found(&annals, "mailbox:bo"), ["posted", "shared"]);
}

#[test]
fn a_recovery_ends_the_same_sightings_again() {
    let annals = two_mailboxes();
    let (backup, key) = (annals.path("backup"), annals.path("recovery.key"));
    annals.one(&["backup", "create", &backup, "--recovery-key", &key]);
    annals.one(&["purge", "--where", "mailbox:ada", "--reason", "left"]);
    let (recovered, log) = (Annals::new(), annals.data.join("log"));
    recovered.alone().one(&["backup", "recover", &backup, "--recovery-key", &key, "--log", log.to_str().unwrap()]);
    assert!(found(&recovered, "mailbox:ada").is_empty());
    assert_eq!(found(&recovered, "mailbox:bo"), ["posted", "shared"]);
    recovered.assert_sound();
}

#[test]
fn a_newcomer_s_mailbox_is_not_purged_with_that_of_the_leaver_whose_address_it_has() {
    use annals_ops::operations::imports::{Ingest, StartImport};
    use annals_proto::{ACCOUNT_NUMBER, Channel, Conversation, Item, NUMBER_MARK, Record, Version, item::Subject};

    let annals = crate::server::running::configured("");
    let mail = |account: &str| {
        let name = "ada@example.com/Inbox";
        let key = format!("mailbox:{name}{NUMBER_MARK}{ACCOUNT_NUMBER}{account}");
        let record = Record {
            key: account.into(),
            sent_at: Some(1_000_000_000_000_000),
            conversation: Some(Conversation { key, name: name.into(), ..Conversation::default() }),
            versions: vec![Version { text: account.into(), ..Version::default() }],
            ..Record::default()
        };
        Item { channel: Channel::Email.into(), subject: Some(Subject::Record(record)), posted: false }
    };
    let mut session = crate::server::running::hold(&annals);
    let batch = vec![mail("leaver"), mail("newcomer")].into();
    let import = Some(session.call(StartImport { source: "tenant".into(), label: "tenant".into() }).unwrap());
    session.call(Ingest { import, source: String::new(), batch }).unwrap();
    drop(session);

    assert_eq!(annals.all(&["list", "--where", "mailbox:ada@example.com"]).len(), 2);
    let folder = crate::support::text(&annals.all(&["list", "--matching", "leaver"])[0]["conversation"]["id"]);
    for selector in ["mailbox:ada@example.com", "in:ada@example.com"] {
        annals.json(&["purge", "--where", selector, "--reason", "a test"]).fails(2, &format!("folders {folder} or"));
    }
    let rule = "[[rule]]\nname = 'left'\nwhere = 'mailbox:ada@example.com'\ndelete_after = '30 days'\n";
    annals.one(&["policy", "set", &annals.file("policy.toml", rule)]);
    annals.one(&["retention", "apply", &crate::support::text(&annals.one(&["retention", "plan"])["id"])]);
    assert_eq!(annals.all(&["list"]).len(), 2);
    annals.one(&["purge", "--conversation", &folder, "--reason", "a test"]);
    assert_eq!(annals.texts(&["list"]), ["newcomer"]);
}
