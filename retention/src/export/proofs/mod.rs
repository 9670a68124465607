//! How can the other side check that a produced item was in the log, and was not altered or made up?
//!
//! A checkpoint fixes the hash of each event's header, and a header fixes the hash of its sealed payload. So an item's
//! proof is its event's inclusion proof, the sealed payload, and the key. The recipient opens the payload, and compares
//! what it holds with the produced files that the proof claims.
//!
//! The key opens the whole payload. So [`Proofs`] looks at what it would open, gives it only if all of that is produced,
//! and lists everything else with the reason. The checker insists that each produced file is in one of the two lists.
//! `docs/proofs.md` has the formats.

mod candidate;
mod check;
mod envelope;
mod event;
mod lines;
mod payload;
mod report;
mod rsmf_file;
mod writer;

use std::fmt;

use annals_archive::Error;
pub(super) use check::check;
pub use report::{Finding, ProofCounts, ProofReport, Verdict};
use serde::{Deserialize, Serialize};
pub use writer::Proofs;

use super::{Format, Request, Result};

pub const CHECKPOINT: &str = "proofs/checkpoint";
pub const PROVED: &str = "proofs/proofs.jsonl";
pub const OMITTED: &str = "proofs/omitted.jsonl";
const STAMPS: &str = "proofs/stamps/";

/// That a produced file holds a part of an event's payload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub path: String,
    pub holds: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// The stored bytes of a mail or a document.
    Original,
    /// By its index among the wording's attachments, from 0.
    Attachment(usize),
    /// An RSMF file has the message as an event. Only [`Proofs::add_event`] claims this.
    Event,
}

/// Why something has no proof. The recipient is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Withheld,
    Masked,
    Redacted,
    EarlierVersion,
    Composed,
    OriginalLeftOut,
    AttachmentLeftOut,
    EnvelopeLeftOut,
    OtherWords,
    OtherRecords,
    Differs,
    TooLarge,
    /// Of a file that is no item.
    Metadata,
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Withheld => "it is withheld",
            Self::Masked => "a part of it is masked",
            Self::Redacted => "a part of it was redacted",
            Self::EarlierVersion => "it is an earlier version, or its record holds one",
            Self::Composed => "it was composed for the export, and is no stored bytes",
            Self::OriginalLeftOut => "its key would open an original that is not produced",
            Self::AttachmentLeftOut => "its key would open an attachment that is not produced",
            Self::EnvelopeLeftOut => "its key would show senders or recipients that its headers do not",
            Self::OtherWords => "its key may open words that the message does not show",
            Self::OtherRecords => "its key would show what became of other records of its import",
            Self::Differs => "what is produced is not what its event holds",
            Self::TooLarge => "its payload is too large to check",
            Self::Metadata => "it is a load file, a log or extracted text, made for the export",
        })
    }
}

pub(super) fn check_request(Request { proofs, format, .. }: &Request) -> Result<()> {
    if *proofs && matches!(format, Format::Jsonl | Format::Csv | Format::Mbox) {
        let problem = format!("an export as {format} cannot have proofs, since it does not hold messages as stored");
        return Err(Error::invalid(problem, "use --format eml for mail, rsmf for chat, or dat for both").into());
    }
    Ok(())
}
