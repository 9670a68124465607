//! Which accounts and groups are there, and how is one found?
//!
//! Each change is an audit entry whose terms hold the whole new version. The store has only positions: the versions of
//! each, who is in which group, and under a fingerprint every entry that has made a [`Claim`]. So purging the terms of
//! all its versions erases an account, and no table changes. The trail names an account by its id alone, and its
//! name is put beside that when an entry is read.

use std::borrow::Cow;

use annals_proto::{Account, Action, Audit, Micros, Position, Provisioned, detail::About, payload::Body, terms};
use annals_vault::{Fingerprint, Fingerprinter};

use crate::{Reader, Result};

const ACTOR_PREFIX: &str = "user:";

/// Something that an account, a group or a session is looked up by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim<'a> {
    Login(&'a str),
    Address(&'a str),
    UserName(&'a str),
    UserId(&'a str),
    GroupName(&'a str),
    GroupId(&'a str),
    EndedSession(&'a str),
}

impl Claim<'_> {
    /// The letters go into fingerprints that are logged, so they never change.
    pub(super) fn fingerprint(self, fingerprinter: &Fingerprinter) -> Fingerprint {
        let (kind, text): (_, Cow<'_, str>) = match self {
            Self::Login(login) => (b'l', login.into()),
            Self::Address(address) => (b'a', address.to_lowercase().into()),
            Self::UserName(name) => (b'n', name.to_lowercase().into()),
            Self::UserId(id) => (b'i', id.into()),
            Self::GroupName(name) => (b'N', name.to_lowercase().into()),
            Self::GroupId(id) => (b'I', id.into()),
            Self::EndedSession(id) => (b's', id.into()),
        };
        fingerprinter.of([b'U', kind], text.as_bytes())
    }
}

pub(super) fn claims(about: &About) -> Vec<Claim<'_>> {
    let mut claims = Vec::new();
    match about {
        About::Account(account) => {
            claims.extend((!account.login.is_empty()).then_some(Claim::Login(&account.login)));
            claims.extend(account.addresses.iter().map(|held| Claim::Address(&held.address)));
            if let Some(user) = account.provisioned.as_ref().filter(|user| !user.deleted) {
                claims.extend([Claim::UserName(&user.name), Claim::UserId(&user.external_id)]);
            }
        }
        About::Group(group) if !group.deleted => {
            claims.extend([Claim::GroupName(&group.name), Claim::GroupId(&group.external_id)]);
        }
        About::Session(id) => claims.push(Claim::EndedSession(id)),
        _ => {}
    }
    claims.retain(|claim| !matches!(claim, Claim::UserId("") | Claim::GroupId("")));
    claims
}

/// Of the account or group that an entry is a version of.
pub(super) fn id_of(position: Position, audit: &Audit) -> Position {
    if audit.subject == 0 { position } else { audit.subject }
}

/// How the audit trail names an account.
pub fn account_actor(id: Position, name: &str) -> String {
    format!("{ACTOR_PREFIX}{name}#{id}")
}

fn account_in(actor: &str) -> Option<Position> {
    actor.strip_prefix(ACTOR_PREFIX)?.rsplit_once('#')?.1.parse().ok()
}

/// What stays of an actor's name when their account is renamed or erased. Compare actors by this.
pub fn lasting_name(actor: &str) -> Cow<'_, str> {
    account_in(actor).map_or(actor.into(), |id| account_actor(id, "").into())
}

/// The latest version of an account or a group.
#[derive(Clone)]
pub struct Listed<T> {
    pub id: Position,
    /// Of that version's entry.
    pub position: Position,
    pub created_at: Micros,
    pub changed_at: Micros,
    pub terms: T,
}

impl Reader {
    /// `None` if there is none, or if it was erased.
    pub fn account(&self, id: Position) -> Result<Option<Listed<Account>>> {
        self.latest(Action::AccountSet, id, |it| if let terms::About::Account(it) = it { Some(it) } else { None })
    }

    /// `None` also if it was deleted.
    pub fn group(&self, id: Position) -> Result<Option<Listed<Provisioned>>> {
        let group = |about| if let terms::About::Group(group) = about { Some(group) } else { None };
        Ok(self.latest(Action::GroupSet, id, group)?.filter(|group| !group.terms.deleted))
    }

    /// Oldest first.
    pub fn accounts(&self) -> Result<Vec<Listed<Account>>> {
        self.rows().listed(Action::AccountSet)?.into_iter().filter_map(|id| self.account(id).transpose()).collect()
    }

    /// Oldest first.
    pub fn groups(&self) -> Result<Vec<Listed<Provisioned>>> {
        self.rows().listed(Action::GroupSet)?.into_iter().filter_map(|id| self.group(id).transpose()).collect()
    }

    /// Ids, in rising order, some of which may have been erased or deleted since.
    pub fn members_of_group(&self, group: Position) -> Result<Vec<Position>> {
        self.rows().grouped_with(group)
    }

    /// As `members_of_group`.
    pub fn groups_of_account(&self, account: Position) -> Result<Vec<Position>> {
        self.rows().grouped_with(account)
    }

    /// The ids of all that ever made the claim, erased ones too, the latest to make it first.
    pub fn claimants(&self, claim: Claim<'_>) -> Result<Vec<Position>> {
        let mut ids = Vec::new();
        for position in self.rows().ever_placed_as(&claim.fingerprint(&self.events().fingerprinter))?.into_iter().rev()
        {
            let id = id_of(position, &self.rows().clear_fields(position)?.unwrap_or_default());
            ids.extend((!ids.contains(&id)).then_some(id));
        }
        Ok(ids)
    }

    /// The account that made the claim last, of those that still make it.
    pub fn account_with(&self, claim: Claim<'_>) -> Result<Option<Listed<Account>>> {
        self.holder(claim)?.map_or(Ok(None), |id| self.account(id))
    }

    pub fn group_with(&self, claim: Claim<'_>) -> Result<Option<Listed<Provisioned>>> {
        self.holder(claim)?.map_or(Ok(None), |id| self.group(id))
    }

    /// The position of an account's last version, and whether that was inactive. Both outlast its erasure.
    pub fn last_word_on(&self, account: Position) -> Result<(Position, bool)> {
        let position = self.rows().latest_version(Action::AccountSet, account)?.unwrap_or(account);
        let Some(Body::Detail(detail)) = self.events().open(position)? else { return Ok((position, true)) };
        Ok((position, matches!(detail.about, Some(About::Account(account)) if account.inactive)))
    }

    /// With the account's present name, if the actor is one that has not been erased.
    pub fn named_actor(&self, actor: &str) -> Result<String> {
        let account = account_in(actor).map_or(Ok(None), |id| self.account(id))?;
        Ok(account.map_or_else(|| actor.into(), |account| account_actor(account.id, &account.terms.name)))
    }

    fn holder(&self, claim: Claim<'_>) -> Result<Option<Position>> {
        let entries = self.rows().ever_placed_as(&claim.fingerprint(&self.events().fingerprinter))?;
        for position in entries.into_iter().rev() {
            let audit = self.rows().clear_fields(position)?.unwrap_or_default();
            let id = id_of(position, &audit);
            if self.rows().latest_version(audit.action(), id)? == Some(position) && self.terms(audit.terms)?.is_some() {
                return Ok(Some(id));
            }
        }
        Ok(None)
    }

    fn latest<T>(
        &self,
        action: Action,
        id: Position,
        pick: impl FnOnce(terms::About) -> Option<T>,
    ) -> Result<Option<Listed<T>>> {
        let Some(position) = self.rows().latest_version(action, id)? else { return Ok(None) };
        let (first, last) =
            (self.rows().audit(id)?.unwrap_or_default(), self.rows().audit(position)?.unwrap_or_default());
        let terms = self.terms(last.audit.map_or(0, |audit| audit.terms))?.and_then(|terms| pick(terms.about?));
        Ok(terms.map(|terms| Listed {
            id,
            position,
            created_at: first.recorded_at,
            changed_at: last.recorded_at,
            terms,
        }))
    }
}
