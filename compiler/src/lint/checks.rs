//! What can lint find, how grave is it, and what mends it?

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// A page cannot be trusted as it stands.
    Fault,
    Advice,
}

/// The faults come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Check {
    CitesForgotten,
    OutsideAudience,
    QuotationMismatch,
    WrongAttribution,
    CitesSuperseded,
    UnresolvedCitation,
    MissingCitation,
    DamagedSource,
    EditedByHand,
    MissingPage,
    DiffersFromRebuild,
    RebuildFailed,
    BrokenLink,
    OrphanPage,
    MissingField,
    InconsistentSources,
    InvalidTag,
    DanglingTicket,
    NotCompiled,
    Stale,
    SourceChanged,
    Contradiction,
    TopicWithoutPage,
    Unreviewed,
    MissingFromIndex,
    PageTooLong,
    LogTooLong,
    Drift,
    MonitorFailing,
    ProcessorChanged,
}

impl Check {
    pub fn severity(self) -> Severity {
        if self < Self::NotCompiled { Severity::Fault } else { Severity::Advice }
    }

    pub fn help(self) -> &'static str {
        match self {
            Self::DamagedSource => "run `annals verify`, and put the damaged files back from a copy",
            Self::EditedByHand => {
                "`annals compile` replaces it; to make a change last, edit the message or run `annals correct ID TEXT`"
            }
            Self::DiffersFromRebuild => {
                "`annals replay` replaces the pages; unless the views were tampered with, this is a bug"
            }
            Self::RebuildFailed => "check the disk's free space, and run `annals verify`",
            Self::MissingPage | Self::NotCompiled | Self::Stale | Self::SourceChanged => "run `annals compile`",
            Self::Contradiction => "say which is right with `annals correct ID TEXT --retract` on the other",
            Self::TopicWithoutPage => "raise `topics` under [thresholds] in the schema, or add it to `ignore`",
            Self::Unreviewed => "`annals derived list` shows what waits; approve or reject it",
            Self::PageTooLong | Self::LogTooLong => "a wiki with a narrower scope has shorter pages",
            Self::Drift => "`annals show ID` gives what it says now; check whatever relied on the earlier words",
            Self::MonitorFailing => "correct it in annals.toml, and try it with `annals monitor run NAME`",
            Self::ProcessorChanged => "if the change is yours, run `annals processor trust` again",
            _ => "`annals replay` builds the pages anew; if this stays, it is a bug",
        }
    }
}

/// As JSON spells it.
fn spell(value: impl Serialize, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    out.pad(serde_json::json!(value).as_str().unwrap_or_default())
}

impl fmt::Display for Check {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        spell(self, out)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        spell(self, out)
    }
}
