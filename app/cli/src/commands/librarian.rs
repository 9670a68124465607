use std::path::PathBuf;

use annals_compiler::librarian::Loaded;
use annals_ops::{
    Result,
    operations::librarian::{LibrarianRun, LoadReadings, RECORDED_BYTES_MAX, RunLibrarian},
};
use clap::Subcommand;

use super::prose::spent;
use crate::{
    App,
    console::{Exit, tell},
    render::{counted, number},
    text_file,
};

pub const AS_AN_AGENT: &str = "`run` calls the model that annals.toml names. With no key, your own agent can be the \
    Librarian: make it a token with `annals token create NAME --role librarian`, connect it by `annals mcp`, and have it \
    call `next_reading` and `submit_reading`.";

#[derive(Subcommand)]
pub enum Librarian {
    /// Read the threads that have gone quiet, newest first, within the budget. A later run goes on from there
    Run {
        /// Another wiki than the main one
        #[arg(long, value_name = "NAME")]
        wiki: Option<String>,
        /// The most tokens to use, in place of run_tokens_max
        #[arg(long, value_name = "TOKENS")]
        budget: Option<u64>,
        /// Also try the threads on which the model has failed within the last day
        #[arg(long)]
        again: bool,
        /// Show what would be sent and what it might cost, and stop
        #[arg(long)]
        dry_run: bool,
    },
    /// Store replies that a model has given elsewhere. They pass the same checks
    Load {
        /// JSON Lines, with a reply on each
        file: PathBuf,
        /// Another wiki than the main one
        #[arg(long, value_name = "NAME")]
        wiki: Option<String>,
    },
}

fn preview(run: &LibrarianRun) -> String {
    let (report, model) = (&run.report, &run.model);
    let (threads, messages) = (counted(report.readings, "thread"), counted(report.messages, "message"));
    let (most, budget) = (spent(report.usage, run.cost), number(run.tokens_max));
    let rest = if report.stopped.is_some() { " A run reads on while the budget lasts." } else { "" };
    format!(
        "To read: {threads} with {messages}, by the model {model}. Unread in all: {}.\n\
         At most about {most}, before retries. The budget is {budget} tokens.{rest}",
        counted(report.unread, "message")
    )
}

fn result(run: &LibrarianRun) -> String {
    let report = &run.report;
    let mut text =
        String::from_iter(report.problems.iter().map(|problem| format!("No reading of the thread of {problem}\n")));
    let (threads, findings) = (counted(report.readings, "thread"), counted(report.findings, "finding"));
    text += &format!(
        "Read {threads}, with {findings}. Failed: {}. Still unread: {}.\n",
        report.failed,
        counted(report.unread, "message")
    );
    text += &format!("Replies that passed every check: {} of {}.", report.replies_passed, report.replies);
    text.extend((report.dropped > 0).then(|| format!(" Left out of the others: {}.", counted(report.dropped, "part"))));
    if report.pending > 0 {
        text += &format!("\nWaiting for approval: {}. `annals derived list --pending` shows them.", report.pending);
    }
    text.extend(report.stopped.iter().map(|why| format!("\nThe rest is left for another run: {why}.")));
    text + &format!("\nUsed {}, in {}.", spent(report.usage, run.cost), counted(report.usage.calls, "call"))
}

fn loaded(loaded: &Loaded) -> String {
    let mut text = String::from_iter(loaded.refused.iter().map(|refused| format!("Refused {refused}\n")));
    text += &format!(
        "Stored {} by a model, with {}.",
        counted(loaded.readings, "reading"),
        counted(loaded.findings, "finding")
    );
    text.extend((loaded.unmatched > 0).then(|| format!(" For no unread thread: {}.", number(loaded.unmatched))));
    text
}

fn run(request: RunLibrarian, dry_run: bool, app: &mut App) -> Result<Exit> {
    let planned = app.session.call(RunLibrarian { preview: true, ..request.clone() })?;
    if dry_run {
        return app.console.print(&planned, preview).map(|()| Exit::Done);
    }
    tell(&preview(&planned));
    if app.console.will_ask() && planned.report.readings > 0 {
        app.console.confirm("Go ahead?")?;
    }
    let bar = app.console.progress_bar("Reading");
    let run = app.session.call_with_progress(request, &|done, total| bar.set(done, total))?;
    drop(bar);
    app.console.print(&run, result)?;
    Ok(if run.report.failed > 0 { Exit::SomeRejected } else { Exit::Done })
}

impl Librarian {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Run { wiki, budget, again, dry_run } => {
                run(RunLibrarian { wiki, tokens_max: budget, again, preview: false }, dry_run, app)
            }
            Self::Load { file, wiki } => {
                let lines = text_file::unicode(&file, RECORDED_BYTES_MAX, "name a file of recorded readings")?;
                let stored = app.session.call(LoadReadings { lines, wiki })?;
                app.console.print(&stored, loaded)?;
                Ok(if stored.refused.is_empty() { Exit::Done } else { Exit::SomeRejected })
            }
        }
    }
}
