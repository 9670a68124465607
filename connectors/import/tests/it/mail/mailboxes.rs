use annals_proto::{Reading, Visibility};

use super::*;

fn names(paths: &[&str], content: &str) -> Vec<String> {
    let under = |wrapper: &str| {
        let files: Vec<_> = paths.iter().map(|path| (format!("{wrapper}{path}"), content)).collect();
        let found = Collected::from_files(&files, &Options::default()).unwrap();
        conversations(&found).into_iter().map(str::to_owned).collect::<Vec<_>>()
    };
    assert_eq!(under(""), under("export/copy 2/"));
    under("")
}

#[test]
fn mailboxes_are_named_alike_under_any_wrapper() {
    let (single, boxed) = (mail("1@x", "x"), mbox(&[mail("1@x", "x")]));
    assert_eq!(names(&["Local/Inbox", "Local/Work.sbd/Clients"], &boxed), ["Inbox", "Work/Clients"]);
    assert_eq!(names(&["ada/Inbox.mbox/mbox", "bo/Inbox.mbox/mbox"], &boxed), ["ada/Inbox", "bo/Inbox"]);
    assert_eq!(names(&["t/ada/inbox/1", "t/ada/sent/1", "t/bo/2."], &single), ["ada/inbox", "ada/sent", "bo"]);
    assert_eq!(names(&["a.eml", "b.EML"], &single), ["Mail", "Mail"]);
    let maildir = ["M/.Work.Old/cur/1584219907.a;2,S", "M/cur/1584219907.b:2,S", "M/new/1584219907.c"];
    assert_eq!(names(&maildir, &single), ["Work/Old", "Mail", "Mail"]);
    assert_eq!(
        names(&["ada/Maildir/cur/1584219907.a", "bo/Maildir/.Sent/cur/1584219907.a"], &single),
        ["ada", "bo/Sent"]
    );
}

#[test]
fn unfinished_deliveries_indexes_and_notes_are_not_mail() {
    let found = import(&[
        ("M/tmp/1584219907.a", mail("1@x", "half")),
        ("M/Inbox", mbox(&[mail("2@x", "whole")])),
        ("M/Inbox.msf", "// <!-- <mdb:mork:z v=\"1.4\"/> -->".into()),
        ("M/notes.txt", "Subject: lunch\nDate: Friday\n\nPizza".into()),
    ]);
    assert_eq!(found.texts(), ["whole"]);
    assert_eq!(found.report.passed_over, ["M/notes.txt", "M/tmp/1584219907.a"]);
}

#[test]
fn a_file_named_as_mail_that_is_none_is_rejected() {
    let found = import(&[("a.eml", mail("1@x", "x")), ("b.eml", "hello".into()), ("c.pst", "!BDNxx".into())]);
    assert_eq!(found.rejections.iter().map(|it| &*it.file).collect::<Vec<_>>(), ["b.eml", "c.pst"]);
}

#[test]
fn an_emlx_loses_its_count_and_property_list() {
    let raw = mail("1@x", "Hello");
    let emlx = format!("{}     \n{raw}<?xml version=\"1.0\"?>\n<plist><dict/></plist>\n", raw.len());
    for content in [emlx.replace('\n', "\r\n"), emlx] {
        let found = import(&[("V10/ID/Work.mbox/Clients.mbox/ID/Data/3/Messages/31.emlx", content)]);
        assert_eq!((found.texts(), conversations(&found)), (vec!["Hello"], vec!["Work/Clients"]));
        assert_eq!(found.records[0].key, one(&raw).key);
    }
}

#[test]
fn a_list_outranks_the_mailbox_and_a_told_name() {
    let listed = format!("List-Id: Operations <Ops.lists.example.com>\n{}", mail("1@x", "x"));
    let group = "X-Google-Groups: dev\nX-BeenThere: dev@example.com\nX-Google-Attributes: gid1,public\n";
    let file = mbox(&[listed, group.to_owned() + &mail("2@x", "x"), mail("3@x", "x")]);
    let options = Options { name: Some("Ada's mail".into()), ..Options::default() };
    let found = Collected::from_files(&[("a.mbox", file)], &options).unwrap();
    assert_eq!(conversations(&found), ["ops", "dev", "Ada's mail"]);
    let visibilities = found.records.iter().map(|it| it.conversation.as_ref().unwrap().visibility());
    assert!(visibilities.eq([Visibility::Unstated; 3]));
    assert!(found.records.iter().all(|record| record.reading() == Reading::Stated));
}

#[test]
fn a_maildir_that_is_read_on_several_cores_keeps_its_order_and_names_what_is_not_mail() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("cur")).unwrap();
    for number in 0..400 {
        let padding = if number == 100 { "\n\nlong".repeat(50_000) } else { String::new() };
        let content =
            if number == 300 { "x".into() } else { mail(&number.to_string(), &format!("n{number}{padding}")) };
        std::fs::write(folder.path().join(format!("cur/1584219{number:03}.a:2,S")), content).unwrap();
    }
    let found = Collected::from_path(folder.path(), &Options::default()).unwrap();
    let first_lines = Vec::from_iter(found.texts().into_iter().map(|text| text.lines().next().unwrap()));
    assert_eq!(first_lines, Vec::from_iter((0..400).filter(|it| *it != 300).map(|number| format!("n{number}"))));
    assert!(matches!(&found.rejections[..], [only] if only.file.ends_with("1584219300.a:2,S")));
}
