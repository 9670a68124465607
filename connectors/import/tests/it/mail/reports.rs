//! Journal reports and their bounces, real and made up.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{outlook::Msg, *};

const RECEIVED: &str = "Received: by mx.example.org; Sun, 15 Mar 2020 09:00:00 +0000\n";
const ENVELOPE: &str = "Sender: ada@example.com\nMessage-Id: <1@x>\nTo: bo@example.com\nBcc: ed@example.com\n";

fn report(to: &str, mail: &str) -> String {
    format!(
        "{RECEIVED}From: exchange@example.com\nTo: {to}\nX-MS-Journal-Report:\nContent-Type: multipart/mixed; boundary=b\n\n\
         --b\n\n{ENVELOPE}\n--b\nContent-Type: message/rfc822\n\n{mail}\n--b--\n"
    )
}

fn bounce(returned: &str) -> String {
    format!(
        "Received: by mx.example.org; Tue, 17 Mar 2020 09:00:00 +0000\nFrom: postmaster@example.com\n\
         To: bounces@example.org\nContent-Type: multipart/report; report-type=delivery-status; boundary=n\n\n\
         --n\nContent-Type: multipart/alternative; boundary=a\n\n--a\n\nNot delivered.\n\
         --a\nContent-Type: text/html\n\n<p>Not delivered.</p>\n--a--\n\
         --n\nContent-Type: message/delivery-status\n\nAction: failed\nStatus: 5.6.11\n\
         --n\nContent-Type: message/rfc822\n\n{returned}\n--n--\n"
    )
}

fn real() -> String {
    report("journal@example.com", &mail("1@x", "Approved"))
}

fn authors(found: &Collected) -> Vec<&str> {
    found.records.iter().map(|record| record.author.as_ref().unwrap().key.split('@').next().unwrap()).collect()
}

#[test]
fn the_bounce_of_a_report_is_the_same_record_as_the_report() {
    let direct = one(real());
    assert_eq!(direct.key, one(mail("1@x", "Approved")).key);
    assert_eq!(one(bounce(&real())), direct);
    let encoded = bounce(&BASE64_STANDARD.encode(real())).replace("822\n", "822\nContent-Transfer-Encoding: base64\n");
    assert_eq!(one(encoded), direct);

    let found = import(&[("bounces.mbox", mbox(&[bounce(&real()), bounce(&mail("2@x", "Lost"))]))]);
    assert_eq!(authors(&found), ["ada", "postmaster"]);
    assert_eq!((&found.records[0].key, &found.records[0].recipients), (&direct.key, &direct.recipients));
}

#[test]
fn so_is_outlook_s_with_or_without_the_report_s_headers() {
    let report = "__attach_version1.0_#00000000/__substg1.0_3701000D";
    let inner = &format!("{report}/{report}");
    for headers in ["", "X-MS-Journal-Report:\r\nTo: journal@example.com\r\n"] {
        let msg = Msg::new()
            .text("", 0x001a, "REPORT.IPM.Note.NDR")
            .text("", 0x007d, RECEIVED)
            .text("", 0x5d07, "bounces@example.org")
            .stream("", "__substg1.0_10130102", b"<p>Nicht zugestellt: \xfc</p>")
            .stream(report, "__properties_version1.0", &[0; 24])
            .text(report, 0x0037, "Budget")
            .text(report, 0x007d, headers)
            .text(report, 0x1000, ENVELOPE)
            .stream(inner, "__properties_version1.0", &[0; 24])
            .text(inner, 0x007d, &mail("1@x", ""))
            .text(inner, 0x1000, "Approved");
        let (found, direct) = (one(msg.bytes()), one(real()));
        assert_eq!((found.key, found.recipients, found.aliases), (direct.key, direct.recipients, Vec::new()));
    }
}

#[test]
fn what_a_stranger_sends_to_a_person_s_mailbox_stays_the_stranger_s() {
    let (own, made_up) = (mail("2@x", "Hi").replace("ada@", "cy@"), report("bo@example.com", &mail("3@x", "Planted")));
    let exports = [
        vec![("bo.mbox", mbox(&[made_up.clone(), bounce(&made_up), own.clone()]))],
        vec![
            ("bo/Junk.mbox", mbox(&[made_up.clone(), bounce(&made_up)])),
            ("bo/Sent.mbox", mbox(std::slice::from_ref(&own))),
        ],
        vec![("1.eml", made_up.clone()), ("2.eml", bounce(&made_up)), ("3.eml", own.clone())],
    ];
    for files in exports {
        let found = import(&files);
        assert_eq!(authors(&found), ["exchange", "postmaster", "cy"]);
        assert!(found.notices.iter().any(|it| it.starts_with("2 mails were") && it.contains("--journal")));
    }
}

#[test]
fn the_journal_s_address_tells_real_reports_from_others() {
    let made_up = bounce(&report("bo@example.com", &mail("3@x", "Planted")));
    let files = [("mixed.mbox", mbox(&[bounce(&real()), made_up, mail("2@x", "Hi").replace("ada@", "cy@")]))];
    let options = Options { journal_addresses: vec!["journal@example.com".into()], ..Options::default() };
    assert_eq!(authors(&Collected::from_files(&files, &options).unwrap()), ["ada", "postmaster", "cy"]);
}

#[test]
fn where_the_archive_has_a_journal_a_bounce_must_show_its_address() {
    let options = Options { archive_journals: vec!["journal@example.com".into()], ..Options::default() };
    let authors_of =
        |mails: &[String]| authors(&Collected::from_files(&[("a.mbox", mbox(mails))], &options).unwrap()).join(" ");
    let other = report("bounces@example.org", &mail("3@x", "Planted"));
    assert_eq!(authors_of(&[bounce(&real()), bounce(&other), other.clone()]), "ada postmaster exchange");
    assert_eq!(authors_of(&[other]), "ada", "reports alone are an earlier journal's");
}
