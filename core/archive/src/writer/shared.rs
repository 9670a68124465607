//! How does an archive keep up with a log that another node extends, and which node may change it?

use parking_lot::MutexGuard;

use super::Writer;
use crate::{Archive, Error, Result, storage::Sharing, views::Worker};

impl Archive {
    /// Lets `copy` add what other nodes committed, to storage and to keys/secrets, and then shows it to readers.
    pub fn follow(&self, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        let (core, mut writer) = (self.core(), self.stop_writer());
        (writer.store_is_behind, writer.profiles) = (true, Default::default());
        writer.signers.clear();
        copy()?;
        core.secrets.reload()?;
        let store = core.store.read().clone();
        store.catch_up(&core.events, &mut |changes| {
            writer.hand_on(changes);
            Ok(())
        })?;
        writer.store_is_behind = false;
        drop(writer);
        let key = core.reader()?.archive_key()?;
        if *self.key.read() != key {
            let _drained = self.jobs.drain();
            *self.key.write() = key;
        }
        self.workers().iter().for_each(Worker::wake);
        Ok(())
    }

    pub(crate) fn check_current(&self) -> Result<()> {
        Ok(self.core().events.storage.sharing().map_or(Ok(()), Sharing::check_current)?)
    }

    /// For an operation that could not be run again, on the writer, once it has begun here.
    pub fn check_writer(&self) -> Result<()> {
        Ok(self.core().events.storage.sharing().map_or(Ok(()), Sharing::check_writer)?)
    }

    /// Gives a writer whose log is in the present format.
    pub(crate) fn lock_to_change(&self) -> Result<MutexGuard<'_, Writer>> {
        let mut writer = self.lock_as_writing_node()?;
        writer.migrate()?;
        Ok(writer)
    }

    /// Any other node could decide against a store that is behind.
    pub(super) fn lock_as_writing_node(&self) -> Result<MutexGuard<'_, Writer>> {
        // Storage would refuse the commit, but a key that is written ahead of it must not be either.
        if let Some(fault) = self.core().events.storage.damage() {
            return Err(fault.clone().into());
        }
        // Before the lock too, which a node that is catching up holds for long.
        self.check_writer()?;
        let writer = self.lock_writer()?;
        self.check_writer().map(|()| writer)
    }

    pub fn check_master_key_may_change(&self) -> Result<()> {
        self.core().events.storage.sharing().map_or(Ok(()), |_| {
            Err(Error::invalid(
                "the master key cannot be rotated in Kafka, where every event's key is wrapped under it",
                "take one node's copy back to files, rotate there, and migrate to a new name: see docs/kafka.md",
            ))
        })
    }
}
