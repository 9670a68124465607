//! Each kind of file that states its format, made to state the next one.

use std::{fs, path::Path};

use annals_archive::{Archive, Layout, Options};
use annals_proto::{FORMAT_VERSION, Preamble};
use prost::Message;
use serde_json::Value;

use super::migrated;
use crate::support::{Annals, said, text};

const NEXT: u32 = FORMAT_VERSION + 1;

fn edit(path: impl AsRef<Path>, change: impl FnOnce(&mut Vec<u8>)) {
    let mut bytes = fs::read(&path).unwrap();
    change(&mut bytes);
    fs::write(path, bytes).unwrap();
}

/// Payload and key files have it after eight letters.
fn raise_version(path: impl AsRef<Path>) {
    edit(path, |bytes| bytes[8..12].copy_from_slice(&NEXT.to_le_bytes()));
}

/// Neither by a read nor by a write, and without a change to anything that is not disposable.
#[track_caller]
fn assert_not_used(annals: &Annals, code: i32) {
    let stored = || ["log", "payloads", "keys"].map(|folder| annals.files(folder));
    let (before, more) = (stored(), annals.lines("more.jsonl", &[said("9", "kiln", "Ada", 20, "More")]));
    for command in [&["list"][..], &["import", &more], &["purge", "--matching", "gate", "--reason", "a test"]] {
        assert_refused(annals, command, code);
    }
    assert!(stored() == before);
}

#[track_caller]
fn assert_refused(annals: &Annals, command: &[&str], code: i32) {
    let ran = annals.json(command).exits(code);
    let (said, expected) = (ran.stdout + &ran.stderr, format!("in format {NEXT}, and this release reads up to"));
    assert!(said.contains(&expected), "{command:?}: {said}");
}

#[test]
fn a_newer_log_is_refused() {
    let annals = migrated();
    edit(annals.data.join("log/00000000000000000000.log"), |bytes| {
        let end = 12 + u32::from_le_bytes(bytes[8..12].try_into().unwrap()) as usize;
        let preamble = Preamble { format: NEXT, ..Preamble::decode(&bytes[12..end]).unwrap() };
        bytes[12..end].copy_from_slice(&preamble.encode_to_vec());
        let checksum = crc32fast::hash(&bytes[8..end]);
        bytes[end..end + 4].copy_from_slice(&checksum.to_le_bytes());
    });
    assert_not_used(&annals, 2);
    assert_refused(&annals, &["verify"], 2);
    assert_refused(&annals, &["verify", "data/log"], 2);
}

#[test]
fn newer_keys_are_refused() {
    for file in ["keys/secrets", "keys/root"] {
        let annals = migrated();
        raise_version(annals.data.join(file));
        assert_not_used(&annals, 2);
    }
}

#[test]
fn a_newer_payload_file_is_refused() {
    let annals = migrated();
    raise_version(annals.data.join("payloads/00000000000000000000.sealed"));
    assert_not_used(&annals, 1);
    assert_refused(&annals, &["verify"], 4);
}

#[test]
fn a_newer_backup_is_neither_refreshed_nor_recovered() {
    let annals = migrated();
    edit(annals.path("backup/annals-backup.json"), |bytes| {
        let mut label: Value = serde_json::from_slice(bytes).unwrap();
        label["format"] = NEXT.into();
        *bytes = label.to_string().into();
    });
    let before = annals.files("../backup");
    assert_refused(&annals, &["backup", "create", "backup", "--recovery-key", "recovery.key"], 2);
    assert_refused(&annals, &["--data", "new", "backup", "recover", "backup", "--recovery-key", "recovery.key"], 2);
    assert!(annals.files("../backup") == before && annals.files("../new/keys").is_empty());
}

#[test]
fn a_newer_witness_is_refused() {
    let annals = Annals::new();
    annals.file("witness/private.key", format!("annals witness key v{NEXT}\nof another shape\n"));
    assert_refused(&annals, &["witness", "key", "--folder", "witness"], 2);
}

#[test]
fn newer_evidence_does_not_pass_and_is_not_called_altered() {
    let annals = migrated();
    let archive = Archive::open(Options::new(Layout::new(&annals.data))).unwrap();
    let raised = |note: &str| {
        let signed = &note[..=note.rfind("\n\n").unwrap()];
        archive.sign_note(&signed.replacen(" v1\n", &format!(" v{NEXT}\n"), 1)).unwrap()
    };
    for note in ["bundle/head.note", "export/manifest.note"] {
        edit(annals.path(note), |bytes| *bytes = raised(str::from_utf8(bytes).unwrap()).into());
    }
    edit(annals.path("receipt.json"), |bytes| {
        let mut receipt: Value = serde_json::from_slice(bytes).unwrap();
        receipt["signature"] = raised(&text(&receipt["signature"])).into();
        *bytes = receipt.to_string().into();
    });
    drop(archive);
    assert_refused(&annals, &["verify", "bundle"], 4);
    assert_refused(&annals, &["export", "verify", "export", "--key", "last.key"], 4);
    assert_refused(&annals, &["receipt", "check", "receipt.json", "--key", "last.key"], 4);
}
