//! How can the other side check that a produced item was in the log, and was not altered or made up?
//!
//! A checkpoint fixes the hash of each event's header, and a header fixes the hash of its sealed payload. So an item's
//! proof is its event's inclusion proof, the sealed payload, and the key. The recipient opens the payload, and compares
//! what it holds with the produced files that the proof claims.
//!
//! The key opens the whole payload. So [`Proofs`] looks at what it would open, gives it only if all of that is produced,
//! and lists every other item with the reason. The checker insists that each produced file is in one of the two lists.
//! `docs/proofs.md` has the formats.

mod check;
mod event;
mod lines;
mod payload;
mod rsmf_file;
mod writer;

use annals_archive::Error;
pub use check::ProofReport;
pub(super) use check::check;
use serde::{Deserialize, Serialize};
pub use writer::Proofs;

use super::{Format, Request, Result};

pub const CHECKPOINT: &str = "proofs/checkpoint";
pub const PROVED: &str = "proofs/proofs.jsonl";
pub const OMITTED: &str = "proofs/omitted.jsonl";

/// That a produced file holds a part of an event's payload.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claim {
    pub path: String,
    pub holds: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    /// The stored bytes of a mail or a document.
    Original,
    /// By its index among the wording's attachments, from 0.
    Attachment(usize),
    /// A `.txt` file of text that was extracted from those. It is accounted for, and not proved.
    Text,
    /// An RSMF file has the message as an event. Only [`Proofs::add_event`] claims this.
    Event,
}

/// Why an item has no proof. The recipient is told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    Withheld,
    Masked,
    Redacted,
    /// Only a message's current wording is proved.
    EarlierVersion,
    /// The file was made for the export, and is no stored bytes.
    Composed,
    OriginalLeftOut,
    AttachmentLeftOut,
    /// The source's record has words that the message does not show, or may have until it is read again.
    OtherWords,
    /// The payload also says what became of other records of its batch.
    OtherRecords,
    /// A later event corrected what this one says, or the produced copy was changed.
    Differs,
    TooLarge,
}

/// Of messages. One whose earlier versions are produced counts as without proof, whatever is proved of its current one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProofCounts {
    pub proved: u64,
    /// Not among `proved`: their payloads do not commit to their keys.
    pub uncommitted: u64,
    pub without_proof: u64,
}

impl ProofCounts {
    fn count_proof(&mut self, is_committed: bool) {
        *if is_committed { &mut self.proved } else { &mut self.uncommitted } += 1;
    }
}

pub(super) fn check_request(Request { proofs, format, .. }: &Request) -> Result<()> {
    if *proofs && matches!(format, Format::Jsonl | Format::Csv | Format::Mbox) {
        let problem = format!("an export as {format} cannot have proofs, since it does not hold messages as stored");
        return Err(Error::invalid(problem, "use --format eml for mail, or --format rsmf for chat").into());
    }
    Ok(())
}
