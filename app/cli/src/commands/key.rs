use std::path::PathBuf;

use annals_ops::{
    Failure, Result,
    operations::{
        evidence::GetKey,
        keys::{ListKeys, RetireKey, RotateKey, RotateMasterKey, ShownKey},
    },
};
use clap::{Args, Subcommand};

use crate::{
    App,
    console::Exit,
    render::{one_line, time},
};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Key {
    #[command(subcommand)]
    other: Option<Other>,
    /// The earlier keys too, oldest first, for checking older receipts and exports
    #[arg(long)]
    all: bool,
}

#[derive(Subcommand)]
enum Other {
    /// List the archive's keys, past and present, and those that sources hold
    List,
    /// Replace the archive's signing key, or a source's, and destroy the old one. What it signed still verifies
    Rotate {
        /// A live source, or api
        #[arg(long, value_name = "NAME")]
        source: Option<String>,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Destroy the key of a source that was removed, or of an import that was interrupted
    Retire {
        /// The source's name, or the import's id
        source: String,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Replace the master key, and wrap every other key anew
    RotateMaster {
        /// For a key that is kept outside the archive: a file that holds the new one, or is made with one
        #[arg(long, value_name = "FILE")]
        new_key_file: Option<PathBuf>,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

const ROTATED: &str = "The master key is replaced. Copy the new one to wherever you keep it, and refresh the backups.";
const HANDED_OVER: &str = "\
The old key is still in use. Make [keys] in annals.toml give the new one, and keep the old until then.
The next start finishes the rotation, and `annals verify` says if it has not.";

impl Key {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self.other {
            None => {
                let public = app.session.call(GetKey {})?;
                app.console.print(&public, |public| if self.all { public.keys.join("\n") } else { public.key.clone() })
            }
            Some(Other::List) => app.console.list(&app.session.call(ListKeys {})?, "", listed),
            Some(Other::Rotate { source, reason }) => {
                if source.is_none() {
                    app.console
                        .confirm("Replace the archive's key? Witnesses cosign nothing until they have the new one.")?;
                }
                app.console.print(&app.session.call(RotateKey { source, reason })?, |shown| shown.key.clone())
            }
            Some(Other::Retire { source, reason }) => {
                app.console.confirm(&format!("Retire the key of {source}? Nothing more can be signed with it."))?;
                let logged = app.session.call(RetireKey { source: source.clone(), reason })?;
                app.console.print(&logged, |_| format!("Retired the key of {source}."))
            }
            Some(Other::RotateMaster { new_key_file, reason }) => {
                // The process that holds the archive may have another working folder.
                let new_key_file = new_key_file.map(std::path::absolute).transpose();
                let new_key_file = new_key_file.map_err(|error| Failure::usage(error.to_string(), "name a file"))?;
                app.console
                    .confirm("Replace the master key? Copies of the old one will no longer open the archive.")?;
                let rotation = app.session.call(RotateMasterKey { new_key_file, reason })?;
                app.console.print(&rotation, |rotation| if rotation.finished { ROTATED } else { HANDED_OVER }.into())
            }
        }?;
        Ok(Exit::Done)
    }
}

fn listed(shown: &ShownKey) -> String {
    let holder = shown.source.as_ref().zip(shown.id).map(|(source, id)| format!("{} ({id})", one_line(source)));
    let (holder, state) =
        (holder.unwrap_or_else(|| "the archive".into()), if shown.in_force { "in force" } else { "replaced" });
    format!("{:>7}  {}  {state}  {holder}  {}", shown.position, time(shown.since), shown.key)
}
