//! Is this history intact? Needs only the log, and trusts only what the caller brings from outside.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use annals_disk::Fault;
use annals_proto::{Cause, EventKind, Position};
use ed25519_dalek::Signature;

use crate::{
    ArchiveId, ArchiveKey, Checkpoint, Entry, Hash, Head, Positions, Trust,
    authority::Authority,
    chain::signed_bytes,
    commit::{self, RawBatch},
    hash,
    note::VerifierKey,
};

pub struct Verified {
    pub head: Head,
    /// The archive's key at the log's end.
    pub key: VerifierKey,
    /// That and the keys before it, oldest first.
    pub keys: Vec<ArchiveKey>,
    pub batches: u64,
    pub audit_entries: u64,
    pub purges: u64,
    /// How many purges began for each cause, and how many of them while a hold or restriction was in force.
    pub purges_by_cause: BTreeMap<Cause, u64>,
    pub purges_beside_holds: u64,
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
    /// The tree's roots at the sizes that were watched for, and reached.
    pub(crate) roots: BTreeMap<u64, Hash>,
}

pub struct Verifier {
    head: Head,
    trust: Trust,
    own_checkpoint: Option<(String, PathBuf)>,
    /// The roots at the sizes that checkpoints claim, once reached.
    roots: BTreeMap<u64, Option<Hash>>,
    authority: Authority,
    batches: u64,
    /// How many of the archive's keys have signed. Anyone can name a key in a log; only its holder can sign one.
    keys_proven: usize,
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
            keys_proven: 0,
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

    pub fn finish(mut self) -> Result<Verified, Fault> {
        let keys = Vec::from_iter(self.authority.archive_keys.iter().map(|held| held.key.clone()));
        let key = keys.last().cloned().ok_or_else(|| Fault::at(0, "the log is empty"))?;
        let trust = std::mem::take(&mut self.trust);
        if let Some(given) = trust.keys.iter().find(|given| !keys.contains(given)) {
            let problem = format!("the log is signed by another key than the one given: {key}, not {given}");
            return Err(Fault::at(0, problem));
        }
        let mut given = Vec::from_iter(&trust.checkpoints);
        // Smallest first, so that a rewrite is placed as closely as the checkpoints allow.
        given.sort_by_key(|note| Checkpoint::claimed_by(note).map_or(0, |claim| claim.size));
        given.into_iter().try_fold(0, |agreed, note| self.check_against(note, &keys, agreed))?;
        let own = self.own_checkpoint.take();
        let own = own.map(|(note, path)| self.check_against(&note, &keys, 0).map_err(|fault| fault.in_file(&path)));
        let own_checkpoint = own.transpose()?;
        if let Some(idle) =
            self.authority.archive_keys[self.keys_proven..].iter().find(|it| trust.keys.contains(&it.key))
        {
            return Err(Fault::at(
                idle.position,
                "the log names the key that was given, but that key has signed nothing",
            ));
        }
        trust.witnesses.iter().try_for_each(|witness| trust.newest_seen_by(witness).map(drop))?;
        let authority = self.authority;
        Ok(Verified {
            head: self.head,
            key,
            keys: authority.archive_keys,
            batches: self.batches,
            audit_entries: authority.audit_entries.len(),
            purges: authority.purges,
            purges_by_cause: authority.purges_by_cause,
            purges_beside_holds: authority.purges_beside_holds,
            purged: authority.purged,
            being_purged: authority.unfinished.into_values().flatten().collect(),
            own_checkpoint,
            unacknowledged_bytes: 0,
            is_whole_log: true,
            roots: self.roots.into_iter().filter_map(|(size, root)| Some((size, root?))).collect(),
        })
    }

    fn watch_for(&mut self, note: &str) {
        if let Ok(claim) = Checkpoint::claimed_by(note) {
            self.watch_for_size(claim.size);
        }
    }

    pub(crate) fn watch_for_size(&mut self, size: u64) {
        self.roots.insert(size, (size == 0).then(|| self.head.tree.root()));
    }

    /// Gives the checkpoint's size. The first `agreed` events are known to be as they were.
    fn check_against(&mut self, note: &str, keys: &[VerifierKey], agreed: u64) -> Result<u64, Fault> {
        let (Checkpoint { size, root, origin }, key) = Checkpoint::open_with(note, keys)
            .map_err(|error| Fault::new(format!("the checkpoint is not this log's: {error}")))?;
        let history = &self.authority.archive_keys;
        let index = keys.iter().position(|known| known == key).expect("it is one of them");
        match (history.get(index + 1).filter(|next| size > next.position), self.roots.get(&size).copied().flatten()) {
            (Some(next), _) if next.key.name() != origin => {
                let problem = format!("events were lost: the log was recovered here, and {origin} had shown {size}");
                Err(Fault::at(next.position, problem))
            }
            (Some(next), _) => {
                let problem = format!("the key that was replaced here signed a later checkpoint, of {size} events");
                Err(Fault::at(next.position, problem))
            }
            (_, None) => {
                Err(Fault::at(self.head.size(), format!("the log is cut short: a checkpoint shows {size} events")))
            }
            (_, Some(found)) if found != root => Err(Fault::new(format!(
                "the log was rewritten: it differs from a checkpoint somewhere in events {agreed} to {}",
                size.saturating_sub(1)
            ))),
            _ if index > 0 && size <= history[index].position => {
                Err(Fault::at(history[index].position, "the key that begins here signed an earlier checkpoint"))
            }
            _ => {
                self.keys_proven = self.keys_proven.max(index + 1);
                Ok(size)
            }
        }
    }

    fn batch(&mut self, batch: &RawBatch<'_>) -> Result<Vec<Entry>, Fault> {
        let first = self.head.size();
        let mut entries = Vec::with_capacity(batch.entries.len());
        for ((position, raw), entry) in (first..).zip(&batch.entries).zip(batch.decode()) {
            let entry = entry.ok_or_else(|| Fault::at(position, "the event is unreadable"))?;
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
        let keys = self.authority.archive_keys.len();
        if entries[0].header.signer == 0 {
            self.keys_proven = keys;
        }
        for entry in &entries {
            let position = entry.header.position;
            if self.authority.archive_keys.len() > keys {
                return Err(Fault::at(position, "it is signed by the key that the entry before it replaced"));
            }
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
