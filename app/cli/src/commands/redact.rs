use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use annals_ops::{
    Code, Failure, Result,
    operations::{
        approvals::Approve,
        redaction::{self, PreviewRedaction},
    },
};
use annals_proto::Position;
use annals_retention::{
    approval::Deed,
    redaction::{PASSAGE_BYTES_MAX, RedactionPlan},
};
use clap::Args;
use serde::Serialize;

use super::approval::approve;
use crate::{
    App,
    console::{Exit, tell},
    render::counted,
    selector::Selector,
    traces::{ids, listed, receipts, withheld},
};

#[derive(Args)]
pub struct Redact {
    /// What to take out. Case, line breaks and quote marks do not matter
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, required_unless_present = "passage_file")]
    passage: Option<String>,
    /// Read it from a file, or from standard input for -, which keeps it out of the shell's history
    #[arg(long, value_name = "FILE", conflicts_with = "passage")]
    passage_file: Option<PathBuf>,
    /// Also outside the selection. With no selector, it is taken out everywhere anyway
    #[arg(long)]
    with_copies: bool,
    /// Why, for the audit trail
    #[arg(long, value_name = "TEXT", required_unless_present = "dry_run")]
    reason: Option<String>,
    /// As the second approver, acting by your own token: agree to it, and leave it for someone else to do
    #[arg(long, conflicts_with = "dry_run")]
    approve: bool,
    /// Show what would be done, and stop
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selector: Selector,
}

#[derive(Serialize)]
struct Report {
    dry_run: bool,
    changed: u64,
    /// Of those, the ones whose original a guard keeps.
    withheld: u64,
    /// Messages outside the selection that still hold it.
    copies: u64,
    unsearchable: u64,
    details: RedactionPlan,
    receipts: Vec<Position>,
}

fn read_passage(path: &Path) -> Result<String> {
    let mut text = String::new();
    let opened = if path == Path::new("-") {
        Ok(Box::new(io::stdin()) as Box<dyn Read>)
    } else {
        File::open(path).map(|file| Box::new(file) as _)
    };
    opened.and_then(|file| file.take(2 * PASSAGE_BYTES_MAX as u64).read_to_string(&mut text)).map_err(|error| {
        Failure::new(
            Code::UnreadableInput,
            format!("cannot read {}: {error}", path.display()),
            "give a file of UTF-8 text",
        )
    })?;
    Ok(text)
}

impl Redact {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Self { passage, passage_file, with_copies, reason, approve: is_approval, dry_run, selector } = self;
        let passage = passage_file.as_deref().map_or(Ok(passage.unwrap_or_default()), read_passage)?;
        let mut plan = app.session.call(PreviewRedaction {
            passage: passage.clone(),
            selection: selector.announced()?,
            with_copies,
        })?;
        if is_approval {
            let shown = describe("This would redact the passage from", &plan);
            return approve(app, &shown, Approve::of_messages(Deed::Redact, plan.messages, reason));
        }
        let mut purges = Vec::new();
        if !dry_run && (!plan.messages.is_empty() || (plan.takes_aside && plan.aside.takes_anything())) {
            if app.console.will_ask() {
                tell(&describe("This would redact the passage from", &plan));
            }
            app.console.confirm("Redact it? This cannot be undone.")?;
            let done = app.session.call(redaction::Redact {
                passage,
                ids: plan.messages,
                takes_aside: plan.takes_aside,
                reason: reason.unwrap_or_default(),
                unsearchable: Some(plan.unsearchable),
            })?;
            (plan.messages, plan.withheld, purges) = (done.messages, done.withheld, done.receipts);
            if plan.takes_aside {
                plan.aside = done.aside;
            }
        }
        let report = Report {
            dry_run,
            changed: if dry_run { 0 } else { plan.messages.len() as u64 },
            withheld: plan.withheld.iter().map(|withheld| withheld.parts.len() as u64).sum(),
            copies: plan.copies.len() as u64,
            unsearchable: plan.unsearchable,
            details: plan,
            receipts: purges,
        };
        let lead = if dry_run { "This would redact the passage from" } else { "Redacted the passage from" };
        app.console.print(&report, |report| describe(lead, &report.details) + &receipts(&report.receipts))?;
        Ok(Exit::Done)
    }
}

fn describe(lead: &str, plan: &RedactionPlan) -> String {
    let head = match plan.messages.len() {
        0 => "No selected message holds the passage.".into(),
        count => format!("{lead} {}: {}", counted(count as u64, "message"), ids(&plan.messages)),
    };
    head + &withheld(&plan.withheld)
        + &crate::traces::unsearchable(plan.unsearchable)
        + &listed("Without --with-copies it stays in", "other message", &plan.copies)
        + &crate::traces::aside(
            &plan.aside,
            if plan.takes_aside { "It also takes" } else { "Without --with-copies it leaves" },
        )
}
