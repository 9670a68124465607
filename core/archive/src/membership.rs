//! Who belongs to a conversation now?
//!
//! Members read it, so every doubt counts against them. The list with the latest date stands, and joins and leaves
//! since then change it. A list that is no newer may still take members away: an export is dated by its newest
//! message, so one that was made after somebody left can have the same date as the one before, or none.
//!
//! ```text
//! 14 March  Ada, Bo      Ada, Bo
//! 14 March  Ada, Cy      Ada          which came first cannot be told
//! 20 March  Ada, Cy      Ada, Cy
//!  1 March  Bo           Ada, Cy      an older export changes nothing
//! ```

use std::collections::BTreeSet;

use annals_proto::{ConversationProfile, Listing, Micros, PersonId};

pub(crate) struct Membership {
    pub members: Vec<PersonId>,
    pub former_members: Vec<PersonId>,
    /// Whether `members` are all of them.
    pub is_listed: bool,
}

/// `Unstated` only if it says nothing of members.
pub(crate) fn listing(stated: Listing, members: &[u64]) -> Listing {
    if stated == Listing::Unstated && !members.is_empty() { Listing::Whole } else { stated }
}

fn listing_of(profile: &ConversationProfile) -> Listing {
    listing(profile.listing(), &profile.members)
}

fn is_list(profile: &ConversationProfile) -> bool {
    matches!(listing_of(profile), Listing::Whole | Listing::Refused)
}

/// Whether a statement of these members at `as_of` can change nothing once `known` is stored.
pub(crate) fn is_covered(stated: Listing, members: &[u64], as_of: Micros, known: &ConversationProfile) -> bool {
    let is_same = listing_of(known) == listing(stated, members) && known.members == members;
    listing(stated, members) == Listing::Unstated
        || (is_same && (as_of == known.as_of || (1..known.as_of).contains(&as_of)))
}

/// `profiles` are in the order of their arrival.
pub(crate) fn fold(profiles: &[ConversationProfile]) -> Membership {
    let listed_at = profiles.iter().filter(|it| is_list(it)).map(|it| it.as_of).max();
    let from_latest = profiles.iter().filter(|it| is_list(it)).skip_while(|it| Some(it.as_of) != listed_at);
    let lists = Vec::from_iter(from_latest.filter(|it| it.as_of == 0 || Some(it.as_of) == listed_at));
    let sets = lists.iter().map(|list| BTreeSet::from_iter(list.members.iter().copied()));
    let mut members = sets.reduce(|before, next| &before & &next).unwrap_or_default();

    let mut changes = Vec::from_iter(profiles.iter().filter(|it| match it.listing() {
        Listing::Joined => Some(it.as_of) > listed_at,
        Listing::Left => Some(it.as_of) >= listed_at,
        _ => false,
    }));
    changes.sort_by_key(|change| (change.as_of, change.listing()));
    for change in changes {
        match change.listing() {
            Listing::Joined => members.extend(&change.members),
            _ => members.retain(|member| !change.members.contains(member)),
        }
    }
    let ever = BTreeSet::from_iter(profiles.iter().flat_map(|profile| &profile.members).copied());
    Membership {
        former_members: ever.difference(&members).copied().map(PersonId).collect(),
        members: members.into_iter().map(PersonId).collect(),
        is_listed: !lists.is_empty() && lists.iter().all(|list| list.listing() != Listing::Refused),
    }
}
