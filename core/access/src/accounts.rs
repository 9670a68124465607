//! Which account is this sign-in's, and which addresses may an account hold?
//!
//! The directory and the provider each tell of a person, in either order, and both must end at one account. A
//! directory's `externalId` joins them if it is the provider's subject, and otherwise a verified address does, once.
//! After that only the subject counts, so whoever inherits an address does not inherit its account.

use std::collections::BTreeSet;

use annals_archive::{Act, Claim, Listed, Reader, Writer};
use annals_proto::{Account, Handover, HeldAddress, Micros, PersonId, Position};

use crate::{DEACTIVATED, Error, Login, Result, provider::login_of};

/// Who makes a joiner's account.
const ACTOR: &str = "sign-in";
const REUSED_ADDRESS: Error = Error::Unauthenticated {
    problem: "that address belongs to another account here",
    help: "if it is yours now, an admin can run `annals account deactivate` on the old account",
};

pub(crate) fn subject_of(account: &Account) -> Option<&str> {
    account.login.split_once(' ').map(|(_, subject)| subject)
}

fn is_deleted(account: &Account) -> bool {
    account.provisioned.as_ref().is_some_and(|user| user.deleted)
}

fn find(reader: &Reader, login: &Login) -> Result<Option<Listed<Account>>> {
    let key = login_of(&login.issuer, &login.subject);
    if let Some(known) = reader.account_with(Claim::Login(&key))?.filter(|it| !is_deleted(&it.terms)) {
        return if known.terms.inactive { Err(DEACTIVATED) } else { Ok(Some(known)) };
    }
    let (former, mut was_cut_off) = (reader.claimants(Claim::Login(&key))?.first().copied(), false);
    if let Some(former) = former {
        was_cut_off = reader.account(former)?.is_some_and(|it| !is_deleted(&it.terms));
    }
    let by_address = login.address.as_deref().map_or(Ok(None), |it| reader.account_with(Claim::Address(it)))?;

    // One that signed in through an earlier provider is free to be found again.
    let is_free = |it: &Account| !it.login.starts_with(&login_of(&login.issuer, ""));
    // A leaver who had another subject has given their address up.
    let by_address = by_address.filter(|it| !is_deleted(&it.terms) && (is_free(&it.terms) || !it.terms.inactive));
    match (reader.account_with(Claim::UserId(&login.subject))?, by_address) {
        (None, Some(other)) if was_cut_off || !is_free(&other.terms) => Err(REUSED_ADDRESS),
        (Some(found), _) | (None, Some(found)) => {
            if found.terms.inactive {
                Err(DEACTIVATED)
            } else {
                Ok(Some(found))
            }
        }
        (None, None) if was_cut_off || former.map_or(Ok(false), |id| reader.last_word_on(id).map(|it| it.1))? => {
            Err(DEACTIVATED)
        }
        (None, None) => Ok(None),
    }
}

fn after_sign_in(reader: &Reader, known: Option<&Listed<Account>>, login: &Login, now: Micros) -> Result<Account> {
    let mut account = known.map(|known| known.terms.clone()).unwrap_or_default();
    account.login = login_of(&login.issuer, &login.subject);
    if let Some((channel, key)) = &login.identity {
        account.set_channel(*channel);
        account.key.clone_from(key);
    }
    account.guest = login.is_guest || (!login.is_whole && known.map_or(login.is_unplaced, |known| known.terms.guest));
    if login.is_whole {
        account.claims.clone_from(&login.claims);
    }
    if account.provisioned.is_none() && (login.is_whole || account.addresses.is_empty()) {
        if login.is_whole || account.name.is_empty() {
            account.name.clone_from(&login.name);
        }
        account.addresses = addresses(reader, known, &account, login.address.iter().cloned().collect(), now)?;
    }
    Ok(account)
}

/// The login's account, if it has one and says nothing new of it.
pub fn unchanged(reader: &Reader, login: &Login, now: Micros) -> Result<Option<Position>> {
    let Some(known) = find(reader, login)? else { return Ok(None) };
    Ok((after_sign_in(reader, Some(&known), login, now)? == known.terms).then_some(known.id))
}

/// Gives the login's account, which is made or brought up to date first.
pub fn admit(writer: &mut Writer, login: &Login) -> Result<Position> {
    let reader = writer.reader()?;
    let known = find(&reader, login)?;
    let account = after_sign_in(&reader, known.as_ref(), login, writer.now())?;
    save(writer, &Act { actor: ACTOR.into(), ..Act::default() }, known.as_ref(), account, &[])
}

/// For an admin who has no directory to do it.
pub fn set_active(writer: &mut Writer, act: &Act, known: &Listed<Account>, is_active: bool) -> Result<Position> {
    let mut account = Account { inactive: !is_active, ..known.terms.clone() };
    let wanted = account.addresses.iter().map(|held| held.address.clone()).collect();
    account.addresses = addresses(&writer.reader()?, Some(known), &account, wanted, writer.now())?;
    save(writer, act, Some(known), account, &[])
}

/// Every account that has held an address of these identities, and is not known to be a later holder's.
pub fn of_people(reader: &Reader, people: &BTreeSet<PersonId>) -> Result<BTreeSet<Position>> {
    let mut found = BTreeSet::new();
    for person in people.iter().filter_map(|&id| reader.person(id).transpose()) {
        let person = person?;
        for address in person.verified_addresses.iter().chain([&person.key]) {
            let is_theirs = |account: &Listed<Account>| {
                let mut held = account.terms.addresses.iter().filter(|held| held.address == *address);
                held.any(|held| held.handover.is_none_or(|it| it.position <= person.id.0))
            };
            found.extend(reader.account_with(Claim::Address(address))?.filter(is_theirs).map(|account| account.id));
        }
    }
    Ok(found)
}

/// Logs nothing if nothing differs.
pub(crate) fn save(
    writer: &mut Writer,
    act: &Act,
    known: Option<&Listed<Account>>,
    account: Account,
    groups_left: &[Position],
) -> Result<Position> {
    match known {
        Some(known) if known.terms == account => Ok(known.id),
        _ => Ok(writer.set_account(act, known.map(|known| known.id), account, groups_left)?),
    }
}

/// Those of `wanted` that `account`, the next version of `known`, may hold. No two active accounts hold one.
pub(crate) fn addresses(
    reader: &Reader,
    known: Option<&Listed<Account>>,
    account: &Account,
    wanted: BTreeSet<String>,
    now: Micros,
) -> Result<Vec<HeldAddress>> {
    let (id, mut held) = (known.map(|known| known.id), Vec::new());
    let external_id = account.provisioned.as_ref().map(|user| &user.external_id[..]);
    for address in wanted {
        let holder = reader.account_with(Claim::Address(&address))?;
        // A directory may delete someone and bring them back.
        let is_same = |it: &Listed<Account>| {
            Some(it.id) == id || (it.terms.inactive && external_id.is_some() && subject_of(&it.terms) == external_id)
        };
        match holder {
            Some(holder) if is_same(&holder) => {
                held.extend(holder.terms.addresses.into_iter().find(|it| it.address == address))
            }
            Some(holder) if !holder.terms.inactive => {}
            _ if account.inactive => {}
            _ => {
                let claimants = reader.claimants(Claim::Address(&address))?;
                let former = claimants.into_iter().find(|&former| Some(former) != id || account.renewed != 0);
                let position =
                    former.map(|former| reader.last_word_on(former)).transpose()?.map(|(position, _)| position);
                held.push(HeldAddress { address, handover: position.map(|position| Handover { at: now, position }) });
            }
        }
    }
    Ok(held)
}
