//! What do erasure requests, redactions and restrictions make of an arriving record?
//!
//! Whatever they ask to go is refused or cut before it is sealed, unless a guard keeps it. Then it is stored hidden or
//! replaced, in the same commit, and purged when the guard ends. An archive with none of them runs none of this.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{
    Action, Audit, Cause, Channel, Erased, EventRef, MaskedCopy, MessageEvent, MessageId, Micros, Person, Record,
    Redaction, ResemblingRow, Version, attachment, message_event::Change, payload::Body,
};

use super::ingest::Found;
use super::redaction::cut_labels;
use super::returns::{Chats, Quoting, is_gone};
use super::{
    Act,
    arrivals::Newcomers,
    existing::Existing,
    ingest::Ingest,
    redaction::{Replacement, cut_again, wording},
    restrictions::restriction_matchers,
};
use crate::passage::without_pieces;
use crate::{Guards, Message, Result, event::Event, passage::drop_original};

#[derive(Default)]
pub(super) struct Screening {
    /// Read when first needed.
    pub guards: Option<Guards>,
    pub newcomers: Newcomers,
    /// For the record at hand: why it must be hidden, what it resembles, and which ids its names stand for.
    hidden_for: Option<Cause>,
    resembled: Option<u64>,
    pub adopted: Vec<(String, u64)>,
    hidden: BTreeMap<Cause, BTreeSet<u64>>,
    pub chats: Chats,
    pub resembling: Vec<ResemblingRow>,
    quoting: BTreeMap<u64, Vec<Quoting>>,
    /// Messages that this call added to, while a restriction is in force.
    arrived: BTreeSet<u64>,
    /// Versions of redacted messages that a guard made us store uncut, and what to cut from them.
    uncut: Vec<(u64, Redaction)>,
}

/// Whether it may link someone to a restricted person, which the guards see only once it is committed.
pub(super) fn states_an_address(event: &Event) -> bool {
    matches!(&event.payload.body, Some(Body::Person(profile)) if !profile.address.is_empty())
}

/// Not those of a mail, which go with its original.
fn own_files(version: &Version) -> usize {
    let bodies = version.attachments.iter().filter_map(|file| file.body.as_ref());
    bodies.filter(|body| !matches!(body, attachment::Body::MailPart(_))).count()
}

fn is_older(time: Option<Micros>, erased: Erased) -> bool {
    time.is_none_or(|time| time <= erased.until)
}

/// The message that these facts, and then `arriving` from `source`, would come to.
fn foreseen(id: u64, existing: &Existing, source: u64, arriving: impl Iterator<Item = MessageEvent>) -> Message {
    let (mut row, mut facts) = (existing.row.clone(), existing.facts.clone());
    facts.extend(arriving.map(|event| (EventRef { position: u64::MAX, source, ..EventRef::default() }, event)));
    row.events = facts.iter().map(|(place, _)| *place).collect();
    Message::fold(MessageId(id), row, facts)
}

impl Ingest<'_> {
    /// Whether what is left of the record, the call's item at this index, may be stored.
    pub(super) fn screen(
        &mut self,
        channel: Channel,
        record: &mut Record,
        item: usize,
        found: &mut Found,
    ) -> Result<bool> {
        (self.screening.hidden_for, self.screening.resembled) = (None, None);
        if self.reader.totals().erasures > 0 && !self.admits(channel, record, found.id, &found.existing)? {
            return Ok(false);
        }
        let may_be_back = found.id == 0 && self.reader.totals().has_forgotten;
        let resembled = if may_be_back { self.resembled(channel, record, item)? } else { None };
        let Some((like, row)) = resembled else { return Ok(true) };
        self.screening.resembled = Some(like);
        self.screening.resembling.push(ResemblingRow { item: item as u64, like });
        if is_gone(&row) {
            let envelope = self.introduce_record(channel, record)?;
            self.screening.hidden_for.get_or_insert(Cause::Resemblance);
            return self.would_be_guarded(0, &found.existing, record, envelope);
        } else if row.is_hidden_by(Cause::Manual) {
            self.screening.hidden_for.get_or_insert(Cause::Manual);
        }
        found.existing.cuts = self.existing(like)?.cuts.or(found.existing.cuts.take());
        Ok(true)
    }

    /// For a message that is about to be stored. Its quotes count only with its `is_first_text`; a forward may come later.
    pub(super) fn screen_quotes(&mut self, envelope: &MessageEvent, is_first_text: bool) -> Result<()> {
        let id = if envelope.message == 0 { self.transaction.next_position() } else { envelope.message };

        let parent = if is_first_text { &envelope.parent[..] } else { &[] };
        let resembled = self.screening.resembled.filter(|_| is_first_text);
        let quoting = self.quoting(parent, envelope.thread.is_empty(), resembled, envelope.forwarded.as_chunks().0)?;
        if let Some(quoting) = quoting {
            self.screening.quoting.entry(id).or_default().push(quoting);
        }
        Ok(())
    }

    /// Takes erased people's older reactions out of a record, and says whether the rest may be stored.
    fn admits(&mut self, channel: Channel, record: &mut Record, id: u64, existing: &Existing) -> Result<bool> {
        let sent_at = record.sent_at.or(existing.row.sent_at());
        for reaction in std::mem::take(&mut record.reactions) {
            match self.erasure(channel, reaction.person.as_ref())? {
                Some((_, erased)) if is_older(reaction.at.or(sent_at), erased) => {}
                _ => record.reactions.push(reaction),
            }
        }
        if record.versions.is_empty() && record.deletion.is_none() && record.reactions.is_empty() {
            return Ok(false);
        }
        let Some((author, erased)) = self.erasure(channel, record.author.as_ref())? else { return Ok(true) };
        if !is_older(sent_at, erased) && !existing.row.is_hidden_by(Cause::Erasure) {
            self.profiles.welcome_back(channel, record.author.as_ref().expect("it was erased"));
            return Ok(true);
        }
        let mut envelope = self.introduce_record(channel, record)?;
        // The guards cannot know an identity this new, but they know the one whose address it has.
        if author >= self.transaction.first {
            let owner = self.reader.rows().clear_fields(erased.request)?.and_then(|mut audit| audit.targets.pop());
            envelope.author = owner.unwrap_or(0);
        }
        self.screening.hidden_for = Some(Cause::Erasure);
        self.would_be_guarded(id, existing, record, MessageEvent { sent_at, ..envelope })
    }

    fn would_be_guarded(
        &mut self,
        id: u64,
        existing: &Existing,
        record: &Record,
        envelope: MessageEvent,
    ) -> Result<bool> {
        let versions = record.versions.iter().cloned().map(|version| Some(Change::Version(version)));
        let arriving = versions.chain([None]).map(|change| MessageEvent { change, ..envelope.clone() });
        self.is_guarded(foreseen(id, existing, self.source, arriving))
    }

    /// For a message that was redacted: drops the versions that were, and cuts the passages from any other.
    pub(super) fn keep_redacted(
        &mut self,
        existing: &Existing,
        mut redaction: Redaction,
        envelope: &mut MessageEvent,
        changes: &mut Vec<Change>,
        is_correction: bool,
    ) -> Result<()> {
        let fingerprinter = self.transaction.fingerprinter.clone();
        changes.retain_mut(|change| match change {
            Change::Version(version) => {
                let wording = wording(&fingerprinter, version);
                let standing = existing.facts.iter().filter(|_| !is_correction).find(|(_, event)| {
                    // A connector stores a message's words first, and then again with its files.
                    let has_its_files = |old: &Version| redaction.dropped_files || own_files(old) >= own_files(version);
                    matches!(&event.change, Some(Change::Version(old)) if has_its_files(old))
                        && event.redaction.as_ref().is_some_and(|it| it.wordings.as_chunks().0.contains(&wording))
                });
                match standing {
                    Some((place, _)) if place.source != self.source => drop(self.resupplied.insert(place.position)),
                    Some(_) => {}
                    None => redaction.wordings.extend(wording),
                }
                standing.is_none()
            }
            Change::Deletion(deletion) => {
                drop_original(&mut deletion.original);
                true
            }
            Change::Reaction(reaction) => {
                reaction.emoji = without_pieces(&reaction.emoji, &redaction.pieces, &fingerprinter);
                true
            }
        });
        if redaction.wordings.is_empty() {
            cut_labels(envelope, &redaction.pieces, &fingerprinter);
            return Ok(());
        }
        let arriving = changes.iter().map(|change| MessageEvent { change: Some(change.clone()), ..envelope.clone() });
        let is_replaced = existing.row.events.iter().any(|event| event.replaced);
        if is_replaced || self.is_guarded(foreseen(envelope.message, existing, self.source, arriving))? {
            // A later copy of a redacted mail is a new message, whose first event comes next.
            let id = if envelope.message == 0 { self.transaction.next_position() } else { envelope.message };
            self.screening.uncut.push((id, redaction));
            return Ok(());
        }
        for change in changes {
            if let Change::Version(version) = change {
                cut_again(&fingerprinter, version, &redaction);
            }
        }
        cut_labels(envelope, &redaction.pieces, &fingerprinter);
        envelope.redaction = Some(Box::new(redaction));
        Ok(())
    }

    pub(super) fn screen_stored(&mut self, id: u64) {
        if let Some(cause) = self.screening.hidden_for {
            self.screening.hidden.entry(cause).or_default().insert(id);
        }
        self.screening.arrived.extend((self.reader.totals().restrictions > 0).then_some(id));
    }

    /// Appends the entries that hide, replace or mask what the call that began at `first` had to store.
    pub(super) fn finish_screening(&mut self, act: &Act, first: u64) -> Result<()> {
        let mut restricted = Vec::new();
        let arrived = std::mem::take(&mut self.screening.arrived);
        let restrictions = if arrived.is_empty() { Vec::new() } else { restriction_matchers(self.reader)? };
        for id in arrived {
            let message = foreseen(id, &self.existing(id)?, self.source, std::iter::empty());
            let subject = message.subject();
            if !message.row.is_hidden_by(Cause::Restriction) && restrictions.iter().any(|it| it.matches(&subject)) {
                restricted.push(id);
            }
        }
        let hidden =
            std::mem::take(&mut self.screening.hidden).into_iter().map(|(cause, ids)| (cause, Vec::from_iter(ids)));
        for (cause, targets) in [(Cause::Restriction, restricted)].into_iter().chain(hidden) {
            if !targets.is_empty() {
                let audit = Audit { action: Action::Forget.into(), cause: cause.into(), targets, ..Audit::default() };
                self.transaction.audit(act, audit, None);
            }
        }
        let uncut = std::mem::take(&mut self.screening.uncut);
        let mut replacements = Vec::new();
        for stored in
            self.transaction.events[(first - self.transaction.first) as usize..].iter().filter(|_| !uncut.is_empty())
        {
            let Some(Body::Message(event)) = &stored.payload.body else { continue };
            let is_its = |id: u64| id == event.message || id == stored.position;
            let Some((id, earlier)) = uncut.iter().find(|(id, _)| is_its(*id)) else { continue };
            let mut event = event.clone();
            let Some(Change::Version(version)) = &mut event.change else { continue };
            let wordings = wording(&self.transaction.fingerprinter, version).into();
            cut_again(&self.transaction.fingerprinter, version, earlier);
            cut_labels(&mut event, &earlier.pieces, &self.transaction.fingerprinter);
            event.redaction = Some(Box::new(Redaction { wordings, ..earlier.clone() }));
            let place = EventRef {
                position: stored.position,
                source: stored.signer,
                recorded_at: stored.recorded_at,
                ..EventRef::default()
            };
            replacements.push(Replacement { id: *id, place, event });
        }
        if !replacements.is_empty() {
            self.transaction.replace(act, Cause::Redaction, 0, replacements);
        }

        let has_forgotten = self.reader.totals().has_forgotten;
        let (quoting, mut copies) = (std::mem::take(&mut self.screening.quoting), Vec::new());
        for stored in
            self.transaction.events[(first - self.transaction.first) as usize..].iter().filter(|_| has_forgotten)
        {
            let Some(Body::Message(event)) = &stored.payload.body else { continue };
            let message = if event.message == 0 { stored.position } else { event.message };
            let mut stretches = self.forwarded_stretches(stored.position, event)?;
            if let (Some(quoting), Some(Change::Version(version))) = (quoting.get(&message), &event.change) {
                stretches.extend(quoting.iter().flat_map(|it| it.stretches(stored.position, event.channel(), version)));
            }
            copies.extend((!stretches.is_empty()).then_some(MaskedCopy { message, stretches }));
        }
        self.transaction.mask(act, copies);
        Ok(())
    }

    pub(super) fn erasure(&mut self, channel: Channel, person: Option<&Person>) -> Result<Option<(u64, Erased)>> {
        let Some(person) = person.filter(|person| !person.key.is_empty()) else { return Ok(None) };
        self.profiles.erasure(self.reader, &mut self.transaction, self.source, channel, person)
    }

    fn is_guarded(&mut self, mut message: Message) -> Result<bool> {
        self.read_guards()?;
        self.add_participants(&mut message.row);
        let subject = message.subject().introduced_by(&self.screening.newcomers.introductions);
        let guards = self.screening.guards.as_ref().expect("just read");
        Ok(guards.binding(&subject, self.transaction.now)?.is_some())
    }

    pub(super) fn read_guards(&mut self) -> Result<()> {
        if self.screening.guards.is_none() {
            self.screening.guards = Some(Guards::at(self.reader, self.guard.as_deref())?);
        }
        Ok(())
    }
}
