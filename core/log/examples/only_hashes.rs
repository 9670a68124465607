//! How long do a log's hashes and signature checks take by themselves? The benchmark holds `verify` against this.
//!
//! Takes the log's folder, and prints seconds. Reading and decoding are not timed.

use std::{
    error::Error,
    hint::black_box,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use annals_disk::RealDisk;
use annals_log::{
    LogFiles, SigningKey, Trust, hash,
    merkle::{Frontier, leaf_hash},
};
use ed25519_dalek::Signer;
use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = PathBuf::from(std::env::args_os().nth(1).ok_or("give the log's folder")?);
    let log = LogFiles::new(Arc::new(RealDisk), &folder);
    let verified = log.verify(&Trust::default(), None, &mut |_| Ok(()))?;
    let (mut tree, mut taken) = (Frontier::default(), Duration::ZERO);
    for first in log.firsts()? {
        let entries = log.entries(first, verified.head.size())?;
        let headers = Vec::from_iter(entries.iter().map(|entry| entry.header.encode_to_vec()));
        let began = Instant::now();
        headers.iter().for_each(|header| tree.push(leaf_hash(&hash(header))));
        taken += began.elapsed();
    }
    assert_eq!(tree, verified.head.tree, "the same hashes were taken");

    // A check costs the same for any key, and any message as long as a batch's.
    let (key, message) = (SigningKey::from_bytes(&[1; 32]), [0; 81]);
    let (public, signature, began) = (key.verifying_key(), key.sign(&message), Instant::now());
    for _ in 0..verified.batches {
        public.verify_strict(black_box(&message), &signature)?;
    }
    println!("{}", (taken + began.elapsed()).as_secs_f64());
    Ok(())
}
