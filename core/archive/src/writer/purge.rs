//! What may a purge take, and how is that put on record?
//!
//! The guards' word is that of the log's head, and the intent is logged before anything is destroyed. `destruction`
//! does the rest.

use std::collections::BTreeSet;

use annals_proto::{
    Action, Audit, Cause, Identities, MessageId, Micros, Participation, PersonId, Position, PurgeIntent, PurgedProfile,
    State, Withheld, detail::About, payload::Body,
};

use super::portions::{PORTION_MESSAGES_MAX, distinct};
use super::{Act, Outcome, Writer};
use crate::resemblance::Marking;
use crate::{
    Access, Archive, Error, Ground, Guards, Message, Reader, Result, directory::is_chat, erasure::Grounds,
    reader::CHUNK_MESSAGES,
};

/// A purge that is being drawn up. Whoever adds to it has asked the guards.
pub(super) struct Intent {
    audit: Audit,
    sealed: PurgeIntent,
    /// See [`Guards::involved`].
    involved: BTreeSet<PersonId>,
    /// Pairs of one of those and a chat.
    participations: BTreeSet<(u64, u64)>,
    marking: Marking,
}

impl Intent {
    pub fn new(cause: Cause, subject: Position, guards: &Guards) -> Self {
        let (action, cause, rules_hash) = (Action::Purge.into(), cause.into(), guards.hash().into());
        Self {
            audit: Audit { action, cause, subject, rules_hash, ..Audit::default() },
            sealed: PurgeIntent::default(),
            involved: guards.involved(),
            participations: BTreeSet::new(),
            marking: Marking::default(),
        }
    }

    pub fn whole(&mut self, reader: &Reader, mut message: Message) -> Result<()> {
        let marks = self.marking.marks_of(reader, &message)?;
        message.identities.extend(marks);
        let facts = message.row.facts();
        if is_chat(facts.channel()) && self.involved.contains(&PersonId(facts.author)) {
            let chats = facts.conversations.iter().chain(&facts.former_conversations);
            self.participations.extend(chats.map(|&chat| (facts.author, chat)));
        }
        self.audit.targets.push(message.id.0);
        self.sealed.memos.extend(message.row.is_memo().then_some(message.id.0));
        self.audit.positions.extend(message.row.events.iter().map(|event| event.position));
        self.sealed.messages.push(Identities { message: message.id.0, fingerprints: message.identities });
        Ok(())
    }

    pub fn replaced_parts(&mut self, message: Message) {
        self.audit
            .positions
            .extend(message.row.events.iter().filter(|event| event.replaced).map(|event| event.position));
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
                None => self.whole(reader, memo)?,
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
        let mut purged = self.audit.targets.clone();
        purged.sort_unstable();
        self.audit.positions.extend(writer.reader()?.tag_terms_left_without(&purged)?);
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
    /// Purges those of `ids` that no guard keeps. Returns once they are gone from everything that we wrote, but for a
    /// view that is stalled or broken: then the purge stays unfinished, and `finish_purges` says why.
    pub fn purge(&self, act: &Act, ids: &[MessageId], cause: Cause) -> Result<Outcome> {
        let mut outcome = Outcome::default();
        if ids.is_empty() {
            return Ok(outcome);
        }
        self.purging(|| {
            // Between the portions others may write, and a hold placed then covers the rest.
            distinct(ids).chunks(PORTION_MESSAGES_MAX).try_for_each(|ids| {
                self.decide_and_commit(
                    |reader, guards| draw_up(reader, guards, ids, cause, self.now()),
                    |_, id, _| ids.binary_search(&id).is_ok(),
                    |writer, (intent, withheld, mut part)| {
                        part.entries.extend(intent.log(writer, act, withheld)?);
                        outcome.add(part);
                        Ok(())
                    },
                )
            })
        })?;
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
            if let Some(ground) = writer.guards(&reader)?.lost_in_recovery() {
                return Err(Error::invalid(format!("the reason is {ground}"), "`annals status` says what is missing"));
            }
            let audit =
                Audit { action: Action::Purge.into(), positions: vec![note], subject: entry, ..Audit::default() };
            writer.log(act, audit, Some(About::Purge(PurgeIntent::default())))
        })
    }
}

/// With what is withheld, and the outcome but for its entry.
fn draw_up(
    reader: &Reader,
    guards: &Guards,
    ids: &[MessageId],
    cause: Cause,
    now: Micros,
) -> Result<(Intent, Vec<Withheld>, Outcome)> {
    let (mut intent, mut grounds, mut outcome) =
        (Intent::new(cause, 0, guards), Grounds::default(), Outcome::default());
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
                grounds.of(Ground::without_end(refusal.ground.clone())).messages.push(message.id.0);
                outcome.refusals.push(refusal);
            } else {
                intent.whole(reader, message)?;
            }
        }
    }
    outcome.changed = intent.messages();
    Ok((intent, grounds.into_list(), outcome))
}
