//! How is a message made unrecoverable?
//!
//! The guards are asked at the log's head, and the intent is logged before anything is destroyed. Every later step
//! can be repeated, so a crash in between is finished on the next start.

use std::collections::BTreeSet;

use annals_proto::{
    Action, Audit, Cause, Identities, MessageId, Micros, Participation, PersonId, Position, PurgeCompleted,
    PurgeIntent, PurgedProfile, ScrubbedView, State, Withheld, detail::About, payload::Body,
};

use super::{Act, Outcome, TARGETS_PER_ENTRY_MAX, Writer};
use crate::{
    Access, Archive, AuditEntry, Error, Ground, Guards, Message, Purged, Reader, Result, directory::is_chat,
    erasure::Grounds, reader::CHUNK_MESSAGES, store,
};

/// A purge that is being drawn up. Whoever adds to it has asked the guards.
pub(super) struct Intent {
    audit: Audit,
    sealed: PurgeIntent,
    /// See [`Guards::involved`].
    involved: BTreeSet<PersonId>,
    /// Pairs of one of those and a chat.
    participations: BTreeSet<(u64, u64)>,
}

impl Intent {
    pub fn new(cause: Cause, subject: Position, guards: &Guards) -> Self {
        let (action, cause, rules_hash) = (Action::Purge.into(), cause.into(), guards.hash().into());
        Self {
            audit: Audit { action, cause, subject, rules_hash, ..Audit::default() },
            sealed: PurgeIntent::default(),
            involved: guards.involved(),
            participations: BTreeSet::new(),
        }
    }

    pub fn whole(&mut self, message: Message) {
        let facts = message.row.facts();
        if is_chat(facts.channel()) && self.involved.contains(&PersonId(facts.author)) {
            let chats = facts.conversations.iter().chain(&facts.former_conversations);
            self.participations.extend(chats.map(|&chat| (facts.author, chat)));
        }
        self.audit.targets.push(message.id.0);
        self.sealed.memos.extend(message.row.is_memo().then_some(message.id.0));
        self.audit.positions.extend(message.row.events.iter().map(|event| event.position));
        self.sealed.messages.push(Identities { message: message.id.0, fingerprints: message.identities });
    }

    pub fn masked_parts(&mut self, message: Message) {
        self.audit.positions.extend(message.row.events.iter().filter(|event| event.masked).map(|event| event.position));
        self.sealed.messages.push(Identities { message: message.id.0, fingerprints: message.identities });
    }

    /// One that belongs to no message or person, such as a reason.
    pub fn event(&mut self, position: Position, body: &Body) {
        self.audit.positions.push(position);
        self.sealed.derived.extend(matches!(body, Body::Derived(_)).then_some(position));
    }

    /// What was recorded of a person before `request`.
    pub fn profile(&mut self, reader: &Reader, person: PersonId, request: Position) -> Result<()> {
        let mut row = reader.rows().person(person)?.unwrap_or_default();
        row.events.retain(|&event| event < request);
        let identity = reader.events().person_profiles(&row.events)?.into_iter().next().map(|first| first.identity);
        self.audit.positions.extend(row.events);
        let (identity, addresses) = (identity.unwrap_or_default(), row.addresses);
        self.sealed.people.push(PurgedProfile { person: person.0, identity, addresses });
        Ok(())
    }

    /// Memos that lose what they rest on. As in an erasure, only a hold or a legal duty keeps one, and only for so long.
    pub fn memos(&mut self, reader: &Reader, guards: &Guards, ids: &[MessageId], now: Micros) -> Result<Vec<Withheld>> {
        let mut grounds = Grounds::default();
        for memo in reader.messages(ids, &Access::EVERYTHING)? {
            match guards.against_erasure(&memo, now)? {
                Some(ground) => grounds.of(ground).messages.push(memo.id.0),
                None => self.whole(memo),
            }
        }
        self.audit.targets.sort_unstable();
        Ok(grounds.into_list())
    }

    pub fn messages(&self) -> u64 {
        self.audit.targets.len() as u64
    }

    /// The point of no return, unless there is nothing to purge.
    pub fn log(mut self, writer: &mut Writer, act: &Act, mut withheld: Vec<Withheld>) -> Result<Option<Position>> {
        self.audit.positions.sort_unstable();
        self.sealed.memos.sort_unstable();
        let reader = writer.reader()?;
        let mut memos =
            reader.memos_resting_on(|input| Ok(self.audit.positions.binary_search(&input.version).is_ok()))?;
        memos.retain(|id| self.sealed.memos.binary_search(&id.0).is_err());
        if !memos.is_empty() {
            withheld.extend(self.memos(&reader, &writer.guards(&reader)?, &memos, writer.now())?);
        }
        self.commit(writer, act, withheld)
    }

    /// As `log`, for an intent that already has the memos that go with it.
    pub fn commit(mut self, writer: &mut Writer, act: &Act, withheld: Vec<Withheld>) -> Result<Option<Position>> {
        if self.audit.positions.is_empty() {
            return Ok(None);
        }
        self.audit.positions.sort_unstable();
        let people: Vec<_> = self.sealed.people.iter().map(|profile| profile.person).collect();
        self.sealed.derived.extend(writer.reader()?.derived_from(&self.audit.positions, &people)?);
        self.audit.positions.extend(&self.sealed.derived);
        for positions in [&mut self.audit.positions, &mut self.sealed.derived] {
            positions.sort_unstable();
            positions.dedup();
        }
        let participation = |(person, conversation)| Participation { person, conversation };
        self.sealed.participations = self.participations.into_iter().map(participation).collect();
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

    /// Finishes any purge that a crash or an error interrupted. With none, it waits for no job.
    pub fn finish_purges(&self) -> Result<()> {
        if self.core().events.storage.sharing().is_some() {
            self.scrub_shared_purges()
        } else if self.owes_a_purge()? {
            self.destroy(|_| Ok(()))
        } else {
            Ok(())
        }
    }

    /// Waits for running jobs, lets `intend` log purges, and carries them out.
    pub(super) fn destroy<T>(&self, intend: impl FnOnce(&mut Writer) -> Result<T>) -> Result<T> {
        self.check_writer()?;
        let _drained = self.jobs.drain();
        let mut writer = self.lock_to_change()?;
        let result = intend(&mut writer)?;
        if let Some(sharing) = self.core().events.storage.sharing() {
            return writer.scrub_shared(sharing).map(|()| result);
        }
        // One that a damaged file stops must not keep the later ones from destroying their keys.
        let mut carried_out = Ok(());
        for intent in writer.reader()?.unfinished_purges()? {
            carried_out = carried_out.and(writer.carry_out(intent));
        }
        carried_out.map(|()| result)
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
                    // Its source may have undeleted it since the plan was made.
                    Some(row) if cause == Cause::Rule && row.state() == State::Live => {
                        outcome.refuse(id, "it is live again, and a rule purges only what is hidden");
                    }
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
        let mut purged = Purged::default();
        if let Some(About::Purge(intent)) = &intent.detail.about {
            purged.messages = intent.messages.iter().map(|identities| MessageId(identities.message)).collect();
        }
        let views = self.scrub(&intent.audit.positions, &purged)?;
        self.complete(intent, PurgeCompleted { views, cluster: None })
    }

    pub(super) fn scrub(&self, positions: &[Position], purged: &Purged) -> Result<Vec<ScrubbedView>> {
        let (core, storage) = (self.core.clone(), &self.core.events.storage);
        storage.destroy_keys(positions)?;
        core.events.directory.clear();
        core.store.read().scrub()?;
        let position = self.reader()?.bookmark().position;
        let mut views = vec![ScrubbedView { name: store::NAME.into(), version: store::VERSION, position }];
        core.tidy_views()?;
        for slot in &core.slots {
            slot.folders.sync()?;
            if !slot.is_dormant(&core)? {
                slot.current(&core, |projector, _| projector.scrub(purged))?;
                views.push(ScrubbedView { name: slot.kind.name().into(), version: slot.kind.version(), position });
            }
        }
        storage.drop_payloads(positions)?;
        Ok(views)
    }

    pub(super) fn complete(&mut self, intent: AuditEntry, completed: PurgeCompleted) -> Result<()> {
        let audit = Audit { action: Action::PurgeCompleted.into(), subject: intent.position, ..Audit::default() };
        let act = Act { actor: intent.detail.actor, ..Act::default() };
        self.log(&act, audit, Some(About::PurgeCompleted(completed))).map(drop)
    }
}
