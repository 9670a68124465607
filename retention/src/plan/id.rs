//! How does a short text bind a run to what was reviewed?

use std::fmt;

use annals_proto::{Micros, Position};

use super::Work;

/// What a plan made of the clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trust {
    Usual,
    Vouched,
    Ahead,
    Behind,
}

const TRUSTS: [Trust; 4] = [Trust::Usual, Trust::Vouched, Trust::Ahead, Trust::Behind];

impl Trust {
    pub fn allows_purges(self) -> bool {
        matches!(self, Self::Usual | Self::Vouched)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct PlanId {
    pub position: Position,
    pub at: Micros,
    pub trust: Trust,
    /// Of the rules and holds. It only serves to say why a plan is refused.
    pub basis: u32,
    /// Of all the above, and of every message and what becomes of it.
    pub digest: u128,
}

pub(super) fn short(basis: &[u8; 32]) -> u32 {
    u32::from_be_bytes([0, 0, basis[0], basis[1]])
}

impl PlanId {
    pub fn new(position: Position, at: Micros, trust: Trust, basis: &[u8; 32], work: &Work) -> Self {
        let mut bytes = [&basis[..], &position.to_be_bytes(), &at.to_be_bytes(), &[trust as u8]].concat();
        for ids in [&work.tombstone, &work.purge, &work.restore] {
            bytes.extend((ids.len() as u64).to_be_bytes());
            bytes.extend(ids.iter().flat_map(|id| id.0.to_be_bytes()));
        }
        let digest = blake3::hash(&bytes).as_bytes()[..12].iter().fold(0, |sum, &byte| sum << 8 | u128::from(byte));
        Self { position, at, trust, basis: short(basis), digest }
    }

    pub fn read(text: &str) -> Option<Self> {
        let parts: Vec<_> = text.trim().split('-').collect();
        let ["plan", position, at, rest] = parts[..] else { return None };
        let rest = u128::from_str_radix(rest, 16).ok().filter(|_| rest.len() == 29)?;
        Some(Self {
            position: position.parse().ok()?,
            at: u64::from_str_radix(at, 16).ok()? as Micros,
            trust: *TRUSTS.get((rest >> 112) as usize)?,
            basis: (rest >> 96) as u16 as u32,
            digest: rest & ((1 << 96) - 1),
        })
    }
}

impl fmt::Display for PlanId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { position, at, trust, basis, digest } = *self;
        write!(out, "plan-{position}-{at:x}-{:x}{basis:04x}{digest:024x}", trust as u8)
    }
}
