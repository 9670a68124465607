//! How is a backup made or refreshed, while the archive goes on taking messages?

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::Path,
};

use annals_archive::{Act, Archive, Bookmark, Writer, storage::Pinned};
use annals_disk::{Access, Fault, StorageError};
use annals_log::{
    LogFiles,
    stamp::{Roots, Stamps},
};
use annals_proto::{BackedUpFile, BackupDetail, BackupManifest, Position};
use annals_vault::{Attachments, PinnedFile, hex};
use serde::{Deserialize, Serialize};

use crate::{
    Error, Place, RecoveryKey, Result, Stored,
    repository::{Repository, parts_of},
    tail,
};

/// Bounds memory, and what is sent again of a file that has grown.
const PART_BYTES: u64 = 4 << 20;

const TRIES_MAX: usize = 20;
/// A purge waits while so many are checked.
const CHECKED_EVENTS_MAX: u64 = 50_000;

/// What is read back from the place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    WhatIsNew,
    /// Also finds parts that have decayed there, and replaces them.
    Everything,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Created {
    pub id: String,
    pub place: String,
    /// The backup holds the log's first so many events.
    pub events: u64,
    /// All that it holds, and what had to be sent.
    pub bytes: u64,
    pub bytes_sent: u64,
    /// Parts that the last backup had left there, and that were missing or damaged.
    pub parts_repaired: u64,
    /// Time stamps of which neither the archive nor the place has a sound copy.
    pub stamps_left_out: u64,
    /// The place keeps old versions, and with them what was purged.
    pub keeps_versions: bool,
}

/// Neither commits nor purges wait for the place. After a purge it begins again, and keeps what it has sent.
pub fn create(
    archive: &Archive,
    act: &Act,
    place: &dyn Place,
    key: &RecoveryKey,
    reading: Reading,
    progress: &dyn Fn(u64, u64),
) -> Result<Created> {
    archive.back_up_alone(|| {
        let repository = Repository::for_writing(place, key, &archive.id())?;
        let mut mirror = Mirror::of(archive, repository, reading, progress)?;
        for _ in 1..TRIES_MAX {
            match mirror.refresh(act) {
                Err(Error::Overtaken) => {}
                outcome => return outcome.map(|()| mirror.created),
            }
        }
        mirror.refresh(act).map(|()| mirror.created)
    })
}

struct Mirror<'a> {
    archive: &'a Archive,
    repository: Repository<'a>,
    progress: &'a dyn Fn(u64, u64),
    /// What the manifest in the place lists, by path.
    files: BTreeMap<String, BackedUpFile>,
    /// The parts that are there, and those of them that need not be read.
    stored: BTreeSet<String>,
    trusted: BTreeSet<String>,
    /// The parts that the manifest named when we began.
    promised: BTreeSet<String>,
    created: Created,
    /// See `Archive::times_drained`. It is as of the first pin.
    drained: u64,
}

fn part_names<'a>(files: impl IntoIterator<Item = &'a BackedUpFile>) -> BTreeSet<String> {
    files.into_iter().flat_map(parts_of).map(|part| hex(part)).collect()
}

fn merged(mut runs: Vec<Range<Position>>) -> Vec<Range<Position>> {
    runs.sort_by_key(|run| run.start);
    runs.dedup_by(|next, kept| {
        let touches = next.start <= kept.end;
        if touches {
            kept.end = kept.end.max(next.end);
        }
        touches
    });
    runs
}

impl<'a> Mirror<'a> {
    fn of(
        archive: &'a Archive,
        repository: Repository<'a>,
        reading: Reading,
        progress: &'a dyn Fn(u64, u64),
    ) -> Result<Self> {
        let (before, place) = (repository.manifest()?.unwrap_or_default(), repository.place.name().to_owned());
        let last_header = before.last_header[..].try_into().unwrap_or_default();
        if !archive.is_in_history(Bookmark { position: before.size, last_header })? {
            return Err(Error::invalid(
                format!("the backup in {place} holds events that this copy of the archive does not"),
                "refreshing it would destroy them; back up to a new place",
            ));
        }
        let (stored, promised) = (repository.stored_parts()?, part_names(&before.files));
        Ok(Self {
            trusted: if reading == Reading::Everything { BTreeSet::new() } else { &stored & &promised },
            files: before.files.into_iter().map(|file| (file.path.clone(), file)).collect(),
            created: Created { id: repository.id.clone(), place, ..Created::default() },
            archive,
            repository,
            progress,
            stored,
            promised,
            drained: 0,
        })
    }

    fn refresh(&mut self, act: &Act) -> Result<()> {
        self.archive.destroy_purged()?;
        self.drained = self.archive.times_drained();
        let (begun, pinned) = self.log(|writer, backup| writer.begin_backup(act, backup))?;
        self.bring_up_to(pinned)?;
        // Again, for that entry and what came meanwhile. So the backup of an idle archive lacks nothing of its log.
        let (_, pinned) = self.log(|writer, backup| writer.complete_backup(&act.without_note(), backup, begun))?;
        self.bring_up_to(pinned)?;
        self.undisturbed(|| Ok(()))?;
        tail::remove(self.repository.place)
    }

    /// Reads what was pinned, unless a purge or a rotation has come since. Those wait for `read` alone.
    fn undisturbed<T>(&self, read: impl FnOnce() -> Result<T>) -> Result<T> {
        let is_undisturbed = || self.archive.times_drained() == self.drained;
        self.archive.without_purges(|| if is_undisturbed() { read() } else { Err(Error::Overtaken) })
    }

    /// Pins the archive just after the entry, so that the entry bounds what the place may hold.
    fn log(
        &self,
        entry: impl FnOnce(&mut Writer, BackupDetail) -> annals_archive::Result<Position>,
    ) -> Result<(Position, Pinned)> {
        let Created { id, place, keeps_versions, .. } = self.created.clone();
        let backup = BackupDetail { id, place, keeps_versions };
        self.undisturbed(|| {
            if self.archive.holds_purged_content()? {
                return Err(Error::invalid("a purge is unfinished", "try again; if that fails, run `annals replay`"));
            }
            Ok(self.archive.write(|writer| Ok((entry(writer, backup)?, writer.pin()?)))?)
        })
    }

    fn bring_up_to(&mut self, Pinned { head, keys, files: mut pinned }: Pinned) -> Result<()> {
        let (options, size) = (self.archive.options(), head.size());
        let attachments =
            self.undisturbed(|| Ok(Attachments::new(options.disk.clone(), &options.layout.payloads()).list(0)?))?;
        pinned.extend(
            attachments.into_iter().filter(|(position, _)| *position < size).map(|(position, path)| PinnedFile {
                path,
                bytes: None,
                positions: position..position + 1,
            }),
        );
        let (mut files, mut changed) = (Vec::new(), Vec::new());
        for (done, file) in (0..).zip(&pinned) {
            (self.progress)(done, pinned.len() as u64);
            files.push(self.copy(file, &mut changed)?);
        }
        files.extend(self.copy_stamps(size)?);
        // Damage in the archive must not take the place of a good copy.
        for run in merged(changed) {
            for first in run.clone().step_by(CHECKED_EVENTS_MAX as usize) {
                let part = first..run.end.min(first + CHECKED_EVENTS_MAX);
                self.undisturbed(|| Ok(self.archive.check_events(&[part])?))?;
            }
        }
        let manifest = BackupManifest {
            archive: head.archive.into(),
            size,
            last_header: head.last_header.into(),
            made_at: self.archive.now(),
            keys: Some(keys),
            settings: options.disk.read(&options.layout.settings())?.unwrap_or_default(),
            files,
        };
        self.created.keeps_versions |= self.repository.replace_manifest(&manifest)? == Stored::AsNewVersion;
        self.trusted = part_names(&manifest.files);
        self.repository.remove_parts(&Vec::from_iter(self.stored.difference(&self.trusted).cloned()))?;
        self.stored = self.trusted.clone();
        (self.created.events, self.created.bytes) = (size, manifest.files.iter().map(|file| file.bytes).sum());
        self.files = manifest.files.into_iter().map(|file| (file.path.clone(), file)).collect();
        Ok(())
    }

    /// A stamp never changes, holds no content and cannot be had again, so a whole copy stays, whatever has become of
    /// the archive's. A damaged stamp is left out, since it is no reason to have no backup.
    fn copy_stamps(&mut self, size: u64) -> Result<Vec<BackedUpFile>> {
        let (options, mut files) = (self.archive.options(), Vec::new());
        let stamps = LogFiles::new(options.disk.clone(), &options.layout.log()).stamps();
        let copied = self.files.keys().filter_map(|path| Stamps::size_in(path.rsplit('/').next()?));
        self.created.stamps_left_out = 0;
        for &stamped in BTreeSet::from_iter(copied.chain(stamps.sizes()?)).range(..=size) {
            let paths = stamps.paths(stamped);
            if let [Some(checkpoint), Some(reply)] =
                paths.each_ref().map(|it| self.files.get(&self.name_of(it)).cloned())
                && self.is_whole(&checkpoint)?
                && self.is_whole(&reply)?
            {
                files.extend([checkpoint, reply]);
                continue;
            }
            match stamps.open(stamped, &Roots::default()) {
                Ok(_) => {
                    for path in paths {
                        files.push(self.copy(&PinnedFile { path, bytes: None, positions: 0..0 }, &mut Vec::new())?);
                    }
                }
                Err(StorageError::Damaged(_)) => self.created.stamps_left_out += 1,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(files)
    }

    fn name_of(&self, path: &Path) -> String {
        let within = path.strip_prefix(self.archive.options().layout.root()).expect("it is in the data folder");
        within.to_string_lossy().into_owned()
    }

    fn is_whole(&mut self, file: &BackedUpFile) -> Result<bool> {
        parts_of(file).iter().try_fold(true, |all, part| Ok(all && self.is_sound(part)?))
    }

    /// Adds the file's events to `changed` unless the place had it as it is.
    fn copy(&mut self, pinned: &PinnedFile, changed: &mut Vec<Range<Position>>) -> Result<BackedUpFile> {
        let options = self.archive.options();
        let fault = |problem| Fault::at(pinned.positions.start, problem).in_file(&pinned.path);
        let file = self.undisturbed(|| {
            Ok(options.disk.open(&pinned.path, Access::Read)?.ok_or_else(|| fault("its file is missing"))?)
        })?;
        let (path, bytes) = (self.name_of(&pinned.path), pinned.bytes.map_or_else(|| file.size(), Ok)?);
        // A purge always shortens a payload file, and gives a page another name.
        if let Some(known) = self.files.get(&path).filter(|known| known.is_closed && known.bytes == bytes).cloned()
            && self.is_whole(&known)?
        {
            return Ok(known);
        }
        changed.push(pinned.positions.clone());
        let mut parts = Vec::new();
        for offset in (0..bytes).step_by(PART_BYTES as usize) {
            let length = PART_BYTES.min(bytes - offset) as usize;
            let part = self.undisturbed(|| Ok(file.read_at(offset, length)?))?;
            if part.len() < length {
                return Err(fault("its file is cut short").into());
            }
            let name = self.repository.key.name_of(&part);
            if !self.is_sound(&name)? {
                self.repository.put_part(&name, &part)?;
                self.created.bytes_sent += length as u64;
                self.created.parts_repaired += u64::from(self.promised.contains(&hex(&name)));
                self.stored.insert(hex(&name));
                self.trusted.insert(hex(&name));
            }
            parts.extend(name);
        }
        Ok(BackedUpFile { path, bytes, is_closed: pinned.bytes.is_none(), parts })
    }

    /// What an interrupted backup left is used too, once it has been read.
    fn is_sound(&mut self, part: &[u8; 16]) -> Result<bool> {
        let name = hex(part);
        if !self.trusted.contains(&name) && self.stored.contains(&name) && self.repository.part(part)?.is_some() {
            self.trusted.insert(name.clone());
        }
        Ok(self.trusted.contains(&name))
    }
}
