//! What was kept outside the archive? Without it, a log can only be shown to agree with itself.

use annals_disk::Fault;
use jiff::Timestamp;

use crate::{
    Checkpoint,
    note::{self, NoteError, VerifierKey, WitnessKey},
    stamp::Roots,
};

#[derive(Clone, Default)]
pub struct Trust {
    /// Any that the archive has had.
    pub keys: Vec<VerifierKey>,
    /// Signed notes.
    pub checkpoints: Vec<String>,
    /// Each must have cosigned one of the checkpoints.
    pub witnesses: Vec<WitnessKey>,
    /// Each time stamp must be by an authority under one of these, if there are any.
    pub stamp_roots: Roots,
}

impl Trust {
    /// From what `annals key`, `annals checkpoint` and `annals witness key` printed. The error is a sentence.
    pub fn read(keys: &[String], checkpoints: &[String], witnesses: &[String]) -> Result<Self, String> {
        fn listed<const KIND: u8>(what: &str, texts: &[String]) -> Result<Vec<note::NamedKey<KIND>>, String> {
            let lists = texts.iter().map(|text| match note::NamedKey::list(&note::as_printed(text.as_bytes())) {
                Ok(keys) if !keys.is_empty() => Ok(keys),
                _ if !text.contains('+') => Err(format!("{what} is neither a verifier key nor a file that holds one")),
                _ => Err(format!("{what} is {}", NoteError::Key)),
            });
            lists.collect::<Result<Vec<_>, _>>().map(|lists| lists.concat())
        }
        let checkpoints = Vec::from_iter(checkpoints.iter().map(|text| note::as_printed(text.as_bytes())));
        for note in &checkpoints {
            Checkpoint::claimed_by(note).map_err(|error| format!("the checkpoint is {error}"))?;
        }
        let (keys, witnesses) = (listed("the key", keys)?, listed("the witness's key", witnesses)?);
        Ok(Self { keys, checkpoints, witnesses, stamp_roots: Roots::default() })
    }

    /// A sentence about the largest checkpoint that `witness` cosigned.
    pub(crate) fn newest_seen_by(&self, witness: &WitnessKey) -> Result<String, Fault> {
        seen_by(witness, &self.checkpoints)
    }
}

pub(crate) fn seen_by(witness: &WitnessKey, checkpoints: &[String]) -> Result<String, Fault> {
    let (name, mut newest) = (witness.name(), None);
    for note in checkpoints {
        match witness.seen_at(note).and_then(|seconds| Ok((Checkpoint::claimed_by(note)?.size, seconds))) {
            Ok(seen) => newest = newest.max(Some(seen)),
            Err(NoteError::Unsigned(_)) => {}
            Err(error) => return Err(Fault::new(error.to_string())),
        }
    }
    let (size, seconds) =
        newest.ok_or_else(|| Fault::new(format!("no checkpoint is cosigned by the witness {name}")))?;
    let at = time(i64::try_from(seconds).unwrap_or(i64::MAX).saturating_mul(1000));
    Ok(format!("the witness {name} saw these first {size} events at {at}"))
}

pub(crate) fn time(millis: i64) -> String {
    Timestamp::from_millisecond(millis).map_or_else(|_| "an impossible time".into(), |at| format!("{at:.0}"))
}
