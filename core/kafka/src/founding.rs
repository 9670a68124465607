//! How does an archive get into Kafka?
//!
//! Every archive begins on files and is uploaded, so a new one and a migrated one take the same way. Its secrets go
//! last, and no node opens topics without them.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use annals_archive::{Options, Storage, storage::FileStorage};
use annals_disk::{Access, Fault};
use annals_log::{Entry, Head, LogFiles, SignedCommit};
use annals_proto::{NodeProgress, Position};
use annals_vault::{Attachments, SecretStore, SharingKeys};
use prost::Message;

use crate::{
    Config, Result, attachments,
    client::Kafka,
    copier::commit_in,
    eraser,
    feed::{Feed, Isolation},
    misconfigured,
    node::{progress_path, put_event},
    records::{COMMIT, Outgoing, event_name},
    sender::Sender,
    shared_files::{Origin, SentFiles},
    topics::Topic,
};

/// Commits are gathered into transactions of about this size.
const UPLOAD_BYTES_TARGET: usize = 8 << 20;

pub(crate) fn sharing_keys(config: &Config, options: &Options) -> Result<Arc<SharingKeys>> {
    Ok(Arc::new(SharingKeys::new(&options.master_key.load(&*options.disk, false)?, &config.archive)))
}

pub(crate) fn log_files(options: &Options) -> LogFiles {
    LogFiles::new(options.disk.clone(), &options.layout.log())
}

pub(crate) fn open_copy(options: &Options) -> Result<(FileStorage, SecretStore)> {
    let opened = FileStorage::open(options.disk.clone(), &options.layout, &options.master_key, options.file_sizes)?;
    match opened.0.damage() {
        Some(fault) => Err(fault.clone().into()),
        None => Ok(opened),
    }
}

pub(crate) fn taken(config: &Config) -> annals_disk::StorageError {
    misconfigured(format!("Kafka holds another archive named {}", config.archive), "choose another name")
}

/// Topics that exist and are safe, and may or may not hold an archive.
pub struct Founding(Arc<Kafka>);

pub struct Uploaded {
    pub on_files: Head,
    /// Worked out anew from what the log topic gives back.
    pub in_kafka: Head,
}

impl Founding {
    pub fn prepare(config: Config) -> Result<Self> {
        let kafka = Kafka::new(config)?;
        kafka.create_topics()?;
        kafka.check_topics()?;
        Ok(Self(Arc::new(kafka)))
    }

    /// Whether a whole archive is there, whoever's it is.
    pub fn is_founded(&self) -> Result<bool> {
        let end = self.0.end(Topic::State)?;
        Ok(end > 0 && Feed::open(&self.0, Topic::State, 0, Isolation::Committed)?.take_before(end)?.is_some())
    }

    /// Sends what the topics lack of the archive in the data folder, which nothing else may have open. `begin` is
    /// called once nothing stands in the way. Safe to repeat.
    pub fn upload(
        &self,
        options: &Options,
        begin: &mut dyn FnMut() -> Result<()>,
        progress: &dyn Fn(u64, u64),
    ) -> Result<Uploaded> {
        let (kafka, keys, (copy, _)) = (&self.0, sharing_keys(&self.0.config, options)?, open_copy(options)?);
        let on_files = copy.head();
        // Before fencing, which would interrupt whoever the topics belong to.
        let first = Feed::open(kafka, Topic::Log, 0, Isolation::Uncommitted)?.take_before(kafka.end(Topic::Log)?)?;
        if let Some(first) = first {
            let (_, entries) = commit_in(&keys, &first, 0).map_err(|_| taken(&kafka.config))?;
            if copy.entries(0)?.first() != entries.first() {
                return Err(taken(&kafka.config));
            }
        }
        begin()?;
        let sender = Sender::fence(kafka)?;
        let mut read_back = ReadBack { head: Head::empty(on_files.archive), offset: 0 };
        let sent = read_back.go_on(kafka, &keys)?.size();
        if sent > 0 && copy.entries(sent - 1)?.first().is_none_or(|last| last.hash != read_back.head.last_header) {
            return Err(taken(&kafka.config));
        }
        let mut is_doomed = |at: Position| Ok(at >= sent || copy.sealed(at..at + 1, 0)?[0].key.is_none());
        sender.commit(&eraser::find(kafka, [0, 0], &mut is_doomed)?.markers(&kafka.config)?)?;

        let files = Attachments::new(options.disk.clone(), &options.layout.payloads()).list(sent)?;
        let mut upload = Upload { options, config: &kafka.config, keys: &keys, copy: &copy, files: BTreeMap::new() };
        files.into_iter().for_each(|(position, path)| upload.files.entry(position).or_default().push(path));
        let mut outgoing = Outgoing::default();
        log_files(options).commits(sent..on_files.size(), &mut |first, bytes| {
            upload.add(first, bytes, &mut outgoing)?;
            if outgoing.bytes >= UPLOAD_BYTES_TARGET {
                sender.commit(&std::mem::take(&mut outgoing))?;
                progress(first, on_files.size());
            }
            Ok(())
        })?;
        sender.commit(&std::mem::take(&mut outgoing))?;
        let in_kafka = read_back.go_on(kafka, &keys)?.clone();
        if in_kafka != on_files {
            return Err(Fault::at(in_kafka.size(), "Kafka gave back another log than was sent").into());
        }
        let mut noted = NodeProgress::default();
        sender.note_progress(on_files.size(), &mut noted);
        options.disk.create_folder(&options.layout.state())?;
        let noted = NodeProgress { log_offset: read_back.offset, ..noted };
        options.disk.replace(&progress_path(options), &noted.encode_to_vec())?;
        SentFiles::default().add_all(&Origin { options, keys: &keys, archive: on_files.archive }, &mut outgoing)?;
        sender.commit(&outgoing)?;
        Ok(Uploaded { on_files, in_kafka })
    }
}

struct ReadBack {
    head: Head,
    offset: i64,
}

impl ReadBack {
    fn go_on(&mut self, kafka: &Arc<Kafka>, keys: &SharingKeys) -> Result<&Head> {
        let (end, mut log) =
            (kafka.end(Topic::Log)?, Feed::open(kafka, Topic::Log, self.offset, Isolation::Committed)?);
        while let Some(whole) = log.take_before(end)? {
            let (bytes, entries) = commit_in(keys, &whole, self.head.size())?;
            let commit = SignedCommit::following(self.head.clone(), bytes, &entries);
            (self.head, self.offset) = (commit.ok_or_else(|| taken(&kafka.config))?.head, whole.offsets.1);
        }
        Ok(&self.head)
    }
}

struct Upload<'a> {
    options: &'a Options,
    config: &'a Config,
    keys: &'a SharingKeys,
    copy: &'a FileStorage,
    files: BTreeMap<Position, Vec<PathBuf>>,
}

impl Upload<'_> {
    /// What was purged is left out, as compaction would have left it.
    fn add(&mut self, first: Position, bytes: &[u8], outgoing: &mut Outgoing) -> Result<()> {
        let entries = Entry::all_in(bytes).ok_or_else(|| Fault::at(first, "the log is damaged"))?;
        let (mut position, end) = (first, first + entries.len() as u64);
        while position < end {
            for sealed in self.copy.sealed(position..end, UPLOAD_BYTES_TARGET)? {
                if let Some(key) = &sealed.key {
                    let hash = annals_log::hash(&sealed.bytes);
                    if hash[..] != entries[(position - first) as usize].header.payload_hash {
                        return Err(Fault::at(position, "its payload does not match its header").into());
                    }
                    let name = event_name(position, &hash);
                    let carried = self.attachments(position, &name)?;
                    put_event(outgoing, self.keys, &name, (key, sealed.bytes), carried);
                }
                position += 1;
            }
        }
        outgoing.put(Topic::Log, &first.to_be_bytes(), &self.keys.tagged(COMMIT, bytes), false);
        Ok(())
    }

    fn attachments(&mut self, position: Position, name: &[u8]) -> Result<Vec<annals_proto::CarriedAttachment>> {
        let sent = self.files.remove(&position).unwrap_or_default().into_iter().map(|path| {
            let index = path.to_str().and_then(|path| path.rsplit_once('-')?.1.parse().ok());
            let found = index.zip(self.options.disk.open(&path, Access::Read)?);
            let (index, file) =
                found.ok_or_else(|| Fault::at(position, "its attachment is unreadable").in_file(&path))?;
            attachments::send(self.config, name, index, &*file)
        });
        sent.collect()
    }
}
