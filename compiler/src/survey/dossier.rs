//! What is known of one subject: a topic, a person, a conversation, a ticket, a week or a month?
//!
//! Only the best few of everything are kept, so memory goes by the number of pages and not of messages.

use std::{cmp::Reverse, sync::Arc};

use foldhash::HashMap;

use crate::{
    ledger::Activity,
    notes::{Brief, Excerpt, Finding, Kind, Order, ThreadNote},
};

/// The same words on the same day are listed once, unless they are so few that anyone might say them.
const REPEATED_BYTES_MIN: u32 = 60;

pub(crate) trait Ranked: Clone {
    fn excerpt(&self) -> &Excerpt;
}

impl Ranked for Excerpt {
    fn excerpt(&self) -> &Excerpt {
        self
    }
}

impl Ranked for Arc<Finding> {
    fn excerpt(&self) -> &Excerpt {
        &self.said
    }
}

impl Ranked for Brief {
    fn excerpt(&self) -> &Excerpt {
        &self.headline
    }
}

impl Ranked for Arc<ThreadNote> {
    fn excerpt(&self) -> &Excerpt {
        &self.brief.headline
    }
}

/// The highest scores, and of equals the latest.
pub(crate) struct Best<T> {
    /// Best first.
    pub items: Vec<T>,
    /// How many were offered.
    pub total: u64,
    /// The score and order of the last item, once there are enough. Most offers end at this.
    least: Option<(u32, Order)>,
}

impl<T> Default for Best<T> {
    fn default() -> Self {
        Self { items: Vec::new(), total: 0, least: None }
    }
}

impl<T: Ranked> Best<T> {
    pub fn offer(&mut self, item: &T, limit: usize) {
        let rank = |item: &T| (item.excerpt().score, item.excerpt().order());
        if Some(rank(item)) < self.least {
            self.total += 1;
            return;
        }
        let (new, is_long) = (item.excerpt(), item.excerpt().end - item.excerpt().start >= REPEATED_BYTES_MIN);
        // One mail is often in several mailboxes.
        if is_long && self.items.iter().map(T::excerpt).any(|old| old.hash == new.hash && old.day() == new.day()) {
            return;
        }
        self.total += 1;
        self.items.insert(self.items.partition_point(|other| rank(other) >= rank(item)), item.clone());
        self.items.truncate(limit);
        self.least = self.items.last().filter(|_| self.items.len() == limit).map(rank);
    }

    /// The best `limit`, the latest first.
    pub fn latest_first(&self, limit: usize) -> Vec<&T> {
        let mut items: Vec<_> = self.items.iter().take(limit).collect();
        items.sort_by_key(|item| Reverse(item.excerpt().order()));
        items
    }
}

#[derive(Default)]
pub(crate) struct Dossier {
    findings: [Best<Arc<Finding>>; 5],
    pub threads: Best<Brief>,
    pub quotations: Best<Excerpt>,
    /// The threads that it comes up in, as `messages`, and when they began.
    pub activity: Activity,
    /// Weights, by place in the survey's topics.
    pub topics: HashMap<usize, u64>,
    /// Weights, by id.
    pub people: HashMap<u64, u64>,
    pub conversations: HashMap<u64, u64>,
    /// Weights, by place in the survey's tickets.
    pub tickets: HashMap<usize, u64>,
}

impl Dossier {
    pub fn findings(&self, kind: Kind) -> &Best<Arc<Finding>> {
        &self.findings[kind as usize]
    }

    pub fn offer(&mut self, finding: &Arc<Finding>, limit: usize) {
        self.findings[finding.kind() as usize].offer(finding, limit);
    }
}
