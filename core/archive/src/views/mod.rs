//! What must a view promise?
//!
//! The store reads the log. Every other view follows the store: it is handed each changed message whole, as it now
//! stands, so applying a change twice does no harm and a view that lags needs no purged payload to catch up.
//!
//! A view is given sealed files and no path, so whatever it keeps is sealed, and dies with its key. Each has a worker
//! thread. No commit waits for it, and its readers bring it up to date themselves, so it can never show what is hidden.

mod folders;
mod follow;
mod mend;
mod replay;
mod slot;
mod using;
mod worker;

use std::any::Any;

use annals_log::Hash;
use annals_proto::{ConversationId, MessageId, PersonId, Position};
use annals_vault::SealedFolder;
pub(crate) use folders::ViewFolders;
pub(crate) use mend::Mending;
pub use replay::{Replayed, ViewComparison};
use serde::{Deserialize, Serialize};
pub(crate) use slot::Slot;
pub(crate) use worker::Worker;

use crate::{Message, Reader, Result};

/// Of a view's logical content: equal for a live view and a fresh replay.
pub type Digest = [u8; 32];

/// How far a view has got. The hash ties it to one history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bookmark {
    /// The number of events applied.
    pub position: Position,
    pub last_header: Hash,
}

#[derive(Default)]
pub struct Changes {
    pub(crate) from: Position,
    /// Set if, with these, the view has every change up to that point.
    pub reached: Option<Bookmark>,
    /// In any state but purged, in the order of ids. A view must hide those that are not live. Never an agent's memo.
    pub messages: Vec<Message>,
    pub purged: Vec<MessageId>,
    pub people: Vec<PersonId>,
    pub conversations: Vec<ConversationId>,
}

/// What a purge took.
#[derive(Default)]
pub struct Purged {
    /// Those that lost any event, whether or not something of them is left.
    pub messages: Vec<MessageId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    Live,
    /// Live and empty, in place of one that was damaged.
    Replacing,
    /// Being built by a replay. It must write nothing but its own files.
    Aside,
}

pub trait ViewKind: Send + Sync {
    fn name(&self) -> &'static str;
    /// Raise it when the same log would give other content. Views of other versions are discarded.
    fn version(&self) -> u32;
    /// Whether it is fed after every commit. Otherwise it catches up when asked, and whenever something is forgotten.
    fn follows_closely(&self) -> bool;
    /// A new view has no files. Every command may call this, so it must be quick.
    fn open(&self, files: SealedFolder, placement: Placement) -> Result<Box<dyn Projector>>;
}

/// A function of the log and the surviving payloads alone. After an error it is dropped and opened again.
pub trait Projector: Any + Send {
    /// The position that was last saved, atomically with the data.
    fn saved(&self) -> Bookmark;

    /// True if it was never built and holds nothing anywhere, so that forgetting need not build it.
    fn is_dormant(&self) -> Result<bool> {
        Ok(false)
    }

    /// False if it needs a save because it may show, anywhere, what the reader's store hides.
    fn is_settled(&self, reader: &Reader) -> Result<bool> {
        Ok(self.saved().position >= reader.totals().hidden_until || self.is_dormant()?)
    }

    /// False if a save asks the store what has changed, so that catching up need open no message for it.
    fn needs_changes(&self) -> bool {
        true
    }

    fn apply(&mut self, changes: &Changes) -> Result<()>;

    /// Every change up to the reader's position has been applied. Makes that durable and visible. It is also called
    /// when nothing has changed, and must then be quick.
    fn save(&mut self, reader: &Reader) -> Result<()>;

    /// As `save`, before a read. What changed nothing but the bookmark need not be made durable.
    fn show(&mut self, reader: &Reader) -> Result<()> {
        self.save(reader)
    }

    /// Called after the purge's changes were applied and saved, perhaps more than once. Afterwards no key of the
    /// view's opens anything that came only from what was purged.
    fn scrub(&mut self, purged: &Purged) -> Result<()>;

    /// Of what is saved, read back from the disk.
    fn digest(&mut self) -> Result<Digest>;

    /// Fails if what is saved is damaged. Reads wait meanwhile, so do less than `digest` if that can tell.
    fn check(&mut self) -> Result<()> {
        self.digest().map(drop)
    }

    /// A view that was built aside and saved is about to replace the live one, whose files these are if they open.
    fn promote(&mut self, _live: Option<SealedFolder>, _reader: &Reader) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ViewStatus {
    pub name: String,
    pub version: u32,
    pub position: Position,
    pub state: ViewState,
    /// What is wrong, if it has failed or stalled.
    pub problem: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ViewState {
    Ready,
    Busy,
    Stalled,
    Failed,
}

impl ViewStatus {
    pub fn describe_problem(&self) -> Option<String> {
        let (view, problem) = (format!("the {} view", self.name), self.problem.as_ref()?);
        Some(if problem.starts_with(&view) { problem.clone() } else { format!("{view} failed: {problem}") })
    }
}
