//! Which identities does a hold cover, and which that look like them does it miss?

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Hold, PersonInfo, Reader, Result};
use annals_proto::{Channel, PersonId};
use annals_select::{Condition, Matcher, Reach, Role, Test, names::is_address, words::Words};
use serde::{Deserialize, Serialize};

const LOGIN_BYTES_MIN: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub id: PersonId,
    pub name: String,
    pub channel: Channel,
    pub addresses: Vec<String>,
    /// The unpurged messages that they wrote or were sent.
    pub messages: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    pub identities: Vec<Identity>,
    /// Not covered. They share a name or an address with one that is, and may be the same person. Those with most messages come first.
    pub look_alikes: Vec<Identity>,
    /// For a hold on whom messages involve: not covered, though named like one who is. The fullest come first.
    #[serde(default)]
    pub look_alike_mailboxes: Vec<AlikeMailbox>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AlikeMailbox {
    pub name: String,
    pub messages: u64,
}

impl Coverage {
    /// Of a hold or a restriction: whoever bears its names, and all that have been linked to them since it was placed.
    pub fn of_hold(reader: &Reader, hold: &Hold) -> Result<Self> {
        let matcher = reader.directory().hold_matcher(hold, Reach::Guard)?;
        // An address that has not been seen has look-alikes too.
        let typed = hold.predicate.conditions().into_iter().filter_map(|(condition, is_for)| match condition {
            Condition::Person(_, name) if is_for && is_address(name) => Some(name),
            _ => None,
        });
        let is_involving =
            matcher.root().tests().iter().any(|test| matches!(test, Test::Person { role: Role::Involving, .. }));
        Self::of_matcher(reader, &matcher, typed, is_involving)
    }

    /// `names` are looked for too, though nobody that it covers bears them.
    pub(crate) fn of_matcher<'a>(
        reader: &Reader,
        matcher: &Matcher,
        names: impl Iterator<Item = &'a String>,
        with_mailboxes: bool,
    ) -> Result<Self> {
        let mut known = names.filter_map(|name| spelling(name)).collect();
        let coverage = Self::with_spellings(reader, &matcher.people().collect(), &mut known)?;
        let mailboxes = with_mailboxes.then(|| alike_mailboxes(reader, matcher, &known)).transpose()?;
        Ok(Self { look_alike_mailboxes: mailboxes.unwrap_or_default(), ..coverage })
    }

    pub fn of(reader: &Reader, people: &BTreeSet<PersonId>) -> Result<Self> {
        Self::with_spellings(reader, people, &mut BTreeSet::new())
    }

    /// Adds those of `people` to `known`.
    fn with_spellings(reader: &Reader, people: &BTreeSet<PersonId>, known: &mut BTreeSet<Vec<String>>) -> Result<Self> {
        if people.is_empty() && known.is_empty() {
            return Ok(Self::default());
        }
        let directory = reader.directory();
        let (covered, others): (Vec<_>, Vec<_>) =
            directory.people()?.all.values().partition(|it| people.contains(&it.id));
        known.extend(covered.iter().flat_map(|person| spellings(person)));
        let is_alike = |person: &&PersonInfo| spellings(person).any(|one| known.iter().any(|other| alike(&one, other)));
        let identity = |person: &PersonInfo| {
            let messages = reader.volume_of(person.id)?;
            let PersonInfo { id, name, channel, addresses, .. } = person.clone();
            Ok(Identity { id, name, channel, addresses, messages })
        };
        let mut look_alikes = others.into_iter().filter(is_alike).map(identity).collect::<Result<Vec<_>>>()?;
        look_alikes.sort_by_key(|it| std::cmp::Reverse(it.messages));
        let identities = covered.into_iter().map(identity).collect::<Result<_>>()?;
        Ok(Self { identities, look_alikes, ..Self::default() })
    }
}

fn alike_mailboxes(reader: &Reader, matcher: &Matcher, known: &BTreeSet<Vec<String>>) -> Result<Vec<AlikeMailbox>> {
    let tests = matcher.root().tests();

    let is_covered = |id: u64| {
        tests.iter().any(|test| match test {
            Test::Person { places, .. } => places.contains_key(&id),
            Test::In(conversations) => conversations.fits.contains_key(&id),
            _ => false,
        })
    };
    let (directory, mut mails) = (reader.directory(), BTreeMap::<String, BTreeSet<_>>::new());
    for folder in directory.conversations()?.all.values().filter(|folder| !is_covered(folder.id.0)) {
        let Some(mailbox) = &folder.mailbox else { continue };
        let mut spellings = mailbox.owners.iter().chain([&mailbox.name]).filter_map(|text| spelling(text));
        if spellings.any(|one| known.iter().any(|other| alike(&one, other))) {
            mails.entry(mailbox.name.clone()).or_default().extend(reader.in_conversation(folder.id, None, None)?);
        }
    }
    let mut found =
        Vec::from_iter(mails.into_iter().map(|(name, all)| AlikeMailbox { name, messages: all.len() as u64 }));
    found.sort_by_key(|mailbox| std::cmp::Reverse(mailbox.messages));
    Ok(found)
}

fn spellings(person: &PersonInfo) -> impl Iterator<Item = Vec<String>> {
    person.names.iter().chain(&person.addresses).chain([&person.name]).filter_map(|text| spelling(text))
}

/// The words of a name, or of an address before its `@`.
fn spelling(text: &str) -> Option<Vec<String>> {
    Some(Vec::from_iter(Words::of(text.split('@').next().unwrap_or_default()))).filter(|words| !words.is_empty())
}

/// "Park, Ada", "Ada J. Park", "A. Park", "Ada", "adapark" and "apark" are all like "Ada Park". "Ada Lee" is not.
/// "J. Park" is, since J may be a middle name. A login may be cut short, as "alindqv" is.
fn alike(one: &[String], other: &[String]) -> bool {
    let (short, long) = if one.len() <= other.len() { (one, other) } else { (other, one) };
    let is_letter = |word: &String| word.parse().is_ok_and(char::is_alphabetic);
    let is_initial = |word: &String, of: &String| is_letter(word) && of.starts_with(word);
    let has_like = |word: &String| long.iter().any(|it| it == word || is_initial(word, it) || is_initial(it, word));
    let is_joined = |word: &String| {
        let initial = long[0].chars().take(1).collect::<String>();
        let login = initial + &long[long.len() - 1];
        *word == long.concat()
            || (long.len() > 1 && word.len() >= login.len().min(LOGIN_BYTES_MIN) && login.starts_with(word))
    };
    let has_only_surname = |name: &[String], other: &[String]| match name {
        [initials @ .., last] if !initials.is_empty() && other.len() > 1 => {
            last.len() > 1 && other[1..].contains(last) && initials.iter().all(is_letter)
        }
        _ => false,
    };
    (short.iter().all(has_like) && short.iter().any(|word| word.len() > 1 && long.contains(word)))
        || has_only_surname(one, other)
        || has_only_surname(other, one)
        || matches!(short, [word] if is_joined(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_spellings_of_a_name_are_alike_and_other_names_are_not() {
        let is_alike = |name: &str| alike(&Words::of(name).collect::<Vec<_>>(), &["ada".into(), "park".into()]);
        for name in ["Park, Ada", "Ada J. Park", "A. Park", "Adá", "adapark", "apark", "j.park"] {
            assert!(is_alike(name), "{name}");
        }
        for name in ["Ada Lee", "Bo Park", "A", "parker"] {
            assert!(!is_alike(name), "{name}");
        }
    }

    #[test]
    fn a_digit_is_no_initial() {
        let is_alike = |one: &str, other: &str| alike(&spelling(one).unwrap(), &spelling(other).unwrap());
        assert!(!is_alike("Desk 3", "Desk 31"));
        assert!(!is_alike("3 Sales", "Ada Sales"));
        assert!(is_alike("Desk 3", "desk.3@example.com"));
    }
}
