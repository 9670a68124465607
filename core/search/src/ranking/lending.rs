//! What is a message worth, given the messages around it?

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::{
    context::{Kind, Line},
    matches::Matches,
    weights::{AFTER, BEFORE, QUESTION, REPETITION, ROOT, STRETCH, STRETCH_DAMPING, STRETCH_MESSAGES},
};
use crate::{
    marks::Marks,
    sight::{Place, Sight},
};

/// How many messages on either side of a seed may be results: in a flow, and in a thread.
const CANDIDATES_IN_FLOW: usize = 2;
const CANDIDATES_IN_THREAD: usize = 8;

/// Each concept counts by itself, so that a message and its context score most where together they cover the query.
fn worth(matches: &Matches, near: &[f32], wide: &[f32]) -> f32 {
    let of_concept = |((worth, near), wide): ((&f32, &f32), &f32)| {
        let near = near / (1.0 + REPETITION * near) * (1.0 + REPETITION / 2.0);
        worth * (near + STRETCH * wide / (wide + STRETCH_DAMPING))
    };
    matches.worth.iter().zip(near).zip(wide).map(of_concept).sum()
}

pub(super) fn alone(matches: &Matches, place: Place) -> f32 {
    let strengths = matches.strengths(place);
    worth(matches, &strengths, &strengths)
}

/// Gives `take` each member of the line that is near a seed, with its worth and the meaning in its stretch.
pub(super) fn along(
    line: &Line,
    seeds: &HashSet<Place>,
    matches: &Matches,
    meaning_of: impl Fn(Place) -> f32,
    sight: &Sight<'_>,
    mut take: impl FnMut(Place, f32, f32),
) {
    let members = &line.members;
    let around = |at: usize, reach: usize| {
        (at.saturating_sub(reach)..members.len().min(at + reach + 1)).filter(move |&other| line.are_near(at, other))
    };
    let reach = if line.kind == Kind::Flow { CANDIDATES_IN_FLOW } else { CANDIDATES_IN_THREAD };
    let seeds = (0..members.len()).filter(|&at| seeds.contains(&members[at].place));
    let candidates: BTreeSet<_> = seeds.flat_map(|at| around(at, reach)).collect();
    let marks = |at: usize| sight.segments[members[at].place.0].marks(members[at].place.1);
    let as_previous = |at: usize| if marks(at).has(Marks::ASKS) { QUESTION } else { BEFORE[0] };
    let has_root = line.kind == Kind::Thread;
    let mut known = vec![None; members.len()];
    for at in candidates {
        // One that names its parent does not answer whatever happened to come before it.
        let follows = line.kind != Kind::Flow || !marks(at).has(Marks::REPLY);
        let (mut near, mut wide) = (vec![0.0; matches.worth.len()], vec![0.0; matches.worth.len()]);
        let far_root = (has_root && at >= STRETCH_MESSAGES).then_some(0);
        let mut meaning = 0.0;
        for other in around(at, STRETCH_MESSAGES - 1).chain(far_root) {
            let distance = at.abs_diff(other);
            let nearness = (1.0 - distance as f32 / STRETCH_MESSAGES as f32).max(0.0);
            meaning += nearness * meaning_of(members[other].place);
            let strengths = known[other].get_or_insert_with(|| matches.strengths(members[other].place));
            if strengths.is_empty() {
                continue;
            }
            let lent = match distance {
                0 => 1.0,
                1 | 2 if other > at => AFTER[distance - 1],
                1 if follows => as_previous(other),
                _ if has_root && other == 0 => (ROOT * as_previous(0)).max(BEFORE[1]),
                2 if follows => BEFORE[1],
                _ => 0.0,
            };
            for ((near, wide), strength) in near.iter_mut().zip(&mut wide).zip(strengths.iter()) {
                *near += lent * strength;
                *wide += nearness * strength;
            }
        }
        take(members[at].place, worth(matches, &near, &wide), meaning);
    }
}
