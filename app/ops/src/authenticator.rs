//! How is a token recognised on every request without opening the audit trail each time?
//!
//! What is remembered is checked against the log's head on each use, so a revocation holds from the next request.

use std::{collections::HashMap, sync::Arc};

use annals_archive::{Archive, Reader};
use annals_proto::{Action, Position};
use parking_lot::Mutex;

use crate::{Actor, Credential, Result, operations::tokens};

/// Takes only tokens, so nothing that comes through it can act as the owner.
#[derive(Default)]
pub struct Authenticator(Mutex<Known>);

#[derive(Default)]
struct Known {
    position: Position,
    /// How many entries had created or revoked a token by then.
    token_entries: usize,
    /// Every token in force, by its hash, with its actor once it has been used.
    tokens: HashMap<Vec<u8>, Option<Arc<Actor>>>,
}

impl Authenticator {
    /// `None` if the token is unknown or was revoked.
    pub fn authenticate(&self, archive: &Archive, secret: &str) -> Result<Option<Arc<Actor>>> {
        let mut known = self.0.lock();
        // Taken under the lock, so that what is known never goes back in time.
        let reader = archive.reader()?;
        known.catch_up(&reader)?;
        let Some(actor) = known.tokens.get_mut(&blake3::hash(secret.trim().as_bytes()).as_bytes()[..]) else {
            return Ok(None);
        };
        if actor.is_none() {
            *actor = Some(Arc::new(Actor::authenticate(&Credential::Token(secret.into()), || Ok(reader))?));
        }
        Ok(actor.clone())
    }
}

impl Known {
    fn catch_up(&mut self, reader: &Reader) -> Result<()> {
        let position = reader.bookmark().position;
        if position == self.position {
            return Ok(());
        }
        let token_entries = reader.audit_positions_of(Action::TokenCreate)?.len()
            + reader.audit_positions_of(Action::TokenRevoke)?.len();
        let is_scoped = |actor: &Option<Arc<Actor>>| actor.as_ref().is_some_and(|actor| actor.scope.is_some());
        if token_entries != self.token_entries {
            self.tokens = tokens::in_force(reader)?.into_iter().map(|(_, token)| (token.hash, None)).collect();
        } else if self.tokens.values().any(is_scoped)
            && (!reader.audit_trail(self.position, 1)?.is_empty()
                || reader.conversations_changed_since(self.position)?)
        {
            // Someone may have joined or left.
            self.tokens.values_mut().filter(|actor| is_scoped(actor)).for_each(|actor| *actor = None);
        }
        (self.position, self.token_entries) = (position, token_entries);
        Ok(())
    }
}
