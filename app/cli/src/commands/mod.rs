//! Every command, by subject.

mod audit;
mod directory;
mod erase;
mod evidence;
mod export;
mod forgetting;
mod hold;
mod import;
mod label;
mod people;
mod policy;
mod reading;
mod receipt;
mod redact;
mod restrict;
mod retention;
mod serve;
mod source;
mod token;
mod views;

use annals_ops::{Result, operations::forgetting::Step};
use clap::Subcommand;

use crate::{App, console::Exit};

#[derive(Subcommand)]
pub enum Command {
    /// Make an empty archive. The first import does this too
    Init,
    /// Import exports, recognising each by its content; or list, undo or redo imports
    Import(import::Import),
    /// Show what the archive holds and how far each view has got
    Status,
    /// List live messages, oldest first
    List(reading::List),
    /// Show one message
    Show(reading::Show),
    /// Find messages, best first
    Search(reading::Search),
    /// List conversations, or set who may see one
    Conversations(directory::Conversations),
    /// List people, or link one person's identities
    People(people::People),
    /// Hide messages from everything but audited reads. This can be undone
    Forget(forgetting::Change),
    /// Bring forgotten messages back
    Restore(forgetting::Change),
    /// Destroy messages for good, unless a hold or rule keeps them
    Purge(forgetting::Change),
    /// Keep messages from being purged
    #[command(subcommand)]
    Hold(hold::Hold),
    /// Check, set or show the rules that keep and delete messages
    #[command(subcommand)]
    Policy(policy::Policy),
    /// Plan, apply or explain what those rules do
    #[command(subcommand)]
    Retention(retention::Retention),
    /// Label messages, for rules to go by
    #[command(subcommand)]
    Label(label::Label),
    /// Record an event that rules count from, such as a contract's end
    #[command(subcommand)]
    Trigger(label::Trigger),
    /// Export a person's data or any selection, with a signed manifest
    Export(export::Export),
    /// Hide messages and keep them from being purged (GDPR article 18)
    #[command(subcommand)]
    Restrict(restrict::Restrict),
    /// Erase a person: what they wrote, their reactions and their profile; or list such requests
    Erase(erase::Erase),
    /// Take a passage, such as a password, out of the messages that hold it
    Redact(redact::Redact),
    /// List, print and check the signed receipts of purges
    #[command(subcommand)]
    Receipt(receipt::Receipt),
    /// Bring the wiki up to date
    Compile,
    /// Rebuild every view from the log, and swap it in
    Replay(views::Replay),
    /// Check that history is intact and that everything missing was purged with authority
    Verify(evidence::Verify),
    /// Print a signed checkpoint, to keep elsewhere
    Checkpoint,
    /// Print the public key that checkpoints are signed with
    Key,
    /// Read the audit trail
    #[command(subcommand)]
    Audit(audit::Audit),
    /// Run the live sources, the schedules and the HTTP API. Other commands work beside it
    Serve(serve::Serve),
    /// Connect a channel, test it, and see what it misses
    #[command(subcommand)]
    Source(source::Source),
    /// Manage the tokens that people and agents act by
    #[command(subcommand)]
    Token(token::Token),
}

impl Command {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Init => views::init(app),
            Self::Import(command) => command.run(app),
            Self::Status => views::status(app),
            Self::List(command) => command.run(app),
            Self::Show(command) => command.run(app),
            Self::Search(command) => command.run(app),
            Self::Conversations(command) => command.run(app),
            Self::People(command) => command.run(app),
            Self::Forget(command) => command.run(app, Step::Forget),
            Self::Restore(command) => command.run(app, Step::Restore),
            Self::Purge(command) => command.run(app, Step::Purge),
            Self::Hold(command) => command.run(app),
            Self::Policy(command) => command.run(app),
            Self::Retention(command) => command.run(app),
            Self::Label(command) => command.run(app),
            Self::Trigger(command) => command.run(app),
            Self::Export(command) => command.run(app),
            Self::Restrict(command) => command.run(app),
            Self::Erase(command) => command.run(app),
            Self::Redact(command) => command.run(app),
            Self::Receipt(command) => command.run(app),
            Self::Compile => views::compile(app),
            Self::Replay(command) => command.run(app),
            Self::Verify(command) => command.run(app),
            Self::Checkpoint => evidence::checkpoint(app),
            Self::Key => evidence::key(app),
            Self::Audit(command) => command.run(app),
            Self::Serve(command) => command.run(app),
            Self::Source(command) => command.run(app),
            Self::Token(command) => command.run(app),
        }
    }
}

/// Parses a word the way that JSON spells an enumeration.
fn word<T: serde::de::DeserializeOwned>(text: &str) -> std::result::Result<T, String> {
    serde_json::from_value(text.to_lowercase().into()).map_err(|error| error.to_string())
}
