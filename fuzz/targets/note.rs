//! Signed notes, cosignatures, proofs, signed heads and keys, as text from anywhere.
#![no_main]

use std::{
    path::Path,
    sync::{Arc, LazyLock},
};

use annals_disk::SimulatedDisk;
use annals_fuzz::stored::{edit, log, named, signer};
use annals_log::{
    Checkpoint, Trust,
    listing::SignedHead,
    note::{self, VerifierKey, WitnessKey},
    proof::{self, Consistency, Inclusion},
    witness::Witness,
};

const SEEN_AT: u64 = 1_700_000_000;

struct Honest {
    notes: [String; 2],
    inclusion: Inclusion,
    consistency: Consistency,
    texts: Vec<String>,
}

fn witness_key() -> WitnessKey {
    WitnessKey::new("example.com/witness", signer(0, 3).key.verifying_key()).unwrap()
}

fn text_of(note: &str) -> &str {
    note::split(note).unwrap().0
}

static HONEST: LazyLock<Honest> = LazyLock::new(|| {
    let (files, notes) = log(&SimulatedDisk::default());
    let cosigned = notes[1].clone() + &witness_key().cosign(&signer(0, 3).key, text_of(&notes[1]), SEEN_AT);
    let inclusion = files.prove_inclusion(2, &cosigned).unwrap().unwrap();
    let consistency = files.prove_consistency(5, &cosigned).unwrap().unwrap();
    let log = Checkpoint::claimed_by(&notes[1]).unwrap();
    let head = SignedHead { log, contents: "all".into(), files: [("a b".into(), "00".into())].into() };
    let keys = format!("{}\n{}\n", named(0), named(2));
    let texts = vec![inclusion.to_string(), consistency.to_string(), head.to_string(), cosigned, keys];
    Honest { notes, inclusion, consistency, texts }
});

fn read(bytes: &[u8]) {
    let (text, keys, Honest { notes, inclusion, consistency, .. }) =
        (note::as_printed(bytes), [named(0), named(2)], &*HONEST);
    let was_signed = |text: &str| notes.iter().any(|note| text_of(note) == text);
    assert!(note::open(&text, &keys).ok().is_none_or(|(text, _)| was_signed(text)));
    assert!(witness_key().seen_at(&text).ok().is_none_or(|at| at == SEEN_AT && was_signed(text_of(&text))));
    for key in VerifierKey::list(&text).unwrap_or_default() {
        assert_eq!(key.to_string().parse(), Ok(key));
    }
    let _ = (SignedHead::parse(&text), Trust::read(&[text.clone()], &[text.clone()], &[text.clone()]));

    let trust = Trust { keys: keys.to_vec(), checkpoints: notes.to_vec(), witnesses: vec![witness_key()], ..Trust::default() };
    if proof::check(&text, &trust).is_some_and(|report| report.ok) {
        match (Inclusion::parse(&text), Consistency::parse(&text)) {
            (Some(found), _) => assert!(Inclusion { checkpoint: inclusion.checkpoint.clone(), ..found } == *inclusion),
            (_, found) => assert!(found.is_some_and(|it| it.hashes == consistency.hashes || it.old_size == 7)),
        }
    }

    let disk = Arc::new(SimulatedDisk::default());
    let witness = Witness::create(disk, Path::new("/witness"), witness_key(), signer(0, 3).key).unwrap();
    witness.trust(&keys[..1]).unwrap();
    witness.add_checkpoint(format!("old 0\n\n{}", notes[0]).as_bytes(), SEEN_AT).unwrap();
    witness.trust(&keys[1..]).unwrap();
    let _ = witness.add_checkpoint(bytes, SEEN_AT);
    assert!(was_signed(text_of(&witness.newest(keys[0].name()).unwrap().unwrap().1)));
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&choice, rest)) = input.split_first() else { return };
    let Some(text) = HONEST.texts.get(usize::from(choice % 8)) else { return read(rest) };
    let mut files = [text.clone().into_bytes()];
    edit(&mut files, rest);
    read(&files[0]);
});
