//! What could this person read at the sources?
//!
//! Their identities are found by following links, and verified addresses, from the account or the identity that they
//! come with. An address is the one thing here that passes from one person to another, so it leads nowhere if another
//! account holds it, and if it was handed over, only to what came after that.

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Claim, Listed, PersonInfo, Reader, Scope};
use annals_proto::{Account, Affiliation, Channel, Handover, Micros, PersonId, is_mail_address};

use crate::{
    DEACTIVATED, Result,
    roster::{Holder, Roster},
};

#[derive(Default)]
pub struct View {
    pub scope: Scope,
    pub identities: BTreeSet<PersonId>,
    pub is_guest: bool,
}

/// Someone, as far as the archive knows them.
pub(crate) struct Member {
    account: Option<Listed<Account>>,
    identities: BTreeMap<PersonId, PersonInfo>,
    addresses: BTreeMap<String, Option<Handover>>,
}

/// A mail identity's key is its address. No other field of one counts, since headers fill those.
fn addresses_of(person: &PersonInfo) -> impl Iterator<Item = &String> {
    let own = Some(&person.key).filter(|_| person.channel == Channel::Email);
    person.verified_addresses.iter().chain(own).filter(|address| is_mail_address(address))
}

fn handover(account: &Account, address: &str) -> Option<Handover> {
    account.addresses.iter().find(|held| held.address == address)?.handover
}

/// The account of whoever had this identity at `time`. It is an error if only a leaver's can have been.
fn account_of(reader: &Reader, person: PersonId, time: Micros) -> Result<Option<Listed<Account>>> {
    let mut has_left = false;
    for id in std::iter::once(person).chain(reader.links()?.group_of(person)?) {
        let Some(identity) = reader.person(id)? else { continue };
        for address in addresses_of(&identity) {
            let is_earlier =
                |it: Handover| time < it.at || (identity.channel != Channel::Email && person.0 < it.position);
            match (reader.account_with(Claim::Address(address))?, reader.claimants(Claim::Address(address))?.first()) {
                (Some(holder), _) if handover(&holder.terms, address).is_some_and(is_earlier) => has_left = true,
                (Some(holder), _) => return Ok(Some(holder)),
                (None, Some(&former)) => has_left |= reader.last_word_on(former)?.1,
                (None, None) => {}
            }
        }
    }
    if has_left { Err(DEACTIVATED) } else { Ok(None) }
}

impl Member {
    pub fn of_account(reader: &Reader, account: Listed<Account>) -> Result<Self> {
        Self::gather(reader, Some(account), None)
    }

    /// Whoever had this identity at `time`.
    pub fn of_identity(reader: &Reader, person: PersonId, time: Micros) -> Result<Self> {
        Self::gather(reader, account_of(reader, person, time)?, Some(person))
    }

    fn gather(reader: &Reader, account: Option<Listed<Account>>, person: Option<PersonId>) -> Result<Self> {
        let (links, mut pending) = (reader.links()?, Vec::from_iter(person));
        let mut member = Self { account, identities: BTreeMap::new(), addresses: BTreeMap::new() };
        if let Some(account) = member.account.clone().map(|account| account.terms) {
            pending
                .extend(reader.person_with_key(account.channel(), &account.key)?.filter(|_| !account.key.is_empty()));
            for held in &account.addresses {
                let first = held.handover.map_or(0, |it| it.position);
                pending.extend(reader.people_verified_as(&held.address)?.into_iter().filter(|id| id.0 >= first));
                pending.extend(reader.person_with_key(Channel::Email, &held.address)?);
                member.addresses.insert(held.address.clone(), held.handover);
            }
        }
        while let Some(id) = pending.pop() {
            if member.identities.contains_key(&id) {
                continue;
            }
            let Some(identity) = reader.person(id)? else { continue };
            let mut linked = links.neighbours(id)?;
            for address in addresses_of(&identity) {
                if !member.addresses.contains_key(address)
                    && reader.claimants(Claim::Address(address))?.iter().any(|&it| Some(it) != member.id())
                {
                    let theirs = reader.people_verified_as(address)?;
                    linked.retain(|other| !theirs.contains(other));
                    continue;
                }
                let first = member.addresses.entry(address.clone()).or_default().map_or(0, |it| it.position);
                linked.retain(|other| other.0 >= first);
                pending.extend(reader.person_with_key(Channel::Email, address)?);
            }
            pending.extend(linked);
            member.identities.insert(id, identity);
        }
        Ok(member)
    }

    fn id(&self) -> Option<u64> {
        self.account.as_ref().map(|account| account.id)
    }

    fn with(&self, affiliation: Affiliation) -> impl Iterator<Item = &PersonInfo> {
        self.identities.values().filter(move |identity| identity.affiliation == affiliation)
    }

    fn is_guest(&self) -> bool {
        let is_guest = |it: &Account| it.guest || it.provisioned.as_ref().is_some_and(|user| user.guest);
        // Staff are often guests in some other workspace.
        self.account.as_ref().is_some_and(|account| is_guest(&account.terms))
            || (self.with(Affiliation::Guest).next().is_some() && self.with(Affiliation::Member).next().is_none())
    }

    pub fn view(&self, roster: &Roster) -> Result<View> {
        let account = self.account.as_ref().map(|account| &account.terms);
        let lost = BTreeSet::from_iter(self.with(Affiliation::Deactivated).map(|identity| identity.channel));
        if account.is_some_and(|it| it.inactive)
            || (!lost.is_empty() && account.is_none_or(|it| it.provisioned.is_none()))
        {
            return Err(DEACTIVATED);
        }
        let mut scope = Scope::default();
        for identity in self.identities.values().filter(|it| it.affiliation != Affiliation::Deactivated) {
            if identity.channel == Channel::Email {
                // One that was linked by hand may be another account's.
                let Some(handover) =
                    self.addresses.get(&identity.key).copied().or((!is_mail_address(&identity.key)).then_some(None))
                else {
                    continue;
                };
                scope.correspondents.insert(identity.id, handover.map(|it| it.at));
                if handover.is_some() {
                    continue;
                }
            }
            scope.joined.extend(roster.held_by(&Holder::Member(identity.id)));
            scope.joined.extend(roster.held_by(&Holder::Owner(identity.id)));
        }
        // A mailbox that was handed over also has its former owner's mail.
        for (address, _) in self.addresses.iter().filter(|(_, handover)| handover.is_none()) {
            scope.joined.extend(roster.held_by(&Holder::Address(address.clone())));
        }
        if !self.is_guest() {
            if lost.is_empty() {
                scope.open = Some(roster.open.clone());
            } else {
                let is_kept = |&id: &_| roster.channel_of(id).is_some_and(|channel| !lost.contains(&channel));
                scope.joined.extend(roster.open.iter().copied().filter(is_kept));
            }
        }
        Ok(View { scope, identities: self.identities.keys().copied().collect(), is_guest: self.is_guest() })
    }
}
