//! What does a SCIM user make of an account?

use std::collections::BTreeSet;

use annals_archive::{Act, Claim, Listed, Reader, Writer};
use annals_proto::{Account, Handover, Position, Provisioned, is_mail_address};
use serde_json::Value;

use super::{
    Kind, Resource, Stop,
    json::{each, field, main_value, take, truth},
    refused,
};
use crate::{
    Provider,
    accounts::{self, subject_of},
    provider::{label, login_of},
};

/// `None` unless a directory sent it, and has not deleted it.
pub(super) fn provisioned(account: Listed<Account>) -> Option<Listed<Provisioned>> {
    let Listed { id, position, created_at, changed_at, terms } = account;
    Some(Listed { id, position, created_at, changed_at, terms: terms.provisioned.filter(|user| !user.deleted)? })
}

/// Home and other addresses are often the user's own to edit.
fn work_addresses(resource: &Resource, user_name: &str) -> BTreeSet<String> {
    let is_work = |email: &&Value| {
        let kind = email.as_object().and_then(|email| field(email, "type")?.as_str());
        kind.is_none_or(|kind| kind.eq_ignore_ascii_case("work"))
    };
    let listed = field(resource, "emails").into_iter().flat_map(each).filter(is_work);
    let all = listed.filter_map(|email| main_value(email).as_str()).chain([user_name]);
    all.map(|it| it.trim().to_lowercase()).filter(|it| is_mail_address(it) && !it.contains("#ext#")).collect()
}

/// The account of someone who signed in before the directory sent them.
fn unprovisioned(
    reader: &Reader,
    provider: Option<&Provider>,
    user: &Provisioned,
    addresses: &BTreeSet<String>,
) -> Result<Option<Listed<Account>>, Stop> {
    let login = provider.map(|provider| login_of(&provider.issuer, &user.external_id));
    for claim in login.as_deref().map(Claim::Login).into_iter().chain(addresses.iter().map(|it| Claim::Address(it))) {
        let is_free = |it: &Account| it.provisioned.is_none() && (!it.inactive || matches!(claim, Claim::Login(_)));
        if let Some(found) = reader.account_with(claim)?.filter(|it| is_free(&it.terms)) {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

pub(super) fn set(
    writer: &mut Writer,
    act: &Act,
    provider: Option<&Provider>,
    id: Option<Position>,
    mut resource: Resource,
) -> Result<Position, Stop> {
    let unclear = || refused(400, "invalidValue", "active is neither true nor false");
    let active = take(&mut resource, "active")
        .filter(|it| !it.is_null())
        .map(|it| truth(&it).ok_or_else(unclear))
        .transpose()?;
    resource.extend(active.map(|active| ("active".into(), active.into())));
    let (reader, now) = (writer.reader()?, writer.now());
    let mut user = Kind::User.stored(&reader, id, &mut resource)?;
    let kind = field(&resource, "userType").and_then(Value::as_str).unwrap_or_default().to_lowercase();
    user.guest = matches!(&kind[..], "guest" | "external") || user.name.to_lowercase().contains("#ext#");
    let wanted = work_addresses(&resource, &user.name);
    let known = match id {
        Some(id) => reader.account(id)?,
        None => unprovisioned(&reader, provider, &user, &wanted)?,
    };
    let before = known.as_ref().map(|known| known.terms.clone()).unwrap_or_default();
    // Entra and Okta take over any user whose name matches, so a newcomer can arrive as a change to a leaver.
    let former_id = before.provisioned.as_ref().map_or("", |user| &user.external_id);
    let is_renewed = !former_id.is_empty()
        && !["", former_id, subject_of(&before).unwrap_or_default()].contains(&&user.external_id[..]);
    let head = reader.bookmark().position;
    let mut account = if is_renewed { Account { renewed: head, ..Account::default() } } else { before.clone() };
    // Only a plain `true` brings a leaver back.
    account.inactive = active.map_or(before.inactive, |active| !active);
    (account.name, account.provisioned) = (label(&user.name), Some(user));
    account.addresses = accounts::addresses(&reader, known.as_ref(), &account, wanted, now)?;
    // One that is active and was never used has most likely only had its externalId mapped anew.
    if is_renewed && (before.inactive || !before.login.is_empty()) {
        let is_inherited = |address: &str| before.addresses.iter().any(|held| held.address == address);
        for held in account.addresses.iter_mut().filter(|held| is_inherited(&held.address)) {
            held.handover = Some(Handover { at: now, position: known.as_ref().map_or(head, |known| known.position) });
        }
    }
    let left = id.filter(|_| is_renewed).map_or(Ok(Vec::new()), |id| reader.groups_of_account(id))?;
    Ok(accounts::save(writer, act, known.as_ref(), account, &left)?)
}

/// The account stays, so that the audit trail still names it, until it is erased.
pub(super) fn delete(writer: &mut Writer, act: &Act, id: Position) -> Result<(), Stop> {
    let reader = writer.reader()?;
    let Some(known) = reader.account(id)? else { return Ok(()) };
    let provisioned = Some(Provisioned { deleted: true, ..Provisioned::default() });
    let account = Account { inactive: true, provisioned, claims: Vec::new(), ..known.terms.clone() };
    Ok(accounts::save(writer, act, Some(&known), account, &reader.groups_of_account(id)?).map(drop)?)
}
