//! How do stamps travel without the log? Each gets SIZE.proof, that a later checkpoint extends the stamped one.
//!
//! Whoever has an event's inclusion proof under that later checkpoint then knows that the stamp covers the event.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use annals_disk::{Fault, RealDisk, StorageError};
use annals_proto::Position;

use super::{Roots, Stamp, Stamps};
use crate::{Checkpoint, LogFiles, note, proof::Consistency};

const PROOF: &str = "proof";

impl LogFiles {
    /// Shows `put` the name and bytes of each file that dates the events at `positions` for a holder of `note`, a
    /// checkpoint of this log. It takes only the first stamp that covers each, and gives those, smallest first.
    pub fn carry_stamps<E: From<StorageError>>(
        &self,
        note: &str,
        positions: impl IntoIterator<Item = Position>,
        put: &mut impl FnMut(&str, &[u8]) -> Result<(), E>,
    ) -> Result<Vec<Stamp>, E> {
        let damaged = |fault: Fault| E::from(fault.into());
        let later =
            Checkpoint::claimed_by(note).map_err(|it| damaged(Fault::new(format!("the checkpoint is {it}"))))?;
        let (kept, mut stamps) = (self.stamps(), Vec::new());
        let mut sizes = kept.sizes()?;
        sizes.retain(|&size| size <= later.size);
        let first_above = |position| sizes.get(sizes.partition_point(|&size| size <= position)).copied();
        for size in BTreeSet::from_iter(positions.into_iter().filter_map(first_above)) {
            let (stamp, stamped) = kept.open(size, &Roots::default())?;
            let proof = self.prove_consistency(size, note)?.filter(|proof| proof.joins(&stamped, &later));
            let proof = proof.ok_or_else(|| damaged(not_extended(&kept, size)))?;
            kept.copy(size, put)?;
            put(&Stamps::file_name(size, PROOF), proof.to_string().as_bytes())?;
            stamps.push(stamp);
        }
        Ok(stamps)
    }
}

/// The stamps that [`LogFiles::carry_stamps`] wrote to `folder`, smallest first, and none if there is no such folder.
/// The caller has checked who signed `later`. A stamp that is damaged or of another history is `Damaged`.
pub fn check_carried(folder: &Path, later: &Checkpoint, roots: &Roots) -> Result<Vec<Stamp>, StorageError> {
    let carried = Stamps::new(Arc::new(RealDisk), folder.into());
    let check = |size| {
        let (stamp, stamped) = carried.open(size, roots)?;
        let proof = Consistency::parse(&note::as_printed(&carried.read(size, PROOF)?));
        let is_joined = proof.is_some_and(|proof| proof.joins(&stamped, later));
        if is_joined { Ok(stamp) } else { Err(not_extended(&carried, size).into()) }
    };
    carried.sizes()?.into_iter().map(check).collect()
}

fn not_extended(stamps: &Stamps, size: u64) -> Fault {
    stamps.fault(size, format!("the checkpoint is not shown to begin with the {size} events that were stamped"))
}
