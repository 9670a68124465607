//! When is a monitor due, and how does what it finds reach the archive?
//!
//! state/monitors/NAME holds the last check's time and fate, and marks of the files that were read. Losing it only
//! causes a check that adds nothing.

mod drift;
mod inbox;

use std::{collections::BTreeMap, path::PathBuf};

use annals_disk::{Disk, RealDisk};
use annals_monitor::{MonitorError, Origin, Url};
use annals_ops::{
    Engine, Result, Settings,
    intake::take_in,
    settings::{Monitor, Watched},
    timestamp,
};
use annals_proto::{Channel, Counts, Item, Record, item::Subject};
pub use drift::{Drift, drift};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub checked_at: Option<Timestamp>,
    /// It names no file.
    pub problem: Option<String>,
    /// By each file's mark, whether it was read whole.
    files: BTreeMap<String, bool>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Checked {
    pub name: String,
    pub counts: Counts,
    /// Files that may still be being written, or that are left for the next check.
    pub waiting: u64,
    /// Why it could not be read at all.
    pub error: Option<String>,
    /// The first hundred files and records that were refused, and why.
    pub rejections: Vec<String>,
    /// Such as which time zone was assumed.
    pub notices: Vec<String>,
}

/// Those in the settings file as it is now, so that a running server needs no restart.
pub(crate) fn configured(engine: &Engine) -> Result<BTreeMap<String, Monitor>> {
    Ok(Settings::load(&engine.archive.options().layout)?.monitors)
}

impl State {
    fn folder(engine: &Engine) -> PathBuf {
        engine.archive.options().layout.state().join("monitors")
    }

    pub fn of(engine: &Engine, name: &str) -> Self {
        let saved = RealDisk.read(&Self::folder(engine).join(name)).ok().flatten();
        saved.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default()
    }

    /// Also if the clock has gone back since the last check.
    pub fn is_due(&self, monitor: &Monitor, now: Timestamp) -> bool {
        let has_waited = |every| self.checked_at.is_none_or(|last| now.duration_since(last).unsigned_abs() >= every);
        monitor.every.is_some_and(has_waited)
    }

    fn save(&self, engine: &Engine, name: &str) -> Result<()> {
        RealDisk.create_folder(&Self::folder(engine))?;
        Ok(RealDisk.replace(&Self::folder(engine).join(name), serde_json::json!(self).to_string().as_bytes())?)
    }
}

/// With `retry`, files that were refused before are read again.
pub(crate) fn check(engine: &Engine, name: &str, monitor: &Monitor, retry: bool) -> Result<Checked> {
    let (mut state, mut checked) = (State::of(engine, name), Checked { name: name.into(), ..Checked::default() });
    state.checked_at = timestamp(engine.archive.now());
    match &monitor.watched {
        Watched::Inbox(folder) => {
            state.files.retain(|_, was_read| *was_read || !retry);
            inbox::check(engine, monitor, folder, &mut state.files, &mut checked)?;
        }
        Watched::Feed(url) | Watched::Page(url) => match fetch(engine, name, monitor, url) {
            Ok(records) => checked.counts = store(engine, name, records)?,
            Err(error) => checked.error = Some(error.to_string()),
        },
    }
    let refused = state.files.values().filter(|was_read| !**was_read).count();
    let refusals = format!("{refused} of its files could not be read whole; `annals monitor run {name}` says why");
    state.problem = checked.error.clone().or((refused > 0).then_some(refusals));
    state.save(engine, name)?;
    Ok(checked)
}

fn fetch(engine: &Engine, name: &str, monitor: &Monitor, url: &Url) -> std::result::Result<Vec<Record>, MonitorError> {
    let fetched = annals_monitor::fetch(url, monitor.limits())?;
    let (visibility, now) = (monitor.visibility.unwrap_or_default(), engine.archive.now());
    let origin = Origin { monitor: name, url, visibility, now };
    match monitor.watched {
        Watched::Feed(_) => annals_monitor::feed(&origin, fetched),
        _ => Ok(vec![annals_monitor::page(&origin, fetched)?]),
    }
}

/// A server's own dates cannot be trusted to move when its words do. So each document is offered under the date of the
/// version in force, and if that would be no repeat, it is a new version as of now. A return to old words is one too.
fn store(engine: &Engine, name: &str, mut records: Vec<Record>) -> Result<Counts> {
    let item =
        |record| Item { channel: Channel::Document.into(), subject: Some(Subject::Record(record)), posted: false };
    engine.archive.write(|writer| {
        for record in &mut records {
            let Some(id) = engine.archive.message_with_key(Channel::Document, &record.key)? else { continue };
            let known = writer.reader()?.row(id)?.unwrap_or_default();
            let in_force = known.facts().edited_at;
            (record.sent_at, record.versions[0].edited_at) = (known.sent_at(), in_force);
            if writer.rehearse_ingest(name, vec![item(record.clone())])?.counts.duplicate == 0 {
                record.versions[0].edited_at = Some(writer.now()).max(in_force.map(|last| last + 1));
            }
        }
        Ok(())
    })?;
    if records.is_empty() {
        Ok(Counts::default())
    } else {
        Ok(take_in(engine, name, records.into_iter().map(item).collect())?.counts)
    }
}
