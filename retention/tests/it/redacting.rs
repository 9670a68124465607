use std::io::Read;

use annals_archive::{
    Access, Archive,
    testing::{act, all, edited, id_of, import, live_texts, query, record},
};
use annals_import::{Collected, Options};
use annals_proto::{Cause, Deletion, Original, Record, attachment::Body};
use annals_retention::redaction::{self, Passage, Redacted};
use annals_select::Reach;
use prost::Message as _;

use crate::erasing::{assert_sound, fixture, hold, matching, release};

pub fn redact(archive: &Archive, passage: &str) -> Redacted {
    let passage = Passage::new(passage).unwrap();
    let plan = redaction::plan(archive, &passage, None, false).unwrap();
    let done = redaction::redact(archive, &act(), &passage, &plan.messages).unwrap();
    assert_eq!((&done.messages, &done.withheld), (&plan.messages, &plan.withheld));
    done
}

/// Whether any version that is still stored, replaced or not, holds these bytes in any field.
pub fn is_stored(archive: &Archive, word: &str) -> bool {
    let messages = all(archive, &Access::EVERYTHING);
    let mut versions = messages.iter().flat_map(|message| message.versions.iter().chain(&message.set_aside));
    versions.any(|stored| String::from_utf8_lossy(&stored.version.encode_to_vec()).contains(word))
}

#[test]
fn a_passage_goes_from_every_version_and_stays_gone_whatever_arrives() {
    let fixture = fixture();
    let archive = fixture.open();
    let mut first = record("1", "ops", "ada", 1, "use hunter2 now");
    (first.versions[0].subject, first.versions[0].revision) = ("hunter2".into(), b"a plain hash".into());
    let second = edited(&first, 2, "use HUN\nTER2 and swordfish");
    import(&archive, [first.clone(), second.clone()]).unwrap();
    redact(&archive, "hunter2");
    redact(&archive, "swordfish");
    assert_eq!(live_texts(&archive), ["use [redacted] and [redacted]"]);

    let counts = import(&archive, [first.clone(), second, edited(&first, 3, "swordfish, not hunter2")]).unwrap().1;
    assert_eq!((counts.duplicate, counts.updated), (2, 1));
    assert_eq!(live_texts(&archive), ["[redacted], not [redacted]"]);
    assert!(!["hunter2", "TER2", "swordfish", "a plain hash"].iter().any(|word| is_stored(&archive, word)));
    let trail = format!("{:?}", archive.reader().unwrap().audit_trail(0, 1000).unwrap());
    assert!(!trail.contains("hunter2"));
    assert_sound(&archive);
}

#[test]
fn under_a_hold_it_is_replaced_now_and_purged_at_the_release() {
    let fixture = fixture();
    let archive = fixture.open();
    let first = record("1", "ops", "ada", 1, "use hunter2 now");
    import(&archive, [first.clone()]).unwrap();
    hold(&archive, matching("hunter2"));
    let done = redact(&archive, "hunter2");
    assert_eq!((done.receipts.len(), &done.withheld[0].ground[..]), (0, "held by case"));
    import(&archive, [edited(&first, 2, "use hunter2 later"), first]).unwrap();
    assert_eq!(live_texts(&archive), ["use [redacted] later"]);
    assert!(is_stored(&archive, "hunter2 now") && is_stored(&archive, "hunter2 later"));
    assert_eq!(archive.purge(&act(), &done.messages, Cause::Manual).unwrap().refusals.len(), 1);
    assert_sound(&archive);

    release(&archive);
    assert!(!is_stored(&archive, "hunter2"));
    assert_eq!(live_texts(&archive), ["use [redacted] later"]);
    assert_sound(&archive);
}

#[test]
fn a_redacted_message_still_belongs_to_its_imports() {
    let fixture = fixture();
    let archive = fixture.open();
    let message = record("1", "ops", "ada", 1, "use hunter2 now");
    let [first, second] = [(); 2].map(|()| import(&archive, [message.clone()]).unwrap().0);
    redact(&archive, "hunter2");
    let reader = archive.reader().unwrap();
    let by_import = reader.matcher(&query(&format!("import:{first}")), Reach::Current).unwrap();
    assert_eq!(reader.select(&by_import, &Access::LIVE, None).unwrap(), [id_of(&archive, "1")]);

    let live_after = |import, undo| {
        archive.write(|writer| writer.set_import_undone(&act(), import, undo)).unwrap();
        live_texts(&archive).len()
    };
    assert_eq!(
        [live_after(first, true), live_after(second, true), live_after(first, false), live_after(first, true)],
        [1, 0, 1, 0]
    );
    import(&archive, [message]).unwrap();
    assert_eq!(live_texts(&archive), ["use [redacted] now"]);
    assert!(!is_stored(&archive, "hunter2"));
    assert_sound(&archive);
}

#[test]
fn redacting_does_not_bring_back_a_deletion_that_a_restore_overruled() {
    let fixture = fixture();
    let archive = fixture.open();
    let deletion = Deletion {
        original: Some(Original { bytes: b"hunter2".into(), ..Original::default() }),
        ..Deletion::default()
    };
    import(&archive, [Record { deletion: Some(deletion), ..record("1", "ops", "ada", 1, "use hunter2") }]).unwrap();
    archive.write(|writer| writer.restore(&act(), &[id_of(&archive, "1")], Cause::Manual)).unwrap();
    let receipt = redact(&archive, "hunter2").receipts[0];
    assert_eq!(archive.reader().unwrap().audit_entry(receipt).unwrap().unwrap().audit.positions.len(), 2);
    assert_eq!(live_texts(&archive), ["use [redacted]"]);
    assert_sound(&archive);
}

fn mail(id: &str, parts: &[(&str, &str)]) -> Record {
    let parts: String = parts.iter().map(|(headers, body)| format!("--cut\n{headers}\n\n{body}\n")).collect();
    let text = format!(
        "From: ada@example.com\nTo: bo@example.com\nDate: Thu, 1 Jan 2026 00:01:00 +0000\nMessage-ID: <{id}@example.com>\n\
         Subject: access\nMIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=cut\n\n{parts}--cut--\n"
    );
    Collected::from_files(&[("a.eml", text)], &Options::default()).unwrap().records.remove(0)
}

#[test]
fn an_encoded_original_is_dropped_and_the_innocent_attachments_are_kept() {
    let fixture = fixture();
    let archive = fixture.open();
    let file = |name: &str| format!("Content-Type: text/plain\nContent-Disposition: attachment; filename={name}");
    let (large, encoded) =
        ("minutes of the meeting\n".repeat(4000), file("keys.txt") + "\nContent-Transfer-Encoding: base64");
    let printable = ("Content-Type: text/plain\nContent-Transfer-Encoding: quoted-printable", "use hun=\nter=32 now");
    let with_files = mail(
        "1",
        &[printable, (&encoded, "aHVudGVyMg=="), (&file("small.txt"), "agenda"), (&file("large.txt"), &large)],
    );
    let alternative = "--in\nContent-Type: text/plain\n\nsee below\n--in\nContent-Type: text/html\n\n<p>hun<b>ter</b>&#50;</p>\n--in--";
    let only_in_html = mail("2", &[("Content-Type: multipart/alternative; boundary=in", alternative)]);
    let records = [with_files, only_in_html, mail("3", &[("Content-Type: text/plain", "unrelated")])];
    import(&archive, records.clone()).unwrap();
    assert_eq!(redact(&archive, "hunter2").messages.len(), 2);
    // The large file is sealed again each time.
    redact(&archive, "now");
    assert_eq!(import(&archive, records).unwrap().1.duplicate, 3);

    let messages = all(&archive, &Access::LIVE);
    let originals = messages.iter().map(|message| message.current().unwrap().original.as_ref().unwrap());
    assert_eq!(
        Vec::from_iter(originals.map(|it| (it.bytes.is_empty(), it.cuts.len()))),
        [(true, 1), (true, 1), (false, 0)]
    );
    let stored = &messages[0].versions[0];
    let [None, Some(Body::Inline(small)), Some(Body::Blob(blob))] =
        &Vec::from_iter(stored.version.attachments.iter().map(|file| file.body.clone()))[..]
    else {
        panic!("the attachments are not as expected")
    };
    let mut text = String::new();
    archive.reader().unwrap().attachment(stored.position, 2, blob).unwrap().read_to_string(&mut text).unwrap();
    assert!(small == b"agenda" && text == large && !is_stored(&archive, "hunter2"));
    assert!(!fixture.disk.files().keys().any(|path| path.starts_with("/archive/payloads/staging")));
    assert_sound(&archive);
}

#[test]
fn a_later_copy_of_a_redacted_mail_loses_the_passage_too() {
    let copy = |body| mail("1", &[("Content-Type: text/plain", body)]);
    for is_held in [false, true] {
        let fixture = fixture();
        let archive = fixture.open();
        import(&archive, [copy("use hunter2 now")]).unwrap();
        redact(&archive, "hunter2");
        if is_held {
            hold(&archive, matching("gateway"));
        }
        assert_eq!(import(&archive, [copy("Scanned by the gateway. use hunter2 now")]).unwrap().1.added, 1);
        assert!(live_texts(&archive)[1].contains("gateway. use [redacted] now"));
        assert_eq!(is_stored(&archive, "hunter2"), is_held);
        if is_held {
            release(&archive);
        }
        assert_eq!(import(&archive, [copy("Scanned by the gateway. use hunter2 now")]).unwrap().1.duplicate, 1);
        assert!(!is_stored(&archive, "hunter2"));
        assert_sound(&archive);
    }
}
