//! How does an export come by its proofs?
//!
//! Items come in any order, and only their claims are kept. `finish` holds each claim against the file that was written,
//! so a format's mistake costs a proof and leaks no key. It then goes through the items in the order of the log, so
//! that the log's files and the payloads are each read about once.

use std::collections::{BTreeMap, BTreeSet};

use annals_archive::{AdmittedEvent, Archive, Error, Reader};
use annals_proto::MessageId;
use foldhash::HashMap;
use serde_json::Value;

use super::{
    CHECKPOINT, Claim, OMITTED, PROVED, Part, ProofCounts, Reason, STAMPS,
    candidate::{Candidate, Decision},
    envelope::Spellings,
    event,
    lines::{self, Base64, Omission, Proof},
};
use crate::export::{Item, Result, folder::Folder};

/// Each such run reads a few log files that lie beyond it, for the hashes on its right.
const PROVED_AT_ONCE: usize = 16_384;

/// Use it within `Archive::without_purges`, which also keeps the checkpoint's key the manifest's.
pub struct Proofs<'a> {
    archive: &'a Archive,
    reader: &'a Reader,
    folder: &'a Folder,
    spellings: Spellings,
    added: BTreeMap<MessageId, Added>,
    omissions: Vec<Omission>,
    /// The messages whose keys must not leave whatever else is added, and why.
    barred: HashMap<MessageId, Reason>,
}

struct Added {
    decision: Decision<AdmittedEvent>,
    /// Each with the SHA-256 that its file must have. An event was compared when it was added.
    files: Vec<(Claim, Option<String>)>,
    is_masked: bool,
}

struct Granted {
    event: AdmittedEvent,
    id: MessageId,
    files: Vec<Claim>,
}

impl<'a> Proofs<'a> {
    /// `reader` is the one that the items are read from.
    pub fn begin(archive: &'a Archive, reader: &'a Reader, folder: &'a Folder) -> Self {
        let (spellings, added, omissions, barred) = Default::default();
        Self { archive, reader, folder, spellings, added, omissions, barred }
    }

    /// For a message whose current wording is produced as these files: all of them in one call. Beside an RSMF event,
    /// they may be only attachments.
    pub fn add(&mut self, id: MessageId, claims: Vec<Claim>) -> Result<()> {
        let candidate = self.candidate(id)?;
        let is_masked = candidate.as_ref().is_ok_and(|it| it.is_masked);
        let decision = candidate.as_ref().map_err(|reason| *reason);
        let decision = decision.and_then(|it| it.opened.check_whole(&claims).map(|()| it.event));
        let mut files = Vec::with_capacity(claims.len());
        for claim in claims {
            let sha256 = candidate.as_ref().map_or(Ok(None), |it| it.sha256(self.reader, claim.holds))?;
            if candidate.is_ok() && sha256.is_none() {
                self.barred.insert(id, Reason::Differs);
            }
            files.push((claim, sha256));
        }
        self.note(id, Added { decision, files, is_masked });
        Ok(())
    }

    /// For an item that is about to be written as this event of an RSMF file. If it gets a proof, the record that the
    /// item has from its source is added to the event.
    pub(in crate::export) fn add_event(&mut self, item: &Item<'_>, path: &str, event: &mut Value) -> Result<()> {
        let candidate = if item.masked { Err(Reason::Masked) } else { self.candidate(item.id)? };
        let decision = candidate.and_then(|candidate| {
            *event = candidate.complete(event, item.current.original)?;
            Ok(candidate.event)
        });
        if decision.is_ok() && event::has_earlier_versions(item.id, event) {
            self.omissions.push(Omission::of(item.id, Reason::EarlierVersion, vec![event_in(path)]));
        }
        self.note(item.id, Added { decision, files: vec![(event_in(path), None)], is_masked: false });
        Ok(())
    }

    /// Lists a message as without proof, with the files that stand for it, if any. Unless they are only earlier versions
    /// of it, its key then stays in the archive, whatever is added before or after.
    pub fn omit(&mut self, id: MessageId, files: Vec<String>, reason: Reason) {
        if reason != Reason::EarlierVersion {
            self.barred.insert(id, reason);
        }
        self.omissions.push(Omission { id: Some(id), reason, files, event_in: None });
    }

    /// Signs a checkpoint of the log as it is now, and writes it and both lists. Call it when every other file is
    /// finished, and before the manifest is made. A file that was neither claimed nor omitted is listed as metadata.
    pub fn finish(mut self) -> Result<ProofCounts> {
        let mut granted = self.settle();
        let listed = BTreeSet::from_iter(self.omissions.iter().filter_map(|omission| omission.id));
        let mut counts = ProofCounts { without_proof: listed.len() as u64, ..ProofCounts::default() };
        let mut out = self.folder.create(OMITTED)?;
        self.omissions.iter().try_for_each(|omission| lines::write(&mut out, omission))?;
        self.folder.finish(out)?;

        granted.sort_by_key(|it| it.event);
        let (checkpoint, log) = (self.archive.checkpoint()?, self.archive.options().log_files());
        let mut out = self.folder.create(PROVED)?;
        for run in granted.chunks_mut(PROVED_AT_ONCE) {
            let positions = Vec::from_iter(run.iter().map(|it| it.event.position()));
            let inclusions = log.prove_inclusions(&positions, &checkpoint).map_err(Error::from)?.ok_or_else(|| {
                let problem = "the log's files do not lead to its checkpoint";
                Error::invalid(problem, "`annals verify` says where they differ")
            })?;
            for (granted, inclusion) in run.iter_mut().zip(inclusions) {
                let disclosure = self.reader.disclose(granted.event)?;
                counts.count_proof(disclosure.is_committed());
                let proof = Proof {
                    id: granted.id,
                    files: std::mem::take(&mut granted.files),
                    position: inclusion.index,
                    header: Base64(inclusion.header),
                    hashes: inclusion.hashes.into_iter().map(Base64).collect(),
                    key: Base64(disclosure.key),
                    sealed: Base64(disclosure.sealed),
                };
                lines::write(&mut out, &proof)?;
            }
        }
        self.folder.finish(out)?;
        self.folder.put(CHECKPOINT, checkpoint.as_bytes())?;
        let mut put = |name: &str, bytes: &[u8]| Result::Ok(self.folder.put(&format!("{STAMPS}{name}"), bytes)?);
        log.carry_stamps(&checkpoint, granted.iter().map(|it| it.event.position()), &mut put)?;
        Ok(counts)
    }

    fn candidate(&mut self, id: MessageId) -> Result<Decision<Candidate>> {
        match self.barred.get(&id) {
            Some(&reason) => Ok(Err(reason)),
            None => Candidate::of(self.reader, id, &mut self.spellings),
        }
    }

    /// A message that goes out in two forms has a proof if either has all of it.
    fn note(&mut self, id: MessageId, mut added: Added) {
        if let Some(earlier) = self.added.remove(&id) {
            added.decision = added.decision.or(earlier.decision);
            added.files.extend(earlier.files);
        }
        self.added.insert(id, added);
    }

    /// Gives the items whose files are what they claim to be, and lists every other file among the omissions.
    fn settle(&mut self) -> Vec<Granted> {
        let finished = self.folder.finished();
        let written = HashMap::from_iter(finished.iter().map(|file| (&file.path[..], &file.sha256)));
        let is_as_claimed = |(claim, sha256): &(Claim, Option<String>)| {
            claim.holds == Part::Event || written.get(&claim.path[..]).copied() == sha256.as_ref()
        };
        let mut granted = Vec::new();
        for (id, Added { decision, files, is_masked }) in std::mem::take(&mut self.added) {
            let decision = match self.barred.get(&id) {
                Some(&reason) => Err(reason),
                None if decision.is_ok() && !files.iter().all(is_as_claimed) => Err(Reason::Differs),
                None => decision,
            };
            let files = Vec::from_iter(files.into_iter().map(|(claim, _)| claim));
            match decision {
                Ok(event) => granted.push(Granted { event, id, files }),
                Err(_) if is_masked => self.omissions.push(Omission::of(id, Reason::Masked, files)),
                Err(reason) => self.omissions.push(Omission::of(id, reason, files)),
            }
        }

        let mut others = written;
        let claimed = granted.iter().flat_map(|it| &it.files).map(|claim| &claim.path);
        for path in claimed.chain(self.omissions.iter().flat_map(|it| it.files.iter().chain(&it.event_in))) {
            others.remove(&path[..]);
        }
        for path in BTreeSet::from_iter(others.into_keys()) {
            let files = vec![path.into()];
            self.omissions.push(Omission { id: None, reason: Reason::Metadata, files, event_in: None });
        }
        granted
    }
}

fn event_in(path: &str) -> Claim {
    Claim { path: path.into(), holds: Part::Event }
}
