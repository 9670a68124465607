//! The promises of [`Storage`], as checks that every back end must pass.

use annals_log::{CommitBuilder, Signer, SigningKey};
use annals_proto::{EventKind, Note, Payload, Position, payload::Body};
use annals_vault::{Sealer, unseal};

use super::{Commit, Storage};

/// `reopen` gives the same, at first empty, storage each time, as after a restart.
pub fn check(reopen: &mut dyn FnMut() -> Box<dyn Storage>) {
    let storage = reopen();
    assert_eq!(storage.head().size(), 0);
    assert!(storage.entries(0).unwrap().is_empty());
    for count in [1, 40, 3, 25] {
        let commit = next_commit(&*storage, count);
        storage.commit(&commit).unwrap();
        assert_eq!(storage.head(), commit.log.head);
    }
    let head = storage.head();
    holds_all_but(&*storage, &[]);
    drop(storage);

    let storage = reopen();
    assert_eq!(storage.head(), head, "a commit survives a restart");
    let doomed = [0, 7, 8, 43, 60];
    for _ in 0..2 {
        storage.destroy_keys(&doomed).unwrap();
        holds_all_but(&*storage, &doomed);
        storage.drop_payloads(&doomed).unwrap();
    }
    assert_eq!(storage.head(), head, "destroying leaves the log as it was");
    storage.commit(&next_commit(&*storage, 5)).unwrap();
    drop(storage);

    let storage = reopen();
    holds_all_but(&*storage, &doomed);
    for position in doomed {
        assert!(storage.sealed(position..position + 1, 0).unwrap()[0].bytes.is_empty());
    }
}

fn payload_for(position: Position) -> Payload {
    Payload {
        result: None,
        body: Some(Body::Note(Note {
            reason: format!("event {position} ").repeat(position as usize % 20),
            scope: String::new(),
        })),
    }
}

/// A commit whose payloads follow from their positions.
pub fn next_commit(storage: &dyn Storage, count: u64) -> Commit {
    let head = storage.head();
    let signer = Signer { id: 0, key: SigningKey::from_bytes(&[7; 32]) };
    let (mut sealer, first) = (Sealer::new(head.archive), head.size());
    let (keys, payloads): (_, Vec<_>) =
        (first..first + count).map(|position| sealer.seal(position, &payload_for(position))).unzip();
    let mut builder = CommitBuilder::new(head, 0);
    payloads.iter().for_each(|payload| builder.push(&signer, EventKind::Note, payload));
    Commit { log: builder.finish().expect("the commit is not empty"), keys, payloads, attachments: Vec::new() }
}

/// Reads everything back from commits made by [`next_commit`].
pub fn holds_all_but(storage: &dyn Storage, destroyed: &[Position]) {
    let head = storage.head();
    let mut entries = Vec::new();
    while (entries.len() as u64) < head.size() {
        let more = storage.entries(entries.len() as u64).unwrap();
        assert!(!more.is_empty());
        entries.extend(more);
    }
    let mut position = 0;
    while position < head.size() {
        for sealed in storage.sealed(position..head.size(), 300).unwrap() {
            let header = &entries[position as usize].header;
            assert_eq!(header.position, position);
            assert_eq!(sealed.key.is_none(), destroyed.contains(&position), "the key of {position}");
            if let Some(key) = sealed.key {
                assert_eq!(header.payload_hash, annals_log::hash(&sealed.bytes));
                assert_eq!(unseal(&head.archive, position, &key, sealed.bytes), Ok(payload_for(position)));
            }
            position += 1;
        }
    }
}
