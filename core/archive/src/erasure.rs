//! What do erasure requests and redactions still ask for, and what of that may go now?
//!
//! Nothing records their progress. It is read off the store, so an interrupted one is simply run again.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{
    Action, Audit, Cause, ConversationId, ErasureRequested, ErasureSearched, MessageId, MessageRow, Micros, PersonId,
    Position, Treatment, Withheld, detail::About, message_event::Change,
};

use crate::store::{BY_CONVERSATION, BY_PARTY};
use crate::{Access, AuditEntry, Ground, Guards, Profile, Reader, Result, reader::CHUNK_MESSAGES};

#[derive(Clone, Debug)]
pub struct ErasureRequest {
    pub position: Position,
    pub at: Micros,
    pub actor: String,
    /// With the identities that were first seen later, under one of the person's verified addresses.
    pub people: BTreeSet<PersonId>,
    pub terms: ErasureRequested,
    /// `None` until other people's messages have been searched.
    pub searched: Option<ErasureSearched>,
}

impl ErasureRequest {
    /// What became of the copies, or is to.
    pub fn treatment(&self) -> Treatment {
        match &self.searched {
            Some(searched) if searched.treatment.is_none() && self.terms.copies() == Treatment::Masked => {
                Treatment::Kept
            }
            _ => self.terms.copies(),
        }
    }
}

/// What is asked for and still stored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Owed {
    pub messages: BTreeSet<MessageId>,
    /// Messages of which only a passage must go.
    pub passages: BTreeSet<MessageId>,
    /// Messages of which only a reaction must go.
    pub reactions: BTreeSet<MessageId>,
    pub profiles: BTreeSet<PersonId>,
    /// Those whose name or topic holds the person's name.
    pub conversations: BTreeSet<ConversationId>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Decision {
    /// What no guard keeps.
    pub free: Owed,
    pub withheld: Vec<Withheld>,
}

impl Owed {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// Lists what is withheld by its ground.
#[derive(Default)]
pub(crate) struct Grounds(BTreeMap<Ground, Withheld>);

impl Grounds {
    pub fn of(&mut self, ground: Ground) -> &mut Withheld {
        self.0.entry(ground).or_insert_with_key(|Ground { ground, until, is_unsure }| Withheld {
            ground: ground.clone(),
            until: *until,
            unsure: *is_unsure,
            ..Withheld::default()
        })
    }

    pub fn into_list(self) -> Vec<Withheld> {
        self.0.into_values().collect()
    }
}

/// Some people, as others' messages name them.
#[derive(Default)]
pub(crate) struct Correspondents {
    people: BTreeSet<PersonId>,
    folders: BTreeSet<ConversationId>,
}

impl Correspondents {
    pub fn of(reader: &Reader, people: &BTreeSet<PersonId>) -> Result<Self> {
        if people.is_empty() {
            return Ok(Self::default());
        }
        Ok(Self { people: people.clone(), folders: reader.directory().folders_owned_by(people)?.into_iter().collect() })
    }

    /// As a recipient, a former sender, or the owner of its mailbox.
    pub fn are_named_by(&self, row: &MessageRow) -> bool {
        let facts = row.facts();
        let formerly = facts.history.iter().flat_map(|history| history.recipients.iter().chain(&history.authors));
        facts.recipients.iter().chain(formerly).any(|&named| self.people.contains(&PersonId(named)))
            || row.conversations().any(|it| self.folders.contains(&it))
    }
}

impl Guards {
    /// The table of guards, for erasure and redaction. The preview and the writer both ask it.
    pub fn decide(&self, reader: &Reader, owed: &Owed, now: Micros) -> Result<Decision> {
        let (mut free, mut grounds) = (Owed::default(), Grounds::default());
        // What is kept of a person is no evidence without their name, so the profile stays as long as any of it.
        let mut longest: Option<Ground> = None;
        let ids: BTreeSet<_> = owed.messages.iter().chain(&owed.passages).chain(&owed.reactions).copied().collect();
        for ids in Vec::from_iter(ids).chunks(CHUNK_MESSAGES) {
            for message in reader.messages(ids, &Access::EVERYTHING)? {
                let (id, is_whole) = (message.id, owed.messages.contains(&message.id));
                let Some(ground) = self.against_erasure(&message, now)? else {
                    if is_whole {
                        free.messages.insert(id);
                    } else {
                        free.passages.extend(owed.passages.get(&id));
                        free.reactions.extend(owed.reactions.get(&id));
                    }
                    continue;
                };
                if (is_whole || owed.reactions.contains(&id))
                    && longest.as_ref().is_none_or(|it| it.end() < ground.end())
                {
                    longest = Some(ground.clone());
                }
                let withheld = grounds.of(ground);
                if is_whole { &mut withheld.messages } else { &mut withheld.parts }.push(id.0);
            }
        }
        // Only their profile says what to cut from a conversation's name, so it waits for that too.
        for &id in &owed.conversations {
            match self.against_cutting(reader, Profile::Conversation(id), now)? {
                Some(ground) => {
                    longest = longest.into_iter().chain([ground.clone()]).max_by_key(Ground::end);
                    grounds.of(ground).conversations.push(id.0);
                }
                None => _ = free.conversations.insert(id),
            }
        }
        let longest = longest.into_iter().chain(self.on_mail_to(reader, &owed.profiles, now)?).max_by_key(Ground::end);
        match self.against_erasing(&owed.profiles).or(longest).filter(|_| !owed.profiles.is_empty()) {
            Some(ground) => grounds.of(ground).people.extend(owed.profiles.iter().map(|id| id.0)),
            None => free.profiles = owed.profiles.clone(),
        }
        Ok(Decision { free, withheld: grounds.into_list() })
    }

    /// The longest guard on a message that would lose a recipient, a sender or its mailbox's owner with these profiles.
    fn on_mail_to(&self, reader: &Reader, people: &BTreeSet<PersonId>, now: Micros) -> Result<Option<Ground>> {
        if people.is_empty() {
            return Ok(None);
        }
        let folders = reader.directory().folders_owned_by(people)?.into_iter().map(|id| (BY_CONVERSATION, id.0));
        self.longest_on(reader, &Vec::from_iter(people.iter().map(|id| (BY_PARTY, id.0)).chain(folders)), now)
    }
}

impl Reader {
    /// Oldest first.
    pub fn erasure_requests(&self) -> Result<Vec<ErasureRequest>> {
        let searches = self.audit_entries_of(Action::EraseSearched)?.into_iter();
        let mut searches: BTreeMap<_, _> = searches.map(|entry| (entry.audit.subject, entry.detail.about)).collect();
        let mut requests = Vec::new();
        for AuditEntry { position, at, audit, detail } in self.audit_entries_of(Action::Erase)? {
            let Some(About::Erasure(terms)) = detail.about else { continue };
            let searched = match searches.remove(&position) {
                Some(Some(About::ErasureSearched(searched))) => Some(searched),
                _ => None,
            };
            let people = self.people_under(position, &audit)?;
            requests.push(ErasureRequest { position, at, actor: detail.actor, people, terms, searched });
        }
        Ok(requests)
    }

    /// The positions of the entries, other than erasure requests, that may have left something for a later purge:
    /// redactions, and the withholding of arrivals that resemble what was purged.
    pub fn redactions(&self) -> Result<Vec<Position>> {
        let withheld =
            self.audits_about(Action::Forget, 0)?.into_iter().filter(|it| it.1.cause() == Cause::Resemblance);
        Ok(self.audits_about(Action::Redact, 0)?.into_iter().chain(withheld).map(|(position, _)| position).collect())
    }

    /// The clear fields of the entries of this action that name `subject`.
    pub fn audits_about(&self, action: Action, subject: Position) -> Result<Vec<(Position, Audit)>> {
        let mut found = Vec::new();
        for position in self.audit_positions_of(action)?.into_iter().filter(|&position| position > subject) {
            let audit = self.rows().clear_fields(position)?;
            found.extend(audit.filter(|audit| audit.subject == subject).map(|audit| (position, audit)));
        }
        Ok(found)
    }

    /// What the erasure request or the redaction at `entry` still asks for.
    pub fn owed(&self, entry: Position) -> Result<Owed> {
        let row = self.rows().audit(entry)?.unwrap_or_default();
        let (audit, mut owed) = (row.audit.unwrap_or_default(), Owed::default());
        let mut redactions = self.audits_about(Action::Redact, entry)?;
        match audit.action() {
            Action::Erase => {
                owed = self.written_by(&self.people_under(entry, &audit)?, entry, row.recorded_at)?;
                owed.conversations = self.still_named_after(entry)?;
            }
            Action::Forget => {
                let rows = self.rows_of(&Vec::from_iter(audit.targets.into_iter().map(MessageId)))?.into_iter();
                owed.messages =
                    rows.filter(|(_, row)| row.is_hidden_by(Cause::Resemblance)).map(|(id, _)| id).collect();
            }
            Action::Redact => redactions.push((entry, audit)),
            _ => {}
        }
        for (_, audit) in redactions {
            let parts = if audit.cause() == Cause::Erasure { &mut owed.reactions } else { &mut owed.passages };
            for id in audit.targets.iter().copied().map(MessageId) {
                let events = self.row(id)?.unwrap_or_default().events;
                if events.iter().any(|event| audit.positions.binary_search(&event.position).is_ok()) {
                    parts.insert(id);
                }
            }
        }
        Ok(owed)
    }

    /// The conversations in which the search for a request found the name, and whose profile is as it was then.
    fn still_named_after(&self, request: Position) -> Result<BTreeSet<ConversationId>> {
        let mut named = BTreeSet::new();
        for (position, _) in self.audits_about(Action::EraseSearched, request)? {
            let about = self.audit_entry(position)?.and_then(|entry| entry.detail.about);
            let Some(About::ErasureSearched(searched)) = about else { continue };
            for id in searched.conversations.into_iter().map(ConversationId) {
                let events = self.rows().conversation(id)?.unwrap_or_default().events;
                named.extend(events.first().filter(|&&first| first < position).map(|_| id));
            }
        }
        Ok(named)
    }

    /// The messages and profiles that a request at `position` and `time` asks for.
    pub fn written_by(&self, people: &BTreeSet<PersonId>, position: Position, time: Micros) -> Result<Owed> {
        let mut owed = Owed::default();
        for &person in people {
            let written = self.by_author(person, None, None)?.into_iter();
            let older =
                written.filter(|(sent_at, id)| id.0 < position || sent_at.is_none_or(|sent_at| sent_at <= time));
            owed.messages.extend(older.map(|(_, id)| id));
            if self.rows().person(person)?.is_some_and(|row| row.events.first().is_some_and(|&first| first < position))
            {
                owed.profiles.insert(person);
            }
        }
        Ok(owed)
    }

    /// Whether another's message holds a reaction of theirs, even one that they took back.
    pub fn has_reaction_by(&self, people: &BTreeSet<PersonId>, row: &MessageRow) -> Result<bool> {
        let is_text_alone = row.events.len() == 1 && row.facts().has_text;
        if is_text_alone || people.is_empty() || row.author().is_some_and(|author| people.contains(&author)) {
            return Ok(false);
        }
        Ok(self.events_of(row)?.iter().any(|(place, event)| {
            matches!(&event.change, Some(Change::Reaction(it)) if !place.replaced && people.contains(&PersonId(it.person)))
        }))
    }

    fn people_under(&self, request: Position, audit: &Audit) -> Result<BTreeSet<PersonId>> {
        let mut people: BTreeSet<_> = audit.targets.iter().copied().map(PersonId).collect();
        for person in people.clone() {
            for address in self.rows().person(person)?.unwrap_or_default().addresses.as_chunks().0 {
                for other in self.rows().with_address(address)? {
                    let erased = self.rows().person(other)?.and_then(|row| row.erased);
                    people.extend(erased.filter(|erased| erased.request == request).map(|_| other));
                }
            }
        }
        Ok(people)
    }
}
