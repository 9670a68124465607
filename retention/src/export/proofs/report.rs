//! What is the recipient told of an export's proofs?

use annals_log::stamp::Stamp;
use annals_proto::{MessageId, Position};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Reason;

/// Of messages. One whose current version is proved, and whose earlier ones are produced, is also without proof.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProofCounts {
    pub proved: u64,
    /// Not among `proved`: their payloads do not commit to their keys.
    pub uncommitted: u64,
    pub without_proof: u64,
}

impl ProofCounts {
    pub(super) fn count_proof(&mut self, is_committed: bool) {
        if is_committed {
            self.proved += 1;
        } else {
            self.uncommitted += 1;
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ProofReport {
    #[serde(flatten)]
    pub counts: ProofCounts,
    /// Of the checkpoint.
    pub log_size: u64,
    /// It came from elsewhere, and not only from the export.
    pub checkpoint_given: bool,
    /// The first that covers each proved item, smallest first.
    pub stamps: Vec<Stamp>,
    /// By path. Every produced file has one, and an RSMF file has one for each event.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// `None` for a message of which nothing is produced.
    pub path: Option<String>,
    /// `None` for a file that is no item.
    pub id: Option<MessageId>,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "verdict", rename_all = "snake_case")]
pub enum Verdict {
    Proved {
        position: Position,
        /// By the log's own clock.
        recorded_at: Option<Timestamp>,
        /// By the first time stamp that covers it.
        existed_by: Option<Timestamp>,
        /// If not, whoever sealed the event could have made it open to something else under a second key.
        committed: bool,
    },
    /// The reason is the exporter's word, and cannot be checked.
    WithoutProof { reason: Reason },
}
