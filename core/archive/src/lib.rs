//! What does the archive hold, who may change it, and who may read it?
//!
//! One [`Writer`] at a time commits events to [`Storage`]. The store and the other views are projected from them, and
//! every read of content passes the gate in [`Reader`]. Importing, ranking and retention rules live elsewhere.

mod archive;
mod audit;
mod backups;
mod derived;
mod directory;
mod disclosure;
mod echo;
mod erased_names;
mod erasure;
mod error;
mod event;
mod feed;
mod gate;
mod guard;
mod jobs;
mod layout;
mod mailboxes;
mod masks;
mod membership;
mod memos;
mod message;
pub mod parallel;
pub mod passage;
mod profile;
mod reader;
mod registers;
mod resemblance;
mod selecting;
mod signers;
pub mod storage;
mod store;
#[cfg(feature = "testing")]
pub mod testing;
pub mod verify;
mod views;
mod writer;

pub use annals_vault::{MapReader, SealedFile, SealedFolder, SealedMap, SealedWriter};
pub use archive::{Archive, Options};
pub use audit::AuditEntry;
pub use backups::{Backup, Moment, Predating};
pub use derived::{Derived, Inputs, Standing};
pub use directory::{Conversations, Directory, Links, NameIndex, People, Purpose, Way};
pub use disclosure::{AdmittedEvent, Disclosure};
pub use erased_names::ErasedNames;
pub use erasure::{Decision, ErasureRequest, Owed};
pub use error::{Error, Result};
pub use feed::Touch;
pub use gate::{Access, MatterScope, Members, Scope};
pub use guard::{Exclusions, Ground, Guard, Guards, Refusal, Rules};
pub use layout::Layout;
pub use mailboxes::{ArrivingFolder, OPENING_MAILS, PlacedFolder};
pub use masks::MASK;
pub use memos::Agent;
pub use message::{Message, StoredVersion};
pub use profile::{ConversationInfo, Mailbox, PersonInfo, Profile, own_prefix};
pub use reader::Reader;
pub use registers::{
    Claim, Hold, Import, Listed, Matter, PRIVILEGED, Register, Registered, Reviewed, TOKEN_ACTOR_PREFIX, TagCount,
    account_actor, lasting_name, stored_query,
};
pub use resemblance::Marking;
pub use signers::SourceKey;
pub use storage::Storage;
pub use store::Touched;
pub use views::{
    Bookmark, Changes, Digest, Placement, Projector, Purged, Replayed, ViewComparison, ViewKind, ViewState, ViewStatus,
};
pub use writer::{
    Act, Covered, Derivation, Elsewhere, Examined, Improved, Ingested, Kept, MemoDraft, NewReading, Outcome, Repeated,
    RequestId, Rewrite, Rewritten, Settled, SharedMail, Sightings, Writer,
};
