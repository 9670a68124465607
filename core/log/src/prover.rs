//! How is a proof made without reading the whole log?
//!
//! Each file begins with the tree's frontier, so each hash of a proof needs one file, and no tree is stored. Many
//! proofs share most of their hashes, and are made in one walk that reads each file at most once.

use std::{collections::HashMap, ops::Range};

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
        Ok(self.prove_inclusions(&[index], note)?.and_then(|mut proofs| proofs.pop()))
    }

    /// As `prove_inclusion`, in the order asked for. It takes about 2 KiB of memory for each.
    pub fn prove_inclusions(&self, indexes: &[Position], note: &str) -> Result<Option<Vec<Inclusion>>, StorageError> {
        let Ok(checkpoint) = Checkpoint::claimed_by(note) else { return Ok(None) };
        let plans = indexes.iter().map(|&index| inclusion_plan(index, checkpoint.size));
        let Some(plans) = plans.collect::<Option<Vec<_>>>() else { return Ok(None) };
        let leaves = indexes.iter().map(|&index| index..index + 1);
        let mut runs = Vec::from_iter(plans.iter().flatten().cloned().chain(leaves));
        let in_log_order = |run: &Range<u64>| (run.end, run.start);
        runs.sort_unstable_by_key(in_log_order);
        runs.dedup();

        let mut headers: HashMap<_, _> = indexes.iter().map(|&index| (index, Vec::new())).collect();
        let (mut walk, mut roots) = (Walk::new(self, checkpoint.size)?, Vec::with_capacity(runs.len()));
        for run in &runs {
            roots.push(walk.root(run)?);
            if let Some(header) = headers.get_mut(&(run.end - 1)) {
                walk.go_to(run.end - 1)?.clone_into(header);
            }
        }
        let root_of = |run| roots[runs.binary_search_by_key(&in_log_order(run), in_log_order).expect("it was listed")];
        let proofs = indexes.iter().zip(&plans).map(|(&index, plan)| {
            let (header, hashes) = (headers[&index].clone(), plan.iter().map(root_of).collect());
            Some(Inclusion { header, index, hashes, checkpoint: note.into() }).filter(|it| it.leads_to(&checkpoint))
        });
        Ok(proofs.collect())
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
            roots[place] = self.root(run)?;
        }
        Ok(roots)
    }

    fn root(&mut self, run: &Range<u64>) -> Result<Hash, StorageError> {
        // One leaf short of the run's end, its subtrees have not yet been joined to those before it.
        let last = leaf_hash(&hash(self.go_to(run.end - 1)?));
        let mut subtree = self.tree.since(run.start).expect("a proof's runs are subtrees");
        subtree.push(last);
        Ok(subtree.root())
    }
}
