//! Which copy of a message is this, and has it left its mailbox?

use annals_proto::{Channel, Departure, MessageEvent, Sighting};

use super::ingest::{Existing, Ingest};
use crate::Result;

impl Ingest<'_> {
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
            let MessageEvent { channel, conversation, kind, reading, sent_at, .. } = *seen;
            let ending = MessageEvent { channel, conversation, kind, reading, sent_at, ..MessageEvent::default() };
            self.push(id, MessageEvent { message: id, sighting, ..ending });
        }
        Ok(())
    }
}

fn sightings_at<'a>(existing: &'a Existing, place: &'a [u8]) -> impl Iterator<Item = (&'a MessageEvent, &'a Sighting)> {
    let all = existing.facts.iter().filter_map(|(_, event)| Some((event, event.sighting.as_deref()?)));
    all.filter(move |(_, sighting)| sighting.place == place)
}
