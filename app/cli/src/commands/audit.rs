use annals_ops::{
    Result,
    operations::audit::{ListAudit, PurgeReason, ShownEntry},
};
use annals_proto::{Cause, Position};
use clap::Subcommand;

use crate::{
    App,
    console::Exit,
    render::{number, one_line, time},
};

const LISTED_TARGETS_MAX: usize = 5;

#[derive(Subcommand)]
pub enum Audit {
    /// List every entry, oldest first
    List,
    /// Purge the reason given with an entry, if it says more than it should. The entry stays
    PurgeReason {
        /// The entry's position, as `audit list` gives it
        position: Position,
        /// Why, for the audit trail
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
}

impl Audit {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        match self {
            Self::List => {
                let mut from = Some(0);
                while let Some(next) = from.filter(|_| !app.console.is_closed()) {
                    let page = app.session.call(ListAudit { from: next })?;
                    app.console.list(&page, "", listed)?;
                    from = page.last().map(|entry| entry.position + 1);
                }
            }
            Self::PurgeReason { position, reason } => {
                app.console.confirm(&format!("Purge the reason of entry {position}? This cannot be undone."))?;
                let logged = app.session.call(PurgeReason { entry: position, reason })?;
                app.console.print(&logged, |_| format!("Purged the reason of entry {position}."))?;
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
        entry.reason.as_ref().map(|reason| format!("\"{reason}\"")),
    ];
    let what = one_line(&parts.into_iter().flatten().collect::<Vec<_>>().join(" "));
    format!("{:>7}  {}  {:<16} {}  {what}", entry.position, time(entry.at), entry.action, one_line(&entry.actor))
        .trim_end()
        .into()
}
