//! How does a run of events change the store?
//!
//! Each touched message is folded again from all its surviving events. So the store after a purge is the store of a
//! replay in which those payloads never opened, with no undoing to get wrong.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ops::Range,
};

use annals_log::Hash;
use annals_proto::{
    Action, Audit, AuditRow, Cause, ConversationId, DerivedId, Detail, Erased, EventRef, Mask, MaskedCopy,
    MessageEvent, MessageId, MessageRow, Micros, PersonId, Position, ProfileRow, State, StoreTotals, Tombstone,
    Treatment, detail::About, payload::Body,
};
use prost::Message as _;
use rocksdb::WriteBatch;

use super::{
    Rows, Store,
    derived::{self, DerivedDrafts},
    filters,
    keys::{self, Key},
    pages, registers,
    sealing::IDS_PER_RUN,
    timelines,
};
use crate::{
    Bookmark, Changes, Message, Register, Result,
    event::{Event, Events},
    profile::stated_visibility,
};

/// A run's changes, worked out and not yet written.
pub(crate) struct Projection<'a> {
    before: Rows,
    changes: Changes,
    events: &'a Events,
    totals: StoreTotals,
    messages: BTreeMap<u64, Box<Draft>>,
    people: BTreeMap<u64, ProfileRow>,
    conversations: BTreeMap<u64, ProfileRow>,
    derived: DerivedDrafts,
    /// The table and run of each filter that changes.
    refiltered: Vec<(u8, u64)>,
    /// Where in `values` each key's value lies; `None` deletes the key.
    writes: Vec<(Key, Option<Range<usize>>)>,
    values: Vec<u8>,
    batch: WriteBatch,
}

#[derive(Default)]
struct Draft {
    /// Its row before this run.
    was: Option<Box<MessageRow>>,
    row: MessageRow,
    /// This run's events, which need not be opened again.
    fresh: Vec<(Position, MessageEvent)>,
}

impl Store {
    /// Applies the events that follow the store's position, all or none.
    pub fn project(&self, events: &Events, run: Vec<Event>, last_header: Hash) -> Result<Changes> {
        self.write(self.prepare(events, run)?, last_header)
    }

    /// The first half of `project`. It opens none of the run's events, so they need not be stored yet.
    pub fn prepare<'a>(&self, events: &'a Events, run: Vec<Event>) -> Result<Projection<'a>> {
        self.keyring.extend_to(run.last().map_or(0, |event| event.position + 1))?;
        let before = self.rows()?;
        let from = before.bookmark();
        assert_eq!(run.first().map(|event| event.position), Some(from.position), "events are applied in order");
        let mut projection = Projection {
            totals: StoreTotals { position: from.position + run.len() as u64, ..before.totals.clone() },
            changes: Changes { from: from.position, ..Changes::default() },
            before,
            events,
            messages: BTreeMap::new(),
            people: BTreeMap::new(),
            conversations: BTreeMap::new(),
            derived: DerivedDrafts::default(),
            refiltered: Vec::new(),
            writes: Vec::with_capacity(run.len() * 2),
            values: Vec::with_capacity(run.len() * 96),
            batch: WriteBatch::with_capacity_bytes(run.len() * 160),
        };
        run.into_iter().try_for_each(|event| projection.event(event))?;
        projection.finish_messages()?;
        projection.finish_derived()?;
        projection.batch_writes();
        Ok(projection)
    }

    /// The second half, once the run is durable.
    pub fn write(&self, mut projection: Projection<'_>, last_header: Hash) -> Result<Changes> {
        projection.finish_profiles()?;
        projection.batch_writes();
        projection.changes.reached = Some(Bookmark { position: projection.totals.position, last_header });
        projection.totals.last_header = last_header.into();
        projection.batch.put(Key::new(keys::TOTALS), projection.totals.encode_to_vec());
        for (table, run) in projection.refiltered {
            self.filters.invalidate(table, run, projection.totals.position);
        }
        self.write_batch(projection.batch)?;
        Ok(projection.changes)
    }
}

/// A zero in an event's payload means that the event is the first of its subject.
fn id_or_first(id: u64, position: Position) -> u64 {
    if id == 0 { position } else { id }
}

impl Projection<'_> {
    fn event(&mut self, event: Event) -> Result<()> {
        let Event { position, signer, recorded_at, audit, payload } = event;
        if let Some(call) = payload.result.and_then(|result| <[u8; 16]>::try_from(result.call).ok()) {
            self.put(Key::new(keys::CALL).bytes(&call), &position);
        }
        match (payload.body, audit) {
            (Some(Body::Message(message)), _) => {
                let id = id_or_first(message.message, position);
                self.identify(&message.identities, id);
                let draft = self.message(id, position)?;
                let mut place = EventRef { position, source: signer, recorded_at, ..EventRef::default() };
                if let Some(old) = message.redaction.as_ref().and_then(|redaction| redaction.replaces) {
                    (place.source, place.recorded_at) = (old.source, old.recorded_at);
                    (place.withdrawn, place.stands_for) = (old.withdrawn, old.position);
                }
                if let Some(rereading) = &message.rereading
                    && let Some(read) = draft.row.events.iter().find(|event| event.position == rereading.event)
                {
                    place = EventRef { position, stands_for: 0, reread_event: read.position, ..*read };
                }
                draft.row.events.push(place);
                draft.fresh.reserve_exact(1);
                draft.fresh.push((position, message));
            }
            (Some(Body::Person(profile)), _) => {
                let id = id_or_first(profile.id, position);
                self.identify(&profile.identity, id);
                self.add_addresses(id, position, &profile.address)?;
                let row = self.person(id, position)?;
                row.events.push(position);
                row.erased = profile.erased.or(row.erased);
            }
            (Some(Body::Conversation(profile)), _) => {
                let id = id_or_first(profile.id, position);
                self.identify(&profile.identity, id);
                self.conversation(id, position)?.events.push(position);
                if id != position && profile.visibility() > annals_proto::Visibility::Open {
                    self.totals.hidden_until = position + 1;
                }
            }
            (Some(Body::Resupply(resupply)), _) => {
                let import = if resupply.import == 0 { signer } else { resupply.import };
                self.put(Key::new(keys::RESUPPLY).number(import).number(position), &());
            }
            (Some(Body::Derived(derived)), _) => {
                self.derived.add(position, recorded_at, derived);
                self.touch(position, keys::DERIVED, position);
            }
            (Some(Body::Detail(detail)), Some(audit)) => {
                for id in self.derived.audit(&self.before, &audit, &detail)? {
                    self.touch(position, keys::DERIVED, id);
                }
                self.audit(position, recorded_at, &audit, &detail)?;
                let entry = registers::Entry { position, recorded_at, audit: &audit, detail: &detail };
                for (key, value) in entry.writes(&self.events.fingerprinter) {
                    self.put_or_delete(key, value);
                }
                self.put(Key::new(keys::BY_ACTION).number(audit.action as u64).number(position), &());
                self.put(Key::new(keys::AUDIT).number(position), &AuditRow { audit: Some(*audit), recorded_at });
            }
            _ => {}
        }
        Ok(())
    }

    fn audit(&mut self, position: Position, at: Micros, audit: &Audit, detail: &Detail) -> Result<()> {
        let (action, cause) = (audit.action(), audit.cause());
        let hides = matches!(action, Action::Forget | Action::Purge | Action::ImportUndo | Action::SetVisibility);
        // A wiki whose scope has narrowed must not keep what it had.
        let hides = hides || matches!(action, Action::WikiSet | Action::WikiRemove);
        let hides = hides || matches!(action, Action::Mask | Action::Unmask);
        self.totals.has_forgotten |= matches!(action, Action::Purge | Action::Redact | Action::Mask)
            || (action == Action::Forget && matches!(cause, Cause::Manual | Cause::Erasure));
        let masks_replies = matches!(cause, Cause::Manual | Cause::Erasure | Cause::Resemblance)
            && detail.copies.is_none_or(|copies| copies.treatment() != Treatment::Kept);
        let cuts_forwards = detail.copies.is_some_and(|copies| copies.treatment() == Treatment::Destroyed);
        if let Some(About::Resemblances(known)) = &detail.about {
            known.messages.iter().for_each(|it| self.identify(&it.fingerprints, it.message));
        }
        if hides || matches!(action, Action::Redact | Action::Erase | Action::Restore | Action::ImportRedo) {
            self.totals.hidden_until = position + 1;
        }
        let changes_access = matches!(Register::of(action), Some(Register::Tokens | Register::Grants))
            || matches!(action, Action::AccountSet | Action::GroupSet | Action::GroupJoin | Action::GroupLeave)
            || (action == Action::Purge && audit.targets.is_empty());
        if changes_access {
            self.totals.access_changed = position + 1;
        }
        let is_named = |event: &EventRef| audit.positions.binary_search(&event.position).is_ok();
        match (action, &detail.about) {
            // The deletion's own event has the effect. The entry only puts it in the trail.
            (Action::Forget | Action::Restore, _) if cause == Cause::Source => {}
            (Action::Forget, _) => self.each_target(audit, position, |row| {
                row.tombstones.retain(|tombstone| tombstone.cause() != cause);
                row.tombstones.push(Tombstone { cause: cause.into(), position, at });
                row.masks_replies |= masks_replies;
                row.cuts_forwards |= cuts_forwards;
            })?,
            (Action::Restore, _) => self.each_target(audit, position, |row| {
                row.tombstones.retain(|tombstone| tombstone.cause() != cause);
                if cause == Cause::Manual {
                    row.tombstones.retain(|it| !matches!(it.cause(), Cause::Rule | Cause::Resemblance));
                    (row.restored, row.masks_replies, row.cuts_forwards) = (position, false, false);
                }
            })?,
            (Action::ImportUndo | Action::ImportRedo, _) => self.each_target(audit, position, |row| {
                row.events
                    .iter_mut()
                    .filter(|event| is_named(event))
                    .for_each(|event| event.withdrawn = action == Action::ImportUndo);
            })?,
            (Action::Purge, Some(About::Purge(intent))) => {
                for identities in &intent.messages {
                    self.identify(&identities.fingerprints, identities.message);
                    self.message(identities.message, position)?.row.events.retain(|event| !is_named(event));
                }
                for profile in &intent.people {
                    self.identify(&profile.identity, profile.person);
                    self.add_addresses(profile.person, position, &profile.addresses)?;
                    self.person(profile.person, position)?
                        .events
                        .retain(|event| audit.positions.binary_search(event).is_err());
                }
                let stays = |event: &Position| audit.positions.binary_search(event).is_err();
                for &id in &intent.cut_people {
                    self.person(id, position)?.events.retain(stays);
                }
                for &id in &intent.cut_conversations {
                    self.conversation(id, position)?.events.retain(stays);
                    self.totals.has_cut_names = true;
                }
                self.each_target(audit, position, |row| {
                    *row = MessageRow {
                        purged: true,
                        masks_replies: masks_replies || row.masks_replies,
                        cuts_forwards: cuts_forwards || row.cuts_forwards,
                        ..MessageRow::default()
                    }
                })?;
                for &id in &intent.memos {
                    self.message(id, position)?.row.purged_memo = true;
                    self.writes.push((Key::new(keys::MEMO).number(id), None));
                }
            }
            (Action::Redact, _) => self.each_target(audit, position, |row| {
                row.events.iter_mut().filter(|event| is_named(event)).for_each(|event| event.replaced = true);
            })?,
            (Action::Mask, Some(About::Masking(masking))) => {
                for MaskedCopy { message, stretches } in &masking.copies {
                    self.message(*message, position)?
                        .row
                        .masks
                        .push(Mask { entry: position, stretches: stretches.clone() });
                }
            }
            (Action::Unmask, _) => self.each_target(audit, position, |row| {
                let stays = |source| !audit.positions.is_empty() && audit.positions.binary_search(&source).is_err();
                row.masks.iter_mut().for_each(|mask| mask.stretches.retain(|stretch| stays(stretch.source)));
                row.masks.retain(|mask| !mask.stretches.is_empty());
            })?,
            (Action::Reread, Some(About::Reread(reread))) => self.each_target(audit, position, |row| {
                row.reread_by = reread.reader;
                row.recognised = if reread.with_recognition { position } else { row.recognised };
            })?,
            (Action::UnreadRelease, _) => self.each_target(audit, position, |row| row.unread_released = true)?,
            (Action::Erase, _) => {
                self.totals.erasures += 1;
                for &id in &audit.targets {
                    self.person(id, position)?.erased = Some(Erased { request: position, until: at });
                }
            }
            (Action::DerivedApprove | Action::DerivedWithdraw, _) => self.totals.hidden_until = position + 1,
            (Action::Init | Action::Migrate, _) => {
                (self.totals.format, self.totals.format_since) = (audit.format.max(1), position);
            }
            (Action::PeopleLink | Action::PeopleUnlink, _) => {
                self.totals.people_changed = position + 1;
                self.totals.links_changed = position + 1;
            }
            (Action::Restrict, _) => self.totals.restrictions += 1,
            (Action::RestrictLift, _) => self.totals.restrictions = self.totals.restrictions.saturating_sub(1),
            (Action::SetVisibility, Some(About::Visibility(visibility))) => {
                for &id in &audit.targets {
                    self.conversation(id, position)?.set = *visibility;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A target may have no row yet, in a replay where its first events no longer open.
    fn each_target(&mut self, audit: &Audit, position: Position, change: impl Fn(&mut MessageRow)) -> Result<()> {
        audit.targets.iter().try_for_each(|&id| self.message(id, position).map(|draft| change(&mut draft.row)))
    }

    fn message(&mut self, id: u64, position: Position) -> Result<&mut Draft> {
        if id != position {
            self.touch(position, keys::MESSAGE, id);
        }
        Ok(match self.messages.entry(id) {
            Entry::Occupied(draft) => draft.into_mut(),
            Entry::Vacant(place) if id >= self.before.totals.position => place.insert(Box::default()),
            Entry::Vacant(place) => {
                let row = self.before.message(MessageId(id))?.unwrap_or_default();
                place.insert(Box::new(Draft { was: Some(Box::new(row.clone())), row, fresh: Vec::new() }))
            }
        })
    }

    fn person(&mut self, id: u64, position: Position) -> Result<&mut ProfileRow> {
        self.touch(position, keys::PERSON, id);
        self.totals.people_changed = position + 1;
        Ok(match self.people.entry(id) {
            Entry::Occupied(row) => row.into_mut(),
            Entry::Vacant(place) => place.insert(self.before.person(PersonId(id))?.unwrap_or_default()),
        })
    }

    fn add_addresses(&mut self, id: u64, position: Position, fingerprints: &[u8]) -> Result<()> {
        for fingerprint in fingerprints.as_chunks::<16>().0 {
            self.put(Key::new(keys::BY_ADDRESS).bytes(fingerprint).number(id), &());
            let addresses = &mut self.person(id, position)?.addresses;
            if let Err(index) = addresses.as_chunks().0.binary_search(fingerprint) {
                addresses.splice(index * 16..index * 16, *fingerprint);
            }
        }
        Ok(())
    }

    fn conversation(&mut self, id: u64, position: Position) -> Result<&mut ProfileRow> {
        self.touch(position, keys::CONVERSATION, id);
        self.totals.conversations_changed = position + 1;
        Ok(match self.conversations.entry(id) {
            Entry::Occupied(row) => row.into_mut(),
            Entry::Vacant(place) => place.insert(self.before.conversation(ConversationId(id))?.unwrap_or_default()),
        })
    }

    fn finish_profiles(&mut self) -> Result<()> {
        for (id, row) in std::mem::take(&mut self.people) {
            self.put(Key::new(keys::PERSON).number(id), &row);
            self.changes.people.push(PersonId(id));
        }
        for (id, mut row) in std::mem::take(&mut self.conversations) {
            let profiles = self.events.conversation_profiles(&row.events)?;
            row.set_stated(stated_visibility(&profiles));
            self.put(Key::new(keys::CONVERSATION).number(id), &row);
            self.changes.conversations.push(ConversationId(id));
        }
        Ok(())
    }

    fn finish_messages(&mut self) -> Result<()> {
        let mut other_rows = Vec::new();
        self.changes.messages.reserve(self.messages.len());
        let mut edits = Vec::with_capacity(self.messages.len() * 2);
        for (id, draft) in std::mem::take(&mut self.messages) {
            let Draft { was, row, fresh } = *draft;
            if let Some(was) = was {
                self.count(&was, -1);

                edits.extend(timelines::removals(id, &was));
            }
            if row.purged {
                self.count(&row, 1);
                self.changes.purged.extend((!row.is_memo()).then_some(MessageId(id)));
                other_rows.push((MessageId(id), row));
                continue;
            }
            let message = self.fold(MessageId(id), row, fresh)?;
            self.count(&message.row, 1);

            edits.extend(timelines::additions(id, &message.row));
            if message.row.is_memo() {
                self.put(Key::new(keys::MEMO).number(id), &());
                other_rows.push((message.id, message.row));
            } else {
                self.changes.messages.push(message);
            }
        }
        self.put_timelines(edits)?;
        self.put_rows(&other_rows)
    }

    /// `edits` are in the order of their ids.
    fn put_timelines(&mut self, mut edits: Vec<timelines::Edit>) -> Result<()> {
        edits.sort_by_key(|edit| edit.table);
        for edits in
            edits.chunk_by(|one, next| (one.table, one.id / IDS_PER_RUN) == (next.table, next.id / IDS_PER_RUN))
        {
            let (table, run) = (edits[0].table, edits[0].id / IDS_PER_RUN);
            let (mut filter, unchanged) = (self.before.filter(table, run)?, self.writes.len());
            for edits in
                edits.chunk_by(|one, next| one.id / timelines::IDS_PER_PAGE == next.id / timelines::IDS_PER_PAGE)
            {
                let key = timelines::key_of(table, edits[0].id);
                let old = self.before.bytes(key)?;
                let page = timelines::apply(&old, edits);
                if page != old {
                    filter.set(table, edits[0].id, &page);
                    self.put_or_delete(key, Some(page).filter(|page| !page.is_empty()));
                }
            }
            if self.writes.len() > unchanged {
                self.put_or_delete(filters::key_of(table, run), Some(filter.into_bytes()).filter(|it| !it.is_empty()));
                self.refiltered.push((table, run));
            }
        }
        Ok(())
    }

    /// Those of the changed messages, and `others`.
    fn put_rows(&mut self, others: &[(MessageId, MessageRow)]) -> Result<()> {
        let changed = self.changes.messages.iter().map(|message| (message.id, &message.row));
        let mut rows = Vec::from_iter(changed.chain(others.iter().map(|(id, row)| (*id, row))));
        rows.sort_by_key(|(id, _)| *id);
        for rows in rows.chunk_by(|one, next| pages::first_id_beside(one.0.0) == pages::first_id_beside(next.0.0)) {
            let (first, start) = (pages::first_id_beside(rows[0].0.0), self.values.len());
            let is_new = first >= self.before.totals.position;
            let old = if is_new { Vec::new() } else { self.before.bytes(pages::key_of(first))? };
            pages::apply(&old, rows, &mut self.values)?;
            self.writes.push((pages::key_of(first), Some(start..self.values.len())));
        }
        Ok(())
    }

    fn finish_derived(&mut self) -> Result<()> {
        for (id, row) in std::mem::take(&mut self.derived.0) {
            let key = Key::new(keys::DERIVED).number(id);
            if let Some(row) = row {
                self.put(key, &row);
                derived::index_entries(id, &row).for_each(|(key, is_context)| self.put(key, &is_context));
            } else {
                self.writes.push((key, None));
                if let Some(former) = self.before.derived(DerivedId(id))? {
                    self.writes.extend(derived::index_entries(id, &former).map(|(key, _)| (key, None)));
                }
            }
        }
        Ok(())
    }

    fn fold(&self, id: MessageId, row: MessageRow, fresh: Vec<(Position, MessageEvent)>) -> Result<Message> {
        let mut fresh = fresh.into_iter();
        let mut facts = Vec::with_capacity(row.events.len());
        for place in &row.events {
            if place.position >= self.before.totals.position {
                facts.extend(fresh.find(|(position, _)| *position == place.position).map(|(_, event)| (*place, event)));
            } else if let Some(Body::Message(event)) = self.events.open(place.position)? {
                facts.push((*place, event));
            }
        }
        Ok(Message::fold(id, row, facts))
    }

    fn count(&mut self, row: &MessageRow, by: i64) {
        let (facts, totals) = (row.facts(), &mut self.totals);
        for (is_due, total) in
            [(facts.outdated, &mut totals.outdated), (facts.awaits_recognition, &mut totals.awaiting_recognition)]
        {
            *total = total.saturating_add_signed(by * i64::from(is_due));
        }
        let total = match row.state() {
            State::Awaited => return,
            State::Live if row.is_memo() => &mut self.totals.live_memos,
            State::Tombstoned if row.is_memo() => &mut self.totals.tombstoned_memos,
            State::Purged if row.is_memo() => &mut self.totals.purged_memos,
            State::Live => &mut self.totals.live,
            State::Tombstoned => &mut self.totals.tombstoned,
            State::Purged => &mut self.totals.purged,
        };
        *total = total.saturating_add_signed(by);
    }

    fn identify(&mut self, fingerprints: &[u8], id: u64) {
        let start = self.values.len();
        self.values.extend(id.to_be_bytes());
        let keys = fingerprints.chunks_exact(16).map(|fingerprint| Key::new(keys::IDENTITY).bytes(fingerprint));
        self.writes.extend(keys.map(|key| (key, Some(start..start + 8))));
    }

    fn touch(&mut self, position: Position, table: u8, id: u64) {
        self.put(Key::new(keys::TOUCHED).number(position).bytes(&[table]).number(id), &());
    }

    fn put(&mut self, key: Key, value: &impl prost::Message) {
        let start = self.values.len();
        value.encode(&mut self.values).expect("a Vec grows");
        self.writes.push((key, Some(start..self.values.len())));
    }

    fn put_or_delete(&mut self, key: Key, value: Option<Vec<u8>>) {
        let start = self.values.len();
        self.values.extend_from_slice(value.as_deref().unwrap_or_default());
        self.writes.push((key, value.map(|_| start..self.values.len())));
    }

    /// In order, so that RocksDB finds each key's place near the last one's. A key's last write counts.
    fn batch_writes(&mut self) {
        let mut sealed = Vec::new();
        self.writes.sort_by_key(|(key, _)| key.order());
        for writes in self.writes.chunk_by(|one, other| one.0 == other.0) {
            match &writes[writes.len() - 1] {
                (key, Some(value)) => {
                    self.batch.put(key, self.before.stored(*key, &self.values[value.clone()], &mut sealed))
                }
                (key, None) => self.batch.delete(key),
            }
        }
        self.writes.clear();
    }
}
