//! Do a bundle's readable files say what its log says? `annals-verify` checks all the rest, and reads no JSON.

use annals_log::stamp::Roots;
use std::{collections::BTreeMap, fs, path::Path};

use annals_disk::Fault;
use annals_log::{
    Checkpoint, Entry, Trust, Verification, hex,
    listing::HEAD,
    note::VerifierKey,
    offline::{self, Unchecked},
};
use annals_proto::{Action, Position, wording::counted};
use annals_retention::{export, receipts::Logged};

use super::{bundle::RECEIPTS, trail::Row};
use crate::{
    Code, Failure, Result,
    operations::{bundles::TrailFormat, receipts::check_with},
    timestamp,
};

type Trail = BTreeMap<Position, Entry>;

/// One key a line.
pub fn keys(text: &str) -> Result<Vec<VerifierKey>> {
    let trust = Trust::read(&[text.into()], &[], &[]);
    Ok(trust.map_err(|problem| Failure::usage(problem, "give what `annals key` or `annals key --all` printed"))?.keys)
}

/// From texts in PEM.
pub(crate) fn stamp_roots(texts: &[String]) -> Result<Roots> {
    Roots::read(texts)
        .map_err(|problem| Failure::usage(problem, "give the root certificate that the authority publishes"))
}

/// Under whichever of `keys`, one a line, signed it.
pub fn check_export(folder: &Path, keys: &str, checkpoint: Option<&str>, roots: &[String]) -> Result<export::Checked> {
    if let Some(Err(error)) = checkpoint.map(Checkpoint::claimed_by) {
        return Err(Failure::usage(format!("the checkpoint is {error}"), "give what `annals checkpoint` printed"));
    }
    Ok(export::check(folder, &self::keys(keys)?, checkpoint, &stamp_roots(roots)?))
}

pub(crate) fn check(path: &Path, trust: &Trust) -> Result<Verification> {
    let (has_head, mut trail) = (path.join(HEAD).is_file(), Trail::new());
    let mut keep = |entry: &Entry| {
        if has_head && entry.audit.is_some() {
            trail.insert(entry.header.position, entry.clone());
        }
    };
    let mut report = offline::check(path, trust, &mut keep).map_err(|error| match error {
        Unchecked::Storage(error) => error.into(),
        Unchecked::Unknown(_) => {
            let help = "for a receipt use `annals receipt check`, and for exported messages `annals export verify`";
            Failure::new(Code::UnreadableInput, error.to_string(), help)
        }
        _ => Failure::usage(error.to_string(), "see `annals help verify`"),
    })?;
    if report.ok && !trail.is_empty() {
        let keys = keys(&report.keys.join("\n"))?;
        match compare_trail(path, &trail).and_then(|()| compare_receipts(path, &trail, &keys)) {
            Ok(count) => {
                report.checked.push(format!("the readable trail and {} agree with the log", counted(count, "receipt")))
            }
            Err(fault) => report.faults.push(fault),
        }
    }
    Ok(report.concluded())
}

fn compare_trail(bundle: &Path, trail: &Trail) -> std::result::Result<(), Fault> {
    let path = bundle.join(TrailFormat::Jsonl.file_name());
    let text = fs::read_to_string(&path).unwrap_or_default();
    let mut rows = text.lines().map(|line| serde_json::from_str::<Row>(line).ok());
    let differs = trail.iter().find(|(_, entry)| !rows.next().flatten().is_some_and(|row| says_the_same(&row, entry)));
    match differs {
        Some((&position, _)) => Err(Fault::at(position, "the entry is missing, or not as in the log").in_file(&path)),
        None if rows.next().is_some() => Err(Fault::new("it has entries that the log has not").in_file(&path)),
        None => Ok(()),
    }
}

fn says_the_same(row: &Row, Entry { header, hash, audit }: &Entry) -> bool {
    let (shown, Some(audit)) = (&row.entry, audit) else { return false };
    let targets = shown.targets.iter().map(|id| id.get(1..)?.parse().ok());
    (shown.position, shown.at, shown.action)
        == (header.position, timestamp(header.recorded_at.saturating_mul(1000)), audit.action())
        && (&row.header_hash, &row.previous_hash) == (&hex(hash), &hex(&audit.previous))
        && shown.actor_id == hex(&audit.actor)
        && shown.subject.unwrap_or(0) == audit.subject
        && shown.cause.unwrap_or(audit.cause()) == audit.cause()
        && shown.rules_hash.clone().unwrap_or_default() == hex(&audit.rules_hash)
        && targets.eq(audit.targets.iter().copied().map(Some))
}

/// Gives how many there are.
fn compare_receipts(bundle: &Path, trail: &Trail, keys: &[VerifierKey]) -> std::result::Result<u64, Fault> {
    let audit_at = |position| trail.get(&position)?.audit.as_deref();
    let is_logged = |logged: &Logged| trail.get(&logged.position).is_some_and(|it| hex(&it.hash) == logged.header_hash);
    let mut count = 0;
    for &completion in trail.keys() {
        let Some(intent) = audit_at(completion).filter(|it| it.action() == Action::PurgeCompleted).map(|it| it.subject)
        else {
            continue;
        };
        let path = bundle.join(RECEIPTS).join(format!("{intent}.json"));
        let fault = |problem: String| Fault::at(intent, format!("the purge's receipt fails: {problem}")).in_file(&path);
        let text = fs::read_to_string(&path).map_err(|error| fault(error.to_string()))?;
        let receipt = check_with(&text, keys).map_err(|error| fault(error.to_string()))?;
        let took_the_same = audit_at(intent).is_some_and(|audit| {
            let mut targets = audit.targets.clone();
            targets.sort_unstable();
            receipt.purged.events == audit.positions.len() as u64
                && receipt.purged.messages.iter().map(|id| id.0).eq(targets)
                && receipt.authority.cause == audit.cause()
        });
        let is_placed = (receipt.intent.position, receipt.completion.position) == (intent, completion);
        if !(took_the_same && is_placed && is_logged(&receipt.intent) && is_logged(&receipt.completion)) {
            return Err(fault("it differs from the log".into()));
        }
        count += 1;
    }
    Ok(count)
}
