//! What may someone say who may only add messages?
//!
//! Nothing that changes who reads what is here already. They may describe a conversation that they bring. Of one that
//! is known they cannot state the visibility, members or owner, nor file its messages elsewhere, and no address of
//! theirs counts as verified, since that would link identities. A message that they call private is refused rather
//! than stored where everyone reads it.

use annals_proto::{
    Affiliation, Channel, Conversation, ConversationId, Item, Listing, Person, Record, Visibility, item::Subject,
};

use super::ingest::{Found, Ingest};
use crate::{Result, profile::stated_visibility};

const CANNOT_CLOSE: &str = "it is private, but its conversation is open, which this token cannot change; \
                            send it under another name, or have an officer run `annals conversations set-visibility`";
pub(super) const CANNOT_MOVE: &str =
    "it has the key of a message in another conversation, which this token cannot move";

impl Ingest<'_> {
    /// Takes out what the item may not say. `Some` is why it is refused whole. `first` is the call's first position.
    pub(super) fn confine(&mut self, item: &mut Item, first: u64) -> Result<Option<&'static str>> {
        let channel = item.channel();
        match &mut item.subject {
            Some(Subject::Record(record)) => return self.confine_record(channel, record, first),
            Some(Subject::Person(person)) => self.confine_person(person),
            Some(Subject::Conversation(conversation)) => {
                return self.confine_conversation(channel, conversation, first);
            }
            Some(Subject::Succession(keys)) => {
                if self.is_anothers(channel, &keys.former, first)? || self.is_anothers(channel, &keys.key, first)? {
                    item.subject = None;
                }
            }
            Some(Subject::Departure(_)) | None => {}
        }
        Ok(None)
    }

    /// Whether a posted record may add to the message that it was found to be.
    pub(super) fn may_add_to(&mut self, channel: Channel, record: &Record, found: &Found) -> Result<bool> {
        if found.id == 0 {
            return Ok(true);
        } else if channel == Channel::Email {
            // Only who has a mail can work its key out. A bare Message-ID names it too, and proves nothing.
            let digest = record.key.rsplit_once("> ").map_or("", |(_, digest)| digest);
            return Ok(digest.len() == 32 && record.key.starts_with('<') && record.aliases.is_empty());
        }
        let key = record.conversation.as_ref().map_or("", |conversation| &conversation.key);
        let (id, _) = self.profiles.statements_of(self.reader, &self.transaction, channel, key)?;
        let mut events = found.existing.envelopes().chain(&found.existing.withdrawn);
        Ok(record.mailbox.is_none() && events.any(|(_, event)| event.conversation == id))
    }

    fn confine_record(&mut self, channel: Channel, record: &mut Record, first: u64) -> Result<Option<&'static str>> {
        // Or the sender would choose when keeping it ends, or claim another's row.
        record.delivered_at = Some(self.transaction.now);
        if channel == Channel::Other {
            record.row.get_or_insert_default();
        }
        let named = record.recipients.iter_mut().chain(&mut record.mentions).chain(&mut record.senders);
        let reacting = record.reactions.iter_mut().filter_map(|reaction| reaction.person.as_mut());
        record.author.iter_mut().chain(named).chain(reacting).for_each(|person| self.confine_person(person));
        let mut refusal = None;
        for conversation in record.conversation.iter_mut().chain(record.mailbox.as_deref_mut()) {
            refusal = refusal.or(self.confine_conversation(channel, conversation, first)?);
        }
        Ok(refusal)
    }

    /// It may still say that someone is a guest or has left, which opens nothing.
    fn confine_person(&self, person: &mut Person) {
        person.address_verified = false;
        person.as_of = person.as_of.min(self.transaction.now);
        if person.affiliation() != Affiliation::Deactivated {
            // It would outrank an earlier deactivation.
            let is_undated_guest = person.affiliation() == Affiliation::Guest && person.as_of == 0;
            person.set_affiliation(if is_undated_guest { Affiliation::Guest } else { Affiliation::Unstated });
        }
    }

    fn confine_conversation(
        &mut self,
        channel: Channel,
        conversation: &mut Conversation,
        first: u64,
    ) -> Result<Option<&'static str>> {
        conversation.as_of = conversation.as_of.min(self.transaction.now);
        conversation.members.iter_mut().chain(&mut conversation.owners).for_each(|it| self.confine_person(it));
        if !self.is_anothers(channel, &conversation.key, first)? {
            return Ok(None);
        }
        let (id, statements) =
            self.profiles.statements_of(self.reader, &self.transaction, channel, &conversation.key)?;
        let is_closed = conversation.visibility() > Visibility::Open;
        let is_refused = is_closed && {
            let stored = self.reader.rows().conversation(ConversationId(id))?;
            stored.map_or_else(|| stated_visibility(statements), |row| row.visibility()) == Visibility::Open
        };
        conversation.set_visibility(Visibility::Unstated);
        conversation.set_listing(Listing::Unstated);
        conversation.members.clear();
        conversation.owners.clear();
        Ok(is_refused.then_some(CANNOT_CLOSE))
    }

    /// Whether the conversation is known, and neither this call nor this import brought it.
    fn is_anothers(&mut self, channel: Channel, key: &str, first: u64) -> Result<bool> {
        let (id, _) = self.profiles.statements_of(self.reader, &self.transaction, channel, key)?;
        if id == 0 || id >= first {
            return Ok(false);
        } else if id < self.source || id >= self.transaction.first {
            return Ok(true);
        } else if let Some(&known) = self.brought_by_another.get(&(self.source, id)) {
            return Ok(known);
        }
        // Every token posts under the API's one key, so there that says nothing.
        let is_import =
            self.reader.rows().clear_fields(self.source)?.is_some_and(|it| it.action() == annals_proto::Action::Import);
        let is_ours = is_import
            && self.reader.events().storage.entries(id)?.first().is_some_and(|it| it.header.signer == self.source);
        Ok(*self.brought_by_another.entry((self.source, id)).or_insert(!is_ours))
    }
}
