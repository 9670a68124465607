use annals_import::{Collected, Options};
use annals_proto::Record;

use crate::packing::utc;

const HEAD: &str = "Message-ID: <1@example.com>\nDate: Sat, 14 Mar 2020 10:00:00 +0000\nFrom: ada@example.com\n";

fn read(name: &str, mails: &[&str], options: &Options) -> Vec<Record> {
    let entry = |headers: &&str| format!("From x Sun Mar 15 10:00:00 2020\n{headers}\n{HEAD}\nhello\n\n");
    Collected::from_files(&[(name, mails.iter().map(entry).collect::<String>())], options).unwrap().records
}

#[test]
fn whoever_only_the_envelope_names_got_a_blind_copy() {
    let headers = "Delivered-To: Bo@example.com\nDelivered-To: mailing list\nX-Original-To: alias@example.com\n\
                   Envelope-To: env@example.com\nResent-To: re@example.com\nTo: bo@example.com, di@example.com\n\
                   Cc: cy@example.com\nBcc: di@example.com, ed@example.com";
    let record = &read("Inbox.mbox", &[headers], &utc())[0];
    let users = record.recipients.iter().map(|person| person.key.trim_end_matches("@example.com"));
    let expected = [("bo", 1), ("di", 5), ("cy", 2), ("ed", 4), ("alias", 4), ("env", 4), ("re", 4)];
    assert_eq!(Vec::from_iter(users.zip(record.roles.iter().copied())), expected);
}

#[test]
fn the_last_hop_gives_the_delivery_and_a_separator_does_not() {
    let hops = "Received: by b; Mon, 16 Mar 2020 00:00:00 +0000\nReceived: by a; Tue, 17 Mar 2020 00:00:00 +0000";
    let found = read("Inbox.mbox", &[hops, "Subject: other"], &utc());
    assert_eq!([found[0].delivered_at, found[1].delivered_at], [Some(1_584_316_800_000_000), None]);
    assert_eq!(found[0].sent_at, Some(1_584_180_000_000_000));
}

#[test]
fn a_list_s_mail_lies_in_a_mailbox_unless_the_file_is_the_list_s_archive() {
    let list = "List-Id: <ops.example.com>";
    let mailbox = |name, mails: &[&str]| read(name, mails, &utc()).remove(0).mailbox.map(|folder| folder.name);
    assert_eq!(mailbox("Inbox.mbox", &[list]).as_deref(), Some("Inbox"));
    assert_eq!([mailbox("ops.mbox", &[list, list]), mailbox("topics.mbox", &[list])], [None, None]);
    assert_eq!(mailbox("ops.mbox", &[list, "Subject: private"]).as_deref(), Some("ops"));
}

#[test]
fn an_owner_is_told_or_is_the_account_that_a_takeout_agrees_on() {
    let owners = |mails: &[&str], options: &Options| {
        let folder = read("All.mbox", mails, options).remove(0).conversation.unwrap();
        Vec::from_iter(folder.owners.into_iter().map(|owner| owner.address))
    };
    let (sent, received) = ("X-Gmail-Labels: Sent", "X-Gmail-Labels: Inbox\nDelivered-To: ada@example.com");
    assert_eq!(owners(&[sent, received], &utc()), ["ada@example.com"]);
    assert!(owners(&[received, &received.replace("ada", "bo")], &utc()).is_empty());
    assert!(owners(&["Delivered-To: ada@example.com"], &utc()).is_empty());
    assert_eq!(owners(&[received], &Options { owner: Some("cy@example.com".into()), ..utc() }), ["cy@example.com"]);
}
