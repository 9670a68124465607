//! How do commits get into log/, and what is done about one that a crash cut short?

use std::{path::PathBuf, sync::Arc};

use annals_disk::{Access, DiskError, Fault, File, StorageError};
use annals_proto::Header;
use prost::Message;

use crate::{ArchiveId, Checkpoint, Head, LogFiles, SignedCommit, commit, files::file_start, frame, hash};

pub struct LogWriter {
    files: LogFiles,
    file_bytes_target: u64,
    file: Arc<dyn File>,
    /// Where the last whole commit ends.
    end: u64,
    head: Head,
    last_payload_hash: Option<Vec<u8>>,
    published: u64,
    /// A new file was begun, and may or may not be on the disk. Nothing more may go into the old one.
    rolling: bool,
}

impl LogWriter {
    pub fn create(files: &LogFiles, archive: ArchiveId) -> Result<(), StorageError> {
        files.disk.create_folder(&files.folder)?;
        Ok(files.disk.replace(&files.path(0), &file_start(&Head::empty(archive)))?)
    }

    /// Finds the head, changing nothing. A log of fewer than `acknowledged` events is damaged, not torn.
    /// Call `drop_tail` before appending.
    pub fn open(files: LogFiles, acknowledged: u64, file_bytes_target: u64) -> Result<Self, StorageError> {
        let first = files.firsts()?.pop().ok_or_else(|| Fault::new("there is no log").in_file(&files.folder))?;
        let last = files.load(first)?;
        let (mut head, mut end, mut last_header) = (last.head, last.first_commit_offset, None);
        while let Some(frame) = frame::decode(&last.bytes[end..]).filter(|frame| frame.intact) {
            let damaged =
                |position| Fault::at(position, "the event does not follow the one before").in_file(&last.path);
            let batches = commit::parse(frame.body).map_err(|whole| damaged(head.size() + whole))?;
            for entry in batches.iter().flat_map(|batch| &batch.entries) {
                // The link is a header's last field, so it can be checked without decoding.
                if !entry.header.ends_with(&head.last_header) {
                    return Err(damaged(head.size()).into());
                }
                head.advance(hash(entry.header), entry.clear.is_some());
                last_header = Some(entry.header);
            }
            end += frame.bytes;
        }
        let checkpoint = files.checkpoint()?.map(|note| Checkpoint::claimed_by(&note)).transpose();
        let checkpoint = checkpoint.map_err(|error| Fault::new(error.to_string()).in_file(&files.checkpoint_path()))?;
        let published = checkpoint.as_ref().map_or(0, |checkpoint| checkpoint.size);
        if head.size() < acknowledged.max(published) {
            let problem = format!("the log is damaged or cut short: it had {} events", acknowledged.max(published));
            return Err(Fault::at(head.size(), problem).in_file(&last.path).into());
        }
        if checkpoint.is_some_and(|checkpoint| checkpoint.size == head.size() && checkpoint.root != head.tree.root()) {
            return Err(Fault::new("the log does not match its checkpoint").in_file(&last.path).into());
        }
        let last_payload_hash = match last_header {
            Some(header) => Header::decode(header).ok().map(|header| header.payload_hash),
            None if first == 0 => None,
            None => files.entries(first - 1, first)?.pop().map(|entry| entry.header.payload_hash),
        };
        let file =
            files.disk.open(&last.path, Access::Write)?.ok_or_else(|| Fault::new("it has gone").in_file(&last.path))?;
        Ok(Self { files, file_bytes_target, file, end: end as u64, head, last_payload_hash, published, rolling: false })
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    /// As it was at `open`.
    pub fn last_payload_hash(&self) -> Option<&[u8]> {
        self.last_payload_hash.as_deref()
    }

    /// Cuts off what follows the last whole commit, after a crash or a failed `append`, and makes the rest durable.
    pub fn drop_tail(&mut self) -> Result<(), DiskError> {
        let has_tail = self.file.size()? > self.end;
        if has_tail {
            self.file.truncate(self.end)?;
        }
        // A killed process may have written its last commit, or renamed its last file, without syncing.
        if has_tail || self.published < self.head.size() || self.head.size() == 0 {
            self.file.sync()?;
        }
        self.files.disk.remove_temporaries(&self.files.folder)
    }

    /// `Ok` means that the commit survives power loss. After `Err`, call `drop_tail`.
    pub fn append(&mut self, commit: &SignedCommit) -> Result<(), StorageError> {
        assert_eq!(commit.first, self.head.size(), "a commit must follow the head");
        if self.rolling || self.end >= self.file_bytes_target {
            self.roll()?;
        }
        let frame = frame::encode(&commit.bytes);
        self.file.write_at(self.end, &frame)?;
        self.file.sync()?;
        self.end += frame.len() as u64;
        self.head = commit.head.clone();
        Ok(())
    }

    /// Each file's first position and path, and where the last whole commit ends in the last of them.
    pub fn files(&self) -> Result<(Vec<(u64, PathBuf)>, u64), StorageError> {
        let begun = self.files.firsts()?.into_iter().filter(|&first| !self.rolling || first < self.head.size());
        Ok((begun.map(|first| (first, self.files.path(first))).collect(), self.end))
    }

    /// The size of the newest checkpoint in log/.
    pub fn published(&self) -> u64 {
        self.published
    }

    /// `note` is a signed checkpoint of the present head.
    pub fn publish(&mut self, note: &str) -> Result<(), DiskError> {
        self.files.disk.replace(&self.files.checkpoint_path(), note.as_bytes())?;
        self.published = self.head.size();
        Ok(())
    }

    fn roll(&mut self) -> Result<(), StorageError> {
        self.rolling = true;
        let (path, start) = (self.files.path(self.head.size()), file_start(&self.head));
        self.files.disk.replace(&path, &start)?;
        self.file =
            self.files.disk.open(&path, Access::Write)?.ok_or_else(|| Fault::new("it has gone").in_file(&path))?;
        (self.end, self.rolling) = (start.len() as u64, false);
        Ok(())
    }
}
