//! Counting messages over time.

use std::collections::BTreeMap;

use annals_proto::{Channel, DAY};
use annals_search::TextSearch;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

use crate::{Context, Operation, Result, Right, timestamp};

/// The dated messages that the actor may read, by day in UTC and by channel, oldest first.
#[derive(Serialize, Deserialize)]
pub struct CountActivity {}

#[derive(Serialize, Deserialize)]
pub struct DayCount {
    /// As 2026-03-14.
    pub day: String,
    pub channel: Channel,
    pub messages: u64,
}

impl Operation for CountActivity {
    const NAME: &'static str = "count_activity";
    const RIGHT: Right = Right::Read;
    type Output = Vec<DayCount>;

    fn run(self, context: &Context<'_>) -> Result<Vec<DayCount>> {
        let counts = TextSearch::of(context.archive())?.count_by_day(&context.actor.access())?;
        let dated = BTreeMap::from_iter(counts).into_iter().filter_map(|((day, channel), messages)| {
            let day = Offset::UTC.to_datetime(timestamp(day.checked_mul(DAY)?)?).date().to_string();
            Some(DayCount { day, channel, messages })
        });
        Ok(dated.collect())
    }
}
