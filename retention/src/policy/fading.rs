//! How much of its rank does a message keep? Fading hides nothing, and is worked out when a search is made.

use std::cmp::Reverse;

use annals_proto::{MessageId, MessageRow, Micros, RetentionRule};
use annals_select::Subject;

use super::{
    Begins, InForce, Tier,
    period::{DAY, end},
};

impl InForce {
    /// 1 until `fade_after` has run, a half after twice that time, a third after three times, and never 0.
    /// `kind` and `tags` are an agent's note's. Of the most specific rules that fade it, the fastest counts.
    pub fn fade(&self, id: MessageId, row: &MessageRow, kind: &str, tags: &[String], now: Micros) -> f64 {
        let is_meant = |rule: &RetentionRule| {
            (rule.types.is_empty() || rule.types.iter().any(|it| it == kind))
                && (rule.tags.is_empty() || rule.tags.iter().any(|it| tags.contains(it)))
        };
        let covering =
            self.covering(&Subject::of_row(id, row)).into_iter().filter(|it| it.surely_in != 0 && is_meant(it.rule));
        let shares = covering.filter_map(|covering| {
            let period = covering.rule.fade_after?;
            let Begins::At(start) = covering.begins else { return Some((Reverse(Tier::of(covering.rule)), 1.0)) };
            let from = end(period, start);
            let (past, pace) = (now.saturating_sub(from).max(0), from.saturating_sub(start).max(1));
            // With no period at all, it falls by the day.
            let pace = if from == start { DAY } else { pace };
            Some((Reverse(Tier::of(covering.rule)), 1.0 / (1.0 + past as f64 / pace as f64)))
        });
        shares.min_by(|one, other| one.0.cmp(&other.0).then(one.1.total_cmp(&other.1))).map_or(1.0, |(_, share)| share)
    }
}
