//! Do the views follow from the log? Builds them all again beside the live ones, compares, and perhaps swaps.

use std::sync::Arc;

use annals_proto::Position;
use annals_vault::hex;
use serde::{Deserialize, Serialize};

use super::{
    Digest, Placement, Projector, Slot, ViewFolders,
    folders::Aside,
    follow::OpenView,
    slot::{GLANCE, Held},
};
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
    store_folder: Aside<'a>,
    views: Vec<(&'a Slot, Aside<'a>, Box<dyn Projector>)>,
}

impl Archive {
    /// With `swap`, the rebuilt views replace the live ones. Writing goes on, and waits only for the store's swap.
    pub fn replay(&self, swap: bool, progress: &dyn Fn(u64, u64)) -> Result<Replayed> {
        let core = self.core();
        let replayed = self.without_purges(|| {
            let _alone = core.replaying.lock();
            let replayed = self.rebuild(swap, progress);
            // Before a purge may run, since what is left aside would escape its scrub.
            let mut folders = core.slots.iter().map(|slot| &slot.folders).chain([&core.store_folders]);
            folders.try_for_each(ViewFolders::tidy).and(replayed)
        })?;
        if swap {
            self.settle_views()?;
            self.finish_purges()?;
        }
        Ok(replayed)
    }

    fn rebuild(&self, swap: bool, progress: &dyn Fn(u64, u64)) -> Result<Replayed> {
        let core = self.core();
        let head = || core.events.storage.head().size();
        let mut rebuild = Rebuild::begin(core, swap)?;
        rebuild.catch_up(head(), progress)?;
        // The live views stay at one position while they are compared, and the log goes on without them.
        let mut held = rebuild.views.iter().map(|(slot, ..)| slot.hold(core)).collect::<Result<Vec<_>>>()?;
        // A live store that cannot catch up is what a replay is for.
        let live = self.lock_writer().and_then(|writer| writer.reader());
        let position = live.as_ref().map_or_else(|_| head(), |live| live.bookmark().position);
        let views = beating(core, || {
            let fresh = rebuild.catch_up(position, progress)?;
            let views = rebuild.compare(&fresh, live, &mut held, swap)?;
            if swap {
                rebuild.swap(self, &fresh, &mut held)?;
            }
            Result::Ok(views)
        })?;
        Ok(Replayed { equal: views.iter().all(|view| view.equal != Some(false)), swapped: swap, position, views })
    }
}

/// A view that is held while another is worked on has not stalled.
fn beating<T>(core: &Core, work: impl FnOnce() -> T) -> T {
    let (working, done) = crossbeam_channel::bounded::<()>(0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while done.recv_timeout(GLANCE).is_err_and(|error| error.is_timeout()) {
                core.slots.iter().for_each(|slot| slot.folders.heartbeat.beat());
            }
        });
        let _working = working;
        work()
    })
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
            if swap || !slot.hold(core)?.is_dormant().unwrap_or(false) {
                let folder = slot.folders.aside()?;
                let projector = slot.kind.open(slot.folders.files(&folder.path, &core.table_key)?, Placement::Aside)?;
                views.push((slot, folder, projector));
            }
        }
        let store_folder = core.store_folders.aside()?;
        Ok(Self { core, store: core.open_store(&store_folder.path)?, store_folder, views })
    }

    fn catch_up(&mut self, end: Position, progress: &dyn Fn(u64, u64)) -> Result<Reader> {
        let events = &self.core.events;
        parallel::pipe(
            end.saturating_sub(self.store.rows()?.bookmark().position) >= parallel::LONG_EVENTS_MIN,
            |give| self.store.catch_up_to(end, events, give).and_then(|()| self.store.save()),
            |changes| {
                progress(changes.from, end);
                self.views.iter_mut().try_for_each(|(.., projector)| projector.apply(&changes))
            },
        )?;
        let reader = Reader::new(self.store.rows()?, events.clone());
        self.views.iter_mut().try_for_each(|(.., projector)| projector.save(&reader))?;
        Ok(reader)
    }

    /// `live` is at the position of `fresh`, and no view that is `held` is past it.
    fn compare(
        &mut self,
        fresh: &Reader,
        live: Result<Reader>,
        held: &mut [Held<'_>],
        swap: bool,
    ) -> Result<Vec<ViewComparison>> {
        let live_digest = |view: &mut OpenView| {
            // A view that is about to be replaced is not worth bringing up to date.
            if swap && view.applied < fresh.bookmark().position {
                return Ok(None);
            }
            view.catch_up(fresh)?;
            view.projector.save(fresh)?;
            view.projector.digest().map(Some)
        };
        let fresh_digests = || {
            let mut digests = vec![(store::NAME, store::VERSION, fresh.rows().digest()?)];
            for (slot, _, projector) in &mut self.views {
                digests.push((slot.kind.name(), slot.kind.version(), projector.digest()?));
            }
            Result::Ok(digests)
        };
        let (digests, live) = parallel::both(true, fresh_digests, || {
            let store = live.and_then(|reader| reader.rows().digest()).map(Some);
            Vec::from_iter([store].into_iter().chain(held.iter_mut().map(|held| held.with(live_digest))))
        });
        let pairs = digests?.into_iter().zip(live);
        Ok(pairs.map(|((name, version, fresh), live)| comparison(name, version, fresh, live)).collect())
    }

    fn swap(self, archive: &Archive, fresh: &Reader, held: &mut [Held<'_>]) -> Result<()> {
        let core = self.core;
        archive.swap_store(&self.store_folder, self.store)?;
        for ((slot, folder, mut projector), held) in self.views.into_iter().zip(held) {
            held.close();
            let live = slot.folders.existing()?.and_then(|live| slot.folders.files(&live, &core.table_key).ok());
            projector.promote(live, fresh)?;
            drop(projector);
            slot.folders.point_to(&folder, || ())?;
        }
        Ok(())
    }
}

impl Archive {
    /// Makes a store that was built aside the live one.
    pub(super) fn swap_store(&self, folder: &Aside<'_>, store: Store) -> Result<()> {
        let core = self.core();
        let catch_up = || store.catch_up(&core.events, &mut |_| Ok(()));
        // First without the writer, which then waits only for what came meanwhile.
        catch_up().and_then(|()| store.save()).and_then(|()| catch_up())?;
        let mut former = None;
        let _no_commits = self.stop_writer();
        catch_up()?;
        core.store_folders.point_to(folder, || {
            let mut live = core.store.write();
            live.give_way_to(&store);
            // Closing it takes a while, and is left until the writer is let go.
            former = Some(std::mem::replace(&mut *live, Arc::new(store.clone())));
        })
    }
}
