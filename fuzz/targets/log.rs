//! The log's files, damaged by someone who mends checksums, or extended by someone who holds the key.
#![no_main]

use std::{
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use annals_disk::{Disk, SimulatedDisk, StorageError};
use annals_fuzz::stored::{LOG, edit, log, named, signer};
use annals_log::{CommitBuilder, Entry, LogFiles, LogWriter, Trust, Verification};
use annals_proto::Audit;
use prost::Message;

struct Honest {
    paths: Vec<PathBuf>,
    files: Vec<Vec<u8>>,
    notes: [String; 2],
    entries: Vec<Entry>,
}

static HONEST: LazyLock<Honest> = LazyLock::new(|| {
    let disk = SimulatedDisk::default();
    let (files, notes) = log(&disk);
    let entries = examined(&files, &Trust::default()).expect("the honest log verifies");
    let (paths, files) = disk.files().into_iter().unzip();
    Honest { paths, files, notes, entries }
});

fn examined(log: &LogFiles, trust: &Trust) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    log.examine(trust, None, &mut Verification::default(), &mut |entry| entries.push(entry.clone())).ok()??;
    Some(entries)
}

fn mend_checksums(file: &mut [u8]) -> Option<()> {
    let mut rest = file.get_mut(8..)?;
    loop {
        let length = u32::from_le_bytes(*rest.first_chunk()?) as usize;
        let (covered, after) = rest.split_at_mut_checked(4 + length)?;
        let (checksum, after) = after.split_first_chunk_mut()?;
        (*checksum, rest) = (crc32fast::hash(covered).to_le_bytes(), after);
    }
}

fn on_a_disk(files: &[Vec<u8>]) -> LogFiles {
    let disk = SimulatedDisk::default();
    disk.create_folder(Path::new(LOG)).unwrap();
    HONEST.paths.iter().zip(files).for_each(|(path, bytes)| disk.replace(path, bytes).unwrap());
    LogFiles::new(Arc::new(disk), Path::new(LOG))
}

fn damage(script: &[u8], mends: bool) {
    let mut files = HONEST.files.clone();
    edit(&mut files, script);
    files.iter_mut().filter(|_| mends).for_each(|file| _ = mend_checksums(file));
    let (log, size) = (on_a_disk(&files), HONEST.entries.len() as u64);
    if let Some(entries) = examined(&log, &Trust { keys: vec![named(0)], ..Trust::default() }) {
        assert!(HONEST.entries.starts_with(&entries));
        let whole = examined(&log, &Trust { checkpoints: HONEST.notes.to_vec(), ..Trust::default() });
        assert!(whole.is_none_or(|entries| entries == HONEST.entries));
    }
    for position in 0..size {
        let _ = (log.entries(position, size), log.prove_inclusion(position, &HONEST.notes[1]));
        let _ = log.prove_consistency(position, &HONEST.notes[1]);
    }
    let _ = log.copy::<StorageError>(size, &mut |_, _| Ok(()));
    let _ = LogWriter::open(log, 0, 700).map(|mut writer| writer.drop_tail());
}

/// Each line is a commit: a byte that chooses the signer and a key to introduce, and then an `Audit`.
fn extend(lines: &[u8]) {
    let log = on_a_disk(&HONEST.files);
    let mut writer = LogWriter::open(log.clone(), 0, 700).unwrap();
    for (choice, fields) in lines.split(|&byte| byte == 0xff).filter_map(<[u8]>::split_first).take(6) {
        let mut audit = Audit::decode(fields).unwrap_or_default();
        if choice & 4 == 4 {
            audit.public_key = named(choice >> 6).key().to_bytes().into();
        }
        let mut commit = CommitBuilder::new(writer.head().clone(), 1);
        commit.push_audit(&signer(u64::from(choice >> 3 & 1), choice & 3), audit, b"");
        writer.append(&commit.finish().unwrap()).unwrap();
    }
    let trust = Trust { keys: vec![named(2)], checkpoints: HONEST.notes.to_vec(), ..Trust::default() };
    assert!(examined(&log, &trust).is_none_or(|entries| entries.starts_with(&HONEST.entries)));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| match input.split_first() {
    Some((mode, lines)) if mode % 4 == 0 => extend(lines),
    Some((mode, script)) => damage(script, mode % 4 > 1),
    None => {}
});
