//! How alive is a note, and how likely is it to work next time?
//!
//! Both follow ACT-R (Anderson and others, 2004): base-level activation for the first, and for the second a utility
//! that each outcome moves part of the way towards itself.

use annals_proto::Micros;

use super::Entry;

const DAY: f64 = 86_400e6;
/// ACT-R's usual rate.
const DECAY: f64 = 0.5;
/// What a note's earlier outcomes still count after one more of its own.
const KEPT_PER_OWN_OUTCOME: f64 = 0.8;
/// And after one of a rival's. Slowly, so that what failed long ago is tried again once the favourite stops working.
const KEPT_PER_RIVAL_OUTCOME: f64 = 0.99;

/// The logarithm of a sum over its writing and each success: (1 + age in days)^-0.5. It is 0 for a new note.
pub(super) fn base_level(note: &Entry, outcomes: &[&Entry], now: Micros) -> f64 {
    let practice = outcomes.iter().filter(|outcome| outcome.succeeded == Some(true)).chain([&note]);
    practice.map(|entry| (1.0 + now.saturating_sub(entry.at).max(0) as f64 / DAY).powf(-DECAY)).sum::<f64>().ln()
}

/// A half for a note that was never tried. `contest` is the ids of the outcomes of the notes that it competes with,
/// in rising order.
pub(super) fn chance_of_success(outcomes: &[&Entry], contest: &[u64]) -> f64 {
    let (mut successes, mut failures, mut own_in_contest) = (0.0, 0.0, 0);
    for (later, outcome) in outcomes.iter().rev().enumerate() {
        let found = contest.binary_search(&outcome.id.0);
        let rivals = contest.len() - found.map_or_else(|place| place, |place| place + 1) - own_in_contest;
        own_in_contest += usize::from(found.is_ok());
        let weight = KEPT_PER_OWN_OUTCOME.powf(later as f64) * KEPT_PER_RIVAL_OUTCOME.powf(rivals as f64);
        *(if outcome.succeeded == Some(true) { &mut successes } else { &mut failures }) += weight;
    }
    (successes + 1.0) / (successes + failures + 2.0)
}
