//! Who may?
//!
//! The [`Authenticator`] turns a [`Credential`] into an [`Actor`]: a role, which says what they may do, and a scope,
//! which the archive's gate applies to every read. It does so for each request, from the archive as it is then, so a
//! leave, a revocation or a deactivation holds from the next one.
//!
//! A scope starts as the member's own view, which is what they could read at the sources. A role, a grant or a
//! token's own list can add to it, and the actor then carries both, so that reads of the difference go on record.
//! Ada, who is in #board and has a grant for #legal, reads every open channel, #board and her own mail unrecorded.
//! Her search of everything is an audit entry, since it reaches #legal.
//!
//! Nothing here speaks HTTP or checks a signature. The server does that, and hands over claims and SCIM documents.

pub mod accounts;
mod actor;
mod authenticator;
mod last_use;
mod provider;
mod rights;
mod roster;
pub mod scim;
mod view;

pub use actor::{Actor, ActorName, Credential, Principal, hash_of_secret};
pub use authenticator::Authenticator;
pub use provider::{Login, Provider};
pub use rights::Right;
pub use view::View;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Archive(#[from] annals_archive::Error),
    /// The credential lets nobody in.
    #[error("{problem}")]
    Unauthenticated { problem: &'static str, help: &'static str },
    #[error("{problem}")]
    Forbidden { problem: String, help: String },
}

const DEACTIVATED: Error = Error::Unauthenticated {
    problem: "this person has been deactivated, in the directory or at a source",
    help: "if they still work here, an admin can have the directory say so; docs/sign-in.md has the steps",
};
