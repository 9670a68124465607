//! Other people's test vectors, so that we do not merely agree with ourselves.

use std::{
    fs,
    path::{Path, PathBuf},
};

use annals_log::{
    Checkpoint, Hash,
    merkle::{self, Frontier},
    note::VerifierKey,
};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use serde_json::Value;

fn sample(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("ANNALS_SAMPLES").expect("ANNALS_SAMPLES names the samples folder"))
        .join("tlog")
        .join(path)
}

fn json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn cases(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { cases(&path) } else { vec![path] }).collect()
}

fn hash(value: &Value) -> Option<Hash> {
    BASE64.decode(value.as_str()?).ok()?.try_into().ok()
}

fn hashes(value: &Value) -> Option<Vec<Hash>> {
    value.as_array().into_iter().flatten().map(hash).collect()
}

#[test]
#[ignore = "needs the samples"]
fn the_transparency_dev_inclusion_cases_agree() {
    let cases = cases(&sample("transparency-dev+merkle/testdata/inclusion"));
    assert_eq!(cases.len(), 98);
    for path in cases {
        let case = json(&path);
        let (index, size) = (case["leafIdx"].as_u64().unwrap(), case["treeSize"].as_u64().unwrap());
        let passes = || {
            Some(merkle::verify_inclusion(
                index,
                size,
                &hash(&case["leafHash"])?,
                &hashes(&case["proof"])?,
                &hash(&case["root"])?,
            ))
        };
        assert_eq!(passes() != Some(true), case["wantErr"], "{path:?}");
    }
}

#[test]
#[ignore = "needs the samples"]
fn the_transparency_dev_consistency_cases_agree() {
    let cases = cases(&sample("transparency-dev+merkle/testdata/consistency"));
    assert_eq!(cases.len(), 98);
    // Some roots are short placeholders. Hashing them keeps equal ones equal and unequal ones apart.
    let root = |value: &Value| hash(value).unwrap_or_else(|| annals_log::hash(value.to_string().as_bytes()));
    for path in cases {
        let case = json(&path);
        let (old, new) = (case["size1"].as_u64().unwrap(), case["size2"].as_u64().unwrap());
        let passes = |proof: Vec<Hash>| {
            merkle::verify_consistency(old, new, &root(&case["root1"]), &proof, &root(&case["root2"]))
        };
        assert_eq!(!hashes(&case["proof"]).is_some_and(passes), case["wantErr"], "{path:?}");
    }
}

#[test]
#[ignore = "needs the samples"]
fn a_tessera_log_has_the_roots_that_its_checkpoints_sign() {
    let log = sample("transparency-dev+tessera/testdata/log");
    let source = fs::read_to_string(sample("transparency-dev+tessera/SOURCE.txt")).unwrap();
    let key: VerifierKey =
        source.lines().find_map(|line| line.strip_prefix("Verifier key: ")).unwrap().parse().unwrap();
    let bundle = fs::read(log.join("tile/entries/000.p/15")).unwrap();
    let (mut entries, mut tree) = (&bundle[..], Frontier::default());
    for size in 0..=15 {
        let checkpoint =
            Checkpoint::open(&fs::read_to_string(log.join(format!("checkpoint.{size}"))).unwrap(), &key).unwrap();
        assert_eq!((checkpoint.size, checkpoint.root), (size, tree.root()));
        if let Some(&[high, low]) = entries.split_off(..2) {
            tree.push(merkle::leaf_hash(entries.split_off(..usize::from(u16::from_be_bytes([high, low]))).unwrap()));
        }
    }
}

#[test]
#[ignore = "needs the samples"]
fn the_specification_s_note_opens() {
    let text = fs::read_to_string(sample("C2SP+C2SP/example.vkey")).unwrap();
    let key: VerifierKey = text.parse().unwrap();
    assert_eq!(key.to_string(), text.trim());
    let note = fs::read_to_string(sample("C2SP+C2SP/example.note")).unwrap();
    assert!(note.starts_with(key.open(&note).unwrap()));
    assert!(key.open(&format!("x{note}")).is_err());
}

#[test]
#[ignore = "needs the samples"]
fn proofs_from_a_real_log_of_a_billion_entries_pass() {
    let files = cases(&sample("cloudflare+azul"));
    let reply = |start: &str| {
        let named = files.iter().filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(start));
        json(named.min().unwrap())
    };
    let (size, root) =
        (reply("get-sth")["tree_size"].as_u64().unwrap(), hash(&reply("get-sth")["sha256_root_hash"]).unwrap());
    let leaf =
        merkle::leaf_hash(&BASE64.decode(reply("get-entries")["entries"][0]["leaf_input"].as_str().unwrap()).unwrap());
    assert!(merkle::verify_inclusion(10_000, size, &leaf, &hashes(&reply("get-proof")["audit_path"]).unwrap(), &root));
    let source = fs::read_to_string(sample("cloudflare+azul/SOURCE.txt")).unwrap();
    let old_root = hash(&source.split("old root ").nth(1).unwrap().split(' ').next().unwrap().into()).unwrap();
    let proof = hashes(&reply("get-sth-consistency")["consistency"]).unwrap();
    assert!(merkle::verify_consistency(3_654_490, size, &old_root, &proof, &root));
}
