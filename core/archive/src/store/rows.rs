//! What does the store hold, as of one position?

use std::{
    collections::BTreeSet,
    ops::ControlFlow::{self, Break, Continue},
    sync::{Arc, OnceLock},
};

use annals_proto::{
    Action, Audit, AuditRow, ConversationId, DerivedId, DerivedRow, MessageId, MessageRow, Micros, PersonId, Position,
    ProfileRow, SourceId, StoreTotals,
};
use prost::Message;
use rocksdb::{DB, DBPinnableSlice, ReadOptions, Snapshot};

use super::{
    Store, failed,
    filters::{self, Filter},
    keys::{self, Key, last_number},
    opened::OpenedPages,
    pages,
    sealing::{IDS_PER_RUN, RunKeys, run_of},
    timelines,
};
use crate::{Bookmark, Digest, Result, Touch};

self_cell::self_cell!(
    struct Pinned {
        owner: Arc<DB>,
        #[covariant]
        dependent: Snapshot,
    }
);

pub(crate) struct Rows {
    /// Points at the snapshot, so it is dropped first.
    options: ReadOptions,
    pinned: Pinned,
    store: Store,
    keys: Arc<RunKeys>,
    opened: OpenedPages,
    /// By table and run, read on first use.
    filters: [OnceLock<Vec<Arc<Filter>>>; timelines::TABLES.len()],
    pub totals: StoreTotals,
}

/// What has changed since some position.
#[derive(Default)]
pub struct Touched {
    /// Those that had begun by then.
    pub messages: BTreeSet<MessageId>,
    pub people: BTreeSet<PersonId>,
    pub conversations: BTreeSet<ConversationId>,
    /// Added, approved, withdrawn or purged.
    pub derived: BTreeSet<DerivedId>,
}

pub(super) fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T> {
    T::decode(bytes).map_err(failed)
}

impl Rows {
    pub(super) fn new(store: Store) -> Result<Self> {
        let (pinned, keys) = {
            let keys = store.keyring.keys();
            (Pinned::new(store.db.clone(), |db| db.snapshot()), keys.clone())
        };
        let mut options = ReadOptions::default();
        options.set_snapshot(pinned.borrow_dependent());
        let (opened, filters, totals) = Default::default();
        let mut rows = Self { options, pinned, store, keys, opened, filters, totals };
        rows.totals = rows.get(Key::new(keys::TOTALS))?.unwrap_or_default();
        Ok(rows)
    }

    /// The store as it is by now, even if a replay has swapped this one out.
    pub fn refreshed(&self) -> Result<Self> {
        self.store.newest().rows()
    }

    pub fn bookmark(&self) -> Bookmark {
        Bookmark {
            position: self.totals.position,
            last_header: self.totals.last_header[..].try_into().unwrap_or_default(),
        }
    }

    pub fn message(&self, id: MessageId) -> Result<Option<MessageRow>> {
        pages::find(&self.bytes(pages::key_of(id.0))?, id)
    }

    /// Those that have a row, in the order given. Neighbours cost one lookup.
    pub fn messages_of(&self, ids: &[MessageId]) -> Result<Vec<(MessageId, MessageRow)>> {
        let mut rows = Vec::with_capacity(ids.len());
        for neighbours in ids.chunk_by(|one, next| pages::first_id_beside(one.0) == pages::first_id_beside(next.0)) {
            let page = self.page(pages::key_of(neighbours[0].0))?;
            for &id in neighbours {
                rows.extend(pages::find(&page, id)?.map(|row| (id, row)));
            }
        }
        Ok(rows)
    }

    pub fn person(&self, id: PersonId) -> Result<Option<ProfileRow>> {
        self.get(Key::new(keys::PERSON).number(id.0))
    }

    pub fn conversation(&self, id: ConversationId) -> Result<Option<ProfileRow>> {
        self.get(Key::new(keys::CONVERSATION).number(id.0))
    }

    pub fn audit(&self, position: Position) -> Result<Option<AuditRow>> {
        self.get(Key::new(keys::AUDIT).number(position))
    }

    /// Of the audit entry at `position`, without its time.
    pub fn clear_fields(&self, position: Position) -> Result<Option<Audit>> {
        Ok(self.audit(position)?.and_then(|row| row.audit))
    }

    pub fn derived(&self, id: DerivedId) -> Result<Option<DerivedRow>> {
        self.get(Key::new(keys::DERIVED).number(id.0))
    }

    /// Oldest first.
    pub fn derived_rows(&self, wanted: impl Fn(&DerivedRow) -> bool) -> Result<Vec<(DerivedId, DerivedRow)>> {
        let (table, mut rows) = (Key::new(keys::DERIVED), Vec::new());
        self.scan(table, table, |key, value| {
            rows.extend(Some((DerivedId(last_number(key)), decode(value)?)).filter(|(_, row)| wanted(row)));
            Ok(Continue(()))
        })?;
        Ok(rows)
    }

    pub fn identity(&self, fingerprint: &[u8; 16]) -> Result<Option<u64>> {
        Ok(self.pinned(Key::new(keys::IDENTITY).bytes(fingerprint))?.map(|value| last_number(&value)))
    }

    /// In the order of their ids, from `from` on.
    pub fn messages(
        &self,
        from: MessageId,
        mut visit: impl FnMut(MessageId, MessageRow) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.scan(Key::new(keys::MESSAGE), pages::key_of(from.0), |key, page| {
            for row in pages::rows(key, page) {
                let (id, row) = row?;
                if id >= from && visit(id, decode(row)?)?.is_break() {
                    return Ok(Break(()));
                }
            }
            Ok(Continue(()))
        })
    }

    pub fn memos(&self) -> Result<Vec<MessageId>> {
        Ok(self.numbers(Key::new(keys::MEMO))?.into_iter().map(MessageId).collect())
    }

    pub fn people(&self) -> Result<Vec<PersonId>> {
        Ok(self.numbers(Key::new(keys::PERSON))?.into_iter().map(PersonId).collect())
    }

    pub fn conversations(&self) -> Result<Vec<ConversationId>> {
        Ok(self.numbers(Key::new(keys::CONVERSATION))?.into_iter().map(ConversationId).collect())
    }

    pub fn replies(&self, fingerprint: &[u8; 16]) -> Result<Vec<MessageId>> {
        let replies = self.timeline(keys::REPLY, timelines::owner_of_replies(fingerprint), None, None)?;
        Ok(replies.into_iter().map(|(_, id)| id).collect())
    }

    /// The position of the event that has this call's result.
    pub fn result_of(&self, call: &[u8; 16]) -> Result<Option<Position>> {
        self.get(Key::new(keys::CALL).bytes(call))
    }

    pub fn with_address(&self, fingerprint: &[u8; 16]) -> Result<Vec<PersonId>> {
        Ok(self.numbers(Key::new(keys::BY_ADDRESS).bytes(fingerprint))?.into_iter().map(PersonId).collect())
    }

    pub fn resupplies(&self, import: SourceId) -> Result<Vec<Position>> {
        self.numbers(Key::new(keys::RESUPPLY).number(import.0))
    }

    pub fn audit_positions_of(&self, action: Action) -> Result<Vec<Position>> {
        self.numbers(Key::new(keys::BY_ACTION).number(action as u64))
    }

    pub fn last_entry_of(&self, action: Action) -> Result<Position> {
        let prefix = Key::new(keys::BY_ACTION).number(action as u64);
        let mut entries = self.pinned.borrow_dependent().raw_iterator();
        entries.seek_for_prev(prefix.number(Position::MAX));
        let last = entries.key().filter(|key| key.starts_with(prefix.as_ref())).map_or(0, last_number);
        entries.status().map(|()| last).map_err(failed)
    }

    pub fn audit_positions(&self, from: Position, limit: usize) -> Result<Vec<Position>> {
        let (table, mut positions) = (Key::new(keys::AUDIT), Vec::new());
        self.scan(table, table.number(from), |key, _| {
            positions.push(last_number(key));
            Ok(if positions.len() < limit { Continue(()) } else { Break(()) })
        })?;
        Ok(positions)
    }

    /// What changed from `position` on, apart from the messages that began then or later.
    pub fn touched_since(&self, position: Position) -> Result<Touched> {
        let (table, mut touched) = (Key::new(keys::TOUCHED), Touched::default());
        self.scan(table, table.number(position), |key, _| {
            let id = last_number(key);
            match key.get(9).copied() {
                Some(keys::MESSAGE) if id < position => touched.messages.insert(MessageId(id)),
                Some(keys::PERSON) => touched.people.insert(PersonId(id)),
                Some(keys::DERIVED) => touched.derived.insert(DerivedId(id)),
                Some(keys::CONVERSATION) => touched.conversations.insert(ConversationId(id)),
                _ => false,
            };
            Ok(Continue(()))
        })?;
        Ok(touched)
    }

    /// Up to `limit` changes to messages, other than their first events, from `from` on.
    pub fn touched_messages(&self, from: Touch, limit: usize) -> Result<Vec<Touch>> {
        let (table, mut touches) = (Key::new(keys::TOUCHED), Vec::new());
        self.scan(table, table.number(from.position).bytes(&[keys::MESSAGE]).number(from.message.0), |key, _| {
            if key.get(9) == Some(&keys::MESSAGE) {
                touches.push(Touch { position: last_number(&key[..9]), message: MessageId(last_number(key)) });
            }
            Ok(if touches.len() < limit { Continue(()) } else { Break(()) })
        })?;
        Ok(touches)
    }

    /// Leaves out the record of changes, which depends on how events were batched and on what a purge took later.
    pub fn digest(&self) -> Result<Digest> {
        let (mut hasher, mut pending, mut opened) = (blake3::Hasher::new(), Vec::new(), Vec::new());
        let mut entries = self.pinned.borrow_dependent().raw_iterator_opt(scan_options());
        entries.seek_to_first();
        while let Some((key, value)) = entries.item().filter(|(key, _)| key.first() < Some(&keys::TOUCHED)) {
            for part in [key, self.value(key, value, &mut opened)?] {
                pending.extend((part.len() as u32).to_le_bytes());
                pending.extend(part);
            }
            // BLAKE3 is several times faster on long inputs.
            if pending.len() >= 64 << 10 {
                hasher.update(&pending);
                pending.clear();
            }
            entries.next();
        }
        entries.status().map_err(failed)?;
        Ok(hasher.update(&pending).finalize().into())
    }

    /// Empty if there is no such key.
    pub(super) fn bytes(&self, key: Key) -> Result<Vec<u8>> {
        let mut value = Vec::new();
        match (self.pinned(key)?, run_of(key.as_ref())) {
            (Some(sealed), Some(run)) => self.keys.open(run, key.as_ref(), &sealed, &mut value)?,
            (Some(plain), None) => value.extend(&*plain),
            (None, _) => {}
        }
        Ok(value)
    }

    /// As `bytes`, for a page that is likely to be wanted again.
    fn page(&self, key: Key) -> Result<Arc<Vec<u8>>> {
        self.opened.get(key, || self.bytes(key))
    }

    /// What is stored for a value. It is put in `room` if that differs.
    pub(super) fn stored<'a>(&self, key: Key, value: &'a [u8], room: &'a mut Vec<u8>) -> &'a [u8] {
        let Some(run) = run_of(key.as_ref()) else { return value };
        room.clear();
        self.keys.seal(run, key.as_ref(), value, room);
        room
    }

    /// The reverse of `stored`.
    fn value<'a>(&self, key: &[u8], stored: &'a [u8], room: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        let Some(run) = run_of(key) else { return Ok(stored) };
        self.keys.open(run, key, stored, room)?;
        Ok(room)
    }

    fn pinned(&self, key: Key) -> Result<Option<DBPinnableSlice<'_>>> {
        self.pinned.borrow_owner().get_pinned_opt(key, &self.options).map_err(failed)
    }

    pub(super) fn get<T: Message + Default>(&self, key: Key) -> Result<Option<T>> {
        self.pinned(key)?.map(|value| decode(&value)).transpose()
    }

    /// `table` is one of those that `timelines` writes.
    pub fn timeline(
        &self,
        table: u8,
        owner: u64,
        since: Option<Micros>,
        until: Option<Micros>,
    ) -> Result<Vec<(Option<Micros>, MessageId)>> {
        let times = since.unwrap_or(Micros::MIN)..=until.map_or(Micros::MAX, |until| until.saturating_sub(1));
        let is_wanted = |(sent_at, _): &(Option<Micros>, _)| *sent_at >= since && (until.is_none() || *sent_at < until);
        let mut found = Vec::new();
        for (run, filter) in (0..).zip(self.filters(table)?) {
            for first in filter.pages(table, owner, &times).map(|first| run * IDS_PER_RUN + first) {
                let page = self.page(timelines::key_of(table, first))?;
                found.extend(timelines::find(&page, first, owner).filter(is_wanted));
            }
        }
        found.sort_unstable();
        Ok(found)
    }

    pub(super) fn filter(&self, table: u8, run: u64) -> Result<Filter> {
        Filter::from_bytes(self.bytes(filters::key_of(table, run))?)
    }

    fn filters(&self, table: u8) -> Result<&[Arc<Filter>]> {
        let (known, position) = (&self.filters[timelines::index_of(table)], self.totals.position);
        if let Some(filters) = known.get() {
            return Ok(filters);
        }
        let get = |run| self.store.filters.get(table, run, position, || self.filter(table, run));
        let filters = (0..position.div_ceil(IDS_PER_RUN)).map(get).collect::<Result<_>>()?;
        Ok(known.get_or_init(|| filters))
    }

    pub(super) fn numbers(&self, prefix: Key) -> Result<Vec<u64>> {
        let mut numbers = Vec::new();
        self.scan(prefix, prefix, |key, _| {
            numbers.push(last_number(key));
            Ok(Continue(()))
        })?;
        Ok(numbers)
    }

    pub(super) fn scan(
        &self,
        prefix: Key,
        from: Key,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (mut entries, mut opened) = (self.pinned.borrow_dependent().raw_iterator(), Vec::new());
        entries.seek(from);
        while let Some((key, value)) = entries.item().filter(|(key, _)| key.starts_with(prefix.as_ref())) {
            if visit(key, self.value(key, value, &mut opened)?)?.is_break() {
                break;
            }
            entries.next();
        }
        entries.status().map_err(failed)
    }
}

fn scan_options() -> ReadOptions {
    let mut options = ReadOptions::default();
    options.fill_cache(false);
    options
}
