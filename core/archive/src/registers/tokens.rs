//! Which tokens and grants are in force, and how does the trail name a token that acts?
//!
//! By the position of its entry, so that its name stands in one place and can be purged from there.

use annals_proto::{Detail, Grant, Position, Token, detail::About, terms};

use super::{Register, Registered};
use crate::{AuditEntry, Reader, Result};

/// An actor's name is this and the token's.
pub const TOKEN_ACTOR_PREFIX: &str = "token:";

fn token(entry: AuditEntry) -> Option<Registered<Token>> {
    entry.registered(|about| if let About::Token(token) = about { Some(token) } else { None })
}

impl Reader {
    /// Those that have not been revoked, oldest first.
    pub fn tokens(&self) -> Result<Vec<Registered<Token>>> {
        Ok(self.entries_in_force(Register::Tokens)?.into_iter().filter_map(token).collect())
    }

    /// The token that the entry at `created` made, unless it has been revoked.
    pub fn token_at(&self, created: Position) -> Result<Option<Registered<Token>>> {
        let Some(found) = self.audit_entry(created)?.and_then(token) else { return Ok(None) };
        Ok((self.position_of_token(&found.terms.hash)? == Some(created)).then_some(found))
    }

    /// Those that have not been revoked, oldest first.
    pub fn grants(&self) -> Result<Vec<Registered<Grant>>> {
        let grant = |about| if let About::Grant(grant) = about { Some(grant) } else { None };
        Ok(self.entries_in_force(Register::Grants)?.into_iter().filter_map(|entry| entry.registered(grant)).collect())
    }

    /// The entry that made the token in force whose secret has this hash. Nothing is opened.
    pub fn position_of_token(&self, hash: &[u8]) -> Result<Option<Position>> {
        self.rows().in_force_as(Register::Secrets, &self.fingerprint(Register::Secrets, hash))
    }

    /// Before an entry is sealed. A token of format 1 has its name in the log for good anyway.
    pub(crate) fn refer_to_token(&self, detail: &mut Detail) -> Result<()> {
        let Some(name) = detail.actor.strip_prefix(TOKEN_ACTOR_PREFIX) else { return Ok(()) };
        if let Some(created) = self.ever_placed_as(Register::Tokens, name)?.pop()
            && !self.is_in_format_1(created)
        {
            detail.actor_token = created;
            detail.actor.clear();
        }
        Ok(())
    }

    /// The actor whose token was created at `created`. Once its name is purged, that position stands for it.
    pub(super) fn token_actor(&self, created: Position) -> Result<String> {
        let audit = self.rows().clear_fields(created)?.unwrap_or_default();
        Ok(match self.terms(audit.terms)?.and_then(|terms| terms.about) {
            Some(terms::About::Token(token)) => format!("{TOKEN_ACTOR_PREFIX}{}", token.name),
            _ => format!("{TOKEN_ACTOR_PREFIX}#{created}"),
        })
    }
}
