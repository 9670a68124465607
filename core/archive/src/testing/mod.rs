//! A small archive to test against, and a short way to write records.

mod examining;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use annals_disk::{ManualClock, SimulatedDisk};
use annals_proto::{
    Conversation, Counts, Item, MessageId, Micros, Person, Record, SourceId, Version, Visibility, item::Subject,
};
use annals_select::{Predicate, Reach};
pub use examining::{OpenedFolder, open_view_files, opened_views, payloads_with_keys, salvage_store};

use crate::{Access, Act, Archive, Layout, Options, Result, ViewKind, storage::FileSizes};

/// 2026-01-01T00:00:00Z.
pub const START: Micros = 1_767_225_600_000_000;
pub const MINUTE: Micros = 60_000_000;

/// The log and vault are on a simulated disk, in files small enough to roll. Views are in a temporary folder.
pub struct Fixture {
    pub options: Options,
    pub disk: SimulatedDisk,
    pub clock: Arc<ManualClock>,
    pub folder: tempfile::TempDir,
}

impl Fixture {
    pub fn new(views: Vec<Arc<dyn ViewKind>>) -> Self {
        let (disk, clock) = (SimulatedDisk::default(), Arc::new(ManualClock::at(START)));
        let folder = tempfile::tempdir().expect("there is a temporary folder");
        let options = Options {
            disk: Arc::new(disk.clone()),
            clock: clock.clone(),
            views_folder: folder.path().join("views"),
            file_sizes: FileSizes { log: 1500, payloads: 1500, ..FileSizes::default() },
            founder: "tester".into(),
            views,
            ..Options::new(Layout::new("/archive"))
        };
        Self { options, disk, clock, folder }
    }

    pub fn open(&self) -> Archive {
        Archive::open(self.options.clone()).expect("the archive opens")
    }

    /// Drop the archive first.
    pub fn cut_power(&mut self, seed: u64) {
        self.disk = self.disk.after_power_cut(seed);
        self.options.disk = Arc::new(self.disk.clone());
    }
}

/// For a job to call: returns once a purge, on another thread, is waiting for it. The deadline only ends a test that
/// would hang.
pub fn await_purge(archive: &Archive) {
    let began = Instant::now();
    while !archive.jobs.is_awaited() {
        assert!(began.elapsed() < Duration::from_secs(120), "no purge came to wait for the job");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn act() -> Act {
    Act { actor: "tester".into(), reason: "a test".into(), ..Act::default() }
}

/// A message in an open conversation, sent `minute` minutes after [`START`]. Its key and origin id are `key`.
pub fn record(key: &str, conversation: &str, author: &str, minute: i64, text: &str) -> Record {
    let (name, visibility) = (conversation.to_owned(), Visibility::Open.into());
    Record {
        key: key.into(),
        origin_id: key.into(),
        conversation: Some(Conversation { key: name.clone(), name, visibility, ..Conversation::default() }),
        author: Some(Person { key: author.into(), name: author.into(), ..Person::default() }),
        sent_at: Some(START + minute * MINUTE),
        versions: vec![Version { text: text.into(), ..Version::default() }],
        ..Record::default()
    }
}

/// The same message with another wording.
pub fn edited(original: &Record, minute: i64, text: &str) -> Record {
    let version = Version { text: text.into(), edited_at: Some(START + minute * MINUTE), ..Version::default() };
    Record { versions: vec![version], ..original.clone() }
}

pub fn items(records: impl IntoIterator<Item = Record>) -> Vec<Item> {
    records
        .into_iter()
        .map(|record| Item { channel: 0, subject: Some(Subject::Record(record)), posted: false })
        .collect()
}

pub fn query(text: &str) -> Predicate {
    Predicate::parse(text, START).expect("it is a query")
}

/// One whole import.
pub fn import(archive: &Archive, records: impl IntoIterator<Item = Record>) -> Result<(SourceId, Counts)> {
    let id = archive.write(|writer| writer.start_import(&act(), "test"))?;
    let counts = archive.ingest(id, items(records))?;
    archive.write(|writer| writer.finish_import(&act(), id, counts))?;
    Ok((id, counts))
}

/// The texts of the live messages, oldest first.
pub fn live_texts(archive: &Archive) -> Vec<String> {
    all(archive, &Access::LIVE).iter().map(|message| message.text().to_owned()).collect()
}

/// The id of the unpurged message whose origin id is `key`.
pub fn id_of(archive: &Archive, key: &str) -> MessageId {
    all(archive, &Access::EVERYTHING)
        .iter()
        .find(|message| message.origin_id == key)
        .expect("there is such a message")
        .id
}

pub fn all(archive: &Archive, access: &Access) -> Vec<crate::Message> {
    let read = || {
        let reader = archive.reader()?;
        reader.messages(&reader.select(&reader.matcher(&Predicate::EVERYTHING, Reach::Current)?, access, None)?, access)
    };
    read().expect("the archive can be read")
}
