//! How do many callers share one sync? Whoever finds no commit under way commits for everyone who is waiting.
//!
//! Each caller waits for its own result, so the queue is never longer than there are callers.

use std::{
    collections::HashMap,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use annals_disk::StorageError;
use parking_lot::{Condvar, Mutex};

use crate::{Archive, Error, Ingested, Result, writer::Call};

/// A group takes no more calls once it has this many items.
const GROUP_ITEMS_MAX: usize = 8192;

#[derive(Default)]
pub(crate) struct IngestQueue {
    state: Mutex<State>,
    committed: Condvar,
}

#[derive(Default)]
struct State {
    waiting: Vec<(u64, Call)>,
    results: HashMap<u64, Result<Ingested>>,
    next_ticket: u64,
    is_committing: bool,
}

impl IngestQueue {
    pub fn submit(&self, archive: &Archive, call: Call) -> Result<Ingested> {
        let mut state = self.state.lock();
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        state.waiting.push((ticket, call));
        loop {
            if let Some(result) = state.results.remove(&ticket) {
                return result;
            }
            if state.is_committing {
                self.committed.wait(&mut state);
                continue;
            }
            let mut items = 0;
            let fits = state.waiting.iter().take_while(|(_, call)| {
                let has_room = items < GROUP_ITEMS_MAX;
                items += call.items.len();
                has_room
            });
            let count = fits.count();
            let (tickets, calls): (Vec<_>, Vec<_>) = state.waiting.drain(..count).unzip();
            state.is_committing = true;
            drop(state);
            // A panic must not leave `is_committing` set, or every later caller would wait for ever.
            let commit = AssertUnwindSafe(|| archive.lock_to_change().and_then(|mut writer| writer.ingest(calls)));
            let results = catch_unwind(commit)
                .unwrap_or_else(|_| Err(StorageError::Unavailable("storing the batch crashed".into()).into()));
            state = self.state.lock();
            match results {
                Ok(results) => state.results.extend(tickets.into_iter().zip(results)),
                Err(error) => {
                    let error = Arc::new(error);
                    state.results.extend(tickets.into_iter().map(|ticket| (ticket, Err(Error::Shared(error.clone())))));
                }
            }
            state.is_committing = false;
            self.committed.notify_all();
        }
    }
}
