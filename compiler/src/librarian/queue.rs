//! Which threads are due to be read? The newest first.
//!
//! Nothing is stored for the queue itself. Each chapter notes when its last unread message was sent, so only the
//! chapters at the front are opened.

use std::collections::{BTreeMap, BinaryHeap};

use annals_archive::Result;
use annals_proto::{Channel, MessageId, Micros};

use super::stored::Readings;
use crate::{
    analysis,
    chapter::{self, Entry, Place},
    ledger::{Ledger, Progress},
    names::Names,
    period::{DAY, Period, elapsed},
};

/// In a quiet channel an answer comes hours after its question.
const PAUSE: Micros = DAY / 4;
const MESSAGES_MAX: usize = 60;
/// What a message costs besides its words and its subject.
const LINE_BYTES: usize = 100;
/// Of a thread too long for one reading, so many messages before each part are shown with it.
const CONTEXT_MAX: usize = 4;

/// How much one reading is shown.
#[derive(Clone, Copy, serde::Serialize, serde::Deserialize)]
pub(super) struct Room {
    pub bytes: usize,
}

impl Room {
    /// More would not be read with the same care, and its findings would not fit a reply.
    pub const FULL: Self = Self { bytes: 12 << 10 };

    /// Of one message's words.
    pub fn for_text(self) -> usize {
        self.bytes / 2
    }

    /// Of a message that is context, and of what a mail quotes.
    pub fn for_context(self) -> usize {
        self.bytes / 16
    }

    fn taken_by(self, entry: &Entry) -> usize {
        let quoted = if entry.quote.has_borrowed && entry.parent.is_none() { self.for_context() } else { 0 };
        entry.quote.words.len().min(self.for_text()) + entry.quote.subject.len() + quoted + LINE_BYTES
    }
}

/// What one reading is of: a thread, a stretch of chat, or a part of a long one.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub(super) struct Batch {
    pub last_sent: Option<Micros>,
    /// Oldest first, and never empty.
    pub messages: Vec<MessageId>,
    pub context: Vec<MessageId>,
}

/// Documents, machines' messages and bulk mail are not worth a call, though a bot's lines are shown among people's.
fn is_worth_reading(entry: &Entry, channel: Channel) -> bool {
    let is_bulk = channel == Channel::Email && analysis::is_bulk(entry);
    channel != Channel::Document && !entry.by_bot && !entry.quote.words.is_empty() && !is_bulk
}

pub(crate) fn progress(entries: &[Entry], channel: Channel, readings: &Readings) -> Progress {
    let mut progress = Progress::default();
    for (place, entry) in entries.iter().enumerate() {
        progress.read += u64::from(readings.at(place).is_some());
        if !readings.is_read(place) && is_worth_reading(entry, channel) {
            progress.unread += 1;
            progress.last_unread = progress.last_unread.max(entry.quote.sent_at);
        }
    }
    progress
}

pub(super) struct Queue<'a> {
    names: &'a Names<'a>,
    room: Room,
    /// Those that are not opened yet, by their last unread message.
    chapters: BinaryHeap<(Option<Micros>, u64, Period)>,
    batches: BinaryHeap<Batch>,
}

impl<'a> Queue<'a> {
    pub fn new(names: &'a Names, ledger: &Ledger, room: Room) -> Self {
        let unread = ledger.chapters().filter(|(_, chapter)| chapter.progress.unread > 0);
        let chapters = unread.map(|(id, chapter)| (chapter.progress.last_unread, id, chapter.period)).collect();
        Self { names, room, chapters, batches: BinaryHeap::new() }
    }

    pub fn pop(&mut self) -> Result<Option<Batch>> {
        while let Some(&(last_unread, conversation, period)) = self.chapters.peek()
            && self.batches.peek().is_none_or(|newest| newest.last_sent <= last_unread)
        {
            self.chapters.pop();
            if let Some(label) = self.names.conversation(conversation) {
                self.open(&Place { conversation, period, label, previous: None, next: None })?;
            }
        }
        Ok(self.batches.pop())
    }

    fn open(&mut self, place: &Place) -> Result<()> {
        let (entries, channel) = (chapter::read(self.names, place)?, place.label.channel);
        let readings = Readings::of(self.names, &entries)?;
        let is_due = |&at: &usize| !readings.is_read(at) && is_worth_reading(&entries[at], channel);
        let ids = |places: &[usize]| Vec::from_iter(places.iter().map(|&at| entries[at].quote.id));
        for thread in self.threads(&entries, channel)?.into_iter().filter(|thread| thread.iter().any(is_due)) {
            let mut rest = thread.clone();
            // A thread that fits is read again whole. Of a longer one, what has been read stays.
            if self.fitting(&entries, &thread) < thread.len() {
                rest.retain(|&at| !readings.is_read(at));
            }
            let (above, mut rest) = (self.above(&entries[thread[0]])?, &rest[..]);
            while !rest.is_empty() {
                let part;
                (part, rest) = rest.split_at(self.fitting(&entries, rest));
                if part.iter().any(is_due) {
                    let before = &thread[..thread.partition_point(|&at| at < part[0])];
                    let mut context = [above.clone(), ids(before)].concat();
                    // The opening, and what came last.
                    if context.len() > CONTEXT_MAX {
                        context.drain(1..=context.len() - CONTEXT_MAX);
                    }
                    let last_sent = entries[part[part.len() - 1]].quote.sent_at;
                    self.batches.push(Batch { last_sent, messages: ids(part), context });
                }
            }
        }
        Ok(())
    }

    /// As places, oldest first. Chat outside any thread goes together until a pause.
    fn threads(&self, entries: &[Entry], channel: Channel) -> Result<Vec<Vec<usize>>> {
        let mut stated = BTreeMap::<Option<usize>, Vec<usize>>::new();
        let mail_roots = (channel == Channel::Email).then(|| analysis::mail_roots(entries));
        for (at, entry) in entries.iter().enumerate() {
            let root = mail_roots.as_ref().map(|roots| roots[at]);
            stated.entry(root.or(entry.group.filter(|_| !chapter::is_one_stream(channel)))).or_default().push(at);
        }
        let (mut loose, mut threads) = (stated.remove(&None).unwrap_or_default(), Vec::new());
        for thread in stated.into_values() {
            // Some platforms give every message a thread of its own.
            if thread.len() == 1 && channel != Channel::Email && self.above(&entries[thread[0]])?.is_empty() {
                loose.extend(thread);
            } else {
                threads.push(thread);
            }
        }
        loose.sort_unstable();
        let goes_on = |&one: &usize, &next: &usize| gap(entries, one, next) < PAUSE;
        threads.extend(loose.chunk_by(goes_on).map(<[usize]>::to_vec));
        Ok(threads)
    }

    /// How many of the first make one reading: all, or else as far as a long pause.
    fn fitting(&self, entries: &[Entry], places: &[usize]) -> usize {
        let mut bytes = 0;
        let fits = |&&at: &&usize| {
            bytes += self.room.taken_by(&entries[at]);
            bytes <= self.room.bytes
        };
        let most = places.iter().take(MESSAGES_MAX).take_while(fits).count().max(1);
        if most == places.len() {
            return most;
        }
        (most.div_ceil(2)..=most).max_by_key(|&end| gap(entries, places[end - 1], places[end])).unwrap_or(most)
    }

    /// What a message answers in another chapter: its thread's first message, and its parent.
    fn above(&self, entry: &Entry) -> Result<Vec<MessageId>> {
        let (reader, mut above) = (self.names.reader, Vec::new());
        if entry.parent_elsewhere.is_some() {
            let row = reader.row(entry.quote.id)?.unwrap_or_default();
            for fingerprint in [&row.facts().thread, &row.facts().parent] {
                above.extend(reader.identified_by(fingerprint)?.filter(|id| *id != entry.quote.id));
            }
            above.dedup();
        }
        Ok(above)
    }
}

fn gap(entries: &[Entry], one: usize, next: usize) -> Micros {
    elapsed(entries[one].quote.sent_at, entries[next].quote.sent_at).unwrap_or(0)
}
