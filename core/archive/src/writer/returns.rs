//! Does this new record bring back what was forgotten? It may be a copy of it under other keys, or a reply to it.
//!
//! A copy fares as the message that it resembles has: it is refused, hidden, cut or masked. A reply's quotes are masked.

use annals_proto::{Cause, Channel, Item, MessageId, MessageRow, Record, SpanKind, Stretch, Version, item::Subject};
use annals_vault::Fingerprint;

use super::ingest::Ingest;
use crate::{
    Access, Result,
    masks::{Masked, stretches_in},
    passage::Field,
    resemblance::{LINES_MAX, Line, Mail, Marks, ZONE_STEP_MINUTES},
};

/// Less than a day, or a daily reminder would be taken for yesterday's.
const ZONES_APART_MINUTES_MAX: i64 = 14 * 60;
/// The nearest may never have been imported.
const NEIGHBOURS_MAX: usize = 3;

/// The lines of the chats among a call's items, each with the index of its item.
#[derive(Default)]
pub(super) struct Chats(Vec<Vec<(usize, Line)>>);

impl Chats {
    pub fn among(items: &[Item]) -> Self {
        let (mut chats, mut last) = (Vec::<Vec<_>>::new(), None);
        for (index, item) in items.iter().enumerate().filter(|(_, item)| item.channel() == Channel::Whatsapp) {
            let Some(Subject::Record(record)) = &item.subject else { continue };
            let Some(line) = Line::of(record.sent_at, record.kind(), record.versions.first()) else { continue };
            let chat = Some(record.conversation.as_ref().map(|conversation| &conversation.key));
            match chats.last_mut().filter(|_| chat == last) {
                Some(lines) => lines.push((index, line)),
                None => chats.push(vec![(index, line)]),
            }
            last = chat;
        }
        Self(chats)
    }

    /// The lines of its chat, and its place among them.
    fn around(&self, item: usize) -> Option<(&[(usize, Line)], usize)> {
        let chat = &self.0[self.0.partition_point(|lines| lines[0].0 <= item).checked_sub(1)?];
        Some((chat, chat.binary_search_by_key(&item, |(index, _)| *index).ok()?))
    }
}

/// What is to be masked in a new message.
#[derive(Default)]
pub(super) struct Quoting {
    /// The forgotten message that it answers, and whether that gave the thread its subject.
    parent: Option<(u64, bool)>,

    /// What is masked in the message that it answers, forwards or resembles.
    masked: Vec<Masked>,
}

impl Quoting {
    pub fn stretches(&self, event: u64, channel: Channel, version: &Version) -> Vec<Stretch> {
        let mut found = stretches_in(&self.masked, event, version);

        let Some((parent, is_root)) = self.parent else { return found };
        let quotes = version.spans.iter().filter(|span| span.kind() != SpanKind::Signature);
        let mut quotes = Vec::from_iter(quotes.map(|span| span.start as usize..span.end as usize));
        // The mail importer tells a quote mark from a console's prompt. Elsewhere the mark is all there is to go by.
        let mut start = 0;
        for line in version.text.split_inclusive('\n').filter(|_| channel != Channel::Email) {
            quotes.extend(line.trim_start().starts_with('>').then_some(start..start + line.len()));
            start += line.len();
        }
        let trimmed =
            |quote: std::ops::Range<usize>| Some(quote.start..quote.start + version.text.get(quote)?.trim_end().len());
        let mut hidden = Vec::from_iter(quotes.into_iter().filter_map(trimmed).map(|quote| (Field::Text, quote)));
        hidden.extend((!hidden.is_empty()).then_some((Field::OtherText, 0..version.other_text.len())));
        hidden.extend(is_root.then_some((Field::Subject, 0..version.subject.len())));
        hidden.retain(|(_, range)| !range.is_empty());
        found.extend(hidden.into_iter().map(|(field, range)| field.stretch(parent, event, range)));
        found
    }
}

/// Whether a copy of it must not be stored and shown as it comes.
fn is_affected(row: &MessageRow) -> bool {
    is_gone(row) || row.is_hidden_by(Cause::Manual) || is_redacted(row) || !row.masks.is_empty()
}

pub(super) fn is_redacted(row: &MessageRow) -> bool {
    row.facts().history.as_ref().is_some_and(|history| history.redacted)
}

/// Purged, or kept only by a guard.
pub(super) fn is_gone(row: &MessageRow) -> bool {
    row.purged || row.is_hidden_by(Cause::Erasure) || row.is_hidden_by(Cause::Resemblance)
}

impl Ingest<'_> {
    /// The forgotten, redacted, masked or purged message that a record with new keys is a copy of.
    pub(super) fn resembled(
        &self,
        channel: Channel,
        record: &Record,
        item: usize,
    ) -> Result<Option<(u64, MessageRow)>> {
        let marks = Marks(&self.transaction.fingerprinter);
        let mut sought = match (channel, record.versions.last()) {
            (Channel::Whatsapp, _) => self.sought_in_chat(&marks, item)?,
            (Channel::Document, Some(version)) => marks.of_document(version),
            (Channel::Email, Some(version)) => self.sought_by_mail(&marks, record, version)?,
            _ => Vec::new(),
        };
        sought.extend((!record.likeness.is_empty()).then(|| self.fingerprint(channel, &record.likeness)));
        let mut found = Vec::new();
        for mark in sought {
            if let Some(id) = self.reader.rows().identity(&mark)? {
                found.extend(self.reader.row(MessageId(id))?.filter(is_affected).map(|row| (id, row)));
            }
        }
        Ok(found.into_iter().max_by_key(|(_, row)| (is_gone(row), row.is_hidden_by(Cause::Manual))))
    }

    fn is_marked(&self, mark: Fingerprint) -> Result<bool> {
        Ok(self.reader.rows().identity(&mark)?.is_some())
    }

    fn sought_in_chat(&self, marks: &Marks<'_>, item: usize) -> Result<Vec<Fingerprint>> {
        let Some((chat, at)) = self.screening.chats.around(item) else { return Ok(Vec::new()) };
        let (line, mut sought) = (chat[at].1, Vec::new());
        if !self.is_marked(marks.in_any_zone(line))? {
            return Ok(sought);
        } else if line.is_distinctive && self.is_marked(marks.at(line, line.minute))? {
            return Ok(vec![marks.at(line, line.minute)]);
        }
        for shift in (-ZONES_APART_MINUTES_MAX..=ZONES_APART_MINUTES_MAX).step_by(ZONE_STEP_MINUTES as usize) {
            if self.is_marked(marks.at(line, line.minute + shift))? {
                sought.extend(self.mark_beside(marks, line, shift, false, chat[..at].iter().rev().map(|it| it.1))?);
                sought.extend(self.mark_beside(marks, line, shift, true, chat[at + 1..].iter().map(|it| it.1))?);
            }
        }
        Ok(sought)
    }

    /// The mark that the line left with one of `others`, if it did. Those that have marks themselves may have been
    /// purged before it, and if all were, it had no neighbour.
    fn mark_beside(
        &self,
        marks: &Marks<'_>,
        line: Line,
        shift: i64,
        is_after: bool,
        others: impl Iterator<Item = Line>,
    ) -> Result<Option<Fingerprint>> {
        let (mut equals, mut marked, mut unmarked) = (0, 0, 0);
        for other in others.take(LINES_MAX) {
            let mark = marks.beside(line, line.minute + shift, is_after, equals, Some(other));
            if other == line {
                equals += 1;
            } else if self.is_marked(mark)? {
                return Ok(Some(mark));
            } else if self.is_marked(marks.at(other, other.minute + shift))? {
                marked += 1;
            } else if unmarked + 1 == NEIGHBOURS_MAX {
                return Ok(None);
            } else {
                unmarked += 1;
            }
        }
        Ok((marked > 0 && unmarked == 0).then(|| marks.beside(line, line.minute + shift, is_after, equals, None)))
    }

    fn sought_by_mail(&self, marks: &Marks<'_>, record: &Record, version: &Version) -> Result<Vec<Fingerprint>> {
        let (mut people, mut sought) = (Vec::new(), Vec::new());
        if record.origin_id.is_empty() {
            for person in record.recipients.iter().chain(&record.author) {
                people.extend(self.profiles.id_of(self.reader, &self.transaction, Channel::Email, &person.key)?);
            }
        } else if self.reader.rows().identity(&self.fingerprint(Channel::Email, &record.handle))?.is_none() {
            return Ok(sought);
        }
        // Format 1 left no marks, but the likeness, which ends in the date and the subject.
        let after_id =
            record.likeness.split_once(&record.handle).and_then(|(_, rest)| rest.trim_start().split_once(' '));
        if let Some((_, subject)) = after_id.filter(|_| !record.handle.is_empty()) {
            let stem = &record.likeness[..record.likeness.len() - subject.len()];
            let rests = subject.match_indices([' ', ':', '*']).take(16).map(|(at, _)| &subject[at + 1..]);
            sought.extend(rests.map(|rest| self.fingerprint(Channel::Email, &[stem, rest].concat())));
        }
        sought.extend(
            Mail::of(&record.origin_id, record.sent_at, people, version).iter().flat_map(|it| marks.sought_by(it)),
        );
        Ok(sought)
    }

    /// `None` if nothing of the arriving message can need a mask.
    pub(super) fn quoting(
        &self,
        parent: &[u8],
        is_first_answer: bool,
        resembled: Option<u64>,
        forwarded: &[Fingerprint],
    ) -> Result<Option<Quoting>> {
        let (parent, mut quoting) = (self.reader.identified_by(parent)?, Quoting::default());
        let mut repeated = Vec::from_iter(parent.into_iter().chain(resembled.map(MessageId)));
        for fingerprint in forwarded {
            repeated.extend(self.reader.identified_by(fingerprint)?);
        }
        for id in repeated {
            let row = self.reader.row(id)?.unwrap_or_default();
            if row.masks_replies && Some(id) == parent {
                quoting.parent = Some((id.0, is_first_answer));
            }
            if !row.masks.is_empty() {
                let message = self.reader.open(vec![(id, row)], &Access::EVERYTHING)?;
                quoting.masked.extend(message.iter().flat_map(|message| message.masked_passages()));
            }
        }
        Ok((quoting.parent.is_some() || !quoting.masked.is_empty()).then_some(quoting))
    }
}
