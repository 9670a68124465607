//! Which message is this row of JSON Lines or CSV?
//!
//! Its key is a conversation's name and an id, and two tools may each have a row 1 in `general`. So a key names a
//! series of messages: the first has the key's own fingerprint, and each further one that of the key and its number.
//! A row is the one of the series that has its author and date. If none has, it is a new one, unless its own source
//! gave one of them: a source that contradicts itself is refused.
//!
//! A message after the first also has a handle, made of the key and its source's name, which that source's replies use.

use annals_proto::{Channel, MessageEvent, Micros, Position, Reading, Record, TableRow, detail::About, payload::Body};
use annals_vault::Fingerprint;

use super::{
    existing::Existing,
    ingest::{Found, Identity, Ingest},
};
use crate::Result;

const SECOND: Micros = 1_000_000;
/// Zones differ by a multiple of a quarter of an hour, and by no more than from UTC-12 to UTC+14.
const ZONE_STEP_SECONDS: u64 = 15 * 60;
const ZONES_APART_SECONDS_MAX: u64 = 26 * 60 * 60;

const OTHER_AUTHOR: &str = "this source has already given its id to a message by another author; \
                            give it an id of its own, or send it under another source";
const OTHER_DATE: &str = "this source has already given its id to a message with another date; \
                          give it an id of its own, or send it under another source";

/// To the second. A date that rests on a zone or an order of day and month is also the same if only they differ.
fn is_same_date(stored: &MessageEvent, record: &Record, row: &TableRow) -> bool {
    let (Some(known), Some(given)) = (stored.sent_at, record.sent_at) else { return stored.sent_at == record.sent_at };
    if stored.reading() == Reading::Stated && record.reading() == Reading::Stated {
        return seconds_apart(given, known) == 0;
    }
    std::iter::once(given).chain(row.other_dates.iter().copied()).any(|date| is_in_another_zone(date, known))
}

fn seconds_apart(one: Micros, other: Micros) -> u64 {
    one.div_euclid(SECOND).abs_diff(other.div_euclid(SECOND))
}

/// Or in the same one.
pub(super) fn is_in_another_zone(one: Micros, other: Micros) -> bool {
    let seconds = seconds_apart(one, other);
    seconds <= ZONES_APART_SECONDS_MAX && seconds.is_multiple_of(ZONE_STEP_SECONDS)
}

impl Ingest<'_> {
    pub(super) fn identify_row(&mut self, channel: Channel, record: &Record, row: &TableRow) -> Result<Identity> {
        let (number, mut identity) = self.search_series(channel, record, row)?;
        let Identity::Message(found) = &mut identity else { return Ok(identity) };
        if number > 0 {
            let handle = self.handle(channel, &record.key)?;
            if found.id == 0 || self.identified_by(&handle)?.is_none() {
                found.identities.extend(handle);
            }
            self.handles.insert(self.fingerprint(channel, &record.key), handle);
        }
        found.parent = self.own_parent(channel, &record.parent, number > 0)?;
        Ok(identity)
    }

    /// Also gives the number that the row has, or would have, in its series.
    fn search_series(&mut self, channel: Channel, record: &Record, row: &TableRow) -> Result<(u64, Identity)> {
        let (mut number, mut conflict, mut any_is_purged) = (0, None, false);
        let found = loop {
            let fingerprint = self.numbered(channel, &record.key, number);
            let Some(id) = self.identified_by(&fingerprint)? else {
                match conflict {
                    Some(reason) => return Ok((number, Identity::Conflicting(reason))),
                    // Nothing says any more whose it was, so this may be it.
                    None if any_is_purged => return Ok((number, Identity::Purged)),
                    None => break Found { identities: fingerprint.into(), has_new_key: true, ..Found::default() },
                }
            };
            let existing = self.take_existing(id)?;
            let author = self.known_author(channel, record)?;
            let events = || existing.envelopes().chain(&existing.withdrawn).map(|(_, event)| event);
            let stored_author = existing.row.facts().author;
            let is_namesake = Some(stored_author) != author
                && record.author.as_ref().map_or(Ok(false), |it| self.is_namesake(stored_author, it))?;
            let author = if is_namesake { Some(stored_author) } else { author };
            if events().any(|event| Some(event.author) == author && is_same_date(event, record, row)) {
                break Found { id, existing, identities: fingerprint.into(), ..Found::default() };
            }
            if self.is_from_this_source(&existing)? {
                let is_by_author = events().any(|event| Some(event.author) == author);
                conflict = Some(if is_by_author { OTHER_DATE } else { OTHER_AUTHOR });
            }
            any_is_purged |= existing.row.purged;
            self.put_back(id, existing);
            number += 1;
        };
        Ok((number, Identity::Message(Box::new(found))))
    }

    /// Points the replies that this call stored from `first` on at the parents that followed them.
    pub(super) fn mend_replies(&mut self, first: Position) {
        let handles = std::mem::take(&mut self.handles);
        if handles.is_empty() {
            return;
        }
        for event in &mut self.transaction.events[(first - self.transaction.first) as usize..] {
            if let Some(Body::Message(reply)) = &mut event.payload.body
                && let Some(handle) = handles.get(&reply.parent[..])
            {
                reply.parent = handle.into();
            }
        }
    }

    /// The handle by which a reply names its parent, if that is not the first of its series. One whose own id was
    /// taken shows that its source counts for itself, so it waits for that source's row.
    fn own_parent(&mut self, channel: Channel, key: &str, id_was_taken: bool) -> Result<Option<Fingerprint>> {
        if key.is_empty() || (!id_was_taken && self.identified_by(&self.numbered(channel, key, 1))?.is_none()) {
            return Ok(None);
        }
        let handle = self.handle(channel, key)?;
        if self.identified_by(&handle)?.is_some() {
            return Ok(Some(handle));
        }
        match self.identified_by(&self.fingerprint(channel, key))? {
            Some(first) if id_was_taken => {
                let existing = self.take_existing(first)?;
                let is_its_own = self.is_from_this_source(&existing)?;
                self.put_back(first, existing);
                Ok((!is_its_own).then_some(handle))
            }
            _ => Ok(None),
        }
    }

    fn numbered(&self, channel: Channel, key: &str, number: u64) -> Fingerprint {
        if number == 0 {
            return self.fingerprint(channel, key);
        }
        self.transaction.fingerprinter.of([b'N', channel as u8], &[&number.to_be_bytes(), key.as_bytes()].concat())
    }

    fn handle(&mut self, channel: Channel, key: &str) -> Result<Fingerprint> {
        let source = self.source_name(self.source)?;
        let named = format!("{} {source} {key}", source.len());
        Ok(self.transaction.fingerprinter.of([b'H', channel as u8], named.as_bytes()))
    }

    /// Zero for nobody, and `None` for someone who has not been seen.
    fn known_author(&mut self, channel: Channel, record: &Record) -> Result<Option<u64>> {
        match record.author.as_ref().filter(|author| !author.key.is_empty()) {
            Some(author) => self.profiles.id_of(self.reader, &self.transaction, channel, &author.key),
            None => Ok(Some(0)),
        }
    }

    /// Whether a source of this one's name gave the message, in an import that has not been undone.
    fn is_from_this_source(&mut self, existing: &Existing) -> Result<bool> {
        let own = self.source_name(self.source)?.to_owned();
        for (place, _) in existing.envelopes() {
            if self.source_name(place.source)? == own {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn source_name(&mut self, source: Position) -> Result<&str> {
        if !self.source_names.contains_key(&source) {
            let name = match self.reader.audit_entry(source)?.and_then(|entry| entry.detail.about) {
                Some(About::ImportStarted(started)) => started.source,
                _ => String::new(),
            };
            self.source_names.insert(source, name);
        }
        Ok(&self.source_names[&source])
    }
}
