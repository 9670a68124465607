//! Does this arriving forward show a message that was forgotten?
//!
//! It says which message it shows, by its key or by a mark that the message has left. What is found is masked. If that
//! message's copies were destroyed, it is cut before it is sealed.

use std::ops::Range;

use annals_proto::{Channel, MessageEvent, MessageId, Stretch, Version, message_event::Change};
use annals_vault::Fingerprint;

use super::{existing::Existing, ingest::Ingest, redaction::add_pieces, returns::is_redacted};
use crate::{
    Result,
    passage::{Field, Letters, MARK},
    resemblance::Marks,
};

/// A forward that shows a forgotten message, or may.
struct Shown {
    source: u64,
    /// In the text. Empty if it is nothing but a file.
    range: Range<usize>,
    is_to_be_cut: bool,
}

impl Ingest<'_> {
    /// What is to be masked of the event at `position`. Any mask hides all of a message's files.
    pub(super) fn forwarded_stretches(&self, position: u64, event: &MessageEvent) -> Result<Vec<Stretch>> {
        let (Some(Change::Version(version)), mut found) = (&event.change, Vec::new()) else { return Ok(Vec::new()) };
        for Shown { source, range, .. } in self.shown_in(event, version)? {
            let texts = [
                (Field::Text, &version.text[range.clone()], range),
                (Field::OtherText, &version.other_text, 0..version.other_text.len()),
            ];
            let left = texts.into_iter().filter(|(_, text, _)| !["", MARK].contains(text));
            let mut parts = Vec::from_iter(left.map(|(field, _, range)| (field, range)));
            if parts.is_empty() {
                parts.extend((0..version.attachments.len()).map(|index| (Field::FileBytes(index), 0..0)));
            }
            found.extend(parts.into_iter().map(|(field, range)| field.stretch(source, position, range)));
        }
        Ok(found)
    }

    /// Cuts from `changes` what was redacted from their message before, and the forwards that are to be destroyed.
    pub(super) fn cut_on_arrival(
        &mut self,
        existing: &Existing,
        envelope: &mut MessageEvent,
        changes: &mut Vec<Change>,
        files_are_forwarded: bool,
        is_correction: bool,
    ) -> Result<()> {
        let mut cuts = existing.cuts.clone();
        for change in changes.iter() {
            let Change::Version(version) = change else { continue };
            let mut shown = self.shown_in(envelope, version)?;
            shown.retain(|it| it.is_to_be_cut);
            if shown.is_empty() {
                continue;
            }
            // Nothing says which file or other text is whose, so they go only if none can be another's.
            let is_all = shown.len() >= version.forwards().count();
            let files = if is_all && files_are_forwarded { &version.attachments[..] } else { &[] };
            let other_text =
                Some(&version.other_text[..]).filter(|_| is_all && version.text_before_forwards().is_empty());
            let passages = shown.into_iter().map(|it| &version.text[it.range]).chain(other_text);
            let cuts = cuts.get_or_insert_default();
            for passage in passages.chain(files.iter().map(|file| &file.text[..])) {
                add_pieces(cuts, &Vec::from_iter(Letters::of(passage).pieces(&self.transaction.fingerprinter)));
            }
            cuts.dropped_files |= !files.is_empty();
        }
        let Some(cuts) = cuts else { return Ok(()) };
        self.keep_redacted(existing, *cuts, envelope, changes, is_correction)?;
        // An edit may add a file of its sender's own.
        let had_dropped = existing.cuts.as_ref().is_some_and(|cuts| cuts.dropped_files);
        envelope.redaction.iter_mut().for_each(|cuts| cuts.dropped_files = had_dropped);
        Ok(())
    }

    fn shown_in(&self, envelope: &MessageEvent, version: &Version) -> Result<Vec<Shown>> {
        let (names, is_whatsapp) = (envelope.forwarded.as_chunks::<16>().0, envelope.channel() == Channel::Whatsapp);
        if !self.reader.totals().has_forgotten || (names.is_empty() && !is_whatsapp) {
            return Ok(Vec::new());
        }
        let mut ranges = Vec::from_iter(version.forwards().map(|span| span.start as usize..span.end as usize));
        ranges.retain(|range| version.text.get(range.clone()).is_some());
        ranges.extend((ranges.is_empty() && names.len() == 2).then_some(0..0));
        let (is_paired, mut found) = (names.len() == 2 * ranges.len(), Vec::new());
        for (index, range) in ranges.into_iter().enumerate() {
            let own = if is_paired { &names[2 * index..][..2] } else { names };
            let (source, is_sure) = if is_whatsapp {
                (self.forgotten(&Marks(&self.transaction.fingerprinter).of_words(&version.text[range.clone()]))?, false)
            } else if is_paired && self.reader.identified_by(&own[0])?.is_some() {
                (self.forgotten(&own[..1])?, true)
            } else {
                // In Telegram the mark has only the second, in which its author may have sent more.
                (self.forgotten(own)?, is_paired && envelope.channel() != Channel::Telegram)
            };
            found.extend(source.map(|(source, cuts)| Shown { source, range, is_to_be_cut: cuts && is_sure }));
        }
        Ok(found)
    }

    /// The first message with one of these names whose forwards are not to be shown, and whether they are to be cut.
    fn forgotten(&self, names: &[Fingerprint]) -> Result<Option<(u64, bool)>> {
        for name in names {
            if let Some(id) = self.reader.rows().identity(name)?
                && let Some(row) = self.reader.row(MessageId(id))?.filter(|row| row.masks_replies || is_redacted(row))
            {
                return Ok(Some((id, row.cuts_forwards)));
            }
        }
        Ok(None)
    }
}
