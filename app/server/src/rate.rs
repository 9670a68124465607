//! Has this token asked too much? Each may use a second's requests at once, and earns them back evenly.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use annals_proto::Position;
use parking_lot::Mutex;

const BURST: Duration = Duration::from_secs(1);

pub struct Rates {
    /// What one request costs. Zero if there is no limit.
    cost: Duration,
    /// When each token will have earned back all that it has used.
    rested_at: Mutex<HashMap<Position, Instant>>,
}

impl Rates {
    pub fn new(per_second: u32) -> Self {
        Self { cost: BURST.checked_div(per_second).unwrap_or_default(), rested_at: Mutex::default() }
    }

    pub fn admits(&self, token: Position, now: Instant) -> bool {
        let mut all = self.rested_at.lock();
        let rested_at = all.entry(token).or_insert(now);
        let after = now.max(*rested_at) + self.cost;
        let fits = after <= now + BURST;
        if fits {
            *rested_at = after;
        }
        fits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_is_earned_back_and_spares_other_tokens() {
        let (rates, start) = (Rates::new(10), Instant::now());
        let admitted = |token, at| (0..100).filter(|_| rates.admits(token, at)).count();
        assert_eq!((admitted(1, start), admitted(2, start)), (10, 10));
        assert_eq!(admitted(1, start + Duration::from_millis(300)), 3);
        assert_eq!(admitted(1, start + Duration::from_secs(60)), 10);
    }
}
