//! Who has a view now, and how is it doing?
//!
//! One thread at a time has it: its worker, or a reader that brings it up to date. Others wait for as long as that
//! thread gets anywhere, and no longer. A view that fails is closed, and opened again by whoever next wants it.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::{Mutex, MutexGuard};

use super::{Placement, Projector, Purged, ViewFolders, ViewKind, ViewState, ViewStatus, follow::OpenView};
use crate::{Error, Options, Reader, Result, archive::Core};

/// How often whoever waits for a view looks whether it has stalled.
pub(super) const GLANCE: Duration = Duration::from_millis(50);

pub(crate) struct Slot {
    pub kind: Arc<dyn ViewKind>,
    pub folders: ViewFolders,
    stalls_after: Duration,
    /// Opened on first use.
    open: Mutex<Option<OpenView>>,
    /// How far it had got when it was last let go.
    position: AtomicU64,
    /// Why it last failed, unless it has been brought up to date since.
    problem: Mutex<Option<String>>,
}

/// The view, for as long as this is kept.
pub(crate) struct Held<'a> {
    slot: &'a Slot,
    core: &'a Core,
    open: MutexGuard<'a, Option<OpenView>>,
}

/// Tantivy trusts its files, and may panic if one cannot be read.
pub(super) fn contained<T>(view: &'static str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(Error::in_view(view)("it crashed")))
}

impl Slot {
    pub fn new(options: &Options, kind: Arc<dyn ViewKind>) -> Self {
        let (folders, (open, position, problem)) =
            (ViewFolders::new(options, kind.name(), kind.version()), Default::default());
        Self { kind, folders, stalls_after: options.view_stalls_after, open, position, problem }
    }

    pub fn hold<'a>(&'a self, core: &'a Core) -> Result<Held<'a>> {
        let mut open = self.open.try_lock();
        loop {
            if let Some(open) = open {
                self.folders.heartbeat.beat();
                return Ok(Held { slot: self, core, open });
            }
            // It waits first, so that whoever has just taken the view has said so.
            open = self.open.try_lock_for(GLANCE);
            if open.is_none() {
                self.check_moving()?;
            }
        }
    }

    pub fn check_moving(&self) -> Result<()> {
        let silence = self.folders.heartbeat.silence();
        match self.open.is_locked() && silence > self.stalls_after {
            true => Err(Error::Stalled { view: self.kind.name(), seconds: silence.as_secs() }),
            false => Ok(()),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.problem.lock().is_some()
    }

    /// It never waits.
    pub fn status(&self) -> ViewStatus {
        let (state, problem) = match (self.check_moving(), self.problem.lock().clone()) {
            (Err(stalled), _) => (ViewState::Stalled, Some(stalled.to_string())),
            (_, Some(problem)) => (ViewState::Failed, Some(problem)),
            _ if self.open.is_locked() => (ViewState::Busy, None),
            _ => (ViewState::Ready, None),
        };
        let (name, version, position) = (self.kind.name().into(), self.kind.version(), self.position.load(Relaxed));
        ViewStatus { name, version, position, state, problem }
    }
}

impl Held<'_> {
    /// Removes its old versions and abandoned rebuilds.
    pub fn tidy(&self) -> Result<()> {
        self.slot.folders.tidy().inspect_err(|error| self.note(error))
    }

    /// Runs `work` on the view as it is. After an error, whatever it had not saved is dropped.
    pub fn with<T>(&mut self, work: impl FnOnce(&mut OpenView) -> Result<T>) -> Result<T> {
        let outcome = contained(self.slot.kind.name(), || {
            let mut view = self.open.take().map_or_else(|| self.open_or_discard(), Ok)?;
            self.slot.position.store(view.projector.saved().position, Relaxed);
            let result = work(&mut view)?;
            self.slot.position.store(view.applied, Relaxed);
            *self.open = Some(view);
            Ok(result)
        });
        outcome.inspect_err(|error| self.note(error))
    }

    /// Brings the view up to date and saves it.
    pub fn save(&mut self) -> Result<()> {
        self.catch_up(self.core.reader()?, |projector, reader| projector.save(reader)).map(drop)
    }

    pub fn save_if_used(&mut self) -> Result<()> {
        if self.open.is_some() || self.slot.has_failed() { self.save() } else { Ok(()) }
    }

    /// Brings the view to the reader's position, which is not behind it, and then calls `finish`.
    pub fn catch_up(
        &mut self,
        reader: Reader,
        finish: impl Fn(&mut dyn Projector, &Reader) -> Result<()>,
    ) -> Result<Reader> {
        self.mending(|view| view.catch_up(&reader).and_then(|()| finish(&mut *view.projector, &reader)))?;
        *self.slot.problem.lock() = None;
        Ok(reader)
    }

    /// As `with`. If the view turns out to be damaged, `work` is given a new one.
    pub fn mending<T>(&mut self, work: impl Fn(&mut OpenView) -> Result<T>) -> Result<T> {
        let was_open = self.open.is_some();
        let mut outcome = self.with(&work);
        // What it was fed earlier may have failed unseen, as on a disk that was full then.
        if was_open && matches!(outcome, Err(Error::View { .. })) {
            outcome = self.with(&work);
        }
        match outcome {
            Err(error @ Error::View { .. }) if !error.is_view_out_of_room() => {
                self.discard(&error.to_string())?;
                self.with(&work)
            }
            other => other,
        }
    }

    /// Brings it up to date if it may show what has been forgotten, anywhere.
    pub fn settle(&mut self) -> Result<()> {
        let reader = self.core.reader()?;
        if self.with(|view| view.projector.is_settled(&reader))? { Ok(()) } else { self.save() }
    }

    pub fn is_dormant(&mut self) -> Result<bool> {
        self.with(|view| view.projector.is_dormant())
    }

    /// Says whether there was anything to scrub.
    pub fn scrub(&mut self, purged: &Purged) -> Result<bool> {
        self.tidy().and_then(|()| self.slot.folders.sync())?;
        if self.is_dormant()? {
            return Ok(false);
        }
        let finish = |projector: &mut dyn Projector, reader: &Reader| {
            projector.save(reader).and_then(|()| projector.scrub(purged))
        };
        self.catch_up(self.core.reader()?, finish).map(|_| true)
    }

    /// Puts an empty view in its place, which catches up when it is next wanted.
    pub fn discard(&mut self, why: &str) -> Result<()> {
        *self.open = None;
        *self.open = Some(self.replacement(why).inspect_err(|error| self.note(error))?);
        *self.slot.problem.lock() = None;
        Ok(())
    }

    /// For a replay, which is about to point to another folder.
    pub fn close(&mut self) {
        *self.open = None;
        *self.slot.problem.lock() = None;
    }

    fn note(&self, error: &Error) {
        if matches!(error, Error::Invalid { .. }) {
            return;
        }
        let is_news = self.slot.problem.lock().replace(error.to_string()).is_none();
        // Damage is told of as it is mended.
        if is_news && (!error.is_in_view() || error.is_view_out_of_room()) {
            self.core.notice(&format!("the {} view cannot be kept up to date: {error}", self.slot.kind.name()));
        }
    }

    fn open_or_discard(&self) -> Result<OpenView> {
        match self.open_in(&self.slot.folders.live()?, Placement::Live) {
            Ok(view) if self.core.is_in_history(view.projector.saved())? => Ok(view),
            Ok(_) => self.replacement("it was made from another log"),
            Err(error) if error.is_view_out_of_room() => Err(error),
            Err(error) => self.replacement(&error.to_string()),
        }
    }

    fn replacement(&self, why: &str) -> Result<OpenView> {
        self.core.notice(&format!("rebuilding the {} view: {why}", self.slot.kind.name()));
        self.open_in(&self.slot.folders.start_afresh()?, Placement::Replacing)
    }

    fn open_in(&self, folder: &std::path::Path, placement: Placement) -> Result<OpenView> {
        let projector = self.slot.kind.open(self.slot.folders.files(folder, &self.core.table_key)?, placement)?;
        Ok(OpenView { applied: projector.saved().position, projector })
    }
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.slot.folders.heartbeat.beat();
    }
}
