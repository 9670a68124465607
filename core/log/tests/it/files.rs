//! Proofs made from the log's files, and the program that an auditor runs on them.

use std::{fs, path::Path, process::Command, sync::Arc};

use annals_disk::RealDisk;
use annals_log::{
    Checkpoint, CommitBuilder, Hash, LogFiles, LogWriter,
    merkle::{self, leaf_hash},
    note::VerifierKey,
};
use annals_proto::{Action, EventKind};

use crate::tampering::{introduce, signer};

pub fn key() -> VerifierKey {
    VerifierKey::new("example.com/log", signer(0).key.verifying_key()).unwrap()
}

/// Commits of one to three events, in files of about `file_bytes`. Gives a checkpoint of each, and publishes none.
pub fn written(folder: &Path, payload: &[u8], file_bytes: u64) -> (LogFiles, Vec<String>) {
    let files = LogFiles::new(Arc::new(RealDisk), folder);
    LogWriter::create(&files, [5; 16]).unwrap();
    let (mut writer, mut notes) = (LogWriter::open(files.clone(), 0, file_bytes).unwrap(), Vec::new());
    for round in 0..18 {
        let mut commit = CommitBuilder::new(writer.head().clone(), 1);
        match round {
            0 => _ = commit.push_audit(&signer(0), introduce(Action::Init, 0), b""),
            _ => (0..=round % 3).for_each(|_| commit.push(&signer(0), EventKind::Note, payload)),
        }
        writer.append(&commit.finish().unwrap()).unwrap();
        let (size, root) = (writer.head().size(), writer.head().tree.root());
        notes.push(key().sign(&signer(0).key, &Checkpoint { origin: key().name().into(), size, root }.to_string()));
    }
    (files, notes)
}

#[test]
fn proofs_from_the_files_frontiers_equal_those_from_all_the_leaves() {
    let folder = tempfile::tempdir().unwrap();
    let (files, notes) = written(folder.path(), b"x", 900);
    let mut leaves = Vec::<Hash>::new();
    files
        .examine(&Default::default(), None, &mut Default::default(), &mut |it| leaves.push(leaf_hash(&it.hash)))
        .unwrap();
    assert!(fs::read_dir(folder.path()).unwrap().count() > 4);
    for note in &notes {
        let size = Checkpoint::claimed_by(note).unwrap().size;
        let slowly = |plan: Option<_>| merkle::prove(&plan.unwrap(), leaves.iter().copied());
        for index in 0..size {
            let proof = files.prove_inclusion(index, note).unwrap().unwrap();
            assert_eq!(proof.hashes, slowly(merkle::inclusion_plan(index, size)));
            let proof = files.prove_consistency(index + 1, note).unwrap().unwrap();
            assert_eq!(proof.hashes, slowly(merkle::consistency_plan(index + 1, size)));
        }
        let some = Vec::from_iter((0..size).rev().filter(|index| index % 3 != 1));
        let together = files.prove_inclusions(&some, note).unwrap().unwrap().into_iter().map(|it| it.to_string());
        assert!(
            together.eq(some.iter().map(|&index| files.prove_inclusion(index, note).unwrap().unwrap().to_string()))
        );
        assert!(files.prove_inclusion(size, note).unwrap().is_none());
        assert!(files.prove_consistency(size + 1, note).unwrap().is_none());
    }
}

#[test]
fn annals_verify_says_what_it_checked_what_it_could_not_and_the_first_bad_position() {
    let folder = tempfile::tempdir().unwrap();
    let (files, notes) = written(&folder.path().join("log"), b"x", 1 << 20);
    let verify = |arguments: &[&str], code: i32, saying: &str| {
        let ran =
            Command::new(env!("CARGO_BIN_EXE_annals-verify")).args(arguments).current_dir(&folder).output().unwrap();
        let said = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
        assert!(ran.status.code() == Some(code) && said.contains(saying), "{arguments:?}: {said}");
    };
    let key = key().to_string();
    fs::write(folder.path().join("kept"), &notes[4]).unwrap();
    fs::write(folder.path().join("proof"), files.prove_inclusion(3, &notes[4]).unwrap().unwrap().to_string()).unwrap();
    verify(&["."], 0, "not checked  whose log this is");
    verify(&["log", "--key", &key, "--checkpoint", "kept"], 0, "extends the given checkpoint, of 9 events");
    verify(&["proof", "--key", &key], 0, "event 3 is among them");
    verify(&["kept", "--key", &key], 0, "signed the note");
    verify(&["proof"], 2, "--key");
    verify(&["nowhere"], 2, "is no log");
    verify(&["log", "--key"], 2, "needs a value");

    // No checkpoint covers this commit, but whole ones follow it, so no crash tore it.
    let path = folder.path().join(format!("log/{:020}.log", 0));
    let (mut bytes, header) =
        (fs::read(&path).unwrap(), files.prove_inclusion(20, &notes[17]).unwrap().unwrap().header);
    let offset = bytes.windows(header.len()).position(|found| found == header).unwrap();
    bytes[offset + 20] ^= 1;
    fs::write(path, bytes).unwrap();
    verify(&["log", "--key", &key], 4, "The first bad position is 20.");
}
