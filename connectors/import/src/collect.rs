//! What would an import hand to the archive? For tests, fuzzing and previews of small inputs.

use std::{io::Read, path::Path};

use annals_proto::{Blob, Channel, Conversation, Item, Person, Record, item::Subject};

use crate::{ImportError, Options, Rejection, Report, Sink, Stopped};

/// A sink that keeps everything in memory.
#[derive(Debug, Default)]
pub struct Collected {
    pub records: Vec<Record>,
    /// The channel of each of `records`.
    pub channels: Vec<Channel>,
    pub people: Vec<Person>,
    pub conversations: Vec<Conversation>,
    /// Indexed by `Blob::staged`.
    pub staged: Vec<Vec<u8>>,
    pub rejections: Vec<Rejection>,
    pub notices: Vec<String>,
    pub progress: Vec<(u64, u64)>,
    pub report: Report,
    /// Answers `Stopped` once it holds this many records.
    pub records_max: Option<usize>,
}

impl Collected {
    pub fn from_path(path: impl AsRef<Path>, options: &Options) -> Result<Self, ImportError> {
        let mut sink = Self::default();
        sink.report = crate::import(&[path.as_ref().to_owned()], options, &mut sink)?;
        Ok(sink)
    }

    /// Imports files given by path and content, as if they lay in one folder.
    pub fn from_files(files: &[(impl AsRef<str>, impl AsRef<[u8]>)], options: &Options) -> Result<Self, ImportError> {
        #[cfg(feature = "fuzz-seeds")]
        crate::seeds::save(files);
        let files = files.iter().map(|(path, bytes)| (path.as_ref().to_owned(), bytes.as_ref().to_vec()));
        let mut sink = Self::default();
        sink.report = crate::import_bytes(files, options, &mut sink)?;
        Ok(sink)
    }

    /// The text of each record's last version, or nothing if it has none.
    pub fn texts(&self) -> Vec<&str> {
        self.records.iter().map(|record| record.versions.last().map_or("", |version| &*version.text)).collect()
    }
}

impl Sink for Collected {
    fn accept(&mut self, item: Item) -> Result<(), Stopped> {
        if self.records_max.is_some_and(|max| self.records.len() >= max) {
            return Err(Stopped);
        }
        let channel = item.channel();
        match item.subject {
            Some(Subject::Record(record)) => {
                self.records.push(record);
                self.channels.push(channel);
            }
            Some(Subject::Person(person)) => self.people.push(person),
            Some(Subject::Conversation(conversation)) => self.conversations.push(conversation),
            Some(Subject::Departure(_) | Subject::Succession(_)) | None => {}
        }
        Ok(())
    }

    fn stage(&mut self, bytes: &mut dyn Read) -> Result<std::io::Result<(Blob, u64)>, Stopped> {
        let mut content = Vec::new();
        Ok(bytes.read_to_end(&mut content).map(|size| {
            let hash = blake3::hash(&content).as_bytes().to_vec();
            let blob = Blob { key: Vec::new(), hash, staged: self.staged.len().to_string() };
            self.staged.push(content);
            (blob, size as u64)
        }))
    }

    fn reject(&mut self, rejection: Rejection) {
        self.rejections.push(rejection);
    }

    fn notice(&mut self, text: String) {
        self.notices.push(text);
    }

    fn progress(&mut self, done: u64, total: u64) {
        self.progress.push((done, total));
    }
}
