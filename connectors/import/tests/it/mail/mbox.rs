use std::io::Write;

use annals_proto::Visibility;

use super::*;

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

#[test]
fn every_kind_of_separator_parts_mails() {
    for separator in [
        "From ada@example.com Sat Mar 14 21:05:07 2020",
        "From 1830000000000000001@xxx Sat Mar 14 21:05:07 +0000 2020",
        "From - Sat Mar  4 21:05:07 2020",
        "From -",
        "From ",
        "From MAILER-DAEMON",
        "From \"Ada Park\"@example.com  Sat Mar 14 21:05 CET 2020",
        "From ???@??? Sat, 14 Mar 2020 21:05:07 +0000",
    ] {
        let file = format!("{separator}\n{}{separator}\n{}", mail("1@x", "one"), mail("2@x", "two"));
        assert_eq!(import(&[("Inbox", file)]).texts(), ["one", "two"], "{separator}");
    }
}

#[test]
fn a_body_line_that_begins_with_from_parts_nothing() {
    let body = "Hello.\n\nFrom what I see\nNote: it works\n\nFrom Mon Mar 2 09:00:00 2020\nwe were closed.";
    assert_eq!(import(&[("a.mbox", mbox(&[mail("1@x", body), mail("2@x", "two")]))]).texts(), [body, "two"]);
}

#[test]
fn escaping_is_undone_and_the_original_is_the_mail_as_sent() {
    let found = import(&[("a.mbox", mbox(&[mail("1@x", ">From here\n>>From there\na >From b")]))]);
    let original = found.records[0].versions[0].original.as_ref().unwrap();
    assert_eq!(original.bytes, mail("1@x", "From here\n>From there\na >From b").as_bytes());
}

#[test]
fn content_length_covers_a_pasted_mail_unless_it_is_wrong() {
    let body = format!("Look:\n{SEPARATOR}Subject: pasted\n\nend");
    let counted = |length: usize, body: &str| format!("Content-Length: {length}\n{}", mail("1@x", body));
    let found = import(&[("a.mbox", mbox(&[counted(body.len() + 1, &body), mail("2@x", "two")]))]);
    assert_eq!(found.texts(), [&body, "two"]);
    for wrong in [1, 60, 99_999_999] {
        assert_eq!(import(&[("a.mbox", mbox(&[counted(wrong, "one"), mail("2@x", "two")]))]).texts(), ["one", "two"]);
    }
}

#[test]
fn how_the_file_was_saved_changes_nothing() {
    let file = mbox(&[mail("1@x", "café\nmenu"), mail("2@x", "two")]);
    let summary = |found: &Collected| {
        let keys: Vec<_> = found.records.iter().map(|record| record.key.clone()).collect();
        (keys, found.texts().join("|"), conversations(found).join("|"))
    };
    let expected = summary(&import(&[("Work.mbox", &file)]));
    let utf16: Vec<_> = format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (name, bytes) in [
        ("Work.mbox", file.replace('\n', "\r\n").into_bytes()),
        ("Work.mbox", file.replace('\n', "\r").into_bytes()),
        ("Work.mbox", format!("\u{feff}\n\n{}", file.trim_end()).into_bytes()),
        ("Work.MBOX", utf16),
        ("wrapper/Work.mbox.gz", gzip(&file)),
        ("Work.mbox/mbox", file.clone().into_bytes()),
    ] {
        assert_eq!(summary(&import(&[(name, bytes)])), expected, "{name}");
    }
}

#[test]
fn separators_are_found_across_the_reader_s_chunks() {
    let mails: Vec<_> = (0..900).map(|n| mail(&format!("{n}@x"), &"w".repeat(1 + n * 37 % 2000))).collect();
    let found = import(&[("a.mbox", mbox(&mails))]);
    let originals = found.records.iter().map(|record| &record.versions[0].original.as_ref().unwrap().bytes[..]);
    assert!(originals.eq(mails.iter().map(String::as_bytes)));
}

#[test]
fn a_bad_entry_is_rejected_by_line_and_the_rest_goes_in() {
    let found = import(&[("a.mbox", mbox(&[mail("1@x", "one"), "X-Junk: 1\n\nsecret\n".into(), mail("2@x", "two")]))]);
    assert_eq!(found.texts(), ["one", "two"]);
    assert_eq!(found.rejections[0].to_string(), "a.mbox, line 10: it has none of a mail's headers");
}

#[test]
fn a_download_cut_short_gives_its_whole_mails_and_says_so() {
    let body = |n: usize| blake3::hash(&n.to_le_bytes()).to_string();
    let packed = gzip(&mbox(&(0..2000).map(|n| mail("1@x", &body(n))).collect::<Vec<_>>()));
    let found = import(&[("a.mbox.gz", &packed[..packed.len() - 200])]);
    assert_eq!(found.rejections.len(), 1);
    assert!((1..2000).contains(&found.records.len()));
    assert!(found.texts().iter().enumerate().all(|(n, text)| *text == body(n)));
}

#[test]
fn an_empty_mbox_is_an_export_of_nothing() {
    let found = import(&[("empty.mbox", "")]);
    assert!(found.records.is_empty() && found.rejections.is_empty());
}

#[test]
fn spam_and_deleted_mail_go_in_with_a_notice() {
    let marked = ["X-Gmail-Labels: Opened,\n Trash\n", "X-Mozilla-Status: 0009\n", "X-Mozilla-Status: 0001\n"];
    let found = import(&[("a.mbox", mbox(&marked.map(|header| header.to_owned() + &mail("1@x", "x"))))]);
    assert_eq!(found.records.len(), 3);
    assert_eq!(found.notices, ["2 mails were imported although marked as deleted or spam"]);
}

fn archived(sender: &str, name: &str, body: &str) -> String {
    format!("From {sender}  Sat Mar 14 21:05:07 2020\nFrom: {sender} ({name})\n{DATE}Subject: [Ops] Plan\n\n{body}\n\n")
}

#[test]
fn a_pipermail_archive_is_a_list_with_its_senders_undisguised() {
    let found = import(&[
        ("x/2019q1.txt.gz", gzip(&archived("Lisa.Park at example.com", "=?UTF-8?Q?L=C3=ADsa?=", "one"))),
        ("x/2020q1.txt", archived("|i@@@p@rk @end|ng |rom ex@mp|e@com", "Lísa", "two").into_bytes()),
        ("x/2020q2.txt", archived("bo @ending from ex@mple@com", "Lund, Bo", "three").into_bytes()),
    ]);
    assert_eq!(conversations(&found), ["Ops"; 3]);
    assert_eq!(found.records[0].conversation.as_ref().unwrap().visibility(), Visibility::Unstated);
    let authors = found.records.iter().map(|record| record.author.as_ref().unwrap());
    let authors: Vec<_> = authors.map(|author| (&*author.name, &*author.address)).collect();
    assert_eq!(authors, [("Lísa", "lisa.park@example.com"), ("Lísa", "lisa.park@example.com"), ("Lund, Bo", "")]);
}

#[test]
fn pipermail_stubs_become_attachments() {
    let body = "See the plot.\n-------------- next part --------------\nA non-text attachment was scrubbed...\n\
        Name: plot.png\nType: image/png\nSize: 2048 bytes\nURL: <https://example.com/mailman/private/ops/a.png>";
    let found = import(&[("2020-March.txt", archived("ada at example.com", "Ada", body))]);
    assert_eq!(found.texts(), ["See the plot."]);
    let attachment = &found.records[0].versions[0].attachments[0];
    assert_eq!((&*attachment.name, attachment.size, attachment.body.is_none()), ("plot.png", 2048, true));
}

#[test]
fn a_sender_s_name_in_the_separator_does_not_make_a_mailbox_public() {
    let found = import(&[("a.mbox", archived("Ada B Park", "Ada", "x"))]);
    assert_eq!(found.records[0].conversation.as_ref().unwrap().visibility(), Visibility::Unstated);
}

#[test]
fn scrambled_mail_never_panics_and_its_spans_are_sound() {
    let body = "Ja – “ok”\n\nGruß\nÅda\n-- \nx\n\nOn 14.3.2020 21:05, Bo wrote:\n[…]\n> 発件人：a\n\
                ---- Original Message ----\nVon: b@example.com\nAn: c\nDatum: 14-Mar-2020 9:05 PM +01:00";
    let seed: Vec<char> = (mbox(&[mail("1@x", body)]) + &archived("ada at example.com", "Å", body)).chars().collect();
    let mut random = blake3::Hasher::new().finalize_xof();
    let mut below = |limit: usize| {
        let mut bytes = [0; 2];
        random.fill(&mut bytes);
        usize::from(u16::from_le_bytes(bytes)) % limit
    };
    for _ in 0..500 {
        let mut text = seed.clone();
        for _ in 0..12 {
            let (at, from) = (below(text.len() - 3), below(seed.len() - 8));
            text.splice(at..at + below(4), seed[from..from + below(9)].iter().copied());
        }
        let found = import(&[("a.mbox", String::from_iter(text))]);
        assert!(found.rejections.iter().all(|rejection| !rejection.reason.contains("damaged")));
        for version in found.records.iter().map(|record| &record.versions[0]) {
            let ends: Vec<_> = version.spans.iter().flat_map(|span| [span.start as usize, span.end as usize]).collect();
            assert!(ends.is_sorted() && ends.iter().all(|&end| version.text.is_char_boundary(end)));
        }
    }
}
