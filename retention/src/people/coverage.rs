//! Which identities does a hold cover, and which that look like them does it miss?

use std::collections::BTreeSet;

use annals_archive::{Hold, PersonInfo, Reader, Result};
use annals_proto::{Channel, PersonId};
use annals_select::words::Words;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub id: PersonId,
    pub name: String,
    pub channel: Channel,
    pub addresses: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub identities: Vec<Identity>,
    /// Not covered. They share a name or an address with one that is, and may be the same person.
    pub look_alikes: Vec<Identity>,
}

impl From<&PersonInfo> for Identity {
    fn from(person: &PersonInfo) -> Self {
        Self { id: person.id, name: person.name.clone(), channel: person.channel, addresses: person.addresses.clone() }
    }
}

impl Coverage {
    /// Of a hold or a restriction: those that it names, and all that have been linked to them since it was placed.
    pub fn of_hold(reader: &Reader, hold: &Hold) -> Result<Self> {
        let named = hold.selector.authors.iter().chain(&hold.selector.involving).copied().map(PersonId);
        Self::of(reader, &reader.links_since(hold.position)?.groups_of(named)?)
    }

    pub fn of(reader: &Reader, people: &BTreeSet<PersonId>) -> Result<Self> {
        let all = if people.is_empty() { Vec::new() } else { reader.people()? };
        let (covered, others): (Vec<_>, Vec<_>) = all.iter().partition(|person| people.contains(&person.id));
        let known: Vec<_> = covered.iter().flat_map(|person| spellings(person)).collect();
        let is_alike = |person: &&PersonInfo| spellings(person).any(|one| known.iter().any(|other| alike(&one, other)));
        Ok(Self {
            identities: covered.into_iter().map(Identity::from).collect(),
            look_alikes: others.into_iter().filter(is_alike).map(Identity::from).collect(),
        })
    }
}

/// The words of each name, and of each address before its `@`.
fn spellings(person: &PersonInfo) -> impl Iterator<Item = Vec<String>> {
    let texts = person.names.iter().chain(&person.addresses).chain([&person.name]);
    texts
        .map(|text| Words::of(text.split('@').next().unwrap_or_default()).collect())
        .filter(|words: &Vec<_>| !words.is_empty())
}

/// "Park, Ada", "Ada J. Park", "A. Park", "Ada", "adapark" and "apark" are all like "Ada Park". "Ada Lee" is not.
fn alike(one: &[String], other: &[String]) -> bool {
    let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
    let is_initial = |word: &String, of: &String| word.chars().count() == 1 && of.starts_with(word);
    let has_like = |word: &String| long.iter().any(|it| it == word || is_initial(word, it) || is_initial(it, word));
    let is_joined = |word: &String| {
        let initial = long[0].chars().take(1).collect::<String>();
        *word == long.concat() || (long.len() > 1 && *word == initial + &long[long.len() - 1])
    };
    (short.iter().all(has_like) && short.iter().any(|word| word.len() > 1 && long.contains(word)))
        || matches!(short, [word] if is_joined(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_of_a_name_are_alike_and_other_names_are_not() {
        let is_alike = |name: &str| alike(&Words::of(name).collect::<Vec<_>>(), &["ada".into(), "park".into()]);
        for name in ["Park, Ada", "Ada J. Park", "A. Park", "Adá", "adapark", "apark"] {
            assert!(is_alike(name), "{name}");
        }
        for name in ["Ada Lee", "Bo Park", "A", "parker"] {
            assert!(!is_alike(name), "{name}");
        }
    }
}
