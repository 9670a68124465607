//! How is an archive brought back?
//!
//! A mark in the data folder keeps it from being opened until it is whole, verified and rid of what was purged
//! later. An interrupted recovery is simply run again.

use std::path::{Component, Path, PathBuf};

use annals_archive::{Act, Archive, Bookmark, Layout, Options, verify::verify};
use annals_disk::{Disk, DiskError};
use annals_log::{LogFiles, Trust, stamp::Stamps};
use annals_proto::{BackedUpFile, BackupManifest, Micros};
use annals_vault::{hex, install_keys, random};
use serde::{Deserialize, Serialize};

use crate::{
    CarriedOver, CutAgain, Error, Place, RecoveryKey, Result,
    lost::Lost,
    repository::{Repository, parts_of},
    tail,
};

/// Holds the name of the folder to which a surviving log was moved, if any was.
const MARK: &str = "recovering";
const SETTINGS: &str = "annals.recovered.toml";

pub struct Recovery<'a> {
    /// For the archive that is to be.
    pub options: &'a Options,
    pub act: &'a Act,
    pub place: &'a dyn Place,
    pub key: &'a RecoveryKey,
    /// Later copies of log/. One that survives in the data folder is found unasked.
    pub logs: &'a [PathBuf],
    /// The operator's word that the archive never went beyond the longest of those, and never will.
    pub has_newest_log: bool,
    pub cut_again: CutAgain<'a>,
    pub progress: &'a dyn Fn(u64, u64),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recovered {
    pub events: u64,
    /// Microseconds since 1970.
    pub made_at: Micros,
    /// The number of events in the longest log that was found, the backup's included.
    pub newest_log: u64,
    pub origin: String,
    pub is_new_origin: bool,
    pub retention_paused: bool,
    /// Until each is placed again or waived, nothing can be purged.
    pub guards_lost: u64,
    pub carried_over: CarriedOver,
    /// Where the log that survived in the data folder is now.
    pub earlier_log: Option<PathBuf>,
    /// Where the backup's settings were put, for review.
    pub settings: Option<PathBuf>,
    pub warnings: Vec<String>,
}

/// Such a folder must not be served: it may hold what was purged.
pub fn is_unfinished(disk: &dyn Disk, layout: &Layout) -> std::result::Result<bool, DiskError> {
    Ok(disk.read(&layout.root().join(MARK))?.is_some())
}

impl Recovery<'_> {
    /// The caller holds the data folder's lock.
    pub fn run(&self) -> Result<Recovered> {
        let (disk, root) = (&self.options.disk, self.options.layout.root());
        let repository = Repository::for_reading(self.place, self.key)?;
        let manifest = repository.manifest()?.ok_or_else(|| repository.damaged("neither manifest opens"))?;
        let surviving = self.surviving_log()?;
        let (lost, mut warnings) = self.longest_log(surviving.iter().chain(self.logs), &manifest)?;
        let earlier_log = surviving.map(|log| self.set_aside(&log)).transpose()?;
        let name = earlier_log.as_deref().and_then(Path::file_name).unwrap_or_default();
        disk.create_folder(root)?;
        disk.replace(&root.join(MARK), name.as_encoded_bytes())?;
        let done = self.clear().and_then(|()| self.fill(&repository, &manifest));
        let done = done.and_then(|()| self.tail(&manifest, &mut warnings)).and_then(|tail| {
            self.continue_after(&repository, &manifest, if tail.size > lost.size { &tail } else { &lost })
        });
        let done = done.and_then(|done| self.fetch_stamps(&repository, &manifest, &mut warnings).map(|()| done));
        // What was fetched may hold what was purged.
        let mut recovered = done.inspect_err(|_| drop(self.clear()))?;
        if !manifest.settings.is_empty() {
            disk.replace(&root.join(SETTINGS), &manifest.settings)?;
            recovered.settings = Some(root.join(SETTINGS));
        }
        disk.remove(&root.join(MARK))?;
        disk.sync_folder(root)?;
        warnings.append(&mut recovered.warnings);
        Ok(Recovered { earlier_log, warnings, ..recovered })
    }

    /// Refuses a folder in which anything could be lost.
    fn surviving_log(&self) -> Result<Option<PathBuf>> {
        let (disk, layout) = (&self.options.disk, &self.options.layout);
        if let Some(name) = disk.read(&layout.root().join(MARK))? {
            return Ok((!name.is_empty()).then(|| layout.root().join(&*String::from_utf8_lossy(&name))));
        }
        let has_log = LogFiles::new(disk.clone(), &layout.log()).exists()?;
        let is_ours = has_log || disk.read(&layout.settings())?.is_some();
        let disposable = [layout.log(), layout.views(), layout.wiki(), layout.state()].into_iter().filter(|_| !is_ours);
        for folder in [layout.keys(), layout.payloads()].into_iter().chain(disposable) {
            if !disk.list(&folder)?.is_empty() {
                let root = layout.root().display();
                let later = if has_log { format!(", and add `--log {root}`") } else { String::new() };
                let help = format!("recover into a new folder with --data{later}");
                return Err(Error::invalid(format!("{} is not empty", folder.display()), help));
            }
        }
        Ok(has_log.then(|| layout.log()))
    }

    fn longest_log<'a>(
        &self,
        logs: impl Iterator<Item = &'a PathBuf>,
        manifest: &BackupManifest,
    ) -> Result<(Lost, Vec<String>)> {
        let (mut longest, mut warnings) = (Lost::default(), Vec::new());
        for log in logs {
            let lost = Lost::read(&self.options.disk, log, manifest)?;
            let log = log.display();
            warnings.extend(lost.fault.iter().map(|it| format!("the log in {log} was used only up to a fault: {it}")));
            warnings.extend((lost.size < manifest.size).then(|| format!("the log in {log} is older than the backup")));
            if lost.size > longest.size {
                longest = lost;
            }
        }
        if self.has_newest_log && (longest.size < manifest.size || !warnings.is_empty()) {
            let why = warnings.first().map_or("no log was given or found", String::as_str);
            return Err(Error::invalid(format!("--newest cannot be right: {why}"), "give --log DIR, or leave it out"));
        }
        Ok((longest, warnings))
    }

    /// What purges have told the backup since it was refreshed.
    fn tail(&self, manifest: &BackupManifest, warnings: &mut Vec<String>) -> Result<Lost> {
        let (disk, folder) = (&self.options.disk, self.options.layout.state().join("tail"));
        if !tail::fetch(self.place, disk, &self.options.layout.log(), &folder)? {
            return Ok(Lost::default());
        }
        let tail = Lost::read(disk, &folder, manifest);
        disk.remove_all(&folder)?;
        if tail.as_ref().map_or(true, |tail| tail.fault.is_some()) {
            warnings
                .push("the later log that was sent to the backup is damaged, so later purges may be missing".into());
        }
        Ok(tail.unwrap_or_default())
    }

    /// It is the only evidence of what came after the backup.
    fn set_aside(&self, log: &Path) -> Result<PathBuf> {
        let (disk, layout) = (&self.options.disk, &self.options.layout);
        if log != layout.log() {
            return Ok(log.into());
        }
        let aside = layout.root().join(format!("log-before-recovery-{}", hex(&random::<2>())));
        disk.create_folder(&aside)?;
        for name in disk.list(log)?.iter().filter(|name| name.ends_with(".log") || name.starts_with("checkpoint")) {
            disk.link(&log.join(name), &aside.join(name))?;
        }
        let (stamps, stamps_aside) = (log.join(Stamps::FOLDER), aside.join(Stamps::FOLDER));
        let names = disk.list(&stamps)?;
        if !names.is_empty() {
            disk.create_folder(&stamps_aside)?;
            names.iter().try_for_each(|name| disk.link(&stamps.join(name), &stamps_aside.join(name)))?;
            disk.sync_folder(&stamps_aside)?;
        }
        disk.sync_folder(&aside)?;
        Ok(aside)
    }

    /// Cursors go too: they are ahead of the backup, and would skip what was lost.
    fn clear(&self) -> Result<()> {
        let Options { disk, layout, views_disk, views_folder, .. } = self.options;
        for folder in [layout.keys(), layout.payloads(), layout.log(), layout.wiki(), layout.state()] {
            // One by one, since the folder may be a mount point.
            let names = disk.list(&folder)?;
            names.iter().try_for_each(|name| disk.remove_all(&folder.join(name)))?;
            if !names.is_empty() {
                disk.sync_folder(&folder)?;
            }
        }
        Ok(views_disk.list(views_folder)?.iter().try_for_each(|it| views_disk.remove_all(&views_folder.join(it)))?)
    }

    fn fill(&self, repository: &Repository<'_>, manifest: &BackupManifest) -> Result<()> {
        let Options { disk, layout, master_key, .. } = self.options;
        let files = Vec::from_iter(manifest.files.iter().filter(|file| !self.is_of_stamp(file)));
        self.fetch(repository, &files, self.progress)?;
        let keys = manifest.keys.as_ref().ok_or_else(|| repository.damaged("it has no keys"))?;
        Ok(install_keys(&**disk, &layout.keys(), &master_key.load(&**disk, true)?, keys)?)
    }

    fn is_of_stamp(&self, file: &BackedUpFile) -> bool {
        let layout = &self.options.layout;
        layout.root().join(&file.path).starts_with(layout.log().join(Stamps::FOLDER))
    }

    /// They come after the archive is verified, so that one which is lost or does not fit does not keep it from coming back.
    fn fetch_stamps(
        &self,
        repository: &Repository<'_>,
        manifest: &BackupManifest,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        let (disk, folder) = (&self.options.disk, self.options.layout.log().join(Stamps::FOLDER));
        let files = Vec::from_iter(manifest.files.iter().filter(|file| self.is_of_stamp(file)));
        for stamp in files.chunk_by(|one, next| Path::new(&one.path).file_stem() == Path::new(&next.path).file_stem()) {
            match self.fetch(repository, stamp, &|_, _| {}) {
                Err(error @ Error::Damaged { .. }) => {
                    warnings.push(format!("a time stamp is lost: {error}"));
                    let mut names = stamp.iter().filter_map(|file| Path::new(&file.path).file_name());
                    names.try_for_each(|name| disk.remove(&folder.join(name)))?;
                    disk.sync_folder(&folder)?;
                }
                other => other?,
            }
        }
        Ok(())
    }

    fn fetch(&self, repository: &Repository<'_>, files: &[&BackedUpFile], progress: &dyn Fn(u64, u64)) -> Result<()> {
        let Options { disk, layout, .. } = self.options;
        let (mut folders, mut done) = (std::collections::BTreeSet::new(), 0);
        let total = files.iter().fold(0_u64, |sum, file| sum.saturating_add(file.bytes));
        for stored in files {
            let path = layout.root().join(&stored.path);
            let is_plain = Path::new(&stored.path).components().all(|part| matches!(part, Component::Normal(_)));
            let is_ours = |folder: &&Path| {
                [layout.log(), layout.payloads(), layout.keys()].iter().any(|it| folder.starts_with(it))
            };
            let folder = path.parent().filter(|_| is_plain).filter(is_ours);
            let folder = folder.ok_or_else(|| repository.damaged("it names a file outside the archive"))?;
            if folders.insert(folder.to_owned()) {
                disk.create_folder(folder)?;
            }
            let (file, mut offset) = (disk.create(&path)?, 0);
            for name in parts_of(stored) {
                let lost =
                    || repository.damaged(format!("parts/{}, of {}, is missing or altered", hex(name), stored.path));
                let part = repository.part(name)?.ok_or_else(lost)?;
                file.write_at(offset, &part)?;
                (offset, done) = (offset + part.len() as u64, done + part.len() as u64);
                progress(done, total);
            }
            file.sync()?;
        }
        Ok(folders.iter().try_for_each(|folder| disk.sync_folder(folder))?)
    }

    fn continue_after(&self, repository: &Repository<'_>, manifest: &BackupManifest, lost: &Lost) -> Result<Recovered> {
        if let Some(fault) = verify(self.options, &Trust::default(), None, self.progress)?.faults.first() {
            return Err(repository.damaged(fault.to_string()));
        }
        // With no other view, nothing readable is written before the purges are done.
        // A migration waits for the new origin, or it would be a second history under the old one.
        let archive = Archive::open(Options { views: Vec::new(), migrates_on_open: false, ..self.options.clone() })?;
        let (events, last_header) = (manifest.size, manifest.last_header[..].try_into().unwrap_or_default());
        if !archive.is_in_history(Bookmark { position: events, last_header })? {
            return Err(repository.damaged("its log is not the one that its manifest names"));
        }
        let (newest_log, may_lack) = (lost.size.max(events), !self.has_newest_log || lost.size > events);
        if may_lack {
            archive.continue_under_new_origin(self.act)?;
        }
        let place = self.place.name().into();
        let detail = annals_proto::Recovered {
            place,
            events,
            newest_log,
            pauses_retention: may_lack,
            lost_guards: lost.guards(),
        };
        let entry = archive.write(|writer| writer.record_recovery(self.act, detail))?;
        let carried_over = lost.carry_over(&archive, self.act, entry, events, self.cut_again)?;
        archive.save()?;
        Ok(Recovered {
            warnings: self.gaps(newest_log - events, &carried_over),
            origin: archive.verifier_key().name().into(),
            made_at: manifest.made_at,
            is_new_origin: may_lack,
            retention_paused: may_lack,
            guards_lost: lost.guards().len() as u64,
            earlier_log: None,
            settings: None,
            events,
            newest_log,
            carried_over,
        })
    }

    fn gaps(&self, events_lost: u64, carried: &CarriedOver) -> Vec<String> {
        let mut gaps = Vec::new();
        if !self.has_newest_log {
            gaps.push("nothing shows that this is the newest log, so later purges and holds may be missing".into());
        }
        if events_lost > 0 {
            gaps.push(format!("events after the backup are lost ({events_lost}); import their messages again"));
        }
        if carried.messages_unknown > 0 {
            let count = carried.messages_unknown;
            gaps.push(format!("messages that came after the backup and were purged ({count}) would be imported again"));
        }
        if carried.messages_redacted > 0 {
            let count = carried.messages_redacted;
            gaps.push(format!(
                "messages redacted after the backup ({count}) were purged whole: their new text is lost"
            ));
        }
        gaps.extend(carried.not_carried.iter().map(|it| {
            format!("later {} entries ({}) could not be carried over; enter them again", it.action, it.positions.len())
        }));
        gaps
    }
}
