//! Which of a chapter's messages are one discussion?
//!
//! Links that the source states come first. Mail without them goes by its subject, and chat by inferred replies.
//! Those are weighted for a crowded channel, where people name whom they answer. `exchanges` mends them for a quiet one.

use annals_proto::{Channel, Micros};
use foldhash::HashMap;

use super::exchanges::Exchanges;
use crate::{
    chapter::{Entry, Groups},
    period::{MINUTE, elapsed},
    threads::infer,
};

/// Inferred links would otherwise chain a whole day's talk together.
const INFERRED_THREAD_MESSAGES_MAX: usize = 60;
const VOTE_OPEN: Micros = 10 * MINUTE;

/// For each entry, the place of the one that it answers and of the first in its discussion.
pub(super) fn link<'a>(
    entries: &'a [Entry],
    channel: Channel,
    name_of: impl Fn(&Entry) -> &'a str,
) -> (Vec<Option<usize>>, Vec<usize>) {
    let mut groups = Groups::apart(entries.len());
    let mut parents: Vec<_> = entries.iter().map(|entry| entry.parent).collect();
    entries.iter().enumerate().for_each(|(place, entry)| groups.join(place, entry.group.unwrap_or(place)));
    let (links, size_max) = match channel {
        Channel::Document => (Vec::new(), 0),
        Channel::Email => (by_subject(entries), usize::MAX),
        _ => (inferred(entries, channel, name_of), INFERRED_THREAD_MESSAGES_MAX),
    };
    for (place, parent) in links {
        if groups.size_of(parent) < size_max {
            parents[place] = Some(parent);
            groups.join(place, parent);
        }
    }
    (parents, (0..entries.len()).map(|place| groups.first_of(place)).collect())
}

fn by_subject(entries: &[Entry]) -> Vec<(usize, usize)> {
    let mut latest = HashMap::default();
    let titled = entries.iter().enumerate().filter(|(_, entry)| !entry.quote.subject.is_empty());
    let links = titled.filter_map(|(place, entry)| {
        let earlier = latest.insert(&entry.quote.subject, place)?;
        (entry.parent.is_none() && entry.quote.subject_answers).then_some((place, earlier))
    });
    links.collect()
}

fn inferred<'a>(entries: &'a [Entry], channel: Channel, name_of: impl Fn(&Entry) -> &'a str) -> Vec<(usize, usize)> {
    // Where a platform sets threads apart, the talk around them is no part of them.
    let sets_apart = matches!(channel, Channel::Slack | Channel::Teams | Channel::GoogleChat);
    let loose: Vec<_> = (0..entries.len()).filter(|&place| !sets_apart || entries[place].group.is_none()).collect();
    let line = |&place: &usize| {
        let (entry, quote) = (&entries[place], &entries[place].quote);
        let parent = entry.parent.and_then(|parent| loose.binary_search(&parent).ok());
        infer::Line {
            author: quote.author,
            name: name_of(entry),
            sent_at: quote.sent_at,
            text: &quote.words,
            mentions: &quote.mentions,
            parent,
        }
    };
    let lines: Vec<_> = loose.iter().map(line).collect();
    let (mut links, mut exchanges, mut motion) = (Vec::new(), Exchanges::default(), None);
    for (at, guess) in infer::parents(&lines).into_iter().enumerate().filter(|&(at, _)| !entries[loose[at]].is_reply) {
        let parent = exchanges.place(&lines[..=at], guess);
        let parent = ballot(&lines[..=at], &mut motion).or(parent);
        links.extend(parent.map(|parent| (loose[at], loose[parent])));
    }
    links
}

/// The motion that the last of `lines` votes on, if it is a vote. `motion` is the latest that was put.
fn ballot(lines: &[infer::Line], motion: &mut Option<usize>) -> Option<usize> {
    let line = lines.last()?;
    let begins = |start: &&str| line.text.get(..start.len()).is_some_and(|text| text.eq_ignore_ascii_case(start));
    if ["[vote]", "#vote ", "#startvote"].iter().any(begins) {
        *motion = Some(lines.len() - 1);
    }
    let is_open = |&at: &usize| elapsed(lines[at].sent_at, line.sent_at).is_some_and(|gap| gap < VOTE_OPEN);
    motion.filter(|_| ["+1", "-1", "+0"].iter().any(begins)).filter(is_open)
}

/// For each mail, the place of the first in its thread.
pub(crate) fn mail_roots(entries: &[Entry]) -> Vec<usize> {
    link(entries, Channel::Email, |_| "").1
}
