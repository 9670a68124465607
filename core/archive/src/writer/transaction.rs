//! How do events become durable? They are gathered in the clear, then sealed, signed and committed as one.

use std::collections::{BTreeMap, btree_map::Entry};

use annals_log::{ArchiveId, CommitBuilder};
use annals_proto::{
    Action, Audit, Detail, EventKind, Micros, Note, Payload, Position, attachment, detail::About,
    message_event::Change, payload::Body,
};
use annals_vault::{EventKey, Fingerprinter, Sealer};

use super::{ARCHIVE_SIGNER, Act, Writer};
use crate::{Result, audit::request_fingerprint, event::Event, parallel, registers, storage::Commit};

/// A smaller commit is not worth a thread.
const OVERLAPPED_EVENTS_MIN: usize = 256;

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
            payload: Payload { body: Some(body), result: None },
        });
        position
    }

    /// Where `audit` would put an entry, if it has no terms.
    pub fn position_of_entry(&self, act: &Act) -> Position {
        self.next_position() + u64::from(has_note(act))
    }

    pub fn audit(&mut self, act: &Act, mut audit: Audit, about: Option<About>) -> Position {
        let (actor, unsearchable) = (registers::lasting_name(&act.actor).into(), act.unsearchable);
        let mut detail = Detail {
            actor,
            about,
            unsearchable,
            copies: act.copies,
            matters: act.matters.clone(),
            ..Detail::default()
        };
        detail.request.extend(act.request.iter().flat_map(|request| request_fingerprint(&self.fingerprinter, request)));
        if let Some(terms) = registers::take_terms(audit.action(), &mut detail, &self.fingerprinter) {
            audit.terms = self.push(ARCHIVE_SIGNER, Body::Terms(Box::new(terms)));
        }
        if matches!(audit.action(), Action::HoldAdd | Action::Restrict | Action::Label | Action::Trigger) {
            audit.name.clone_from(&detail.fingerprints);
        }
        if has_note(act) {
            audit.note =
                self.push(ARCHIVE_SIGNER, Body::Note(Note { reason: act.reason.clone(), scope: act.scope.clone() }));
        }
        audit.actor = self.fingerprinter.of(*b"a\0", detail.actor.as_bytes())[..8].into();
        let position = self.push(ARCHIVE_SIGNER, Body::Detail(detail));
        self.events.last_mut().expect("just pushed").audit = Some(Box::new(audit));
        position
    }
}

fn has_note(act: &Act) -> bool {
    !act.reason.is_empty() || !act.scope.is_empty()
}

/// Of one that is no audit entry.
fn kind_of(event: &Event) -> EventKind {
    if matches!(event.payload.body, Some(Body::Note(_) | Body::Terms(_))) {
        EventKind::Note
    } else {
        EventKind::Content
    }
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

/// Each event's key and sealed payload.
fn seal(archive: ArchiveId, events: &[Event]) -> (Vec<EventKey>, Vec<Vec<u8>>) {
    let seal_all = |mut sealer: Sealer, events: &[Event]| {
        events.iter().map(|event| sealer.seal(event.position, &event.payload)).collect::<(Vec<_>, Vec<_>)>()
    };
    let is_large = events.len() >= OVERLAPPED_EVENTS_MIN;
    let (early, late) = events.split_at(if is_large { events.len() / 2 } else { events.len() });
    let (early, late) = parallel::both(
        is_large,
        || seal_all(Sealer::new(archive), early),
        || seal_all(Sealer::continuing(archive), late),
    );
    // Keys are cloned, since only one that is dropped is wiped.
    ([&early.0[..], &late.0].concat(), early.1.into_iter().chain(late.1).collect())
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
        if events.is_empty() {
            return Ok(());
        }
        for event in &mut events {
            if let Some(Body::Detail(detail)) = &mut event.payload.body
                && detail.actor.starts_with(registers::TOKEN_ACTOR_PREFIX)
            {
                self.reader()?.refer_to_token(detail)?;
            }
        }
        let (mut attachments, mut signers) = (Vec::new(), BTreeMap::new());
        events.iter_mut().for_each(|event| take_staged(event, &mut attachments));
        for run in events.chunk_by(|one, other| one.signer == other.signer) {
            if let Entry::Vacant(place) = signers.entry(run[0].signer) {
                place.insert(self.signer(run[0].signer)?.clone());
            }
        }
        let (keys, payloads) = seal(head.archive, &events);
        let mut log = CommitBuilder::new(head, now / 1000);
        // The store keeps an audit entry as the log links it. What follows the last one can be linked meanwhile.
        let linked = events.iter().rposition(|event| event.audit.is_some()).map_or(0, |last| last + 1);
        for (event, sealed) in events[..linked].iter_mut().zip(&payloads) {
            match event.audit.take() {
                Some(audit) => event.audit = log.push_audit(&signers[&event.signer], *audit, sealed).audit,
                None => log.push(&signers[&event.signer], kind_of(event), sealed),
            }
        }
        let unlinked = Vec::from_iter(events[linked..].iter().map(|event| (&signers[&event.signer], kind_of(event))));
        let (stored, store) = (&self.core.events, self.core.store.read().clone());
        let make_durable = move || {
            for ((signer, kind), sealed) in unlinked.into_iter().zip(&payloads[linked..]) {
                log.push(signer, kind, sealed);
            }
            let commit = Commit { log: log.finish().expect("there are events"), keys, payloads, attachments };
            stored.storage.commit(&commit).map(|()| commit.log.head.last_header)
        };
        // Set first, since even a panic may come after the commit is durable.
        self.store_is_behind = true;
        // The store's changes are worked out while the disk syncs, and written only once it has.
        let (committed, prepared) =
            parallel::both(events.len() >= OVERLAPPED_EVENTS_MIN, make_durable, || store.prepare(stored, events));
        let last_header = committed?;
        let changes = store.write(prepared?, last_header)?;
        self.store_is_behind = false;
        self.hand_on(changes);
        Ok(())
    }
}
