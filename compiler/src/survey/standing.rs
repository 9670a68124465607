//! Which statements no longer stand, and which are in dispute?
//!
//! Time goes by when a message was sent. A statement is superseded by a later decision that says it changes it, or
//! by a new value for the same subject. Where someone else soon gives another value, and says nothing of a change,
//! neither prevails.

use std::collections::BTreeMap;

use annals_archive::Result;
use annals_proto::{DAY, Micros};
use foldhash::HashMap;
use prost::Message;

use crate::notes::{Excerpt, Finding, Kind, Stance};
use crate::tables::{Editor, Table, Tables};

const DISPUTE_MAX: Micros = 14 * DAY;
/// After this long, a figure of the same name is more likely about another occasion.
const FIGURE_LIFE_MAX: Micros = 120 * DAY;
const EARLIER_DECISIONS_MAX: usize = 300;

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Standing {
    #[prost(message, required, tag = 1)]
    pub of: Excerpt,
    #[prost(bool, tag = 2)]
    pub is_superseded: bool,
    /// What replaces it, or stands against it.
    #[prost(message, required, tag = 3)]
    pub other: Excerpt,
}

#[derive(Message)]
struct Stored {
    #[prost(message, repeated, tag = 1)]
    standings: Vec<Standing>,
}

pub(super) fn load(tables: &Tables) -> Result<Standings> {
    let stored: Stored = tables.get(Table::Standings, [])?.unwrap_or_default();
    Ok(stored.standings.into_iter().map(|standing| ((standing.of.id, standing.of.start), standing)).collect())
}

pub(super) fn store(editor: &Editor, standings: &Standings) -> Result<()> {
    editor.set(Table::Standings, [], &Stored { standings: standings.values().cloned().collect() })
}

/// By a statement's message and where it begins there.
pub(crate) type Standings = BTreeMap<(u64, u32), Standing>;

/// The later one says that something has changed.
fn reverses(later: (&Finding, &Stance), earlier: (&Finding, &Stance)) -> bool {
    let shared = later.1.words.iter().filter(|word| earlier.1.words.contains(word)).count();
    let is_same_thread = later.0.said.thread == earlier.0.said.thread;
    let has_other_subject = later.1.subject != 0 && earlier.1.subject != 0 && later.1.subject != earlier.1.subject;
    let drops_it = earlier.1.words.contains(&later.1.drops) && earlier.1.drops != later.1.drops;
    let repeats_it = later.1.drops != 0 && earlier.1.drops == later.1.drops;
    !has_other_subject && !repeats_it && (drops_it || shared >= 2 || (is_same_thread && shared >= 1))
}

/// `statements` are decisions and figures.
pub(super) fn judge(mut statements: Vec<&Finding>) -> Standings {
    statements.sort_by_key(|finding| finding.said.order());
    let mut standings = Standings::new();
    let set = |standings: &mut Standings, of: &Finding, is_superseded, other: &Excerpt| {
        standings
            .insert((of.said.id, of.said.start), Standing { of: of.said.clone(), is_superseded, other: other.clone() });
    };
    // For each subject, the statements that nothing has superseded.
    let (mut current, mut decisions) = (HashMap::<u64, Vec<(&Finding, &Stance)>>::default(), Vec::new());
    for later in statements {
        let Some(stance) = &later.stance else { continue };
        let is_decision = later.kind() == Kind::Decision;
        if let Some(objection) = &later.sequel {
            set(&mut standings, later, false, objection);
        }
        if stance.subject != 0 {
            let rivals = current.entry(stance.subject).or_default();
            rivals.retain(|&(earlier, other)| {
                let gap = later
                    .said
                    .sent_at
                    .zip(earlier.said.sent_at)
                    .map_or(Micros::MAX, |(now, then)| now.saturating_sub(then));
                let is_own = later.said.author == earlier.said.author;
                if earlier.said.id == later.said.id {
                    return true;
                } else if earlier.kind() == Kind::Figure && gap > FIGURE_LIFE_MAX {
                    return false;
                } else if other.value == stance.value {
                    // Saying it again as a decision, or as the new state of things, settles any dispute.
                    if (is_decision || stance.is_change) && earlier.sequel.is_none() {
                        standings.remove(&(earlier.said.id, earlier.said.start));
                    }
                    return true;
                }
                let prevails =
                    stance.is_change || is_own || (is_decision && earlier.kind() == Kind::Figure) || gap > DISPUTE_MAX;
                set(&mut standings, earlier, prevails, &later.said);
                if !prevails {
                    set(&mut standings, later, false, &earlier.said);
                }
                !prevails
            });
            rivals.push((later, stance));
        }
        if is_decision {
            let mut recent = decisions.iter().rev().take(EARLIER_DECISIONS_MAX);
            let is_reversed = |&&(earlier, other): &&(&Finding, &Stance)| {
                earlier.said.id != later.said.id && reverses((later, stance), (earlier, other))
            };
            if stance.is_change
                && let Some(&(earlier, _)) = recent.find(is_reversed)
                && standings.get(&(earlier.said.id, earlier.said.start)).is_none_or(|known| !known.is_superseded)
            {
                set(&mut standings, earlier, true, &later.said);
            }
            decisions.push((later, stance));
        }
    }
    // A dispute ends when the other side is superseded.
    let superseded: Vec<_> = standings.iter().filter(|(_, it)| it.is_superseded).map(|(key, _)| *key).collect();
    standings.retain(|_, it| it.is_superseded || superseded.binary_search(&(it.other.id, it.other.start)).is_err());
    standings
}
