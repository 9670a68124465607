//! Which items of an export get a proof, and how are the proofs written?
//!
//! Items come in any order, and only their claims are kept. `finish` goes through them in the order of the log, so that
//! the log's files and the payloads are each read about once.

use std::collections::BTreeSet;

use annals_archive::{Access, AdmittedEvent, Archive, Error, Message, Reader, StoredVersion};
use annals_proto::{MessageId, Version};
use annals_select::originals::free_text;
use serde_json::Value;

use super::{
    CHECKPOINT, Claim, OMITTED, PROVED, Part, ProofCounts, Reason, event,
    lines::{self, Base64, Omission, Proof},
    payload::Opened,
};
use crate::export::{
    Result,
    folder::{Folder, OpenFile},
};

/// Each such run reads a few log files that lie beyond it, for the hashes on its right.
const PROVED_AT_ONCE: usize = 16_384;

/// Use it within `Archive::without_purges`, which also keeps the checkpoint's key the manifest's.
pub struct Proofs<'a> {
    archive: &'a Archive,
    reader: &'a Reader,
    folder: &'a Folder,
    granted: Vec<Granted>,
    omissions: OpenFile,
    listed: BTreeSet<MessageId>,
    /// The messages whose keys the caller has said must not leave, and why.
    barred: foldhash::HashMap<MessageId, Reason>,
}

struct Granted {
    event: AdmittedEvent,
    id: MessageId,
    files: Vec<Claim>,
}

/// A message that nothing bars from having a proof, if all of it is produced.
struct Candidate {
    message: Message,
    event: AdmittedEvent,
    opened: Opened,
}

type Decision<T> = std::result::Result<T, Reason>;

impl<'a> Proofs<'a> {
    /// `reader` is the one that the items are read from.
    pub fn begin(archive: &'a Archive, reader: &'a Reader, folder: &'a Folder) -> Result<Self> {
        let (granted, listed, barred) = Default::default();
        Ok(Self { archive, reader, folder, granted, omissions: folder.create(OMITTED)?, listed, barred })
    }

    /// For a message whose current wording is produced as these files. Gives the reason if it is listed instead.
    pub fn add(&mut self, id: MessageId, files: Vec<Claim>) -> Result<Option<Reason>> {
        let decision = self.candidate(id)?.and_then(|it| it.opened.check_claims(&files).map(|()| it.event));
        self.record(id, files, decision)
    }

    /// For a message that is about to be written as this event of an RSMF file. If it gets a proof, the source's record
    /// is added to the event.
    pub(in crate::export) fn add_event(
        &mut self,
        id: MessageId,
        path: &str,
        event: &mut Value,
    ) -> Result<Option<Reason>> {
        let decision = self.candidate(id)?.and_then(|candidate| candidate.complete(event));
        if decision.is_ok() && event::has_earlier_versions(id, event) {
            self.list(Omission { id, reason: Reason::EarlierVersion, files: Vec::new(), event_in: Some(path.into()) })?;
        }
        self.record(id, vec![Claim { path: path.into(), holds: Part::Event }], decision)
    }

    /// Lists a message as without proof, with the files that stand for it, if any. Unless they are only earlier versions
    /// of it, its key then stays in the archive, whatever is added before or after.
    pub fn omit(&mut self, id: MessageId, files: Vec<String>, reason: Reason) -> Result<()> {
        if reason != Reason::EarlierVersion {
            self.barred.insert(id, reason);
        }
        self.list(Omission { id, reason, files, event_in: None })
    }

    /// Signs a checkpoint of the log as it is now, and writes it and the proofs. Call it before the manifest is made.
    pub fn finish(mut self) -> Result<ProofCounts> {
        let mut granted = std::mem::take(&mut self.granted);
        for Granted { id, files, .. } in Vec::from_iter(granted.extract_if(.., |it| self.barred.contains_key(&it.id))) {
            self.record(id, files, Err(self.barred[&id]))?;
        }
        granted.sort_by_key(|it| it.event);
        let (checkpoint, log) = (self.archive.checkpoint()?, self.archive.options().log_files());
        let mut counts = ProofCounts { without_proof: self.listed.len() as u64, ..ProofCounts::default() };
        let mut out = self.folder.create(PROVED)?;
        for run in granted.chunks_mut(PROVED_AT_ONCE) {
            let positions = Vec::from_iter(run.iter().map(|it| it.event.position()));
            let inclusions = log.prove_inclusions(&positions, &checkpoint).map_err(Error::from)?.ok_or_else(|| {
                Error::invalid(
                    "the log's files do not lead to its checkpoint",
                    "`annals verify` says where they differ",
                )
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
        self.folder.finish(self.omissions)?;
        self.folder.put(CHECKPOINT, checkpoint.as_bytes())?;
        Ok(counts)
    }

    fn candidate(&self, id: MessageId) -> Result<Decision<Candidate>> {
        if let Some(&reason) = self.barred.get(&id) {
            return Ok(Err(reason));
        }
        let message = self.reader.message(id, &Access::EVERYTHING)?;
        let Some((event, message)) = message.and_then(|message| Some((message.current_event()?, message))) else {
            return Ok(Err(Reason::Composed));
        };
        // The fold has opened this very event, so only the bound can fail it.
        let opened = Opened::of(self.reader.disclose(event)?, &self.reader.archive_id());
        Ok(opened.ok_or(Reason::TooLarge).and_then(|opened| Candidate { message, event, opened }.screened()))
    }

    fn record(
        &mut self,
        id: MessageId,
        files: Vec<Claim>,
        decision: Decision<AdmittedEvent>,
    ) -> Result<Option<Reason>> {
        match decision {
            Ok(event) => self.granted.push(Granted { event, id, files }),
            Err(reason) => {
                let (events, files): (Vec<_>, Vec<_>) = files.into_iter().partition(|claim| claim.holds == Part::Event);
                let event_in = events.into_iter().next().map(|claim| claim.path);
                self.list(Omission {
                    id,
                    reason,
                    files: files.into_iter().map(|claim| claim.path).collect(),
                    event_in,
                })?;
            }
        }
        Ok(decision.err())
    }

    fn list(&mut self, omission: Omission) -> Result<()> {
        self.listed.insert(omission.id);
        Ok(lines::write(&mut self.omissions, &omission)?)
    }
}

impl Candidate {
    /// Refuses a payload that holds what no form of the item gives.
    fn screened(self) -> Decision<Self> {
        let Self { message, opened, .. } = &self;
        let shares_record = |StoredVersion { version, .. }: &StoredVersion| {
            let is_same_record = version.original.as_ref().is_some_and(|it| it.bytes == opened.original());
            is_same_record && !opened.original().is_empty() && version.edited_at != opened.version.edited_at
        };
        let lost_a_file = |current: &Version| {
            let mut files = current.attachments.iter().zip(&opened.version.attachments);
            files.any(|(now, sealed)| now.body.is_none() && sealed.body.is_some())
        };
        if message.is_masked() {
            Err(Reason::Masked)
        } else if opened.is_redacted() || message.current().is_some_and(lost_a_file) {
            Err(Reason::Redacted)
        } else if message.versions.iter().any(shares_record) {
            Err(Reason::EarlierVersion)
        } else if opened.names_other_records {
            Err(Reason::OtherRecords)
        } else if opened.version.memo.is_some() {
            Err(Reason::OtherWords)
        } else if opened.knows_more_of_attachments() {
            Err(Reason::AttachmentLeftOut)
        } else {
            Ok(self)
        }
    }

    /// Adds the source's record to the event, if the event then has all of the payload.
    fn complete(self, event: &mut Value) -> Decision<AdmittedEvent> {
        let Self { message, opened, .. } = &self;
        let mut completed = None;
        if opened.is_mail() {
            return Err(Reason::OriginalLeftOut);
        } else if !event::has_original_attached(message.id, event) {
            // Nobody who reviewed the message saw such words, and asking for proofs must not produce them.
            let has_other_words = |version: &Version| {
                !version.other_text.is_empty() || !free_text(version, opened.envelope.channel()).is_empty()
            };
            let is_read_better = message.current().is_some_and(|current| !current.other_text.is_empty());
            if has_other_words(&opened.version) || is_read_better || message.row.facts().outdated {
                return Err(Reason::OtherWords);
            }
            let record = str::from_utf8(opened.original()).map_err(|_| Reason::OriginalLeftOut)?;
            completed = (!record.is_empty()).then(|| event::with_record(event, record));
        }
        let produced =
            event::digest_of_event(message.id, completed.as_ref().unwrap_or(event), |_, part| opened.digest(part));
        if produced != Some(event::digest_of_payload(opened)) {
            return Err(Reason::Differs);
        }
        if let Some(completed) = completed {
            *event = completed;
        }
        Ok(self.event)
    }
}
