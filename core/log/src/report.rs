//! What was shown, what was not, and where is the first fault? In sentences, for whoever has to rely on them.

use std::fmt;

use annals_disk::{Fault, StorageError};
use annals_proto::wording::counted;
use serde::{Deserialize, Serialize};

use crate::{Checkpoint, Entry, LogFiles, Trust, Verified, stamp::Stamp};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Verification {
    pub ok: bool,
    /// How many were found to be in order and signed.
    pub events: u64,
    /// The key that the log's end is signed under.
    pub key: Option<String>,
    /// That and the archive's earlier keys, oldest first.
    pub keys: Vec<String>,
    /// The time stamps that fit, smallest first.
    pub stamps: Vec<Stamp>,
    pub checked: Vec<String>,
    pub not_checked: Vec<String>,
    pub faults: Vec<Fault>,
    pub first_bad_position: Option<u64>,
}

impl Verification {
    pub const FAULTS_MAX: usize = 20;

    /// Gives the verdict on the faults so far.
    pub fn concluded(mut self) -> Self {
        self.first_bad_position = self.faults.iter().filter_map(|fault| fault.position).min();
        self.faults.truncate(Self::FAULTS_MAX);
        Self { ok: self.faults.is_empty(), ..self }
    }
}

impl fmt::Display for Verification {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.checked.iter().try_for_each(|line| writeln!(out, "checked      {line}"))?;
        self.not_checked.iter().try_for_each(|line| writeln!(out, "not checked  {line}"))?;
        self.faults.iter().try_for_each(|fault| writeln!(out, "FAULT        {fault}"))?;
        match self.first_bad_position {
            _ if self.ok => writeln!(out, "Verified."),
            Some(position) => writeln!(out, "Verification failed. The first bad position is {position}."),
            None => writeln!(out, "Verification failed."),
        }
    }
}

impl LogFiles {
    /// [`verify`](Self::verify), and the log's time stamps, with the findings added to `report`. `None` after a fault
    /// in the log itself.
    pub fn examine(
        &self,
        trust: &Trust,
        size: Option<u64>,
        report: &mut Verification,
        visit: &mut dyn FnMut(&Entry),
    ) -> Result<Option<Verified>, StorageError> {
        let stamped = self.stamps_to_check(size)?;
        let outcome = self.verify_with_roots_at(&stamped, trust, size, &mut |entry| {
            report.events = entry.header.position + 1;
            visit(entry);
            Ok(())
        });
        match outcome {
            Ok(verified) => {
                report.key = Some(verified.key.to_string());
                report.keys = verified.keys.iter().map(|held| held.key.to_string()).collect();
                report.checked.extend(verified.checked(trust));
                report.not_checked.extend(verified.not_checked(trust));
                self.check_stamps(&stamped, &verified, &trust.stamp_roots, report)?;
                Ok(Some(verified))
            }
            Err(StorageError::Damaged(fault)) => {
                let sound = report.events.min(fault.position.unwrap_or(u64::MAX));
                let line = format!("the first {sound} events form one hash chain, under the keys that it names itself");
                report.checked.extend((sound > 0).then_some(line));
                report.not_checked.push("anything else: checking stops at the log's first fault".into());
                report.faults.push(fault);
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }
}

fn given_sizes(trust: &Trust) -> impl Iterator<Item = u64> {
    trust.checkpoints.iter().filter_map(|note| Some(Checkpoint::claimed_by(note).ok()?.size))
}

impl Verified {
    fn checked(&self, trust: &Trust) -> Vec<String> {
        let causes = Vec::from_iter(self.purges_by_cause.iter().map(|(cause, count)| format!("{cause} {count}")));
        let causes = if causes.is_empty() { String::new() } else { format!(" (by cause: {})", causes.join(", ")) };
        let (entries, purges) = (self.audit_entries, counted(self.purges, "completed purge"));
        let mut checked = vec![
            format!("{} events form one hash chain, under {} good signatures", self.head.size(), self.batches),
            format!("{entries} audit entries form one chain, and authorise {purges}{causes}"),
        ];
        checked.extend(
            self.keys[1..]
                .iter()
                .map(|next| format!("at position {}, the archive's key handed over to {}", next.position, next.key)),
        );
        checked.extend(
            self.own_checkpoint.map(|size| format!("the log agrees with its own checkpoint, of {size} events")),
        );
        checked.extend((!trust.keys.is_empty()).then(|| "the log is signed under the key that was given".into()));
        checked
            .extend(given_sizes(trust).map(|size| format!("the log extends the given checkpoint, of {size} events")));
        checked.extend(trust.witnesses.iter().filter_map(|witness| trust.newest_seen_by(witness).ok()));
        checked
    }

    fn not_checked(&self, trust: &Trust) -> Vec<String> {
        let mut gaps = Vec::new();
        match given_sizes(trust).max() {
            None => gaps
                .push("whether the key's holder cut or rewrote the log: that needs a checkpoint kept elsewhere".into()),
            Some(size) => gaps.push(format!(
                "whether the key's holder cut or rewrote the log from position {size} on: no given checkpoint is later"
            )),
        }
        if trust.checkpoints.is_empty() && trust.keys.is_empty() {
            gaps.push("whose log this is: that needs a key kept elsewhere".into());
        }
        for [before, after] in self.keys.array_windows().filter(|[before, after]| before.key.name() != after.key.name())
        {
            let (origin, position) = (before.key.name(), after.position);
            gaps.push(format!("what {origin} recorded from position {position} on: the archive was recovered there"));
        }
        if self.purges_beside_holds > 0 {
            let purges = counted(self.purges_beside_holds, "purge");
            gaps.push(format!("whether {purges} spared what the holds then in force covered: holds are sealed"));
        }
        if !self.being_purged.is_empty() {
            gaps.push("a purge that has begun and not finished; the next start finishes it".into());
        }
        if self.unacknowledged_bytes > 0 {
            let (bytes, size) = (self.unacknowledged_bytes, self.head.size());
            gaps.push(format!("a torn commit of {bytes} bytes at position {size}, which no checkpoint covers"));
        }
        gaps
    }
}
