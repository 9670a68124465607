//! Does each format hold what it should, as another program reads it?

use std::{
    collections::BTreeMap,
    fs,
    io::{Cursor, Read},
    path::Path,
    sync::mpsc,
};

use annals_archive::{
    Archive,
    testing::{Fixture, act, await_purge, edited, id_of, import, query, record},
};
use annals_import::mail::{self, Origin};
use annals_proto::{Action, Attachment, Cause, Conversation, Person, Reaction, Record, attachment::Body};
use annals_retention::{
    export::{self, Counts, Format, Manifest, Request},
    policy,
};
use annals_select::Predicate;
use mail_parser::{MessageParser, MimeHeaders, mailbox::mbox::MessageIterator};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{erasing, scripts::guarded};

const MAIL: &[u8] = b"From: Cy <cy@example.com>\nDate: Thu, 1 Jan 2026 09:00:00 +0000\nSubject: Plan\nMessage-ID: <1@example.com>\n\
    Content-Type: multipart/mixed; boundary=b\n\n--b\n\nFrom here on\n>From there, caf\xE9\n--b\n\
    Content-Type: application/pdf\nContent-Disposition: attachment; filename=plan.pdf\nContent-Transfer-Encoding: base64\n\nJVBERg==\n--b--\n";
const ODD_NAME: &str = "Bo \"B\"\r\nBcc: x@example.com";
const ODD_FILE: &str = "../../größe \"1\".bin";

fn file_bytes() -> Vec<u8> {
    (0..=255).cycle().take(57 * 20).collect()
}

/// Ada's edited message with a file, Bo's odd reply, a mail, a tombstoned message and a purged one.
fn archive() -> (Archive, Fixture) {
    let (archive, fixture) = guarded();
    let first = record("a", "ops", "Ada", 0, "first draft");
    let mut second = edited(&first, 5, "=SUM(A1), \"quoted\"\nFrom a new line");
    let file = Attachment {
        name: ODD_FILE.into(),
        size: 1140,
        body: Some(Body::Inline(file_bytes())),
        ..Attachment::default()
    };
    second.versions[0].attachments = vec![file, Attachment { name: "linked.png".into(), ..Attachment::default() }];
    let mut reply = Record { parent: "a".into(), ..record("b", "ops", "bo", 10, " @Ada ünïcode") };
    reply.author = Some(Person { key: "bo".into(), name: ODD_NAME.into(), ..Person::default() });
    reply.reactions = vec![Reaction { person: first.author.clone(), emoji: "tada".into(), ..Reaction::default() }];
    second.reactions = vec![Reaction { person: reply.author.clone(), emoji: "eyes".into(), ..Reaction::default() }];
    let mailbox = Conversation { key: "inbox".into(), name: "inbox".into(), ..Conversation::default() };
    let mail = mail::parse(MAIL.into(), Origin { mailbox: &mailbox, stored: None, pipermail: false }).unwrap().record;
    let others = [record("c", "ops", "Ada", 20, "hidden words"), record("d", "ops", "Ada", 30, "purged words")];
    import(&archive, [first, second, reply, mail].into_iter().chain(others)).unwrap();
    archive.purge(&act(), &[id_of(&archive, "d")], Cause::Manual).unwrap();
    let hidden = id_of(&archive, "c");
    archive.write(|writer| writer.forget(&act(), &[hidden], Cause::Manual)).unwrap();
    (archive, fixture)
}

fn exported(archive: &Archive, request: Request) -> (Manifest, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let (manifest, _) =
        export::export(archive, &act(), &request, export::Place::Path(folder.path().into()), &|_, _| {}).unwrap();
    assert_eq!(export::check(folder.path(), &[archive.verifier_key()], None, &Default::default()).faults, [""; 0]);
    (manifest, folder)
}

fn about(archive: &Archive, person: annals_proto::PersonId) -> Request {
    let subject =
        export::Subject::find(archive, &annals_proto::Requester { name: person.to_string(), also: Vec::new() })
            .unwrap();
    let predicate = subject.predicate(&archive.reader().unwrap()).unwrap();
    Request { predicate, about: Some(subject), ..everything(Format::Jsonl) }
}

fn everything(format: Format) -> Request {
    Request { format, hidden: true, ..Request::default() }
}

fn read(folder: &TempDir, path: &str) -> Vec<u8> {
    fs::read(folder.path().join(path)).unwrap()
}

fn lines(folder: &TempDir) -> Vec<Value> {
    read(folder, "messages.jsonl")
        .split_inclusive(|&byte| byte == b'\n')
        .map(|line| serde_json::from_slice(line).unwrap())
        .collect()
}

#[test]
fn what_is_hidden_leaves_only_when_asked_for_and_is_marked() {
    let (archive, _fixture) = archive();
    let (manifest, folder) = exported(&archive, Request::default());
    let live = Counts {
        messages: 3,
        attachments: 2,
        attachments_not_stored: 1,
        unsearchable: 2,
        hidden_left_out: 1,
        purged_in_archive: 1,
        ..Counts::default()
    };
    assert_eq!(manifest.counts, live);
    let text = String::from_utf8(read(&folder, "messages.jsonl")).unwrap();
    assert!(!text.contains("words") && !text.contains("first draft"), "{text}");

    let (manifest, folder) = exported(&archive, everything(Format::Jsonl));
    assert_eq!(manifest.counts, Counts { messages: 4, tombstoned: 1, earlier_versions: 1, hidden_left_out: 0, ..live });
    let lines = lines(&folder);
    assert_eq!(lines[0]["earlier_versions"], json!([{"text": "first draft"}]));
    assert_eq!((&lines[2]["state"], &lines[2]["hidden_because"]), (&json!("tombstoned"), &json!(["manual"])));
    let file = |line: &Value| read(&folder, line["attachments"][0]["file"].as_str().unwrap());
    assert_eq!((file(&lines[0]), file(&lines[3])), (file_bytes(), b"%PDF".into()));
    assert!(manifest.files.iter().all(|file| Path::new(&file.path).components().count() <= 2));

    let entry = archive.reader().unwrap().audit_entry(manifest.audit_entry).unwrap().unwrap();
    let logged = Vec::from_iter(entry.audit.targets.iter().map(|id| json!(format!("m{id}"))));
    assert!(
        entry.audit.action() == Action::Export
            && logged.len() == 4
            && lines.iter().all(|line| logged.contains(&line["id"]))
    );
}

#[test]
fn a_recipient_whose_erasure_waits_for_a_hold_is_named_only_with_what_is_hidden() {
    let (archive, _fixture) = guarded();
    let hers = record("a", "ops", "Ada", 0, "hers");
    let to_her = Record { recipients: Vec::from_iter(hers.author.clone()), ..record("b", "ops", "Bo", 0, "his") };
    import(&archive, [hers, to_her]).unwrap();
    erasing::hold(&archive, query(&format!("id:{}", id_of(&archive, "b"))));
    erasing::erase(&archive, "Ada", false).unwrap();
    let names_her = |request| lines(&exported(&archive, request).1)[0]["recipients"].to_string().contains("Ada");
    assert!(!names_her(Request::default()) && names_her(everything(Format::Jsonl)));
}

#[test]
fn a_file_that_is_sealed_apart_leaves_whole() {
    let ((archive, _fixture), bytes) = (guarded(), file_bytes().repeat(100));
    let (blob, size) = archive.staging().stage(&mut &bytes[..], 0).unwrap().unwrap();
    let mut message = record("a", "ops", "Ada", 0, "the scan");
    let file = Attachment { name: "scan".into(), size, body: Some(Body::Blob(blob)), ..Attachment::default() };
    message.versions[0].attachments.push(file);
    import(&archive, [message]).unwrap();
    let (manifest, folder) = exported(&archive, Request::default());
    assert!(read(&folder, &manifest.files[0].path) == bytes);
    let (manifest, folder) = exported(&archive, everything(Format::Eml));
    let mail = read(&folder, &manifest.files[1].path);
    assert!(MessageParser::new().parse(&mail).unwrap().attachment(0).unwrap().contents() == bytes);
}

#[test]
fn a_persons_export_has_their_words_and_dates_and_nobody_elses() {
    let (archive, _fixture) = archive();
    policy::set(&archive, &act(), "grace = '1 day'\n[[rule]]\nname = 'all'\ndelete_after = '3 years'", None).unwrap();
    import(&archive, [record("e", "sales", "alovelace", 40, "another account")]).unwrap();
    let people = archive.reader().unwrap().people().unwrap();
    let [ada, alias] = ["Ada", "alovelace"].map(|key| people.iter().find(|person| person.key == key).unwrap().id);
    archive.write(|writer| writer.link(&act(), ada, &[alias])).unwrap();
    let (earlier, _) = exported(&archive, Request::default());
    let (_, folder) = exported(&archive, about(&archive, ada));
    let lines = lines(&folder);
    assert_eq!(Vec::from_iter(lines.iter().map(|line| &line["origin_id"])), ["a", "c", "e"]);
    assert_eq!(
        (&lines[0]["tombstone_at"], &lines[0]["purge_at"]),
        (&json!("2029-01-01T00:00:00Z"), &json!("2029-01-02T00:00:00Z"))
    );
    assert_eq!(lines[0]["reactions"], Value::Null);
    let person: Value = serde_json::from_slice(&read(&folder, "person.json")).unwrap();
    assert_eq!(
        (&person["identities"][1]["account"], &person["reactions"][0]["emoji"]),
        (&json!("alovelace"), &json!("tada"))
    );
    assert_eq!(person["earlier_exports"][0]["audit_entry"], earlier.audit_entry);
}

#[test]
fn the_held_original_of_a_redaction_is_marked_and_never_goes_to_its_subject() {
    let (archive, _fixture) = guarded();
    import(&archive, [record("a", "ops", "Ada", 0, "use hunter2 now")]).unwrap();
    archive.write(|writer| writer.add_hold(&act(), "case", &Predicate::EVERYTHING)).unwrap();
    crate::redacting::redact(&archive, "hunter2");
    let earlier = &lines(&exported(&archive, everything(Format::Jsonl)).1)[0]["earlier_versions"][0];
    assert_eq!((&earlier["text"], &earlier["unredacted"]), (&json!("use hunter2 now"), &json!(true)));
    let ada = archive.reader().unwrap().people().unwrap()[0].id;
    for request in [Request::default(), about(&archive, ada)] {
        let line = lines(&exported(&archive, request).1)[0].to_string();
        assert!(line.contains("[redacted]") && !line.contains("hunter2"), "{line}");
    }
}

#[test]
fn a_cell_that_begins_like_a_formula_stays_text() {
    let (archive, _fixture) = archive();
    let (_, folder) = exported(&archive, everything(Format::Csv));
    let bytes = read(&folder, "messages.csv");
    let rows: Vec<BTreeMap<String, String>> =
        csv::Reader::from_reader(&bytes[..]).deserialize().map(Result::unwrap).collect();
    let cells = Vec::from_iter(rows[..4].iter().map(|row| [&row["version"], &row["state"], &row["text"]]));
    let expected = [
        ["earlier", "live", "first draft"],
        ["current", "live", "'=SUM(A1), \"quoted\"\nFrom a new line"],
        ["current", "live", "' @Ada ünïcode"],
        ["current", "tombstoned", "hidden words"],
    ];
    assert_eq!(cells, expected);
}

#[test]
fn mail_leaves_byte_for_byte_and_chat_becomes_mail() {
    let (archive, _fixture) = archive();
    let (manifest, folder) = exported(&archive, everything(Format::Eml));
    assert!(manifest.files.iter().any(|file| read(&folder, &file.path) == MAIL));
    let [a, b, c] = ["a", "b", "c"].map(|key| id_of(&archive, key));
    let paths = [
        format!("messages/{a}.eml"),
        format!("messages/{b}.eml"),
        format!("tombstoned/{c}.eml"),
        format!("earlier-versions/{a}-v1.eml"),
    ];
    let bytes = paths.map(|path| read(&folder, &path));
    let [first, reply, hidden, earlier] = bytes.each_ref().map(|bytes| MessageParser::new().parse(bytes).unwrap());
    let file = first.attachment(0).unwrap();
    assert_eq!((file.attachment_name(), file.contents()), (Some(ODD_FILE), &file_bytes()[..]));
    assert!(reply.bcc().is_none() && reply.from().unwrap().first().unwrap().name().unwrap().starts_with("Bo \"B\""));
    assert_eq!(reply.in_reply_to().as_text(), first.message_id());
    assert_eq!(
        [&reply, &hidden, &earlier].map(|mail| mail.body_text(0).unwrap()),
        [" @Ada ünïcode", "hidden words", "first draft"]
    );

    let (_, folder) = exported(&archive, Request { format: Format::Mbox, ..Request::default() });
    let mails = Vec::from_iter(MessageIterator::new(Cursor::new(read(&folder, "messages.mbox"))).map(Result::unwrap));
    assert_eq!((mails.len(), mails[2].contents().trim_ascii_end()), (3, MAIL.trim_ascii_end()));
}

#[test]
fn an_rsmf_file_is_a_mail_with_one_zip_whose_references_all_resolve() {
    let (archive, _fixture) = archive();
    let (manifest, folder) = exported(&archive, everything(Format::Rsmf));
    let files = Vec::from_iter(manifest.files.iter().filter(|file| file.path.ends_with("2026-01-01-1.rsmf")));
    let bytes = files
        .iter()
        .map(|file| read(&folder, &file.path))
        .find(|bytes| bytes.windows(12).any(|it| it == b"Subject: ops"));
    let mail = MessageParser::new().parse(bytes.as_ref().unwrap()).unwrap();
    let header = |name: &'static str| mail.header_raw(name).unwrap().trim();
    assert_eq!((files.len(), header("X-RSMF-Version"), header("X-RSMF-EventCount")), (2, "2.0.0", "3"));
    let [zipped] = Vec::from_iter(mail.attachments()).try_into().unwrap();
    assert_eq!(zipped.attachment_name(), Some("rsmf.zip"));
    let mut zip = zip::ZipArchive::new(Cursor::new(zipped.contents())).unwrap();
    let mut unzip = |name: &str| {
        let mut bytes = Vec::new();
        zip.by_name(name).unwrap().read_to_end(&mut bytes).map(|_| bytes).unwrap()
    };
    let day: Value = serde_json::from_slice(&unzip("rsmf_manifest.json")).unwrap();
    let events = day["events"].as_array().unwrap();
    assert_eq!(unzip(events[0]["attachments"][0]["id"].as_str().unwrap()), file_bytes());
    assert_eq!((&events[0]["edits"][0]["previous"], &events[1]["parent"]), (&json!("first draft"), &events[0]["id"]));
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["deleted"])), [false, false, true]);
    let people = Vec::from_iter(day["participants"].as_array().unwrap().iter().map(|person| &person["id"]));
    assert!(
        events
            .iter()
            .all(|event| people.contains(&&event["participant"])
                && event["conversation"] == day["conversations"][0]["id"])
    );
    assert!(!day.to_string().contains("null"));
}

#[test]
fn any_change_to_an_export_is_found() {
    let (archive, _fixture) = archive();
    let (manifest, folder) = exported(&archive, everything(Format::Jsonl));
    let faults = || export::check(folder.path(), &[archive.verifier_key()], None, &Default::default()).faults.len();
    for path in manifest.files.iter().map(|file| &file.path[..]).chain(["manifest.json", "manifest.note"]) {
        let (place, bytes) = (folder.path().join(path), read(&folder, path));
        fs::write(&place, [&[bytes[0] ^ 1], &bytes[1..]].concat()).unwrap();
        assert_eq!(faults(), 1, "{path}");
        fs::remove_file(&place).unwrap();
        assert_eq!(faults(), 1, "{path}");
        fs::write(&place, bytes).unwrap();
    }
    assert_eq!(faults(), 0);
    fs::write(folder.path().join("attachments/extra"), "").unwrap();
    assert_eq!(faults(), 1);
}

#[test]
fn a_failed_export_takes_its_own_files_away() {
    let ((archive, _fixture), folder) = (archive(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("manifest.json"), "in the way").unwrap();
    assert!(
        export::export(&archive, &act(), &Request::default(), export::Place::Path(folder.path().into()), &|_, _| {})
            .is_err()
    );
    assert_eq!(
        (fs::read_dir(folder.path()).unwrap().count(), read(&folder, "manifest.json")),
        (1, b"in the way".into())
    );
}

#[test]
fn a_purge_waits_for_a_running_export() {
    let ((archive, _fixture), folder) = (archive(), tempfile::tempdir().unwrap());
    let (id, (purged, hears)) = (id_of(&archive, "a"), mpsc::channel());
    let manifest = std::thread::scope(|scope| {
        let meanwhile = |_, _| {
            scope.spawn(|| purged.send(archive.purge(&act(), &[id], Cause::Manual).unwrap().changed));
            await_purge(&archive);
        };
        export::export(&archive, &act(), &Request::default(), export::Place::Path(folder.path().into()), &meanwhile)
            .unwrap()
    });
    assert_eq!((manifest.0.counts.messages, hears.try_recv()), (3, Ok(1)));
    let named = Request { predicate: query(&format!("id:{id}")), ..Request::default() };
    let counts = exported(&archive, named).0.counts;
    assert_eq!((counts.messages, counts.purged_of_those_named, counts.purged_in_archive), (0, 1, 2));
}
