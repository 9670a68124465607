//! Every command, by subject.

mod account;
mod approval;
mod ask;
mod audit;
mod backup;
mod cluster;
mod correct;
mod count;
mod derived;
mod directory;
mod erase;
mod eval;
mod evidence;
mod export;
mod export_verify;
mod forgetting;
mod grant;
mod hold;
mod import;
mod key;
mod label;
mod librarian;
mod lint;
mod manual;
mod mask;
mod matter;
mod memory;
mod monitor;
mod people;
mod policy;
mod processor;
mod prose;
mod prove;
mod reading;
mod receipt;
mod redact;
mod reread;
mod restrict;
mod retention;
mod review;
mod search;
mod serve;
mod source;
mod tag;
mod token;
mod views;
mod wiki;
mod witness;

use annals_ops::{Result, operations::forgetting::Step};
use clap::Subcommand;

use crate::{App, console::Exit};

#[derive(Subcommand)]
pub enum Command {
    /// Make an empty archive, as the first import does too; or make or join one in Kafka
    Init {
        #[command(flatten)]
        kafka: cluster::InKafka,
        /// Keep a new archive's master key in this file, outside the data folder. It is made if it is missing
        #[arg(long, value_name = "FILE", conflicts_with = "kafka")]
        master_key_file: Option<std::path::PathBuf>,
    },
    /// Import exports, recognising each by its content; or list, undo or redo imports
    Import(import::Import),
    /// Show what the archive holds and how far each view has got
    Status,
    /// Read stored messages again, with better readers or with character recognition
    Reread(reread::Reread),
    /// List live messages, oldest first
    List(reading::List),
    /// Count messages, and the hits of each of a list of terms
    Count(count::Count),
    /// Show one message
    Show(reading::Show),
    /// Find messages, best first
    Search(search::Search),
    /// Give messages their vectors, newest first, so that search also goes by meaning
    Embed(search::Embed),
    /// Answer a question from the wiki and the messages, with citations
    Ask(ask::Ask),
    /// Find out where the wiki fails questions whose evidence is known
    Eval(eval::Eval),
    /// List conversations, or set who may see one
    Conversations(directory::Conversations),
    /// List people, or link one person's identities
    People(people::People),
    /// Hide messages from everything but audited reads. This can be undone
    Forget(forgetting::Removal),
    /// Bring forgotten messages back
    Restore(forgetting::Change),
    /// Destroy messages for good, unless a hold or rule keeps them
    Purge(forgetting::Removal),
    /// List, lift or destroy the masks on copies of forgotten words
    #[command(subcommand)]
    Mask(mask::Mask),
    /// Keep messages from being purged
    #[command(subcommand)]
    Hold(hold::Hold),
    /// Open a matter, which holds its custodians' messages; report on it, review it and close it
    #[command(subcommand)]
    Matter(matter::Matter),
    /// Tag a matter's messages, and see how far its review has got
    #[command(subcommand)]
    Tag(tag::Tag),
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
    /// Export a person's data, a matter's production or any selection, with a signed manifest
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
    /// Bring every wiki up to date
    Compile,
    /// List, read and search wikis and their pages; check and set their schemas
    #[command(subcommand)]
    Wiki(wiki::Wiki),
    /// Check every link, citation and quotation in the wikis. Exits 4 on a fault, and 0 on advice
    Lint(lint::Lint),
    /// Append a correction to a message. The pages that cite it follow
    Correct(correct::Correct),
    /// Have a model read the threads, and find their decisions, answers and subjects for the wiki
    #[command(subcommand, after_help = librarian::AS_AN_AGENT)]
    Librarian(librarian::Librarian),
    /// Have a model write summaries of topics and people, and comparisons
    Prose(prose::Prose),
    /// Review, withdraw or purge a model's readings and prose, saved answers and corrections
    #[command(subcommand)]
    Derived(derived::Derived),
    /// Rebuild every view from the log, and swap it in
    Replay(views::Replay),
    /// Check that history is intact and that everything missing was purged with authority
    Verify(evidence::Verify),
    /// Print a signed checkpoint, to keep elsewhere
    Checkpoint(evidence::Checkpoint),
    /// Have the authority in annals.toml time-stamp the log now, as a server does on its schedule
    Stamp,
    /// Print the public key that checkpoints are signed with; or list, rotate or retire keys
    Key(key::Key),
    /// Print a proof that a message is in the log, or that the log extends an earlier checkpoint
    Prove(prove::Prove),
    /// Run a witness, which cosigns an archive's checkpoints for as long as its history only grows
    Witness(witness::Witness),
    /// Read or export the audit trail, or bundle it for an auditor
    #[command(subcommand)]
    Audit(audit::Audit),
    /// Back the archive up to a folder or S3, or recover it
    #[command(subcommand)]
    Backup(backup::Backup),
    /// Run the live sources, the schedules and the HTTP API. Other commands work beside it
    Serve(serve::Serve),
    /// Print a link that signs you in to the running server's web console
    Console,
    /// Give an agent the archive as MCP tools, on standard input and output
    Mcp,
    /// Move this archive from files to Kafka
    Migrate(cluster::InKafka),
    /// See to the nodes of an archive in Kafka
    #[command(subcommand)]
    Cluster(cluster::Cluster),
    /// Print a script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command
    #[command(hide = true)]
    ManPages { folder: std::path::PathBuf },
    /// Connect a channel, test it, and see what it misses
    #[command(subcommand)]
    Source(source::Source),
    /// Keep a note as an agent, privately or for all
    Remember(memory::Remember),
    /// Record that an action worked or failed
    #[command(alias = "record_outcome")]
    RecordOutcome(memory::RecordOutcome),
    /// Rank agents' notes on a topic by what has worked, with the evidence
    Recommend(memory::Recommend),
    /// List agents' notes or outcomes, or count them
    Notes(memory::Notes),
    /// Check the watched folders, feeds and pages
    #[command(subcommand)]
    Monitor(monitor::Monitor),
    /// Trust and run your own programs that label messages
    #[command(subcommand)]
    Processor(processor::Processor),
    /// Manage the tokens that programs and agents act by
    #[command(subcommand)]
    Token(token::Token),
    /// List, deactivate or erase the accounts of those who sign in
    #[command(subcommand)]
    Account(account::Account),
    /// Let accounts or groups read more than their own view
    #[command(subcommand)]
    Grant(grant::Grant),
}

impl Command {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let concerns_purges = matches!(
            self,
            Self::Purge(_)
                | Self::Mask(mask::Mask::Destroy { .. })
                | Self::Erase(_)
                | Self::Redact(_)
                | Self::Retention(_)
                | Self::Receipt(receipt::Receipt::List)
        );
        let exit = self.dispatch(app)?;
        if concerns_purges {
            cluster::mention_pending(app);
        }
        Ok(exit)
    }

    fn dispatch(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Init { kafka, master_key_file } => views::init(app, kafka.place(), master_key_file),
            Self::Completions { shell } => manual::completions(app, shell),
            Self::ManPages { folder } => manual::pages(&folder),
            Self::Migrate(command) => command.migrate(app),
            Self::Cluster(command) => command.run(app),
            Self::Import(command) => command.run(app),
            Self::Status => views::status(app),
            Self::Reread(command) => command.run(app),
            Self::List(command) => command.run(app),
            Self::Count(command) => command.run(app),
            Self::Show(command) => command.run(app),
            Self::Search(command) => command.run(app),
            Self::Embed(command) => command.run(app),
            Self::Ask(command) => command.run(app),
            Self::Eval(command) => command.run(app),
            Self::Conversations(command) => command.run(app),
            Self::People(command) => command.run(app),
            Self::Forget(command) => command.run(app, Step::Forget),
            Self::Restore(command) => command.run(app, Step::Restore, Default::default()),
            Self::Purge(command) => command.run(app, Step::Purge),
            Self::Mask(command) => command.run(app),
            Self::Hold(command) => command.run(app),
            Self::Matter(command) => command.run(app),
            Self::Tag(command) => command.run(app),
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
            Self::Wiki(command) => command.run(app),
            Self::Lint(command) => command.run(app),
            Self::Correct(command) => command.run(app),
            Self::Prose(command) => command.run(app),
            Self::Derived(command) => command.run(app),
            Self::Librarian(command) => command.run(app),
            Self::Replay(command) => command.run(app),
            Self::Verify(command) => command.run(app),
            Self::Checkpoint(command) => command.run(app),
            Self::Stamp => evidence::stamp(app),
            Self::Key(command) => command.run(app),
            Self::Prove(command) => command.run(app),
            Self::Witness(command) => command.run(app),
            Self::Audit(command) => command.run(app),
            Self::Backup(command) => command.run(app),
            Self::Serve(command) => command.run(app),
            Self::Console => serve::console(app),
            Self::Mcp => serve::mcp(app),
            Self::Source(command) => command.run(app),
            Self::Remember(command) => command.run(app),
            Self::RecordOutcome(command) => command.run(app),
            Self::Recommend(command) => command.run(app),
            Self::Notes(command) => command.run(app),
            Self::Monitor(command) => command.run(app),
            Self::Processor(command) => command.run(app),
            Self::Token(command) => command.run(app),
            Self::Account(command) => command.run(app),
            Self::Grant(command) => command.run(app),
        }
    }
}

/// Parses a word the way that JSON spells an enumeration.
fn word<T: serde::de::DeserializeOwned>(text: &str) -> std::result::Result<T, String> {
    serde_json::from_value(text.to_lowercase().into()).map_err(|error| error.to_string())
}
