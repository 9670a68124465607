//! Archives in Kafka, on the broker that `scripts/kafka-broker start "$ANNALS_KAFKA"` runs.

mod access;
mod commands;
mod failures;

use std::{
    fs,
    path::PathBuf,
    process::Command,
    sync::{PoisonError, RwLock, RwLockReadGuard},
};

use serde_json::Value;

use crate::support::{Annals, Ran, files_under, text};

/// Held for writing by the test that stops the broker.
static BROKER_IN_USE: RwLock<()> = RwLock::new(());

fn share_broker() -> RwLockReadGuard<'static, ()> {
    BROKER_IN_USE.read().unwrap_or_else(PoisonError::into_inner)
}

fn broker_path(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("ANNALS_KAFKA").expect("ANNALS_KAFKA names the broker's folder")).join(name)
}

fn address(listener: &str) -> String {
    fs::read_to_string(broker_path(listener)).unwrap().trim().into()
}

fn broker(verb: &str) {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/kafka-broker"));
    Ran::from(script.arg(verb).arg(broker_path("")).output().unwrap()).exits(0);
}

fn new_name() -> String {
    let random: [u8; 8] = ring::rand::generate(&ring::rand::SystemRandom::new()).unwrap().expose();
    format!("test-{}", u64::from_le_bytes(random))
}

fn with_settings(settings: &str) -> Annals {
    let node = Annals::new();
    node.alone().file("data/annals.toml", settings);
    node
}

/// A new node, with only the settings and the master key.
fn beside(other: &Annals) -> Annals {
    let node = with_settings(&fs::read_to_string(other.data.join("annals.toml")).unwrap());
    node.file("data/keys/master.key", fs::read(other.data.join("keys/master.key")).unwrap());
    node
}

fn node_name(node: &Annals) -> String {
    fs::read_to_string(node.data.join("state/node")).unwrap().trim().into()
}

/// All but the indexes, which hold only offsets and times.
fn broker_files(archive: &str) -> Vec<Vec<u8>> {
    let is_wanted = |path: &PathBuf| {
        let path = path.to_str().unwrap();
        path.contains(&format!("/{archive}.")) && !path.contains("index")
    };
    files_under(&broker_path("data")).into_iter().filter(is_wanted).filter_map(|path| fs::read(path).ok()).collect()
}

/// The first 40 bytes of the wrapped key and of the payload of a message, cut from the broker's own files.
fn stored_bytes(archive: &str, id: &Value) -> Vec<Vec<u8>> {
    let position = text(id)[1..].parse::<u64>().unwrap().to_be_bytes();
    // A record's key is 44 bytes, which Kafka writes as 88. Then come the value's length, and its own six bytes.
    let start = [&[88][..], &position].concat();
    let in_file = |file: Vec<u8>| {
        let records = file.windows(95).filter(|record| record.starts_with(&start) && record[41..45] == [0; 4]);
        let values = records.map(|record| &record[46 + record[45..].iter().take_while(|it| **it >= 128).count()..]);
        Vec::from_iter(
            values
                .filter(|value| u32::from(value[0]) == annals_proto::FORMAT_VERSION)
                .map(|value| value[6..46].to_vec()),
        )
    };
    broker_files(archive).into_iter().flat_map(in_file).collect()
}

fn broker_holds(archive: &str, bytes: &[u8]) -> bool {
    broker_files(archive).iter().any(|file| file.windows(bytes.len()).any(|window| window == bytes))
}
