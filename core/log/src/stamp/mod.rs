//! By when did the log hold an event? An RFC 3161 authority signs the time and the SHA-256 of a checkpoint.
//!
//! A checkpoint's root covers every event before its size, so one stamp dates them all: with stamps at sizes 40 and
//! 90, event 40 existed by the time of the second. A stamp is two files, the checkpoint and the authority's reply as
//! it came, so that `openssl ts -verify` reads them too. It counts only once its checkpoint is tied to the history in
//! question: to the log's own root at that size (`kept`), or by a proof to a later checkpoint (`carried`).

mod algorithms;
mod carried;
mod kept;
mod roots;
mod token;

use std::fmt;

use annals_disk::Fault;
use annals_proto::{Position, wording::counted};
pub use carried::check_carried;
use jiff::Timestamp;
pub use kept::Stamps;
pub use roots::Roots;
use serde::{Deserialize, Serialize};
pub use token::{Token, TokenError, request};

use crate::Verification;

/// A year of hourly stamps would bury the rest of a report.
const LINES_MAX: usize = 10;
pub const NO_STAMP: &str = "roots for time stamps were given, but there is no time stamp here";

/// One that is soundly signed, and whose checkpoint is part of the history that was checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// It covers the log's first so many events.
    pub size: u64,
    /// The authority's time plus the inaccuracy that it admits, rounded up to a second.
    pub existed_by: Timestamp,
    /// The subject of its certificate. Anyone can claim any, unless it is trusted.
    pub authority: String,
    /// Its certificate led to one of the given roots at the stamp's time.
    pub trusted: bool,
    /// Why it did not, if roots were given.
    pub distrust: Option<String>,
}

impl Stamp {
    pub fn new(size: u64, token: &Token, roots: &Roots) -> Self {
        let verdict = (!roots.is_empty()).then(|| roots.vouch_for(token));
        Self {
            size,
            existed_by: token.existed_by,
            authority: token.authority(),
            trusted: verdict == Some(Ok(())),
            distrust: verdict.and_then(Result::err),
        }
    }

    /// If the given roots disown its authority.
    pub fn fault(&self) -> Option<String> {
        let (Self { size, authority, .. }, why) = (self, self.distrust.as_ref()?);
        Some(format!("the time stamp of {size} events is by {authority}, which is not trusted: {why}"))
    }

    /// Of `stamps`, which are smallest first, the first that covers the event.
    pub fn covering(stamps: &[Self], position: Position) -> Option<&Self> {
        stamps.get(stamps.partition_point(|stamp| stamp.size <= position))
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let source = match (self.trusted, &self.distrust) {
            (true, _) => "the trusted authority",
            (false, None) => "an unchecked authority named",
            (false, Some(_)) => "an untrusted authority named",
        };
        write!(out, "the first {} events existed by {}, says {source} {}", self.size, self.existed_by, self.authority)
    }
}

impl Verification {
    /// Says what `stamps`, which are smallest first, show. An authority that the roots disown is a fault.
    pub fn add_stamps(&mut self, stamps: Vec<Stamp>) {
        self.faults.extend(stamps.iter().filter_map(Stamp::fault).map(Fault::new));
        let standing = Vec::from_iter(stamps.iter().filter(|stamp| stamp.distrust.is_none()));
        let left_out = LINES_MAX / 2..standing.len().saturating_sub(LINES_MAX / 2);
        for (index, stamp) in standing.iter().enumerate() {
            if !left_out.contains(&index) {
                self.checked.push(stamp.to_string());
            } else if index == left_out.start {
                self.checked.push(format!("and so on for {}", counted(left_out.len() as u64, "more time stamp")));
            }
        }
        if standing.iter().any(|stamp| !stamp.trusted) {
            let gap = "the time-stamping authority: without --stamp-roots, anyone could have made those stamps";
            self.not_checked.push(gap.into());
        } else if !standing.is_empty() {
            self.not_checked.push("whether a time-stamping authority's certificate was revoked".into());
        }
        self.stamps = stamps;
    }

    /// Whoever gives roots expects stamps, and must not take their removal for a pass.
    pub(crate) fn expect_stamps(&mut self, roots: &Roots) {
        if !roots.is_empty() && self.stamps.is_empty() && self.faults.is_empty() {
            self.faults.push(Fault::new(NO_STAMP));
        }
    }
}
