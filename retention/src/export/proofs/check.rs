//! Do an export's proofs hold, and is every produced file either proved or listed as without proof?
//!
//! Nothing here trusts the manifest's signature, since the archive's owner can sign any manifest. It trusts the
//! checkpoint.

use annals_log::stamp::{NO_STAMP, Roots, Stamp, Stamps, check_carried};
use std::{
    collections::{BTreeMap, BTreeSet},
    io,
    path::Path,
};

use annals_archive::Disclosure;
use annals_log::{ArchiveId, Checkpoint, Hash, hash, listing, note::VerifierKey, proof::Inclusion};
use annals_proto::MessageId;
use jiff::Timestamp;

use super::{
    CHECKPOINT, Claim, Finding, OMITTED, PROVED, Part, ProofCounts, ProofReport, Reason, STAMPS, Verdict, event,
    lines::{self, Omission, Proof},
    payload::Opened,
    rsmf_file::RsmfFile,
};
use crate::export::{Manifest, manifest::read_note, rsmf::list};

const OWN_FILES: [&str; 3] = [CHECKPOINT, PROVED, OMITTED];
/// How a file that is no item may end: load files, logs, cover pages and extracted text.
const METADATA: [&str; 6] = [".csv", ".dat", ".json", ".html", ".md", ".txt"];

type Outcome<T> = Result<T, String>;

/// What the two lists say of a file.
#[derive(Default)]
enum Account {
    #[default]
    Unlisted,
    Whole,
    Events(BTreeMap<MessageId, EventAccount>),
}

#[derive(Default)]
struct EventAccount {
    proved: Option<Hash>,
    is_omitted: bool,
}

struct Checker<'a> {
    folder: &'a Path,
    checkpoint: Checkpoint,
    archive: ArchiveId,
    files: BTreeMap<&'a str, Account>,
    proved: BTreeSet<MessageId>,
    omitted: BTreeSet<MessageId>,
    report: ProofReport,
}

/// Every file of `manifest` must be known to lie in `folder`. Gives the faults, in sentences.
pub(in crate::export) fn check(
    folder: &Path,
    manifest: &Manifest,
    key: &VerifierKey,
    given: Option<&str>,
    roots: &Roots,
) -> (Option<ProofReport>, Vec<String>) {
    if manifest.proofs.is_none() && !manifest.files.iter().any(|file| OWN_FILES.contains(&&file.path[..])) {
        let fault = (given.is_some() || !roots.is_empty())
            .then(|| "the export has no proofs, so nothing ties it to a checkpoint or a time stamp".into());
        return (None, Vec::from_iter(fault));
    }
    let mut faults = Vec::new();
    let report =
        Checker::new(folder, manifest, key, given, roots).and_then(|checker| checker.run(manifest.proofs, &mut faults));
    let report = report.map_err(|fault| faults.push(fault)).ok();
    (report.filter(|_| faults.is_empty()), faults)
}

fn trusted_checkpoint(folder: &Path, key: &VerifierKey, given: Option<&str>) -> Outcome<Checkpoint> {
    let open = |note: &str| Checkpoint::open_with(note, std::slice::from_ref(key)).map(|(checkpoint, _)| checkpoint);
    let own = open(&read_note(folder, CHECKPOINT)?).map_err(|error| format!("{CHECKPOINT}: {error}"))?;
    let Some(given) = given else { return Ok(own) };
    let given = open(given).map_err(|error| format!("the given checkpoint is not under the export's key: {error}"))?;
    if given.size != own.size {
        // Passing over it would let a forger escape any checkpoint, by choosing another size.
        Err(format!(
            "the given checkpoint has {} events, and the proofs lead to one of {}; check without it, and ask for \
             the proof that joins the two, which `annals prove --since FILE --checkpoint FILE` makes",
            given.size, own.size
        ))
    } else if given != own {
        Err(format!("{CHECKPOINT} is not the given checkpoint: the archive's key has signed two different logs"))
    } else {
        Ok(given)
    }
}

/// Whoever gives roots expects stamps, and must not take their removal for a pass.
fn carried_stamps(folder: &Path, checkpoint: &Checkpoint, roots: &Roots) -> Outcome<Vec<Stamp>> {
    let stamps = check_carried(&folder.join(STAMPS), checkpoint, roots).map_err(|error| error.to_string())?;
    match stamps.iter().find_map(Stamp::fault) {
        Some(fault) => Err(fault),
        None if stamps.is_empty() && !roots.is_empty() => Err(NO_STAMP.into()),
        None => Ok(stamps),
    }
}

/// An origin is `annals/`, the id in hexadecimal, and after a recovery something more.
fn archive_id(origin: &str) -> Option<ArchiveId> {
    Some(u128::from_str_radix(origin.strip_prefix("annals/")?.get(..32)?, 16).ok()?.to_be_bytes())
}

impl<'a> Checker<'a> {
    fn new(
        folder: &'a Path,
        manifest: &'a Manifest,
        key: &VerifierKey,
        given: Option<&str>,
        roots: &Roots,
    ) -> Outcome<Self> {
        let checkpoint = trusted_checkpoint(folder, key, given)?;
        let archive = archive_id(&checkpoint.origin).ok_or(format!("{CHECKPOINT}: its origin names no archive"))?;
        let paths = manifest.files.iter().map(|file| &file.path[..]).filter(|path| !OWN_FILES.contains(path));
        let stamps = carried_stamps(folder, &checkpoint, roots)?;
        let is_of = |path: &str, stamp: &Stamp| {
            ["checkpoint", "tsr", "proof"]
                .iter()
                .any(|it| path == format!("{STAMPS}{}", Stamps::file_name(stamp.size, it)))
        };
        let paths = paths.filter(|path| !(path.starts_with(STAMPS) && stamps.iter().any(|stamp| is_of(path, stamp))));
        Ok(Self {
            files: paths.map(|path| (path, Account::Unlisted)).collect(),
            proved: BTreeSet::new(),
            omitted: BTreeSet::new(),
            report: ProofReport {
                log_size: checkpoint.size,
                checkpoint_given: given.is_some(),
                stamps: stamps.clone(),
                ..Default::default()
            },
            folder,
            checkpoint,
            archive,
        })
    }

    fn run(mut self, stated: Option<ProofCounts>, faults: &mut Vec<String>) -> Outcome<ProofReport> {
        lines::read(self.folder, OMITTED, |omission| {
            faults.extend(self.omission(omission).err().map(|fault| format!("{OMITTED}: {fault}")));
        })?;
        lines::read(self.folder, PROVED, |proof: Proof| {
            let id = proof.id;
            faults.extend(self.proof(proof).err().map(|fault| format!("{id}: {fault}")));
        })?;
        // A line that failed accounts for none of its files, and saying so again would bury the cause.
        if !faults.is_empty() {
            return Ok(self.report);
        }
        for (path, account) in self.files {
            let shown = path.escape_debug();
            match account {
                Account::Unlisted => faults.push(format!("{shown} has no proof, and is not in {OMITTED}")),
                Account::Whole => {}
                Account::Events(events) => match RsmfFile::read(&self.folder.join(path)) {
                    Ok(file) => faults.extend(compare_events(file, events).iter().map(|it| format!("{shown}: {it}"))),
                    Err(error) => faults.push(format!("{shown}: {error}")),
                },
            }
        }
        self.report.counts.without_proof = self.omitted.len() as u64;
        if faults.is_empty() && stated != Some(self.report.counts) {
            faults.push(format!("the manifest's counts of proofs are not those of {PROVED} and {OMITTED}"));
        }
        self.report.findings.sort_by(|one, other| (&one.path, one.id).cmp(&(&other.path, other.id)));
        Ok(self.report)
    }

    fn omission(&mut self, Omission { id, reason, files, event_in }: Omission) -> Outcome<()> {
        if id.is_none() != (reason == Reason::Metadata) {
            return Err("a line must name either a message, or metadata".into());
        }
        for path in &files {
            if id.is_none() && !METADATA.iter().any(|ending| path.ends_with(ending)) {
                return Err(format!("{} is listed as metadata, and is not named as such", path.escape_debug()));
            }
            self.account_whole(path)?;
        }
        if let Some(path) = &event_in {
            self.event_account(path, id.ok_or("an event is listed as metadata")?)?.is_omitted = true;
        }
        self.omitted.extend(id);
        let mut paths = Vec::from_iter(files.into_iter().chain(event_in).map(Some));
        if paths.is_empty() {
            paths.push(None);
        }
        let verdict = Verdict::WithoutProof { reason };
        self.report.findings.extend(paths.into_iter().map(|path| Finding { path, id, verdict }));
        Ok(())
    }

    fn proof(&mut self, Proof { id, files, position, header, hashes, key, sealed }: Proof) -> Outcome<()> {
        let hashes = hashes.into_iter().map(|hash| hash.0).collect();
        let inclusion = Inclusion { header: header.0, index: position, hashes, checkpoint: String::new() };
        let header = inclusion.header_in(&self.checkpoint).ok_or("its proof does not lead to the checkpoint")?;
        if header.payload_hash != hash(&sealed.0) {
            return Err(format!("its sealed payload is not the one at position {position} of the log"));
        }
        let disclosure = Disclosure { position, key: key.0, sealed: sealed.0 };
        let committed = disclosure.is_committed();
        let opened = Opened::of(disclosure, &self.archive).ok_or("its key does not open a message in its payload")?;
        if opened.id != id {
            return Err(format!("its proof is that of {}", opened.id));
        }
        if !self.proved.insert(id) {
            return Err("it has two proofs".into());
        }
        if !files.iter().any(|claim| claim.holds == Part::Event) {
            opened.check_whole(&files).map_err(|_| "its files are not all the parts that its payload has")?;
        }
        let recorded_at = Timestamp::from_millisecond(header.recorded_at).ok();
        let verdict = Verdict::Proved {
            position,
            recorded_at,
            existed_by: Stamp::covering(&self.report.stamps, position).map(|it| it.existed_by),
            committed,
        };
        for claim in files {
            match claim.holds {
                Part::Event => self.event_account(&claim.path, id)?.proved = Some(event::digest_of_payload(&opened)),
                _ => self.compare_file(&opened, &claim, position)?,
            }
            self.report.findings.push(Finding { path: Some(claim.path), id: Some(id), verdict });
        }
        self.report.counts.count_proof(committed);
        Ok(())
    }

    fn compare_file(&mut self, opened: &Opened, Claim { path, holds }: &Claim, position: u64) -> Outcome<()> {
        self.account_whole(path)?;
        let shown = path.escape_debug();
        if named_message(path).is_some_and(|named| named != opened.id) {
            return Err(format!("{shown} is named for another message"));
        }
        let found = digest_of_file(&self.folder.join(path)).map_err(|error| format!("cannot read {shown}: {error}"))?;
        if opened.digest(*holds) != Some(found) {
            return Err(format!("{shown} is not what the log has at position {position}"));
        }
        Ok(())
    }

    /// Only a path that the manifest has is ever opened.
    fn account(&mut self, path: &str) -> Outcome<&mut Account> {
        self.files.get_mut(path).ok_or_else(|| format!("{} is not a produced file", path.escape_debug()))
    }

    fn account_whole(&mut self, path: &str) -> Outcome<()> {
        match std::mem::replace(self.account(path)?, Account::Whole) {
            Account::Unlisted => Ok(()),
            _ => Err(listed_twice(path)),
        }
    }

    fn event_account(&mut self, path: &str, id: MessageId) -> Outcome<&mut EventAccount> {
        let account = self.account(path)?;
        if matches!(account, Account::Unlisted) {
            *account = Account::Events(BTreeMap::new());
        }
        let Account::Events(events) = account else { return Err(listed_twice(path)) };
        Ok(events.entry(id).or_default())
    }
}

/// `messages/m12.eml` names one, and a Bates number such as `m000012` does not.
fn named_message(path: &str) -> Option<MessageId> {
    let stem = path.rsplit('/').next()?.split(['.', '-']).next()?;
    stem.parse().ok().filter(|id: &MessageId| id.to_string() == stem)
}

fn listed_twice(path: &str) -> String {
    format!("{} is listed twice", path.escape_debug())
}

fn digest_of_file(path: &Path) -> io::Result<Hash> {
    Ok(blake3::Hasher::new().update_reader(listing::open_regular(path)?)?.finalize().into())
}

fn compare_events(file: RsmfFile, mut accounts: BTreeMap<MessageId, EventAccount>) -> Vec<String> {
    let (RsmfFile { manifest, mut zip }, mut faults) = (file, Vec::new());
    for (event, number) in list(&manifest["events"]).iter().zip(1_u64..) {
        let id = event["id"].as_str().and_then(|id| id.parse().ok());
        let Some((id, account)) = id.and_then(|id| accounts.remove_entry(&id)) else {
            faults.push(format!("its event number {number} has no proof, and is not in {OMITTED}"));
            continue;
        };
        if account.proved.is_some() && account.proved != event::digest_of_event(id, event, |name, _| zip.digest(name)) {
            faults.push(format!("{id} is not what the log has"));
        } else if event::has_earlier_versions(id, event) && !account.is_omitted {
            faults.push(format!("{id} has earlier versions, which have no proof and are not in {OMITTED}"));
        }
    }
    faults.extend(accounts.keys().map(|id| format!("{id} is missing")));
    faults
}
