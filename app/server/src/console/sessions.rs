//! Who is signed in? Their cookie says, and the log says who has signed out, so a session works on any node.
//!
//! Only a notice for the next page, and the progress of long work, stay in the memory of the node that made them.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use annals_archive::{Archive, Claim};
use annals_ops::{Code, Context, Credential, Failure, Result, operations::sign_in::EndSession, unguessable};
use annals_proto::Position;
use parking_lot::Mutex;

use super::{
    cookies::{Cookie, signature},
    tasks::Tasks,
};

const LASTS: Duration = Duration::from_hours(12);
/// What the cookie says after signing out.
pub const SIGNED_OUT: &str = "out";

pub struct Sessions {
    pub cookie: Cookie,
    /// By id.
    seen: Mutex<HashMap<String, Arc<SignedIn>>>,
}

pub struct SignedIn {
    id: String,
    first_seen: Instant,
    pub credential: Credential,
    /// In every form. Another site can make a browser send the cookie, but cannot read this.
    pub csrf: String,
    /// What the last act came to, for the next page to say.
    pub notice: Mutex<String>,
    pub tasks: Tasks,
}

pub fn not_their_own() -> Failure {
    Failure::new(
        Code::Forbidden,
        "this form did not come from the console",
        "nothing was changed; reload the page and try again",
    )
}

impl SignedIn {
    pub fn check(&self, csrf: &str) -> Result<()> {
        // Hashes are compared in constant time.
        if blake3::hash(csrf.as_bytes()) == blake3::hash(self.csrf.as_bytes()) { Ok(()) } else { Err(not_their_own()) }
    }
}

impl Sessions {
    pub fn new(is_secure: bool) -> Self {
        Self { cookie: Cookie { name: "annals_session", lasts: LASTS, is_secure }, seen: Mutex::default() }
    }

    /// Gives the Set-Cookie header. The credential must hold no secret.
    pub fn open(&self, archive: &Archive, credential: &Credential) -> Result<String> {
        self.cookie.signed(archive, &(unguessable(), credential))
    }

    pub fn find(&self, archive: &Archive, cookie: &str) -> Result<Option<Arc<SignedIn>>> {
        let Some((id, credential)) = self.cookie.open::<(String, Credential)>(archive, cookie)? else {
            return Ok(None);
        };
        if !archive.reader()?.claimants(Claim::EndedSession(&id))?.is_empty() {
            return Ok(None);
        } else if let Some(known) = self.seen.lock().get(&id) {
            return Ok(Some(known.clone()));
        }
        let (csrf, mut seen) = (signature(archive, "csrf", &id)?.to_string(), self.seen.lock());
        seen.retain(|_, session| session.first_seen.elapsed() < LASTS);
        let (notice, tasks) = Default::default();
        let new = SignedIn { id: id.clone(), first_seen: Instant::now(), credential, csrf, notice, tasks };
        Ok(Some(seen.entry(id).or_insert(new.into()).clone()))
    }

    pub fn scrub(&self, hidden_until: Position) {
        self.seen.lock().values().for_each(|session| session.tasks.scrub(hidden_until));
    }

    /// Gives the Set-Cookie header.
    pub fn close(&self, context: &Context<'_>, ended: &SignedIn) -> Result<String> {
        context.perform(EndSession { id: ended.id.clone() })?;
        self.seen.lock().remove(&ended.id);
        Ok(self.cookie.plain(SIGNED_OUT))
    }
}
