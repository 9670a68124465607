//! Is the archive whole, and is everything that is missing accounted for?
//!
//! Reads the data folder afresh and changes nothing, so it also works on an archive too damaged to open.

use std::{collections::BTreeSet, io};

use annals_disk::{Fault, StorageError};
pub use annals_log::Verification;
use annals_log::{Entry, LogFiles, Trust, Verified};
use annals_proto::{Payload, Position, attachment, message_event::Change, payload::Body, wording::counted};
use annals_vault::{Attachments, EventKey, Keyring, MasterKey, Payloads, SecretStore, unseal};

use crate::{Archive, Options, Result, parallel, storage::Acknowledged};

const READ_BYTES_MAX: usize = 4 << 20;
const LOG_FILES_AT_ONCE: usize = 32;

type Checked<T> = std::result::Result<T, StorageError>;

impl Archive {
    pub fn verify(&self, trust: &Trust, progress: &dyn Fn(u64, u64)) -> Result<Verification> {
        self.without_purges(|| verify(self.options(), trust, Some(self.core().events.storage.head().size()), progress))
    }
}

/// With `size`, checks only that many events, so that a writer may go on appending meanwhile.
pub fn verify(
    options: &Options,
    trust: &Trust,
    size: Option<u64>,
    progress: &dyn Fn(u64, u64),
) -> Result<Verification> {
    let mut report = Verification::default();
    let log = LogFiles::new(options.disk.clone(), &options.layout.log());
    let Some(verified) = log.examine(trust, size, &mut report, &mut |_| {})? else { return Ok(report.concluded()) };
    if options.disk.list(&options.layout.keys()).is_ok_and(|names| !names.is_empty()) {
        match VaultCheck::open(options, &verified, &mut report).and_then(|check| check.run(&log, &mut report, progress))
        {
            Err(StorageError::Damaged(fault)) => report.faults.push(fault),
            other => other?,
        }
    } else {
        report.not_checked.push("payloads and keys, since keys/ is not here or cannot be read".into());
    }
    Ok(report.concluded())
}

struct VaultCheck<'a> {
    verified: &'a Verified,
    keyring: Keyring,
    payloads: Payloads,
    attachments: Attachments,
    /// A rotation of the master key writes every page anew.
    is_renewing_keys: bool,
}

#[derive(Default)]
struct Findings {
    faults: Vec<Fault>,
    with_attachments: BTreeSet<Position>,
}

impl<'a> VaultCheck<'a> {
    fn open(options: &Options, verified: &'a Verified, report: &mut Verification) -> Checked<Self> {
        let (disk, layout, size) = (&options.disk, &options.layout, verified.head.size());
        let master = options.master_key.load(&**disk, false)?;
        if SecretStore::open(disk.clone(), &layout.keys(), master.clone(), false)?.archive() != verified.head.archive {
            return Err(Fault::new("the keys belong to another archive than the log").in_file(&layout.keys()).into());
        }
        let keyring = Keyring::open(disk.clone(), &layout.keys(), master, false)?;
        if MasterKey::is_handing_over(&**disk, &layout.keys())? {
            report.not_checked.push("that the old master key opens nothing: its rotation has not finished".into());
        }
        if verified.is_whole_log {
            let acknowledged = Acknowledged::read(&**disk, layout)?;
            if acknowledged > size {
                return Err(Fault::at(size, format!("the log is damaged or cut short: it had {acknowledged} events"))
                    .in_file(&layout.log())
                    .into());
            }
            keyring.check_tail(size)?;
        }
        Ok(Self {
            payloads: Payloads::open(disk.clone(), &layout.payloads(), size, 0)?,
            attachments: Attachments::new(disk.clone(), &layout.payloads()),
            is_renewing_keys: MasterKey::is_handing_over(&**disk, &layout.keys())?,
            keyring,
            verified,
        })
    }

    fn run(self, log: &LogFiles, report: &mut Verification, progress: &dyn Fn(u64, u64)) -> Checked<()> {
        let (size, mut with_attachments) = (self.verified.head.size(), BTreeSet::new());
        // Those of time stamps, which say nothing of payloads.
        let earlier_faults = report.faults.len();
        let mut firsts = log.firsts()?;
        firsts.retain(|&first| first < size);
        for firsts in firsts.chunks(LOG_FILES_AT_ONCE) {
            progress(firsts[0], size);
            for mut found in parallel::try_map(firsts, |&first| self.events(&log.entries(first, size)?))? {
                report.faults.append(&mut found.faults);
                with_attachments.extend(found.with_attachments);
            }
            if report.faults.len() >= earlier_faults + Verification::FAULTS_MAX {
                break;
            }
        }
        if report.faults.len() == earlier_faults {
            report.faults.extend(self.leftovers(&with_attachments)?);
        }
        if report.faults.len() == earlier_faults {
            let purged = self.verified.purged.len();
            report
                .checked
                .push(format!("{} payloads match their headers and open, with their attachments", size - purged));
            report.checked.push(format!(
                "no key or ciphertext is left of {}, and no other is missing",
                counted(purged, "purged event")
            ));
        }
        Ok(())
    }

    fn events(&self, mut entries: &[Entry]) -> Checked<Findings> {
        let mut found = Findings::default();
        while let Some(first) = entries.first().map(|entry| entry.header.position) {
            let read = self.payloads.read(first..first + entries.len() as u64, READ_BYTES_MAX).and_then(|payloads| {
                Ok(self.keyring.read(first..first + payloads.len() as u64)?.into_iter().zip(payloads))
            });
            let sealed = match read {
                Err(StorageError::Damaged(fault)) => {
                    found.faults.push(fault);
                    break;
                }
                other => other?,
            };
            for ((key, bytes), entry) in sealed.zip(entries) {
                match self.event(entry, key, bytes, &mut found) {
                    Err(StorageError::Damaged(fault)) => found.faults.push(fault),
                    other => other?,
                }
                entries = &entries[1..];
            }
        }
        Ok(found)
    }

    fn event(&self, entry: &Entry, key: Option<EventKey>, bytes: Vec<u8>, found: &mut Findings) -> Checked<()> {
        let position = entry.header.position;
        let fault = |problem: &str| Err(Fault::at(position, problem).in_file(&self.payloads.file_of(position)).into());
        if self.verified.being_purged.contains(position) {
            return Ok(());
        }
        match (self.verified.purged.contains(position), key) {
            (true, Some(_)) => Err(Fault::at(position, "it was purged, but its key is in the keyring").into()),
            (true, None) if !bytes.is_empty() => fault("it was purged, but its ciphertext is on the disk"),
            (true, None) => Ok(()),
            (false, None) => Err(Fault::at(position, "its key is gone, and no purge names it").into()),
            (false, _) if bytes.is_empty() => fault("its payload is gone, and no purge names it"),
            (false, _) if annals_log::hash(&bytes)[..] != entry.header.payload_hash => {
                fault("its payload does not match its header")
            }
            (false, Some(key)) => match unseal(&self.verified.head.archive, position, &key, bytes) {
                Ok(payload) => self.attachments_of(position, payload, found),
                Err(_) => fault("its key does not open its payload"),
            },
        }
    }

    fn attachments_of(&self, position: Position, payload: Payload, found: &mut Findings) -> Checked<()> {
        let Some(Body::Message(message)) = payload.body else { return Ok(()) };
        let Some(Change::Version(version)) = message.change else { return Ok(()) };
        for (index, file) in version.attachments.iter().enumerate() {
            let Some(attachment::Body::Blob(blob)) = &file.body else { continue };
            found.with_attachments.insert(position);
            let mut hasher = blake3::Hasher::new();
            let read = io::copy(&mut self.attachments.read(position, index, blob)?, &mut hasher);
            if read.is_err() || hasher.finalize().as_bytes()[..] != blob.hash {
                return Err(Fault::at(position, format!("its attachment {index} is damaged")).into());
            }
        }
        Ok(())
    }

    fn leftovers(&self, with_attachments: &BTreeSet<Position>) -> Checked<Vec<Fault>> {
        let mut faults = Vec::new();
        let Verified { head, being_purged, purged, .. } = self.verified;
        for (position, path) in self.attachments.list(0)? {
            if position < head.size() && !with_attachments.contains(&position) && !being_purged.contains(position) {
                faults.push(
                    Fault::at(position, "an attachment is on the disk that was purged, or that no event names")
                        .in_file(&path),
                );
            }
        }
        if being_purged.is_empty() && !purged.is_empty() && !self.is_renewing_keys {
            let old_pages = self.keyring.replaced_pages()?.into_iter();
            faults.extend(
                old_pages.map(|path| Fault::new("a replaced page of the keyring is on the disk").in_file(&path)),
            );
        }
        Ok(faults)
    }
}
