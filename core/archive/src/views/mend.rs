//! What is done when a view fails in use? Each is read through, and those that are damaged are built again.

use std::time::{Duration, Instant};

use annals_proto::Action;

use super::{Slot, slot::contained};
use crate::{Archive, Error, Result, archive::Core};

/// Looking reads every view, so a failure that no rebuild cures must not set it off again and again.
const REST_MIN: Duration = Duration::from_secs(2);
const REST_PER_WORK: u32 = 10;

#[derive(Default)]
pub(crate) struct Mending {
    rests_until: Option<Instant>,
    last_mended: Option<Instant>,
}

/// What is wrong with the view, if `read` finds it damaged.
fn damage(read: Result<()>) -> Result<Option<String>> {
    match read {
        Ok(()) => Ok(None),
        Err(Error::View { cause, .. }) => Ok(Some(cause)),
        Err(other) => Err(other),
    }
}

impl Archive {
    /// Says whether a view was replaced after `since`, so that what failed then is worth trying again. The caller
    /// holds neither the writer nor a view.
    pub fn mend_views(&self, since: Instant) -> Result<bool> {
        self.jobs.run_out_of_turn(|| self.mend_if_due(since))
    }

    fn mend_if_due(&self, since: Instant) -> Result<bool> {
        let core = self.core();
        let mut mending = core.mending.lock();
        let began = Instant::now();
        if mending.last_mended.is_none_or(|at| at < since) && mending.rests_until.is_none_or(|until| until <= began) {
            let _alone = core.replaying.lock();
            let mended = self.mend_store();
            // Before a purge may run, since what is left aside would escape its scrub.
            let mended = core.store_folders.tidy().and(mended);
            // One that is stalled or cannot be written says so itself, and must not keep the others from being mended.
            let discard = |slot: &&Slot| discard_if_damaged(core, slot).unwrap_or(false);
            let mended = mended.map(|store| core.slots.iter().filter(discard).count() > 0 || store);
            if matches!(mended, Ok(true)) {
                mending.last_mended = Some(Instant::now());
            } else {
                mending.rests_until = Some(Instant::now() + REST_MIN.max(began.elapsed() * REST_PER_WORK));
            }
            mended?;
        }
        Ok(mending.last_mended.is_some_and(|at| at >= since))
    }

    /// Takes what purges have left dead out of the store's files.
    pub fn compact_store(&self) -> Result<()> {
        if self.reader()?.audit_positions_of(Action::Purge)?.is_empty() {
            return Ok(());
        }
        let store = self.core().store.read().clone();
        store.compact()
    }

    /// RocksDB also refuses every write after one has failed, as on a disk that was full.
    fn mend_store(&self) -> Result<bool> {
        let core = self.core();
        let read = || {
            drop(self.lock_writer()?);
            core.store.read().save()?;
            core.reader()?.rows().digest().map(drop)
        };
        let Some(problem) = damage(contained(crate::store::NAME, read))? else { return Ok(false) };
        core.notice(&format!("rebuilding the store: {problem}"));
        let folder = core.store_folders.aside()?;
        let store = core.open_store(&folder.path)?;
        self.swap_store(&folder, store)?;
        Ok(true)
    }
}

/// It catches up when it is next wanted.
fn discard_if_damaged(core: &Core, slot: &Slot) -> Result<bool> {
    let mut held = slot.hold(core)?;
    let read = held.with(|view| if view.projector.is_dormant()? { Ok(()) } else { view.projector.check() });
    damage(read)?.map_or(Ok(false), |problem| held.discard(&problem).map(|()| true))
}
