//! Who is signed in? Only memory knows, so a restart signs everyone out.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use annals_ops::{Code, Credential, Failure, Result, unguessable};
use annals_proto::Position;
use axum::http::{HeaderMap, header::COOKIE};
use parking_lot::Mutex;

use super::tasks::Tasks;

const LASTS: Duration = Duration::from_hours(12);
/// Beyond this, the oldest is signed out.
const SESSIONS_MAX: usize = 10_000;
const COOKIE_IS: &str = "annals_session=";

pub struct Sessions {
    is_secure: bool,
    /// Oldest first.
    all: Mutex<Vec<Arc<SignedIn>>>,
}

pub struct SignedIn {
    cookie: blake3::Hash,
    since: Instant,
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
        Self { is_secure, all: Mutex::default() }
    }

    /// Gives the Set-Cookie header.
    pub fn open(&self, credential: Credential) -> String {
        let (secret, mut all) = (unguessable(), self.all.lock());
        all.retain(|session| session.since.elapsed() < LASTS);
        if all.len() >= SESSIONS_MAX {
            all.remove(0);
        }
        let (cookie, notice, tasks) = (blake3::hash(secret.as_bytes()), Mutex::default(), Tasks::default());
        all.push(Arc::new(SignedIn { cookie, since: Instant::now(), credential, csrf: unguessable(), notice, tasks }));
        format!(
            "{COOKIE_IS}{secret}; Path=/console; HttpOnly; SameSite=Lax{}",
            if self.is_secure { "; Secure" } else { "" }
        )
    }

    pub fn find(&self, headers: &HeaderMap) -> Option<Arc<SignedIn>> {
        let mut cookies = headers.get_all(COOKIE).iter().flat_map(|line| line.to_str().unwrap_or_default().split(';'));
        let cookie = blake3::hash(cookies.find_map(|cookie| cookie.trim().strip_prefix(COOKIE_IS))?.as_bytes());
        self.all.lock().iter().find(|session| session.cookie == cookie && session.since.elapsed() < LASTS).cloned()
    }

    pub fn scrub(&self, hidden_until: Position) {
        self.all.lock().iter().for_each(|session| session.tasks.scrub(hidden_until));
    }

    pub fn close(&self, ended: &SignedIn) {
        self.all.lock().retain(|session| session.cookie != ended.cookie);
    }
}
