//! What must the next writer have besides the log? The signing keys, and the live sources' cursors.
//!
//! The writer sends these files when they change, and the others put them in their own data folders.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Component, Path},
    sync::Arc,
    time::Duration,
};

use annals_archive::Options;
use annals_log::{ArchiveId, Hash, hash};
use annals_proto::SharedFile;
use annals_vault::SharingKeys;
use prost::Message;

use crate::{
    Result,
    client::Kafka,
    feed::{Feed, Isolation},
    misconfigured,
    records::{FILE_NAME, Outgoing, Whole},
    topics::Topic,
};

const SECRETS: &str = "keys/secrets";
const SOURCES: &str = "state/sources";

#[derive(Default)]
pub(crate) struct SentFiles(HashMap<String, Hash>);

impl SentFiles {
    pub fn add_secrets(&mut self, from: &Origin<'_>, outgoing: &mut Outgoing) -> Result<()> {
        self.add(from, SECRETS.into(), outgoing)
    }

    pub fn add_all(&mut self, from: &Origin<'_>, outgoing: &mut Outgoing) -> Result<()> {
        let (disk, sources) = (&from.options.disk, from.options.layout.root().join(SOURCES));
        for source in disk.list(&sources)? {
            // Others are being written. A source's health is each node's own.
            let names = disk.list(&sources.join(&source)).unwrap_or_default().into_iter();
            for name in names.filter(|name| !name.contains('.') && name != "health") {
                self.add(from, format!("{SOURCES}/{source}/{name}"), outgoing)?;
            }
        }
        self.add_secrets(from, outgoing)
    }

    fn add(&mut self, from: &Origin<'_>, path: String, outgoing: &mut Outgoing) -> Result<()> {
        let Some(contents) = from.options.disk.read(&from.options.layout.root().join(&path))? else { return Ok(()) };
        if self.0.insert(path.clone(), hash(&contents)) != Some(hash(&contents)) {
            let name = from.keys.tag(FILE_NAME, path.as_bytes());
            let file = SharedFile { archive: from.archive.into(), path, contents };
            outgoing.put(Topic::State, name.as_bytes(), &from.keys.seal(file.encode_to_vec()), false);
        }
        Ok(())
    }
}

pub(crate) struct Origin<'a> {
    pub options: &'a Options,
    pub keys: &'a SharingKeys,
    pub archive: ArchiveId,
}

pub(crate) struct ArrivingFiles {
    feed: Feed,
    name: String,
    /// The newest of each, not yet in the data folder.
    arrived: BTreeMap<String, SharedFile>,
}

impl ArrivingFiles {
    pub fn open(kafka: &Arc<Kafka>) -> Result<Self> {
        let feed = Feed::open(kafka, Topic::State, 0, Isolation::Committed)?;
        Ok(Self { feed, name: kafka.config.archive.clone(), arrived: BTreeMap::new() })
    }

    /// The archive that the topics hold. Its secrets are sent last, so `None` also if only part of it is there.
    pub fn find_archive(&mut self, kafka: &Kafka, keys: &SharingKeys) -> Result<Option<Vec<u8>>> {
        let end = kafka.end(Topic::State)?;
        while !self.arrived.contains_key(SECRETS)
            && let Some(whole) = self.feed.take_before(end)?
        {
            self.add(&whole, keys)?;
        }
        Ok(self.arrived.get(SECRETS).map(|file| file.archive.clone()))
    }

    /// Whether everything before the offset `end` has arrived.
    pub fn receive(&mut self, keys: &SharingKeys, end: i64) -> Result<bool> {
        while let Some(whole) = self.feed.take(Duration::ZERO)? {
            self.add(&whole, keys)?;
        }
        Ok(self.feed.has_reached(end))
    }

    pub fn are_waiting(&self) -> bool {
        !self.arrived.is_empty()
    }

    pub fn write(&mut self, options: &Options) -> Result<()> {
        for file in self.arrived.values() {
            let (disk, path) = (&options.disk, options.layout.root().join(&file.path));
            if disk.read(&path)?.as_ref() != Some(&file.contents) {
                disk.create_folder(path.parent().expect("it lies in the data folder"))?;
                disk.replace(&path, &file.contents)?;
            }
        }
        self.arrived.clear();
        Ok(())
    }

    fn add(&mut self, whole: &Whole, keys: &SharingKeys) -> Result<()> {
        let file = keys.open(&whole.value).and_then(|bytes| SharedFile::decode(&bytes[..]).ok()).ok_or_else(|| {
            misconfigured(
                format!("Kafka holds an archive named {}, and this master key is not its own", self.name),
                "to join it, copy keys/master.key from one of its nodes; for another archive, choose another name",
            )
        })?;
        let path = Path::new(&file.path);
        let stays_inside = path.components().all(|part| matches!(part, Component::Normal(_)));
        if file.path == SECRETS || (stays_inside && path.starts_with(SOURCES)) {
            self.arrived.insert(file.path.clone(), file);
        }
        Ok(())
    }
}
