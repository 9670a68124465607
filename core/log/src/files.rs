//! Where in log/ is a position? Reading only: this needs no keys and no right to write.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_disk::{Disk, Fault, LaterFormat, StorageError};
use annals_proto::{Position, Preamble};
use prost::Message;

use crate::{
    Checkpoint, Entry, Head, Trust, Verified, Verifier,
    chain::LOG_VERSION,
    commit::{self, RawBatch},
    frame::{self, Frame},
};

const MAGIC: &[u8; 8] = b"ANNALSLG";
const CHECKPOINT: &str = "checkpoint";

#[derive(Clone)]
pub struct LogFiles {
    pub(crate) disk: Arc<dyn Disk>,
    pub(crate) folder: PathBuf,
}

/// One file, read whole.
pub(crate) struct LogFile {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    /// The log's head where the file begins.
    pub head: Head,
    pub first_commit_offset: usize,
}

pub(crate) fn file_start(head: &Head) -> Vec<u8> {
    [&MAGIC[..], &frame::encode(&head.preamble().encode_to_vec())].concat()
}

pub fn file_name(first: Position) -> String {
    format!("{first:020}.log")
}

impl LogFile {
    /// The stored headers of the commits that begin before position `size`, and where the last of those ends.
    pub fn headers(&self, size: u64) -> Result<(Vec<&[u8]>, usize), StorageError> {
        let (mut headers, mut offset) = (Vec::new(), self.first_commit_offset);
        while offset < self.bytes.len() && self.head.size() + (headers.len() as u64) < size {
            let (frame, batches) = self.commit_at(offset, self.head.size() + headers.len() as u64)?;
            headers.extend(batches.iter().flat_map(|batch| &batch.entries).map(|entry| entry.header));
            offset += frame.bytes;
        }
        Ok((headers, offset))
    }

    /// The commit that begins at `offset`, with the event at `position`. Checks neither links nor signatures.
    fn commit_at(&self, offset: usize, position: Position) -> Result<(Frame<'_>, Vec<RawBatch<'_>>), Fault> {
        let frame = frame::decode(&self.bytes[offset..]).filter(|frame| frame.intact);
        let frame = frame.ok_or_else(|| self.damaged(position))?;
        let batches = commit::parse(frame.body).map_err(|whole| self.damaged(position + whole))?;
        Ok((frame, batches))
    }

    fn damaged(&self, position: Position) -> Fault {
        Fault::at(position, "the log is damaged or cut short").in_file(&self.path)
    }
}

impl LogFiles {
    pub fn new(disk: Arc<dyn Disk>, folder: &Path) -> Self {
        Self { disk, folder: folder.to_owned() }
    }

    pub fn exists(&self) -> Result<bool, StorageError> {
        Ok(!self.firsts()?.is_empty())
    }

    /// The newest signed checkpoint that the writer published.
    pub fn checkpoint(&self) -> Result<Option<String>, StorageError> {
        Ok(self.disk.read(&self.checkpoint_path())?.map(|note| String::from_utf8_lossy(&note).into_owned()))
    }

    /// The entries from `from` on, as far as one file goes, and stopping before `size`. Checks links, not signatures.
    pub fn entries(&self, from: Position, size: u64) -> Result<Vec<Entry>, StorageError> {
        if from >= size {
            return Ok(Vec::new());
        }
        let first = self.firsts()?.into_iter().rfind(|&first| first <= from);
        let file = self.load(first.ok_or_else(|| Fault::at(from, "no log file holds it").in_file(&self.folder))?)?;
        let (mut position, mut previous) = (file.head.size(), file.head.last_header);
        let (mut offset, mut entries) = (file.first_commit_offset, Vec::new());
        // Past `size`, a commit may be half written.
        while position < size && (offset < file.bytes.len() || entries.is_empty()) {
            let (frame, batches) = file.commit_at(offset, position)?;
            offset += frame.bytes;
            for raw in batches.iter().flat_map(|batch| &batch.entries) {
                if (from..size).contains(&position) {
                    let entry = raw
                        .decode()
                        .filter(|entry| entry.header.position == position && entry.header.previous == previous);
                    let entry = entry.ok_or_else(|| file.damaged(position))?;
                    previous = entry.hash;
                    entries.push(entry);
                } else if position + 1 == from {
                    previous = crate::hash(raw.header);
                }
                position += 1;
            }
        }
        Ok(entries)
    }

    /// Checks every byte of the log, showing each entry to `visit` once its batch's signature is known to be good.
    /// With `size`, stops there, so that a writer may go on meanwhile.
    pub fn verify(
        &self,
        trust: &Trust,
        size: Option<u64>,
        visit: &mut dyn FnMut(&Entry) -> Result<(), StorageError>,
    ) -> Result<Verified, StorageError> {
        self.verify_with_roots_at(&[], trust, size, visit)
    }

    pub(crate) fn verify_with_roots_at(
        &self,
        sizes: &[u64],
        trust: &Trust,
        size: Option<u64>,
        visit: &mut dyn FnMut(&Entry) -> Result<(), StorageError>,
    ) -> Result<Verified, StorageError> {
        let published = self.checkpoint()?;
        let claimed = published.as_deref().and_then(|note| Checkpoint::claimed_by(note).ok()).map(|claim| claim.size);
        // One published after `size` was read speaks of entries that we were not asked about.
        let published = published.filter(|_| size.is_none_or(|size| claimed.is_none_or(|claimed| claimed <= size)));
        let acknowledged = size.or(claimed).unwrap_or(0);
        let firsts = self.firsts()?;
        let archive = self
            .load(*firsts.first().ok_or_else(|| Fault::new("there is no log").in_file(&self.folder))?)?
            .head
            .archive;
        let mut verifier = Verifier::new(archive, trust);
        sizes.iter().for_each(|&size| verifier.watch_for_size(size));
        if let Some(note) = published {
            verifier.expect_own_checkpoint(note, &self.checkpoint_path());
        }
        let mut unacknowledged_bytes = 0;
        let is_done = |verifier: &Verifier| size.is_some_and(|size| verifier.head().size() >= size);
        for (index, &first) in firsts.iter().enumerate() {
            if is_done(&verifier) {
                break;
            }
            let file = self.load(first)?;
            if file.bytes[..file.first_commit_offset] != file_start(verifier.head()) {
                let problem = "the file does not begin where the log before it ends";
                return Err(Fault::at(verifier.head().size(), problem).in_file(&file.path).into());
            }
            let mut offset = file.first_commit_offset;
            while offset < file.bytes.len() && !is_done(&verifier) {
                let (position, frame) = (verifier.head().size(), frame::decode(&file.bytes[offset..]));
                let may_be_torn = index + 1 == firsts.len() && position >= acknowledged;
                if may_be_torn && frame::is_torn(&file.bytes[offset..]) {
                    unacknowledged_bytes = (file.bytes.len() - offset) as u64;
                    break;
                }
                let in_commit = |problem: &str| {
                    Fault::at(position, format!("the commit at byte {offset} {problem}")).in_file(&file.path)
                };
                let frame = frame.ok_or_else(|| in_commit("is cut short"))?;
                // Before the checksum, because the chain can say which event is wrong.
                let entries = verifier.commit(frame.body).map_err(|fault| fault.in_file(&file.path))?;
                if !frame.intact {
                    return Err(in_commit("does not match its checksum").into());
                }
                entries.iter().try_for_each(&mut *visit)?;
                offset += frame.bytes;
            }
        }
        if size.is_some() && !is_done(&verifier) {
            return Err(Fault::at(verifier.head().size(), "the log is cut short").in_file(&self.folder).into());
        }
        Ok(Verified { unacknowledged_bytes, is_whole_log: size.is_none(), ..verifier.finish()? })
    }

    /// Shows `take` the name and bytes of each log file that has any of `positions`, as it was when the log ended there.
    pub fn copy<E: From<StorageError>>(
        &self,
        positions: std::ops::Range<Position>,
        take: &mut impl FnMut(&str, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        for first in self.firsts_from(positions.start)?.into_iter().take_while(|&first| first < positions.end) {
            let file = self.load(first)?;
            take(&file_name(first), &file.bytes[..file.headers(positions.end)?.1])?;
        }
        Ok(())
    }

    /// Shows `visit` the first position and the bytes of each commit that begins within `positions`.
    pub fn commits(
        &self,
        positions: std::ops::Range<Position>,
        visit: &mut impl FnMut(Position, &[u8]) -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        for first in self.firsts_from(positions.start)? {
            let file = self.load(first)?;
            let (mut position, mut offset) = (first, file.first_commit_offset);
            while position < positions.end && offset < file.bytes.len() {
                let (frame, batches) = file.commit_at(offset, position)?;
                if position >= positions.start {
                    visit(position, frame.body)?;
                }
                position += batches.iter().map(|batch| batch.entries.len() as u64).sum::<u64>();
                offset += frame.bytes;
            }
        }
        Ok(())
    }

    pub(crate) fn checkpoint_path(&self) -> PathBuf {
        self.folder.join(CHECKPOINT)
    }

    pub(crate) fn path(&self, first: Position) -> PathBuf {
        self.folder.join(file_name(first))
    }

    /// The position at which each file begins, in order.
    pub fn firsts(&self) -> Result<Vec<Position>, StorageError> {
        let names = self.disk.list(&self.folder)?;
        Ok(names
            .iter()
            .filter_map(|name| name.strip_suffix(".log").filter(|digits| digits.len() == 20)?.parse().ok())
            .collect())
    }

    /// Of the file that has `position`, and of all that follow.
    pub fn firsts_from(&self, position: Position) -> Result<Vec<Position>, StorageError> {
        let mut firsts = self.firsts()?;
        Ok(firsts.split_off(firsts.partition_point(|&first| first <= position).saturating_sub(1)))
    }

    pub(crate) fn load(&self, first: Position) -> Result<LogFile, StorageError> {
        let path = self.path(first);
        let bytes = self.disk.read(&path)?.unwrap_or_default();
        let damaged = || Fault::at(first, "the start of the log file is damaged").in_file(&path);
        let frame =
            bytes.strip_prefix(MAGIC).and_then(frame::decode).filter(|frame| frame.intact).ok_or_else(damaged)?;
        let preamble = Preamble::decode(frame.body).map_err(|_| damaged())?;
        if let Some(later) = LaterFormat::than(LOG_VERSION, preamble.format) {
            return Err(later.in_file(path));
        }
        let head = Head::resume(preamble).filter(|head| head.size() == first).ok_or_else(damaged)?;
        Ok(LogFile { first_commit_offset: MAGIC.len() + frame.bytes, head, bytes, path })
    }
}
