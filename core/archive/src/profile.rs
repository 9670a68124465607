//! Who is this person, and what is this conversation? The latest statement counts, whenever it arrived.

use annals_proto::{
    Channel, ConversationId, ConversationProfile, Micros, PersonId, PersonProfile, ProfileRow, Visibility,
};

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
    /// Never `Unstated`.
    pub visibility: Visibility,
    /// False if it is private only because nobody said otherwise.
    pub visibility_is_known: bool,
    pub members: Vec<PersonId>,
}

/// Of statements made at one time, the longest is likely the fullest.
fn latest<'a>(statements: impl Iterator<Item = (Micros, &'a String)>) -> Option<String> {
    statements
        .filter(|(_, text)| !text.is_empty())
        .max_by_key(|&(as_of, text)| (as_of, text.len(), text))
        .map(|(_, text)| text.clone())
}

fn distinct<'a>(texts: impl Iterator<Item = &'a String>) -> Vec<String> {
    let texts: std::collections::BTreeSet<_> = texts.filter(|text| !text.is_empty()).collect();
    texts.into_iter().cloned().collect()
}

impl PersonInfo {
    pub(crate) fn fold(id: PersonId, row: &ProfileRow, profiles: &[PersonProfile]) -> Option<Self> {
        let people = || profiles.iter().filter_map(|profile| profile.person.as_ref());
        let key = people().next()?.key.clone();
        let name = latest(people().map(|person| (person.as_of, &person.name)));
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
            bot: people().any(|person| person.bot),
            withheld: row.erased.is_some_and(|erased| row.events.iter().all(|&event| event < erased.request)),
            key,
        })
    }
}

/// The latest under each of its keys, and of those the most restrictive: a group that goes on in public does not
/// publish what was said before.
pub(crate) fn stated_visibility(profiles: &[ConversationProfile]) -> Visibility {
    let mut latest = std::collections::BTreeMap::new();
    for profile in profiles.iter().filter(|profile| profile.visibility() != Visibility::Unstated) {
        let stated = (profile.as_of, profile.visibility());
        latest.entry(&profile.key).and_modify(|known| *known = stated.max(*known)).or_insert(stated);
    }
    latest.into_values().map(|(_, visibility)| visibility).max().unwrap_or_default()
}

impl ConversationInfo {
    pub fn has_key(&self, key: &str) -> bool {
        self.key == key || self.other_keys.iter().any(|other| other == key)
    }

    pub(crate) fn fold(id: ConversationId, row: &ProfileRow, profiles: &[ConversationProfile]) -> Option<Self> {
        let first = profiles.first()?;
        let listed_at =
            profiles.iter().filter(|profile| !profile.members.is_empty()).map(|profile| profile.as_of).max();
        let lists = profiles.iter().filter(|profile| Some(profile.as_of) == listed_at);
        let members: std::collections::BTreeSet<_> =
            lists.flat_map(|profile| &profile.members).copied().map(PersonId).collect();
        Some(Self {
            id,
            channel: first.channel(),
            key: first.key.clone(),
            other_keys: distinct(profiles.iter().map(|profile| &profile.key).filter(|key| **key != first.key)),
            name: latest(profiles.iter().map(|profile| (profile.as_of, &profile.name)))
                .unwrap_or_else(|| first.key.clone()),
            names: distinct(profiles.iter().map(|profile| &profile.name)),
            topic: latest(profiles.iter().map(|profile| (profile.as_of, &profile.topic))).unwrap_or_default(),
            visibility: row.visibility(),
            visibility_is_known: row.stated() != Visibility::Unstated || row.set() != Visibility::Unstated,
            members: members.into_iter().collect(),
        })
    }
}
