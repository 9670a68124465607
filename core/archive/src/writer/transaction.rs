//! How do events become durable? They are gathered in the clear, then sealed, signed and committed as one.

use annals_log::CommitBuilder;
use annals_proto::{
    Audit, Detail, EventKind, Micros, Note, Payload, Position, attachment, detail::About, message_event::Change,
    payload::Body,
};
use annals_vault::{Fingerprinter, Sealer};

use super::{ARCHIVE_SIGNER, Act, Writer};
use crate::{Result, event::Event, storage::Commit};

pub(super) struct Transaction {
    pub first: Position,
    pub events: Vec<Event>,
    pub fingerprinter: Fingerprinter,
    /// Whole milliseconds, as a header holds it, so that a replay sees the same time.
    pub now: Micros,
}

impl Transaction {
    pub fn next_position(&self) -> Position {
        self.first + self.events.len() as u64
    }

    pub fn push(&mut self, signer: Position, body: Body) -> Position {
        let position = self.next_position();
        self.events.push(Event {
            position,
            signer,
            recorded_at: self.now,
            audit: None,
            payload: Payload { body: Some(body) },
        });
        position
    }

    /// Where `audit` would put its entry.
    pub fn position_of_entry(&self, act: &Act) -> Position {
        self.next_position() + u64::from(has_note(act))
    }

    pub fn audit(&mut self, act: &Act, mut audit: Audit, about: Option<About>) -> Position {
        if has_note(act) {
            audit.note =
                self.push(ARCHIVE_SIGNER, Body::Note(Note { reason: act.reason.clone(), scope: act.scope.clone() }));
        }
        audit.actor = self.fingerprinter.of(*b"a\0", act.actor.as_bytes())[..8].into();
        let position = self.push(ARCHIVE_SIGNER, Body::Detail(Detail { actor: act.actor.clone(), about }));
        self.events.last_mut().expect("just pushed").audit = Some(Box::new(audit));
        position
    }
}

fn has_note(act: &Act) -> bool {
    !act.reason.is_empty() || !act.scope.is_empty()
}

/// Takes the names of an event's staged files out of it, since they mean nothing once it is stored.
fn take_staged(event: &mut Event, staged: &mut Vec<(Position, usize, String)>) {
    let Some(Body::Message(message)) = &mut event.payload.body else { return };
    let Some(Change::Version(version)) = &mut message.change else { return };
    for (index, file) in version.attachments.iter_mut().enumerate() {
        if let Some(attachment::Body::Blob(blob)) = &mut file.body {
            staged.push((event.position, index, std::mem::take(&mut blob.staged)));
        }
    }
}

impl Writer {
    pub(super) fn begin(&self) -> Transaction {
        Transaction {
            first: self.core.events.storage.head().size(),
            events: Vec::new(),
            fingerprinter: self.core.secrets.fingerprinter().clone(),
            now: self.now().div_euclid(1000) * 1000,
        }
    }

    /// `Ok` means that the events are durable and that readers see them.
    pub(super) fn commit(&mut self, transaction: Transaction) -> Result<()> {
        let Transaction { first, mut events, now, .. } = transaction;
        let head = self.core.events.storage.head();
        assert_eq!(head.size(), first, "nothing else commits while a transaction is open");
        let (mut sealer, mut log) = (Sealer::new(head.archive), CommitBuilder::new(head, now / 1000));
        let (mut keys, mut payloads) = (Vec::with_capacity(events.len()), Vec::with_capacity(events.len()));
        let mut attachments = Vec::new();
        for run in events.chunk_by_mut(|one, other| one.signer == other.signer) {
            let signer = self.signer(run[0].signer)?;
            for event in run {
                take_staged(event, &mut attachments);
                let (key, sealed) = sealer.seal(event.position, &event.payload);
                match (event.audit.take(), &event.payload.body) {
                    (Some(audit), _) => event.audit = log.push_audit(signer, *audit, &sealed).audit,
                    (None, Some(Body::Note(_))) => log.push(signer, EventKind::Note, &sealed),
                    (None, _) => log.push(signer, EventKind::Content, &sealed),
                }
                keys.push(key);
                payloads.push(sealed);
            }
        }
        let Some(log) = log.finish() else { return Ok(()) };
        let last_header = log.head.last_header;
        self.core.events.storage.commit(&Commit { log, keys, payloads, attachments })?;
        self.store_is_behind = true;
        let changes = self.core.store.read().project(&self.core.events, events, last_header)?;
        self.store_is_behind = false;
        if let Some(follower) = self.follower.upgrade() {
            follower.offer(changes);
        }
        Ok(())
    }
}
