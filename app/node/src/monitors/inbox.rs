//! How do the files in a watched folder become committed batches? A file is marked as read only once it is durable.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::Path,
};

use annals_import::{Rejection, Sink, Stopped};
use annals_monitor::inbox::{self, Dropped};
use annals_ops::{
    Actor, Context, Engine, Failure, Operation, Result,
    intake::take_in,
    operations::imports::{FinishImport, Ingest, StartImport},
};
use annals_proto::{Blob, Channel, Counts, Item, SourceId};

use super::{Checked, Monitor};
use crate::importing::{Files, Folders, Gauge, NAMESAKE_NOTICE, add_counts};

const CHECK_FILES_MAX: usize = 1000;
const LISTED_MAX: usize = 100;

fn list(engine: &Engine, monitor: &Monitor, folder: &Path) -> io::Result<Vec<Dropped>> {
    let root = engine.archive.options().layout.root().canonicalize()?;
    let folder = root.join(folder).canonicalize()?;
    if folder.starts_with(&root) {
        return Err(io::Error::other("it lies inside the data folder, where no purge would reach its files"));
    }
    inbox::list(&folder, monitor.bytes_max)
}

pub(super) fn check(
    engine: &Engine,
    monitor: &Monitor,
    folder: &Path,
    marks: &mut BTreeMap<String, bool>,
    checked: &mut Checked,
) -> Result<()> {
    let dropped = match list(engine, monitor, folder) {
        Ok(dropped) => dropped,
        Err(error) => {
            checked.error = Some(format!("the folder cannot be watched: {error}"));
            return Ok(());
        }
    };
    let (known, name, mut read) = (std::mem::take(marks), checked.name.clone(), 0);
    for Dropped { path, mark, is_settled, flaw } in dropped {
        if let Some(&was_read) = known.get(&mark) {
            marks.insert(mark, was_read);
            continue;
        } else if !is_settled || read == CHECK_FILES_MAX {
            checked.waiting += 1;
            continue;
        }
        let rejected_before = checked.counts.rejected;
        let mut intake = Intake {
            engine,
            checked,
            items: Vec::new(),
            files: Files::default(),
            file: String::new(),
            gauge: Gauge::default(),
            folders: Folders::default(),
            import: None,
            failure: None,
        };
        let flaw = flaw.map(|flaw| format!("{}: {flaw}", path.display()));
        let error = || inbox::read(&path, &name, monitor.visibility, &mut intake).err().map(|error| error.to_string());
        let error = flaw.or_else(error);
        intake.finish(error)?;
        marks.insert(mark, checked.counts.rejected == rejected_before);
        read += 1;
    }
    Ok(())
}

struct Intake<'a> {
    engine: &'a Engine,
    checked: &'a mut Checked,
    items: Vec<Item>,
    files: Files,
    file: String,
    gauge: Gauge,
    folders: Folders,
    /// A WhatsApp export is an import of its own, since its deletions show only beside what other imports gave.
    import: Option<(SourceId, Counts)>,
    /// The archive's, as opposed to the file's.
    failure: Option<Failure>,
}

impl Intake<'_> {
    fn perform<O: Operation>(&self, operation: O) -> Result<O::Output> {
        Context::new(self.engine, &Actor::owner("monitor")).perform(operation)
    }

    fn commit(&mut self) -> Result<()> {
        if !self.items.is_empty() {
            let reader = self.engine.archive.reader()?;
            self.folders.place(&mut self.items, |folders| {
                Ok(reader.place_folders(&folders, &reader.bookmark().position.to_string())?)
            })?;
            let (items, source) = (std::mem::take(&mut self.items), self.checked.name.clone());
            if self.import.is_none() && items.iter().any(|item| item.channel() == Channel::Whatsapp) {
                let start = StartImport { source: source.clone(), label: "a file in the inbox".into() };
                self.import = Some((self.perform(start)?, Counts::default()));
            }
            let ingested = match self.import {
                Some((import, _)) => self.perform(Ingest { import: Some(import), source, batch: items.into() })?,
                None => take_in(self.engine, &source, items)?,
            };
            self.import.iter_mut().for_each(|(_, counts)| add_counts(counts, ingested.counts));
            add_counts(&mut self.checked.counts, ingested.counts);
            let files = std::mem::take(&mut self.files);
            ingested.rejections.into_iter().for_each(|row| self.reject(files.rejection(row)));
        }
        Ok(())
    }

    fn finish(mut self, error: Option<String>) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        error.into_iter().for_each(|error| self.refuse(error));
        self.commit()?;
        if let Some((import, counts)) = self.import {
            self.perform(FinishImport { import, counts })?;
        }
        if self.folders.has_namesake {
            self.notice(NAMESAKE_NOTICE.into());
        }
        Ok(())
    }

    fn refuse(&mut self, why: String) {
        self.checked.counts.rejected += 1;
        if self.checked.rejections.len() < LISTED_MAX {
            self.checked.rejections.push(why);
        }
    }

    fn stop(&mut self, failure: Failure) -> Stopped {
        self.failure = Some(failure);
        Stopped
    }
}

impl Sink for Intake<'_> {
    fn begin(&mut self, file: &str) {
        file.clone_into(&mut self.file);
    }

    fn accept(&mut self, mut item: Item) -> std::result::Result<(), Stopped> {
        let is_full = self.gauge.fills(&mut item);
        self.files.note(self.items.len(), &self.file);
        self.items.push(item);
        if is_full { self.commit().map_err(|failure| self.stop(failure)) } else { Ok(()) }
    }

    fn stage(&mut self, bytes: &mut dyn Read) -> std::result::Result<io::Result<(Blob, u64)>, Stopped> {
        let archive = &self.engine.archive;
        archive.staging().stage(bytes, archive.now()).map_err(|error| self.stop(error.into()))
    }

    fn reject(&mut self, rejection: Rejection) {
        self.refuse(rejection.to_string());
    }

    fn notice(&mut self, text: String) {
        let notices = &mut self.checked.notices;
        if notices.len() < LISTED_MAX && !notices.contains(&text) {
            notices.push(text);
        }
    }

    fn progress(&mut self, _: u64, _: u64) {}
}
