use annals_node::{
    monitors::Checked,
    operations::monitors::{ListMonitors, RunMonitors, ShownMonitor},
};
use annals_ops::Result;
use clap::Subcommand;

use crate::{
    App,
    console::Exit,
    render::{counted, time},
};

const NONE: &str = "No monitors. Add a [monitors.NAME] table to annals.toml.";

#[derive(Subcommand)]
pub enum Monitor {
    /// List the monitors in annals.toml, with each one's last check and what changed of late
    List,
    /// Check one now, or all. A server does this on schedule
    Run {
        name: Option<String>,
        /// Only those whose interval has passed, for cron
        #[arg(long)]
        due: bool,
    },
}

impl Monitor {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let Self::Run { name, due } = self else {
            return app.console.list(&app.session.call(ListMonitors {})?, NONE, listed).map(|()| Exit::Done);
        };
        let all = app.session.call(RunMonitors { name, due })?;
        app.console.list(&all, if due { "" } else { NONE }, checked)?;
        Ok(match all {
            _ if all.iter().any(|one| one.error.is_some()) => Exit::Failed,
            _ if all.iter().any(|one| one.counts.rejected > 0) => Exit::SomeRejected,
            _ => Exit::Done,
        })
    }
}

fn checked(Checked { name, counts, waiting, error, rejections, notices }: &Checked) -> String {
    let counts = [
        (counts.added, "added"),
        (counts.updated, "changed"),
        (counts.duplicate, "unchanged"),
        (counts.suppressed, "refused as purged"),
        (counts.excluded, "excluded by a rule"),
        (counts.rejected, "rejected"),
        (*waiting, "left for the next check"),
    ];
    let said: Vec<_> =
        counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect();
    let said = error.clone().unwrap_or_else(|| if said.is_empty() { "nothing new".into() } else { said.join(", ") });
    rejections.iter().chain(notices).fold(format!("{name}: {said}"), |all, line| all + "\n  " + line)
}

fn listed(monitor: &ShownMonitor) -> String {
    let ShownMonitor { name, kind, watches, checked_at, problem, drift, .. } = monitor;
    let checked = checked_at.map_or("never checked".into(), |at| format!("checked {}", time(Some(at))));
    let drifted =
        (!drift.is_empty()).then(|| format!("{} changed in the last 14 days", counted(drift.len() as u64, "document")));
    problem
        .iter()
        .chain(&drifted)
        .fold(format!("{name}  {kind}  {watches}  {checked}"), |all, more| all + "\n  " + more)
}
