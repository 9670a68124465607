//! Checking the folders, feeds and pages that the settings list. No request can add one.

use annals_compiler::lint::{Check, Linted};
use annals_ops::{
    Context, Failure, Operation, Result, Right, operations::processors::ListProcessors, settings::Watched,
};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::monitors::{self, Checked, Drift, State};

/// Two checks of one page could each take the same change for new.
static CHECKING: Mutex<()> = Mutex::new(());

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunMonitors {
    /// All of them if absent.
    pub name: Option<String>,
    /// Only those whose interval has passed, as the schedule does.
    pub due: bool,
}

impl Operation for RunMonitors {
    const NAME: &'static str = "run_monitors";
    const RIGHT: Right = Right::Operate;
    type Output = Vec<Checked>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (_alone, engine) = (CHECKING.lock(), context.engine);
        let mut wanted = monitors::configured(engine)?;
        if let Some(name) = self.name.as_ref().filter(|name| !wanted.contains_key(*name)) {
            return Err(Failure::usage(format!("there is no monitor {name}"), "`annals monitor list` shows them"));
        }
        wanted.retain(|name, monitor| {
            self.name.as_ref().is_none_or(|only| only == name)
                && (!self.due || State::of(engine, name).is_due(monitor, Timestamp::now()))
        });
        wanted.iter().map(|(name, monitor)| monitors::check(engine, name, monitor, !self.due)).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct ListMonitors {}

#[derive(Serialize, Deserialize)]
pub struct ShownMonitor {
    pub name: String,
    /// `inbox`, `feed` or `page`.
    pub kind: String,
    /// The folder, or the address without its query.
    pub watches: String,
    /// Absent if it runs only by hand.
    pub every_seconds: Option<u64>,
    pub bytes_max: u64,
    pub checked_at: Option<Timestamp>,
    /// What went wrong at the last check.
    pub problem: Option<String>,
    /// Its documents that changed in the last 14 days.
    pub drift: Vec<Drift>,
}

impl Operation for ListMonitors {
    const NAME: &'static str = "list_monitors";
    const RIGHT: Right = Right::Operate;
    type Output = Vec<ShownMonitor>;

    fn run(self, context: &Context<'_>) -> Result<Self::Output> {
        let (reader, now) = (context.archive().reader()?, context.archive().now());
        let shown = monitors::configured(context.engine)?.into_iter().map(|(name, monitor)| {
            let (kind, watches) = match &monitor.watched {
                Watched::Inbox(folder) => ("inbox", folder.display().to_string()),
                Watched::Feed(url) => ("feed", annals_monitor::shown(url)),
                Watched::Page(url) => ("page", annals_monitor::shown(url)),
            };
            let State { checked_at, problem, .. } = State::of(context.engine, &name);
            let (drift, every_seconds) = (monitors::drift(&reader, &name, now)?, monitor.every.map(|it| it.as_secs()));
            let (kind, bytes_max) = (kind.into(), monitor.bytes_max);
            Ok(ShownMonitor { name, kind, watches, every_seconds, bytes_max, checked_at, problem, drift })
        });
        shown.collect()
    }
}

/// What lint has to say of monitors and processors, which belong to no one wiki.
pub(super) fn advise(context: &Context<'_>, linted: &mut Linted) -> Result<()> {
    let monitors = context.perform(ListMonitors {})?;
    let drifted = monitors.iter().flat_map(|monitor| monitor.drift.iter().map(move |drift| (&monitor.name, drift)));
    let drifted = drifted.map(|(name, Drift { id, changed_at, versions, lines_added, lines_removed })| {
        let day = changed_at.unwrap_or_default().strftime("%F");
        format!(
            "{id} of the monitor {name} changed on {day} (version {versions}, lines +{lines_added} -{lines_removed})"
        )
    });
    linted.advise(Check::Drift, drifted);
    let failing = monitors.iter().filter_map(|it| Some(format!("the monitor {}: {}", it.name, it.problem.as_ref()?)));
    linted.advise(Check::MonitorFailing, failing);
    let processors = context.perform(ListProcessors {})?.into_iter();
    linted.advise(Check::ProcessorChanged, processors.filter_map(|it| Some(format!("{}: {}", it.name, it.problem?))));
    Ok(())
}
