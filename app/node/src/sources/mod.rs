//! How do live sources reach the archive, and how are they kept running?

mod sink;
mod state;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use annals_live::{CancellationToken, Health, Host, Source};
use annals_ops::{Engine, Settings};
use annals_proto::Channel;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
pub(crate) use sink::ArchiveSink;
use state::StateFiles;
use tokio::runtime::Handle;

use crate::Node;

const RETRY_PAUSE_MIN: Duration = Duration::from_millis(500);
const RETRY_PAUSE_MAX: Duration = Duration::from_secs(30);

/// The sources that this process runs.
#[derive(Default)]
pub struct Sources {
    started: Mutex<BTreeMap<String, Started>>,
}

enum Started {
    Running(Source, Handle),
    /// It cannot be connected, and is being tried again.
    Stuck(annals_live::LastError),
}

#[derive(Serialize, Deserialize)]
pub struct SourceStatus {
    pub name: String,
    pub channel: Channel,
    pub state: SourceState,
    pub last_event_at: Option<Timestamp>,
    /// From the sending of the newest new message to its commit.
    pub lag_seconds: Option<f64>,
    pub last_error: Option<annals_live::LastError>,
    pub counts: annals_live::Tally,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceState {
    Running,
    Failing,
    /// No server runs it.
    Stopped,
}

impl Sources {
    /// With the runtime that its connections belong to.
    pub(crate) fn running(&self, name: &str) -> Option<(Source, Handle)> {
        match self.started.lock().get(name) {
            Some(Started::Running(source, runtime)) => Some((source.clone(), runtime.clone())),
            _ => None,
        }
    }
}

/// Runs one of the sources in the settings until `stop`. One that cannot be connected, for want of a secret say,
/// shows why and is tried again. `on_connected` is called once, with the source to take webhooks from.
pub async fn run(engine: Arc<Engine>, name: String, stop: CancellationToken, on_connected: impl FnOnce(&Source)) {
    let Some(settings) = engine.settings.sources.get(&name) else { return };
    let host = host(&engine, &name, ArchiveSink::new(&name, Arc::downgrade(&engine)), stop.clone());
    let mut pause = RETRY_PAUSE_MIN;
    let source = loop {
        let message = match Source::connect(&name, settings, host.clone()).await {
            Ok(source) => break source,
            Err(error) => error.to_string(),
        };
        if pause == RETRY_PAUSE_MIN {
            (engine.archive.options().on_notice)(&format!("the source {name} cannot start: {message}"));
        }
        let stuck = Started::Stuck(annals_live::LastError { at: Timestamp::now(), message });
        Node::of(&engine).sources.started.lock().insert(name.clone(), stuck);
        if stop.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
            return;
        }
        pause = (pause * 2).min(RETRY_PAUSE_MAX);
    };
    {
        // As one step: a bot must find the source of its first webhook, and one that shows as running takes them.
        let mut started = Node::of(&engine).sources.started.lock();
        started.insert(name.clone(), Started::Running(source.clone(), Handle::current()));
        on_connected(&source);
    }
    source.run().await;
    Node::of(&engine).sources.started.lock().remove(&name);
}

pub(crate) fn host(engine: &Engine, name: &str, sink: ArchiveSink, stop: CancellationToken) -> Host {
    let layout = &engine.archive.options().layout;
    Host { sink: Arc::new(sink), state: Arc::new(StateFiles::of(layout, name)), folder: layout.root().into(), stop }
}

/// Of those in the settings file as it is now, and those that are running.
pub fn statuses(engine: &Engine) -> Vec<SourceStatus> {
    let layout = &engine.archive.options().layout;
    let mut configured = Settings::load(layout).map(|settings| settings.sources).unwrap_or_default();
    configured.extend(engine.settings.sources.clone());
    let statuses = configured.into_iter().map(|(name, settings)| {
        let saved = || StateFiles::of(layout, &name).saved_health();
        let (state, health) = match Node::of(engine).sources.started.lock().get(&name) {
            Some(Started::Running(source, _)) => match source.health() {
                health if health.failing_since.is_some() => (SourceState::Failing, health),
                health => (SourceState::Running, health),
            },
            Some(Started::Stuck(why)) => (SourceState::Failing, Health { last_error: Some(why.clone()), ..saved() }),
            None => (SourceState::Stopped, saved()),
        };
        let Health { last_event_at, lag_seconds, last_error, counts, .. } = health;
        SourceStatus { name, channel: settings.channel(), state, last_event_at, lag_seconds, last_error, counts }
    });
    statuses.collect()
}
