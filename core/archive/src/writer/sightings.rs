//! Which copy of a message is this, and has it left its mailbox?

use annals_proto::{Channel, Departure, MessageEvent, Micros, Record, Sighting};
use foldhash::HashMap;

use super::{
    existing::Existing,
    ingest::{Found, Ingest},
    mailbox_purge::purged_sighting,
    table_rows::is_in_another_zone,
};
use crate::Result;

/// What one more copy of a known mail comes to.
pub(super) enum MailCopy {
    Known,
    /// It lies in another folder, or says more of its recipients or its delivery than was known there.
    News,
    /// The mail was purged from where it lies.
    Purged,
}

pub(super) fn is_same_copy(one: &MessageEvent, other: &MessageEvent) -> bool {
    (one.conversation, one.mailbox) == (other.conversation, other.mailbox)
}

fn names_more<'a>(copy: &MessageEvent, known: impl Iterator<Item = &'a MessageEvent> + Clone) -> bool {
    if copy.senders.iter().any(|sender| known.clone().all(|event| !event.senders.contains(sender))) {
        return true;
    } else if known.clone().any(|event| event.recipients == copy.recipients && event.roles == copy.roles) {
        return false;
    }
    let mut named = HashMap::<u64, u8>::default();
    for (id, roles) in known.flat_map(MessageEvent::recipients_with_roles) {
        *named.entry(id).or_default() |= roles;
    }
    copy.recipients_with_roles().any(|(id, roles)| named.get(&id).is_none_or(|known| roles & !known != 0))
}

impl Ingest<'_> {
    /// Takes the delivery out of `copy` if its folder has one, so that a repeat cannot move it.
    pub(super) fn mail_copy(&mut self, copy: &mut MessageEvent, existing: &Existing) -> Result<MailCopy> {
        let here: Vec<_> = existing.envelopes().filter(|(_, event)| is_same_copy(event, copy)).collect();
        if here.is_empty() {
            for conversation in copy.conversations() {
                let mark = purged_sighting(&self.transaction.fingerprinter, copy.message, conversation);
                if self.identified_by(&mark)?.is_some() {
                    return Ok(MailCopy::Purged);
                }
            }
            return Ok(MailCopy::News);
        }
        // So that undoing the import which first filed it here, or first named these recipients, leaves both.
        let repeated = here.iter().find(|(_, event)| event.recipients == copy.recipients).unwrap_or(&here[0]).0;
        self.resupplied.extend((repeated.source != self.source).then_some(repeated.position));
        let known = here.iter().map(|(_, event)| event);
        if known.clone().any(|event| event.delivered_at.is_some()) {
            copy.delivered_at = None;
        }
        Ok(if copy.delivered_at.is_some() || names_more(copy, known) { MailCopy::News } else { MailCopy::Known })
    }

    /// For a mail that only its delivery tells from others. The first of those also goes by their `undated_key`, as
    /// all of them did in format 1. It is this one if it has this date or none.
    pub(super) fn is_purged_undated(&mut self, channel: Channel, record: &Record, found: &mut Found) -> Result<bool> {
        let fingerprint = self.fingerprint(channel, &record.undated_key);
        let Some(first) = self.identified_by(&fingerprint)?.filter(|&first| first != found.id) else {
            found.identities.extend(fingerprint);
            return Ok(false);
        };
        let existing = self.existing(first)?;
        if found.id != 0 {
            return Ok(false);
        } else if existing.row.purged {
            // Format 1 did not note which delivery it was, so it may be this one.
            return Ok(self.reader.is_in_format_1(first));
        }
        let dates = || existing.envelopes().chain(&existing.withdrawn).filter_map(|(_, event)| event.sent_at);
        // A time without a zone may have been read in another.
        let is_same = |date: Micros| {
            record
                .sent_at
                .is_some_and(|own| date == own || (self.reader.is_in_format_1(first) && is_in_another_zone(date, own)))
        };
        if dates().next().is_none() || dates().any(is_same) {
            (found.id, found.existing) = (first, existing);
        } else {
            found.existing.cuts = existing.cuts;
        }
        Ok(false)
    }

    /// Puts `place` into the envelope, and says whether that is news. A place that another message has is ignored.
    pub(super) fn sight(&self, place: &str, envelope: &mut MessageEvent, existing: &Existing) -> Result<bool> {
        if place.is_empty() {
            return Ok(false);
        }
        let place = self.fingerprint(envelope.channel(), place);
        if self.identified_by(&place)?.is_some_and(|owner| owner != envelope.message) {
            return Ok(false);
        }
        envelope.identities.extend(place);
        envelope.sighting = Some(Box::new(Sighting { place: place.into(), ended_at: None }));
        Ok(sightings_at(existing, &place).next().is_none())
    }

    /// Stores nothing for a place that is unknown, has been left already, or whose message is purged.
    pub(super) fn depart(&mut self, channel: Channel, departure: &Departure) -> Result<()> {
        let place = self.fingerprint(channel, &departure.place);
        let Some(id) = self.identified_by(&place)? else { return Ok(()) };
        let existing = self.existing(id)?;
        let has_ended = sightings_at(&existing, &place).any(|(_, sighting)| sighting.ended_at.is_some());
        if let Some((seen, _)) = sightings_at(&existing, &place).next().filter(|_| !has_ended) {
            let sighting = Some(Box::new(Sighting { place: place.into(), ended_at: Some(departure.at) }));
            let MessageEvent { channel, conversation, mailbox, kind, reading, sent_at, .. } = *seen;
            let ending =
                MessageEvent { channel, conversation, mailbox, kind, reading, sent_at, ..MessageEvent::default() };
            self.push(id, MessageEvent { message: id, sighting, ..ending });
        }
        Ok(())
    }
}

fn sightings_at<'a>(existing: &'a Existing, place: &'a [u8]) -> impl Iterator<Item = (&'a MessageEvent, &'a Sighting)> {
    let all = existing.envelopes().filter_map(|(_, event)| Some((event, event.sighting.as_deref()?)));
    all.filter(move |(_, sighting)| sighting.place == place)
}
