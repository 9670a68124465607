//! Which entries are lines that somebody pasted into a message?
//!
//! The format has no escaping, so a pasted line looks just like a header. But an export is in the order of time. A few
//! entries that are dated days before those on both sides of them belong to the message before them.

use std::collections::VecDeque;

use jiff::civil::Date;

use super::entries::Entry;
use crate::Outcome;

/// Travel and late delivery put an entry out of order by up to this.
const DAYS_MAX: i32 = 2;
/// After so many, the chat is taken to go on from there, as when two exports have been joined.
const PASTED_ENTRIES_MAX: usize = 20;

pub struct Message {
    pub entry: Entry,
    /// How much of the entry's rest came before the first pasted line.
    pub own_bytes: usize,
}

#[derive(Default)]
pub struct Disorder {
    /// The first is sure to be a message.
    waiting: VecDeque<(Entry, Option<Date>)>,
    pub first_pasted: Option<u64>,
}

type Give<'a> = &'a mut dyn FnMut(Message) -> Outcome;

impl Disorder {
    pub fn push(&mut self, entry: Entry, day: Option<Date>, give: Give<'_>) -> Outcome {
        self.waiting.push_back((entry, day));
        if self.waiting.len() > PASTED_ENTRIES_MAX + 1 { give(self.next_message()) } else { Ok(()) }
    }

    pub fn finish(&mut self, give: Give<'_>) -> Outcome {
        while !self.waiting.is_empty() {
            give(self.next_message())?;
        }
        Ok(())
    }

    fn next_message(&mut self) -> Message {
        let (mut entry, day) = self.waiting.pop_front().expect("one is waiting");
        let own_bytes = entry.rest().len();
        let is_earlier =
            |other: Option<Date>| day.zip(other).is_some_and(|(day, other)| (day - other).get_days() > DAYS_MAX);
        let pasted = self.waiting.iter().take_while(|(_, other)| is_earlier(*other)).count();
        // At the end of the file nothing shows that the chat goes on, so only a line or two can be pasted.
        if pasted < self.waiting.len() || pasted <= 2 {
            for (line, _) in self.waiting.drain(..pasted) {
                self.first_pasted.get_or_insert(line.line);
                entry.append(line);
            }
        }
        Message { entry, own_bytes }
    }
}
