//! Which tags belong together? Those that occur together, and more so where the action worked (Hebb's rule).

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Entry, Memory};

/// A failure still shows that two subjects meet.
const FAILURE_STRENGTH: f64 = 0.25;
/// As if each tag had also occurred once alone, so that a single meeting makes no perfect link.
const DOUBT: f64 = 1.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub from: String,
    pub to: String,
    /// Between 0 and 1. It falls as either tag occurs without the other.
    pub weight: f64,
}

#[derive(Default)]
pub struct Links<'a> {
    occurrences: BTreeMap<&'a str, f64>,
    /// The lesser tag comes first.
    together: BTreeMap<(&'a str, &'a str), f64>,
}

impl Memory {
    pub fn links(&self) -> Links<'_> {
        self.links_where(|_| true)
    }

    /// Only those that touch one of `tags`.
    pub(super) fn links_from(&self, tags: &BTreeSet<&str>) -> Links<'_> {
        self.links_where(|tag| tags.contains(tag))
    }

    fn links_where(&self, is_wanted: impl Fn(&str) -> bool) -> Links<'_> {
        let mut links = Links::default();
        for Entry { tags, succeeded, .. } in self.standing().chain(&self.outcomes) {
            let strength = if *succeeded == Some(false) { FAILURE_STRENGTH } else { 1.0 };
            for (index, one) in tags.iter().enumerate() {
                *links.occurrences.entry(one).or_default() += 1.0;
                for other in tags[..index].iter().filter(|other| is_wanted(one) || is_wanted(other)) {
                    *links.together.entry(ordered(one, other)).or_default() += strength;
                }
            }
        }
        links
    }
}

fn ordered<'a>(one: &'a str, other: &'a str) -> (&'a str, &'a str) {
    (one.min(other), one.max(other))
}

impl<'a> Links<'a> {
    /// `None` if they never occurred together.
    pub fn between(&self, from: &'a str, to: &'a str) -> Option<Link> {
        let together = self.together.get(&ordered(from, to))?;
        let weight = together / ((self.occurrences[from] + DOUBT) * (self.occurrences[to] + DOUBT)).sqrt();
        Some(Link { from: from.into(), to: to.into(), weight })
    }

    /// Each pair once, the strongest first.
    pub fn all(&self) -> Vec<Link> {
        let mut all: Vec<_> = self.together.keys().filter_map(|&(from, to)| self.between(from, to)).collect();
        all.sort_by(|one, other| other.weight.total_cmp(&one.weight));
        all
    }
}
