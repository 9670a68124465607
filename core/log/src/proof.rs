//! How is a proof written down, and what does it show to someone who has no log?

use std::fmt;

use annals_disk::Fault;
use annals_proto::{EventKind, Header, Position};
use base64::{Engine, engine::general_purpose::STANDARD as BASE64};
use prost::Message;

use crate::{
    Checkpoint, Hash, Trust, Verification,
    checkpoint::decimal,
    hash, hex,
    merkle::{leaf_hash, verify_consistency, verify_inclusion},
    trust::{seen_by, time},
};

const INCLUSION_HEADING: &str = "c2sp.org/tlog-proof@v1";
const HASHES_MAX: usize = 63;

/// A C2SP tlog-proof that an event is in a checkpoint's log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Inclusion {
    /// The event's stored header, as the proof's extra data. Its BLAKE3 hash is the tree's entry.
    pub header: Vec<u8>,
    pub index: Position,
    pub hashes: Vec<Hash>,
    pub checkpoint: String,
}

/// That a checkpoint's log begins with an earlier one. It is written as a request to a C2SP witness is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consistency {
    pub old_size: u64,
    pub hashes: Vec<Hash>,
    pub checkpoint: String,
}

fn write_rest(out: &mut fmt::Formatter<'_>, hashes: &[Hash], checkpoint: &str) -> fmt::Result {
    hashes.iter().try_for_each(|hash| writeln!(out, "{}", BASE64.encode(hash)))?;
    write!(out, "\n{checkpoint}")
}

fn read_hashes<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Vec<Hash>> {
    let hashes = lines.take(HASHES_MAX + 1).map(|line| BASE64.decode(line).ok()?.try_into().ok());
    hashes.collect::<Option<Vec<_>>>().filter(|hashes| hashes.len() <= HASHES_MAX)
}

impl fmt::Display for Inclusion {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{INCLUSION_HEADING}\nextra {}\nindex {}", BASE64.encode(&self.header), self.index)?;
        write_rest(out, &self.hashes, &self.checkpoint)
    }
}

impl fmt::Display for Consistency {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "old {}", self.old_size)?;
        write_rest(out, &self.hashes, &self.checkpoint)
    }
}

impl Inclusion {
    pub fn parse(text: &str) -> Option<Self> {
        let (start, checkpoint) = text.strip_prefix(INCLUSION_HEADING)?.strip_prefix('\n')?.split_once("\n\n")?;
        let mut lines = start.split('\n');
        let header = BASE64.decode(lines.next()?.strip_prefix("extra ")?).ok()?;
        let index = decimal(lines.next()?.strip_prefix("index ")?)?;
        Some(Self { header, index, hashes: read_hashes(lines)?, checkpoint: checkpoint.into() })
    }

    /// The event's header, if the proof leads from it to the checkpoint's root.
    pub fn header_in(&self, checkpoint: &Checkpoint) -> Option<Header> {
        let header = Header::decode(&self.header[..]).ok();
        header.filter(|header| header.position == self.index && self.leads_to(checkpoint))
    }

    pub(crate) fn leads_to(&self, checkpoint: &Checkpoint) -> bool {
        verify_inclusion(self.index, checkpoint.size, &leaf_hash(&hash(&self.header)), &self.hashes, &checkpoint.root)
    }

    fn check(&self, trust: &Trust, report: &mut Verification) -> Result<(), Fault> {
        let checkpoint = open(&self.checkpoint, trust, report)?;
        let header = self.header_in(&checkpoint);
        let header =
            header.ok_or_else(|| Fault::at(self.index, "the proof does not lead from the event to the root"))?;
        let kind = match header.kind() {
            EventKind::Content => "content",
            EventKind::Audit => "an audit entry",
            EventKind::Note => "a reason",
        };
        let (at, payload) = (time(header.recorded_at), hex(&header.payload_hash));
        report.checked.push(format!("event {} is among them: {kind}, recorded at {at} by the log's clock", self.index));
        report.checked.push(format!("its sealed payload has the BLAKE3 hash {payload}"));
        report.not_checked.push("what the event says, and whether it was purged later".into());
        if !trust.checkpoints.is_empty() {
            let is_same = |note: &String| Checkpoint::claimed_by(note).is_ok_and(|given| given == checkpoint);
            if !trust.checkpoints.iter().any(is_same) {
                return Err(Fault::new("the proof leads to another checkpoint than the one given"));
            }
            report.checked.push("that is the checkpoint that was given".into());
        } else if trust.witnesses.is_empty() {
            report.not_checked.push("whether others are shown the same log: that needs a witness".into());
        }
        Ok(())
    }
}

impl Consistency {
    pub fn parse(text: &str) -> Option<Self> {
        let (start, checkpoint) = text.split_once("\n\n")?;
        let mut lines = start.split('\n');
        let old_size = decimal(lines.next()?.strip_prefix("old ")?)?;
        Some(Self { old_size, hashes: read_hashes(lines)?, checkpoint: checkpoint.into() })
    }

    pub fn joins(&self, old: &Checkpoint, new: &Checkpoint) -> bool {
        old.size == self.old_size && verify_consistency(old.size, new.size, &old.root, &self.hashes, &new.root)
    }

    fn check(&self, trust: &Trust, report: &mut Verification) -> Result<(), Fault> {
        let (new, size) = (open(&self.checkpoint, trust, report)?, self.old_size);
        let starts_it = |note: &&String| Checkpoint::claimed_by(note).is_ok_and(|claim| claim.size == size);
        let old = trust.checkpoints.iter().find(starts_it);
        let old =
            old.ok_or_else(|| Fault::new(format!("the proof starts at {size} events, and no given checkpoint does")))?;
        let (old, _) = Checkpoint::open_with(old, &trust.keys)
            .map_err(|error| Fault::new(format!("the given checkpoint is not that log's: {error}")))?;
        if !self.joins(&old, &new) {
            return Err(Fault::new(
                "the proof does not join the checkpoints: it was altered, or the log was rewritten",
            ));
        }
        report.checked.push(format!("they begin with the {size} events of the given checkpoint"));
        report.not_checked.push("the events themselves, and who signed them: that needs the log".into());
        Ok(())
    }
}

fn open(note: &str, trust: &Trust, report: &mut Verification) -> Result<Checkpoint, Fault> {
    let (checkpoint, key) = Checkpoint::open_with(note, &trust.keys)
        .map_err(|error| Fault::new(format!("the proof's checkpoint is not that log's: {error}")))?;
    (report.events, report.key) = (checkpoint.size, Some(key.to_string()));
    report.checked.push(format!("{} signed a checkpoint of {} events", checkpoint.origin, checkpoint.size));
    for witness in &trust.witnesses {
        report.checked.push(seen_by(witness, &[note.into()])?);
    }
    Ok(checkpoint)
}

/// `None` if `text` is neither kind of proof. One of consistency needs the earlier checkpoint in `trust`.
pub fn check(text: &str, trust: &Trust) -> Option<Verification> {
    let mut report = Verification::default();
    let outcome = match Inclusion::parse(text) {
        Some(proof) => proof.check(trust, &mut report),
        None => Consistency::parse(text)?.check(trust, &mut report),
    };
    report.faults.extend(outcome.err());
    Some(report.concluded())
}
