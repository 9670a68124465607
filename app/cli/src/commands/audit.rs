use std::path::{Path, PathBuf};

use annals_ops::operations::readers::{ListReaders, ListedReader};
use annals_ops::{
    Operation, Result,
    operations::{
        audit::{AuditFilter, ListAudit, PurgeReason, PurgeTerms, ShownEntry},
        bundles::{BundleAudit, ExportAudit, TrailFormat, Written},
        exports::Destination,
    },
};
use annals_proto::{Action, Cause, Position};
use clap::{Args, Subcommand};

use super::word;
use crate::render::{counted, excerpt};
use crate::selector::Selector;
use crate::{
    App,
    console::Exit,
    render::{number, one_line, time},
};

const LISTED_TARGETS_MAX: usize = 5;
const ASKED_LETTERS_MAX: usize = 100;

#[derive(Subcommand)]
pub enum Audit {
    /// List entries, oldest first, or export them under a signed head
    List(List),
    /// List who has read these messages beyond their own view
    Readers(Selector),
    /// Gather what an auditor needs: the log, checkpoints, policies, holds, names and receipts. It holds no message
    Bundle {
        /// A new or empty folder to write to
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
    },
    /// Purge the reason given with an entry, if it says more than it should. The entry stays
    PurgeReason {
        /// The entry's position, as `audit list` gives it
        position: Position,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// Purge the name and terms of a hold, matter, tag, restriction, label, trigger, token, grant, wiki schema or policy that has ended, or the words of a read
    PurgeTerms {
        /// The position of the entry that placed it, as `audit list` gives it
        position: Position,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

#[derive(Args)]
pub struct List {
    /// Such as purge or hold_add. May be repeated, as may --actor and --target
    #[arg(long, value_parser = word::<Action>)]
    action: Vec<Action>,
    /// A name, or the id that the log gives it
    #[arg(long, value_name = "WHO")]
    actor: Vec<String>,
    /// A message, person or conversation that was acted on, such as m4821
    #[arg(long, value_name = "ID")]
    target: Vec<String>,
    /// Recorded at or after this time, or on or after this day in UTC
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Recorded at or before this time, or on or before this day in UTC
    #[arg(long, value_name = "TIME")]
    until: Option<String>,
    /// In this matter's part of the trail
    #[arg(long, value_name = "NAME")]
    matter: Option<String>,
    /// Export to this new or empty folder. `annals verify DIR` checks it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Of the export: jsonl, the default, or csv
    #[arg(long, requires = "out", value_parser = word::<TrailFormat>)]
    format: Option<TrailFormat>,
}

impl List {
    fn run(self, app: &mut App) -> Result<()> {
        let Self { action: actions, actor: actors, target: targets, since, until, matter, out, format } = self;
        let (filter, format) =
            (AuditFilter { actions, actors, targets, since, until, matter }, format.unwrap_or_default());
        if let Some(out) = out {
            return write_out(app, &out, |destination| ExportAudit { destination, filter, format });
        }
        let mut from = Some(0);
        while let Some(next) = from.filter(|_| !app.console.is_closed()) {
            let page = app.session.call(ListAudit { from: next, filter: filter.clone() })?;
            app.console.list(&page, if next == 0 { "No entry matches." } else { "" }, listed)?;
            from = page.last().map(|entry| entry.position + 1);
        }
        Ok(())
    }
}

fn write_out<O: Operation<Output = Written>>(
    app: &mut App,
    out: &Path,
    request: impl FnOnce(Destination) -> O,
) -> Result<()> {
    let destination = Destination::prepare(out, app.session.layout())?;
    let written = app.session.call(request(destination.clone())).inspect_err(|_| destination.abandon())?;
    app.console.print(&written, |Written { entries, size, .. }| {
        let (entries, size) = (number(*entries), number(*size));
        format!("Wrote to {}, signed at {size} events. Audit entries: {entries}.", out.display())
    })
}

impl Audit {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::List(list) => list.run(app)?,
            Self::Readers(selector) => {
                let readers = app.session.call(ListReaders { selection: selector.into() })?;
                app.console.list(&readers, "No such read is on record.", reader)?;
            }
            Self::Bundle { out } => write_out(app, &out, |destination| BundleAudit { destination })?,
            Self::PurgeReason { position, reason } => {
                app.console.confirm(&format!("Purge the reason of entry {position}? This cannot be undone."))?;
                let logged = app.session.call(PurgeReason { entry: position, reason })?;
                app.console.print(&logged, |_| format!("Purged the reason of entry {position}."))?;
            }
            Self::PurgeTerms { position, reason } => {
                let what = format!("the terms and the reason of entry {position}");
                app.console.confirm(&format!("Purge {what}? This cannot be undone."))?;
                let logged = app.session.call(PurgeTerms { entry: position, reason })?;
                app.console.print(&logged, |_| format!("Purged {what}."))?;
            }
        }
        Ok(Exit::Done)
    }
}

fn listed(entry: &ShownEntry) -> String {
    let shown = entry.targets.len().min(LISTED_TARGETS_MAX);
    let targets = entry.targets[..shown].join(", ");
    let parts = [
        entry.name.clone(),
        Some(targets.clone()).filter(|targets| !targets.is_empty()),
        (shown < entry.targets.len()).then(|| format!("and {} more", number((entry.targets.len() - shown) as u64))),
        entry.cause.filter(|cause| *cause != Cause::Manual).map(|cause| format!("by {cause}")),
        entry.subject.map(|subject| format!("(of entry {subject})")),
        entry.scope.as_ref().filter(|scope| **scope != targets).map(|scope| format!("({scope})")),
        (!entry.asked.is_empty()).then(|| format!("asked: {}", excerpt(&entry.asked.join(" | "), ASKED_LETTERS_MAX))),
        entry.reason.as_ref().map(|reason| format!("\"{reason}\"")),
    ];
    let what = one_line(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "));
    format!("{:>7}  {}  {:<18} {}  {what}", entry.position, time(entry.at), entry.action, one_line(&entry.actor))
        .trim_end()
        .into()
}

fn reader(reader: &ListedReader) -> String {
    let (reads, shown) =
        (counted(reader.entries.len() as u64, "read"), counted(reader.messages.len() as u64, "message"));
    let some = Vec::from_iter(reader.messages.iter().take(LISTED_TARGETS_MAX).map(ToString::to_string)).join(", ");
    let more = if reader.messages.len() > LISTED_TARGETS_MAX { ", …" } else { "" };
    format!("{}  {}  {shown} in {reads}: {some}{more}", time(reader.last_at), one_line(&reader.actor))
}
