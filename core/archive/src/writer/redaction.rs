//! How does part of a message go, and the rest stay?
//!
//! A sealed event cannot be changed. So a new one, without that part, takes its place, and the old one is set aside
//! until it can be purged. The new one carries the old one's import and times, so that nothing else changes.

use std::collections::{BTreeMap, BTreeSet};

use annals_proto::{
    Action, Audit, Cause, EventRef, MaskedCopy, MessageEvent, MessageId, PersonId, Piece, Position, Redaction,
    Replaced, Resupply, Stretch, Version, message_event::Change, payload::Body,
};
use annals_vault::{Fingerprint, Fingerprinter};

use super::{ARCHIVE_SIGNER, Act, Transaction, Writer};
use crate::masks::after_cuts;
use crate::passage::{Made, without_pieces};
use crate::resemblance::Marking;
use crate::{
    Access, Reader, Result, StoredVersion,
    passage::{Cuts, Letters, drop_original, drop_traces},
};

/// A message as it is to be after a redaction.
pub struct Rewrite {
    pub id: MessageId,
    /// Every standing version, cut or not. A file of its own must have been staged anew.
    pub versions: Vec<Rewritten>,
    pub cuts: Cuts,
}

pub struct Rewritten {
    pub stored: StoredVersion,
    pub made: Made,
}

/// An event, and what is to take its place.
pub(super) struct Replacement {
    pub id: u64,
    pub place: EventRef,
    pub event: MessageEvent,
}

impl Writer {
    /// Replaces the present versions of these messages, and stores the rewritten ones. `subject` is the erasure request
    /// or redaction that this is part of, or zero. `Archive::settle` purges what was replaced.
    pub fn redact(
        &mut self,
        act: &Act,
        cause: Cause,
        subject: Position,
        rewrites: Vec<Rewrite>,
    ) -> Result<Option<Position>> {
        let (reader, fingerprinter) = (self.reader()?, self.core.secrets.fingerprinter());
        let (guards, mut replacements, mut made) = (self.guards(&reader)?, Vec::new(), BTreeMap::new());
        let mut marking = Marking::default();
        for Rewrite { id, mut versions, cuts } in rewrites {
            let Some(message) = reader.message(id, &Access::EVERYTHING)? else { continue };
            let (matched, marks) = (guards.terms_held(&message), marking.marks_of(&reader, &message)?);
            let letters: Vec<_> = cuts.passages.iter().map(|passage| Letters::of(passage)).collect();
            let pieces: Vec<_> = letters.iter().flat_map(|letters| letters.pieces(fingerprinter)).collect();
            for (place, mut event) in standing_events(&reader, id)? {
                let has_label = cuts.reaches_labels && cut_labels(&mut event.clone(), &pieces, fingerprinter);
                let mut redaction = event.redaction.take().unwrap_or_default();
                match &mut event.change {
                    Some(Change::Version(old)) => {
                        let index = versions.iter().position(|new| new.stored.position == place.position);
                        let new = versions.swap_remove(index.expect("a rewrite has every version"));
                        redaction.wordings.extend(wording(fingerprinter, old));
                        add_matched(&mut redaction, &matched);
                        redaction.dropped_files |= cuts.dropped_files;
                        *old = new.stored.version;
                        made.insert(place.position, new.made);
                        drop_traces(old, cuts.keeps_originals);
                        let known = BTreeSet::from_iter(event.identities.as_chunks::<16>().0.iter().copied());
                        event.identities.extend(marks.as_chunks().0.iter().filter(|it| !known.contains(*it)).flatten());
                    }
                    Some(Change::Deletion(deletion)) if deletion.original.is_some() => {
                        drop_original(&mut deletion.original)
                    }
                    _ if has_label => {}
                    _ => continue,
                }
                add_pieces(&mut redaction, &pieces);
                if cuts.reaches_labels {
                    cut_labels(&mut event, &pieces, fingerprinter);
                }
                let event = MessageEvent { redaction: Some(redaction), ..event };
                replacements.push(Replacement { id: id.0, place, event });
            }
        }
        self.commit_replacements(act, cause, subject, replacements, &made)
    }

    /// Takes what these people added out of these messages, for an erasure request.
    pub fn remove_reactions(
        &mut self,
        act: &Act,
        request: Position,
        people: &BTreeSet<PersonId>,
        ids: &BTreeSet<MessageId>,
    ) -> Result<Option<Position>> {
        let (reader, mut replacements) = (self.reader()?, Vec::new());
        for &id in ids {
            for (place, event) in standing_events(&reader, id)? {
                if matches!(&event.change, Some(Change::Reaction(it)) if people.contains(&PersonId(it.person))) {
                    // A bare sighting stays, since this may be all that is known of the message.
                    replacements.push(Replacement { id: id.0, place, event: MessageEvent { change: None, ..event } });
                }
            }
        }
        self.commit_replacements(act, Cause::Erasure, request, replacements, &BTreeMap::new())
    }

    /// `made` has the cuts in each old event's wording, by which its masks move over to the new one.
    pub(super) fn commit_replacements(
        &mut self,
        act: &Act,
        cause: Cause,
        subject: Position,
        mut replacements: Vec<Replacement>,
        made: &BTreeMap<Position, Made>,
    ) -> Result<Option<Position>> {
        if replacements.is_empty() {
            return Ok(None);
        }
        let (reader, mut transaction) = (self.reader()?, self.begin());
        replacements.extend(blank_rereadings(&reader, &replacements)?);
        let old: Vec<_> = replacements.iter().map(|replacement| replacement.place.position).collect();
        let ids = Vec::from_iter(BTreeSet::from_iter(replacements.iter().map(|it| MessageId(it.id))));
        let entry = transaction.replace(act, cause, subject, replacements);
        let (mut masked, uncut) = (reader.rows_of(&ids)?, Made::new());
        masked.retain(|(_, row)| !row.masks.is_empty());
        let moved = |stretch: &Stretch| {
            let new = entry + 1 + old.iter().position(|&old| old == stretch.event)? as u64;
            after_cuts(stretch, made.get(&stretch.event).unwrap_or(&uncut), new)
        };
        let masked = reader.open(masked, &Access::EVERYTHING)?.into_iter();
        let copies =
            masked.map(|it| MaskedCopy { message: it.id.0, stretches: it.masks.iter().filter_map(moved).collect() });
        transaction.mask(act, copies.collect());
        // Other imports that supplied an old event too now supply the new one, so that undoing one of them spares it.
        for import in reader.imports()? {
            let supplied = reader.resupplied_by(import.id)?;
            let new = old.iter().zip(entry + 1..).filter(|(old, _)| supplied.contains(**old)).map(|(_, new)| new);
            let gaps: Vec<_> = new.scan(0, |last, new| Some(new - std::mem::replace(last, new))).collect();
            if !gaps.is_empty() {
                transaction.push(ARCHIVE_SIGNER, Body::Resupply(Resupply { gaps, import: import.id.0 }));
            }
        }
        self.commit(transaction)?;
        Ok(Some(entry))
    }
}

impl Transaction {
    /// Appends the entry that sets the old events aside, and then the new ones in the order given.
    pub(super) fn replace(
        &mut self,
        act: &Act,
        cause: Cause,
        subject: Position,
        replacements: Vec<Replacement>,
    ) -> Position {
        let sorted =
            |number: fn(&Replacement) -> u64| Vec::from_iter(BTreeSet::from_iter(replacements.iter().map(number)));
        let (targets, positions) = (sorted(|it| it.id), sorted(|it| it.place.position));
        let audit = Audit {
            action: Action::Redact.into(),
            cause: cause.into(),
            subject,
            targets,
            positions,
            ..Audit::default()
        };
        let entry = self.audit(act, audit, None);
        for Replacement { id, place, mut event } in replacements {
            let EventRef { source, recorded_at, withdrawn, .. } = place;
            event.message = id;
            event.redaction.get_or_insert_default().replaces =
                Some(Replaced { position: place.rank(), source, recorded_at, withdrawn });
            self.push(ARCHIVE_SIGNER, Body::Message(event));
        }
        entry
    }
}

/// In the order in which they first came.
fn standing_events(reader: &Reader, id: MessageId) -> Result<Vec<(EventRef, MessageEvent)>> {
    let mut events = reader.events_of(&reader.row(id)?.unwrap_or_default())?;
    events.retain(|(place, _)| !place.replaced);
    events.sort_by_key(|(place, _)| place.rank());
    Ok(events)
}

/// By which a version is recognised once its words are gone.
pub(super) fn wording(fingerprinter: &Fingerprinter, version: &Version) -> Fingerprint {
    let attachments = version
        .attachments
        .iter()
        .map(|file| annals_proto::Attachment { name: file.name.clone(), ..Default::default() });
    let mut compared =
        Version { edited_at: version.edited_at, attachments: attachments.collect(), ..Version::default() };
    if version.revision.is_empty() {
        (compared.subject, compared.text) = (version.subject.clone(), version.text.clone());
    } else {
        compared.revision.clone_from(&version.revision);
    }
    fingerprinter.of(*b"w\0", &prost::Message::encode_to_vec(&compared))
}

/// Cuts from an arriving version what was redacted from its message before.
pub(super) fn cut_again(fingerprinter: &Fingerprinter, version: &mut Version, earlier: &Redaction) {
    cut_pieces(fingerprinter, version, earlier);
    drop_traces(version, false);
    for label in version.attachments.iter_mut().flat_map(|file| [&mut file.url, &mut file.media_type]) {
        *label = without_pieces(label, &earlier.pieces, fingerprinter);
    }
    if earlier.dropped_files {
        version.attachments.iter_mut().for_each(|file| file.body = None);
    }
}

pub(super) fn cut_pieces(fingerprinter: &Fingerprinter, version: &mut Version, earlier: &Redaction) {
    Cuts::default().make(version, &mut |_, text| Letters::of(text).find_pieces(&earlier.pieces, fingerprinter));
}

/// See [`Reader::labels_of`]. Says whether it cut anything.
pub(super) fn cut_labels(event: &mut MessageEvent, pieces: &[Piece], fingerprinter: &Fingerprinter) -> bool {
    let mut labels = vec![&mut event.origin_id];
    match &mut event.change {
        Some(Change::Reaction(reaction)) => labels.push(&mut reaction.emoji),
        Some(Change::Version(version)) => {
            labels.extend(version.attachments.iter_mut().flat_map(|file| [&mut file.url, &mut file.media_type]));
        }
        _ => {}
    }
    let mut has_cut = false;
    for label in labels {
        let left = without_pieces(label, pieces, fingerprinter);
        has_cut |= std::mem::replace(label, left) != *label;
    }
    has_cut
}

/// A rereading has the words of the event that it is of, so it goes when that does.
fn blank_rereadings(reader: &Reader, replacements: &[Replacement]) -> Result<Vec<Replacement>> {
    let replaced = BTreeSet::from_iter(replacements.iter().map(|it| it.place.position));
    let ids = BTreeSet::from_iter(replacements.iter().map(|it| MessageId(it.id)));
    let mut blanks = Vec::new();
    for (id, row) in reader.rows_of(&Vec::from_iter(ids))? {
        for place in row.events.into_iter().filter(|place| !place.replaced && replaced.contains(&place.reread_event)) {
            let event = MessageEvent { rereading: Some(Box::default()), ..MessageEvent::default() };
            blanks.push(Replacement { id: id.0, place, event });
        }
    }
    Ok(blanks)
}

/// All that redactions have cut from a message, if any has.
pub(super) fn cuts_of<'a>(events: impl Iterator<Item = &'a MessageEvent>) -> Option<Box<Redaction>> {
    let mut all: Option<Box<Redaction>> = None;
    for redaction in events
        .filter_map(|event| event.redaction.as_ref())
        .filter(|it| !it.wordings.is_empty() || !it.pieces.is_empty())
    {
        let all = all.get_or_insert_default();
        add_pieces(all, &redaction.pieces);
        add_matched(all, redaction.matched.as_chunks().0);
        all.dropped_files |= redaction.dropped_files;
    }
    all
}

fn add_matched(redaction: &mut Redaction, terms: &[Fingerprint]) {
    let all = BTreeSet::from_iter(redaction.matched.as_chunks().0.iter().chain(terms).copied());
    redaction.matched = all.into_iter().flatten().collect();
}

pub(super) fn add_pieces(redaction: &mut Redaction, pieces: &[Piece]) {
    redaction.pieces.extend_from_slice(pieces);
    redaction.pieces.sort_unstable_by(|one, other| one.fingerprint.cmp(&other.fingerprint));
    redaction.pieces.dedup();
}
