//! Privileged files inside other files.

use std::io::{Cursor, Write};

use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::json;

use super::*;

const SCAN: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01 a signed memo";
const PHOTO: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01 the office party";

fn zip(name: &str, bytes: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(bytes).unwrap();
    zip.finish().unwrap().into_inner()
}

fn tar(name: &str, bytes: &[u8]) -> Vec<u8> {
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_ustar());
    header.set_size(bytes.len() as u64);
    tar.append_data(&mut header, name, bytes).unwrap();
    tar.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn carrying(number: u32, name: &str, bytes: &[u8]) -> String {
    let headers = format!("Content-Disposition: attachment; filename={name}\nContent-Transfer-Encoding: base64");
    let body = format!("--c\n\nHere {number}.\n--c\n{headers}\n\n{}\n--c--", BASE64.encode(bytes));
    mail(&number.to_string(), "ada@example.com", number, "FYI", "Content-Type: multipart/mixed; boundary=c\n", &body)
}

#[test]
fn a_privileged_mail_or_file_is_found_inside_others() {
    let annals = matter(&[]);
    receive(&annals, &carrying(5, "scan.png", SCAN).replace("FYI", "Admit liability"));
    let relayed = format!("Received: by relay\n{}", mail("5", "bo@example.com", 13, "x", "", "y"));
    let copies = [
        ("Admit_liability.eml", relayed.clone().into_bytes()),
        ("all.zip", zip("inner.bin", SCAN)),
        ("bundle.dat", zip("inner.bin", SCAN)),
        ("all.tar", tar("a/b.png", SCAN)),
        ("all.tgz", gzip(&tar("a/b", SCAN))),
        ("old", gzip(&zip("mail", relayed.as_bytes()))),
        ("deep", (0..8).fold(SCAN.to_vec(), |inner, _| zip("next", &inner))),
    ];
    for ((name, bytes), number) in copies.iter().zip(6..) {
        receive(&annals, &carrying(number, name, bytes));
    }
    let page = format!("<p>Look</p><img src=\"data:image/png;base64,{}\">", BASE64.encode(SCAN));
    receive(&annals, &mail("13", "ada@example.com", 15, "Picture", "Content-Type: text/html\n", &page));
    receive(&annals, &carrying(14, "party.tgz", &gzip(&tar("party.png", PHOTO))));
    within(&annals, &["tag", "add", "privileged", &id(&annals, 5)]);
    assert_eq!(open_copies(&annals), Vec::from_iter((6..14).map(|number| id(&annals, number))));
    within(&annals, &["matter", "mask", "--copies"]);
    produce(&annals, "out", &[]).exits(0);
    assert!(!letters_in(&annals, "out").contains("admitliability"));
    let mut endings = column(&records(&annals, "out"), "FILE_EXTEN");
    endings.retain(|ending| !["", "eml", "txt"].contains(&&**ending));
    assert_eq!(endings, ["tgz"]);
}

#[test]
fn what_a_privileged_container_holds_is_found_bare() {
    let annals = matter(&[]);
    receive(&annals, &carrying(5, "advice.zip", &zip("scan.png", SCAN)));
    receive(&annals, &carrying(6, "scan.png", SCAN));
    receive(&annals, &carrying(7, "party.png", PHOTO));
    within(&annals, &["tag", "add", "privileged", &id(&annals, 5)]);
    assert_eq!(open_copies(&annals), [id(&annals, 6)]);
}

#[test]
fn a_file_that_cannot_be_opened_waits_for_a_reviewer() {
    let annals = matter(&[]);
    let packed = b"7z\xbc\xaf\x27\x1c\0\x04\0\x01\x02\x03\x04 quagga";
    receive(&annals, &carrying(5, "all.7z", packed));
    receive(&annals, &carrying(6, "all.zip", &zip("more", packed)));
    receive(&annals, &carrying(7, "call.dat", b"ID3\x04\0\0\0\0\0\x01\x02\x03"));
    assert!(open_copies(&annals).is_empty(), "nothing is secret yet");
    within(&annals, &["tag", "add", "privileged", &id(&annals, 2)]);
    let listed = annals.all(&["matter", "copies", "--matter", "case"]);
    assert_eq!(column(&listed, "message"), [id(&annals, 5), id(&annals, 6)]);
    assert_eq!(
        [&listed[0]["unopened"], &listed[0]["of"], &listed[0]["excerpts"]],
        [&json!(true), &json!([]), &json!(["all.7z"])]
    );
    produce(&annals, "out", &[]).fails(5, &id(&annals, 5));
    let everything = annals.one(&["export", "--everything", "--dry-run"]);
    assert_eq!(everything["ids"]["unopened"], json!([id(&annals, 5), id(&annals, 6)]));

    act(&annals, &["matter", "clear", &id(&annals, 6), "--matter", "case"]);
    within(&annals, &["matter", "mask", "--copies"]);
    within(&annals, &["tag", "add", "privileged", &id(&annals, 1)]);
    produce(&annals, "out", &[]).exits(0);
    let records = records(&annals, "out");
    let treatment = |name| text(&records.iter().find(|it| it["FILE_NAME"] == name).unwrap()["TREATMENT"]);
    assert_eq!([treatment("all.7z"), treatment("all.zip")], ["masked", "produced"]);
}
