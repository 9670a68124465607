//! How is the log extended? Each header links to the last, and one signature closes each batch.

use annals_proto::{Audit, EventKind, Header, Position, Preamble};
use ed25519_dalek::{Signer as _, SigningKey};
use prost::Message;

use crate::{
    Entry, Hash,
    commit::RawEntry,
    hash,
    merkle::{Frontier, leaf_hash},
};

pub type ArchiveId = [u8; 16];

/// Of the log's files and signed bytes. It stays when only what is sealed changes, and so does every auditor's verifier.
pub(crate) const LOG_VERSION: u32 = 1;

/// All that must be known of a log to extend it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Head {
    pub archive: ArchiveId,
    pub last_header: Hash,
    pub last_audit: Hash,
    pub tree: Frontier,
}

impl Head {
    pub fn empty(archive: ArchiveId) -> Self {
        Self { archive, last_header: [0; 32], last_audit: [0; 32], tree: Frontier::default() }
    }

    pub fn size(&self) -> u64 {
        self.tree.size()
    }

    pub(crate) fn advance(&mut self, header_hash: Hash, is_audit: bool) {
        self.last_header = header_hash;
        if is_audit {
            self.last_audit = header_hash;
        }
        self.tree.push(leaf_hash(&header_hash));
    }

    pub(crate) fn preamble(&self) -> Preamble {
        Preamble {
            format: LOG_VERSION,
            archive: self.archive.into(),
            size: self.size(),
            last_header: self.last_header.into(),
            last_audit: self.last_audit.into(),
            frontier: self.tree.subtrees().iter().map(|hash| hash.to_vec()).collect(),
        }
    }

    pub(crate) fn resume(preamble: Preamble) -> Option<Self> {
        let subtrees = preamble.frontier.into_iter().map(|hash| hash.try_into().ok()).collect::<Option<_>>()?;
        Some(Self {
            archive: preamble.archive.try_into().ok()?,
            last_header: preamble.last_header.try_into().ok()?,
            last_audit: preamble.last_audit.try_into().ok()?,
            tree: Frontier::resume(preamble.size, subtrees).filter(|tree| tree.size() < 1 << 62)?,
        })
    }
}

/// The bytes that a batch's signature covers. The zero byte keeps them apart from any signed note.
pub(crate) fn signed_bytes(archive: &ArchiveId, first: Position, count: u64, last_header: &Hash) -> Vec<u8> {
    let (version, first, count) = (LOG_VERSION.to_be_bytes(), first.to_be_bytes(), count.to_be_bytes());
    [&b"annals batch\0"[..], &version, archive, &first, &count, last_header].concat()
}

#[derive(Clone)]
pub struct Signer {
    /// The position of the entry that introduced the key.
    pub id: Position,
    pub key: SigningKey,
}

/// Events that reach the log together or not at all.
pub struct SignedCommit {
    pub first: Position,
    pub bytes: Vec<u8>,
    /// The log's head once this is appended.
    pub head: Head,
}

impl SignedCommit {
    /// One that was made elsewhere, with its `entries`. `None` unless their positions and links go on from `head`.
    pub fn following(mut head: Head, bytes: &[u8], entries: &[Entry]) -> Option<Self> {
        let first = head.size();
        for entry in entries {
            if entry.header.position != head.size() || entry.header.previous != head.last_header {
                return None;
            }
            head.advance(entry.hash, entry.audit.is_some());
        }
        Some(Self { first, bytes: bytes.into(), head })
    }
}

pub struct CommitBuilder {
    commit: SignedCommit,
    batch: Option<OpenBatch>,
    /// Reused, to spare three allocations an event.
    header: Header,
    encoded: Vec<u8>,
}

struct OpenBatch {
    signer: Signer,
    first: Position,
    count_offset: usize,
}

impl CommitBuilder {
    pub fn new(head: Head, recorded_at_millis: i64) -> Self {
        Self {
            commit: SignedCommit { first: head.size(), bytes: Vec::new(), head },
            batch: None,
            header: Header { recorded_at: recorded_at_millis, ..Header::default() },
            encoded: Vec::new(),
        }
    }

    pub fn next_position(&self) -> Position {
        self.commit.head.size()
    }

    pub fn push(&mut self, signer: &Signer, kind: EventKind, sealed_payload: &[u8]) {
        assert!(kind != EventKind::Audit, "an audit entry needs its clear fields");
        self.append(signer, kind, sealed_payload, None);
    }

    /// Links the entry to the audit entry before it.
    pub fn push_audit(&mut self, signer: &Signer, mut audit: Audit, sealed_payload: &[u8]) -> Entry {
        audit.previous = self.commit.head.last_audit.into();
        self.append(signer, EventKind::Audit, sealed_payload, Some(&audit.encode_to_vec()));
        Entry { header: self.header.clone(), hash: self.commit.head.last_header, audit: Some(Box::new(audit)) }
    }

    /// `None` if nothing was pushed.
    pub fn finish(mut self) -> Option<SignedCommit> {
        self.close_batch();
        (!self.commit.bytes.is_empty()).then_some(self.commit)
    }

    fn append(&mut self, signer: &Signer, kind: EventKind, sealed_payload: &[u8], clear: Option<&[u8]>) {
        let position = self.next_position();
        if self.batch.as_ref().is_none_or(|batch| batch.signer.id != signer.id) {
            self.close_batch();
            let count_offset = self.commit.bytes.len();
            self.batch = Some(OpenBatch { signer: signer.clone(), first: position, count_offset });
            self.commit.bytes.extend([0; 4]);
        }
        let header = &mut self.header;
        (header.position, header.kind, header.signer) = (position, kind.into(), signer.id);
        hash(sealed_payload)[..].clone_into(&mut header.payload_hash);
        self.commit.head.last_header[..].clone_into(&mut header.previous);
        header.clear_hash = clear.map(|clear| hash(clear).into()).unwrap_or_default();
        self.encoded.clear();
        header.encode(&mut self.encoded).expect("a Vec grows");
        RawEntry { header: &self.encoded, clear }.encode(&mut self.commit.bytes);
        self.commit.head.advance(hash(&self.encoded), clear.is_some());
    }

    fn close_batch(&mut self) {
        let Some(batch) = self.batch.take() else { return };
        let SignedCommit { bytes, head, .. } = &mut self.commit;
        let count = head.size() - batch.first;
        bytes[batch.count_offset..][..4].copy_from_slice(&(count as u32).to_le_bytes());
        let signature = batch.signer.key.sign(&signed_bytes(&head.archive, batch.first, count, &head.last_header));
        bytes.extend(signature.to_bytes());
    }
}
