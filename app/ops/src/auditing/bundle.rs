//! What goes into an auditor's bundle? What explains the log, and nothing that a purge might have to reach.
//!
//! So it leaves out reasons, and every name and word of a hold or a rule, which may quote the very thing that was to be forgotten.

use std::collections::BTreeMap;
use std::convert::Infallible;

use annals_archive::{AuditEntry, Reader};
use annals_log::{Checkpoint, hex, listing::WITNESSED, stamp::Stamps};
use annals_proto::{Action, Position};
use annals_retention::receipts;
use annals_select::Condition;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::{cosigned_checkpoints, log_files, trail::Output};
use crate::{
    Result, Selection,
    operations::{audit::each_entry, bundles::TrailFormat},
    timestamp,
};

pub(super) const RECEIPTS: &str = "receipts";

#[derive(Serialize)]
struct Deed {
    position: Position,
    at: Option<Timestamp>,
    actor: String,
}

#[derive(Serialize)]
struct PastHold {
    kind: &'static str,
    /// What it selects, by id. Null once its terms are purged.
    scope: Option<String>,
    placed: Deed,
    released: Option<Deed>,
}

#[derive(Serialize)]
struct PastPolicy {
    version: usize,
    #[serde(flatten)]
    set: Deed,
}

impl From<AuditEntry> for Deed {
    fn from(entry: AuditEntry) -> Self {
        Self { position: entry.position, at: timestamp(entry.at), actor: entry.detail.actor }
    }
}

/// Gives the number of audit entries.
pub(crate) fn fill(output: &Output<'_>) -> Result<u64> {
    let Output { archive, reader, size, .. } = output;
    log_files(archive).copy(0..*size, &mut |name, bytes| output.put(&format!("log/{name}"), bytes))?;
    output.put("log/checkpoint", output.checkpoint.as_bytes())?;
    let stamps = log_files(archive).stamps();
    for stamped in stamps.sizes()?.into_iter().filter(|stamped| stamped <= size) {
        stamps.copy(stamped, &mut |name, bytes| output.put(&format!("log/{}/{name}", Stamps::FOLDER), bytes))?;
    }
    for (name, note) in cosigned_checkpoints(archive)? {
        if Checkpoint::claimed_by(&note).is_ok_and(|claim| claim.size <= *size) {
            output.put(&format!("{WITNESSED}{name}"), note.as_bytes())?;
        }
    }
    let keys = String::from_iter(reader.archive_keys()?.iter().map(|held| format!("{}\n", held.key)));
    output.put("keys.txt", keys.as_bytes())?;
    output
        .put_lines("actors.jsonl", actors(reader, *size)?.iter().map(|(id, name)| json!({"id": id, "name": name})))?;
    output.put_lines("policies.jsonl", policies(reader, *size)?)?;
    output.put_lines("holds.jsonl", holds(reader, *size)?)?;
    for listed in receipts::list(reader)? {
        let receipt =
            serde_json::to_vec_pretty(&receipts::issue(archive, listed.receipt, false)?).expect("it is plain data");
        output.put(&format!("{RECEIPTS}/{}.json", listed.receipt), &receipt)?;
    }
    output.put_trail(TrailFormat::Jsonl, false, |_| true)
}

fn actors(reader: &Reader, size: u64) -> Result<BTreeMap<String, String>> {
    let mut names = BTreeMap::new();
    each_entry(reader, 0..size, |entry| {
        names.insert(hex(&entry.audit.actor), entry.detail.actor);
        Ok(true)
    })?;
    Ok(names)
}

fn policies(reader: &Reader, size: u64) -> Result<Vec<PastPolicy>> {
    let entries = reader.audit_entries_of(Action::PolicySet)?.into_iter().filter(|entry| entry.position < size);
    Ok((1..).zip(entries).map(|(version, entry)| PastPolicy { version, set: entry.into() }).collect())
}

fn holds(reader: &Reader, size: u64) -> Result<Vec<PastHold>> {
    let mut holds = BTreeMap::new();
    let entries = |action| Result::Ok(reader.audit_entries_of(action)?.into_iter().filter(|it| it.position < size));
    let kinds =
        [("hold", Action::HoldAdd, Action::HoldRelease), ("restriction", Action::Restrict, Action::RestrictLift)];
    for (kind, placing, ending) in kinds {
        for entry in entries(placing)? {
            let scope = entry.hold()?.map(|hold| {
                let Ok(nameless) = hold.predicate.try_map(&mut |condition| {
                    let is_source = matches!(condition, Condition::Source(_));
                    Ok::<_, Infallible>(
                        if is_source { Condition::Source("a given source".into()) } else { condition.clone() }.into(),
                    )
                });
                Selection::describe(&nameless)
            });
            holds.insert(entry.position, PastHold { kind, scope, placed: entry.into(), released: None });
        }
        for entry in entries(ending)? {
            if let Some(hold) = holds.get_mut(&entry.audit.subject) {
                hold.released = Some(entry.into());
            }
        }
    }
    Ok(holds.into_values().collect())
}
