//! Storage in the data folder. `docs/formats.md` gives the order of writes and why it is safe.

use std::{io::Read, ops::Range, sync::Arc};

use annals_disk::{Disk, Fault, StorageError};
use annals_log::{Entry, Head, LogFiles, LogWriter};
use annals_proto::{Blob, Position};
use annals_vault::{Attachments, Keyring, MasterKeySource, Payloads, PinnedFile, SLOTS_PER_PAGE, SecretStore};
use parking_lot::{Mutex, RwLock};

use super::{Acknowledged, Commit, Pinned, Sealed, Storage};
use crate::Layout;

/// Of the keyring. It bounds how long a commit waits for a purge or a rotation.
const PAGES_PER_CHANGE: u64 = 2;

/// A file is closed by the first commit that finds it this large.
#[derive(Clone, Copy)]
pub struct FileSizes {
    /// Opening reads the last log file.
    pub log: u64,
    /// A purge rewrites each payload file that it touches.
    pub payloads: u32,
    /// And each page of the keyring. This counts only when the archive is made.
    pub keys_per_page: u32,
}

impl Default for FileSizes {
    fn default() -> Self {
        Self { log: 1 << 20, payloads: 8 << 20, keys_per_page: SLOTS_PER_PAGE }
    }
}

pub struct FileStorage {
    disk: Arc<dyn Disk>,
    layout: Layout,
    log: LogFiles,
    keyring: Keyring,
    payloads: Payloads,
    attachments: Attachments,
    acknowledged: Acknowledged,
    head: RwLock<Head>,
    tail: Mutex<Tail>,
    /// The vault does not end where the log does. What is left can be read, and nothing may be changed.
    damage: Option<Fault>,
}

struct Tail {
    log: LogWriter,
    last_payload_hash: Option<Vec<u8>>,
    /// A change failed, and may have left something behind.
    is_unsettled: bool,
}

impl FileStorage {
    /// Makes the archive's files if there is no log, and finishes making them if a crash interrupted that.
    pub fn open(
        disk: Arc<dyn Disk>,
        layout: &Layout,
        master: &MasterKeySource,
        sizes: FileSizes,
    ) -> Result<(Self, SecretStore), StorageError> {
        let log = LogFiles::new(disk.clone(), &layout.log());
        let is_new = !log.exists()?;
        if is_new {
            let has_payloads = disk.list(&layout.payloads())?.iter().any(|name| name.ends_with(".sealed"));
            if has_payloads || !disk.list(&layout.keys().join("pages"))?.is_empty() {
                return Err(Fault::new("there are keys or payloads, but no log").in_file(&layout.log()).into());
            }
            disk.create_folder(&layout.keys())?;
            disk.create_folder(&layout.payloads())?;
        }
        let master = master.load(&*disk, is_new)?;
        let secrets = SecretStore::open(disk.clone(), &layout.keys(), master.clone(), is_new)?;
        if is_new {
            Keyring::create(&*disk, &layout.keys(), &master, sizes.keys_per_page)?;
        }
        let keyring = Keyring::open(disk.clone(), &layout.keys(), master, false)?;
        if is_new {
            disk.sync_folder(&layout.keys())?;
            LogWriter::create(&log, secrets.archive())?;
        }
        let writer = LogWriter::open(log.clone(), Acknowledged::read(&*disk, layout)?, sizes.log)?;
        let head = writer.head().clone();
        if head.archive != secrets.archive() {
            return Err(Fault::new("the keys belong to another archive than the log").in_file(&layout.keys()).into());
        }
        let mut storage = Self {
            payloads: Payloads::open(disk.clone(), &layout.payloads(), head.size(), sizes.payloads)?,
            attachments: Attachments::new(disk.clone(), &layout.payloads()),
            acknowledged: Acknowledged::open(&*disk, layout)?,
            tail: Mutex::new(Tail {
                last_payload_hash: writer.last_payload_hash().map(Into::into),
                log: writer,
                is_unsettled: true,
            }),
            head: RwLock::new(head),
            layout: layout.clone(),
            damage: None,
            disk,
            log,
            keyring,
        };
        let settled = storage.settle(&mut storage.tail.lock());
        match settled {
            Err(StorageError::Damaged(fault)) => storage.damage = Some(fault),
            other => other?,
        }
        Ok((storage, secrets))
    }

    /// Destroys what an interrupted change left past the log's end, once sure that it is no more than that.
    fn settle(&self, tail: &mut Tail) -> Result<(), StorageError> {
        let size = tail.log.head().size();
        self.keyring.check_tail(size)?;
        // A node's copy may end, for a while, in an event that was purged before it could be copied.
        let is_purged = self.keyring.read(size.saturating_sub(1)..size)? == [None];
        self.payloads.check_tail(size, tail.last_payload_hash.as_deref().filter(|_| !is_purged))?;
        // The log first: a commit that is still in it must keep its keys.
        tail.log.drop_tail()?;
        self.keyring.drop_tail(size)?;
        self.payloads.drop_tail()?;
        self.attachments.drop_tail(size)?;
        // Names that a killed process made may not be durable yet, and what we add will rest on them.
        [self.layout.log(), self.layout.keys(), self.layout.payloads()]
            .iter()
            .try_for_each(|folder| self.disk.sync_folder(folder))?;
        tail.is_unsettled = false;
        Ok(())
    }

    fn change<T>(&self, change: impl FnOnce(&mut Tail) -> Result<T, StorageError>) -> Result<T, StorageError> {
        if let Some(fault) = &self.damage {
            return Err(fault.clone().into());
        }
        let mut tail = self.tail.lock();
        if tail.is_unsettled {
            self.recover(&mut tail)?;
        }
        change(&mut tail).inspect_err(|_| {
            tail.is_unsettled = true;
            // On a full disk this gives room back. If it fails, the next change tries again first.
            let _ = self.recover(&mut tail);
        })
    }

    /// Commits may come between the parts. One part that fails does not keep the others from being done.
    fn change_each<Part>(
        &self,
        parts: impl Iterator<Item = Part>,
        change: impl Fn(Part) -> Result<(), StorageError>,
    ) -> Result<(), StorageError> {
        let outcomes = Vec::from_iter(parts.map(|part| self.change(|_| change(part))));
        outcomes.into_iter().collect()
    }

    fn recover(&self, tail: &mut Tail) -> Result<(), StorageError> {
        self.payloads.reload(tail.log.head().size())?;
        self.settle(tail)
    }
}

impl Storage for FileStorage {
    fn head(&self) -> Head {
        self.head.read().clone()
    }

    fn damage(&self) -> Option<&Fault> {
        self.damage.as_ref()
    }

    fn commit(&self, commit: &Commit) -> Result<(), StorageError> {
        self.change(|tail| {
            let first = commit.log.first;
            assert_eq!(first + commit.keys.len() as u64, commit.log.head.size(), "every event needs a key");
            assert_eq!(commit.keys.len(), commit.payloads.len(), "every event needs a payload");
            // Everything that a header names is durable before the header is written.
            self.attachments.adopt(&commit.attachments)?;
            let mut written = self.keyring.append(first, &commit.keys)?;
            written.push(self.payloads.append(first, &commit.payloads)?);
            self.disk.sync_together(&written)?;
            tail.log.append(&commit.log)?;
            tail.last_payload_hash = commit.payloads.last().map(|payload| annals_log::hash(payload).into());
            self.acknowledged.record(commit.log.head.size());
            *self.head.write() = commit.log.head.clone();
            Ok(())
        })
    }

    fn entries(&self, from: Position) -> Result<Vec<Entry>, StorageError> {
        let size = self.head.read().size();
        self.log.entries(from, size)
    }

    fn sealed(&self, positions: Range<Position>, bytes_max: usize) -> Result<Vec<Sealed>, StorageError> {
        // A purge takes the key first, so in this order a racing read never sees a key without its payload.
        let payloads = self.payloads.read(positions.clone(), bytes_max)?;
        let keys = self.keyring.read(positions.start..positions.start + payloads.len() as u64)?;
        Ok(keys.into_iter().zip(payloads).map(|(key, bytes)| Sealed { key, bytes }).collect())
    }

    fn attachment(&self, position: Position, index: usize, blob: &Blob) -> Result<Box<dyn Read + Send>, StorageError> {
        self.attachments.read(position, index, blob)
    }

    fn destroy_keys(&self, positions: &[Position]) -> Result<(), StorageError> {
        let part_of = |position: &Position| position / (self.keyring.slots_per_page() * PAGES_PER_CHANGE);
        self.change_each(positions.chunk_by(|one, next| part_of(one) == part_of(next)), |part| {
            self.keyring.destroy(part)
        })
    }

    fn renew_keys(&self) -> Result<(), StorageError> {
        let (size, step) = (self.head.read().size(), self.keyring.slots_per_page() * PAGES_PER_CHANGE);
        self.change_each((0..size).step_by(step as usize), |start| self.keyring.renew(start..size.min(start + step)))
    }

    fn drop_payloads(&self, positions: &[Position]) -> Result<(), StorageError> {
        let files = positions.chunk_by(|&one, &next| self.payloads.file_start(one) == self.payloads.file_start(next));
        self.change_each(files, |part| self.payloads.remove(part))?;
        // No commit touches the attachments of a committed event.
        Ok(self.attachments.remove(positions)?)
    }

    fn pin(&self) -> Result<Pinned, StorageError> {
        self.change(|tail| {
            let (head, (log, end)) = (tail.log.head().clone(), tail.log.files()?);
            let (keys, mut files) = self.keyring.pin(head.size())?;
            files.extend(self.payloads.pin(head.size()));
            for (index, (first, path)) in log.iter().enumerate() {
                let next = log.get(index + 1).map(|(next, _)| *next);
                let (bytes, positions) = (next.is_none().then_some(end), *first..next.unwrap_or(head.size()));
                files.push(PinnedFile { path: path.clone(), bytes, positions });
            }
            Ok(Pinned { head, keys, files })
        })
    }

    fn checkpoint(&self) -> Result<Option<String>, StorageError> {
        self.log.checkpoint()
    }

    fn publish(&self, note: &str) -> Result<(), StorageError> {
        if self.tail.lock().log.published() == self.head.read().size() {
            return Ok(());
        }
        self.change(|tail| Ok(tail.log.publish(note)?))
    }
}
