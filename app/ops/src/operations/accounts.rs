//! Listing, deactivating and erasing the accounts of those who sign in.

use annals_access::accounts;
use annals_archive::{Claim, Listed, Reader};
use annals_proto::{Account, PersonId, Position, Role};
use annals_retention::aside;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::audit::Logged;
use crate::{Code, Context, Failure, Operation, Result, Right, timestamp};

/// By its id, its user name or an address.
pub(super) fn named(reader: &Reader, name: &str) -> Result<Listed<Account>> {
    let name = name.trim();
    let mut found = name.trim_start_matches('a').parse().map_or(Ok(None), |id| reader.account(id))?;
    for claim in [Claim::UserName(name), Claim::Address(name)] {
        found = found.map_or_else(|| reader.account_with(claim), |found| Ok(Some(found)))?;
    }
    found.ok_or_else(|| {
        Failure::new(Code::NotFound, format!("there is no account {name}"), "`annals account list` shows them")
    })
}

/// Oldest first.
#[derive(Serialize, Deserialize)]
pub struct ListAccounts {}

#[derive(Serialize, Deserialize)]
pub struct ListedAccount {
    pub id: Position,
    pub name: String,
    pub addresses: Vec<String>,
    /// `None` if they are deactivated, in the directory or at a source.
    pub role: Option<Role>,
    pub guest: bool,
    /// A directory sent it.
    pub provisioned: bool,
    /// Who they are at the sources.
    pub identities: Vec<PersonId>,
    /// To the minute, and on the node that answers.
    pub last_used_at: Option<Timestamp>,
}

impl Operation for ListAccounts {
    const NAME: &'static str = "list_accounts";
    const RIGHT: Right = Right::Govern;
    type Output = Vec<ListedAccount>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (reader, authenticator) = (context.archive().reader()?, &context.engine.authenticator);
        let listed = |account: Listed<Account>| {
            let actor = match authenticator.account(&reader, account.clone(), None) {
                Err(annals_access::Error::Unauthenticated { .. }) => None,
                found => Some(found?),
            };
            let Listed { id, terms: Account { name, addresses, provisioned, .. }, .. } = account;
            Ok(ListedAccount {
                id,
                name,
                addresses: addresses.into_iter().map(|held| held.address).collect(),
                role: actor.as_ref().map(|actor| actor.role),
                guest: actor.as_ref().is_some_and(|actor| actor.is_guest),
                provisioned: provisioned.is_some_and(|user| !user.deleted),
                identities: actor.into_iter().flat_map(|actor| actor.identities).collect(),
                last_used_at: authenticator.last_use(id).and_then(timestamp),
            })
        };
        reader.accounts()?.into_iter().map(listed).collect()
    }
}

/// It holds from their next request. A directory's next change to `active` replaces it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetAccountActive {
    pub account: String,
    pub active: bool,
    pub reason: Option<String>,
}

impl Operation for SetAccountActive {
    const NAME: &'static str = "set_account_active";
    const RIGHT: Right = Right::Operate;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let act = context.actor.act_with(self.reason.as_deref())?;
        let position = context.writing(|writer| {
            let id = accounts::set_active(writer, &act, &named(&writer.reader()?, &self.account)?, self.active)?;
            Ok(writer.reader()?.last_word_on(id)?.0)
        });
        Ok(Logged { position: position? })
    }
}

/// Purges every version of it. The trail then names it by its id alone, and a leaver still cannot sign in.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EraseAccount {
    pub account: String,
    pub reason: String,
}

impl Operation for EraseAccount {
    const NAME: &'static str = "erase_account";
    const RIGHT: Right = Right::Govern;
    const PURGES: bool = true;
    type Output = Logged;

    fn run(self, context: &Context<'_>) -> Result<Logged> {
        let position = context.purging_once(|| {
            let id = named(&context.archive().reader()?, &self.account)?.id;
            Ok(aside::purge_terms(context.archive(), &context.actor.act(&self.reason, &format!("account {id}"))?, id)?)
        });
        Ok(Logged { position: position? })
    }
}
