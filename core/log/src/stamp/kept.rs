//! Where are stamps kept, and do they fit the log? Each is SIZE.checkpoint and SIZE.tsr, in log/stamps/.

use std::{path::PathBuf, sync::Arc};

use annals_disk::{Access, Disk, Fault, StorageError};

use super::{Roots, Stamp, Token};
use crate::{Checkpoint, LogFiles, Verification, Verified};

const CHECKPOINT: &str = "checkpoint";
const REPLY: &str = "tsr";

/// A folder of stamps.
pub struct Stamps {
    disk: Arc<dyn Disk>,
    folder: PathBuf,
}

impl Stamps {
    /// Its name within log/.
    pub const FOLDER: &str = "stamps";
    /// A reply with a long chain of certificates is a tenth of this.
    pub const FILE_BYTES_MAX: u64 = 128 << 10;

    pub(super) fn new(disk: Arc<dyn Disk>, folder: PathBuf) -> Self {
        Self { disk, folder }
    }

    pub fn file_name(size: u64, ending: &str) -> String {
        format!("{size:020}.{ending}")
    }

    fn path(&self, size: u64, ending: &str) -> PathBuf {
        self.folder.join(Self::file_name(size, ending))
    }

    /// The size of the stamp whose reply has this file name.
    pub fn size_in(name: &str) -> Option<u64> {
        name.split_once('.')?.0.parse().ok().filter(|&size| name == Self::file_name(size, REPLY))
    }

    /// Smallest first.
    pub fn sizes(&self) -> Result<Vec<u64>, StorageError> {
        Ok(self.disk.list(&self.folder)?.iter().filter_map(|name| Self::size_in(name)).collect())
    }

    /// Of a stamp's checkpoint and its reply.
    pub fn paths(&self, size: u64) -> [PathBuf; 2] {
        [CHECKPOINT, REPLY].map(|ending| self.path(size, ending))
    }

    /// Shows `take` the name and bytes of both files of a stamp.
    pub fn copy<E: From<StorageError>>(
        &self,
        size: u64,
        take: &mut impl FnMut(&str, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        [CHECKPOINT, REPLY].iter().try_for_each(|it| take(&Self::file_name(size, it), &self.read(size, it)?))
    }

    /// Durable on return. The reply goes last, since its name is what says that there is a stamp.
    pub fn keep(&self, size: u64, checkpoint: &str, reply: &[u8]) -> Result<(), StorageError> {
        self.disk.create_folder(&self.folder)?;
        self.disk.remove_temporaries(&self.folder)?;
        self.disk.replace(&self.path(size, CHECKPOINT), checkpoint.as_bytes())?;
        Ok(self.disk.replace(&self.path(size, REPLY), reply)?)
    }

    /// Gives the stamp, and the checkpoint that the caller has yet to tie to a history.
    pub fn open(&self, size: u64, roots: &Roots) -> Result<(Stamp, Checkpoint), StorageError> {
        let note = self.read(size, CHECKPOINT)?;
        let token = Token::open(&self.read(size, REPLY)?, &note, None)
            .map_err(|error| self.fault(size, format!("the time stamp {error}")))?;
        let checkpoint = Checkpoint::claimed_by(&String::from_utf8_lossy(&note)).ok().filter(|it| it.size == size);
        let checkpoint =
            checkpoint.ok_or_else(|| self.fault(size, format!("what it stamps is no checkpoint of {size} events")))?;
        Ok((Stamp::new(size, &token, roots), checkpoint))
    }

    pub(super) fn read(&self, size: u64, ending: &str) -> Result<Vec<u8>, StorageError> {
        let path = self.path(size, ending);
        let fault = |problem| Fault::new(problem).in_file(&path);
        let file = self.disk.open(&path, Access::Read)?.ok_or_else(|| fault("a time stamp lacks this file"))?;
        match file.size()? {
            bytes @ ..=Self::FILE_BYTES_MAX => Ok(file.read_at(0, bytes as usize)?),
            _ => Err(fault("it is too long to be part of a time stamp").into()),
        }
    }

    pub(super) fn fault(&self, size: u64, problem: impl Into<String>) -> Fault {
        Fault::new(problem).in_file(&self.path(size, REPLY))
    }
}

impl LogFiles {
    pub fn stamps(&self) -> Stamps {
        Stamps::new(self.disk.clone(), self.folder.join(Stamps::FOLDER))
    }

    /// The stamps that the log's first `size` events must answer for, or the whole log.
    pub(crate) fn stamps_to_check(&self, size: Option<u64>) -> Result<Vec<u64>, StorageError> {
        let mut sizes = self.stamps().sizes()?;
        if let Some(size) = size {
            // A writer may have gone on, and it publishes what it stamps. Any other later stamp shows a cut.
            let published = self.checkpoint()?.and_then(|note| Checkpoint::claimed_by(&note).ok());
            sizes.retain(|&stamped| stamped <= size || published.as_ref().is_none_or(|it| stamped > it.size));
        }
        Ok(sizes)
    }

    /// `verified` has the log's roots at those of `sizes` that it reached.
    pub(crate) fn check_stamps(
        &self,
        sizes: &[u64],
        verified: &Verified,
        roots: &Roots,
        report: &mut Verification,
    ) -> Result<(), StorageError> {
        let (kept, mut stamps) = (self.stamps(), Vec::new());
        for &size in sizes {
            let (stamp, checkpoint) = match kept.open(size, roots) {
                Err(StorageError::Damaged(fault)) => {
                    report.faults.push(fault);
                    continue;
                }
                other => other?,
            };
            match verified.roots.get(&size) {
                Some(root) if *root == checkpoint.root => stamps.push(stamp),
                Some(_) => {
                    let problem = format!("the log's first {size} events are not those that were stamped");
                    report.faults.push(kept.fault(size, problem));
                }
                None => {
                    let fault = kept.fault(size, format!("the log is cut short: a time stamp shows {size} events"));
                    report.faults.push(Fault { position: Some(verified.head.size()), ..fault });
                }
            }
        }
        report.add_stamps(stamps);
        report.expect_stamps(roots);
        Ok(())
    }
}
