//! Who may extend the log? One writer at a time, which decides against the store at the log's head.

mod accounts;
mod admission;
mod arrivals;
mod calls;
mod derived;
mod destruction;
mod elsewhere;
mod entries;
mod erasure;
mod existing;
mod forwards;
mod holds;
mod imports;
mod ingest;
mod links;
mod mailbox_purge;
mod masking;
mod matters;
mod memos;
mod migration;
mod namesakes;
mod phone_numbers;
mod portions;
mod posted;
mod profiles;
mod purge;
mod queue;
mod recovery;
mod redaction;
mod registers;
mod rereading;
mod restrictions;
mod returns;
mod rotation;
mod screening;
mod shared;
mod sightings;
mod table_rows;
mod terms;
mod tombstones;
mod transaction;

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use annals_disk::Fault;
use annals_log::{Checkpoint, Signer, SigningKey};
use annals_proto::{Action, Audit, FORMAT_VERSION, MessageId, Micros, Position, detail::About};
pub(crate) use calls::Call;
pub use calls::Ingested;
pub use derived::Derivation;
pub use elsewhere::Elsewhere;
pub(crate) use elsewhere::cut_key;
pub use erasure::Settled;
pub use holds::Covered;
pub(crate) use ingest::key_fingerprint;
pub use mailbox_purge::{SharedMail, Sightings};
pub use memos::{Kept, MemoDraft};
pub(crate) use profiles::{address_fingerprint, person_identity};
pub(crate) use queue::IngestQueue;
pub use recovery::Repeated;
pub use redaction::{Rewrite, Rewritten};
pub use rereading::{Examined, Improved, NewReading};
use serde::{Deserialize, Serialize};
use transaction::Transaction;

use crate::{Changes, Error, Guards, Reader, Refusal, Result, archive::Core, views::Worker};

/// The archive's own signing key is introduced at this position.
const ARCHIVE_SIGNER: Position = 0;
/// Larger acts take several entries, which bounds a commit and the memory that it needs.
const TARGETS_PER_ENTRY_MAX: usize = 50_000;

/// Who does something, and why.
#[derive(Clone, Default)]
pub struct Act {
    pub actor: String,
    pub reason: String,
    /// What was selected, in words. It must not quote a message.
    pub scope: String,
    /// The same for every try of one request: see [`Reader::entries_made_by`].
    pub request: Option<RequestId>,
    /// How many messages the selection may have missed, since a part of them was not read. For the receipt.
    pub unsearchable: Option<u64>,
    /// What became of the copies of what it forgets or purges.
    pub copies: Option<annals_proto::TreatedCopies>,
    /// The matters in whose trails it is to stand.
    pub matters: Vec<Position>,
}

pub type RequestId = [u8; 16];

impl Act {
    /// For the entries that follow from one which already gives the reason.
    pub fn without_note(&self) -> Self {
        Self { reason: String::new(), scope: String::new(), ..self.clone() }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub changed: u64,
    /// Already in the state asked for.
    pub unchanged: u64,
    pub refusals: Vec<Refusal>,
    /// The positions of the audit entries.
    pub entries: Vec<Position>,
}

impl Outcome {
    pub fn add(&mut self, other: Self) {
        self.changed += other.changed;
        self.unchanged += other.unchanged;
        self.refusals.extend(other.refusals);
        self.entries.extend(other.entries);
    }

    fn refuse(&mut self, id: MessageId, ground: &str) {
        self.refusals.push(Refusal { id, ground: ground.into() });
    }
}

pub struct Writer {
    core: Arc<Core>,
    /// Are handed each commit's changes.
    pub(crate) workers: Weak<Vec<Worker>>,
    signers: HashMap<Position, Signer>,
    profiles: profiles::KnownProfiles,
    /// A commit may be durable that the store did not take.
    store_is_behind: bool,
    /// Spares each change a look at the store, once that has said so.
    is_in_present_format: bool,
}

impl Writer {
    pub(crate) fn new(core: Arc<Core>) -> Self {
        Self {
            core,
            workers: Weak::new(),
            signers: HashMap::new(),
            profiles: Default::default(),
            store_is_behind: false,
            is_in_present_format: false,
        }
    }

    /// At the log's head, where it stays until this writer commits.
    pub fn reader(&self) -> Result<Reader> {
        self.core.reader()
    }

    pub fn now(&self) -> Micros {
        self.core.options.clock.now()
    }

    /// Appends one audit entry, after a note if the act has a reason or a scope, and gives the entry's position.
    /// Other crates have a typed method for each action, so that no entry lacks what its readers count on.
    pub(crate) fn log(&mut self, act: &Act, audit: Audit, about: Option<About>) -> Result<Position> {
        let mut transaction = self.begin();
        let position = transaction.audit(act, audit, about);
        self.commit(transaction)?;
        Ok(position)
    }

    fn hand_on(&self, changes: Changes) {
        let changes = Arc::new(changes);
        self.workers.upgrade().iter().flat_map(|workers| workers.iter()).for_each(|worker| worker.offer(&changes));
    }

    fn guards(&self, reader: &Reader) -> Result<Guards> {
        Guards::at(reader, self.core.options.guard.as_deref())
    }

    /// Writes the first entry if there is none. Checks that we hold the key that the log names.
    pub(crate) fn found_or_identify(&mut self) -> Result<()> {
        let missing = || Fault::new("keys/ does not hold the signing key that the log names");
        let key = self.signer(ARCHIVE_SIGNER).map_err(|_| missing())?.key.verifying_key();
        if self.core.events.storage.head().size() == 0 {
            let origin = self.first_origin();
            let audit = Audit {
                action: Action::Init.into(),
                public_key: key.to_bytes().into(),
                origin,
                format: FORMAT_VERSION,
                ..Audit::default()
            };
            self.log(&Act { actor: self.core.options.founder.clone(), ..Act::default() }, audit, None)?;
        }
        if *self.reader()?.archive_key()?.key() == key { Ok(()) } else { Err(missing().into()) }
    }

    fn first_origin(&self) -> String {
        format!("annals/{}", annals_vault::hex(&self.core.secrets.archive()))
    }

    pub(crate) fn publish(&mut self) -> Result<String> {
        let (head, origin) = (self.core.events.storage.head(), self.reader()?.archive_key()?.name().into());
        let note = self.sign(&Checkpoint { origin, size: head.size(), root: head.tree.root() }.to_string())?;
        self.core.events.storage.publish(&note)?;
        Ok(note)
    }

    pub(crate) fn sign(&mut self, text: &str) -> Result<String> {
        Ok(self.reader()?.archive_key()?.sign(&self.signer(ARCHIVE_SIGNER)?.key, text))
    }

    pub(crate) fn catch_up_store(&mut self) -> Result<()> {
        if self.store_is_behind {
            self.core.store.read().catch_up(&self.core.events, &mut |_| Ok(()))?;
            self.store_is_behind = false;
        }
        Ok(())
    }

    fn signer(&mut self, id: Position) -> Result<&Signer> {
        if !self.signers.contains_key(&id) {
            let seed = self.reader()?.key_position(id)?.and_then(|position| self.core.secrets.signing_seed(position));
            let seed = seed.ok_or_else(|| {
                Error::invalid(format!("import i{id} has finished, or never began"), "start a new import")
            })?;
            self.signers.insert(id, Signer { id, key: SigningKey::from_bytes(&seed) });
        }
        Ok(&self.signers[&id])
    }
}
