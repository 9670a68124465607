//! Whom does a credential stand for now, and what may they read?

use std::{
    collections::{BTreeSet, HashMap},
    path::PathBuf,
    sync::Arc,
};

use annals_archive::{
    Archive, Claim, Listed, MatterScope, Reader, Registered, Scope, TOKEN_ACTOR_PREFIX, account_actor,
};
use annals_proto::{Account, ConversationId, Grant, Micros, PersonId, Position, Role, Token};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use crate::{
    Actor, Credential, Error, Principal, Provider, Result, Right, View, hash_of_secret,
    last_use::LastUse,
    roster::{Holder, Roster},
    view::Member,
};

const UNKNOWN_TOKEN: Error =
    Error::Unauthenticated { problem: "the token is unknown or was revoked", help: "ask an admin for a new one" };
const EXPIRED_TOKEN: Error =
    Error::Unauthenticated { problem: "the token has expired", help: "ask an admin for a new one" };
const UNKNOWN_ACCOUNT: Error = Error::Unauthenticated { problem: "the account is gone", help: "sign in again" };

pub struct Authenticator {
    provider: Option<Provider>,
    roster: RwLock<Roster>,
    opened: Mutex<Opened>,
    last_use: LastUse,
}

/// What has been read from the vault since any token or grant last changed.
#[derive(Default)]
struct Opened {
    changed: Position,
    tokens: HashMap<Position, Arc<Registered<Token>>>,
    grants: Option<Arc<[Registered<Grant>]>>,
}

fn conversations(ids: &[u64]) -> impl Iterator<Item = ConversationId> + '_ {
    ids.iter().copied().map(ConversationId)
}

/// Those that are open.
fn matters(reader: &Reader, ids: impl IntoIterator<Item = Position>) -> Result<Vec<MatterScope>> {
    let mut scopes = Vec::new();
    for id in BTreeSet::from_iter(ids).into_iter().filter(|&id| id != 0) {
        scopes.extend(reader.open_matter(id)?.map(|matter| MatterScope {
            id,
            name: matter.hold.name,
            reads_hidden: matter.terms.reads_hidden,
            members: Arc::default(),
        }));
    }
    Ok(scopes)
}

impl Authenticator {
    /// `last_use` is the file in which this node notes when each token and account was last used.
    pub fn new(provider: Option<Provider>, last_use: PathBuf) -> Self {
        Self { provider, roster: RwLock::default(), opened: Mutex::default(), last_use: LastUse::new(last_use) }
    }

    pub fn provider(&self) -> Option<&Provider> {
        self.provider.as_ref()
    }

    /// To the minute, and on this node.
    pub fn last_use(&self, token_or_account: Position) -> Option<Micros> {
        self.last_use.of(token_or_account)
    }

    pub fn authenticate(&self, archive: &Archive, credential: &Credential) -> Result<Actor> {
        let now = archive.now();
        let actor = match credential {
            Credential::Owner(name) => Actor::owner(name),
            Credential::Token(secret) => {
                let reader = archive.reader()?;
                self.token(&reader, reader.position_of_token(&hash_of_secret(secret))?.ok_or(UNKNOWN_TOKEN)?, now)?
            }
            Credential::TokenEntry(created) => self.token(&archive.reader()?, *created, now)?,
            Credential::Account { id, since, claims } => {
                let reader = archive.reader()?;
                let account = reader.account(*id)?.filter(|account| account.terms.renewed < *since);
                self.account(&reader, account.ok_or(UNKNOWN_ACCOUNT)?, claims.as_deref())?
            }
        };
        actor.principal.id().into_iter().for_each(|id| self.last_use.note(id, now));
        Ok(actor)
    }

    /// Of whoever had this identity at `time`.
    pub fn view_of(&self, reader: &Reader, person: PersonId, time: Micros) -> Result<View> {
        let member = Member::of_identity(reader, person, time)?;
        member.view(&*self.roster(reader)?)
    }

    /// Lets the actor read `scope`, or everything, and notes how far that goes beyond `own`.
    pub fn reading(&self, reader: &Reader, actor: Actor, scope: Option<Scope>, own: View) -> Result<Actor> {
        let roster = self.roster(reader)?;
        let unrecorded = Scope { open: Some(roster.open.clone()), ..own.scope };
        let is_all_own = scope.as_ref().is_some_and(|scope| scope.named.is_empty() && scope.matters.is_empty());
        Ok(Actor {
            reaches_further: match &scope {
                Some(scope) => !scope.matters.is_empty() || scope.named.iter().any(|&id| !unrecorded.covers(id)),
                None => roster.has_more_than(&unrecorded),
            },
            scope: scope.map(Arc::new),
            unrecorded: (!is_all_own).then(|| unrecorded.into()),
            identities: own.identities,
            is_guest: own.is_guest,
            ..actor
        })
    }

    /// An account as its next request would find it.
    pub fn account(&self, reader: &Reader, account: Listed<Account>, claims: Option<&[String]>) -> Result<Actor> {
        let (id, renewed, claims) = (account.id, account.terms.renewed, claims.unwrap_or(&account.terms.claims));
        let groups = BTreeSet::from_iter(reader.groups_of_account(id)?);
        let role = self.role_of(reader, &account.terms, claims, &groups)?;
        let grants = self.grants(reader)?;
        let is_theirs = |it: &&Registered<Grant>| match &it.terms {
            Grant { account: 0, group: 0, claim, .. } => claims.contains(claim),
            Grant { account: 0, group, .. } => groups.contains(group),
            Grant { account, .. } => *account == id && it.position >= renewed,
        };
        let grants = Vec::from_iter(grants.iter().filter(is_theirs).map(|grant| &grant.terms));
        let actor = Actor::reading_nothing(account_actor(id, &account.terms.name), role, Principal::Account(id));
        let member = Member::of_account(reader, account)?;
        let own = member.view(&*self.roster(reader)?)?;
        let matters = matters(reader, grants.iter().map(|grant| grant.matter))?;
        let reads_all = grants.iter().any(|grant| grant.everything);
        if actor.may(Right::Govern) || (reads_all && matters.is_empty()) {
            return self.reading(reader, actor, None, own);
        }
        let named = match reads_all {
            true => reader.conversation_ids()?.into_iter().collect(),
            false => grants.iter().flat_map(|grant| conversations(&grant.conversations)).collect(),
        };
        self.reading(reader, actor, Some(Scope { named, matters, ..own.scope.clone() }), own)
    }

    fn role_of(
        &self,
        reader: &Reader,
        account: &Account,
        claims: &[String],
        groups: &BTreeSet<Position>,
    ) -> Result<Role> {
        for role in Right::Any.roles() {
            for name in self.provider.iter().filter_map(|provider| provider.roles.get(role)).flatten() {
                let is_address = |held: &annals_proto::HeldAddress| {
                    held.handover.is_none() && held.address.eq_ignore_ascii_case(name)
                };
                // A claim lasts as long as its token, and the directory's word is newer.
                let has_it = match reader.claimants(Claim::GroupId(name))?.first() {
                    Some(group) => groups.contains(group),
                    None => claims.contains(name) || account.addresses.iter().any(is_address),
                };
                if has_it {
                    return Ok(*role);
                }
            }
        }
        Ok(Role::Reader)
    }

    fn token(&self, reader: &Reader, created: Position, now: Micros) -> Result<Actor> {
        let found = self.opened_token(reader, created)?.ok_or(UNKNOWN_TOKEN)?;
        let (token, member) = (&found.terms, PersonId(found.terms.member));
        if token.expires_at.is_some_and(|end| end <= now) {
            return Err(EXPIRED_TOKEN);
        }
        let name = format!("{TOKEN_ACTOR_PREFIX}{}", token.name);
        let actor = Actor::reading_nothing(name, token.role(), Principal::Token(created));
        if token.role() == Role::Reviewer {
            let scope = Scope { matters: matters(reader, [token.matter])?, ..Scope::default() };
            // Even what is open to staff is not theirs to read unrecorded.
            return Ok(Actor {
                scope: Some(scope.into()),
                unrecorded: Some(Arc::default()),
                reaches_further: true,
                ..actor
            });
        } else if !actor.may(Right::Read) {
            return Ok(actor);
        }
        let own = if token.member == 0 { View::default() } else { self.view_of(reader, member, found.at)? };
        let named = BTreeSet::from_iter(conversations(&token.conversations));
        let scope = if token.everything || actor.may(Right::Govern) {
            None
        } else if token.member != 0 && reader.is_in_format_1(created) {
            let roster = self.roster(reader)?;
            let joined = roster.held_by(&Holder::Member(member)).filter(|&id| own.scope.covers(id)).collect();
            Some(Scope { joined, named, ..Scope::default() })
        } else if token.member != 0 || !named.is_empty() {
            Some(Scope { named, ..own.scope.clone() })
        } else {
            Some(Scope { open: Some(self.roster(reader)?.open.clone()), ..Scope::default() })
        };
        self.reading(reader, actor, scope, own)
    }

    fn roster(&self, reader: &Reader) -> Result<RwLockReadGuard<'_, Roster>> {
        if self.roster.read().is_behind(reader) {
            self.roster.write().catch_up(reader)?;
        }
        Ok(self.roster.read())
    }

    fn opened_token(&self, reader: &Reader, created: Position) -> Result<Option<Arc<Registered<Token>>>> {
        let mut opened = self.opened_for(reader);
        if !opened.tokens.contains_key(&created) {
            opened.tokens.extend(reader.token_at(created)?.map(|token| (created, token.into())));
        }
        Ok(opened.tokens.get(&created).cloned())
    }

    fn grants(&self, reader: &Reader) -> Result<Arc<[Registered<Grant>]>> {
        let mut opened = self.opened_for(reader);
        let grants = opened.grants.clone().map_or_else(|| reader.grants().map(Into::into), Ok)?;
        Ok(opened.grants.insert(grants).clone())
    }

    /// Emptied for an older reader too, which must not leave there what has been revoked since.
    fn opened_for(&self, reader: &Reader) -> parking_lot::MutexGuard<'_, Opened> {
        let (mut opened, changed) = (self.opened.lock(), reader.totals().access_changed);
        if opened.changed != changed {
            *opened = Opened { changed, ..Opened::default() };
        }
        opened
    }
}
