//! Who and where? The names of people, conversations and mailboxes, and the links between identities.
//!
//! Every name that is typed, in a flag, a query, a rule or a hold, is looked up here. A thing goes by a name in one
//! of several [`Way`]s. A reader is given the best of them, and a guard all of them.
//!
//! The names are held in memory only. They are read from the vault when first wanted, and again after any change.

mod links;
mod names;
mod resolve;

use std::{
    cell::{OnceCell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    sync::Arc,
};

use annals_proto::{Channel, ConversationId, PersonId, Position, Visibility};
use annals_select::names::fold;
use foldhash::HashMap;
pub use links::Links;
pub use names::{NameIndex, Way};
use parking_lot::Mutex;
pub use resolve::Purpose;

use crate::{ConversationInfo, PersonInfo, Reader, Result, mailboxes::without_number, reader::CHUNK_MESSAGES};

pub struct People {
    pub all: BTreeMap<PersonId, PersonInfo>,
    pub names: NameIndex,
}

pub struct Conversations {
    pub all: BTreeMap<ConversationId, ConversationInfo>,
    pub names: NameIndex,
    /// Their folders, by the mailboxes' names and by their owners' addresses.
    pub mailboxes: NameIndex,
    /// The groups that each person is or was listed in, and whether they still are.
    memberships: HashMap<PersonId, Vec<(ConversationId, bool)>>,
    has_groups: bool,
}

/// What readers share, each with the position of the last change that it has seen.
#[derive(Default)]
pub(crate) struct Cache {
    people: Mutex<Option<(Position, Arc<People>)>>,
    conversations: Mutex<Option<(Position, Arc<Conversations>)>>,
    links: Mutex<Option<(Position, Arc<links::Stated>)>>,
}

/// As of one reader. Keep it for several lookups, since it remembers what it has worked out.
pub struct Directory<'a> {
    pub(crate) reader: &'a Reader,
    people: OnceCell<Arc<People>>,
    conversations: OnceCell<Arc<Conversations>>,
    written_in: RefCell<HashMap<PersonId, Rc<BTreeSet<ConversationId>>>>,
    pub(crate) supplies: crate::selecting::Supplies,
}

impl Cache {
    /// So that no erased name stays in memory until the next lookup.
    pub fn clear(&self) {
        *self.people.lock() = None;
        *self.conversations.lock() = None;
    }
}

fn cached<'a, T>(
    mine: &'a OnceCell<Arc<T>>,
    shared: &Mutex<Option<(Position, Arc<T>)>>,
    changed: Position,
    read: impl FnOnce() -> Result<T>,
) -> Result<&'a T> {
    if let Some(known) = mine.get() {
        return Ok(known);
    }
    let found = shared_or_read(shared, changed, read)?;
    Ok(mine.get_or_init(|| found))
}

fn shared_or_read<T>(
    shared: &Mutex<Option<(Position, Arc<T>)>>,
    changed: Position,
    read: impl FnOnce() -> Result<T>,
) -> Result<Arc<T>> {
    let known = shared.lock().clone().filter(|(then, _)| *then == changed);
    let found = known.map_or_else(|| read().map(Arc::new), |(_, found)| Ok(found))?;
    let mut shared = shared.lock();
    if shared.as_ref().is_none_or(|(then, _)| *then < changed) {
        *shared = Some((changed, found.clone()));
    }
    Ok(found)
}

/// Whether its messages are addressed to whoever takes part in it, as those of a mailbox or a folder are not.
pub(crate) fn is_chat(channel: Channel) -> bool {
    !matches!(channel, Channel::Email | Channel::Document | Channel::Agent)
}

impl ConversationInfo {
    /// A direct or group conversation, now or formerly.
    pub(crate) fn is_group(&self) -> bool {
        is_chat(self.channel) && (self.was_ever_closed || self.visibility != Visibility::Open)
    }
}

impl Reader {
    pub fn directory(&self) -> Directory<'_> {
        Directory {
            reader: self,
            people: OnceCell::new(),
            conversations: OnceCell::new(),
            written_in: RefCell::default(),
            supplies: Default::default(),
        }
    }
}

impl Directory<'_> {
    pub fn people(&self) -> Result<&People> {
        let (shared, changed) = (&self.reader.events().directory.people, self.reader.totals().people_changed);
        cached(&self.people, shared, changed, || Ok(People::of(self.reader.people()?)))
    }

    pub fn conversations(&self) -> Result<&Conversations> {
        let totals = self.reader.totals();
        // A mailbox's owner is a person.
        let changed = totals.conversations_changed.max(totals.people_changed);
        let shared = &self.reader.events().directory.conversations;
        cached(&self.conversations, shared, changed, || Ok(Conversations::of(self.reader.conversations()?)))
    }

    pub(crate) fn folders_owned_by(&self, owners: &BTreeSet<PersonId>) -> Result<BTreeSet<ConversationId>> {
        let (people, mailboxes) = (self.people()?, &self.conversations()?.mailboxes);
        let addresses = owners.iter().filter_map(|id| people.all.get(id)).flat_map(|owner| &owner.addresses);
        let folders = addresses.flat_map(|address| mailboxes.bearers(address)).filter(|(_, way)| way.is_current());
        Ok(folders.map(|(id, _)| ConversationId(id)).collect())
    }

    /// The groups that they are or were listed in or wrote in, and whether they still seem to take part.
    pub(crate) fn groups_of(&self, person: PersonId) -> Result<Vec<(ConversationId, bool)>> {
        let conversations = self.conversations()?;
        let mut groups = conversations.memberships.get(&person).cloned().unwrap_or_default();
        if conversations.has_groups {
            // Many exports list no members, and the others leave out whoever has left.
            let written_in = self.written_in(person)?;
            let found = written_in.iter().filter_map(|id| conversations.all.get(id)).filter(|it| it.is_group());
            groups.extend(found.map(|group| (group.id, !group.members_are_listed)));
        }
        Ok(groups)
    }

    fn written_in(&self, person: PersonId) -> Result<Rc<BTreeSet<ConversationId>>> {
        if let Some(known) = self.written_in.borrow().get(&person) {
            return Ok(known.clone());
        }
        let mut ids = Vec::from_iter(self.reader.by_author(person, None, None)?.into_iter().map(|(_, id)| id));
        ids.sort_unstable();
        let mut found = BTreeSet::from_iter(self.reader.rows().once_wrote_in(person)?.into_iter().map(ConversationId));
        for ids in ids.chunks(CHUNK_MESSAGES) {
            for (_, row) in self.reader.rows_of(ids)? {
                found.extend(row.conversations());
                found.extend(row.facts().former_conversations.iter().copied().map(ConversationId));
            }
        }
        Ok(self.written_in.borrow_mut().entry(person).or_insert(Rc::new(found)).clone())
    }
}

impl People {
    fn of(people: Vec<PersonInfo>) -> Self {
        let mut names = NameIndex::default();
        for person in &people {
            let id = person.id.0;
            names.add_lasting(id, Way::Key, &person.key);
            person.addresses.iter().for_each(|address| names.add_lasting(id, Way::Address, address));
            let lasting = Vec::from_iter(person.addresses.iter().chain([&person.key]));
            names.add_names(id, &person.name, &person.names, &lasting);
            // "Deploy Bot" is not meant by "deploy".
            if !person.bot {
                person.names.iter().for_each(|name| names.add_parts(id, name));
            }
        }
        Self { all: people.into_iter().map(|person| (person.id, person)).collect(), names }
    }
}

impl Conversations {
    fn of(conversations: Vec<ConversationInfo>) -> Self {
        let (mut names, mut mailboxes) = (NameIndex::default(), NameIndex::default());
        let mut memberships = HashMap::<_, Vec<_>>::default();
        for conversation in &conversations {
            let id = conversation.id.0;
            let keys = Vec::from_iter(conversation.other_keys.iter().chain([&conversation.key]));
            keys.iter().for_each(|key| names.add(id, Way::Key, fold(without_number(key))));
            names.add_names(id, &conversation.name, &conversation.names, &keys);
            if let Some(mailbox) = &conversation.mailbox {
                names.add(id, Way::Mailbox, fold(&mailbox.name));
                mailboxes.add(id, Way::Key, fold(&mailbox.name));
                mailboxes.add_loosely(id, &mailbox.name);
                mailbox.owners.iter().for_each(|owner| mailboxes.add_lasting(id, Way::Address, owner));
            }
            if conversation.is_group() {
                for (members, is_listed) in [(&conversation.members, true), (&conversation.former_members, false)] {
                    members
                        .iter()
                        .for_each(|&member| memberships.entry(member).or_default().push((conversation.id, is_listed)));
                }
            }
        }
        let has_groups = conversations.iter().any(ConversationInfo::is_group);
        let all = conversations.into_iter().map(|conversation| (conversation.id, conversation)).collect();
        Self { all, names, mailboxes, memberships, has_groups }
    }
}
