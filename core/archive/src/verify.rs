//! Is the archive whole, and is everything that is missing accounted for?
//!
//! Reads the data folder afresh and changes nothing, so it also works on an archive too damaged to open.

use std::{collections::BTreeSet, io};

use annals_disk::{Fault, StorageError};
use annals_log::{Entry, LogFiles, Trust, Verified};
use annals_proto::{Payload, Position, attachment, message_event::Change, payload::Body};
use annals_vault::{Attachments, EventKey, Keyring, Payloads, SecretStore, unseal};
use serde::{Deserialize, Serialize};

use crate::{Archive, Options, Result, storage::Acknowledged};

const FAULTS_MAX: usize = 20;
const READ_BYTES_MAX: usize = 4 << 20;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    pub ok: bool,
    pub events: u64,
    /// The key that the log is signed under.
    pub key: Option<String>,
    pub checked: Vec<String>,
    pub not_checked: Vec<String>,
    /// At most 20, in the order of the log.
    pub faults: Vec<Fault>,
}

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
    let outcome = log.verify(trust, size, &mut |_| Ok(())).and_then(|verified| {
        (report.events, report.key) = (verified.head.size(), Some(verified.key.to_string()));
        (report.checked, report.not_checked) = (verified.checked(trust), verified.not_checked(trust));
        if options.disk.list(&options.layout.keys()).is_ok_and(|names| !names.is_empty()) {
            VaultCheck::open(options, &verified, &mut report)?.run(&log, progress)
        } else {
            report.not_checked.push("payloads and keys, since keys/ is not here or cannot be read".into());
            Ok(())
        }
    });
    match outcome {
        Err(StorageError::Damaged(fault)) => report.faults.push(fault),
        other => other?,
    }
    report.faults.truncate(FAULTS_MAX);
    report.ok = report.faults.is_empty();
    Ok(report)
}

struct VaultCheck<'a> {
    verified: &'a Verified,
    report: &'a mut Verification,
    keyring: Keyring,
    payloads: Payloads,
    attachments: Attachments,
    with_attachments: BTreeSet<Position>,
}

impl<'a> VaultCheck<'a> {
    fn open(
        options: &Options,
        verified: &'a Verified,
        report: &'a mut Verification,
    ) -> std::result::Result<Self, StorageError> {
        let (disk, layout, size) = (&options.disk, &options.layout, verified.head.size());
        let master = options.master_key.load(&**disk, false)?;
        if SecretStore::open(disk.clone(), &layout.keys(), master.clone(), false)?.archive() != verified.head.archive {
            return Err(Fault::new("the keys belong to another archive than the log").in_file(&layout.keys()).into());
        }
        let keyring = Keyring::open(disk.clone(), &layout.keys(), master, false)?;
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
            with_attachments: BTreeSet::new(),
            keyring,
            verified,
            report,
        })
    }

    fn run(mut self, log: &LogFiles, progress: &dyn Fn(u64, u64)) -> std::result::Result<(), StorageError> {
        let (mut next, size) = (0, self.verified.head.size());
        while next < size && self.report.faults.len() < FAULTS_MAX {
            progress(next, size);
            let entries = log.entries(next, size)?;
            next += entries.len() as u64;
            let mut rest = &entries[..];
            while let Some(first) = rest.first().map(|entry| entry.header.position) {
                let payloads = self.payloads.read(first..next, READ_BYTES_MAX)?;
                let keys = self.keyring.read(first..first + payloads.len() as u64)?;
                for ((key, bytes), entry) in keys.into_iter().zip(payloads).zip(rest) {
                    match self.event(entry, key, bytes) {
                        Err(StorageError::Damaged(fault)) => self.report.faults.push(fault),
                        other => other?,
                    }
                    rest = &rest[1..];
                }
            }
        }
        if self.report.faults.is_empty() {
            self.leftovers()?;
        }
        if self.report.faults.is_empty() {
            let purged = self.verified.purged.len();
            self.report
                .checked
                .push(format!("{} payloads match their headers and open, with their attachments", size - purged));
            self.report
                .checked
                .push(format!("{purged} purged events have neither key nor ciphertext, and no other is missing"));
        }
        Ok(())
    }

    fn event(&mut self, entry: &Entry, key: Option<EventKey>, bytes: Vec<u8>) -> std::result::Result<(), StorageError> {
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
                Ok(payload) => self.attachments_of(position, payload),
                Err(_) => fault("its key does not open its payload"),
            },
        }
    }

    fn attachments_of(&mut self, position: Position, payload: Payload) -> std::result::Result<(), StorageError> {
        let Some(Body::Message(message)) = payload.body else { return Ok(()) };
        let Some(Change::Version(version)) = message.change else { return Ok(()) };
        for (index, file) in version.attachments.iter().enumerate() {
            let Some(attachment::Body::Blob(blob)) = &file.body else { continue };
            self.with_attachments.insert(position);
            let mut hasher = blake3::Hasher::new();
            let read = io::copy(&mut self.attachments.read(position, index, blob)?, &mut hasher);
            if read.is_err() || hasher.finalize().as_bytes()[..] != blob.hash {
                return Err(Fault::at(position, format!("its attachment {index} is damaged")).into());
            }
        }
        Ok(())
    }

    fn leftovers(&mut self) -> std::result::Result<(), StorageError> {
        let Verified { head, being_purged, purged, .. } = self.verified;
        for (position, path) in self.attachments.list(0)? {
            if position < head.size() && !self.with_attachments.contains(&position) && !being_purged.contains(position)
            {
                self.report.faults.push(
                    Fault::at(position, "an attachment is on the disk that was purged, or that no event names")
                        .in_file(&path),
                );
            }
        }
        if being_purged.is_empty() && !purged.is_empty() {
            let old_pages = self.keyring.replaced_pages()?.into_iter();
            self.report.faults.extend(
                old_pages.map(|path| Fault::new("a replaced page of the keyring is on the disk").in_file(&path)),
            );
        }
        Ok(())
    }
}
