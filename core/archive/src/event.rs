//! What does the event at a position say? Opens what storage keeps sealed. Nothing here checks rights.

use std::ops::Range;
use std::{collections::VecDeque, sync::Arc};

use annals_disk::Fault;
use annals_log::{ArchiveId, Entry, Hash, Positions};
use annals_proto::{Action, Audit, ConversationProfile, Micros, Payload, PersonProfile, Position, payload::Body};
use annals_vault::{Fingerprinter, unseal};

use crate::{Result, Storage, storage::Sealed};

const READ_BYTES_MAX: usize = 4 << 20;
const RUN_EVENTS_MAX: usize = 8192;
/// Reading through a gap this short costs less than another read.
const GAP_MAX: u64 = 4;

pub(crate) struct Event {
    pub position: Position,
    pub signer: Position,
    pub recorded_at: Micros,
    pub audit: Option<Box<Audit>>,
    /// Without a body once purged.
    pub payload: Payload,
}

#[derive(Clone)]
pub(crate) struct Events {
    pub storage: Arc<dyn Storage>,
    pub archive: ArchiveId,
    pub fingerprinter: Fingerprinter,
    pub directory: Arc<crate::directory::Cache>,
}

impl Events {
    /// `None` if its key is gone.
    pub fn open(&self, position: Position) -> Result<Option<Body>> {
        Ok(self.payload(position)?.body)
    }

    /// Empty if its key is gone.
    pub fn payload(&self, position: Position) -> Result<Payload> {
        let sealed = self.storage.sealed(position..position + 1, READ_BYTES_MAX)?.pop();
        sealed.map_or(Ok(Payload::default()), |sealed| self.unseal(position, sealed))
    }

    /// `positions` rise strictly.
    pub fn open_many(&self, positions: &[Position]) -> Result<Vec<Option<Body>>> {
        let mut bodies = Vec::with_capacity(positions.len());
        for run in positions.chunk_by(|before, after| after - before <= GAP_MAX) {
            let (mut wanted, end) = (run.iter().copied().peekable(), run[run.len() - 1] + 1);
            while let Some(&from) = wanted.peek() {
                for (position, sealed) in (from..).zip(self.storage.sealed(from..end, READ_BYTES_MAX)?) {
                    if wanted.next_if_eq(&position).is_some() {
                        bodies.push(self.unseal(position, sealed)?.body);
                    }
                }
            }
        }
        Ok(bodies)
    }

    /// Those at `positions` that still open.
    pub fn person_profiles(&self, positions: &[Position]) -> Result<Vec<PersonProfile>> {
        let profiles = self.open_many(positions)?.into_iter().filter_map(|body| match body {
            Some(Body::Person(profile)) => Some(profile),
            _ => None,
        });
        Ok(profiles.collect())
    }

    /// Those at `positions` that still open.
    pub fn conversation_profiles(&self, positions: &[Position]) -> Result<Vec<ConversationProfile>> {
        let profiles = self.open_many(positions)?.into_iter().filter_map(|body| match body {
            Some(Body::Conversation(profile)) => Some(profile),
            _ => None,
        });
        Ok(profiles.collect())
    }

    fn unseal(&self, position: Position, sealed: Sealed) -> Result<Payload> {
        let Some(key) = sealed.key else { return Ok(Payload::default()) };
        let payload = unseal(&self.archive, position, &key, sealed.bytes).ok().filter(|payload| payload.body.is_some());
        Ok(payload.ok_or_else(|| Fault::at(position, "its payload is missing or damaged"))?)
    }
}

/// Reads the log in order, a bounded run at a time.
pub(crate) struct Replay {
    events: Events,
    next: Position,
    end: Position,
    last_header: Hash,
    entries: VecDeque<Entry>,
    /// What purges name, as far as the log has been searched for them.
    authorised: (Positions, Position),
}

impl Replay {
    pub fn new(events: Events, Range { start: next, end }: Range<Position>, last_header: Hash) -> Self {
        Self { events, next, end, last_header, entries: VecDeque::new(), authorised: (Positions::new(), next) }
    }

    /// The next events and the hash of the last one's header; `None` at the end.
    pub fn next_run(&mut self) -> Result<Option<(Vec<Event>, Hash)>> {
        if self.entries.is_empty() && self.next < self.end {
            self.entries = self.events.storage.entries(self.next)?.into();
        }
        if self.entries.is_empty() || self.next >= self.end {
            return Ok(None);
        }
        let end = self.end.min(self.next + self.entries.len().min(RUN_EVENTS_MAX) as u64);
        let mut run = Vec::new();
        for sealed in self.events.storage.sealed(self.next..end, READ_BYTES_MAX)? {
            let Entry { header, hash, audit } = self.entries.pop_front().expect("one for each payload");
            if header.previous != self.last_header {
                return Err(Fault::at(self.next, "the event does not follow the one before").into());
            }
            if sealed.key.is_none() && !self.is_authorised(self.next)? {
                return Err(Fault::at(self.next, "its key is gone, and no purge names it").into());
            }
            let (payload, recorded_at) =
                (self.events.unseal(self.next, sealed)?, header.recorded_at.saturating_mul(1000));
            run.push(Event { position: self.next, signer: header.signer, recorded_at, audit, payload });
            (self.next, self.last_header) = (self.next + 1, hash);
        }
        Ok(Some((run, self.last_header)))
    }

    fn is_authorised(&mut self, position: Position) -> Result<bool> {
        let (purged, searched) = &mut self.authorised;
        *searched = position.max(*searched);
        while !purged.contains(position) {
            let entries = self.events.storage.entries(*searched)?;
            if entries.is_empty() {
                return Ok(false);
            }
            *searched += entries.len() as u64;
            let purges =
                entries.into_iter().filter_map(|entry| entry.audit).filter(|audit| audit.action() == Action::Purge);
            purged.extend(purges.flat_map(|audit| audit.positions));
        }
        Ok(true)
    }
}
