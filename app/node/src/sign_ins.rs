//! How does the archive's owner, who has no token, get into the console? By a link that works once.

use std::time::{Duration, Instant};

use annals_ops::{Code, Context, Credential, Failure, Operation, Result, Right, unguessable};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::Node;

const LINK_LASTS: Duration = Duration::from_mins(15);

#[derive(Default)]
pub struct SignIns {
    /// Set by a server.
    pub console_url: std::sync::OnceLock<String>,
    /// By the hash of each code, its owner's name and when it was made.
    waiting: Mutex<Vec<(blake3::Hash, String, Instant)>>,
}

impl SignIns {
    /// Anyone but the owner has a way to sign in, and gets the bare address.
    pub fn link_for(&self, owner: Option<&str>) -> Option<String> {
        let url = self.console_url.get()?;
        let Some(name) = owner else { return Some(url.clone()) };
        let (code, mut waiting) = (unguessable(), self.waiting.lock());
        waiting.retain(|(.., made)| made.elapsed() < LINK_LASTS);
        waiting.push((blake3::hash(code.as_bytes()), name.into(), Instant::now()));
        Some(format!("{url}/sign-in?code={code}"))
    }

    pub fn redeem(&self, code: &str) -> Option<Credential> {
        let (hash, mut waiting) = (blake3::hash(code.as_bytes()), self.waiting.lock());
        let (_, name, made) = waiting.extract_if(.., |(known, ..)| *known == hash).next()?;
        (made.elapsed() < LINK_LASTS).then_some(Credential::Owner(name))
    }
}

#[derive(Serialize, Deserialize)]
pub struct MakeSignInLink {}

#[derive(Serialize, Deserialize)]
pub struct SignInLink {
    pub console: String,
}

impl Operation for MakeSignInLink {
    const NAME: &'static str = "make_sign_in_link";
    const RIGHT: Right = Right::Operate;
    const LOCAL_ONLY: bool = true;
    type Output = SignInLink;

    fn run(self, context: &Context<'_>) -> Result<SignInLink> {
        let owner = context.actor.is_owner().then_some(&context.actor.name[..]);
        let link = Node::of(context.engine).sign_ins.link_for(owner).map(|console| SignInLink { console });
        link.ok_or_else(|| Failure::new(Code::Failed, "no server holds this archive", "`annals serve` starts one"))
    }
}
