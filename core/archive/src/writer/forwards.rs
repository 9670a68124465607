//! Does this arriving forward show a message that was forgotten?
//!
//! It says which message it shows, by its key or by a mark that the message has left. What is found is masked. If that
//! message's copies were destroyed, it is cut before it is sealed.

use std::ops::Range;

use annals_proto::{Channel, MessageEvent, MessageId, Redaction, Stretch, Version, message_event::Change};
use annals_vault::Fingerprint;

use super::{ingest::Ingest, redaction::add_pieces, returns::is_redacted};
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
            let mut parts = vec![(Field::Text, range), (Field::OtherText, 0..version.other_text.len())];
            parts.retain(|(field, range)| {
                !range.is_empty() && (*field != Field::Text || version.text[range.clone()] != *MARK)
            });
            if parts.is_empty() {
                parts.extend((0..version.attachments.len()).map(|index| (Field::FileBytes(index), 0..0)));
            }
            found.extend(parts.into_iter().map(|(field, range)| field.stretch(source, position, range)));
        }
        Ok(found)
    }

    /// `cuts`, with what is to be cut from the forwards among `changes`.
    pub(super) fn with_forwards_cut(
        &self,
        mut cuts: Option<Box<Redaction>>,
        envelope: &MessageEvent,
        changes: &[Change],
        files_are_forwarded: bool,
    ) -> Result<Option<Box<Redaction>>> {
        for change in changes {
            let Change::Version(version) = change else { continue };
            let mut shown = self.shown_in(envelope, version)?;
            shown.retain(|it| it.is_to_be_cut);
            // A cut takes all files, so beside one that may be another's there is only the mask.
            let has_files = !version.attachments.is_empty();
            if shown.is_empty() || (has_files && (!files_are_forwarded || shown.len() < version.forwards().count())) {
                continue;
            }
            let cuts = cuts.get_or_insert_default();
            let passages = shown.into_iter().map(|it| &version.text[it.range]);
            for passage in passages.chain(version.attachments.iter().map(|file| &file.text[..])) {
                add_pieces(cuts, &Vec::from_iter(Letters::of(passage).pieces(&self.transaction.fingerprinter)));
            }
            cuts.dropped_files |= has_files;
        }
        Ok(cuts)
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
            let source = match (is_whatsapp, is_paired) {
                (true, _) => {
                    self.forgotten(&Marks(&self.transaction.fingerprinter).of_words(&version.text[range.clone()]))?
                }
                // A message that is known by its key is the one meant, whatever else its author sent that second.
                (_, true) if self.reader.identified_by(&names[2 * index])?.is_some() => {
                    self.forgotten(&names[2 * index..][..1])?
                }
                (_, true) => self.forgotten(&names[2 * index..][..2])?,
                (_, false) => self.forgotten(names)?,
            };
            found.extend(source.map(|(source, cuts)| Shown { source, range, is_to_be_cut: cuts && is_paired }));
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
