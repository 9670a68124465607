//! The `annals` command: parses arguments, calls operations and prints what they return.

mod commands;
mod console;
mod render;
mod selector;
#[cfg(test)]
mod tests;
mod text_file;
mod traces;

use std::{path::PathBuf, process::ExitCode};

use annals_archive::Layout;
use annals_node::Session;
use annals_ops::Credential;
use clap::Parser;
use commands::Command;
use console::{Console, Exit};

/// An import frees on one thread what another allocated, which the system's allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An organisation's memory: it records what was said, compiles a wiki, and forgets with evidence.
#[derive(Parser)]
#[command(name = "annals", version, max_term_width = 110, after_help = AFTER_HELP)]
struct Arguments {
    /// The archive's folder
    #[arg(
        long,
        global = true,
        env = "ANNALS_DATA",
        default_value = "annals-data",
        value_name = "DIR",
        display_order = 900
    )]
    data: PathBuf,
    /// Print JSON: one object a line for a listing, otherwise one object
    #[arg(long, global = true, display_order = 901)]
    json: bool,
    /// Do not ask before destroying
    #[arg(long, short, global = true, display_order = 902)]
    yes: bool,
    #[command(subcommand)]
    command: Command,
}

const OPEN_FILES_WANTED: u64 = 65_536;

const AFTER_HELP: &str = "\
The audit trail names you by ANNALS_ACTOR, or else your login. With ANNALS_TOKEN set, you act as that token.

Exit codes: 0 done; 1 failed; 2 wrong usage, settings or unreadable input; 3 done, but some records were rejected; \
4 a check found faults; 5 refused by a guard or right.";

/// What every command works with.
struct App {
    session: Session,
    console: Console,
}

fn credential() -> Credential {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let name = || ["ANNALS_ACTOR", "USER", "LOGNAME"].into_iter().find_map(variable).unwrap_or_else(|| "owner".into());
    variable("ANNALS_TOKEN").map_or_else(|| Credential::Owner(name()), Credential::Token)
}

fn main() -> ExitCode {
    annals_extract::pool::start();
    let Arguments { data, json, yes, command } = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return console::usage_error(&error),
    };
    // The text index keeps its files open, and has about 120 for each million messages.
    let _ = rlimit::increase_nofile_limit(OPEN_FILES_WANTED);
    let console = Console::new(json, yes);
    let mut app = App { session: Session::new(Layout::new(data), credential(), console.notifier()), console };
    let exit = command.run(&mut app).unwrap_or_else(|failure| app.console.fail(&failure));
    let exit = app.console.flush().map_or_else(|failure| app.console.fail(&failure), |()| exit);
    // What was acknowledged is durable already, and the next start redoes what this could not save.
    if let Err(failure) = app.session.close()
        && exit == Exit::Done
    {
        app.console.warn(&format!("could not save the views or the checkpoint: {failure}"));
    }
    exit.into()
}
