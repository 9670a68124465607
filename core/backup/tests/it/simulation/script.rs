//! What is done to the archive, and what it has promised by each moment.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_archive::{
    Archive, Layout, Options,
    storage::FileSizes,
    testing::{START, act, edited, id_of, import, query, record},
};
use annals_backup::{Folder, Reading, Recovered, Recovery, RecoveryKey, Result};
use annals_disk::{ManualClock, SimulatedDisk};
use annals_proto::{Attachment, Cause, MessageId, attachment::Body};
use parking_lot::Mutex;

use super::view::{self, Texts, TextsKind, Twinned};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    #[default]
    Open,
    Import,
    Compile,
    Forget,
    Hold,
    Purge,
    Replay,
    /// Not tried again after a mishap.
    ReplayOnce,
    Save,
    Backup,
    Recover,
    RotateKey,
    RotateMaster,
}

/// Messages are known by a number, which their text holds.
#[derive(Clone, Debug, Default)]
pub struct Promises {
    pub step: Step,
    pub archive_exists: bool,
    /// Acknowledged, and no purge of them has begun.
    pub kept: BTreeSet<u32>,
    /// Of `kept`: a forget has begun, and has been acknowledged.
    pub maybe_hidden: BTreeSet<u32>,
    pub hidden: BTreeSet<u32>,
    pub purged: BTreeSet<u32>,
    pub holds: usize,
    /// What was kept and purged when the last backup that was acknowledged began.
    pub backed_up: Option<(BTreeSet<u32>, BTreeSet<u32>)>,
}

pub fn word(number: u32) -> String {
    format!("word{number};")
}

/// One machine. Its views' real files are in `folder`.
#[derive(Clone)]
pub struct Machine {
    pub disk: SimulatedDisk,
    pub folder: PathBuf,
    pub notices: Arc<Mutex<Vec<String>>>,
}

impl Machine {
    /// Files and pages are so small that most steps begin a new one.
    pub fn options(&self, name: &str) -> Options {
        let notices = self.notices.clone();
        Options {
            disk: Arc::new(self.disk.clone()),
            views_disk: Arc::new(Twinned(self.disk.clone())),
            views_folder: self.folder.join(name),
            views: vec![Arc::new(TextsKind)],
            clock: Arc::new(ManualClock::at(START)),
            file_sizes: FileSizes { log: 2500, payloads: 900, keys_per_page: 16 },
            on_notice: Arc::new(move |text| notices.lock().push(text.into())),
            ..Options::new(Layout::new(Path::new("/").join(name)))
        }
    }

    pub fn place(&self) -> Folder {
        Folder::new(Arc::new(self.disk.clone()), Path::new("/backup"))
    }

    pub fn recover(&self, name: &str, logs: &[PathBuf]) -> Result<Recovered> {
        let (options, act, place, key) = (&self.options(name), &act(), &self.place(), &recovery_key());
        Recovery {
            options,
            act,
            place,
            key,
            logs,
            has_newest_log: false,
            cut_again: &|_, _, _| Ok(()),
            progress: &|_, _| {},
        }
        .run()
    }
}

fn recovery_key() -> RecoveryKey {
    RecoveryKey::new(&[7; 32])
}

pub struct Actor {
    pub machine: Machine,
    pub archive: Option<Archive>,
    pub promises: Arc<Mutex<Promises>>,
    ids: BTreeMap<u32, MessageId>,
    held: BTreeSet<u32>,
    /// What the present step is about. It stays the same when the step is tried again.
    chosen: Vec<u32>,
}

impl Actor {
    pub fn new(machine: Machine) -> Self {
        let (promises, ids, held, chosen) = Default::default();
        Self { machine, archive: None, promises, ids, held, chosen }
    }

    pub fn choose(&mut self, step: Step, random: &mut fastrand::Rng) {
        let (mut promises, next) = (self.promises.lock(), self.ids.len() as u32);
        let free = promises.kept.difference(&self.held).copied();
        self.chosen = match step {
            Step::Import => (next..next + random.u32(3..6)).collect(),
            // The newest is among them, so that open files are rewritten as well as closed ones.
            Step::Purge => Vec::from_iter(free.clone().next().into_iter().chain(free.last())),
            Step::Forget | Step::Hold => random.choose_multiple(free, 1),
            _ => Vec::new(),
        };
        promises.step = step;
        match step {
            Step::Purge => promises.kept.retain(|number| !self.chosen.contains(number)),
            Step::Forget => promises.maybe_hidden.extend(&self.chosen),
            Step::Hold => self.held.extend(&self.chosen),
            _ => {}
        }
    }

    /// Opens the archive first if it is closed. A promise is made only after `Ok`.
    pub fn take(&mut self, step: Step) -> Result<()> {
        if step == Step::Open || self.archive.is_none() {
            self.archive = None;
            self.archive = Some(Archive::open(self.machine.options("archive"))?);
            self.promises.lock().archive_exists = true;
        }
        let archive = self.archive.as_ref().unwrap();
        // Opens a view that a mishap has closed, which its worker would do beside the step.
        archive.settle_views()?;
        let ids: Vec<_> = self.chosen.iter().filter_map(|number| self.ids.get(number).copied()).collect();
        match step {
            Step::Open => {}
            Step::Import => {
                add(archive, &self.chosen)?;
                self.ids.extend(self.chosen.iter().map(|&number| (number, id_of(archive, &number.to_string()))));
                self.promises.lock().kept.extend(&self.chosen);
            }
            Step::Compile => archive.view(view::NAME, |_: &mut Texts, _| Ok(()))?,
            Step::Forget => {
                archive.write(|writer| writer.forget(&act(), &ids, Cause::Manual))?;
                self.promises.lock().hidden.extend(&self.chosen);
            }
            Step::Hold if ids.is_empty() => {}
            Step::Hold => {
                let (name, selector) = (ids[0].to_string(), query(&format!("id:{}", ids[0])));
                archive.write(|writer| match writer.reader()?.holds()?.iter().any(|hold| hold.name == name) {
                    true => Ok(()),
                    false => writer.add_hold(&act(), &name, &selector).map(drop),
                })?;
                self.promises.lock().holds += 1;
            }
            Step::Purge => {
                assert_eq!(archive.purge(&act(), &ids, Cause::Manual)?.refusals, []);
                archive.finish_purges()?;
                self.promises.lock().purged.extend(&self.chosen);
            }
            Step::Replay | Step::ReplayOnce => {
                let views = archive.replay(true, &|_, _| {})?.views;
                // A mishap may keep a live view from being read. The replay says so, and replaces it.
                assert!(views.iter().all(|view| view.equal != Some(false) || view.problem.is_some()), "{views:?}");
            }
            Step::Save => archive.save()?,
            Step::Backup => {
                let (place, before) = (self.machine.place(), self.promises.lock().clone());
                annals_backup::create(archive, &act(), &place, &recovery_key(), Reading::WhatIsNew, &|_, _| {})?;
                self.promises.lock().backed_up = Some((before.kept, before.purged));
            }
            Step::Recover => super::check::finish_recovery(&self.machine)?,
            Step::RotateKey => drop(archive.rotate_key(&act())?),
            Step::RotateMaster => assert!(archive.rotate_master_key(&act(), None)?),
        }
        Ok(())
    }
}

/// The first has an attachment and a second version.
fn add(archive: &Archive, numbers: &[u32]) -> Result<()> {
    let message = |&number: &u32| record(&number.to_string(), "ops", "ada", number.into(), &word(number));
    let mut records: Vec<_> = numbers.iter().map(message).collect();
    records.push(edited(&records[0], 9999, &word(numbers[0]).repeat(2)));
    let (blob, size) = archive.staging().stage(&mut word(numbers[0]).as_bytes(), START)?.unwrap();
    let staged = blob.staged.clone();
    records[0].versions[0].attachments.push(Attachment { size, body: Some(Body::Blob(blob)), ..Attachment::default() });
    import(archive, records)?;
    Ok(archive.staging().discard(&staged)?)
}
