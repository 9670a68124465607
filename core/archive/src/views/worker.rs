//! Who works on a view, when nobody is reading it? A thread of its own, so that a view which is slow, stalled or broken
//! holds up no other, and no write.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    thread::JoinHandle,
    time::{Duration, Instant},
};

use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};

use super::{
    Changes, Slot,
    slot::{GLANCE, Held},
};
use crate::{Error, Result, archive::Core};

/// A view that is further behind reads what it has missed from the store.
const QUEUED_MAX: usize = 8;
/// How long an import or a search waits for what is queued.
const PATIENCE: Duration = Duration::from_secs(2);

type Task = Box<dyn FnOnce(&Slot, &Core) + Send>;

pub(crate) struct Worker {
    core: Arc<Core>,
    place: usize,
    queue: Sender<Task>,
    thread: JoinHandle<()>,
    /// Is disconnected when the thread ends.
    running: Receiver<()>,
    is_woken: Arc<AtomicBool>,
}

/// What a worker has been asked to do.
pub(crate) struct Pending<'a, T> {
    slot: &'a Slot,
    outcome: Receiver<Result<T>>,
}

impl<T> Pending<'_, T> {
    /// For as long as the view gets anywhere.
    pub fn wait(self) -> Result<T> {
        loop {
            if let Some(outcome) = self.wait_for(GLANCE) {
                return outcome;
            }
        }
    }

    pub fn wait_for(&self, patience: Duration) -> Option<Result<T>> {
        match self.outcome.recv_timeout(patience) {
            Ok(outcome) => Some(outcome),
            Err(RecvTimeoutError::Timeout) => self.slot.check_moving().err().map(Err),
            Err(RecvTimeoutError::Disconnected) => {
                Some(Err(Error::in_view(self.slot.kind.name())("its worker crashed")))
            }
        }
    }
}

impl Worker {
    /// For the view at this place in the core's.
    pub fn start(core: Arc<Core>, place: usize) -> Self {
        let ((queue, tasks), (ending, running)) =
            (crossbeam_channel::unbounded::<Task>(), crossbeam_channel::bounded(0));
        let theirs = core.clone();
        let thread = std::thread::spawn(move || {
            let _ending = ending;
            tasks.into_iter().for_each(|task| task(&theirs.slots[place], &theirs));
        });
        Self { core, place, queue, thread, running, is_woken: Arc::default() }
    }

    pub fn slot(&self) -> &Slot {
        &self.core.slots[self.place]
    }

    /// Hands a commit's changes to a view that follows closely and has room for them. It never waits.
    pub fn offer(&self, changes: &Arc<Changes>) {
        // One that has failed is left for its next reader or save, or each commit would have it try again.
        if self.slot().kind.follows_closely() && self.queue.len() < QUEUED_MAX && !self.slot().has_failed() {
            let changes = changes.clone();
            self.send(move |slot, core| {
                drop(slot.hold(core).and_then(|mut held| held.with(|view| view.follow(core, &changes))))
            });
        }
    }

    /// Has the view drop what has been forgotten. It never waits.
    pub fn wake(&self) {
        if !self.slot().kind.follows_closely() && !self.is_woken.swap(true, SeqCst) {
            let is_woken = self.is_woken.clone();
            self.send(move |slot, core| {
                is_woken.store(false, SeqCst);
                let _ = slot.hold(core).and_then(|mut held| held.settle());
            });
        }
    }

    /// After all that is queued. A view that has stalled is not asked, so that nothing piles up behind it.
    pub fn ask<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Held<'_>) -> Result<T> + Send + 'static,
    ) -> Pending<'_, T> {
        let (answer, outcome) = crossbeam_channel::bounded(1);
        match self.slot().check_moving() {
            Ok(()) => {
                self.send(move |slot, core| drop(answer.send(slot.hold(core).and_then(|mut held| work(&mut held)))))
            }
            Err(stalled) => drop(answer.send(Err(stalled))),
        }
        Pending { slot: self.slot(), outcome }
    }

    /// Waits a while for the queue to have room for another commit.
    pub fn let_make_room(&self) {
        self.wait_until(|queued| queued + 1 < QUEUED_MAX);
    }

    /// Waits a while for what was offered to be taken, which is cheaper than reading it again.
    pub fn let_drain(&self) {
        self.wait_until(|queued| queued == 0);
    }

    /// One that has stalled is left behind.
    pub fn stop(self) {
        let Self { core, place, queue, thread, running, .. } = self;
        drop(queue);
        while running.recv_timeout(GLANCE) != Err(RecvTimeoutError::Disconnected) {
            if core.slots[place].check_moving().is_err() {
                return;
            }
        }
        let _ = thread.join();
    }

    fn wait_until(&self, is_enough: impl Fn(usize) -> bool) {
        let (began, slot) = (Instant::now(), self.slot());
        let is_worth_it = || began.elapsed() < PATIENCE && slot.folders.heartbeat.silence() < PATIENCE;
        while slot.kind.follows_closely() && !is_enough(self.queue.len()) && is_worth_it() {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn send(&self, task: impl FnOnce(&Slot, &Core) + Send + 'static) {
        let _ = self.queue.send(Box::new(task));
    }
}
