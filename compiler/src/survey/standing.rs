//! Which statements no longer stand, and which are in dispute?
//!
//! Mostly those of which a model says so. The rules know one case alone: a decision that says that it reverses
//! something, and has uncommon words in common with an earlier one. Time goes by when a message was sent.

use std::collections::BTreeMap;

use annals_archive::Result;
use prost::Message;

use crate::{
    notes::{Finding, Kind, Standing},
    tables::{Editor, Table, Tables},
};

const EARLIER_DECISIONS_MAX: usize = 300;

/// By a statement's message and where it begins there.
pub(crate) type Standings = BTreeMap<(u64, u32), Standing>;

#[derive(Message)]
struct Stored {
    #[prost(message, repeated, tag = 1)]
    standings: Vec<Standing>,
}

fn key(standing: &Standing) -> (u64, u32) {
    (standing.of.id, standing.of.start)
}

pub(super) fn load(tables: &Tables) -> Result<Standings> {
    let stored: Stored = tables.get(Table::Standings, [])?.unwrap_or_default();
    Ok(stored.standings.into_iter().map(|standing| (key(&standing), standing)).collect())
}

pub(super) fn store(editor: &Editor, standings: &Standings) -> Result<()> {
    editor.set(Table::Standings, [], &Stored { standings: standings.values().cloned().collect() })
}

fn reverses(later: &Finding, earlier: &Finding) -> bool {
    let shared = later.words.iter().filter(|word| earlier.words.contains(word)).count();
    earlier.kind() == Kind::Decision
        && earlier.said.id != later.said.id
        && shared >= if later.said.thread == earlier.said.thread { 1 } else { 2 }
}

/// `findings` are all that may reverse another, be reversed, or have standings.
pub(super) fn judge(mut findings: Vec<Finding>) -> Standings {
    findings.sort_by_key(|finding| (finding.said.order(), finding.kind, finding.said.score));
    let mut standings = Standings::new();
    for (place, later) in findings.iter().enumerate() {
        let mut recent = findings[..place].iter().rev().take(if later.reverses { EARLIER_DECISIONS_MAX } else { 0 });
        let reversed = recent.find(|earlier| reverses(later, earlier));
        let reversed =
            reversed.map(|it| Standing { of: it.said.clone(), is_superseded: true, other: later.said.clone() });
        for standing in later.standings.iter().cloned().chain(reversed) {
            if standings.get(&key(&standing)).is_none_or(|known| !known.is_superseded) {
                standings.insert(key(&standing), standing);
            }
        }
    }
    // A dispute ends when the other side is superseded.
    let superseded = Vec::from_iter(standings.values().filter(|it| it.is_superseded).map(key));
    standings.retain(|_, it| it.is_superseded || superseded.binary_search(&(it.other.id, it.other.start)).is_err());
    standings
}
