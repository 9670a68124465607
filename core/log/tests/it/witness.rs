//! The answers that C2SP's tlog-witness asks for, and that a witness never forgets what it signed.

use std::{path::Path, sync::Arc};

use annals_disk::{Failure, SimulatedDisk};
use annals_log::{
    Checkpoint, LogFiles,
    note::{VerifierKey, WitnessKey},
    witness::Witness,
};

use crate::{
    files::{key, written},
    tampering::signer,
};

const FOLDER: &str = "/witness";

fn witness(disk: &SimulatedDisk) -> Witness {
    let public = WitnessKey::new("example.com/witness", signer(8).key.verifying_key()).unwrap();
    let witness = Witness::create(Arc::new(disk.clone()), Path::new(FOLDER), public, signer(8).key).unwrap();
    witness.trust(&[key()]).unwrap();
    witness
}

fn request(log: &LogFiles, old: u64, note: &str) -> String {
    log.prove_consistency(old, note).unwrap().unwrap().to_string()
}

fn status(witness: &Witness, request: &str) -> u16 {
    witness.add_checkpoint(request.as_bytes(), 1_700_000_000).map_or_else(|refusal| refusal.http_status(), |_| 200)
}

#[test]
fn each_request_gets_the_answer_that_the_specification_gives() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let ((log, notes), (fork, forked)) = (written(folders[0].path(), b"x", 900), written(folders[1].path(), b"y", 900));
    let witness = witness(&SimulatedDisk::default());
    let signed_as = |name: &str, by: u64| {
        let text = Checkpoint { origin: name.into(), ..Checkpoint::claimed_by(&notes[4]).unwrap() }.to_string();
        format!(
            "old 0\n\n{}",
            VerifierKey::new(name, signer(by).key.verifying_key()).unwrap().sign(&signer(by).key, &text)
        )
    };
    for (request, expected) in [
        ("nonsense".into(), 400),
        (format!("old 00\n\n{}", notes[4]), 400),
        (format!("old 10\n\n{}", notes[4]), 400),
        (signed_as("example.com/other", 0), 404),
        (signed_as(key().name(), 3), 403),
        (request(&log, 3, &notes[4]), 409),
        (request(&log, 3, &notes[4]).replace("old 3", "old 0"), 422),
        (request(&log, 0, &notes[4]), 200),
        (request(&log, 9, &notes[4]), 200),
        (request(&log, 0, &notes[2]), 409),
        (request(&fork, 9, &forked[4]), 422),
        (request(&fork, 9, &forked[9]), 422),
        (request(&log, 9, &notes[9]), 200),
    ] {
        assert_eq!(status(&witness, &request), expected, "{request}");
    }
    let (checkpoint, cosigned) = witness.newest(key().name()).unwrap().unwrap();
    assert_eq!(Checkpoint::open(&notes[9], &key()), Ok(checkpoint));
    assert_eq!(witness.key().seen_at(&cosigned), Ok(1_700_000_000));
    assert!(key().open(&cosigned).is_ok() && witness.key().seen_at(&cosigned.replacen("log\n", "log\n1", 1)).is_err());
}

#[test]
fn what_was_cosigned_survives_a_power_cut_at_any_step() {
    let folder = tempfile::tempdir().unwrap();
    let (log, notes) = written(folder.path(), b"x", 900);
    for step in 0.. {
        let disk = SimulatedDisk::default();
        let witness = witness(&disk);
        disk.set_failure(Some(Failure::From(disk.operations() + step)));
        let answer = status(&witness, &request(&log, 0, &notes[4]));
        let reopened = Witness::open(Arc::new(disk.after_power_cut(step)), Path::new(FOLDER)).unwrap().unwrap();
        let remembered = reopened.newest(key().name()).unwrap();
        if answer == 200 {
            assert!(step > 0 && remembered.unwrap().0.size == 9);
            break;
        }
    }
}

#[test]
fn of_two_histories_sent_at_once_only_one_is_cosigned() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let notes = [written(folders[0].path(), b"x", 900).1, written(folders[1].path(), b"y", 900).1];
    for _ in 0..20 {
        let witness = &witness(&SimulatedDisk::default());
        let mut answers = std::thread::scope(|scope| {
            let sending =
                notes.each_ref().map(|notes| scope.spawn(|| status(witness, &format!("old 0\n\n{}", notes[4]))));
            sending.map(|thread| thread.join().unwrap())
        });
        answers.sort_unstable();
        assert_eq!(answers, [200, 409]);
    }
}
