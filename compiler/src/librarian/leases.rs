//! Which threads is someone reading now, and which are put off after a failure?
//!
//! An agent's calls may each be served by another process, so its lease is kept in a file. That holds ids and times
//! alone, and losing it costs at most a reading done twice. A run's lease dies with its process, so a run that was
//! killed goes on where it stopped.

use std::path::PathBuf;

use annals_archive::Result;
use annals_disk::{Disk, RealDisk};
use annals_proto::{MessageId, Micros};
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};

use super::{Submitted, material::Plan};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Lease {
    pub ticket: String,
    pub wiki: String,
    pub plan: Plan,
    pub until: Micros,
    pub state: State,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum State {
    /// With an agent.
    Out,
    /// With an endpoint.
    Running,
    /// Kept so that a call which is sent again gives the same.
    Done(Submitted),
    Failed,
}

pub struct Leases {
    file: PathBuf,
    running: Mutex<Vec<Lease>>,
}

/// All of them, while nobody else can take one.
pub(super) struct Locked<'a> {
    pub all: Vec<Lease>,
    file: &'a PathBuf,
    stored: Vec<u8>,
    running: MutexGuard<'a, Vec<Lease>>,
}

impl Leases {
    pub fn new(file: PathBuf) -> Self {
        Self { file, running: Mutex::default() }
    }

    pub(super) fn lock(&self) -> Result<Locked<'_>> {
        let running = self.running.lock();
        let stored = RealDisk.read(&self.file)?.unwrap_or_else(|| b"[]".into());
        let mut all: Vec<Lease> = serde_json::from_slice(&stored).unwrap_or_default();
        all.extend(running.iter().cloned());
        Ok(Locked { all, file: &self.file, stored, running })
    }

    /// Ends a run's lease.
    pub(super) fn release(&self, ticket: &str) {
        self.running.lock().retain(|lease| lease.ticket != ticket);
    }
}

impl Lease {
    pub fn overlaps(&self, wiki: &str, messages: &[MessageId]) -> bool {
        self.wiki == wiki && self.plan.batch.messages.iter().any(|id| messages.contains(id))
    }
}

impl Locked<'_> {
    /// Drops those that ended before `since`.
    pub fn save(mut self, since: Micros) -> Result<()> {
        self.all.retain(|lease| lease.until >= since);
        let (running, kept): (Vec<_>, Vec<_>) = self.all.into_iter().partition(|lease| lease.state == State::Running);
        let bytes = serde_json::to_vec(&kept).expect("it is plain data");
        if bytes != self.stored {
            RealDisk.replace(self.file, &bytes)?;
        }
        *self.running = running;
        Ok(())
    }
}
