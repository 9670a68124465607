//! Something valid to damage, and a way to read a fuzzer's input as damage.

use std::{path::Path, sync::Arc};

use annals_disk::SimulatedDisk;
use annals_log::{Checkpoint, CommitBuilder, LogFiles, LogWriter, Signer, SigningKey, note::VerifierKey};
use annals_proto::{Action, Audit, EventKind};

pub const LOG: &str = "/log";
const ORIGIN: &str = "example.com/log";

/// Each five bytes of `script` choose a file, a place in it, a kind of change and a value.
pub fn edit(files: &mut [Vec<u8>], script: &[u8]) {
    for &[file, high, low, kind, value] in script.as_chunks().0 {
        let bytes = &mut files[usize::from(file) % files.len()];
        let start = usize::from(u16::from_be_bytes([high, low])) % (bytes.len() + 1);
        let run = start..bytes.len().min(start + usize::from(value));
        match kind % 6 {
            0 => bytes.insert(start, value),
            1 => bytes.truncate(start),
            2 => _ = bytes.drain(run),
            3 => bytes.extend_from_within(run),
            4 => bytes[run].fill(0),
            _ => bytes.iter_mut().skip(start).take(1).for_each(|byte| *byte = value),
        }
    }
}

pub fn signer(id: u64, key: u8) -> Signer {
    Signer { id, key: SigningKey::from_bytes(&[key; 32]) }
}

pub fn named(key: u8) -> VerifierKey {
    VerifierKey::new(ORIGIN, signer(0, key).key.verifying_key()).unwrap()
}

/// An import, a purge and a rotation from key 0 to key 2, in several files. Gives a checkpoint under each key.
pub fn log(disk: &SimulatedDisk) -> (LogFiles, [String; 2]) {
    let files = LogFiles::new(Arc::new(disk.clone()), Path::new(LOG));
    LogWriter::create(&files, [5; 16]).unwrap();
    let mut writer = LogWriter::open(files.clone(), 0, 700).unwrap();
    let entry = |action: Action| Audit { action: action.into(), actor: vec![1], ..Audit::default() };
    let giving =
        |action, key| Audit { public_key: named(key).key().to_bytes().into(), origin: ORIGIN.into(), ..entry(action) };
    let entries = [
        giving(Action::Init, 0),
        giving(Action::Import, 1),
        Audit { positions: vec![2], ..entry(Action::Purge) },
        Audit { subject: 4, ..entry(Action::PurgeCompleted) },
        giving(Action::KeyRotate, 2),
    ];
    let heads = entries.map(|audit| {
        let mut commit = CommitBuilder::new(writer.head().clone(), 1);
        commit.push_audit(&signer(0, 0), audit, b"");
        if commit.next_position() == 2 {
            (0..2).for_each(|_| commit.push(&signer(1, 1), EventKind::Content, b"sealed"));
        }
        writer.append(&commit.finish().unwrap()).unwrap();
        Checkpoint { origin: ORIGIN.into(), size: writer.head().size(), root: writer.head().tree.root() }.to_string()
    });
    let notes = [(0, &heads[2]), (2, &heads[4])].map(|(key, text)| named(key).sign(&signer(0, key).key, text));
    writer.publish(&notes[1]).unwrap();
    (files, notes)
}
