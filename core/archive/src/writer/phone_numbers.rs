//! Is this the person who had the phone number before? A number that is given up passes to a stranger.
//!
//! WhatsApp gives each account a user id beside its number. The first that comes with a number is that number's
//! identity, and has its chat. Any other is a person of their own, whom the number selects but links to nobody.

use annals_proto::{Channel, Item, Person, item::Subject};
use foldhash::HashSet;

use super::{ingest::Ingest, namesakes::each_person, profiles::address_fingerprint};
use crate::Result;

/// Beside a number.
pub(super) fn has_user_id(person: &Person) -> bool {
    person.address_verified && !person.address.is_empty() && person.address != person.key
}

impl Ingest<'_> {
    pub(super) fn tell_holders_apart(&mut self, items: &mut [Item]) -> Result<()> {
        let mut successors = HashSet::<String>::default();
        for item in items.iter_mut().filter(|item| item.channel() == Channel::Whatsapp && !item.posted) {
            let is_theirs = |chat: &str| chat.rsplit_once('/').is_some_and(|(_, peer)| successors.contains(peer));
            item.subject.take_if(|subject| matches!(subject, Subject::Succession(keys) if is_theirs(&keys.key)));
            // It is there to link the user id, so it keeps that.
            let is_link = matches!(&item.subject, Some(Subject::Person(person)) if person.name.is_empty());
            each_person(item, |person| {
                if !has_user_id(person) {
                    return Ok(());
                } else if !self.is_first_holder(person)? {
                    person.address_verified = false;
                    successors.insert(person.key.clone());
                } else if !is_link {
                    person.key.clone_from(&person.address);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// For a message that was stored under `author`, its number's identity. Gives `sender`'s id if they are another.
    pub(super) fn reread_holder(&mut self, author: u64, sender: &Person) -> Result<u64> {
        let is_first = self.is_first_holder(sender)?;
        let id = self.person(Channel::Whatsapp, Some(&Person { address_verified: is_first, ..sender.clone() }))?;
        Ok(if is_first || id == author { 0 } else { id })
    }

    fn is_first_holder(&mut self, person: &Person) -> Result<bool> {
        if let Some(first) = self.first_holders.get(&person.address) {
            return Ok(*first == person.key);
        }
        let id_of = |key| self.profiles.id_of(self.reader, &self.transaction, Channel::Whatsapp, key);
        let (own, number) = (id_of(&person.key)?, id_of(&person.address)?);
        let linked =
            self.reader.rows().with_address(&address_fingerprint(&self.transaction.fingerprinter, &person.address))?;
        let is_first = linked.iter().any(|id| Some(id.0) == own) || linked.iter().all(|id| Some(id.0) == number);
        self.first_holders.extend(is_first.then(|| (person.address.clone(), person.key.clone())));
        Ok(is_first)
    }
}
