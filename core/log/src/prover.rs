//! How is a proof made without reading the whole log?
//!
//! Each file begins with the tree's frontier, so each hash of a proof needs one file, and no tree is stored.

use annals_disk::{Fault, StorageError};
use annals_proto::Position;

use crate::{
    Checkpoint, Hash, LogFiles, hash,
    merkle::{Frontier, ProofPlan, consistency_plan, inclusion_plan, leaf_hash},
    proof::{Consistency, Inclusion},
};

impl LogFiles {
    /// `None` unless `note` is a checkpoint of this log that holds the event. The log is at least that long.
    pub fn prove_inclusion(&self, index: Position, note: &str) -> Result<Option<Inclusion>, StorageError> {
        let Ok(checkpoint) = Checkpoint::claimed_by(note) else { return Ok(None) };
        let Some(plan) = inclusion_plan(index, checkpoint.size) else { return Ok(None) };
        let mut walk = Walk::new(self, checkpoint.size)?;
        let (hashes, header) = (walk.roots(&plan)?, walk.go_to(index)?.to_vec());
        Ok(Some(Inclusion { header, index, hashes, checkpoint: note.into() }).filter(|it| it.leads_to(&checkpoint)))
    }

    /// From the log's first `old_size` events to `note`. `None` if that is no checkpoint, or a smaller one.
    pub fn prove_consistency(&self, old_size: u64, note: &str) -> Result<Option<Consistency>, StorageError> {
        let Ok(Checkpoint { size, .. }) = Checkpoint::claimed_by(note) else { return Ok(None) };
        let Some(plan) = consistency_plan(old_size, size).or((old_size == 0).then(Vec::new)) else { return Ok(None) };
        let hashes = Walk::new(self, size)?.roots(&plan)?;
        Ok(Some(Consistency { old_size, hashes, checkpoint: note.into() }))
    }
}

/// A place in the log, with the tree of all that comes before it.
struct Walk<'a> {
    log: &'a LogFiles,
    firsts: Vec<Position>,
    size: u64,
    tree: Frontier,
    /// From this place to the end of its file.
    headers: std::vec::IntoIter<Vec<u8>>,
}

impl<'a> Walk<'a> {
    fn new(log: &'a LogFiles, size: u64) -> Result<Self, StorageError> {
        Ok(Self { log, firsts: log.firsts()?, size, tree: Frontier::default(), headers: Vec::new().into_iter() })
    }

    /// Gives the stored header at `position`.
    fn go_to(&mut self, position: Position) -> Result<&[u8], StorageError> {
        let missing = || Fault::at(position, "no log file holds it").in_file(&self.log.folder);
        if !(self.tree.size()..self.tree.size() + self.headers.len() as u64).contains(&position) {
            let file = self.log.load(*self.firsts.iter().rfind(|&&first| first <= position).ok_or_else(missing)?)?;
            self.headers = Vec::from_iter(file.headers(self.size)?.0.into_iter().map(Vec::from)).into_iter();
            self.tree = file.head.tree;
        }
        while self.tree.size() < position {
            self.tree.push(leaf_hash(&hash(&self.headers.next().ok_or_else(missing)?)));
        }
        Ok(self.headers.as_slice().first().ok_or_else(missing)?)
    }

    fn roots(&mut self, plan: &ProofPlan) -> Result<Vec<Hash>, StorageError> {
        let mut in_log_order = Vec::from_iter(plan.iter().enumerate());
        in_log_order.sort_by_key(|(_, run)| run.end);
        let mut roots = vec![Hash::default(); plan.len()];
        for (place, run) in in_log_order {
            // One leaf short of the run's end, its subtrees have not yet been joined to those before it.
            let last = leaf_hash(&hash(self.go_to(run.end - 1)?));
            let mut subtree = self.tree.since(run.start).expect("a proof's runs are subtrees");
            subtree.push(last);
            roots[place] = subtree.root();
        }
        Ok(roots)
    }
}
