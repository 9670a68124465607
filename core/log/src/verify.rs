//! Is this history intact? Needs only the log, and trusts only what the caller brings from outside.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use annals_disk::Fault;
use annals_proto::{EventKind, Position};
use ed25519_dalek::Signature;

use crate::{
    ArchiveId, Checkpoint, Entry, Hash, Head, Positions,
    authority::Authority,
    chain::signed_bytes,
    commit::{self, RawBatch},
    hash,
    note::VerifierKey,
};

/// What was kept outside the archive. Without it, a log can only be shown to agree with itself.
#[derive(Clone, Default)]
pub struct Trust {
    pub key: Option<VerifierKey>,
    /// Signed notes.
    pub checkpoints: Vec<String>,
}

pub struct Verified {
    pub head: Head,
    pub key: VerifierKey,
    pub batches: u64,
    pub audit_entries: u64,
    pub purges: u64,
    /// Events whose purge is complete.
    pub purged: Positions,
    /// Events whose purge has begun.
    pub being_purged: Positions,
    /// The size of the checkpoint in log/, if there is one.
    pub own_checkpoint: Option<u64>,
    /// The length of a torn commit at the end, which no checkpoint covers.
    pub unacknowledged_bytes: u64,
    /// False if checking stopped at a given size.
    pub is_whole_log: bool,
}

impl Verified {
    /// What was shown, in sentences.
    pub fn checked(&self, trust: &Trust) -> Vec<String> {
        let mut checked = vec![
            format!("{} events form one hash chain, under {} good signatures", self.head.size(), self.batches),
            format!(
                "{} audit entries form one chain, and authorise {} completed purges",
                self.audit_entries, self.purges
            ),
        ];
        checked.extend(
            self.own_checkpoint.map(|size| format!("the log agrees with its own checkpoint, of {size} events")),
        );
        checked.extend(trust.key.as_ref().map(|_| "the log is signed under the key that was given".into()));
        let given = trust.checkpoints.iter().filter_map(|note| Checkpoint::claimed_by(note).ok());
        checked.extend(given.map(|given| format!("the log extends the given checkpoint, of {} events", given.size)));
        checked
    }

    /// What was not, in sentences.
    pub fn not_checked(&self, trust: &Trust) -> Vec<String> {
        let gaps = [
            (
                trust.checkpoints.is_empty(),
                "whether the key's holder cut or rewrote the log: that needs a checkpoint kept elsewhere",
            ),
            (trust.checkpoints.is_empty() && trust.key.is_none(), "whose log this is: that needs a key kept elsewhere"),
            (!self.being_purged.is_empty(), "a purge that has begun and not finished; the next start finishes it"),
            (self.unacknowledged_bytes > 0, "a torn commit at the log's end, which no checkpoint covers"),
        ];
        gaps.into_iter().filter(|(applies, _)| *applies).map(|(_, gap)| gap.into()).collect()
    }
}

pub struct Verifier {
    head: Head,
    trust: Trust,
    own_checkpoint: Option<(String, PathBuf)>,
    /// The roots at the sizes that checkpoints claim, once reached.
    roots: BTreeMap<u64, Option<Hash>>,
    authority: Authority,
    batches: u64,
}

impl Verifier {
    pub fn new(archive: ArchiveId, trust: &Trust) -> Self {
        let mut verifier = Self {
            head: Head::empty(archive),
            trust: trust.clone(),
            own_checkpoint: None,
            roots: BTreeMap::new(),
            authority: Authority::default(),
            batches: 0,
        };
        trust.checkpoints.iter().for_each(|note| verifier.watch_for(note));
        verifier
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub(crate) fn expect_own_checkpoint(&mut self, note: String, path: &Path) {
        self.watch_for(&note);
        self.own_checkpoint = Some((note, path.to_owned()));
    }

    /// Checks the next commit, and gives its entries.
    pub fn commit(&mut self, bytes: &[u8]) -> Result<Vec<Entry>, Fault> {
        let first = self.head.size();
        let batches = commit::parse(bytes)
            .map_err(|whole| Fault::at(first + whole, "the event is unreadable, missing or added"))?;
        let mut entries = Vec::new();
        for batch in &batches {
            entries.append(&mut self.batch(batch)?);
        }
        Ok(entries)
    }

    pub fn finish(self) -> Result<Verified, Fault> {
        let key = self.authority.archive_key.clone().ok_or_else(|| Fault::at(0, "the log is empty"))?;
        if self.trust.key.as_ref().is_some_and(|trusted| *trusted != key) {
            return Err(Fault::at(0, format!("the log is signed by another key than the one given: {key}")));
        }
        for note in &self.trust.checkpoints {
            self.check_against(note, &key)?;
        }
        let own = self.own_checkpoint.as_ref();
        let own_checkpoint =
            own.map(|(note, path)| self.check_against(note, &key).map_err(|fault| fault.in_file(path))).transpose()?;
        let Authority { audit_entries, purged, purges, unfinished, .. } = self.authority;
        Ok(Verified {
            head: self.head,
            key,
            batches: self.batches,
            audit_entries: audit_entries.len(),
            purges,
            purged,
            being_purged: unfinished.into_values().flatten().collect(),
            own_checkpoint,
            unacknowledged_bytes: 0,
            is_whole_log: true,
        })
    }

    fn watch_for(&mut self, note: &str) {
        if let Ok(claim) = Checkpoint::claimed_by(note) {
            self.roots.insert(claim.size, (claim.size == 0).then(|| self.head.tree.root()));
        }
    }

    fn check_against(&self, note: &str, key: &VerifierKey) -> Result<u64, Fault> {
        let checkpoint = Checkpoint::open(note, key)
            .map_err(|error| Fault::new(format!("the checkpoint is not this log's: {error}")))?;
        let size = checkpoint.size;
        match self.roots.get(&size).copied().flatten() {
            _ if checkpoint.origin != key.name() => Err(Fault::new("the checkpoint names another log")),
            None => Err(Fault::at(self.head.size(), format!("the log is cut short: a checkpoint shows {size} events"))),
            Some(root) if root == checkpoint.root => Ok(size),
            Some(_) => {
                Err(Fault::new(format!("the log was rewritten: its first {size} events differ from the checkpoint's")))
            }
        }
    }

    fn batch(&mut self, batch: &RawBatch<'_>) -> Result<Vec<Entry>, Fault> {
        let first = self.head.size();
        let mut entries = Vec::with_capacity(batch.entries.len());
        for (position, raw) in (first..).zip(&batch.entries) {
            let entry = raw.decode().ok_or_else(|| Fault::at(position, "the event is unreadable"))?;
            let header = &entry.header;
            if header.position != position {
                let found = header.position;
                return Err(Fault::at(
                    position,
                    format!("found event {found} here: one was dropped, moved, repeated or altered"),
                ));
            }
            if raw.clear.map(hash).as_ref().map_or(&[][..], |hash| hash) != header.clear_hash
                || raw.clear.is_some() != (header.kind == EventKind::Audit as i32)
            {
                return Err(Fault::at(position, "the audit fields do not match their header"));
            }
            entries.push(entry);
        }
        if first == 0 {
            self.authority.begin(&entries[0])?;
        }
        let signed = self.check_signature(first, &entries, batch.signature);
        self.check_links(&entries, signed.is_ok())?;
        signed?;
        for entry in &entries {
            let position = entry.header.position;
            if entry.header.signer != entries[0].header.signer {
                return Err(Fault::at(position, "it names another signer than its batch"));
            }
            if entry.audit.as_ref().is_some_and(|audit| audit.previous != self.head.last_audit) {
                return Err(Fault::at(position, "the audit entry does not link to the one before"));
            }
            self.authority.admit(entry)?;
            self.head.advance(entry.hash, entry.audit.is_some());
            if let Some(root) = self.roots.get_mut(&self.head.size()) {
                *root = Some(self.head.tree.root());
            }
        }
        self.batches += 1;
        Ok(entries)
    }

    fn check_signature(&self, first: Position, entries: &[Entry], signature: &[u8; 64]) -> Result<(), Fault> {
        let last = entries.last().expect("a batch is never empty");
        let key = self.authority.key_of(last.header.signer);
        let key =
            key.ok_or_else(|| Fault::at(last.header.position, "its signing key was never introduced, or was retired"))?;
        let signed = signed_bytes(&self.head.archive, first, entries.len() as u64, &last.hash);
        key.verify_strict(&signed, &Signature::from_bytes(signature)).map_err(|_| {
            let problem = format!("the signature over events {first} to {} does not match", last.header.position);
            Fault::at(last.header.position, problem)
        })
    }

    /// A broken link has two ends. The later is sound if the next link, or the signature, vouches for it.
    fn check_links(&self, entries: &[Entry], is_signed: bool) -> Result<(), Fault> {
        let links = |index: usize| {
            let before = index.checked_sub(1).map_or(self.head.last_header, |before| entries[before].hash);
            entries[index].header.previous == before
        };
        let Some(broken) = (0..entries.len()).find(|&index| !links(index)) else { return Ok(()) };
        let is_vouched_for = if broken + 1 < entries.len() { links(broken + 1) } else { is_signed };
        let altered = if is_vouched_for && broken > 0 { broken - 1 } else { broken };
        Err(Fault::at(entries[altered].header.position, "the header was altered: the hash chain breaks here"))
    }
}
