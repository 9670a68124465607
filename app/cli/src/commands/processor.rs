use std::path::PathBuf;

use annals_ops::{
    Failure, Result,
    operations::processors::{
        ListFindings, ListProcessors, RemoveProcessor, RunProcessors, ShownFinding, ShownProcessor, TrustProcessor,
    },
};
use annals_proto::MessageId;
use clap::Subcommand;

use crate::{
    App,
    console::{Exit, tell},
    render::{counted, one_line},
};

#[derive(Subcommand)]
pub enum Processor {
    /// Let a program read messages, as its file is now. It runs with all the rights of this user
    Trust {
        name: String,
        program: PathBuf,
        /// Refuse any other file than the one with this hash
        #[arg(long, value_name = "HEX")]
        sha256: Option<String>,
        /// Show it only this conversation, in place of every open one. May be repeated
        #[arg(long, value_name = "NAME")]
        conversation: Vec<String>,
        /// For each batch: 60 by default, 600 at most
        #[arg(long, value_name = "N")]
        timeout_seconds: Option<u32>,
    },
    /// Stop running a program, and stop showing its findings
    Remove { name: String },
    /// List the trusted programs, and any that have changed since
    List,
    /// Show one program, or all, the messages that it has not seen. A server does this on schedule
    Run { name: Option<String> },
    /// List the labels and claims that programs have given
    Findings {
        /// Only about this message
        id: Option<MessageId>,
        /// Only this program's
        #[arg(long, value_name = "NAME")]
        processor: Option<String>,
        /// Only this label
        #[arg(long)]
        label: Option<String>,
    },
}

impl Processor {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::Trust { name, program, sha256, conversation, timeout_seconds } => {
                let program = std::path::absolute(program)
                    .map_err(|error| Failure::usage(error.to_string(), "check the path"))?;
                let request = |sha256, dry_run| {
                    let (name, program, conversations) = (name.clone(), program.clone(), conversation.clone());
                    TrustProcessor { name, program, sha256, conversations, timeout_seconds, dry_run }
                };
                let shown = app.session.call(request(sha256, true))?;
                if app.console.will_ask() {
                    tell(&listed(&shown));
                }
                app.console.confirm("It will run on this machine, with access to the data folder. Trust it?")?;
                app.console.print(&app.session.call(request(Some(shown.sha256), false))?, |it| {
                    format!("Trusted {}", listed(it))
                })
            }
            Self::Remove { name } => app
                .console
                .print(&app.session.call(RemoveProcessor { name: name.clone() })?, |_| format!("Removed {name}.")),
            Self::List => app.console.list(&app.session.call(ListProcessors {})?, "No processors.", listed),
            Self::Run { name } => return run(app, name),
            Self::Findings { id, processor, label } => {
                findings(app, ListFindings { processor, label, id, after: None })
            }
        }?;
        Ok(Exit::Done)
    }
}

/// One request takes only so many batches, so it is repeated while that gets anywhere.
fn run(app: &mut App, name: Option<String>) -> Result<Exit> {
    let mut all = app.session.call(RunProcessors { name })?;
    for total in &mut all {
        let mut has_advanced = total.messages > 0;
        while has_advanced && total.left > 0 && total.error.is_none() {
            let more = app.session.call(RunProcessors { name: Some(total.name.clone()) })?.pop().unwrap_or_default();
            (total.messages, total.findings) = (total.messages + more.messages, total.findings + more.findings);
            (total.left, total.error, has_advanced) = (more.left, more.error, more.messages > 0);
        }
    }
    app.console.list(&all, "No processors.", |it| {
        let stopped = it.error.as_ref().map(|error| format!(" It stopped with {} to go: {error}.", it.left));
        let (findings, messages) = (counted(it.findings, "finding"), counted(it.messages, "message"));
        format!("{}: {findings} in {messages}.{}", it.name, stopped.unwrap_or_default())
    })?;
    Ok(if all.iter().any(|it| it.error.is_some()) { Exit::Failed } else { Exit::Done })
}

fn findings(app: &mut App, mut request: ListFindings) -> Result<()> {
    loop {
        let page = app.session.call(request.clone())?;
        app.console.list(&page, if request.after.is_none() { "No findings." } else { "" }, finding)?;
        request.after = page.last().map(|finding| finding.id);
        if request.after.is_none() || app.console.is_closed() {
            return Ok(());
        }
    }
}

fn finding(ShownFinding { id, processor, label, claim, quote }: &ShownFinding) -> String {
    let claimed = claim.iter().zip(quote).map(|(claim, quote)| format!("{claim} (“{quote}”)"));
    format!(
        "{:<8} {processor}  {}",
        id.to_string(),
        one_line(&label.iter().cloned().chain(claimed).collect::<String>())
    )
}

fn listed(ShownProcessor { name, program, sha256, conversations, problem, .. }: &ShownProcessor) -> String {
    let ids: Vec<_> = conversations.iter().map(ToString::to_string).collect();
    let reads = if ids.is_empty() { "every open conversation".into() } else { ids.join(", ") };
    problem.iter().fold(format!("{name}  {program}\n  SHA-256 {sha256}\n  reads {reads}"), |all, it| all + "\n  " + it)
}
