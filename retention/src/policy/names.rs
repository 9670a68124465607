//! Whom, and which conversations, do a rule's names stand for?
//!
//! A name stands surely for what bore it when the policy was set, and for what has arrived since under that name
//! alone. It stands doubtfully for anything else that bears or once bore it, so no renaming reduces protection.

use annals_archive::{Reader, Result};
use annals_proto::{Channel, Named, PersonId, Policy};
use foldhash::HashMap;

use super::plain;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fit {
    No,
    Doubtful,
    Sure,
}

pub(super) type Fits = HashMap<u64, Fit>;

/// A person or a conversation, by one of its names.
#[derive(Clone, Copy)]
struct Bearer {
    id: u64,
    fit: Fit,
    is_current: bool,
}

/// The people or the conversations of an archive.
#[derive(Default)]
pub(super) struct Directory {
    by_name: HashMap<String, Vec<Bearer>>,
    keys: HashMap<u64, Vec<(Channel, String)>>,
}

impl Directory {
    /// Empty if no rule names a conversation.
    pub fn of_conversations(reader: &Reader, policy: &Policy) -> Result<Self> {
        let mut directory = Self::default();
        if policy.rules.iter().any(|rule| !rule.conversations.is_empty()) {
            for found in reader.conversations()? {
                let lasting = [vec![found.id.to_string(), found.key], found.other_keys].concat();
                directory.add(found.id.0, &lasting, &found.name, &found.names);
                directory
                    .keys
                    .insert(found.id.0, lasting[1..].iter().map(|key| (found.channel, key.clone())).collect());
            }
        }
        Ok(directory)
    }

    /// Empty if no rule names a person.
    pub fn of_people(reader: &Reader, policy: &Policy) -> Result<Self> {
        let mut directory = Self::default();
        if policy.rules.iter().any(|rule| !rule.people.is_empty() || !rule.involving.is_empty()) {
            for found in reader.people()? {
                let lasting = [&[found.id.to_string(), found.key.clone()][..], &found.addresses].concat();
                directory.add(found.id.0, &lasting, &found.name, &found.names);
                directory.keys.insert(found.id.0, vec![(found.channel, found.key)]);
            }
        }
        Ok(directory)
    }

    fn add(&mut self, id: u64, lasting: &[String], current: &str, names: &[String]) {
        // A key or an address that stood in until the name was known is no earlier name.
        let was_renamed = names.iter().any(|name| plain(name) != plain(current) && !lasting.contains(name));
        let fit = if was_renamed { Fit::Doubtful } else { Fit::Sure };
        let names = names.iter().map(|name| (name, Bearer { id, fit, is_current: name == current }));
        for (name, bearer) in
            names.chain(lasting.iter().map(|name| (name, Bearer { id, fit: Fit::Sure, is_current: true })))
        {
            self.by_name.entry(plain(name)).or_default().push(bearer);
        }
    }

    fn bearers(&self, name: &str) -> impl Iterator<Item = &Bearer> {
        self.by_name.get(&plain(name)).into_iter().flatten()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    /// What its source calls it.
    pub fn keys_of(&self, id: u64) -> impl Iterator<Item = &(Channel, String)> {
        self.keys.get(&id).into_iter().flatten()
    }

    pub fn fits(&self, names: &[Named]) -> Fits {
        let mut fits = Fits::default();
        for named in names {
            let pinned = named.ids.iter().map(|&id| (id, Fit::Sure));
            for (id, fit) in pinned.chain(self.bearers(&named.name).map(|bearer| (bearer.id, bearer.fit))) {
                raise(&mut fits, id, fit);
            }
        }
        fits
    }

    /// Ties a name to what bears it now, and to what `earlier` versions had tied it to.
    pub fn pin<'a>(&self, named: &mut Named, earlier: impl Iterator<Item = &'a Named>) {
        let name = plain(&named.name);
        named.ids = self.bearers(&name).filter(|bearer| bearer.is_current).map(|bearer| bearer.id).collect();
        named.ids.extend(earlier.filter(|old| plain(&old.name) == name).flat_map(|old| &old.ids));
        named.ids.sort_unstable();
        named.ids.dedup();
    }
}

/// Adds the identities that are linked to those in `fits`. Any that were linked only `formerly` fit doubtfully.
pub(super) fn linked(reader: &Reader, mut fits: Fits, formerly: bool) -> Result<Fits> {
    let at_least = |least: Fit| fits.iter().filter(move |(_, fit)| **fit >= least).map(|(&id, _)| PersonId(id));
    let links = reader.links()?;
    let sure = links.groups_of(at_least(Fit::Sure))?;
    let doubtful = if formerly { reader.links_since(0)? } else { links }.groups_of(at_least(Fit::Doubtful))?;
    doubtful.into_iter().for_each(|id| raise(&mut fits, id.0, Fit::Doubtful));
    sure.into_iter().for_each(|id| raise(&mut fits, id.0, Fit::Sure));
    Ok(fits)
}

fn raise(fits: &mut Fits, id: u64, fit: Fit) {
    let known = fits.entry(id).or_insert(fit);
    *known = fit.max(*known);
}
