//! What can a user do?
//!
//! Each [`Operation`] authorises and sequences, and leaves the work to the crates below. The command line and the
//! server are thin faces on them. A [`Session`] runs them in whichever process holds the data folder.

mod actor;
pub mod attachments;
pub mod auditing;
mod authenticator;
mod bots;
pub mod cluster;
mod embeddings;
mod engine;
mod failure;
mod fetch;
mod finding;
pub mod folder;
pub mod importing;
pub mod models;
pub mod monitors;
mod operation;
pub mod operations;
pub mod schedules;
mod schema;
mod scratch;
mod selection;
mod session;
mod settings;
mod shown;
pub mod sign_ins;
pub mod sources;

pub use actor::{Actor, Credential, Right};
pub use annals_archive::Purpose;
pub use authenticator::Authenticator;
pub use engine::{Engine, Notify};
pub use failure::{Code, Failure, Result};
pub use fetch::HttpFetcher;
pub use operation::{Context, Operation};
pub use schema::Schema;
pub use scratch::Scratch;
pub use selection::Selection;
pub use session::Session;
pub use settings::{LogLevel, ServerSettings, Settings};
pub use shown::{Names, ShownAttachment, ShownConversation, ShownMessage, ShownPerson, timestamp};
