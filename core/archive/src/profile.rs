//! Who is this person, and what is this conversation? The latest statement counts, whenever it arrived.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{
    Affiliation, Channel, ConversationId, ConversationProfile, Micros, PersonId, PersonProfile, Piece, ProfileRow,
    Visibility, is_mail_address,
};

use crate::{
    mailboxes::{number_in, without_number},
    membership,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Profile {
    Person(PersonId),
    Conversation(ConversationId),
}

#[derive(Clone, PartialEq)]
pub struct PersonInfo {
    pub id: PersonId,
    pub channel: Channel,
    /// What the source calls them.
    pub key: String,
    /// Their address or key where no name is known.
    pub name: String,
    /// Every name that they have had.
    pub names: Vec<String>,
    pub addresses: Vec<String>,
    /// Those that the platform vouches for.
    pub verified_addresses: Vec<String>,
    pub bot: bool,
    /// The latest that was stated; at equal times the most restrictive.
    pub affiliation: Affiliation,
    /// They asked to be erased, and only a guard still keeps this. Showing it to anyone must be audited.
    pub withheld: bool,
}

#[derive(Clone, PartialEq)]
pub struct ConversationInfo {
    pub id: ConversationId,
    pub channel: Channel,
    pub key: String,
    /// Under which it went on, or began.
    pub other_keys: Vec<String>,
    /// Its key where no name is known.
    pub name: String,
    /// Every name that it has had.
    pub names: Vec<String>,
    pub topic: String,
    /// Every topic that it has had.
    pub topics: Vec<String>,
    /// Never `Unstated`.
    pub visibility: Visibility,
    /// False if it is private only because nobody said otherwise.
    pub visibility_is_known: bool,
    /// A source once said that it was not open, or none ever said that it was.
    pub was_ever_closed: bool,
    /// Those who surely belong to it now.
    pub members: Vec<PersonId>,
    /// Whether those are all.
    pub members_are_listed: bool,
    /// Everyone who was ever listed, and is not now.
    pub former_members: Vec<PersonId>,
    /// The mailbox that it is a folder of. `None` for a list or a chat.
    pub mailbox: Option<Mailbox>,
    /// See `ConversationProfile.cuts`.
    pub cuts: Vec<Piece>,
}

/// The start of a conversation's key that an importer wrote, and nobody chose.
pub fn own_prefix(key: &str) -> &'static str {
    ["mailbox:", "list:", "export/"].into_iter().find(|prefix| key.starts_with(prefix)).unwrap_or_default()
}

/// The folders whose names begin alike, up to the first `/`.
#[derive(Clone, PartialEq, Eq)]
pub struct Mailbox {
    pub name: String,
    /// Every address that was ever stated to be its owner's, in lower case and in order.
    pub owners: Vec<String>,
    /// Whom an admin or a connector last named as this folder's owner.
    pub stated_owners: Vec<PersonId>,
}

impl Mailbox {
    /// Of the mailbox that the conversation with this key is a folder of.
    pub(crate) fn name_in(channel: Channel, key: &str) -> Option<&str> {
        without_number(key)
            .strip_prefix("mailbox:")
            .filter(|_| channel == Channel::Email)?
            .split('/')
            .find(|part| !part.is_empty())
    }

    /// The address that it is named for, in lower case.
    pub fn address(&self) -> Option<String> {
        is_mail_address(&self.name).then(|| self.name.to_lowercase())
    }

    fn of(profiles: &[ConversationProfile], owners: Vec<String>) -> Option<Self> {
        let name = Self::name_in(profiles[0].channel(), &profiles[0].key)?.into();
        let stated = profiles.iter().rfind(|profile| !profile.owners.is_empty() && !profile.owners_presumed);
        let stated_owners = stated.iter().flat_map(|profile| &profile.owners).copied().map(PersonId).collect();
        let mailbox = Self { name, owners, stated_owners };
        Some(Self { owners: distinct(mailbox.owners.iter().chain(&mailbox.address())), ..mailbox })
    }
}

/// Whoever is stated to own one folder of a mailbox owns them all.
pub(crate) fn share_owners(conversations: &mut [ConversationInfo]) {
    let mut owners = BTreeMap::<_, BTreeSet<String>>::new();
    let name_of = |key: &str, mailbox: &Mailbox| (mailbox.name.clone(), number_in(key).to_owned());
    for ConversationInfo { key, mailbox, .. } in conversations.iter() {
        if let Some(mailbox) = mailbox {
            owners.entry(name_of(key, mailbox)).or_default().extend(mailbox.owners.iter().cloned());
        }
    }
    for ConversationInfo { key, mailbox, .. } in conversations {
        if let Some(mailbox) = mailbox {
            mailbox.owners = owners[&name_of(key, mailbox)].iter().cloned().collect();
        }
    }
}

/// Of statements made at one time, the longest that is not garbled is likely the fullest.
fn latest<'a>(statements: impl Iterator<Item = (Micros, &'a String)>) -> Option<String> {
    statements
        .filter(|(_, text)| !text.is_empty())
        .max_by_key(|&(as_of, text)| (as_of, !text.contains(char::REPLACEMENT_CHARACTER), text.len(), text))
        .map(|(_, text)| text.clone())
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    let texts: BTreeSet<_> = texts.filter(|text| !text.is_empty()).collect();
    texts.into_iter().cloned().collect()
}

impl PersonInfo {
    pub(crate) fn fold(id: PersonId, row: &ProfileRow, profiles: &[PersonProfile]) -> Option<Self> {
        let people = || profiles.iter().filter_map(|profile| profile.person.as_ref());
        let key = without_number(&people().next()?.key).to_owned();
        let name = latest(people().map(|person| (person.as_of, &person.name)));
        let affiliations = people().map(|it| (it.as_of, it.affiliation())).filter(|it| it.1 != Affiliation::Unstated);
        let address = || latest(people().map(|person| (person.as_of, &person.address)));
        Some(Self {
            id,
            channel: profiles[0].channel(),
            name: name.or_else(address).unwrap_or_else(|| key.clone()),
            names: distinct(people().map(|person| &person.name)),
            addresses: distinct(people().map(|person| &person.address)),
            verified_addresses: distinct(
                people().filter(|person| person.address_verified).map(|person| &person.address),
            ),
            affiliation: affiliations.max().unwrap_or_default().1,
            bot: people().any(|person| person.bot),
            withheld: row.erased.is_some_and(|erased| row.events.iter().all(|&event| event < erased.request)),
            key,
        })
    }
}

/// The latest under each of its keys, and of those the most restrictive: a group that goes on in public does not
/// publish what was said before.
pub(crate) fn stated_visibility(profiles: &[ConversationProfile]) -> Visibility {
    let mut latest = BTreeMap::new();
    for profile in profiles.iter().filter(|profile| profile.visibility() != Visibility::Unstated) {
        let stated = (profile.as_of, profile.visibility());
        latest
            .entry((&profile.key, &profile.identity))
            .and_modify(|known| *known = stated.max(*known))
            .or_insert(stated);
    }
    latest.into_values().map(|(_, visibility)| visibility).max().unwrap_or_default()
}

impl ConversationInfo {
    pub fn has_key(&self, key: &str) -> bool {
        self.key == key || self.other_keys.iter().any(|other| other == key)
    }

    /// `owners` are the addresses of those whom `profiles` name as owners.
    pub(crate) fn fold(
        id: ConversationId,
        row: &ProfileRow,
        profiles: &[ConversationProfile],
        owners: Vec<String>,
    ) -> Option<Self> {
        let first = profiles.first()?;
        let membership = membership::fold(profiles);
        let most_closed = profiles.iter().map(ConversationProfile::visibility).max();
        Some(Self {
            id,
            channel: first.channel(),
            key: first.key.clone(),
            other_keys: distinct(profiles.iter().map(|profile| &profile.key).filter(|key| **key != first.key)),
            name: latest(profiles.iter().map(|profile| (profile.as_of, &profile.name)))
                .unwrap_or_else(|| without_number(&first.key).into()),
            names: distinct(profiles.iter().map(|profile| &profile.name)),
            topic: latest(profiles.iter().map(|profile| (profile.as_of, &profile.topic))).unwrap_or_default(),
            topics: distinct(profiles.iter().map(|profile| &profile.topic)),
            visibility: row.visibility(),
            visibility_is_known: row.stated() != Visibility::Unstated || row.set() != Visibility::Unstated,
            was_ever_closed: most_closed != Some(Visibility::Open),
            members: membership.members,
            members_are_listed: membership.is_listed,
            former_members: membership.former_members,
            mailbox: Mailbox::of(profiles, owners),
            cuts: profiles.iter().flat_map(|profile| profile.cuts.clone()).collect(),
        })
    }
}
