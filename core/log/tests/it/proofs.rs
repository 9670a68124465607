use annals_log::{
    Checkpoint, Hash, SigningKey,
    merkle::{self, Frontier},
    note::{NoteError, VerifierKey},
};

fn leaves(count: u64) -> Vec<Hash> {
    (0..count).map(|index| merkle::leaf_hash(&index.to_be_bytes())).collect()
}

fn root(leaves: &[Hash]) -> Hash {
    let mut tree = Frontier::default();
    leaves.iter().for_each(|leaf| tree.push(*leaf));
    tree.root()
}

fn damaged(proof: &[Hash]) -> Vec<Vec<Hash>> {
    let flip = |index: usize| {
        let mut proof = proof.to_vec();
        proof[index][index] ^= 1;
        proof
    };
    let shorter = proof.split_last().map(|(_, rest)| rest.to_vec());
    (0..proof.len()).map(flip).chain(shorter).chain([[proof, &[[0; 32]]].concat()]).collect()
}

#[test]
fn the_root_of_the_rfc_6962_test_leaves_is_the_published_one() {
    let ranges = [0..0, 0..1, 0x10..0x11, 0x20..0x22, 0x30..0x32, 0x40..0x44, 0x50..0x58, 0x60..0x70];
    let leaves = ranges.map(|bytes: std::ops::Range<u8>| merkle::leaf_hash(&bytes.collect::<Vec<_>>()));
    let hex = blake3::Hash::from(root(&leaves)).to_hex();
    assert_eq!(hex.as_str(), "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328");
}

#[test]
fn every_proof_in_small_trees_passes_and_fails_when_damaged() {
    for size in 1..=21 {
        let leaves = leaves(size);
        let new_root = root(&leaves);
        for index in 0..size {
            let proof = merkle::prove(&merkle::inclusion_plan(index, size).unwrap(), leaves.clone());
            let includes =
                |proof: &[Hash]| merkle::verify_inclusion(index, size, &leaves[index as usize], proof, &new_root);
            assert!(includes(&proof));
            assert!(!damaged(&proof).iter().any(|proof| includes(proof)));

            let (old, old_root) = (index + 1, root(&leaves[..=index as usize]));
            let proof = merkle::prove(&merkle::consistency_plan(old, size).unwrap(), leaves.clone());
            let extends = |proof: &[Hash]| merkle::verify_consistency(old, size, &old_root, proof, &new_root);
            assert!(extends(&proof));
            assert!(!damaged(&proof).iter().any(|proof| extends(proof)));
            assert!(!merkle::verify_consistency(old, size, &[9; 32], &proof, &new_root));
        }
    }
}

#[test]
fn a_checkpoint_opens_only_unchanged_and_under_its_own_key() {
    let key_of =
        |seed| VerifierKey::new("example.com/log", SigningKey::from_bytes(&[seed; 32]).verifying_key()).unwrap();
    let checkpoint = Checkpoint { origin: "example.com/log".into(), size: 15, root: [3; 32] };
    let note = key_of(1).sign(&SigningKey::from_bytes(&[1; 32]), &checkpoint.to_string());
    assert_eq!(Checkpoint::open(&note, &key_of(1).to_string().parse().unwrap()), Ok(checkpoint));
    assert!(matches!(Checkpoint::open(&note, &key_of(2)), Err(NoteError::Unsigned(_))));
    for index in 0..note.len() {
        let mut bytes = note.clone().into_bytes();
        bytes[index] ^= 1;
        assert!(Checkpoint::open(&String::from_utf8_lossy(&bytes), &key_of(1)).is_err(), "byte {index}");
    }
}
