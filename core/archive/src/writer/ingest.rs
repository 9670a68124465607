//! What is new in these records?
//!
//! A record is compared with its message's stored events, opened from the vault, so that no hash of any content
//! has to be kept.

use std::sync::Arc;

use annals_log::Positions;
use annals_proto::{
    Action, Audit, Cause, Channel, Counts, EventRef, Item, MessageEvent, MessageId, MessageRow, Person, Position,
    Reading, RecipientRole, Record, Redaction, Resupply, SourceId, StoredReaction, item::Subject,
    message_event::Change, payload::Body,
};
use annals_vault::{Fingerprint, Fingerprinter};
use foldhash::HashMap;

use super::{
    Act, Transaction, Writer,
    admission::check_records,
    profiles::KnownProfiles,
    redaction::cuts_of,
    screening::{Screening, states_an_address},
};
use crate::{
    Arrival, Guard, Message, Reader, Result, Rules,
    message::{files_held, same_wording},
};

pub(super) struct Ingest<'a> {
    pub reader: &'a Reader,
    pub guard: Option<Arc<dyn Guard>>,
    rules: Option<Box<dyn Rules>>,
    pub transaction: Transaction,
    pub profiles: &'a mut KnownProfiles,
    pub source: Position,
    pub screening: Screening,
    /// What this transaction adds to the store's identities, and to messages that began before their event.
    identities: HashMap<Fingerprint, u64>,
    later_events: HashMap<u64, Vec<Position>>,
    pub resupplied: Positions,
    /// Messages that the source deleted, and that it brought back.
    deleted: Vec<u64>,
    undeleted: Vec<u64>,
}

/// A message's events so far, without those of undone imports: what they supplied counts as new again.
#[derive(Default)]
pub(super) struct Existing {
    pub row: MessageRow,
    pub facts: Vec<(EventRef, MessageEvent)>,
    /// What redactions cut from it, in any import.
    cuts: Option<Box<Redaction>>,
}

impl Writer {
    /// One commit for all the calls. The inner error is a call's own fault, and spares the others.
    pub(crate) fn ingest(&mut self, calls: Vec<(SourceId, Vec<Item>)>) -> Result<Vec<Result<Counts>>> {
        let reader = self.reader()?;
        let checks: Vec<_> = calls.iter().map(|(source, items)| self.check(&reader, *source, items)).collect();
        self.ingest_checked(&reader, calls, checks)
    }

    /// `checks` has a verdict for each call.
    pub(super) fn ingest_checked(
        &mut self,
        reader: &Reader,
        calls: Vec<(SourceId, Vec<Item>)>,
        checks: Vec<Result<()>>,
    ) -> Result<Vec<Result<Counts>>> {
        // Taken, so that a failure leaves no trace of profiles that were never committed.
        let mut profiles = std::mem::take(&mut self.profiles);
        let mut ingest = self.begin_ingest(reader, &mut profiles, calls.iter().map(|(_, items)| items.len()).sum())?;
        if let Some(rules) = &mut ingest.rules {
            calls.iter().for_each(|(_, items)| rules.expect(items));
        }
        let mut results = Vec::new();
        for ((source, items), check) in calls.into_iter().zip(checks) {
            results.push(if let Err(error) = check { Err(error) } else { Ok(ingest.call(source, items)?) });
        }
        let transaction = ingest.transaction;
        let may_link = reader.totals().restrictions > 0 && transaction.events.iter().any(states_an_address);
        self.commit(transaction)?;
        profiles.trim();
        self.profiles = profiles;
        if may_link {
            self.hide_restricted(&Act { actor: "annals".into(), ..Act::default() })?;
        }
        Ok(results)
    }

    /// How `items` would be counted. Nothing is stored.
    pub fn rehearse_ingest(&self, items: Vec<Item>) -> Result<Counts> {
        check_records(&items, &|_| true)?;
        let (reader, mut profiles) = (self.reader()?, KnownProfiles::default());
        let mut ingest = self.begin_ingest(&reader, &mut profiles, items.len())?;
        ingest.rules.iter_mut().for_each(|rules| rules.expect(&items));
        ingest.call(SourceId(Position::MAX), items)
    }

    fn begin_ingest<'a>(
        &self,
        reader: &'a Reader,
        profiles: &'a mut KnownProfiles,
        items: usize,
    ) -> Result<Ingest<'a>> {
        let mut transaction = self.begin();
        transaction.events.reserve(items);
        Ok(Ingest {
            rules: self.core.options.guard.as_ref().map(|guard| guard.rules(reader)).transpose()?,
            guard: self.core.options.guard.clone(),
            screening: Screening::default(),
            reader,
            transaction,
            profiles,
            source: 0,
            identities: HashMap::with_capacity_and_hasher(items, Default::default()),
            later_events: HashMap::default(),
            resupplied: Positions::new(),
            deleted: Vec::new(),
            undeleted: Vec::new(),
        })
    }
}

impl Ingest<'_> {
    fn call(&mut self, source: SourceId, items: Vec<Item>) -> Result<Counts> {
        self.source = source.0;
        let (mut counts, first) = (Counts::default(), self.transaction.next_position());
        for item in items {
            let channel = item.channel();
            match item.subject {
                Some(Subject::Record(record))
                    if self
                        .rules
                        .as_ref()
                        .is_some_and(|rules| rules.never_records(&Arrival { source, channel, record: &record })) =>
                {
                    counts.excluded += 1
                }
                Some(Subject::Record(record)) => self.record(channel, record, &mut counts)?,
                Some(Subject::Person(person)) => drop(self.person(channel, Some(&person))?),
                Some(Subject::Conversation(conversation)) if !conversation.key.is_empty() => {
                    self.profiles.conversation(
                        self.reader,
                        &mut self.transaction,
                        self.source,
                        channel,
                        &conversation,
                    )?;
                }
                Some(Subject::Departure(departure)) => self.depart(channel, &departure)?,
                Some(Subject::Succession(keys)) => {
                    self.profiles.succession(self.reader, &mut self.transaction, self.source, channel, keys)?;
                }
                _ => {}
            }
        }
        if !self.resupplied.is_empty() {
            let gaps = std::mem::take(&mut self.resupplied)
                .into_iter()
                .scan(0, |last, position| Some(position - std::mem::replace(last, position)));
            self.transaction.push(self.source, Body::Resupply(Resupply { gaps: gaps.collect(), import: 0 }));
        }
        let act = Act { actor: format!("source {source}"), ..Act::default() };
        for (action, targets) in [
            (Action::Forget, std::mem::take(&mut self.deleted)),
            (Action::Restore, std::mem::take(&mut self.undeleted)),
        ] {
            if !targets.is_empty() {
                let audit = Audit {
                    action: action.into(),
                    cause: Cause::Source.into(),
                    targets,
                    subject: source.0,
                    ..Audit::default()
                };
                self.transaction.audit(&act, audit, None);
            }
        }
        self.finish_screening(&act, first)?;
        Ok(counts)
    }

    fn record(&mut self, channel: Channel, mut record: Record, counts: &mut Counts) -> Result<()> {
        crate::echo::mute(&self.transaction.fingerprinter, &mut record);
        // Each key goes to one message. If two keys know different messages, the first counts.
        let (mut id, mut existing, mut identities, mut has_new_key) = (0, Existing::default(), Vec::new(), false);
        for key in std::iter::once(&record.key).chain(&record.aliases) {
            let fingerprint = self.fingerprint(channel, key);
            match self.identified_by(&fingerprint)? {
                None => has_new_key = true,
                Some(same) if same == id => {}
                Some(other) => {
                    let found = self.existing(other)?;
                    if found.row.purged {
                        counts.suppressed += 1;
                        return Ok(());
                    } else if id != 0 {
                        continue;
                    }
                    (id, existing) = (other, found);
                }
            }
            identities.extend(fingerprint);
        }
        for (name, suppresses) in [(&record.handle, false), (&record.likeness, true)] {
            if name.is_empty() {
                continue;
            }
            let fingerprint = self.fingerprint(channel, name);
            match self.identified_by(&fingerprint)?.filter(|&owner| owner != id) {
                None => identities.extend(fingerprint),
                Some(owner) if suppresses && id == 0 => {
                    let first_copy = self.existing(owner)?;
                    if first_copy.row.purged {
                        counts.suppressed += 1;
                        return Ok(());
                    }
                    existing.cuts = first_copy.cuts;
                }
                Some(_) => {}
            }
        }
        if self.reader.totals().erasures > 0 && !self.admits(channel, &mut record, id, &existing)? {
            counts.suppressed += 1;
            return Ok(());
        }
        let (mut changes, place) = (self.changes(channel, &mut record)?, std::mem::take(&mut record.place));
        let mut envelope = MessageEvent { message: id, identities, ..self.envelope(channel, record)? };
        let had_content = existing
            .facts
            .iter()
            .any(|(_, event)| matches!(event.change, Some(Change::Version(_) | Change::Deletion(_))));
        let (mut is_correction, mut is_sighting) =
            (false, self.sight(&place, &mut envelope, &existing)? || has_new_key);
        if !existing.facts.is_empty() {
            let standing = Message::fold(MessageId(id), existing.row.clone(), existing.facts.clone());
            let is_elsewhere = !standing.row.facts().conversations.contains(&envelope.conversation);
            let is_stated = existing.facts.iter().any(|(_, event)| event.reading() == Reading::Stated);
            is_correction = envelope.reading() == Reading::Told
                && (is_elsewhere || (!is_stated && standing.row.sent_at() != envelope.sent_at));
            is_sighting |= is_elsewhere && envelope.reading() == Reading::Stated;
        }
        if let Some(cuts) = existing.cuts.take() {
            self.keep_redacted(&existing, *cuts, &mut envelope, &mut changes, is_correction)?;
        }
        if !existing.facts.is_empty() {
            changes.retain(|change| {
                let covering = existing.facts.iter().find(|(_, event)| covers(event, change, envelope.reading()));
                self.resupplied
                    .extend(covering.filter(|(place, _)| place.source != self.source).map(|(place, _)| place.position));
                covering.is_none() || (is_correction && matches!(change, Change::Version(_)))
            });
        }
        *match (changes.is_empty() && !is_correction, had_content) {
            (true, _) => &mut counts.duplicate,
            (false, true) => &mut counts.updated,
            (false, false) => &mut counts.added,
        } += 1;
        if !changes.is_empty() || is_sighting || is_correction {
            self.store(envelope, changes);
        }
        Ok(())
    }

    fn store(&mut self, mut envelope: MessageEvent, mut changes: Vec<Change>) {
        let id = if envelope.message == 0 { self.transaction.next_position() } else { envelope.message };
        self.identities.extend(envelope.identities.as_chunks().0.iter().map(|fingerprint| (*fingerprint, id)));
        self.screen_stored(id);
        let last = changes.pop();
        for change in changes {
            self.push(id, MessageEvent { change: Some(change), ..envelope.clone() });
            envelope.message = id;
        }
        self.push(id, MessageEvent { change: last, ..envelope });
    }

    pub fn push(&mut self, id: u64, event: MessageEvent) {
        if let Some(Change::Deletion(deletion)) = &event.change {
            if deletion.undone { &mut self.undeleted } else { &mut self.deleted }.push(id);
        }
        let position = self.transaction.push(self.source, Body::Message(event));
        if position != id {
            self.later_events.entry(id).or_default().push(position);
        }
    }

    pub fn identified_by(&self, fingerprint: &Fingerprint) -> Result<Option<u64>> {
        self.identities.get(fingerprint).map_or_else(|| self.reader.rows().identity(fingerprint), |&id| Ok(Some(id)))
    }

    pub fn existing(&self, id: u64) -> Result<Existing> {
        let row = self.reader.row(MessageId(id))?.unwrap_or_default();
        let mut facts = self.reader.events_of(&row)?;
        let cuts = cuts_of(facts.iter().map(|(_, event)| event));
        facts.retain(|(place, _)| !place.withdrawn && !place.masked);
        let pending = Some(&id)
            .filter(|&&id| id >= self.transaction.first)
            .into_iter()
            .chain(self.later_events.get(&id).into_iter().flatten());
        for event in pending.map(|position| &self.transaction.events[(position - self.transaction.first) as usize]) {
            if let Some(Body::Message(message)) = &event.payload.body {
                facts.push((
                    EventRef { position: event.position, source: event.signer, ..EventRef::default() },
                    message.clone(),
                ));
            }
        }
        Ok(Existing { row, facts, cuts })
    }

    fn changes(&mut self, channel: Channel, record: &mut Record) -> Result<Vec<Change>> {
        let mut changes: Vec<_> = record.versions.drain(..).map(Change::Version).collect();
        changes.extend(record.deletion.take().map(Change::Deletion));
        for reaction in record.reactions.drain(..) {
            let person = self.person(channel, reaction.person.as_ref())?;
            let change = Change::Reaction(StoredReaction {
                person,
                emoji: reaction.emoji,
                at: reaction.at,
                removed: reaction.removed,
            });
            if !changes.contains(&change) {
                changes.push(change);
            }
        }
        Ok(changes)
    }

    fn envelope(&mut self, channel: Channel, record: Record) -> Result<MessageEvent> {
        let conversation = record.conversation.as_ref().expect("records were checked");
        let link = |key: &str| if key.is_empty() { Vec::new() } else { self.fingerprint(channel, key).into() };
        let (parent, thread) =
            (link(&record.parent), link(if record.thread == record.parent { "" } else { &record.thread }));
        let roles = record.roles.iter().copied().chain(std::iter::repeat(0)).zip(&record.recipients);
        let roles = roles.filter(|(_, person)| !person.key.is_empty());
        Ok(MessageEvent {
            roles: roles.map(|(roles, _)| if roles == 0 { RecipientRole::To as u8 } else { roles }).collect(),
            delivered_at: record.delivered_at,
            conversation: self.profiles.conversation(
                self.reader,
                &mut self.transaction,
                self.source,
                channel,
                conversation,
            )?,
            author: self.person(channel, record.author.as_ref())?,
            recipients: self.people(channel, &record.recipients)?,
            mentions: self.people(channel, &record.mentions)?,
            channel: channel.into(),
            origin_id: record.origin_id,
            sent_at: record.sent_at,
            kind: record.kind,
            reading: record.reading,
            parent,
            thread,
            ..MessageEvent::default()
        })
    }

    /// Zero for nobody.
    fn person(&mut self, channel: Channel, person: Option<&Person>) -> Result<u64> {
        let Some(person) = person.filter(|person| !person.key.is_empty()) else { return Ok(0) };
        self.profiles.person(self.reader, &mut self.transaction, self.source, channel, person)
    }

    fn people(&mut self, channel: Channel, people: &[Person]) -> Result<Vec<u64>> {
        people.iter().filter(|person| !person.key.is_empty()).map(|person| self.person(channel, Some(person))).collect()
    }

    pub fn fingerprint(&self, channel: Channel, key: &str) -> Fingerprint {
        key_fingerprint(&self.transaction.fingerprinter, channel, key)
    }
}

pub(crate) fn key_fingerprint(fingerprinter: &Fingerprinter, channel: Channel, key: &str) -> Fingerprint {
    fingerprinter.of([b'm', channel as u8], key.as_bytes())
}

/// Whether a stored event already says all that `change` does.
fn covers(stored: &MessageEvent, change: &Change, reading: Reading) -> bool {
    let times_are_exact = reading == Reading::Stated && stored.reading() == Reading::Stated;
    // A time that the source states is worth having where we had only worked one out.
    if reading == Reading::Stated && !times_are_exact {
        return false;
    }
    match (&stored.change, change) {
        (Some(Change::Version(old)), Change::Version(new)) => {
            same_wording(old, new)
                && files_held(old) >= files_held(new)
                && (!times_are_exact || old.edited_at == new.edited_at)
        }
        (Some(Change::Deletion(old)), Change::Deletion(new)) => {
            old.undone == new.undone && (!times_are_exact || old.at == new.at)
        }
        (Some(Change::Reaction(old)), Change::Reaction(new)) => old == new,
        _ => false,
    }
}
