//! How are views read, brought up to date and asked after?

use std::{any::Any, time::Duration};

use super::{Projector, ViewState, ViewStatus, Worker, slot::Held};
use crate::{Archive, Error, Reader, Result, store};

/// How long `views` waits for each to say how far it has got.
const ANSWER_PATIENCE: Duration = Duration::from_secs(1);

fn unknown(name: &'static str) -> Error {
    Error::in_view(name)("the archive was opened without it")
}

fn as_kind<'a, P: Projector>(projector: &'a mut dyn Projector, name: &'static str) -> Result<&'a mut P> {
    (projector as &mut dyn Any).downcast_mut().ok_or_else(|| unknown(name))
}

impl Archive {
    /// Runs `work` on the view of type `P` once it is up to date, with a reader at the same position.
    /// The view is locked meanwhile, so take a snapshot of it and return.
    pub fn view<P: Projector, T>(
        &self,
        name: &'static str,
        work: impl FnOnce(&mut P, Reader) -> Result<T>,
    ) -> Result<T> {
        self.check_current()?;
        let worker = self.worker(name)?;
        worker.let_drain();
        let mut held = worker.slot().hold(self.core())?;
        let reader = held.catch_up(self.core().reader()?, |projector, reader| projector.show(reader))?;
        held.with(|view| work(as_kind(&mut *view.projector, name)?, reader))
    }

    /// As `view`, but the view catches up only if it may show what has been forgotten, so the reader may be ahead of it.
    pub fn view_as_saved<P: Projector, T>(
        &self,
        name: &'static str,
        work: impl FnOnce(&mut P, Reader) -> Result<T>,
    ) -> Result<T> {
        let mut held = self.worker(name)?.slot().hold(self.core())?;
        let reader = self.reader()?;
        held.mending(|view| {
            if view.projector.saved().position < reader.totals().hidden_until.max(1) && !view.projector.is_dormant()? {
                view.catch_up(&reader)?;
                view.projector.show(&reader)?;
            }
            Ok(())
        })?;
        held.with(|view| work(as_kind(&mut *view.projector, name)?, reader))
    }

    /// Brings up to date any lagging view that may still show what has been forgotten. The views that follow
    /// closely need not be, since they catch up before every read.
    pub fn settle_views(&self) -> Result<()> {
        let lagging = self.workers().iter().filter(|worker| !worker.slot().kind.follows_closely());
        let asked = Vec::from_iter(lagging.map(|worker| (worker, worker.ask(|held| held.settle()))));
        let mut settled = Ok(());
        for (worker, asked) in asked {
            let outcome = asked.wait();
            // It does so when it moves again.
            if matches!(outcome, Err(Error::Stalled { .. })) {
                worker.wake();
            }
            settled = settled.and(outcome);
        }
        settled
    }

    /// For an import, between batches: a view that is handed each of them does less work than one that falls behind.
    pub fn let_views_keep_up(&self) {
        self.workers().iter().for_each(Worker::let_make_room);
    }

    /// How far each view has got and how it is doing, the store first.
    pub fn views(&self) -> Result<Vec<ViewStatus>> {
        let asked = self.workers().iter().map(|worker| worker.ask(|held| held.with(|_| Ok(()))));
        Vec::from_iter(asked).iter().for_each(|asked| drop(asked.wait_for(ANSWER_PATIENCE)));
        let (name, position) = (store::NAME.into(), self.reader()?.bookmark().position);
        let store = ViewStatus { name, version: store::VERSION, position, state: ViewState::Ready, problem: None };
        Ok([store].into_iter().chain(self.views_now()).collect())
    }

    /// As `views`, without the store, and as they were last seen. It never waits.
    pub fn views_now(&self) -> Vec<ViewStatus> {
        self.core().slots.iter().map(super::Slot::status).collect()
    }

    /// In words, what is known to be wrong with any view. It never waits.
    pub fn view_problems(&self) -> Option<String> {
        let problems = self.views_now().into_iter().filter_map(|status| status.describe_problem());
        Some(Vec::from_iter(problems).join("; ")).filter(|problems| !problems.is_empty())
    }

    /// Has every view's worker do this, side by side, and waits for them all.
    pub(crate) fn ask_views<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Held<'_>) -> Result<T> + Clone + Send + 'static,
    ) -> Result<Vec<T>> {
        let asked = Vec::from_iter(self.workers().iter().map(|worker| worker.ask(work.clone())));
        Vec::from_iter(asked.into_iter().map(|asked| asked.wait())).into_iter().collect()
    }

    fn worker(&self, name: &'static str) -> Result<&Worker> {
        self.workers().iter().find(|worker| worker.slot().kind.name() == name).ok_or_else(|| unknown(name))
    }
}
