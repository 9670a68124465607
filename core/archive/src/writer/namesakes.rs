//! Is this "Alex" the one that we know? A name alone tells people apart only within one source.
//!
//! So the key of someone who is known only by name gets a tag of their source's name, and of the conversation where the
//! source may be many phones. There are two exceptions. A message that is already here goes on naming whom it named,
//! whichever source repeats it. And an identity of format 1, which had no tags, goes on for the sources that shared it.

use annals_proto::{
    Channel, Conversation, Item, MessageId, MessageRow, NUMBER_MARK, Person, PersonId, Record, item::Subject,
};
use annals_select::names::fold;

use super::{ingest::Ingest, person_identity};
use crate::{
    Result,
    mailboxes::without_number,
    passage::without_pieces,
    store::{BY_AUTHOR, BY_PARTY},
};

fn people_of(conversation: &mut Conversation) -> impl Iterator<Item = &mut Person> {
    conversation.members.iter_mut().chain(&mut conversation.owners)
}

pub(super) fn each_person(item: &mut Item, mut visit: impl FnMut(&mut Person) -> Result<()>) -> Result<()> {
    match &mut item.subject {
        Some(Subject::Person(person)) => visit(person),
        Some(Subject::Conversation(conversation)) => people_of(conversation).try_for_each(visit),
        Some(Subject::Record(record)) => {
            let places = record.conversation.iter_mut().chain(record.mailbox.as_deref_mut()).flat_map(people_of);
            let reacting = record.reactions.iter_mut().flat_map(|reaction| &mut reaction.person);
            let named = record.recipients.iter_mut().chain(&mut record.senders).chain(&mut record.mentions);
            record.author.iter_mut().chain(named).chain(reacting).chain(places).try_for_each(visit)
        }
        _ => Ok(()),
    }
}

impl Ingest<'_> {
    pub(super) fn tie_names_to_source(&mut self, source: u64, items: &mut [Item]) -> Result<()> {
        let (mut name, mut shared) = (None, foldhash::HashMap::<(Channel, String), bool>::default());
        let was_migrated = self.reader.totals().format_since > 0;
        let mut tags = foldhash::HashMap::<Option<String>, String>::default();
        for item in items {
            let channel = item.channel();
            let within = match &item.subject {
                Some(Subject::Record(record)) if record.names_are_local => {
                    record.conversation.as_ref().map(|it| it.key.clone())
                }
                _ => None,
            };
            each_person(item, |person| {
                if !person.key_is_a_name || person.key.is_empty() {
                    return Ok(());
                }
                let name = match &mut name {
                    Some(known) => known,
                    None => name.insert(fold(self.source_name(source)?)),
                };
                let tag = tags.entry(within.clone()).or_insert_with(|| {
                    let scope = within.as_ref().map_or_else(|| name.clone(), |chat| format!("{name}\0{chat}"));
                    let hash = self.transaction.fingerprinter.of(*b"s\0", scope.as_bytes());
                    format!("{NUMBER_MARK}{}", annals_vault::hex(&hash[..8]))
                });
                let is_shared = was_migrated
                    && match shared.get(&(channel, person.key.clone())) {
                        Some(&known) => known,
                        None => {
                            let found = self.is_shared_with(name, channel, &person.key)?;
                            *shared.entry((channel, person.key.clone())).or_insert(found)
                        }
                    };
                person.key.extend((!is_shared).then_some(tag.as_str()));
                Ok(())
            })?;
        }
        Ok(())
    }

    /// An erasure of format 1 was meant for the name in every source, and stays so.
    fn is_shared_with(&self, source: &str, channel: Channel, key: &str) -> Result<bool> {
        let (reader, rows) = (self.reader, self.reader.rows());
        let Some(id) = rows.identity(&person_identity(&self.transaction.fingerprinter, channel, key))? else {
            return Ok(false);
        };
        let mut imports = reader.directory().imports_named(source)?;
        imports.retain(|&import| reader.is_in_format_1(import));
        if let Some(erased) = rows.person(PersonId(id))?.and_then(|row| row.erased) {
            return Ok(reader.is_in_format_1(erased.request) || !imports.is_empty());
        }
        for table in [BY_AUTHOR, BY_PARTY].into_iter().filter(|_| !imports.is_empty()) {
            let ids = Vec::<MessageId>::from_iter(rows.timeline(table, id, None, None)?.into_iter().map(|(_, id)| id));
            for ids in ids.chunks(64) {
                let rows = reader.rows_of(ids)?;
                if rows.iter().flat_map(|(_, row)| &row.events).any(|event| imports.contains(&event.source)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Whether the stored identity `id` has the name by which alone `person` is known.
    pub(super) fn is_namesake(&self, id: u64, person: &Person) -> Result<bool> {
        if !person.key_is_a_name {
            return Ok(false);
        }
        let events = self.reader.rows().person(PersonId(id))?.unwrap_or_default().events;
        Ok(self.reader.events().person_profiles(&events)?.iter().any(|profile| {
            let key = without_pieces(without_number(&person.key), &profile.cuts, &self.transaction.fingerprinter);
            profile.person.as_ref().is_some_and(|known| without_number(&known.key) == key)
        }))
    }

    /// For the record at hand, lets its names stand for those whom its stored message names so.
    pub(super) fn adopt_namesakes(&mut self, channel: Channel, record: &Record, row: &MessageRow) -> Result<()> {
        self.screening.adopted.clear();
        let Some(facts) = &row.summary else { return Ok(()) };
        let named = || facts.recipients.iter().copied().chain([facts.author]);
        for person in record.author.iter().chain(&record.recipients).filter(|person| person.key_is_a_name) {
            let own = self.profiles.id_of(self.reader, &self.transaction, channel, &person.key)?;
            for id in named().filter(|_| named().all(|id| Some(id) != own)) {
                if self.is_namesake(id, person)? {
                    self.screening.adopted.push((person.key.clone(), id));
                }
            }
        }
        Ok(())
    }
}
