use annals_extract::{Extractor, mail};
use annals_proto::Version;
use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

fn version(raw: &str) -> Version {
    let raw = format!("From: ada@example.com\n{raw}");
    mail::with_parsed(raw.as_bytes(), |message| mail::read(message, &mut Extractor::default())).unwrap()
}

fn wrapped(kind: &str, bytes: &[u8]) -> Version {
    version(&format!("Content-Type: {kind}\nContent-Transfer-Encoding: base64\n\n{}", BASE64_STANDARD.encode(bytes)))
}

fn alternatives(plain: &str, html: &str) -> Version {
    version(&format!(
        "Content-Type: multipart/alternative; boundary=b\n\n--b\n\n{plain}\n--b\nContent-Type: text/html\n\n{html}\n--b--\n"
    ))
}

#[test]
fn what_only_one_alternative_says_is_kept_and_a_stub_is_not_shown() {
    let both = alternatives("The order has left.", "<p>The order has left.<p>Code cobalt<img alt='blue jar'>");
    assert_eq!(both.text, "The order has left.");
    assert!(both.other_text.contains("Code cobalt") && both.other_text.contains("blue jar"), "{}", both.other_text);
    assert_eq!(alternatives("It has *left*.", "It has <b>left</b>.").other_text, "");
    let stub = alternatives("See HTML.", "<p>Twelve sacks of stoneware left on Monday.");
    assert_eq!((&*stub.text, &*stub.other_text), ("Twelve sacks of stoneware left on Monday.", "See HTML."));
}

#[test]
fn an_attached_mail_is_read_whatever_its_type() {
    let inner = "From: bo@example.com\nSubject: Glaze\nContent-Transfer-Encoding: base64\n\nY29iYWx0IG94aWRl\n";
    assert!(wrapped("application/octet-stream; name=x", inner.as_bytes()).attachments[0].text.contains("cobalt oxide"));
}

#[test]
fn a_character_that_is_split_between_encoded_words_is_whole() {
    assert_eq!(version("Subject: =?utf-8?Q?K=C3?=\n =?utf-8?Q?=B6ln?=\n\nx").subject, "Köln");
}

/// With lengths left open, as a program writes it that signs as it goes.
#[test]
fn a_signed_mail_is_shown_and_an_encrypted_one_is_owned_up_to() {
    let open = |tag: u8, parts: &[&[u8]]| [&[tag, 0x80][..], &parts.concat(), &[0, 0]].concat();
    let kind = |last: u8| [&b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07"[..], &[last]].concat();
    let string = |text: &str| [&[4, text.len() as u8], text.as_bytes()].concat();
    let pieces = open(0x24, &[&string("Content-Type: text/plain\r\n\r\nSigned and se"), &string("aled")]);
    let signed = open(0x30, &[b"\x02\x01\x01\x31\0", &open(0x30, &[&kind(1), &open(0xa0, &[&pieces])]), b"\x31\0"]);
    let file =
        |last| wrapped("application/pkcs7-mime; name=smime.p7m", &open(0x30, &[&kind(last), &open(0xa0, &[&signed])]));
    assert_eq!((&*file(2).text, file(2).attachments[0].unread()), ("Signed and sealed", Unread::None));
    assert_eq!(file(3).attachments[0].unread(), Unread::Encrypted);
}

#[test]
fn winmail_dat_gives_its_body_and_its_files_long_names() {
    let attribute = |id: u16, value: &[u8]| {
        [&[1][..], &id.to_le_bytes(), &[0, 0], &(value.len() as u32).to_le_bytes(), value, &[0, 0]].concat()
    };
    let property = |tag: u32, value: &str| {
        [&[1, tag, 1, value.len() as u32].map(u32::to_le_bytes).concat(), value.as_bytes()].concat()
    };
    let file = [
        b"\x78\x9f\x3e\x22\0\0".to_vec(),
        attribute(0x9003, &property(0x1013_0102, "<p>Fire on Monday</p>   ")),
        attribute(0x9002, &[0; 14]),
        attribute(0x8010, b"FIRING~1.TXT\0"),
        attribute(0x800f, b"cone six"),
        attribute(0x9005, &property(0x3707_001e, "firing schedule.txt\0")),
    ]
    .concat();
    let mail = wrapped("application/ms-tnef; name=winmail.dat", &file);
    assert_eq!(mail.text, "Fire on Monday");
    assert!(mail.attachments[0].text.contains("firing schedule.txt\ncone six"), "{}", mail.attachments[0].text);
}

#[test]
fn a_part_that_is_kept_elsewhere_is_not_stored() {
    let mail = version("Content-Type: application/pdf; name=a.pdf\nX-Apple-Content-Length: 900\n\n");
    assert_eq!(mail.attachments[0].unread(), Unread::NotStored);
}

#[test]
fn headers_that_a_sender_writes_are_read_and_those_of_programs_are_not() {
    let headers = "Subject: Re: Kiln\nThread-Topic: Kiln\nX-Note: code cobalt\nOrganization: Clay Works\nX-Mailer: Quill\nX-Spam-Summary: none";
    assert_eq!(version(&format!("{headers}\n\nx")).other_text, "Clay Works\ncode cobalt");
}
