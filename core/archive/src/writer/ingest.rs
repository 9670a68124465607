//! What is new in these records?
//!
//! A record is compared with its message's stored events, opened from the vault, so that no hash of any content
//! has to be kept.

use std::sync::Arc;

use annals_log::Positions;
use annals_proto::{
    Action, Audit, Cause, Channel, Conversation, Counts, Forward, Item, MessageEvent, Person, Position, READER_VERSION,
    Reading, RecipientRole, Record, RejectedRow, Resupply, SourceId, StoredReaction, item::Subject,
    message_event::Change, payload::Body,
};
use annals_vault::{Fingerprint, Fingerprinter};
use foldhash::{HashMap, HashSet};

use super::returns::Chats;
use super::{
    Act, Transaction, Writer,
    admission::check_records,
    calls::{Call, Ingested},
    existing::Existing,
    profiles::KnownProfiles,
    screening::{Screening, states_an_address},
    sightings::MailCopy,
};
use crate::{
    Exclusions, Guard, Reader, Result,
    message::{chosen_reading, is_filed_for_good},
    resemblance::Marks,
};

pub(super) struct Ingest<'a> {
    pub reader: &'a Reader,
    pub guard: Option<Arc<dyn Guard>>,
    pub exclusions: Option<Arc<dyn Exclusions>>,
    pub transaction: Transaction,
    pub profiles: &'a mut KnownProfiles,
    pub source: Position,
    pub screening: Screening,
    /// What this transaction adds to the store's identities, and to messages that began before their event.
    identities: HashMap<Fingerprint, u64>,
    pub later_events: HashMap<u64, Vec<Position>>,
    /// Messages with many events, which are not to be opened again.
    pub opened: HashMap<u64, Existing>,
    pub source_names: HashMap<Position, String>,
    /// By phone number, the user id that it belongs to.
    pub first_holders: HashMap<String, String>,
    /// For each row of this call whose key another source had taken: the key's fingerprint, and the row's handle.
    pub handles: HashMap<Fingerprint, Fingerprint>,
    pub resupplied: Positions,
    /// By call, the event of this transaction that has its result.
    pub results: HashMap<Fingerprint, Position>,
    /// By source and conversation, for posted items.
    pub brought_by_another: HashMap<(Position, u64), bool>,
    /// Messages that the source deleted, and that it brought back.
    deleted: Vec<u64>,
    undeleted: Vec<u64>,
}

/// Which message a record is.
pub(super) enum Identity {
    Message(Box<Found>),
    Purged,
    /// It claims a message that it cannot be, for this reason.
    Conflicting(&'static str),
}

#[derive(Default)]
pub(super) struct Found {
    /// Zero for a new one.
    pub id: u64,
    pub existing: Existing,
    /// The fingerprints for its events, end to end.
    pub identities: Vec<u8>,
    pub has_new_key: bool,
    /// What names its parent, if not the fingerprint of the record's `parent`.
    pub parent: Option<Fingerprint>,
}

impl Writer {
    /// One commit for all the calls. The inner error is a call's own fault, and spares the others.
    pub(crate) fn ingest(&mut self, calls: Vec<Call>) -> Result<Vec<Result<Ingested>>> {
        let reader = self.reader()?;
        let checks: Vec<_> = calls.iter().map(|call| self.check(&reader, call.source, &call.items)).collect();
        self.ingest_checked(&reader, calls, checks)
    }

    /// `checks` has a verdict for each call.
    pub(super) fn ingest_checked(
        &mut self,
        reader: &Reader,
        mut calls: Vec<Call>,
        checks: Vec<Result<()>>,
    ) -> Result<Vec<Result<Ingested>>> {
        // Taken, so that a failure leaves no trace of profiles that were never committed.
        let mut profiles = std::mem::take(&mut self.profiles);
        let mut ingest = self.begin_ingest(reader, &mut profiles, calls.iter().map(|call| call.items.len()).sum())?;
        calls.iter_mut().try_for_each(|call| ingest.tie_names_to_source(call.source.0, &mut call.items))?;
        calls.iter_mut().try_for_each(|call| ingest.tell_holders_apart(&mut call.items))?;
        calls.iter().try_for_each(|call| ingest.expect(&call.items))?;
        let mut results = Vec::new();
        for (call, check) in calls.into_iter().zip(checks) {
            results.push(if let Err(error) = check { Err(error) } else { Ok(ingest.call_once(call)?) });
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

    /// What would become of `items`, coming from a source of this name. Nothing is stored.
    pub fn rehearse_ingest(&self, source: &str, mut items: Vec<Item>) -> Result<Ingested> {
        check_records(&items, &|_| true)?;
        let (reader, mut profiles) = (self.reader()?, KnownProfiles::default());
        let mut ingest = self.begin_ingest(&reader, &mut profiles, items.len())?;
        ingest.source_names.insert(Position::MAX, source.into());
        ingest.tie_names_to_source(Position::MAX, &mut items)?;
        ingest.expect(&items)?;
        ingest.call(SourceId(Position::MAX), items)
    }

    pub(super) fn begin_ingest<'a>(
        &self,
        reader: &'a Reader,
        profiles: &'a mut KnownProfiles,
        items: usize,
    ) -> Result<Ingest<'a>> {
        let mut transaction = self.begin();
        transaction.events.reserve(items);
        Ok(Ingest {
            exclusions: self.core.options.guard.as_ref().map_or(Ok(None), |guard| guard.exclusions(reader))?,
            guard: self.core.options.guard.clone(),
            screening: Screening::default(),
            reader,
            transaction,
            profiles,
            source: 0,
            identities: HashMap::with_capacity_and_hasher(items, Default::default()),
            later_events: HashMap::default(),
            opened: HashMap::default(),
            source_names: HashMap::default(),
            first_holders: HashMap::default(),
            handles: HashMap::default(),
            resupplied: Positions::new(),
            results: HashMap::default(),
            brought_by_another: HashMap::default(),
            deleted: Vec::new(),
            undeleted: Vec::new(),
        })
    }
}

impl Ingest<'_> {
    pub(super) fn call(&mut self, source: SourceId, items: Vec<Item>) -> Result<Ingested> {
        self.source = source.0;
        let (mut counts, first) = (Counts::default(), self.transaction.next_position());
        let mut rejections = Vec::new();
        self.screening.chats = if self.reader.totals().has_forgotten { Chats::among(&items) } else { Chats::default() };
        for (index, mut item) in items.into_iter().enumerate() {
            let channel = item.channel();
            let refusal = if item.posted { self.confine(&mut item, first)? } else { None };
            match item.subject {
                Some(Subject::Record(record)) => match self.identify_allowed(channel, &record, item.posted, refusal)? {
                    Identity::Message(mut found) => {
                        self.record(channel, record, index, &mut found, &mut counts)?;
                        self.put_back(found.id, found.existing);
                    }
                    Identity::Purged => counts.suppressed += 1,
                    Identity::Conflicting(reason) => {
                        counts.rejected += 1;
                        let line = record.row.map_or(0, |row| row.line);
                        rejections.push(RejectedRow { item: index as u64, line, reason: reason.into() });
                    }
                },
                Some(Subject::Person(person)) => drop(self.person(channel, Some(&person))?),
                Some(Subject::Conversation(conversation)) if !conversation.key.is_empty() => {
                    self.conversation(channel, &conversation)?;
                }
                Some(Subject::Departure(departure)) => self.depart(channel, &departure)?,
                Some(Subject::Succession(keys)) => {
                    self.profiles.succession(self.reader, &mut self.transaction, self.source, channel, keys)?;
                }
                _ => {}
            }
        }
        self.mend_replies(first);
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
        let resembling = std::mem::take(&mut self.screening.resembling);
        Ok(Ingested { counts: Counts { resembling: resembling.len() as u64, ..counts }, rejections, resembling })
    }

    fn identify_allowed(
        &mut self,
        channel: Channel,
        record: &Record,
        is_posted: bool,
        refusal: Option<&'static str>,
    ) -> Result<Identity> {
        Ok(match refusal.map_or_else(|| self.identify(channel, record), |why| Ok(Identity::Conflicting(why)))? {
            Identity::Message(found) if is_posted && !self.may_add_to(channel, record, &found)? => {
                self.put_back(found.id, found.existing);
                Identity::Conflicting(super::posted::CANNOT_MOVE)
            }
            identity => identity,
        })
    }

    fn identify(&mut self, channel: Channel, record: &Record) -> Result<Identity> {
        if let Some(row) = &record.row {
            return self.identify_row(channel, record, row);
        }
        // Each key goes to one message. If two keys know different messages, the first counts.
        let mut found = Box::<Found>::default();
        for key in std::iter::once(&record.key).chain(&record.aliases) {
            let fingerprint = self.fingerprint(channel, key);
            match self.identified_by(&fingerprint)? {
                None => found.has_new_key = true,
                Some(same) if same == found.id => {}
                Some(other) => {
                    let existing = self.take_existing(other)?;
                    if existing.row.purged {
                        return Ok(Identity::Purged);
                    } else if found.id != 0 {
                        self.put_back(other, existing);
                        continue;
                    }
                    (found.id, found.existing) = (other, existing);
                }
            }
            found.identities.extend(fingerprint);
        }
        if !record.undated_key.is_empty() && self.is_purged_undated(channel, record, &mut found)? {
            return Ok(Identity::Purged);
        }
        for name in [&record.handle, &record.likeness].into_iter().filter(|name| !name.is_empty()) {
            let fingerprint = self.fingerprint(channel, name);
            if self.identified_by(&fingerprint)?.is_none_or(|owner| owner == found.id) {
                found.identities.extend(fingerprint);
            }
        }
        Ok(Identity::Message(found))
    }

    fn record(
        &mut self,
        channel: Channel,
        mut record: Record,
        item: usize,
        found: &mut Found,
        counts: &mut Counts,
    ) -> Result<()> {
        if self.is_excluded(channel, &record, &found.existing)? {
            counts.excluded += 1;
            return Ok(());
        }
        crate::echo::mute(&self.transaction.fingerprinter, &mut record);
        self.adopt_namesakes(channel, &record, &found.existing.row)?;
        if !self.screen(channel, &mut record, item, found)? {
            counts.suppressed += 1;
            return Ok(());
        }
        let (id, identities, existing) = (found.id, std::mem::take(&mut found.identities), &found.existing);
        let (mut changes, place) = (self.changes(channel, &mut record)?, std::mem::take(&mut record.place));

        let files_are_forwarded = record.files_are_forwarded;
        let mut envelope = MessageEvent { message: id, identities, ..self.envelope(channel, record)? };
        if let Some(parent) = found.parent {
            envelope.parent = parent.into();
        }
        let mut is_sighting = self.sight(&place, &mut envelope, existing)? || found.has_new_key;
        let mut is_correction = false;
        if !existing.facts.is_empty() {
            let events = existing.envelopes().map(|(_, event)| event);
            let chosen = chosen_reading(events.clone());
            let is_stated = events.clone().any(|event| event.reading() == Reading::Stated);
            let mut filed = events.filter(|event| is_filed_for_good(event)).chain(chosen);
            let is_elsewhere = !filed.any(|event| event.conversation == envelope.conversation);
            let is_moved = is_elsewhere && !is_filed_for_good(&envelope);
            let is_redated = !is_stated && chosen.and_then(|event| event.sent_at) != envelope.sent_at;
            is_correction = envelope.reading() == Reading::Told && (is_moved || is_redated);
            is_sighting |= is_elsewhere && is_filed_for_good(&envelope);
        }
        if channel == Channel::Email && id != 0 {
            match self.mail_copy(&mut envelope, existing)? {
                MailCopy::Known => {}
                MailCopy::News => is_sighting = true,
                MailCopy::Purged => {
                    counts.suppressed += 1;
                    return Ok(());
                }
            }
        } else if existing.has_text || existing.row.facts().has_text {
            // A repeat or an edit is not a delivery.
            envelope.delivered_at = None;
        }
        self.cut_on_arrival(existing, &mut envelope, &mut changes, files_are_forwarded, is_correction)?;
        changes.retain(|change| {
            let covering = existing.covering(change, envelope.reading());
            self.resupplied.extend(covering.filter(|place| place.source != self.source).map(|place| place.position));
            covering.is_none() || (is_correction && matches!(change, Change::Version(_)))
        });
        *match (changes.is_empty() && !is_correction, existing.has_text || existing.has_deletion) {
            (true, _) => &mut counts.duplicate,
            (false, true) => &mut counts.updated,
            (false, false) => &mut counts.added,
        } += 1;
        if !changes.is_empty() || is_sighting || is_correction {
            if self.reader.totals().has_forgotten {
                self.screen_quotes(&envelope, !existing.has_text)?;
            }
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

    fn changes(&mut self, channel: Channel, record: &mut Record) -> Result<Vec<Change>> {
        for version in record.versions.iter_mut().filter(|version| version.depends_on_readers(channel)) {
            version.reader = READER_VERSION;
        }
        let mut changes: Vec<_> = record.versions.drain(..).map(Change::Version).collect();
        changes.extend(record.deletion.take().map(Change::Deletion));
        let mut seen = HashSet::default();
        for reaction in record.reactions.drain(..) {
            let person = self.person(channel, reaction.person.as_ref())?;
            let reaction = StoredReaction { person, emoji: reaction.emoji, at: reaction.at, removed: reaction.removed };
            if seen.insert(reaction.clone()) {
                changes.push(Change::Reaction(reaction));
            }
        }
        Ok(changes)
    }

    fn envelope(&mut self, channel: Channel, record: Record) -> Result<MessageEvent> {
        let conversation = record.conversation.as_ref().expect("records were checked");
        let link = |key: &str| if key.is_empty() { Vec::new() } else { self.fingerprint(channel, key).into() };
        let (parent, thread) =
            (link(&record.parent), link(if record.thread == record.parent { "" } else { &record.thread }));
        let marks = Marks(&self.transaction.fingerprinter);
        let names = |it: &Forward| [self.fingerprint(channel, &it.key), marks.of_forward(channel, it)];
        let forwarded = record.forwarded.iter().flat_map(names).flatten().collect();
        let roles = record.roles.iter().copied().chain(std::iter::repeat(0)).zip(&record.recipients);
        let roles = roles.filter(|(_, person)| !person.key.is_empty());
        Ok(MessageEvent {
            roles: roles.map(|(roles, _)| if roles == 0 { RecipientRole::To as u8 } else { roles }).collect(),
            delivered_at: record.delivered_at,
            conversation: self.conversation(channel, conversation)?,
            mailbox: match &record.mailbox {
                Some(mailbox) if !mailbox.key.is_empty() => self.conversation(channel, mailbox)?,
                _ => 0,
            },
            aside_in: record.group_of_aside().map_or(Ok(0), |group| self.conversation(channel, &group))?,
            author: self.person(channel, record.author.as_ref())?,
            senders: self.people(channel, &record.senders)?,
            recipients: self.people(channel, &record.recipients)?,
            mentions: self.people(channel, &record.mentions)?,
            channel: channel.into(),
            origin_id: record.origin_id,
            sent_at: record.sent_at,
            kind: record.kind,
            reading: record.reading,
            parent,
            thread,
            forwarded,
            ..MessageEvent::default()
        })
    }

    pub(super) fn conversation(&mut self, channel: Channel, conversation: &Conversation) -> Result<u64> {
        self.profiles.conversation(self.reader, &mut self.transaction, self.source, channel, conversation)
    }

    /// Zero for nobody.
    pub(super) fn person(&mut self, channel: Channel, person: Option<&Person>) -> Result<u64> {
        let Some(person) = person.filter(|person| !person.key.is_empty()) else { return Ok(0) };
        if let Some(&(_, id)) = self.screening.adopted.iter().find(|(key, _)| *key == person.key) {
            return Ok(id);
        }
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
