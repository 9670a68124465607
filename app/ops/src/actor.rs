//! Who is asking, and what may they do?

use std::collections::BTreeSet;

use annals_archive::{Access, Act, Agent, PersonInfo, Reader, Registered, TOKEN_ACTOR_PREFIX};
use annals_proto::{Channel, ConversationId, PersonId, Position, Role};
use annals_vault::{hex, random};
use serde::{Deserialize, Serialize};

use crate::{Code, Failure, Result};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credential {
    /// Whoever can open the data folder owns the archive, under the name that they give. Never accept this from a network.
    Owner(String),
    Token(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Actor {
    /// As the audit trail gives it.
    pub name: String,
    pub role: Role,
    /// The entry that created their token. `None` for the owner.
    pub token: Option<Position>,
    /// The conversations that they may read; `None` for all.
    pub scope: Option<BTreeSet<ConversationId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Right {
    /// Live messages in the actor's scope.
    Read,
    Ingest,
    /// Writing notes and outcomes.
    Remember,
    /// Status, evidence and the audit trail, with no message content.
    Audit,
    /// Forgetting, holds, rules, and audited reads of what is hidden.
    Govern,
    /// Views, tokens and settings.
    Operate,
}

impl Right {
    pub fn roles(self) -> &'static [Role] {
        match self {
            Self::Read => &[Role::Admin, Role::Compliance, Role::Reader, Role::Agent],
            Self::Ingest => &[Role::Admin, Role::Ingest],
            Self::Remember => &[Role::Admin, Role::Agent],
            Self::Audit => &[Role::Admin, Role::Compliance, Role::Auditor],
            Self::Govern => &[Role::Admin, Role::Compliance],
            Self::Operate => &[Role::Admin],
        }
    }
}

pub(crate) fn hash_of_secret(secret: &str) -> [u8; 32] {
    blake3::hash(secret.trim().as_bytes()).into()
}

impl Actor {
    pub fn owner(name: &str) -> Self {
        Self { name: name.into(), role: Role::Admin, token: None, scope: None }
    }

    pub fn authenticate(
        credential: &Credential,
        reader: impl FnOnce() -> annals_archive::Result<Reader>,
    ) -> Result<Self> {
        let secret = match credential {
            Credential::Owner(name) => return Ok(Self::owner(name)),
            Credential::Token(secret) => secret,
        };
        let reader = reader()?;
        let Registered { position, terms: token, .. } =
            reader.token_with_hash(&hash_of_secret(secret))?.ok_or_else(|| {
                Failure::new(Code::Unauthenticated, "the token is unknown or was revoked", "ask an admin for a new one")
            })?;
        let mut scope: BTreeSet<_> = token.conversations.iter().copied().map(ConversationId).collect();
        if token.member != 0 {
            let joined = reader
                .conversations()?
                .into_iter()
                .filter(|conversation| conversation.members.contains(&PersonId(token.member)));
            scope.extend(joined.map(|conversation| conversation.id));
        }
        let is_scoped = token.member != 0 || !token.conversations.is_empty();
        Ok(Self {
            name: format!("{TOKEN_ACTOR_PREFIX}{}", token.name),
            role: token.role(),
            token: Some(position),
            scope: is_scoped.then_some(scope),
        })
    }

    pub fn may(&self, right: Right) -> bool {
        right.roles().contains(&self.role)
    }

    pub fn require(&self, right: Right) -> Result<()> {
        if self.may(right) {
            return Ok(());
        }
        let roles: Vec<_> = right.roles().iter().map(Role::to_string).collect();
        Err(Failure::new(
            Code::Forbidden,
            format!("the {} role may not do this", self.role),
            format!("it takes one of these roles: {}", roles.join(", ")),
        ))
    }

    /// For ordinary reads.
    pub fn access(&self) -> Access {
        Access { conversations: self.scope.clone(), hidden: false }
    }

    /// For notes and outcomes. An agent is its token's name, so a replaced token keeps them.
    pub fn agent(&self) -> Agent {
        let (key, name) = match self.name.strip_prefix(TOKEN_ACTOR_PREFIX).filter(|_| self.token.is_some()) {
            Some(name) => (self.name.clone(), name),
            None => (format!("owner:{}", self.name), self.name.as_str()),
        };
        Agent { key, name: name.into(), scope: self.scope.clone() }
    }

    /// That an agent has a profile says that it has written something, perhaps in private. One that is
    /// withheld has been erased, as far as readers may know.
    pub fn may_know_of(&self, person: &PersonInfo) -> bool {
        (person.channel != Channel::Agent && !person.withheld) || self.may(Right::Govern)
    }

    /// For acts that need no reason.
    pub fn plain_act(&self) -> Act {
        Act { actor: self.name.clone(), ..Act::default() }
    }

    /// For acts whose reason may be left out.
    pub(crate) fn act_with(&self, reason: Option<&str>) -> Result<Act> {
        reason.map_or_else(|| Ok(self.plain_act()), |reason| self.act(reason, ""))
    }

    pub fn act(&self, reason: &str, scope: &str) -> Result<Act> {
        const REASON_BYTES_MAX: usize = 10_000;
        if reason.trim().is_empty() || reason.len() > REASON_BYTES_MAX {
            return Err(Failure::usage(
                "the audit trail needs a reason, of at most 10,000 bytes",
                "give one with --reason",
            ));
        }
        Ok(Act { reason: reason.into(), scope: scope.into(), ..self.plain_act() })
    }
}

/// 256 random bits, as text.
pub fn unguessable() -> String {
    hex(&random::<32>())
}
