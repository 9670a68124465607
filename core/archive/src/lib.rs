//! What does the archive hold, who may change it, and who may read it?
//!
//! One [`Writer`] at a time commits events to [`Storage`]. The store and the other views are projected from them, and
//! every read of content passes the gate in [`Reader`]. Importing, ranking and retention rules live elsewhere.

mod archive;
mod audit;
mod erasure;
mod error;
mod event;
mod feed;
mod guard;
mod layout;
mod links;
mod message;
pub mod passage;
mod profile;
mod reader;
mod selector;
pub mod storage;
mod store;
#[cfg(feature = "testing")]
pub mod testing;
pub mod verify;
mod views;
pub mod words;
mod writer;

pub use archive::{Archive, Options};
pub use audit::{AuditEntry, Hold, Import};
pub use erasure::{Decision, ErasureRequest, Owed};
pub use error::{Error, Result};
pub use feed::Touch;
pub use guard::{Arrival, Ground, Guard, Guards, Refusal, Rules};
pub use layout::Layout;
pub use links::Links;
pub use message::{Message, StoredVersion};
pub use profile::{ConversationInfo, PersonInfo};
pub use reader::{Access, Reader};
pub use selector::{Matcher, Reach};
pub use storage::Storage;
pub use views::{
    Bookmark, Changes, Digest, Placement, Projector, Purged, Replayed, ViewComparison, ViewKind, ViewStatus,
};
pub use writer::{Act, Outcome, Rewrite, Settled, Writer};
