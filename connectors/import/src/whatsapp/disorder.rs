//! Which entries are lines that somebody pasted into a message?
//!
//! The format has no escaping, so a pasted line looks just like a header. But an export is in the order of time. A few
//! entries that are dated days away from those on both sides of them belong to the message before them.

use std::collections::VecDeque;

use super::{entries::Entry, order::least_days_between};
use crate::{DateOrder, Outcome};

/// Travel and late delivery put an entry out of order by up to this.
const DAYS_MAX: i32 = 2;
/// At the end of a file nothing shows that the chat goes on, so only a line or two that are this old are taken.
const DAYS_MAX_AT_THE_END: i32 = 30;
/// After so many, the chat is taken to go on from there, as when two exports have been joined.
const PASTED_ENTRIES_MAX: usize = 20;

pub struct Message {
    pub entry: Entry,
    /// How much of the entry's rest came before the first pasted line.
    pub own_bytes: usize,
}

pub struct Disorder {
    order: DateOrder,
    /// The first is sure to be a message.
    waiting: VecDeque<Entry>,
    pub first_pasted: Option<u64>,
}

type Give<'a> = &'a mut dyn FnMut(Message) -> Outcome;

impl Disorder {
    pub fn new(order: DateOrder) -> Self {
        Self { order, waiting: VecDeque::new(), first_pasted: None }
    }

    pub fn push(&mut self, entry: Entry, give: Give<'_>) -> Outcome {
        self.waiting.push_back(entry);
        if self.waiting.len() > PASTED_ENTRIES_MAX + 1 { give(self.next_message()) } else { Ok(()) }
    }

    pub fn finish(&mut self, give: Give<'_>) -> Outcome {
        while !self.waiting.is_empty() {
            give(self.next_message())?;
        }
        Ok(())
    }

    fn next_message(&mut self) -> Message {
        let mut entry = self.waiting.pop_front().expect("one is waiting");
        let own_bytes = entry.rest().len();
        let pasted = self.older_lines(&entry).max(self.newer_lines(&entry));
        for line in self.waiting.drain(..pasted) {
            self.first_pasted.get_or_insert(line.line);
            entry.append(line);
        }
        Message { entry, own_bytes }
    }

    fn older_lines(&self, message: &Entry) -> usize {
        let older_by = |days: i32| {
            self.waiting.iter().take_while(|it| least_days_between(&it.stamp, &message.stamp) > days).count()
        };
        match older_by(DAYS_MAX) {
            count if count < self.waiting.len() => count,
            count if count <= 2 && count == older_by(DAYS_MAX_AT_THE_END) => count,
            _ => 0,
        }
    }

    /// Nobody pastes from the future, but a line can be made up. It is one if the chat then goes on from where it was.
    fn newer_lines(&self, message: &Entry) -> usize {
        let is_far_after = |earlier: &Entry, later: &Entry| least_days_between(&earlier.stamp, &later.stamp) > DAYS_MAX;
        let count = self.waiting.iter().take_while(|it| is_far_after(message, it)).count();
        let time = |entry: &Entry| self.order.read(&entry.stamp).zip(entry.stamp.time);
        let goes_on = self.waiting.get(count).is_some_and(|next| time(next) > time(message));
        let stays_behind = || self.waiting.iter().skip(count).all(|it| is_far_after(it, &self.waiting[0]));
        if count > 0 && goes_on && stays_behind() { count } else { 0 }
    }
}
