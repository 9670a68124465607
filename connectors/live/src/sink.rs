//! Where does a source put what it hears?

use std::io::{self, Read};

use annals_proto::{Blob, Counts, Item};
use async_trait::async_trait;

use crate::Question;

/// One source's way into the archive.
#[async_trait]
pub trait Sink: Send + Sync {
    /// `Ok` means that `items` survive power loss. After `Err`, or if the future is dropped, they may or may not have
    /// been stored, and will come again. Calls overlap, and should share commits.
    async fn accept(&self, items: Vec<Item>) -> Result<Stored, SinkError>;

    /// Seals a large attachment as it is read, for a later `accept` to name, and gives its size. Called on a blocking
    /// thread. The inner error is a failure to read `bytes`.
    fn stage(&self, bytes: &mut dyn Read) -> Result<io::Result<(Blob, u64)>, SinkError>;

    /// Someone addressed the bot, in a message that is now stored. After a restart it may come again. Must return at
    /// once; answer through [`Reply`](crate::Reply).
    fn asked(&self, _question: Question) {}
}

/// The receipt for a commit. Whatever acknowledges takes one, so it cannot come first.
#[derive(Debug)]
pub struct Stored(Counts);

impl Stored {
    /// For a sink to call once the commit is synced.
    pub fn durable(counts: Counts) -> Self {
        Self(counts)
    }

    pub fn counts(&self) -> &Counts {
        &self.0
    }
}

/// Says why, without content.
#[derive(Debug, thiserror::Error)]
#[error("cannot store: {0}")]
pub struct SinkError(pub String);
