//! Which nodes are there, and which of them writes? Kafka puts their beacons in one order, and all read the same.
//!
//! The first claim to a term wins it. Being wrong here costs only time: fencing keeps the log whole.

use std::{collections::BTreeMap, time::Duration};

use annals_proto::Beacon;

#[derive(Clone, Debug)]
pub struct Member {
    pub beacon: Beacon,
    /// Counted only while we were in touch with Kafka ourselves.
    pub silent_for: Duration,
}

#[derive(Default)]
pub(crate) struct Roster {
    pub term: u64,
    /// The winner's node and run, until it lets go.
    leader: Option<(String, u64)>,
    pub members: BTreeMap<String, Member>,
}

impl Roster {
    pub fn hear(&mut self, mut beacon: Beacon, age: Duration) {
        let lets_go = |(node, run): &(String, u64)| *node == beacon.node && (*run != beacon.run || !beacon.claims);
        if beacon.term > self.term || self.leader.as_ref().is_some_and(lets_go) {
            self.leader = None;
        }
        if beacon.claims && beacon.term >= self.term && self.leader.is_none() {
            self.leader = Some((beacon.node.clone(), beacon.run));
        }
        self.term = self.term.max(beacon.term);
        if beacon.removed {
            beacon.address.clear();
        }
        self.members.insert(beacon.node.clone(), Member { beacon, silent_for: age });
    }

    pub fn pass(&mut self, time: Duration) {
        self.members.values_mut().for_each(|member| member.silent_for += time);
    }

    /// However long it has been silent.
    pub fn leader(&self) -> Option<&Member> {
        self.members.get(&self.leader.as_ref()?.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn leader_after(beacons: &[(&str, u64, u64, bool)]) -> Option<String> {
        let mut roster = Roster::default();
        for &(node, run, term, claims) in beacons {
            roster.hear(Beacon { node: node.into(), run, term, claims, ..Beacon::default() }, Duration::ZERO);
        }
        roster.leader().map(|member| member.beacon.node.clone())
    }

    #[test]
    fn the_first_claim_to_the_highest_term_wins() {
        let (a, b) = (Some("a".to_owned()), Some("b".to_owned()));
        assert_eq!(leader_after(&[("a", 1, 1, true), ("b", 2, 1, true), ("b", 2, 1, false)]), a);
        assert_eq!(leader_after(&[("a", 1, 1, true), ("b", 2, 2, true), ("a", 1, 1, true)]), b, "a woke too late");
        assert_eq!(leader_after(&[("a", 1, 1, true), ("a", 1, 1, false)]), None, "a let go");
        assert_eq!(leader_after(&[("a", 1, 1, true), ("a", 9, 0, false)]), None, "a started again");
        assert_eq!(leader_after(&[("b", 2, 2, false), ("a", 1, 2, true)]), a, "compaction took a's first claim");
    }
}
