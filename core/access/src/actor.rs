//! Who is asking, and what may they do?

use std::{collections::BTreeSet, sync::Arc};

use annals_archive::{Access, Act, Agent, MatterScope, PersonInfo, RequestId, Scope, TOKEN_ACTOR_PREFIX, lasting_name};
use annals_proto::{Channel, PersonId, Position, Role};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Right};

/// A network may offer only a `Token`. The others are taken on trust, from the local socket or a cookie that we signed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    /// Whoever can open the data folder owns the archive, under the name that they give.
    Owner(String),
    Token(String),
    /// The token that this entry made.
    TokenEntry(Position),
    Account {
        id: Position,
        /// The log's size at sign-in. It is void if a directory has given the account to someone else since.
        since: Position,
        /// The groups and roles that a bearer token names. Otherwise those of the account's last sign-in count.
        claims: Option<Vec<String>>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Principal {
    Owner,
    /// With the entry that made it.
    Token(Position),
    Account(Position),
    Bot,
}

impl Principal {
    /// Entries are numbered in one series, so no token has an account's.
    pub fn id(self) -> Option<Position> {
        if let Self::Token(id) | Self::Account(id) = self { Some(id) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    /// As the audit trail gives it.
    pub name: String,
    pub role: Role,
    pub principal: Principal,
    /// What they may read; `None` for all.
    pub scope: Option<Arc<Scope>>,
    /// What they may read unrecorded: their own view, and whatever is open. `None` if that is all that they may read.
    pub unrecorded: Option<Arc<Scope>>,
    /// Whether `scope` has any conversation that `unrecorded` lacks.
    pub reaches_further: bool,
    /// Who they are at the sources.
    pub identities: BTreeSet<PersonId>,
    pub is_guest: bool,
    /// What they are asking for just now, if it may be tried more than once.
    pub request: Option<RequestId>,
}

/// A name from the audit trail, in its parts.
pub struct ActorName<'a> {
    /// Such as `token`, `user` or `bot`. `None` for the owner, and for what the archive does by itself.
    pub kind: Option<&'a str>,
    pub name: &'a str,
}

impl<'a> ActorName<'a> {
    pub fn of(actor: &'a str) -> Self {
        match actor.split_once(':') {
            // An erased account has only its id.
            Some((kind @ "user", rest)) => {
                let name = rest.rsplit_once('#').map(|(name, _)| name).filter(|name| !name.is_empty());
                Self { kind: Some(kind), name: name.unwrap_or(rest) }
            }
            Some((kind @ ("token" | "bot" | "owner"), name)) => Self { kind: Some(kind), name },
            _ => Self { kind: None, name: actor },
        }
    }
}

pub fn hash_of_secret(secret: &str) -> [u8; 32] {
    blake3::hash(secret.trim().as_bytes()).into()
}

impl Actor {
    pub fn owner(name: &str) -> Self {
        Self { scope: None, ..Self::reading_nothing(name.into(), Role::Admin, Principal::Owner) }
    }

    pub fn reading_nothing(name: String, role: Role, principal: Principal) -> Self {
        let (scope, identities) = (Some(Arc::default()), BTreeSet::new());
        Self {
            name,
            role,
            principal,
            scope,
            unrecorded: None,
            reaches_further: false,
            identities,
            is_guest: false,
            request: None,
        }
    }

    /// For a request that its caller tells from others by these.
    pub fn asking_under(&self, marks: &[&[u8]]) -> Self {
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{:?}", self.principal).as_bytes());
        marks.iter().for_each(|mark| _ = hasher.update(blake3::hash(mark).as_bytes()));
        Self { request: hasher.finalize().as_bytes().first_chunk().copied(), ..self.clone() }
    }

    pub fn is_owner(&self) -> bool {
        self.principal == Principal::Owner
    }

    /// Whoever signs in reads their own view, whatever else their role is for.
    pub fn may(&self, right: Right) -> bool {
        right.roles().contains(&self.role)
            || (right.is_for_reading() && matches!(self.principal, Principal::Account(_)))
            || (right == Right::Review && !self.matters().is_empty())
    }

    pub fn reviews(&self, matter: Position) -> bool {
        self.may(Right::Govern) || self.matters().iter().any(|it| it.id == matter)
    }

    /// Those that a token or a grant has them review.
    pub fn matters(&self) -> &[MatterScope] {
        self.scope.as_ref().map_or(&[], |scope| &scope.matters)
    }

    pub fn require(&self, right: Right) -> Result<()> {
        if self.may(right) {
            return Ok(());
        }
        let roles: Vec<_> = right.roles().iter().map(Role::to_string).collect();
        Err(Error::Forbidden {
            problem: format!("the {} role may not do this", self.role),
            help: format!("it takes one of these roles: {}", roles.join(", ")),
        })
    }

    /// For ordinary reads. Whoever reads nothing but one matter reads it as the matter says.
    pub fn access(&self) -> Access {
        let hidden =
            self.scope.as_ref().and_then(|scope| scope.sole_matter()).is_some_and(|matter| matter.reads_hidden);
        Access { scope: self.scope.clone(), hidden }
    }

    /// For notes and outcomes. A token's agent is its name, so a replaced token keeps them.
    pub fn agent(&self) -> Agent {
        let lasting = lasting_name(&self.name).into_owned();
        let (key, name) = match self.principal {
            Principal::Token(_) => (lasting, self.name.strip_prefix(TOKEN_ACTOR_PREFIX).unwrap_or(&self.name).into()),
            // Their name stays in their account, from where it can be erased.
            Principal::Account(_) | Principal::Bot => (lasting.clone(), lasting),
            Principal::Owner => (format!("owner:{}", self.name), self.name.clone()),
        };
        Agent { key, name, scope: self.scope.clone() }
    }

    /// That an agent has a profile says that it has written something, perhaps in private. One that is
    /// withheld has been erased, as far as readers may know.
    pub fn may_know_of(&self, person: &PersonInfo) -> bool {
        (person.channel != Channel::Agent && !person.withheld) || self.may(Right::Govern)
    }

    /// For acts that need no reason.
    pub fn plain_act(&self) -> Act {
        Act { actor: self.name.clone(), request: self.request, ..Act::default() }
    }

    /// For acts whose reason may be left out.
    pub fn act_with(&self, reason: Option<&str>) -> Result<Act> {
        reason.map_or_else(|| Ok(self.plain_act()), |reason| self.act(reason, ""))
    }

    pub fn act(&self, reason: &str, scope: &str) -> Result<Act> {
        const REASON_BYTES_MAX: usize = 10_000;
        if reason.trim().is_empty() || reason.len() > REASON_BYTES_MAX {
            return Err(annals_archive::Error::invalid(
                "the audit trail needs a reason, of at most 10,000 bytes",
                "give one with --reason",
            )
            .into());
        }
        Ok(Act { reason: reason.into(), scope: scope.into(), ..self.plain_act() })
    }
}
