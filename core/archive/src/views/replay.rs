//! Do the views follow from the log? Builds them all again beside the live ones, compares, and perhaps swaps.

use std::path::PathBuf;

use annals_proto::Position;
use annals_vault::hex;
use serde::{Deserialize, Serialize};

use super::{Digest, Placement, Projector, Slot};
use crate::{
    Archive, Reader, Result,
    archive::Core,
    parallel,
    store::{self, Store},
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Replayed {
    /// No live view differed from its replay.
    pub equal: bool,
    pub swapped: bool,
    pub position: Position,
    pub views: Vec<ViewComparison>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ViewComparison {
    pub name: String,
    pub version: u32,
    /// Of the replay.
    pub digest: String,
    /// `None` if there was no live view at the same position to compare.
    pub equal: Option<bool>,
    /// Why the live view could not be read.
    pub problem: Option<String>,
}

struct Rebuild<'a> {
    core: &'a Core,
    store: Store,
    store_folder: PathBuf,
    views: Vec<(&'a Slot, PathBuf, Box<dyn Projector>)>,
}

impl Archive {
    /// With `swap`, the rebuilt views replace the live ones. Writing goes on until the last step.
    pub fn replay(&self, swap: bool, progress: &dyn Fn(u64, u64)) -> Result<Replayed> {
        let core = self.core();
        let replayed = self.without_purges(|| {
            let _alone = core.replaying.lock();
            let replayed = self.rebuild(swap, progress);
            // Before a purge may run, since what is left aside would escape its scrub.
            core.tidy_views().and(replayed)
        })?;
        if swap {
            self.finish_purges()?;
        }
        Ok(replayed)
    }

    fn rebuild(&self, swap: bool, progress: &dyn Fn(u64, u64)) -> Result<Replayed> {
        let mut rebuild = Rebuild::begin(self.core(), swap)?;
        rebuild.catch_up(progress)?;
        // A live store that cannot catch up is what a replay is for.
        let _writer = self.lock_writer().unwrap_or_else(|_| self.stop_writer());
        let reader = rebuild.catch_up(progress)?;
        let views = rebuild.compare(&reader, swap)?;
        if swap {
            rebuild.swap()?;
        }
        Ok(Replayed {
            equal: views.iter().all(|view| view.equal != Some(false)),
            swapped: swap,
            position: reader.bookmark().position,
            views,
        })
    }
}

fn comparison(name: &str, version: u32, fresh: Digest, live: Result<Option<Digest>>) -> ViewComparison {
    let (equal, problem) = match live {
        Ok(live) => (live.map(|live| live == fresh), None),
        Err(error) => (Some(false), Some(error.to_string())),
    };
    ViewComparison { name: name.into(), version, digest: hex(&fresh), equal, problem }
}

impl<'a> Rebuild<'a> {
    fn begin(core: &'a Core, swap: bool) -> Result<Self> {
        let mut views = Vec::new();
        for slot in &core.slots {
            if swap || !slot.is_dormant(core).unwrap_or(false) {
                let folder = slot.folders.aside()?;
                let projector = slot.kind.open(&folder, Placement::Aside)?;
                views.push((slot, folder, projector));
            }
        }
        let store_folder = core.store_folders.aside()?;
        Ok(Self { core, store: Store::open(&store_folder)?, store_folder, views })
    }

    fn catch_up(&mut self, progress: &dyn Fn(u64, u64)) -> Result<Reader> {
        let events = &self.core.events;
        parallel::pipe(
            events.storage.head().size() - self.store.rows()?.bookmark().position >= parallel::LONG_EVENTS_MIN,
            |give| self.store.catch_up(events, give).and_then(|()| self.store.save()),
            |changes| {
                progress(changes.from, events.storage.head().size());
                self.views.iter_mut().try_for_each(|(.., projector)| projector.apply(&changes))
            },
        )?;
        let reader = Reader::new(self.store.rows()?, events.clone());
        self.views.iter_mut().try_for_each(|(.., projector)| projector.save(&reader))?;
        Ok(reader)
    }

    fn compare(&mut self, fresh: &Reader, swap: bool) -> Result<Vec<ViewComparison>> {
        let (core, position) = (self.core, fresh.bookmark().position);
        let slots: Vec<_> = self.views.iter().map(|(slot, ..)| *slot).collect();
        let live_digest = |slot: &Slot| {
            // A view that is about to be replaced is not worth bringing up to date.
            let lags = slot.with(core, |view| Ok(view.applied < position))?;
            if lags && swap { Ok(None) } else { slot.current(core, |projector, _| projector.digest().map(Some)) }
        };
        std::thread::scope(|scope| {
            let live = scope.spawn(|| {
                let store = core.reader().and_then(|reader| reader.rows().digest()).map(Some);
                std::iter::once(store).chain(slots.into_iter().map(live_digest)).collect::<Vec<_>>()
            });
            let mut digests = vec![(store::NAME, store::VERSION, fresh.rows().digest()?)];
            for (slot, _, projector) in &mut self.views {
                digests.push((slot.kind.name(), slot.kind.version(), projector.digest()?));
            }
            let live = live.join().expect("taking a digest does not panic");
            Ok(digests
                .into_iter()
                .zip(live)
                .map(|((name, version, fresh), live)| comparison(name, version, fresh, live))
                .collect())
        })
    }

    fn swap(self) -> Result<()> {
        self.core.swap_store(&self.store_folder, self.store)?;
        for (slot, folder, mut projector) in self.views {
            let mut open = slot.open.lock();
            *open = None;
            projector.promote()?;
            drop(projector);
            slot.folders.point_to(&folder, || ())?;
        }
        Ok(())
    }
}
