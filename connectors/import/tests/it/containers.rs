//! Folders, zip, tar and gzip.

use annals_import::{Collected, Format, ImportError, Options};

use crate::packing::*;

fn chat(name: &str) -> Files {
    files(&[(name, &line(1, "hello"))])
}

/// Overwrites a field of every entry in a zip's directory.
fn patch_directory(zip: &mut [u8], offset: usize, bytes: &[u8]) {
    for at in memchr::memmem::find_iter(zip, b"PK\x01\x02").collect::<Vec<_>>() {
        zip[at + offset..][..bytes.len()].copy_from_slice(bytes);
    }
}

#[test]
fn a_large_tar_gz_is_read_in_another_order_than_its_own() {
    let text = |n: usize| blake3::hash(&n.to_le_bytes()).to_hex().repeat(400);
    let parts: Files = (0..60).rev().map(|n| (format!("{n:02}.jsonl"), line(n, &text(n)).into())).collect();
    let found = import_one("all.tgz", gzip(&tar(&parts)));
    assert!(found.texts() == (0..60).map(text).collect::<Vec<_>>());
    assert_eq!(found.report.exports[0].file, "all.tar");
}

#[test]
fn every_member_of_a_gzip_is_read() {
    let joined = [gzip(line(1, "a").as_bytes()), gzip(line(2, "b").as_bytes()), vec![0; 20]].concat();
    let found = import_one("chat.jsonl.gz", joined);
    assert_eq!((found.texts(), found.rejections.len()), (vec!["a", "b"], 0));
}

#[test]
fn a_gzip_cut_short_gives_what_it_has_and_says_so() {
    let packed = gzip((0..2000).map(|n| line(n, &format!("text {n}"))).collect::<String>().as_bytes());
    let found = import_one("chat.jsonl.gz", &packed[..packed.len() / 2]);
    assert!((500..1500).contains(&found.records.len()));
    assert_eq!(
        rejections(&found),
        [format!("chat.jsonl, after record {}: the file is cut short", found.records.len())]
    );
}

#[test]
fn a_wrong_checksum_is_reported() {
    let mut packed = zip(&chat("chat.jsonl"));
    patch_directory(&mut packed, 16, b"oops");
    assert!(rejections(&import_one("a.zip", packed))[0].contains("the checksum is wrong"));
}

#[test]
fn deflate64_is_read_and_checked() {
    // Without matches of the greatest length, a Deflate stream is a Deflate64 stream too.
    let mut packed = zip(&[("inner.zip".into(), zip(&chat("chat.jsonl")))]);
    let directory = memchr::memmem::rfind(&packed, b"PK\x01\x02").unwrap();
    packed[directory + 10] = 9;
    assert_eq!(import_one("a.zip", &packed).texts(), ["hello"]);
    packed[directory + 16] ^= 1;
    assert!(refusal_of("a.zip", packed).contains("damaged"));
}

#[test]
fn a_zip_cut_short_or_locked_names_the_cause() {
    let mut packed = zip(&chat("chat.jsonl"));
    assert!(refusal_of("a.zip", &packed[..60]).contains("not downloaded in full"));
    patch_directory(&mut packed, 8, &[1, 0]);
    assert!(refusal_of("a.zip", packed).contains("needs a password"));
}

#[test]
fn a_damaged_zip_beside_an_export_is_a_rejection() {
    let mut all = chat("chat.jsonl");
    all.push(("more.zip".into(), zip(&all)[..60].to_vec()));
    let found = Collected::from_files(&all, &utc()).unwrap();
    assert_eq!((found.records.len(), &*found.rejections[0].file), (1, "more.zip"));
}

#[test]
fn names_are_utf8_without_the_flag_and_composed() {
    let mut packed = zip(&chat("cafe\u{301}.jsonl"));
    patch_directory(&mut packed, 8, &[0, 0]);
    assert_eq!(import_one("a.zip", packed).report.exports[0].file, "a.zip/café.jsonl");
}

#[test]
fn no_entry_name_leads_outside() {
    for name in ["../../chat.jsonl", "/chat.jsonl", "..\\chat.jsonl", "./chat.jsonl"] {
        assert_eq!(import_one("a.zip", zip(&chat(name))).report.exports[0].file, "a.zip/chat.jsonl");
    }
}

#[test]
fn links_in_a_folder_are_reported_and_not_followed() {
    let root = folder(&[chat("export/chat.jsonl"), files(&[("private.jsonl", &line(2, "private"))])].concat());
    std::os::unix::fs::symlink(root.path().join("private.jsonl"), root.path().join("export/link.jsonl")).unwrap();
    let found = Collected::from_path(root.path().join("export"), &utc()).unwrap();
    assert_eq!(found.texts(), ["hello"]);
    assert!(found.report.passed_over[0].ends_with("export/link.jsonl"));
}

#[test]
fn nesting_and_inflation_are_limited() {
    let nest = |depth| (0..depth).fold(line(1, "deep").into_bytes(), |inner, _| zip(&[("a".into(), inner)]));
    assert_eq!(import_one("a.zip", nest(6)).texts(), ["deep"]);
    assert!(refusal_of("a.zip", nest(7)).contains("nested more than 6 deep"));

    let mut packed = zip(&chat("chat.jsonl"));
    patch_directory(&mut packed, 24, &(1u32 << 30).to_le_bytes());
    assert!(refusal_of("a.zip", packed).contains("inflates to over 250 times"));

    let mut understated = zip(&files(&[("chat.jsonl", &line(1, "a").repeat(5000))]));
    patch_directory(&mut understated, 24, &100u32.to_le_bytes());
    assert!(rejections(&import_one("a.zip", understated))[0].contains("larger than the zip says"));
}

#[test]
fn what_is_no_export_is_told_what_was_expected() {
    let message = refusal_of("photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR");
    assert!(message.contains("a Slack export") && message.contains("JSON Lines with id"), "{message}");
    assert!(refusal_of("a.jsonl", "").contains("is empty"));
    assert!(refusal_of("a.7z", b"7z\xbc\xaf\x27\x1c\0\x04").contains("packed with 7-Zip"));
}

#[test]
fn one_bad_path_stops_the_import_before_it_starts() {
    let root = folder(&chat("chat.jsonl"));
    let mut sink = Collected::default();
    let outcome =
        annals_import::import(&["chat.jsonl", "missing"].map(|name| root.path().join(name)), &utc(), &mut sink);
    assert!(matches!(outcome, Err(ImportError::Unreadable { .. })) && sink.records.is_empty());
}

#[test]
fn a_format_that_is_named_leaves_the_others_alone() {
    let all =
        [chat("a.jsonl"), files(&[("b.csv", "id,conversation,author,sent_at,text\n1,a,b,2026-03-14,row")])].concat();
    let found = Collected::from_files(&all, &Options { format: Some(Format::Csv), ..utc() }).unwrap();
    assert_eq!((found.texts(), &found.report.passed_over[..]), (vec!["row"], &["a.jsonl".to_owned()][..]));
}
