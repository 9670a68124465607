use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use annals_ops::{Result, auditing};
use annals_retention::export::{
    Checked,
    proofs::{Finding, OMITTED, ProofCounts, ProofReport, Reason, Verdict},
};
use clap::Args;

use super::evidence::{given_or_own_keys, given_roots, printed};
use crate::{
    App,
    console::Exit,
    render::{counted, number, time},
};

/// For each reason, unless all are asked for.
const NAMED_MAX: usize = 10;
const UNCOMMITTED: &str = "recorded with no commitment to the key, so whoever ran the archive at that time could have \
    prepared a second content for the same position";

#[derive(Args)]
pub struct Verify {
    folder: PathBuf,
    /// The archive's public key, or a file of what `annals key --all` printed
    #[arg(long)]
    key: Option<String>,
    /// A checkpoint from elsewhere, of the same size as the export's own, that the proofs must lead to
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Root certificates in PEM, one of which must vouch for the authority of each time stamp. May be repeated
    #[arg(long, value_name = "FILE")]
    stamp_roots: Vec<PathBuf>,
    /// Say of every file whether it is proved
    #[arg(long)]
    list: bool,
}

impl Verify {
    pub fn run(self, app: &mut App) -> Result<Exit> {
        let checkpoint = self.checkpoint.map(|path| printed(&path, "checkpoint")).transpose()?;
        let checked = auditing::check_export(
            &self.folder,
            &given_or_own_keys(app, self.key)?,
            checkpoint.as_deref(),
            &given_roots(&self.stamp_roots)?,
        )?;
        app.console.print(&checked, |checked| described(checked, self.list))?;
        Ok(if checked.ok { Exit::Done } else { Exit::FaultsFound })
    }
}

fn described(Checked { ok, files, proofs, faults }: &Checked, lists_all: bool) -> String {
    if !ok {
        return faults.iter().map(|fault| format!("FAULT  {fault}\n")).chain(["Verification failed.".into()]).collect();
    }
    let mut lines = vec![format!("Verified: the signature, and {}.", counted(*files as u64, "file"))];
    let Some(report) = proofs else {
        lines.push("It has no proofs, so whoever holds the archive's key could have written any of it.".into());
        return lines.join("\n");
    };
    lines.extend(summary(report));
    if lists_all {
        lines.extend(report.findings.iter().map(finding_line));
    } else {
        lines.extend(without_proof(&report.findings));
    }
    lines.join("\n")
}

fn summary(ProofReport { counts, log_size, checkpoint_given, stamps, findings }: &ProofReport) -> Vec<String> {
    let times = findings.iter().filter_map(|finding| match finding.verdict {
        Verdict::Proved { recorded_at, .. } => recorded_at,
        Verdict::WithoutProof { .. } => None,
    });
    let (proved, events) = (counted(counts.proved, "item"), counted(*log_size, "event"));
    let mut lines = vec![format!("Proved to be in the log of {events}: {proved}.")];
    if counts.uncommitted > 0 {
        lines.push(format!("Proved more weakly: {}, {UNCOMMITTED}.", counted(counts.uncommitted, "item")));
    }
    if let first @ Some(_) = times.clone().min() {
        lines.push(format!("Recorded from {} to {} UTC, by the log's own clock.", time(first), time(times.max())));
    }
    if let Some(last) = stamps.last() {
        let is_undated = |finding: &&Finding| matches!(finding.verdict, Verdict::Proved { existed_by: None, .. });
        let undated = BTreeSet::from_iter(findings.iter().filter(is_undated).map(|finding| finding.id)).len() as u64;
        let but = if undated > 0 {
            format!(", but for {} that no stamp covers", counted(undated, "item"))
        } else {
            String::new()
        };
        lines.push(format!("Time-stamped{but}: {last}. --list dates each item."));
        lines.extend((!last.trusted).then(|| "Without --stamp-roots, anyone could have made those stamps.".into()));
    }
    if !checkpoint_given {
        lines.push("The checkpoint is the export's own. Give one from elsewhere with --checkpoint.".into());
    }
    if counts.without_proof > 0 {
        lines.push(format!("Without proof, wholly or in part: {}.", counted(counts.without_proof, "item")));
    }
    lines
}

fn without_proof(findings: &[Finding]) -> Vec<String> {
    let mut by_reason = BTreeMap::<_, Vec<_>>::new();
    for finding in findings {
        if let Verdict::WithoutProof { reason } = finding.verdict {
            by_reason.entry(reason).or_default().push(finding);
        }
    }
    let mut lines = Vec::new();
    for (reason, findings) in by_reason {
        let names =
            if reason == Reason::Metadata { by_folder(&findings) } else { findings.into_iter().map(name).collect() };
        lines.push(format!("Not proved, since the export says that {reason}:"));
        lines.extend(names.iter().take(NAMED_MAX).map(|name| format!("  {name}")));
        if names.len() > NAMED_MAX {
            lines.push(format!("  and {} more, which --list names", number((names.len() - NAMED_MAX) as u64)));
        }
    }
    lines
}

/// So that one file among the natives does not get lost among many thousands of extracted text.
fn by_folder(findings: &[&Finding]) -> Vec<String> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for &finding in findings {
        let path = finding.path.as_deref().unwrap_or_default();
        folders.entry(path.split_once('/').map_or(path, |(folder, _)| folder)).or_default().push(finding);
    }
    let named = folders.into_iter().map(|(folder, findings)| match findings[..] {
        [only] => name(only),
        _ => format!("{} in {}/", counted(findings.len() as u64, "file"), folder.escape_debug()),
    });
    named.collect()
}

/// A path is the exporter's choice, and must not pass for a line of ours.
fn name(Finding { path, id, .. }: &Finding) -> String {
    let path = path.as_ref().map_or("no file".into(), |path| path.escape_debug().to_string());
    id.map_or(path.clone(), |id| format!("{path} ({id})"))
}

fn finding_line(finding: &Finding) -> String {
    match finding.verdict {
        Verdict::Proved { position, recorded_at, existed_by, committed } => {
            let word = if committed { "proved    " } else { "weaker    " };
            let stamped = existed_by.map(|by| format!(", existed by {by}")).unwrap_or_default();
            format!("{word}  {}: position {position}, recorded {}{stamped}", name(finding), time(recorded_at))
        }
        Verdict::WithoutProof { reason } => format!("NOT PROVED  {}: {reason}", name(finding)),
    }
}

/// For whoever makes the export.
pub fn caveats(ProofCounts { uncommitted, without_proof, .. }: ProofCounts) -> Vec<String> {
    let mut caveats = Vec::new();
    if uncommitted > 0 {
        caveats.push(format!("the proof is weaker for {}, {UNCOMMITTED}", counted(uncommitted, "item")));
    }
    if without_proof > 0 {
        caveats.push(format!("there is no proof for {}; {OMITTED} says why", counted(without_proof, "item")));
    }
    caveats
}
