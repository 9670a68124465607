//! Which messages are read together with these?
//!
//! A line is messages in the order of reading: part of a conversation's flow, or a message and its replies. Lines are
//! found at query time and only in sight, so a forgotten message leaves no trace, not even a gap.

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{Message, Reader, Result};
use annals_proto::{MessageId, Micros};
use tantivy::Term;

use crate::{
    failed,
    marks::Marks,
    schema::{DAY, FLOW_DAY, flow_day, flow_of},
    sight::{Place, Sight},
};

/// Messages of a flow that are farther apart than this are not each other's context.
const SILENCE: Micros = DAY / 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Member {
    pub sent: Micros,
    pub id: MessageId,
    pub place: Place,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Flow,
    /// The first member is the message that the others answer.
    Thread,
    /// Replies to a message that is not in sight.
    Replies,
}

pub(super) struct Line {
    pub kind: Kind,
    pub members: Vec<Member>,
}

impl Line {
    pub fn are_near(&self, one: usize, other: usize) -> bool {
        self.kind != Kind::Flow || self.members[one].sent.abs_diff(self.members[other].sent) <= SILENCE.unsigned_abs()
    }
}

pub(super) fn member(sight: &Sight<'_>, place: Place) -> Member {
    let segment = &sight.segments[place.0];
    Member { sent: segment.sent(place.1).unwrap_or(Micros::MIN), id: segment.id(place.1), place }
}

/// For each flow that a seed is in, what was sent there around the time of any of its seeds.
pub(super) fn flows(seeds: &[Place], sight: &Sight<'_>, reader: &Reader) -> Result<Vec<Line>> {
    let mut times = BTreeMap::<u64, Vec<Micros>>::new();
    for &(number, document) in seeds {
        let segment = &sight.segments[number];
        let flow = match segment.marks(document) {
            marks if !marks.has(Marks::FLOWS) => None,
            marks if marks.has(Marks::IN_TOPIC) => reader.row(segment.id(document))?.map(|row| flow_of(row.facts())),
            _ => segment.conversations(document).min(),
        };
        if let Some((flow, sent)) = flow.zip(segment.sent(document)) {
            times.entry(flow).or_default().push(sent);
        }
    }
    times.into_iter().map(|(flow, times)| flow_around(flow, times, sight)).collect()
}

fn flow_around(flow: u64, mut times: Vec<Micros>, sight: &Sight<'_>) -> Result<Line> {
    times.sort_unstable();
    let is_wanted = |sent: Micros| {
        let next = times.get(times.partition_point(|&time| time < sent.saturating_sub(SILENCE)));
        next.is_some_and(|&time| time <= sent.saturating_add(SILENCE))
    };
    let ends = times.iter().flat_map(|time| [time.saturating_sub(SILENCE), time.saturating_add(SILENCE)]);
    let mut members = Vec::new();
    for day in ends.map(|end| end.div_euclid(DAY).saturating_mul(DAY)).collect::<BTreeSet<_>>() {
        let term = Term::from_field_u64(FLOW_DAY, flow_day(flow, day));
        for (number, segment) in sight.segments.iter().enumerate() {
            let seen = sight.of(segment);
            let add = |document| {
                if let Some(sent) = segment.sent(document).filter(|&sent| is_wanted(sent))
                    && seen.sees_if_live(document)
                {
                    members.push(Member { sent, id: segment.id(document), place: (number, document) });
                }
            };
            if segment.overlaps(day, day.saturating_add(DAY)) {
                segment.each_holding(&term, add).map_err(failed)?;
            }
        }
    }
    members.sort_unstable();
    Ok(Line { kind: Kind::Flow, members })
}

/// The threads that these messages begin or are in.
pub(super) fn threads(seeds: &[Message], sight: &Sight<'_>, reader: &Reader) -> Result<Vec<Line>> {
    let mut roots = BTreeMap::<&[u8], Option<MessageId>>::new();
    for message in seeds {
        let (facts, marks) = (message.row.facts(), Marks::of(message, None));
        // A topic is a flow, and the line that the platform wrote to open it has all of it for replies.
        let topic = Some(&facts.thread).filter(|_| !marks.has(Marks::IN_TOPIC));
        for above in topic.into_iter().chain([&facts.parent]).filter(|above| !above.is_empty()) {
            roots.entry(above).or_default();
        }
        if !marks.has(Marks::SYSTEM) {
            roots.extend(message.identities.chunks(16).map(|identity| (identity, Some(message.id))));
        }
    }
    let mut lines = Vec::new();
    let in_sight = |id| sight.find(id).map(|place| member(sight, place));
    for (fingerprint, root) in roots {
        let mut members: Vec<_> = reader.naming(fingerprint)?.into_iter().filter_map(in_sight).collect();
        if members.is_empty() {
            continue;
        }
        let root = if root.is_some() { root } else { reader.identified_by(fingerprint)? }.and_then(in_sight);
        members.retain(|member| Some(*member) != root);
        members.sort_unstable();
        members.splice(..0, root);
        lines.push(Line { kind: if root.is_some() { Kind::Thread } else { Kind::Replies }, members });
    }
    Ok(lines)
}
