//! How is a message made unrecoverable?
//!
//! The guards are asked at the log's head, and the intent is logged before anything is destroyed. Every later step
//! can be repeated, so a crash in between is finished on the next start.

use annals_proto::{
    Action, Audit, Cause, Identities, MessageId, PersonId, Position, PurgeCompleted, PurgeIntent, PurgedProfile,
    ScrubbedView, Withheld, detail::About, payload::Body,
};

use super::{Act, Outcome, TARGETS_PER_ENTRY_MAX, Writer};
use crate::{
    Access, Archive, AuditEntry, Error, Ground, Guards, Message, Purged, Reader, Result, erasure::Grounds,
    reader::CHUNK_MESSAGES, store,
};

/// A purge that is being drawn up. Whoever adds to it has asked the guards.
pub(super) struct Intent {
    audit: Audit,
    sealed: PurgeIntent,
}

impl Intent {
    pub fn new(cause: Cause, subject: Position, guards: &Guards) -> Self {
        let (action, cause, rules_hash) = (Action::Purge.into(), cause.into(), guards.hash().into());
        Self { audit: Audit { action, cause, subject, rules_hash, ..Audit::default() }, sealed: PurgeIntent::default() }
    }

    pub fn whole(&mut self, message: Message) {
        self.audit.targets.push(message.id.0);
        self.audit.positions.extend(message.row.events.iter().map(|event| event.position));
        self.sealed.messages.push(Identities { message: message.id.0, fingerprints: message.identities });
    }

    pub fn masked_parts(&mut self, message: Message) {
        self.audit.positions.extend(message.row.events.iter().filter(|event| event.masked).map(|event| event.position));
        self.sealed.messages.push(Identities { message: message.id.0, fingerprints: message.identities });
    }

    /// What was recorded of a person before `request`.
    pub fn profile(&mut self, reader: &Reader, person: PersonId, request: Position) -> Result<()> {
        let mut row = reader.rows().person(person)?.unwrap_or_default();
        row.events.retain(|&event| event < request);
        let identity = reader.events().open_many(&row.events)?.into_iter().find_map(|body| match body {
            Some(Body::Person(profile)) => Some(profile.identity),
            _ => None,
        });
        self.audit.positions.extend(row.events);
        let (identity, addresses) = (identity.unwrap_or_default(), row.addresses);
        self.sealed.people.push(PurgedProfile { person: person.0, identity, addresses });
        Ok(())
    }

    /// The point of no return, unless there is nothing to purge.
    pub fn log(mut self, writer: &mut Writer, act: &Act, withheld: Vec<Withheld>) -> Result<Option<Position>> {
        if self.audit.positions.is_empty() {
            return Ok(None);
        }
        self.audit.positions.sort_unstable();
        writer.log(act, self.audit, Some(About::Purge(PurgeIntent { withheld, ..self.sealed }))).map(Some)
    }
}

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
    pub(super) fn destroy<T>(&self, intend: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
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
        let (mut intent, mut grounds) = (Intent::new(cause, 0, &guards), Grounds::default());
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
                    grounds.of(Ground { ground: refusal.ground.clone(), until: None }).messages.push(message.id.0);
                    outcome.refusals.push(refusal);
                } else {
                    intent.whole(message);
                }
            }
        }
        let count = intent.audit.targets.len() as u64;
        outcome.entries.extend(intent.log(self, act, grounds.into_list())?);
        outcome.changed += count;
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
