//! What an outsider can check of an export with proofs, when the archive's owner will sign anything.

use std::{
    fs,
    io::{Cursor, Read, Write},
    path::{Path, PathBuf},
};

use annals_archive::{Archive, Layout, Options};
use annals_log::hex;
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::{Value, json};
use zip::{ZipArchive, ZipWriter, write::SimpleFileOptions};

use crate::{
    formats::kept,
    masks::{SECRET, act, add, mail},
    support::{Annals, Ran, copy_folder, files_under, said, text},
};

const PROVED: &str = "proofs/proofs.jsonl";
const OMITTED: &str = "proofs/omitted.jsonl";

/// An export with proofs, and the archive that made it.
pub struct Production<'a> {
    annals: &'a Annals,
    folder: PathBuf,
    key: String,
}

impl<'a> Production<'a> {
    pub fn of(annals: &'a Annals, format: &str, more: &[&str]) -> Self {
        let folder = tempfile::tempdir_in(annals.path("")).unwrap().keep();
        let everything = [more, &["--everything"]].concat();
        let more = if more.iter().all(|it| *it == "--include-hidden") { &everything } else { more };
        act(annals, &[&["export", "--proofs", "--format", format, "--out", folder.to_str().unwrap()], more].concat());
        Self { annals, folder, key: text(&annals.one(&["key"])["key"]) }
    }

    /// Where there is no archive.
    pub fn verify(&self, more: &[&str]) -> Ran {
        Annals::new().run(&[&["export", "verify", self.folder.to_str().unwrap(), "--key", &self.key], more].concat())
    }

    fn report(&self) -> Value {
        self.verify(&["--json"]).exits(0).object()["proofs"].take()
    }

    /// `proved`, `uncommitted` and `without_proof`.
    pub fn counts(&self) -> [u64; 3] {
        let report = self.report();
        ["proved", "uncommitted", "without_proof"].map(|count| report[count].as_u64().unwrap())
    }

    /// For each of the message's files: `proved`, or the reason why not.
    fn verdicts(&self, id: &str) -> Vec<String> {
        let report = self.report();
        let findings = report["findings"].as_array().unwrap().iter().filter(|finding| finding["id"] == id);
        findings.map(|finding| text(finding.get("reason").unwrap_or(&finding["verdict"]))).collect()
    }

    fn lines(&self, name: &str) -> Vec<Value> {
        let lines = fs::read_to_string(self.folder.join(name)).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn has_key_of(&self, id: &str) -> bool {
        self.lines(PROVED).iter().any(|proof| proof["id"] == id)
    }

    fn edit(&self, name: &str, change: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = fs::read(self.folder.join(name)).unwrap();
        change(&mut bytes);
        fs::write(self.folder.join(name), bytes).unwrap();
    }

    fn edit_lines(&self, name: &str, change: impl FnOnce(&mut Vec<Value>)) {
        let mut lines = self.lines(name);
        change(&mut lines);
        fs::write(self.folder.join(name), String::from_iter(lines.iter().map(|line| format!("{line}\n")))).unwrap();
    }

    fn edit_manifest(&self, change: impl FnOnce(&mut Value)) {
        self.edit("manifest.json", |bytes| {
            let mut manifest = serde_json::from_slice(bytes).unwrap();
            change(&mut manifest);
            *bytes = manifest.to_string().into();
        });
    }

    /// A changed copy, under a manifest that lists it truly and that the archive's own key has signed.
    fn forged(&self, change: impl FnOnce(&Self)) -> Self {
        let folder = tempfile::tempdir_in(self.annals.path("")).unwrap().keep();
        copy_folder(&self.folder, &folder);
        let copy = Self { annals: self.annals, folder, key: self.key.clone() };
        change(&copy);
        let sha256 = |path: &Path| hex(ring::digest::digest(&ring::digest::SHA256, &fs::read(path).unwrap()).as_ref());
        let listed = files_under(&copy.folder).into_iter().filter_map(|file| {
            let path = file.strip_prefix(&copy.folder).unwrap().to_str().unwrap();
            let entry = json!({"path": path, "size": file.metadata().unwrap().len(), "sha256": sha256(&file)});
            (!path.starts_with("manifest.")).then_some(entry)
        });
        copy.edit_manifest(|manifest| manifest["files"] = listed.collect());
        let archive = Archive::open(Options::new(Layout::new(&self.annals.alone().data))).unwrap();
        let signed = format!("annals export manifest v1\nsha256 {}\n", sha256(&copy.folder.join("manifest.json")));
        fs::write(copy.folder.join("manifest.note"), archive.sign_note(&signed).unwrap()).unwrap();
        copy
    }

    #[track_caller]
    fn fails(&self, more: &[&str], saying: &str) {
        let ran = self.verify(more).exits(4);
        assert!(ran.stdout.contains(saying), "{}", ran.stdout);
    }

    /// Changes each file in an RSMF file's zip, and with `in_body` its body too.
    fn edit_rsmf(&self, name: &str, in_body: bool, change: impl Fn(&mut Vec<u8>)) {
        const CONTENT: &str = "base64\r\n\r\n";
        let rezipped = |zipped: Vec<u8>| {
            let mut old = ZipArchive::new(Cursor::new(zipped)).unwrap();
            let mut new = ZipWriter::new(Cursor::new(Vec::new()));
            for index in 0..old.len() {
                let (mut file, mut bytes) = (old.by_index(index).unwrap(), Vec::new());
                file.read_to_end(&mut bytes).unwrap();
                change(&mut bytes);
                new.start_file(String::from_utf8_lossy(file.name_raw()), SimpleFileOptions::default()).unwrap();
                new.write_all(&bytes).unwrap();
            }
            new.finish().unwrap().into_inner()
        };
        self.edit(name, |mail| {
            let mut parts = Vec::from_iter(str::from_utf8(mail).unwrap().split(CONTENT).map(String::from));
            for (number, part) in parts.iter_mut().enumerate().skip(1) {
                let (encoded, rest) = part.split_at(part.find("--").unwrap());
                let mut bytes = BASE64.decode(encoded.replace("\r\n", "")).unwrap();
                if number == 1 {
                    bytes = rezipped(bytes);
                } else if in_body {
                    change(&mut bytes);
                }
                *part = String::from_iter(bytes.chunks(57).map(|line| BASE64.encode(line) + "\r\n")) + rest;
            }
            *mail = parts.join(CONTENT).into();
        });
    }

    fn only_rsmf_file(&self) -> String {
        let [file] = files_under(&self.folder.join("conversations")).try_into().unwrap();
        file.strip_prefix(&self.folder).unwrap().to_str().unwrap().into()
    }
}

fn replace(bytes: &mut [u8], old: &str, new: &str) {
    while let Some(at) = bytes.windows(old.len()).position(|window| window == old.as_bytes()) {
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
    }
}

/// With the ids of an offer and of its answer, which has a file and a blind copy.
fn mailbox() -> (Annals, String, String) {
    let annals = Annals::new();
    add(&annals, "1.eml", &mail("1", "bo@example.com", 10, "Offer", "", "We pay 100 dollars."));
    let headers = "Bcc: Cy <cy@example.com>\nDelivered-To: di@example.com\nContent-Type: multipart/mixed; boundary=b\n";
    let body = "--b\n\nAgreed.\n--b\nContent-Disposition: attachment; filename=terms.txt\n\nNet 30\n--b--";
    add(&annals, "2.eml", &mail("2", "ada@example.com", 11, "Terms", headers, body));
    let [offer, answer] = ["1@example.com", "2@example.com"].map(|origin| annals.id(origin));
    (annals, offer, answer)
}

fn eml(id: &str) -> String {
    format!("messages/{id}.eml")
}

#[test]
fn one_changed_byte_fails_though_the_archives_own_key_signs_the_manifest() {
    let (annals, offer, answer) = mailbox();
    let production = Production::of(&annals, "eml", &[]);
    assert_eq!(production.counts(), [2, 0, 0]);
    assert_eq!(production.verdicts(&answer), ["proved"]);
    let listed = production.verify(&["--list"]).exits(0).stdout;
    assert!(listed.contains(&format!("proved      {} ({offer}): position {}", eml(&offer), &offer[1..])), "{listed}");
    assert!(listed.contains("NOT PROVED  index.csv"), "{listed}");
    assert_eq!(production.forged(|_| {}).counts(), [2, 0, 0]);

    let changed = production.forged(|copy| copy.edit(&eml(&offer), |mail| replace(mail, "100 dollars", "900 dollars")));
    let faults = changed.verify(&["--json"]).exits(4).object()["faults"].take();
    assert_eq!(
        faults,
        json!([format!("{offer}: {} is not what the log has at position {}", eml(&offer), &offer[1..])])
    );
}

#[test]
fn no_part_of_a_proof_can_be_changed() {
    let (annals, offer, answer) = mailbox();
    let production = Production::of(&annals, "eml", &[]);
    for (field, saying) in [
        ("/header", "does not lead to the checkpoint"),
        ("/hashes/0", "does not lead to the checkpoint"),
        ("/sealed", "its sealed payload is not the one"),
        ("/key", "its key does not open"),
    ] {
        let flip = |proofs: &mut Vec<Value>| {
            let value = proofs[0].pointer_mut(field).unwrap();
            let mut bytes = BASE64.decode(text(value)).unwrap();
            bytes[20] ^= 1;
            *value = BASE64.encode(bytes).into();
        };
        production.forged(|copy| copy.edit_lines(PROVED, flip)).fails(&[], saying);
    }
    for (field, value, saying) in [
        ("/position", json!(u64::MAX), "does not lead to the checkpoint"),
        ("/id", json!(answer), &format!("its proof is that of {offer}")[..]),
        ("/files", json!([]), "not all the parts"),
        ("/files/0/path", json!("../elsewhere"), "is not a produced file"),
        ("/files/0/holds", json!("event"), "MIME structure"),
        ("/key", json!("AAAA"), "line 1: it is malformed"),
    ] {
        let set = |proofs: &mut Vec<Value>| *proofs[0].pointer_mut(field).unwrap() = value;
        production.forged(|copy| copy.edit_lines(PROVED, set)).fails(&[], saying);
    }
}

#[test]
fn a_file_that_is_swapped_added_or_stripped_of_its_proof_is_found() {
    let (annals, offer, answer) = mailbox();
    let production = Production::of(&annals, "eml", &[]);
    let swap = |copy: &Production<'_>| {
        copy.edit(&eml(&offer), |one| copy.edit(&eml(&answer), |other| std::mem::swap(one, other)));
    };
    production.forged(swap).fails(&[], "is not what the log has");
    let with_claims = production.forged(|copy| {
        swap(copy);
        copy.edit_lines(PROVED, |proofs| {
            proofs[0]["files"][0]["path"] = eml(&answer).into();
            proofs[1]["files"][0]["path"] = eml(&offer).into();
        });
    });
    with_claims.fails(&[], "is named for another message");

    for name in ["messages/m900.eml", "notes.txt"] {
        let added = production.forged(|copy| fs::write(copy.folder.join(name), "made up").unwrap());
        added.fails(&[], &format!("{name} has no proof, and is not in {OMITTED}"));
    }
    let unproved = production.forged(|copy| copy.edit_lines(PROVED, |proofs| drop(proofs.remove(0))));
    unproved.fails(&[], &format!("{} has no proof", eml(&offer)));
    let listed_as = |line: Value| unproved.forged(|copy| copy.edit_lines(OMITTED, |lines| lines.push(line)));
    listed_as(json!({"reason": "metadata", "files": [eml(&offer)]})).fails(&[], "is listed as metadata");
    let moved = listed_as(json!({"id": offer, "reason": "masked", "files": [eml(&offer)]}));
    moved.fails(&[], "the manifest's counts");

    // The owner may decline to prove anything, but not unseen.
    let counts = json!({"proved": 1, "uncommitted": 0, "without_proof": 1});
    let declined = moved.forged(|copy| copy.edit_manifest(|manifest| manifest["proofs"] = counts));
    let shown = declined.verify(&[]).exits(0).stdout;
    assert!(shown.contains(&format!("a part of it is masked:\n  {} ({offer})", eml(&offer))), "{shown}");
    let stripped = production.forged(|copy| fs::remove_dir_all(copy.folder.join("proofs")).unwrap());
    stripped.fails(&[], "cannot read proofs/checkpoint");
    let bare = stripped.forged(|copy| copy.edit_manifest(|manifest| manifest["proofs"] = Value::Null));
    assert!(bare.verify(&[]).exits(0).stdout.contains("It has no proofs"));
    bare.fails(&["--checkpoint", production.folder.join("proofs/checkpoint").to_str().unwrap()], "has no proofs");
}

#[test]
fn a_checkpoint_from_elsewhere_tells_a_rewritten_log() {
    let annals = Annals::new();
    add(annals.alone(), "1.eml", &mail("1", "bo@example.com", 10, "Hello", "", "Good morning."));
    let rival = Annals::new();
    copy_folder(&annals.data, &rival.alone().data);
    add(&annals, "2.eml", &mail("2", "bo@example.com", 11, "Offer", "", "We pay 100 dollars."));
    add(&rival, "2.eml", &mail("2", "bo@example.com", 11, "Offer", "", "We pay 900 dollars."));
    let (production, rewritten) = (Production::of(&annals, "eml", &[]), Production::of(&rival, "eml", &[]));
    let checkpoint = annals.file("kept.checkpoint", annals.run(&["checkpoint"]).exits(0).stdout);

    let checked = production.verify(&["--json", "--checkpoint", &checkpoint]).exits(0).object();
    assert_eq!(checked["proofs"]["checkpoint_given"], true);
    assert!(rewritten.verify(&[]).exits(0).stdout.contains("The checkpoint is the export's own"));
    rewritten.fails(&["--checkpoint", &checkpoint], "signed two different logs");
    Production::of(&rival, "eml", &[]).fails(&["--checkpoint", &checkpoint], "the proofs lead to one of");
    production.verify(&["--checkpoint", &annals.path("1.eml")]).fails(2, "the checkpoint is");
}

#[test]
fn no_key_is_given_that_would_open_more_than_is_produced() {
    let annals = Annals::new();
    add(&annals, "1.eml", &mail("1", "bo@example.com", 10, "Falcon", "", SECRET));
    let quote = format!("Understood.\n\nOn Sat, Bo wrote:\n> {SECRET}");
    add(&annals, "2.eml", &mail("2", "ada@example.com", 11, "Re: Falcon", "In-Reply-To: <1@example.com>\n", &quote));
    add(&annals, "3.eml", &mail("3", "ada@example.com", 12, "Door", "", "The code is quokkaz until Friday."));
    // The first blind copy's address ends the sender's, and another header's.
    for (id, envelope) in [("4", "Bcc: ll@example.com"), ("5", "Bcc: ada@example.com"), ("6", "To: all@example.com")] {
        let inner = mail(id, "ada@example.com", 13, &format!("Plan {id}"), "", &format!("Step {id} of the plan."));
        let headers = "X-MS-Journal-Report:\nContent-Type: multipart/mixed; boundary=j\n";
        let body =
            format!("--j\n\nSender: ada@example.com\n{envelope}\n--j\nContent-Type: message/rfc822\n\n{inner}--j--");
        add(
            &annals,
            &format!("{id}.eml"),
            &mail(&format!("j{id}"), "journal@example.com", 13, "Report", headers, &body),
        );
    }
    annals.one(&["import", &annals.lines("chat.jsonl", &[said("7@example.com", "ops", "Ada", 1, "a chat")])]);
    let id = |number: u32| annals.id(&format!("{number}@example.com"));
    act(&annals, &["forget", &id(1)]);
    act(&annals, &["redact", "--passage", "quokkaz"]);

    let production = Production::of(&annals, "eml", &[]);
    let reasons = [(2, "masked"), (3, "composed"), (4, "envelope_left_out"), (5, "envelope_left_out"), (7, "composed")];
    for (number, reason) in reasons {
        assert_eq!(production.verdicts(&id(number)), [reason], "message {number}");
        assert!(!production.has_key_of(&id(number)));
    }
    assert!(production.has_key_of(&id(6)));
    let as_chat = Production::of(&annals, "rsmf", &[]);
    assert_eq!([as_chat.verdicts(&id(2)), as_chat.verdicts(&id(6))], [["masked"], ["original_left_out"]]);
    assert_eq!(as_chat.verdicts(&id(3)), ["redacted"]);
    assert_eq!(as_chat.counts(), [1, 0, 5]);
    // It goes out whole here, so its key opens nothing more.
    assert_eq!(Production::of(&annals, "eml", &["--include-hidden"]).verdicts(&id(2)), ["proved"]);

    let refused =
        annals.run(&["export", "--everything", "--proofs", "--format", "csv", "--out", "table", "--reason", "a test"]);
    refused.fails(2, "cannot have proofs");
    assert_eq!(annals.all(&["export", "list"]).len(), 3);
}

#[test]
fn chat_is_proved_event_by_event() {
    let mut edit = said("2", "ops", "Bo", 1, "We fire on Tuesday");
    edit["edited_at"] = "2026-03-01T13:00:00Z".into();
    let mut annotated = said("3", "ops", "Bo", 1, "Fine");
    annotated["remark"] = "counsel says zebrax".into();
    let first = [said("1", "ops", "Ada", 1, "We pay 100 dollars"), said("2", "ops", "Bo", 1, "We fire on Monday")];
    let annals = Annals::with(&[&first[..], &[edit, annotated]].concat());
    let production = Production::of(&annals, "rsmf", &[]);
    assert_eq!(production.counts(), [2, 0, 1]);
    assert_eq!(production.verdicts(&annals.id("3")), ["other_words"]);
    let file = production.only_rsmf_file();
    let changed = |in_body, old: &str, new: &str| {
        production.forged(|copy| copy.edit_rsmf(&file, in_body, |bytes| replace(bytes, old, new)))
    };
    // Neither word is there to change, so this also shows that repacking alone does no harm.
    for absent in ["Monday", "zebrax"] {
        assert_eq!(changed(true, absent, "xxxxxx").counts(), [2, 0, 1]);
    }
    let not_logged = format!("{} is not what the log has", annals.id("1"));
    changed(true, "100 dollars", "900 dollars").fails(&[], &not_logged);
    changed(true, "\"timestamp\":\"2026-03-01", "\"timestamp\":\"2026-03-02").fails(&[], &not_logged);
    changed(false, "100 dollars", "900 dollars").fails(&[], "its body is not the text of its events");
    let unlisted = production.forged(|copy| copy.edit_lines(OMITTED, |lines| lines.retain(|it| it["id"].is_null())));
    unlisted.fails(&[], "its event number 3 has no proof");

    let with_history = Production::of(&annals, "rsmf", &["--include-hidden"]);
    assert_eq!(with_history.verdicts(&annals.id("2")), ["earlier_version", "proved"]);
}

#[test]
fn an_attachment_is_bound_whether_it_lies_in_its_payload_or_beside_it() {
    let annals = Annals::new();
    annals.file("chat/00000001-small.dat", "a small\0one");
    annals.file("chat/00000002-large.dat", "a large\0one".to_owned() + &"\0".repeat(100_000));
    let lines = "[14.03.26, 21:05:07] Ada: <attached: 00000001-small.dat>\n\
                 [14.03.26, 21:06:00] Bo: <attached: 00000002-large.dat>\n";
    annals.file("chat/WhatsApp Chat with Studio.txt", lines);
    annals.one(&["import", "chat"]);
    assert_eq!(annals.files("payloads/attachments").len(), 1);
    let production = Production::of(&annals, "rsmf", &[]);
    assert_eq!(production.counts(), [2, 0, 0]);
    let file = production.only_rsmf_file();
    for words in ["small\0one", "large\0one"] {
        let changed = production.forged(|copy| copy.edit_rsmf(&file, false, |it| replace(it, words, "other\0one")));
        changed.fails(&[], "is not what the log has");
    }
}

#[test]
fn the_example_companys_slack_is_proved() {
    let annals = Annals::new();
    annals.one(&["import", concat!(env!("CARGO_MANIFEST_DIR"), "/example/quillfern-slack")]);
    assert_eq!(Production::of(&annals, "rsmf", &[]).counts(), [annals.all(&["list"]).len() as u64, 0, 0]);
}

#[test]
fn a_document_is_proved_by_its_own_bytes() {
    let annals = Annals::new();
    annals.file("handbook/leave.md", "# Leave\n\nEveryone has 25 days.\n");
    annals.one(&["import", "handbook", "--format", "document"]);
    let production = Production::of(&annals, "rsmf", &[]);
    assert_eq!(production.counts(), [1, 0, 0]);
    let in_file = |bytes: &mut Vec<u8>| {
        if bytes.starts_with(b"# Leave") {
            replace(bytes, "25", "20");
        }
    };
    let changed = production.forged(|copy| copy.edit_rsmf(&production.only_rsmf_file(), false, in_file));
    changed.fails(&[], "is not what the log has");
}

#[test]
fn a_record_may_repeat_its_text_in_pieces_but_not_add_to_it() {
    let post = |id: u32, text: Value| {
        json!({"id": id, "type": "message", "date": "2026-03-01T12:00:00", "date_unixtime": "1772366400",
            "from": "Ada", "from_id": "user1", "text": text})
    };
    let mut annotated = post(2, "Fine".into());
    annotated["remark"] = "counsel says no".into();
    let posts = [post(1, json!(["Very un", {"type": "bold", "text": "likely"}])), annotated];
    let annals = Annals::new();
    add(
        &annals,
        "result.json",
        &json!({"name": "ops", "type": "public_supergroup", "id": 7, "messages": posts}).to_string(),
    );
    let production = Production::of(&annals, "rsmf", &[]);
    assert_eq!(["1", "2"].map(|origin| production.verdicts(&annals.id(origin))), [["proved"], ["other_words"]]);
}

#[test]
fn an_event_of_format_1_has_a_weaker_proof_and_the_recipient_is_told() {
    let annals = kept("v1");
    add(&annals, "new.eml", &mail("1", "bo@example.com", 10, "Offer", "", "We pay 100 dollars."));
    let old = annals.id("order-1@example.com");
    let production = Production::of(&annals, "eml", &[&old, &annals.id("1@example.com")]);
    assert_eq!(production.counts(), [1, 1, 0]);
    let shown = production.verify(&["--list"]).exits(0).stdout;
    assert!(shown.contains("Proved more weakly: 1 item") && shown.contains(&format!("weaker      {}", eml(&old))));
    let changed = production.forged(|copy| copy.edit(&eml(&old), |mail| replace(mail, "Twelve", "Twenty")));
    changed.fails(&[], "is not what the log has");

    // Until it is read again, nobody knows whether a chat's record has more words.
    let chat = || Production::of(&annals, "rsmf", &["--source", "whatsapp"]).counts();
    assert_eq!(chat(), [0, 0, 2]);
    annals.one(&["reread"]);
    assert_eq!(chat(), [0, 2, 0]);
}
