//! Which person or conversation does a key name, and does this statement about it tell us anything new?

use annals_proto::{
    Channel, Conversation, ConversationId, ConversationProfile, Erased, Listing, Person, PersonId, PersonProfile,
    Piece, Position, Succession, Visibility, payload::Body,
};
use annals_vault::{Fingerprint, Fingerprinter};
use foldhash::HashMap;

use super::Transaction;
use super::elsewhere::{cut_key, cut_person};
use crate::passage::without_pieces;
use crate::{
    Reader, Result,
    membership::{is_covered, listing},
};

const REMEMBERED_MAX: usize = 100_000;

/// A cache of the store and the vault. It must hold all that the open transaction has added.
#[derive(Default)]
pub(super) struct KnownProfiles {
    people: HashMap<Channel, HashMap<String, Known<Person>>>,
    conversations: HashMap<Channel, HashMap<String, Known<ConversationProfile>>>,
}

struct Known<T> {
    /// Zero until its first event.
    id: u64,
    statements: Vec<T>,
    erased: Option<Erased>,
    /// They were erased, and have written nothing since. Nothing may be stored about them.
    is_gone: bool,
    /// What was cut from the profile, and must not come back.
    cuts: Vec<Piece>,
}

fn adds_nothing<T: PartialEq + Default>(new: &T, known: &T) -> bool {
    new == known || *new == T::default()
}

/// A mail identity is its address, so whoever a platform vouches to own that address owns the identity too.
fn verified_address(transaction: &Transaction, channel: Channel, person: &Person) -> Option<Fingerprint> {
    let is_mailbox = channel == Channel::Email && person.key == person.address;
    ((person.address_verified || is_mailbox) && !person.address.is_empty())
        .then(|| address_fingerprint(&transaction.fingerprinter, &person.address))
}

fn nameless(transaction: &Transaction, id: u64, channel: Channel, person: &Person) -> PersonProfile {
    PersonProfile {
        id,
        identity: person_identity(&transaction.fingerprinter, channel, &person.key).into(),
        channel: channel.into(),
        address: verified_address(transaction, channel, person).map(Vec::from).unwrap_or_default(),
        ..PersonProfile::default()
    }
}

/// The latest request of anyone who had this address.
fn erased_owner(reader: &Reader, address: Option<Fingerprint>) -> Result<Option<Erased>> {
    let mut requests = Vec::new();
    for owner in address.map(|address| reader.rows().with_address(&address)).transpose()?.unwrap_or_default() {
        requests.extend(reader.rows().person(owner)?.and_then(|row| row.erased));
    }
    Ok(requests.into_iter().max_by_key(|erased| erased.request))
}

impl KnownProfiles {
    /// Only between transactions.
    pub fn trim(&mut self) {
        let remembered = self.people.values().map(HashMap::len).chain(self.conversations.values().map(HashMap::len));
        if remembered.sum::<usize>() > REMEMBERED_MAX {
            *self = Self::default();
        }
    }

    pub fn person(
        &mut self,
        reader: &Reader,
        transaction: &mut Transaction,
        source: Position,
        channel: Channel,
        person: &Person,
    ) -> Result<u64> {
        let is_reference = person.name.is_empty() && person.address.is_empty() && person.affiliation == 0;
        let is_covered_by = |person: &Person, known: &Person| {
            adds_nothing(&person.name, &known.name)
                && adds_nothing(&person.address, &known.address)
                && adds_nothing(&person.address_verified, &known.address_verified)
                && adds_nothing(&person.bot, &known.bot)
                && adds_nothing(&person.affiliation, &known.affiliation)
                && (person.as_of <= known.as_of || is_reference)
        };
        let people = self.people.entry(channel).or_default();
        let is_settled = |person: &Person, known: &Known<Person>| {
            known.is_gone || known.statements.iter().any(|statement| is_covered_by(person, statement))
        };
        if let Some(known) = people.get(&person.key).filter(|known| is_settled(person, known)) {
            return Ok(known.id);
        }
        let known = self.known_person(reader, transaction, source, channel, person)?;
        let mut stated = person.clone();
        cut_person(&mut stated, &mut |text| without_pieces(text, &known.cuts, &transaction.fingerprinter));
        if !is_settled(&stated, known) {
            let profile =
                PersonProfile { person: Some(stated.clone()), ..nameless(transaction, known.id, channel, person) };
            known.learn(stated, transaction.push(source, Body::Person(profile)));
        }
        Ok(known.id)
    }

    /// Stores nothing.
    pub fn id_of(
        &self,
        reader: &Reader,
        transaction: &Transaction,
        channel: Channel,
        key: &str,
    ) -> Result<Option<u64>> {
        match self.people.get(&channel).and_then(|people| people.get(key)) {
            Some(known) => Ok(Some(known.id).filter(|&id| id != 0)),
            None => reader.rows().identity(&person_identity(&transaction.fingerprinter, channel, key)),
        }
    }

    /// Their id and the request that stands against their older messages, if there is one.
    pub fn erasure(
        &mut self,
        reader: &Reader,
        transaction: &mut Transaction,
        source: Position,
        channel: Channel,
        person: &Person,
    ) -> Result<Option<(u64, Erased)>> {
        let known = match self.people.get(&channel).and_then(|people| people.get(&person.key)) {
            Some(known) => known,
            None => self.known_person(reader, transaction, source, channel, person)?,
        };
        Ok(known.erased.map(|erased| (known.id, erased)))
    }

    /// They wrote something after their erasure, so they have a profile again.
    pub fn welcome_back(&mut self, channel: Channel, person: &Person) {
        if let Some(known) = self.people.get_mut(&channel).and_then(|people| people.get_mut(&person.key)) {
            known.is_gone = false;
        }
    }

    fn known_person(
        &mut self,
        reader: &Reader,
        transaction: &mut Transaction,
        source: Position,
        channel: Channel,
        person: &Person,
    ) -> Result<&mut Known<Person>> {
        let people = self.people.entry(channel).or_default();
        if !people.contains_key(&person.key) {
            let identity = person_identity(&transaction.fingerprinter, channel, &person.key);
            let mut id = reader.rows().identity(&identity)?.unwrap_or(0);
            let mut row = reader.rows().person(PersonId(id))?.unwrap_or_default();
            if id == 0 && reader.totals().erasures > 0 {
                row.erased = erased_owner(reader, verified_address(transaction, channel, person))?;
                if row.erased.is_some() {
                    let profile = PersonProfile { erased: row.erased, ..nameless(transaction, 0, channel, person) };
                    id = transaction.push(source, Body::Person(profile));
                }
            }
            // What came before a request is gone, or will be.
            row.events.retain(|&event| row.erased.is_none_or(|erased| event > erased.request));
            let profiles = reader.events().person_profiles(&row.events)?;
            let cuts = profiles.iter().flat_map(|profile| profile.cuts.clone()).collect();
            let statements: Vec<_> = profiles.into_iter().filter_map(|profile| profile.person).collect();
            let is_gone = row.erased.is_some() && statements.is_empty();
            people.insert(person.key.clone(), Known { id, statements, erased: row.erased, is_gone, cuts });
        }
        Ok(people.get_mut(&person.key).expect("just inserted"))
    }

    pub fn conversation(
        &mut self,
        reader: &Reader,
        transaction: &mut Transaction,
        source: Position,
        channel: Channel,
        conversation: &Conversation,
    ) -> Result<u64> {
        let mut ids_of = |people: &[Person]| -> Result<Vec<u64>> {
            let named = people.iter().filter(|person| !person.key.is_empty());
            let ids = named.map(|person| self.person(reader, transaction, source, channel, person));
            let mut ids = ids.collect::<Result<Vec<_>>>()?;
            ids.sort_unstable();
            ids.dedup();
            Ok(ids)
        };
        let members = ids_of(&conversation.members)?;
        let owners = ids_of(&conversation.owners)?;
        let is_reference = conversation.name.is_empty()
            && conversation.topic.is_empty()
            && conversation.visibility() == Visibility::Unstated
            && listing(conversation.listing(), &members) == Listing::Unstated;
        let is_covered_by = |(name, topic): (&String, &String), known: &ConversationProfile| {
            adds_nothing(name, &known.name)
                && adds_nothing(topic, &known.topic)
                && adds_nothing(&conversation.visibility, &known.visibility)
                && is_covered(conversation.listing(), &members, conversation.as_of, known)
                && (owners.is_empty()
                    || (owners == known.owners && conversation.owners_presumed >= known.owners_presumed))
                && (conversation.as_of <= known.as_of || is_reference)
        };
        let is_known = |texts: (&String, &String), known: &Known<ConversationProfile>| {
            known.statements.iter().any(|statement| is_covered_by(texts, statement))
        };
        let conversations = self.conversations.entry(channel).or_default();
        if let Some(known) = conversations
            .get(&conversation.key)
            .filter(|known| is_known((&conversation.name, &conversation.topic), known))
        {
            return Ok(known.id);
        }
        let identity = conversation_identity(transaction, channel, &conversation.key);
        let known = self.known_conversation(reader, transaction, channel, &conversation.key)?;
        let cut = |text: &str| without_pieces(text, &known.cuts, &transaction.fingerprinter);
        let (name, topic) = (cut(&conversation.name), cut(&conversation.topic));
        if !is_known((&name, &topic), known) {
            let (key, cuts) =
                (cut_key(&conversation.key, &mut &cut), if known.id == 0 { known.cuts.clone() } else { Vec::new() });
            let Conversation { visibility, as_of, listing, owners_presumed, .. } = *conversation;
            let (id, identity, channel) = (known.id, identity.into(), channel.into());
            let profile = ConversationProfile {
                id,
                identity,
                channel,
                key,
                name,
                visibility,
                topic,
                members,
                as_of,
                owners,
                listing,
                owners_presumed,
                cuts,
            };
            known.learn(profile.clone(), transaction.push(source, Body::Conversation(profile)));
        }
        Ok(known.id)
    }

    /// Stores nothing. Also what the open transaction has said of it; the id is zero if it is new.
    pub fn statements_of(
        &mut self,
        reader: &Reader,
        transaction: &Transaction,
        channel: Channel,
        key: &str,
    ) -> Result<(u64, &[ConversationProfile])> {
        self.known_conversation(reader, transaction, channel, key).map(|known| (known.id, &known.statements[..]))
    }

    /// Gives the id of either key to the other. Two that have ids stay apart, since holds and tokens name those.
    pub fn succession(
        &mut self,
        reader: &Reader,
        transaction: &mut Transaction,
        source: Position,
        channel: Channel,
        Succession { former, key }: Succession,
    ) -> Result<()> {
        if former.is_empty() || key.is_empty() {
            return Ok(());
        }
        let is_new = self.known_conversation(reader, transaction, channel, &key)?.id == 0;
        let (owner, heir) = if is_new { (former, key) } else { (key, former) };
        let owner = Conversation { key: owner, ..Conversation::default() };
        let id = self.conversation(reader, transaction, source, channel, &owner)?;
        let identity = conversation_identity(transaction, channel, &heir).into();
        let known = self.known_conversation(reader, transaction, channel, &heir)?;
        if known.id == 0 {
            known.id = id;
            let profile =
                ConversationProfile { id, identity, channel: channel.into(), key: heir, ..Default::default() };
            known.learn(profile.clone(), transaction.push(source, Body::Conversation(profile)));
        }
        Ok(())
    }

    fn known_conversation(
        &mut self,
        reader: &Reader,
        transaction: &Transaction,
        channel: Channel,
        key: &str,
    ) -> Result<&mut Known<ConversationProfile>> {
        let conversations = self.conversations.entry(channel).or_default();
        if !conversations.contains_key(key) {
            let identity = conversation_identity(transaction, channel, key);
            let id = reader.rows().identity(&identity)?.unwrap_or(0);
            let row = reader.rows().conversation(ConversationId(id))?.unwrap_or_default();
            let mut statements = reader.events().conversation_profiles(&row.events)?;
            let mut cuts = Vec::from_iter(statements.iter().flat_map(|profile| profile.cuts.clone()));
            if id == 0 && reader.totals().has_cut_names {
                cuts.extend(reader.directory().cut_namesakes(key)?.into_iter().flat_map(|it| it.cuts.clone()));
            }
            statements.retain(|profile| profile.identity == identity);
            conversations.insert(key.into(), Known { id, statements, erased: None, is_gone: false, cuts });
        }
        Ok(conversations.get_mut(key).expect("just inserted"))
    }
}

pub(crate) fn address_fingerprint(fingerprinter: &Fingerprinter, address: &str) -> Fingerprint {
    fingerprinter.of(*b"e\0", address.to_lowercase().as_bytes())
}

pub(crate) fn person_identity(fingerprinter: &Fingerprinter, channel: Channel, key: &str) -> Fingerprint {
    fingerprinter.of([b'p', channel as u8], key.as_bytes())
}

pub(super) fn conversation_identity(transaction: &Transaction, channel: Channel, key: &str) -> Fingerprint {
    transaction.fingerprinter.of([b'c', channel as u8], key.as_bytes())
}

impl<T> Known<T> {
    fn learn(&mut self, statement: T, position: Position) {
        self.statements.push(statement);
        if self.id == 0 {
            self.id = position;
        }
    }
}
