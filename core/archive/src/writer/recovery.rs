//! What does a backup need of the writer, and how is a purge from a lost stretch of the log done again?

use std::collections::BTreeSet;
use std::{collections::BTreeMap, io, ops::ControlFlow::Continue, ops::Range};

use annals_disk::{Fault, StorageError};
use annals_log::Positions;
use annals_proto::{
    Action, Audit, Cause, ConversationId, MessageId, Position, attachment, message_event::Change, payload::Body,
};
use annals_vault::unseal;

use super::{Act, Writer, purge::Intent};
use crate::{Access, Archive, Bookmark, Elsewhere, Message, Profile, Result, reader::CHUNK_MESSAGES, storage::Pinned};

const READ_BYTES_MAX: usize = 4 << 20;

/// What doing purges again came to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Repeated {
    pub purges: u64,
    pub messages: u64,
    /// Of `messages`: only a passage had been purged, but the wording that took its place is lost.
    pub redacted: u64,
    /// Terms that were not purged again: the entry that ended their hold or policy is lost, so they are in force here.
    pub terms_kept: Vec<Position>,
}

impl Writer {
    /// The files as they are now. They stay so for as long as `Archive::times_drained` does.
    pub fn pin(&mut self) -> Result<Pinned> {
        Ok(self.core.events.storage.pin()?)
    }
}

impl Archive {
    pub fn id(&self) -> annals_log::ArchiveId {
        self.core().events.archive
    }

    /// Runs one backup at a time.
    pub fn back_up_alone<T>(&self, backup: impl FnOnce() -> T) -> T {
        let _alone = self.core().backing_up.lock();
        backup()
    }

    /// It changes whenever a purge or a rotation may have changed files that were pinned.
    pub fn times_drained(&self) -> u64 {
        self.jobs.times_drained()
    }

    pub fn is_in_history(&self, bookmark: Bookmark) -> Result<bool> {
        self.core().is_in_history(bookmark)
    }

    /// Checks that each of these events is whole and opens, or was purged and is gone. Signatures are for `verify`.
    pub fn check_events(&self, runs: &[Range<Position>]) -> Result<()> {
        let (reader, mut purged) = (self.reader()?, Positions::new());
        let earliest = runs.iter().map(|run| run.start).min().unwrap_or(Position::MAX);
        for position in reader.audit_positions_of(Action::Purge)?.into_iter().filter(|&it| it > earliest) {
            purged.extend(reader.rows().clear_fields(position)?.unwrap_or_default().positions);
        }
        let storage = &self.core().events.storage;
        for run in runs {
            let (mut next, mut entries) = (run.start, Vec::new().into_iter());
            while next < run.end {
                for sealed in storage.sealed(next..run.end.min(next + 8192), READ_BYTES_MAX)? {
                    if entries.len() == 0 {
                        entries = storage.entries(next)?.into_iter();
                    }
                    let entry = entries.next().ok_or_else(|| Fault::at(next, "the log is cut short"))?;
                    match (purged.contains(next), sealed.key) {
                        (true, None) if sealed.bytes.is_empty() => {}
                        (true, _) => return Err(Fault::at(next, "it was purged, and is still there").into()),
                        (false, key) => {
                            let key = key.filter(|_| annals_log::hash(&sealed.bytes)[..] == entry.header.payload_hash);
                            let archive = &self.core().events.archive;
                            let payload = key.and_then(|key| unseal(archive, next, &key, sealed.bytes).ok());
                            let payload =
                                payload.ok_or_else(|| Fault::at(next, "its key or its payload is damaged"))?;
                            self.check_attachments(next, payload.body)?;
                        }
                    }
                    next += 1;
                }
            }
        }
        Ok(())
    }

    fn check_attachments(&self, position: Position, body: Option<Body>) -> std::result::Result<(), StorageError> {
        let Some(Body::Message(message)) = body else { return Ok(()) };
        let Some(Change::Version(version)) = message.change else { return Ok(()) };
        for (index, file) in version.attachments.iter().enumerate() {
            if let Some(attachment::Body::Blob(blob)) = &file.body {
                // Every chunk is authenticated as it is read.
                io::copy(&mut self.core().events.storage.attachment(position, index, blob)?, &mut io::sink())
                    .map_err(|_| Fault::at(position, format!("its attachment {index} is damaged")))?;
            }
        }
        Ok(())
    }

    /// Destroys whatever is here of what `lost` names: purges that the archive logged after the backup which the entry
    /// at `recovery` brought back. Their guards were asked then, so none is asked now.
    pub fn repeat_purges(&self, act: &Act, recovery: Position, size: u64, lost: &[Audit]) -> Result<Repeated> {
        let mut repeated = Repeated::default();
        let here = |purge: &Audit| Vec::from_iter(purge.positions.iter().copied().filter(|&it| it < size));
        let owners = self.owners_of(&lost.iter().flat_map(here).collect())?;
        // One call, so that each touched view is opened once.
        self.destroy(|writer| {
            for purge in lost {
                writer.intend_again(act, recovery, purge, here(purge), &owners, &mut repeated)?;
            }
            Ok(())
        })?;
        Ok(repeated)
    }

    fn owners_of(&self, positions: &Positions) -> Result<BTreeMap<Position, MessageId>> {
        let mut owners = BTreeMap::new();
        if !positions.is_empty() {
            self.reader()?.each_row(|id, row| {
                let named = row.events.iter().filter(|event| positions.contains(event.position));
                owners.extend(named.map(|event| (event.position, id)));
                Ok(Continue(()))
            })?;
        }
        Ok(owners)
    }
}

impl Writer {
    fn intend_again(
        &mut self,
        act: &Act,
        recovery: Position,
        purge: &Audit,
        positions: Vec<Position>,
        owners: &BTreeMap<Position, MessageId>,
        repeated: &mut Repeated,
    ) -> Result<()> {
        let reader = self.reader()?;
        let is_named = |position: Position| positions.binary_search(&position).is_ok();
        let cause = Cause::try_from(purge.cause).unwrap_or_default();
        let mut intent = Intent::new(cause, recovery, &self.guards(&reader)?);
        let mut ids: Vec<_> = positions.iter().filter_map(|position| owners.get(position).copied()).collect();
        ids.sort_unstable();
        ids.dedup();
        self.replace_copies_again(act, purge, &ids)?;
        let reader = self.reader()?;
        for ids in ids.chunks(CHUNK_MESSAGES) {
            for mut message in reader.messages(ids, &Access::EVERYTHING)? {
                let is_target = purge.targets.binary_search(&message.id.0).is_ok();
                if is_target || loses_wording(&reader, &message, is_named)? {
                    repeated.messages += 1;
                    repeated.redacted += u64::from(!is_target);
                    intent.whole(&reader, message)?;
                } else {
                    message.row.events.iter_mut().for_each(|event| event.replaced = is_named(event.position));
                    intent.replaced_parts(message);
                }
            }
        }
        let (others, mut people) =
            (Vec::from_iter(positions.iter().copied().filter(|it| !owners.contains_key(it))), BTreeMap::new());
        let mut conversations = BTreeSet::new();
        for (&position, body) in others.iter().zip(reader.events().open_many(&others)?) {
            match body {
                Some(Body::Person(profile)) => {
                    people.insert(if profile.id == 0 { position } else { profile.id }, position + 1);
                }
                Some(Body::Conversation(profile)) => {
                    conversations.insert(ConversationId(if profile.id == 0 { position } else { profile.id }));
                }
                Some(Body::Detail(_)) | None => {}
                Some(Body::Terms(_)) if are_needed(&reader, position)? => repeated.terms_kept.push(position),
                Some(other) => intent.event(position, &other),
            }
        }
        for (person, end) in people {
            intent.profile(&reader, annals_proto::PersonId(person), end)?;
            self.profiles = Default::default();
        }
        // Which words were cut from them is lost, so their names and topics go whole.
        let profiles = conversations.into_iter().map(Profile::Conversation).collect();
        let whole = |text: &str| Vec::from_iter(Some(0..text.len()).filter(|all| !all.is_empty()));
        let elsewhere = Elsewhere { profiles, ..Elsewhere::default() };
        repeated.purges += u64::from(self.intend_elsewhere(act, cause, recovery, &elsewhere, &whole)?.is_some());
        // The lost purge names the memos that went with it. One that it left was kept by a guard, which may be lost too.
        repeated.purges += u64::from(intent.commit(self, act, Vec::new())?.is_some());
        Ok(())
    }
}

/// Whether a wording goes whose redacted replacement is not here. Then nothing would keep the passage out of a later
/// import, unless the whole message is purged.
fn loses_wording(reader: &crate::Reader, message: &Message, is_named: impl Fn(Position) -> bool) -> Result<bool> {
    let unreplaced = message.row.events.iter().filter(|event| is_named(event.position) && !event.replaced);
    let bodies = reader.events().open_many(&unreplaced.map(|event| event.position).collect::<Vec<_>>())?;
    let is_wording = |body: &Body| matches!(body, Body::Message(it) if matches!(it.change, Some(Change::Version(_))));
    Ok(bodies.iter().flatten().any(is_wording))
}

/// Terms belong to the next entry after them.
fn are_needed(reader: &crate::Reader, terms: Position) -> Result<bool> {
    let Some(entry) = reader.audit_trail(terms, 1)?.pop() else { return Ok(false) };
    // A tag's go with its last message.
    Ok(entry.audit.action() != Action::Tag && reader.why_terms_are_needed(&entry)?.is_some())
}
