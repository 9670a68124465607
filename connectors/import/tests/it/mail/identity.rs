use annals_proto::Reading;

use super::*;

#[test]
fn copies_of_one_mail_share_a_key() {
    let raw = mail("1@x", "From now on\nwe ship on Fridays.");
    let through_list = format!("Received: by mx; 14 Mar 2020 21:06 +0000\nList-Id: <ops.example.com>\n{raw}")
        .replace("Subject: ", "Subject: [ops] ")
        .replace("21:05:07 +0000", "22:05:07 +0100")
        + "____________________\nOps mailing list\nhttps://example.com/listinfo/ops\n";
    let re_encoded = format!("Content-Transfer-Encoding: quoted-printable\n{}", raw.replace("Fridays", "Fri=\nd=61ys"));
    for copy in [raw.replace('\n', "\r\n"), raw.replace("\nFrom now", "\n>From now"), through_list, re_encoded] {
        assert_eq!(one(copy).key, one(&raw).key);
    }
}

#[test]
fn different_mails_under_one_id_or_none_stay_apart() {
    let scan = |data| format!("Content-Type: image/png\nContent-Transfer-Encoding: base64\n{}", mail("1@x", data));
    let unnamed = mail("1@x", "ok").replace("Message-ID: <1@x>\n", "");
    let mails = [
        mail("1@x", "ok"),
        mail("1@x", "no"),
        mail("1@x", "ok").replace("Budget", "Lunch"),
        mail("1@x", "ok").replace("21:05:07", "21:05:08"),
        scan("AAAA"),
        scan("AAAB"),
        unnamed.replace("ada@", "cy@"),
        unnamed.replace("bo@", "cy@"),
        unnamed,
    ];
    let found = import(&[("a.mbox", mbox(&mails))]);
    let keys: std::collections::HashSet<_> = found.records.iter().map(|record| &record.key).collect();
    assert_eq!(keys.len(), mails.len());
    assert!(found.records.iter().all(|record| record.aliases.is_empty()));
}

#[test]
fn replies_name_their_parent_and_root() {
    let root = one(mail("1@x", "x"));
    assert_eq!((&*root.origin_id, &*root.parent, &*root.thread), ("1@x", "", ""));
    assert!(root.key.starts_with("<1@x> "));
    for (headers, parent) in [
        ("In-Reply-To: <1@x>\n", "<1@x>"),
        ("References: <1@x>\n <2@x>\n", "<2@x>"),
        ("In-Reply-To: Message from <bo@example.com> of Friday <2@x>\nReferences: <1@x> <2@\n x>\n", "<2@x>"),
        ("In-Reply-To: <3@x>\nReferences: <1@x> <3@x>\n", "<1@x>"),
    ] {
        let reply = one(headers.to_owned() + &mail("3@x", "x"));
        let thread = if parent == "<1@x>" { "" } else { "<1@x>" };
        assert_eq!((&*reply.parent, &*reply.thread), (parent, thread), "{headers}");
    }
}

#[test]
fn people_are_read_from_untidy_headers() {
    let record = one("From: Park, Ada <ADA@Example.com>\nTo: team: bo@example.com, \"Cy\" <cy@example.com>;\n\
                      Cc: bo@example.com\nBcc: di@example.com, undisclosed-recipients:;\n\nx");
    let author = record.author.unwrap();
    assert_eq!((&*author.name, &*author.key, author.address_verified), ("Park, Ada", "ada@example.com", false));
    let recipients: Vec<_> = record.recipients.iter().map(|person| &person.key).collect();
    assert_eq!(recipients, ["bo@example.com", "cy@example.com", "di@example.com"]);

    let relayed = "From: Ada via Ops <ops@example.com>\nReply-To: Ada <ada@example.com>\nList-Id: <ops.x>\n\nx";
    assert_eq!(one(relayed).author.unwrap().key, "ada@example.com");
}

#[test]
fn a_missing_or_impossible_date_gives_way_to_delivery_and_is_reported() {
    let received = "Received: from a by b;\n Sun, 15 Mar 2020 08:00:00 +0100\n";
    for date in
        ["", "Date: soon\n", "Date: 1 Jan 1970 00:00 +0000\n", "Date: 1 Jan 2021 00:00 +0000\n", "Date: 1 Jan 9020\n"]
    {
        let found = import(&[("a.eml", received.to_owned() + &mail("1@x", "x").replace(DATE, date))]);
        assert_eq!(sent(&found.records[0]), "2020-03-15T07:00:00Z", "{date}");
        assert!(found.notices[0].starts_with("1 mail was dated by delivery"));
    }
    let migrated = format!("Received: by b; 1 Jan 2024 00:00 +0000\n{}", mail("1@x", "x"));
    assert_eq!(sent(&one(migrated)), "2020-03-14T21:05:07Z");

    let undated = mail("1@x", "x").replace(DATE, "");
    let takeout = format!("From 18@xxx Sat Mar 14 10:00:00 +0100 2020\n{undated}");
    let found = import(&[("a.eml", &undated), ("a.mbox", &takeout), ("cur/1584219907.a:2,", &undated)]);
    let times: Vec<_> = found.records.iter().map(sent).collect();
    assert_eq!(times, ["none", "2020-03-14T09:00:00Z", "2020-03-14T21:05:07Z"]);
    assert!(found.notices.iter().any(|notice| notice.starts_with("1 mail was imported without a date")));
}

#[test]
fn a_told_zone_corrects_a_date_that_has_none() {
    let files = [("a.eml", mail("1@x", "x").replace(" +0000", ""))];
    let assumed = import(&files);
    let zone = jiff::tz::TimeZone::fixed(jiff::tz::offset(9));
    let told = Collected::from_files(&files, &Options { timezone: Some(zone), ..Options::default() }).unwrap();
    assert!(assumed.notices[0].contains("--timezone"));
    assert_eq!((assumed.records[0].reading(), told.records[0].reading()), (Reading::Assumed, Reading::Told));
    assert_eq!((&told.records[0].key, &*sent(&told.records[0])), (&assumed.records[0].key, "2020-03-14T12:05:07Z"));
}

#[test]
fn a_journal_report_is_its_inner_mail_with_the_envelope_s_recipients() {
    let report = |envelope: &str| {
        format!(
            "From: journal@example.com\nX-MS-Journal-Report:\nContent-Type: multipart/mixed; boundary=b\n\n\
             --b\n\n{envelope}\n--b\nContent-Type: message/rfc822\n\n{}\n--b--\n",
            mail("1@x", "Hello")
        )
    };
    let record = one(report("Sender: ada@example.com\nBcc: ed@example.com, Expanded: team@example.com"));
    assert_eq!(record.key, one(mail("1@x", "Hello")).key);
    assert_eq!(record.recipients.iter().map(|it| &it.key).collect::<Vec<_>>(), ["bo@example.com", "ed@example.com"]);
    assert_eq!(one(report("Words of its own")).versions[0].text, "Words of its own");
}
