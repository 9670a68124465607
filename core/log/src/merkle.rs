//! Is this entry in that log, and does that log extend this one?
//!
//! The tree of RFC 6962, over SHA-256 so that other people's tools can check it.

use crate::Hash;

#[cfg(feature = "ring")]
fn sha256(parts: &[&[u8]]) -> Hash {
    let mut hasher = ring::digest::Context::new(&ring::digest::SHA256);
    parts.iter().for_each(|part| hasher.update(part));
    hasher.finish().as_ref().try_into().expect("SHA-256 gives 32 bytes")
}

#[cfg(not(feature = "ring"))]
fn sha256(parts: &[&[u8]]) -> Hash {
    use sha2::{Digest, Sha256};
    parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into()
}

pub fn leaf_hash(entry: &[u8]) -> Hash {
    sha256(&[&[0], entry])
}

fn node_hash(left: &Hash, right: &Hash) -> Hash {
    sha256(&[&[1], left, right])
}

/// All that must be kept of a tree to extend it: the roots of its complete subtrees, largest first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Frontier {
    size: u64,
    subtrees: Vec<Hash>,
}

impl Frontier {
    /// `None` unless a tree of `size` leaves has that many complete subtrees.
    pub fn resume(size: u64, subtrees: Vec<Hash>) -> Option<Self> {
        (subtrees.len() == size.count_ones() as usize).then_some(Self { size, subtrees })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub(crate) fn subtrees(&self) -> &[Hash] {
        &self.subtrees
    }

    pub fn push(&mut self, leaf: Hash) {
        let kept = self.subtrees.len() - self.size.trailing_ones() as usize;
        let joined = self.subtrees.drain(kept..).rev().fold(leaf, |right, left| node_hash(&left, &right));
        self.subtrees.push(joined);
        self.size += 1;
    }

    /// The tree of the leaves from `start` on. `None` unless a complete subtree, or the next leaf, begins there.
    pub fn since(&self, start: u64) -> Option<Self> {
        let size = self.size.checked_sub(start).filter(|size| size.checked_ilog2() < Some(start.trailing_zeros()))?;
        Some(Self { size, subtrees: self.subtrees[start.count_ones() as usize..].into() })
    }

    pub fn root(&self) -> Hash {
        let smallest_first = self.subtrees.iter().rev().copied();
        smallest_first.reduce(|right, left| node_hash(&left, &right)).unwrap_or_else(|| sha256(&[]))
    }
}

/// A proof is the roots of these runs of leaves, in this order.
pub type ProofPlan = Vec<std::ops::Range<u64>>;

/// The size of the left side of a tree of more than one leaf.
fn left_size(leaves: u64) -> u64 {
    1 << (leaves - 1).ilog2()
}

/// Walks from the root towards `leaf` until `stop` accepts the subtree, and gives it and the siblings, lowest first.
fn descend(leaf: u64, size: u64, stop: impl Fn(&std::ops::Range<u64>) -> bool) -> (std::ops::Range<u64>, ProofPlan) {
    let (mut within, mut siblings) = (0..size, Vec::new());
    while !stop(&within) {
        let middle = within.start + left_size(within.end - within.start);
        let (left, right) = (within.start..middle, middle..within.end);
        let (next, sibling) = if leaf < middle { (left, right) } else { (right, left) };
        siblings.push(sibling);
        within = next;
    }
    siblings.reverse();
    (within, siblings)
}

/// `None` unless `index < size`.
pub fn inclusion_plan(index: u64, size: u64) -> Option<ProofPlan> {
    (index < size).then(|| descend(index, size, |within| within.end - within.start == 1).1)
}

/// `None` unless `0 < old <= new`.
pub fn consistency_plan(old: u64, new: u64) -> Option<ProofPlan> {
    (0 < old && old <= new).then(|| {
        let (last_of_old, mut plan) = descend(old - 1, new, |within| within.end == old);
        // A subtree that starts at 0 is the old tree, whose root the verifier has.
        if last_of_old.start > 0 {
            plan.insert(0, last_of_old);
        }
        plan
    })
}

/// Makes the proof in one pass over the tree's leaf hashes, in constant memory.
pub fn prove(plan: &ProofPlan, leaves: impl IntoIterator<Item = Hash>) -> Vec<Hash> {
    let mut subtrees = vec![Frontier::default(); plan.len()];
    for (index, leaf) in (0..).zip(leaves) {
        if let Some(run) = plan.iter().position(|run| run.contains(&index)) {
            subtrees[run].push(leaf);
        }
    }
    subtrees.iter().map(Frontier::root).collect()
}

pub fn verify_inclusion(index: u64, size: u64, leaf: &Hash, proof: &[Hash], root: &Hash) -> bool {
    let Some(plan) = inclusion_plan(index, size).filter(|plan| plan.len() == proof.len()) else { return false };
    let join = |below: Hash, (run, sibling): (&std::ops::Range<u64>, &Hash)| {
        if run.start > index { node_hash(&below, sibling) } else { node_hash(sibling, &below) }
    };
    plan.iter().zip(proof).fold(*leaf, join) == *root
}

pub fn verify_consistency(old: u64, new: u64, old_root: &Hash, proof: &[Hash], new_root: &Hash) -> bool {
    let Some(plan) = consistency_plan(old, new).filter(|plan| plan.len() == proof.len()) else { return false };
    let mut steps = plan.iter().zip(proof).peekable();
    let start = steps.next_if(|(run, _)| run.end == old).map_or(old_root, |(_, hash)| hash);
    let (mut rebuilt_old, mut rebuilt_new) = (*start, *start);
    for (run, sibling) in steps {
        if run.start >= old {
            rebuilt_new = node_hash(&rebuilt_new, sibling);
        } else {
            rebuilt_old = node_hash(sibling, &rebuilt_old);
            rebuilt_new = node_hash(sibling, &rebuilt_new);
        }
    }
    rebuilt_old == *old_root && rebuilt_new == *new_root
}
