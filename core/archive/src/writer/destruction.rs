//! How is a purge carried out, once its intent is logged?
//!
//! 1. Destroy its keys, drop its payloads, and scrub the store. No job runs meanwhile.
//! 2. Have each view's worker scrub it.
//! 3. Log the completion.
//!
//! Each step can be repeated, so whatever a crash or a broken view leaves undone is finished later. Commits go on
//! throughout. In Kafka each node takes the first two steps on its own copy, and the writer the third once all have.

use std::sync::Arc;

use annals_proto::{Action, Audit, ClusterScrubbed, MessageId, Position, PurgeCompleted, ScrubbedView, detail::About};

use super::{Act, Writer};
use crate::{Archive, AuditEntry, Purged, Result, store, views::ViewFolders};

const OVERLAPPED_MESSAGES_MIN: usize = 32;

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort_unstable();
    items.dedup();
    items
}

fn messages_of(intents: &[AuditEntry]) -> Vec<MessageId> {
    let named = intents.iter().flat_map(|intent| match &intent.detail.about {
        Some(About::Purge(sealed)) => &sealed.messages[..],
        _ => &[],
    });
    sorted(named.map(|identities| MessageId(identities.message)))
}

impl Archive {
    /// Finishes on this node any purge that was left unfinished. With none, it waits for no job.
    pub fn finish_purges(&self) -> Result<()> {
        let destroyed = self.destroy_purged();
        destroyed.and(self.scrub_views())
    }

    /// Takes the first step of any purge that still needs it. With none, it waits for no job.
    pub fn destroy_purged(&self) -> Result<()> {
        if !self.holds_purged_content()? {
            return Ok(());
        }
        let _drained = self.jobs.drain();
        self.destroy_owed()
    }

    /// Whether the keyring, the payloads or the store may still hold what a purge names.
    pub fn holds_purged_content(&self) -> Result<bool> {
        let owed = self.owed_purges()?;
        Ok(owed.iter().any(|intent| !self.destroyed.lock().contains(&intent.position)))
    }

    /// For a purge that this node has carried out, and that is known to have left the rest of the cluster.
    pub fn complete_shared_purge(&self, intent: Position, cluster: ClusterScrubbed) -> Result<()> {
        let views = self.scrubbed_views(intent + 1, self.ask_views(|held| held.is_dormant().map(|it| !it))?);
        let intent = self.core().reader()?.audit_entry(intent)?;
        self.lock_to_change()?.complete(intent.iter(), &PurgeCompleted { views, cluster: Some(cluster) })
    }

    /// As `purging`, for intents that are drawn up with the writer held.
    pub(super) fn destroy<T>(&self, intend: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        self.purging(|| intend(&mut *self.lock_to_change()?))
    }

    /// Waits for running jobs, lets `intend` log purges, and carries them out. If only a view could not be scrubbed,
    /// they stay unfinished and this is `Ok`, so that the rest of an erasure goes on. `finish_purges` says why.
    pub(super) fn purging<T>(&self, intend: impl FnOnce() -> Result<T>) -> Result<T> {
        self.check_writer()?;
        let drained = self.jobs.drain();
        let (intended, destroyed) = (intend(), self.destroy_owed());
        drop(drained);
        let completed = self.scrub_views().or_else(|error| self.view_problems().map(drop).ok_or(error));
        intended.and_then(|result| destroyed.and(completed).map(|()| result))
    }

    /// Those that this data folder may still hold. In a cluster, a purge stays unfinished for longer.
    fn owed_purges(&self) -> Result<Vec<AuditEntry>> {
        let reader = self.core().reader()?;
        let Some(sharing) = self.core().events.storage.sharing() else { return reader.unfinished_purges() };
        let positions = reader.audit_positions_of(Action::Purge)?.into_iter().filter(|&it| it >= sharing.scrubbed());
        positions.filter_map(|position| reader.audit_entry(position).transpose()).collect()
    }

    /// The caller has drained the jobs.
    fn destroy_owed(&self) -> Result<()> {
        // A commit that failed may have logged an intent all the same.
        drop(self.lock_writer()?);
        let mut owed = self.owed_purges()?;
        owed.retain(|intent| !self.destroyed.lock().contains(&intent.position));
        if owed.is_empty() {
            return Ok(());
        }
        // Rewriting the index for many messages takes as long as this step, and need not wait for it.
        let purged = Arc::new(Purged { messages: messages_of(&owed) });
        for worker in self.workers().iter().filter(|_| purged.messages.len() >= OVERLAPPED_MESSAGES_MIN) {
            let purged = purged.clone();
            worker.ask(move |held| held.scrub(&purged));
        }
        // All at once, since they share pages and files. But one that a damaged file stops must not stop the others.
        self.destroy_content(&owed).inspect_err(|_| {
            owed.chunks(1).filter(|_| owed.len() > 1).for_each(|one| drop(self.destroy_content(one)));
        })
    }

    fn destroy_content(&self, intents: &[AuditEntry]) -> Result<()> {
        let (core, storage) = (self.core(), &self.core().events.storage);
        let positions = sorted(intents.iter().flat_map(|intent| &intent.audit.positions).copied());
        storage.destroy_keys(&positions)?;
        core.events.directory.clear();
        storage.drop_payloads(&positions)?;
        let store = core.store.read().clone();
        store.scrub(&messages_of(intents), || self.lock_writer())?;
        core.store_folders.tidy()?;
        core.store_folders.sync()?;
        self.destroyed.lock().extend(intents.iter().map(|intent| intent.position));
        Ok(())
    }

    /// The second step of every purge that is owed, and the third of those that have had their first.
    fn scrub_views(&self) -> Result<()> {
        let owed = self.owed_purges()?;
        if owed.is_empty() {
            return Ok(());
        }
        let (purged, position) =
            (Arc::new(Purged { messages: messages_of(&owed) }), self.core().reader()?.bookmark().position);
        let views = self.scrubbed_views(position, self.ask_views(move |held| held.scrub(&purged))?);
        ViewFolders::remove_unknown(self.options())?;
        let is_destroyed = |intent: &&AuditEntry| self.destroyed.lock().contains(&intent.position);
        match self.core().events.storage.sharing() {
            Some(sharing) => {
                let last = owed.iter().take_while(is_destroyed).last();
                Ok(last.map_or(Ok(()), |last| sharing.note_scrubbed(sharing.scrubbed().max(last.position + 1)))?)
            }
            None => self
                .lock_to_change()?
                .complete(owed.iter().filter(is_destroyed), &PurgeCompleted { views, cluster: None }),
        }
    }

    /// The store, and each view that was `built`.
    fn scrubbed_views(&self, position: Position, built: Vec<bool>) -> Vec<ScrubbedView> {
        let kinds = self.options().views.iter().zip(built).filter(|(_, is_built)| *is_built);
        let views =
            [(store::NAME, store::VERSION)].into_iter().chain(kinds.map(|(kind, _)| (kind.name(), kind.version())));
        views.map(|(name, version)| ScrubbedView { name: name.into(), version, position }).collect()
    }
}

impl Writer {
    /// Of those that nobody has completed meanwhile.
    fn complete<'a>(
        &mut self,
        intents: impl Iterator<Item = &'a AuditEntry>,
        completed: &PurgeCompleted,
    ) -> Result<()> {
        let (unfinished, mut transaction) = (self.reader()?.unfinished_purge_positions()?, self.begin());
        for intent in intents.filter(|intent| unfinished.contains(&intent.position)) {
            let audit = Audit { action: Action::PurgeCompleted.into(), subject: intent.position, ..Audit::default() };
            let act = Act { actor: intent.detail.actor.clone(), ..Act::default() };
            transaction.audit(&act, audit, Some(About::PurgeCompleted(completed.clone())));
        }
        self.commit(transaction)
    }
}
