//! Against the broker that `scripts/kafka-broker start "$ANNALS_KAFKA"` runs.

use std::{fs, path::Path, sync::Arc, time::Duration};

use annals_archive::{
    Layout, Options, Storage,
    storage::{Commit, FileStorage, Pinned, Sealed, contract},
};
use annals_disk::StorageError;
use annals_kafka::{Config, Driver, Founding, Node};
use annals_log::{Entry, Head};
use annals_proto::{Blob, Position};
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, AlterConfig, ResourceSpecifier},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    producer::{BaseProducer, BaseRecord, Producer},
};

const WAIT: Duration = Duration::from_secs(60);

struct Scene {
    config: Config,
    folder: tempfile::TempDir,
}

impl Scene {
    /// `fill` makes the archive on files, from which it is uploaded.
    fn new(fill: impl FnOnce(&FileStorage)) -> Self {
        let broker = std::env::var("ANNALS_KAFKA").expect("ANNALS_KAFKA names the broker's folder");
        let config = Config {
            brokers: fs::read_to_string(Path::new(&broker).join("address")).unwrap().trim().into(),
            archive: format!("test-{}", annals_vault::hex(&annals_vault::random::<6>())),
            security: Vec::new(),
            bucket: None,
            takeover_after: Duration::from_secs(4),
            stale_after: WAIT,
        };
        let scene = Self { config, folder: tempfile::tempdir().unwrap() };
        let first = scene.options("first");
        fill(&FileStorage::open(first.disk.clone(), &first.layout, &first.master_key, first.file_sizes).unwrap().0);
        Founding::prepare(scene.config.clone()).unwrap().upload(&first, &mut || Ok(()), &|_, _| {}).unwrap();
        scene
    }

    /// Every node has the first one's master key, and nothing else of its.
    fn options(&self, node: &str) -> Options {
        let at = |node| Options::new(Layout::new(self.folder.path().join(node)));
        Options { master_key: at("first").master_key, ..at(node) }
    }

    fn open(&self, node: &str) -> annals_archive::Result<Driver> {
        Node::open(self.config.clone(), &self.options(node), node).map(|(driver, _)| driver)
    }

    fn writer(&self, node: &str) -> Driver {
        let mut driver = self.open(node).unwrap();
        driver.lead().unwrap();
        driver
    }

    fn client(&self) -> ClientConfig {
        ClientConfig::from_iter([("bootstrap.servers".to_owned(), self.config.brokers.clone())])
    }

    fn topic(&self, suffix: &str) -> String {
        format!("{}.{suffix}", self.config.archive)
    }

    /// What another writer begins by.
    fn fence(&self) -> BaseProducer {
        let producer: BaseProducer = self.client().set("transactional.id", self.topic("writer")).create().unwrap();
        producer.init_transactions(WAIT).unwrap();
        producer
    }
}

fn commit(storage: &dyn Storage, count: u64) -> Result<(), StorageError> {
    storage.commit(&contract::next_commit(storage, count))
}

/// The contract drops its storage to restart it, so the driver must go with it.
struct Driven {
    node: Arc<Node>,
    _driver: parking_lot::Mutex<Driver>,
}

macro_rules! delegate {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $output:ty;)*) => {
        $(fn $name(&self, $($argument: $kind),*) -> Result<$output, StorageError> { self.node.$name($($argument),*) })*
    };
}

impl Storage for Driven {
    fn head(&self) -> Head {
        self.node.head()
    }

    delegate! {
        commit(commit: &Commit) -> ();
        entries(from: Position) -> Vec<Entry>;
        sealed(positions: std::ops::Range<Position>, bytes_max: usize) -> Vec<Sealed>;
        attachment(position: Position, index: usize, blob: &Blob) -> Box<dyn std::io::Read + Send>;
        destroy_keys(positions: &[Position]) -> ();
        renew_keys() -> ();
        drop_payloads(positions: &[Position]) -> ();
        pin() -> Pinned;
        checkpoint() -> Option<String>;
        publish(note: &str) -> ();
    }
}

#[test]
#[ignore = "needs a Kafka broker"]
fn kafka_keeps_the_storage_contract() {
    let scene = Scene::new(|_| {});
    contract::check(&mut || {
        let driver = scene.writer("first");
        Box::new(Driven { node: driver.node().clone(), _driver: driver.into() })
    });
    // The commits are in Kafka, and not only in the copy that the contract read.
    let second = scene.open("second").unwrap();
    assert_eq!(second.node().head(), scene.open("first").unwrap().node().head());
    contract::holds_all_but(&**second.node(), &[]);
    assert!(matches!(commit(&**second.node(), 1), Err(StorageError::NotWriter)));
}

#[test]
#[ignore = "needs a Kafka broker"]
fn a_fenced_writer_commits_nothing_and_a_takeover_erases_what_was_aborted() {
    let scene = Scene::new(|files| commit(files, 3).unwrap());
    let first = scene.writer("first");
    let (rival, keys) = (scene.fence(), scene.topic("keys"));
    // It has heard of no other writer, so only Kafka stands in its way.
    assert!(first.node().is_writer());
    assert!(matches!(commit(&**first.node(), 2), Err(StorageError::Unavailable(_))));
    assert!(first.node().head().size() == 3 && !first.node().is_writer());
    drop(first);

    let name = [&3_u64.to_be_bytes()[..], &[7; 32], &[0; 4]].concat();
    let value = [&[1, 0, 0, 0, 0, 1][..], &[9; 40]].concat();
    rival.begin_transaction().unwrap();
    rival.send(BaseRecord::to(&keys).partition(0).key(&name).payload(&value)).unwrap();
    rival.flush(WAIT).unwrap();
    let second = scene.writer("second");
    commit(&**second.node(), 2).unwrap();
    assert!(rival.commit_transaction(WAIT).is_err());
    let third = scene.open("third").unwrap();
    assert_eq!(third.node().head().size(), 5);
    contract::holds_all_but(&**third.node(), &[]);

    let mut client = scene.client();
    client.set("group.id", "test").set("isolation.level", "read_uncommitted").set("enable.partition.eof", "true");
    let (reader, mut from) = (client.create::<BaseConsumer>().unwrap(), TopicPartitionList::new());
    from.add_partition_offset(&keys, 0, Offset::Beginning).unwrap();
    reader.assign(&from).unwrap();
    let records = reader.iter().map_while(Result::ok).filter(|record| record.key() == Some(&name));
    assert_eq!(Vec::from_iter(records.map(|record| record.payload().unwrap().to_vec())), [value, vec![0]]);
}

#[test]
#[ignore = "needs a Kafka broker"]
fn a_key_that_is_missing_without_a_purge_is_never_skipped() {
    let scene = Scene::new(|files| {
        (0..3).for_each(|_| commit(files, 2).unwrap());
        files.destroy_keys(&[3]).unwrap();
    });
    let refusal = scene.open("second").err().unwrap().to_string();
    assert!(refusal.contains("event 3 is missing, and no purge names it"), "{refusal}");
    let second = scene.options("second");
    let (copy, _) = FileStorage::open(second.disk, &second.layout, &second.master_key, second.file_sizes).unwrap();
    assert_eq!(copy.head().size(), 2);
}

#[test]
#[ignore = "needs a Kafka broker"]
fn a_copy_that_has_gone_its_own_way_is_refused() {
    let scene = Scene::new(|files| commit(files, 2).unwrap());
    let first = scene.options("first");
    commit(&FileStorage::open(first.disk, &first.layout, &first.master_key, first.file_sizes).unwrap().0, 1).unwrap();
    let refusal = || scene.open("first").err().unwrap().to_string();
    assert!(refusal().contains("not the one in Kafka"), "it is longer");
    commit(&**scene.writer("second").node(), 1).unwrap();
    assert!(refusal().contains("not the one in Kafka"), "it is as long, and differs");
}

#[test]
#[ignore = "needs a Kafka broker"]
fn a_log_topic_that_would_drop_old_records_is_refused_with_the_fix() {
    let scene = Scene::new(|_| {});
    let (admin, log) = (scene.client().create::<AdminClient<DefaultClientContext>>().unwrap(), scene.topic("log"));
    let change =
        AlterConfig::new(ResourceSpecifier::Topic(&log)).set("retention.ms", "1000").set("flush.messages", "1");
    futures_executor::block_on(admin.alter_configs([&change], &AdminOptions::new())).unwrap()[0].as_ref().unwrap();
    // The broker hears of the change a moment after the controller.
    let refusal = (0..50).find_map(|_| scene.open("first").err()).expect("it is refused");
    let annals_archive::Error::Storage(StorageError::Misconfigured { problem, help }) = refusal else {
        panic!("{refusal}")
    };
    assert!(problem.ends_with("retention.ms=1000"), "{problem}");
    assert!(help.ends_with(&format!("--topic {log} --add-config retention.ms=-1")), "{help}");
}
