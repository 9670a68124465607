//! How does an archive keep up with a log that another node extends, and forget along with it?
//!
//! Every node carries out a purge on its own copy. The writer logs its completion once it knows that all have.

use annals_proto::{ClusterScrubbed, MessageId, Position, PurgeCompleted, ScrubbedView, detail::About};

use parking_lot::MutexGuard;

use super::Writer;
use crate::{Archive, AuditEntry, Error, Purged, Result, storage::Sharing, store};

impl Archive {
    /// Lets `copy` add what other nodes committed, to storage and to keys/secrets, and then shows it to readers.
    pub fn follow(&self, copy: impl FnOnce() -> Result<()>) -> Result<()> {
        let (core, mut writer) = (self.core(), self.stop_writer());
        (writer.store_is_behind, writer.profiles) = (true, Default::default());
        writer.signers.clear();
        copy()?;
        core.secrets.reload()?;
        let (store, follower) = (core.store.read().clone(), writer.follower.upgrade());
        store.catch_up(&core.events, &mut |changes| {
            if let Some(follower) = &follower {
                follower.offer(changes);
            }
            Ok(())
        })?;
        writer.store_is_behind = false;
        drop(writer);
        let key = core.reader()?.archive_key()?;
        if *self.key.read() != key {
            let _drained = self.jobs.drain();
            *self.key.write() = key;
        }
        self.settle_views()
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

    /// Whether this data folder may still hold what a purge names. In a cluster, a purge stays unfinished for longer.
    pub fn owes_a_purge(&self) -> Result<bool> {
        let owed = match self.core().events.storage.sharing() {
            Some(sharing) => self.reader()?.purges_from(sharing.scrubbed())?,
            None => self.reader()?.unfinished_purges()?,
        };
        Ok(!owed.is_empty())
    }

    /// Carries out on this node's copy the purges that it has yet to.
    pub fn scrub_shared_purges(&self) -> Result<()> {
        let Some(sharing) = self.core().events.storage.sharing() else { return Ok(()) };
        // Looks first, since the locks wait for every running job.
        if self.core().reader()?.purges_from(sharing.scrubbed())?.is_empty() {
            return Ok(());
        }
        let _drained = self.jobs.drain();
        self.lock_writer()?.scrub_shared(sharing)
    }

    /// For a purge that this node has carried out, and that is known to have left the rest of the cluster.
    pub fn complete_shared_purge(&self, intent: Position, cluster: ClusterScrubbed) -> Result<()> {
        let mut writer = self.lock_to_change()?;
        let (core, reader) = (self.core(), writer.reader()?);
        let Some(intent) = reader.unfinished_purges()?.into_iter().find(|it| it.position == intent) else {
            return Ok(());
        };
        let position = intent.position + 1;
        let mut views = vec![ScrubbedView { name: store::NAME.into(), version: store::VERSION, position }];
        for slot in &core.slots {
            if !slot.is_dormant(core)? {
                views.push(ScrubbedView { name: slot.kind.name().into(), version: slot.kind.version(), position });
            }
        }
        writer.complete(intent, PurgeCompleted { views, cluster: Some(cluster) })
    }
}

impl crate::Reader {
    fn purges_from(&self, from: Position) -> Result<Vec<AuditEntry>> {
        let positions = self.audit_positions_of(annals_proto::Action::Purge)?.into_iter().filter(|&it| it >= from);
        positions.filter_map(|position| self.audit_entry(position).transpose()).collect()
    }
}

impl Writer {
    /// All at once, since a node that was away may owe many.
    pub(super) fn scrub_shared(&mut self, sharing: &dyn Sharing) -> Result<()> {
        let intents = self.reader()?.purges_from(sharing.scrubbed())?;
        let Some(last) = intents.last().map(|intent| intent.position) else { return Ok(()) };
        let (mut positions, mut purged) = (Vec::new(), Purged::default());
        for intent in intents {
            positions.extend(intent.audit.positions);
            if let Some(About::Purge(sealed)) = intent.detail.about {
                purged.messages.extend(sealed.messages.iter().map(|identities| MessageId(identities.message)));
            }
        }
        positions.sort_unstable();
        positions.dedup();
        purged.messages.sort_unstable();
        purged.messages.dedup();
        self.scrub(&positions, &purged)?;
        Ok(sharing.note_scrubbed(last + 1)?)
    }
}
