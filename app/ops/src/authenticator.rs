//! How is a token recognised on every request without working out its scope each time?
//!
//! The register is asked on each use, so a revocation holds from the next request. Only the actor is remembered.

use std::{collections::HashMap, sync::Arc};

use annals_archive::{Archive, Reader};
use annals_proto::Position;
use parking_lot::Mutex;

use crate::{Actor, Credential, Result, actor::hash_of_secret};

/// Takes only tokens, so nothing that comes through it can act as the owner.
#[derive(Default)]
pub struct Authenticator(Mutex<Known>);

#[derive(Default)]
struct Known {
    position: Position,
    /// The actors of the tokens that have been used, by the entry that created each.
    actors: HashMap<Position, Arc<Actor>>,
}

impl Authenticator {
    /// `None` if the token is unknown or was revoked.
    pub fn authenticate(&self, archive: &Archive, secret: &str) -> Result<Option<Arc<Actor>>> {
        let mut known = self.0.lock();
        // Taken under the lock, so that what is known never goes back in time.
        let reader = archive.reader()?;
        known.catch_up(&reader)?;
        let Some(created) = reader.position_of_token(&hash_of_secret(secret))? else { return Ok(None) };
        if let Some(actor) = known.actors.get(&created) {
            return Ok(Some(actor.clone()));
        }
        let actor = Arc::new(Actor::authenticate(&Credential::Token(secret.into()), || Ok(reader))?);
        known.actors.insert(created, actor.clone());
        Ok(Some(actor))
    }
}

impl Known {
    fn catch_up(&mut self, reader: &Reader) -> Result<()> {
        let position = reader.bookmark().position;
        if position != self.position
            && self.actors.values().any(|actor| actor.scope.is_some())
            && (!reader.audit_trail(self.position, 1)?.is_empty()
                || reader.conversations_changed_since(self.position)?)
        {
            // Someone may have joined or left.
            self.actors.retain(|_, actor| actor.scope.is_none());
        }
        self.position = position;
        Ok(())
    }
}
