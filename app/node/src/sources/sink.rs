//! When may a live source be told that its records are stored?

use std::{
    io::{self, Read},
    sync::{Arc, Weak},
};

use annals_live::{Question, Sink, SinkError, Stored};
use annals_ops::{Engine, intake::take_in};
use annals_proto::{Blob, Item};
use async_trait::async_trait;

pub(crate) struct ArchiveSink {
    source: Arc<str>,
    /// Weak, since the engine holds the running sources.
    engine: Weak<Engine>,
}

impl ArchiveSink {
    pub fn new(source: &str, engine: Weak<Engine>) -> Self {
        Self { source: source.into(), engine }
    }

    fn engine(&self) -> std::result::Result<Arc<Engine>, SinkError> {
        self.engine.upgrade().ok_or_else(|| SinkError("no server runs this source".into()))
    }
}

#[async_trait]
impl Sink for ArchiveSink {
    async fn accept(&self, items: Vec<Item>) -> std::result::Result<Stored, SinkError> {
        let (engine, source) = (self.engine()?, self.source.clone());
        let taken = tokio::task::spawn_blocking(move || take_in(&engine, &source, items)).await;
        let taken = taken.map_err(|_| SinkError("the commit did not finish".into()))?;
        taken.map(|ingested| Stored::durable(ingested.counts)).map_err(|failure| SinkError(failure.message))
    }

    fn stage(&self, bytes: &mut dyn Read) -> std::result::Result<io::Result<(Blob, u64)>, SinkError> {
        let archive = &self.engine()?.archive;
        archive.staging().stage(bytes, archive.now()).map_err(|error| SinkError(error.to_string()))
    }

    fn asked(&self, question: Question) {
        if let Some(engine) = self.engine.upgrade() {
            crate::bots::hear(engine, self.source.clone(), question);
        }
    }
}
