//! What may this reader see?
//!
//! A [`Reader`] is the archive as of one position. Every read of a message's content passes [`Access::admits`].

use std::{collections::BTreeSet, io::Read, ops::ControlFlow};

use annals_disk::Fault;
use annals_proto::message_event::Change;
use annals_proto::{
    Blob, Channel, ConversationId, MessageEvent, MessageId, MessageRow, Micros, Original, PersonId, Position,
    StoreTotals, payload::Body,
};

use crate::{
    Access, Bookmark, ConversationInfo, Message, PersonInfo, Result,
    event::Events,
    parallel,
    store::{BY_AUTHOR, BY_CONVERSATION, BY_PARTY, Rows},
    writer::{address_fingerprint, person_identity},
};

/// How many messages are opened at once when there may be millions.
pub(crate) const CHUNK_MESSAGES: usize = 1024;

pub struct Reader {
    rows: Rows,
    events: Events,
}

impl Reader {
    pub(crate) fn new(rows: Rows, events: Events) -> Self {
        Self { rows, events }
    }

    pub(crate) fn rows(&self) -> &Rows {
        &self.rows
    }

    pub(crate) fn events(&self) -> &Events {
        &self.events
    }

    pub fn bookmark(&self) -> Bookmark {
        self.rows.bookmark()
    }

    pub fn totals(&self) -> &StoreTotals {
        &self.rows.totals
    }

    /// Ids, times and state, with no content.
    pub fn row(&self, id: MessageId) -> Result<Option<MessageRow>> {
        self.rows.message(id)
    }

    /// As `row`, for those that have one. Much faster than one by one where ids lie close.
    pub fn rows_of(&self, ids: &[MessageId]) -> Result<Vec<(MessageId, MessageRow)>> {
        self.rows.messages_of(ids)
    }

    /// Every row in the order of ids, purged ones too, until `visit` breaks.
    pub fn each_row(&self, visit: impl FnMut(MessageId, MessageRow) -> Result<ControlFlow<()>>) -> Result<()> {
        self.rows.messages(MessageId(0), visit)
    }

    /// As `each_row`, for the messages that have begun or changed from `position` on.
    pub fn each_row_since(
        &self,
        position: Position,
        visit: impl FnMut(MessageId, MessageRow) -> Result<()>,
    ) -> Result<()> {
        self.each_row_of(self.touched_since(position)?.messages.into_iter(), position, visit)
    }

    /// As `each_row`, for those of `older` that began before `position`, and all that began later.
    pub fn each_row_of(
        &self,
        older: impl Iterator<Item = MessageId>,
        position: Position,
        mut visit: impl FnMut(MessageId, MessageRow) -> Result<()>,
    ) -> Result<()> {
        for ids in Vec::from_iter(older.filter(|id| id.0 < position)).chunks(CHUNK_MESSAGES) {
            self.rows_of(ids)?.into_iter().try_for_each(|(id, row)| visit(id, row))?;
        }
        self.rows.messages(MessageId(position), |id, row| visit(id, row).map(ControlFlow::Continue))
    }

    pub fn touched_since(&self, position: Position) -> Result<crate::Touched> {
        self.rows.touched_since(position)
    }

    pub fn message(&self, id: MessageId, access: &Access) -> Result<Option<Message>> {
        Ok(self.messages(&[id], access)?.pop())
    }

    /// Those that the gate admits, in the order asked for. Much faster than one by one where ids lie close.
    pub fn messages(&self, ids: &[MessageId], access: &Access) -> Result<Vec<Message>> {
        self.open(self.rows_of(ids)?, access)
    }

    /// As `messages`, for rows that came from this reader.
    pub fn open(&self, mut rows: Vec<(MessageId, MessageRow)>, access: &Access) -> Result<Vec<Message>> {
        rows.retain(|(_, row)| access.admits(row));
        let mut positions: Vec<_> = rows.iter().flat_map(|(_, row)| &row.events).map(|event| event.position).collect();
        positions.sort_unstable();
        let asked_twice = positions.windows(2).any(|pair| pair[0] == pair[1]);
        positions.dedup();
        let mut bodies = self.events.open_many(&positions)?;
        let mut messages = Vec::with_capacity(rows.len());
        for (id, row) in rows {
            let mut facts = Vec::with_capacity(row.events.len());
            for place in &row.events {
                let body = &mut bodies[positions.binary_search(&place.position).expect("it was listed")];
                match if asked_twice { body.clone() } else { body.take() } {
                    Some(Body::Message(event)) => facts.push((*place, event)),
                    _ => self.check_purged_meanwhile(id, place.position)?,
                }
            }
            if !facts.is_empty() {
                messages.push(Message::fold(id, row, facts));
            }
        }
        Ok(messages)
    }

    /// What `work` gives for these unpurged messages, or for all, in the order of ids. It runs on every core.
    pub fn map_messages<T: Send>(
        &self,
        ids: Option<&[MessageId]>,
        work: impl Fn(Message) -> Result<Option<T>> + Sync,
    ) -> Result<Vec<T>> {
        let on_rows = |rows| {
            // Not collected, which would keep the messages' room for as long as the results.
            let mut found = Vec::new();
            for message in self.open(rows, &Access::EVERYTHING)? {
                found.extend(work(message)?);
            }
            Ok(found)
        };
        let on_stretch = |&first: &u64| {
            let mut rows = Vec::with_capacity(CHUNK_MESSAGES);
            self.rows.messages(MessageId(first), |id, row| {
                let is_within = id.0 < first + CHUNK_MESSAGES as u64;
                rows.extend(is_within.then_some((id, row)));
                Ok(if is_within { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
            })?;
            on_rows(rows)
        };
        let found = match ids {
            Some(ids) => parallel::map(&Vec::from_iter(ids.chunks(CHUNK_MESSAGES)), |ids| on_rows(self.rows_of(ids)?)),
            None => parallel::map(&Vec::from_iter((0..self.totals().position).step_by(CHUNK_MESSAGES)), on_stretch),
        };
        Ok(found?.into_iter().flatten().collect())
    }

    /// The words of its events that are in no wording: the source's ids for it, its reactions, those that were taken
    /// back too, and its attachments' addresses and types. Also the originals of its deletions.
    pub fn labels_of(&self, message: &Message) -> Result<(Vec<String>, Vec<Original>)> {
        let files = message.standing().flat_map(|stored| &stored.version.attachments);
        let labels = files.flat_map(|file| [&file.url, &file.media_type]).chain([&message.origin_id]);
        let (mut labels, mut originals) = (Vec::from_iter(labels.cloned()), Vec::new());
        if message.row.events.len() > 1 || message.versions.is_empty() {
            for (_, event) in self.events_of(&message.row)?.into_iter().filter(|(place, _)| !place.replaced) {
                labels.push(event.origin_id);
                match event.change {
                    Some(Change::Reaction(reaction)) => labels.push(reaction.emoji),
                    Some(Change::Deletion(deletion)) => originals.extend(deletion.original),
                    _ => {}
                }
            }
        }
        Ok((labels, originals))
    }

    /// The bytes of an attachment that is sealed in a file of its own. Having the [`Blob`] means having passed the gate.
    pub fn attachment(&self, position: Position, index: usize, blob: &Blob) -> Result<Box<dyn Read + Send>> {
        Ok(self.events.storage.attachment(position, index, blob)?)
    }

    pub fn person(&self, id: PersonId) -> Result<Option<PersonInfo>> {
        let Some(row) = self.rows.person(id)? else { return Ok(None) };
        Ok(PersonInfo::fold(id, &row, &self.events.person_profiles(&row.events)?))
    }

    pub fn conversation(&self, id: ConversationId) -> Result<Option<ConversationInfo>> {
        let Some(row) = self.rows.conversation(id)? else { return Ok(None) };
        let profiles = self.events.conversation_profiles(&row.events)?;
        let mut owners = Vec::new();
        for &owner in profiles.iter().flat_map(|profile| &profile.owners) {
            owners.extend(self.person(PersonId(owner))?.into_iter().flat_map(|person| person.addresses));
        }
        Ok(ConversationInfo::fold(id, &row, &profiles, owners))
    }

    /// The identity with this key, even if its profile was purged.
    pub fn person_with_key(&self, channel: Channel, key: &str) -> Result<Option<PersonId>> {
        Ok(self.rows.identity(&person_identity(&self.events.fingerprinter, channel, key))?.map(PersonId))
    }

    /// The identities on which a platform vouches for this address.
    pub fn people_verified_as(&self, address: &str) -> Result<Vec<PersonId>> {
        self.rows.with_address(&address_fingerprint(&self.events.fingerprinter, address))
    }

    pub fn conversation_ids(&self) -> Result<Vec<ConversationId>> {
        self.rows.conversations()
    }

    pub fn people(&self) -> Result<Vec<PersonInfo>> {
        self.rows.people()?.into_iter().filter_map(|id| self.person(id).transpose()).collect()
    }

    /// Without the one that holds agents' memos, so that no wiki, token or setting can name it.
    pub fn conversations(&self) -> Result<Vec<ConversationInfo>> {
        let all = self.rows.conversations()?.into_iter().filter_map(|id| self.conversation(id).transpose());
        let mut all = all.collect::<Result<Vec<_>>>()?;
        all.retain(|found| found.channel != Channel::Agent);
        crate::profile::share_owners(&mut all);
        Ok(all)
    }

    /// Messages in any state but purged that are or were in a conversation, oldest first. `until` is not included.
    pub fn in_conversation(
        &self,
        id: ConversationId,
        since: Option<Micros>,
        until: Option<Micros>,
    ) -> Result<Vec<(Option<Micros>, MessageId)>> {
        self.rows.timeline(BY_CONVERSATION, id.0, since, until)
    }

    /// As `in_conversation`, for an author.
    pub fn by_author(
        &self,
        id: PersonId,
        since: Option<Micros>,
        until: Option<Micros>,
    ) -> Result<Vec<(Option<Micros>, MessageId)>> {
        self.rows.timeline(BY_AUTHOR, id.0, since, until)
    }

    /// How many unpurged messages name them, or once did, as the author or a recipient.
    pub fn volume_of(&self, id: PersonId) -> Result<u64> {
        let count = |table| Ok(self.rows.timeline(table, id.0, None, None)?.len() as u64);
        [BY_AUTHOR, BY_PARTY].into_iter().map(count).sum()
    }

    /// The message, in any state, that a summary's `parent` or `thread` names, if it has arrived.
    pub fn identified_by(&self, fingerprint: &[u8]) -> Result<Option<MessageId>> {
        Ok(fingerprint
            .try_into()
            .ok()
            .map(|fingerprint| self.rows.identity(fingerprint))
            .transpose()?
            .flatten()
            .map(MessageId))
    }

    /// The messages, in any state but purged, that name this one as their parent or their thread's root.
    pub fn replies_to(&self, message: &Message) -> Result<BTreeSet<MessageId>> {
        let mut replies = BTreeSet::new();
        for fingerprint in message.identities.as_chunks().0 {
            replies.extend(self.rows.replies(fingerprint)?);
        }
        replies.remove(&message.id);
        Ok(replies)
    }

    /// As `replies_to`, for a summary's `parent` or `thread`, whether or not that message has arrived.
    pub fn naming(&self, fingerprint: &[u8]) -> Result<Vec<MessageId>> {
        fingerprint.try_into().map_or(Ok(Vec::new()), |fingerprint| self.rows.replies(fingerprint))
    }

    /// A message's events that still open, as they were last read, for the writer.
    pub(crate) fn events_of(&self, row: &MessageRow) -> Result<Vec<(annals_proto::EventRef, MessageEvent)>> {
        let positions: Vec<_> = row.events.iter().map(|event| event.position).collect();
        let events = row.events.iter().zip(self.events.open_many(&positions)?).map(|(place, body)| match body {
            Some(Body::Message(event)) => Ok((*place, event)),
            _ => Err(Fault::at(place.position, "its key is gone, and no purge names it").into()),
        });
        let mut events = events.collect::<Result<_>>()?;
        crate::message::apply_rereadings(&mut events);
        Ok(events)
    }

    /// The store learns of a purge before any key goes, so a missing key that it still lists is damage.
    pub(crate) fn check_purged_meanwhile(&self, id: MessageId, position: Position) -> Result<()> {
        let row = self.rows.refreshed()?.message(id)?.unwrap_or_default();
        if row.events.iter().any(|event| event.position == position) {
            return Err(Fault::at(position, "its key is gone, and no purge names it").into());
        }
        Ok(())
    }
}
