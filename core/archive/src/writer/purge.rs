//! How is a message made unrecoverable?
//!
//! The guards are asked at the log's head, and the intent is logged before anything is destroyed. Every later step
//! can be repeated, so a crash in between is finished on the next start.

use annals_proto::{
    Action, Audit, Cause, Identities, MessageId, Position, PurgeCompleted, PurgeIntent, ScrubbedView, detail::About,
};

use super::{Act, Outcome, TARGETS_PER_ENTRY_MAX, Writer};
use crate::{Access, Archive, AuditEntry, Error, Purged, Result, reader::CHUNK_MESSAGES, store};

impl Archive {
    /// Purges those of `ids` that no guard keeps. Returns once they are gone from everything that we wrote.
    pub fn purge(&self, act: &Act, ids: &[MessageId], cause: Cause) -> Result<Outcome> {
        let mut ids = ids.to_vec();
        ids.sort_unstable();
        ids.dedup();
        let mut outcome = Outcome::default();
        // Between the parts of a large purge, others may write, and a hold placed then covers the rest.
        for ids in ids.chunks(TARGETS_PER_ENTRY_MAX) {
            self.destroy(|writer| writer.intend_purge(act, ids, cause, &mut outcome))?;
        }
        Ok(outcome)
    }

    /// Purges the reason given with an audit entry, for when it says more than it should have.
    pub fn purge_reason(&self, act: &Act, entry: Position) -> Result<Position> {
        self.destroy(|writer| {
            let reader = writer.reader()?;
            let note = reader.audit_entry(entry)?.map_or(0, |entry| entry.audit.note);
            if reader.note(note)?.is_none() {
                return Err(Error::invalid(
                    format!("position {entry} is no audit entry with a reason"),
                    "`annals audit list` shows them",
                ));
            }
            let audit =
                Audit { action: Action::Purge.into(), positions: vec![note], subject: entry, ..Audit::default() };
            writer.log(act, audit, Some(About::Purge(PurgeIntent::default())))
        })
    }

    /// Finishes any purge that a crash or an error interrupted.
    pub fn finish_purges(&self) -> Result<()> {
        self.destroy(|_| Ok(()))
    }

    /// Waits for running jobs, lets `intend` log purges, and carries them out.
    fn destroy<T>(&self, intend: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        let _drained = self.purging.write();
        let mut writer = self.lock_writer()?;
        let result = intend(&mut writer)?;
        for intent in writer.reader()?.unfinished_purges()? {
            writer.carry_out(intent)?;
        }
        Ok(result)
    }
}

impl Writer {
    fn intend_purge(&mut self, act: &Act, ids: &[MessageId], cause: Cause, outcome: &mut Outcome) -> Result<()> {
        let (reader, now) = (self.reader()?, self.now());
        let guards = self.guards(&reader)?;
        let mut audit = Audit {
            action: Action::Purge.into(),
            cause: cause.into(),
            rules_hash: guards.hash().into(),
            ..Audit::default()
        };
        let mut intent = PurgeIntent::default();
        for ids in ids.chunks(CHUNK_MESSAGES) {
            let mut rows = Vec::new();
            for &id in ids {
                match reader.row(id)? {
                    None => outcome.refuse(id, "there is no such message"),
                    Some(row) if row.purged => outcome.unchanged += 1,
                    Some(row) => rows.push((id, row)),
                }
            }
            for message in reader.open(rows, &Access::EVERYTHING)? {
                if let Some(refusal) = guards.against_purge(&message, now)? {
                    outcome.refusals.push(refusal);
                    continue;
                }
                audit.targets.push(message.id.0);
                audit.positions.extend(message.row.events.iter().map(|event| event.position));
                intent.messages.push(Identities { message: message.id.0, fingerprints: message.identities });
            }
        }
        if !audit.targets.is_empty() {
            audit.positions.sort_unstable();
            let count = audit.targets.len() as u64;
            // The point of no return.
            outcome.entries.push(self.log(act, audit, Some(About::Purge(intent)))?);
            outcome.changed += count;
        }
        Ok(())
    }

    fn carry_out(&mut self, intent: AuditEntry) -> Result<()> {
        let core = self.core.clone();
        let (storage, positions) = (&core.events.storage, &intent.audit.positions);
        let mut purged = Purged::default();
        if let Some(About::Purge(intent)) = &intent.detail.about {
            purged.messages = intent.messages.iter().map(|identities| MessageId(identities.message)).collect();
        }
        storage.destroy_keys(positions)?;
        core.store.read().save()?;
        let position = self.reader()?.bookmark().position;
        let mut views = vec![ScrubbedView { name: store::NAME.into(), version: store::VERSION, position }];
        core.tidy_views()?;
        for slot in &core.slots {
            if !slot.is_dormant(&core)? {
                slot.current(&core, |projector, _| projector.scrub(&purged))?;
                views.push(ScrubbedView { name: slot.kind.name().into(), version: slot.kind.version(), position });
            }
        }
        storage.drop_payloads(positions)?;
        let audit = Audit { action: Action::PurgeCompleted.into(), subject: intent.position, ..Audit::default() };
        let act = Act { actor: intent.detail.actor, ..Act::default() };
        self.log(&act, audit, Some(About::PurgeCompleted(PurgeCompleted { views }))).map(drop)
    }
}
