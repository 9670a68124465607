//! What changes when several nodes share an archive through Kafka?
//!
//! An operation runs where it is asked. One that turns out to need the writer is run again there, whole.

#[cfg(not(feature = "kafka"))]
mod absent;
#[cfg(feature = "kafka")]
mod founding;
#[cfg(feature = "kafka")]
mod member;
mod settings;

#[cfg(not(feature = "kafka"))]
pub use absent::{Cluster, Serving, init, migrate};
use annals_archive::Ingested;
use annals_proto::{Item, Items};
#[cfg(feature = "kafka")]
pub use founding::{init, migrate};
#[cfg(feature = "kafka")]
pub use member::{Cluster, Serving};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
pub use settings::{KafkaPlace, KafkaSettings};

use crate::{
    Actor, Code, Context, Engine, Failure, Operation, Result, Schema,
    operations::{imports::Batch, perform_by_name},
};

/// A webhook's request or its reply, as one node hands it to another.
#[derive(Serialize, Deserialize)]
pub struct Relayed {
    /// The method and the target, or the status.
    pub line: (String, String),
    pub headers: Vec<(String, Vec<u8>)>,
    /// In base64.
    pub body: String,
}

pub type AnswerWebhook = dyn Fn(Relayed) -> Result<Relayed> + Send + Sync;

#[derive(Serialize, Deserialize)]
pub struct Migrated {
    pub events: u64,
    pub root_before: String,
    /// Worked out anew from what Kafka gave back.
    pub root_after: String,
}

/// Only a holder of the master key can send one, so its word for the actor is taken.
#[derive(Serialize, Deserialize)]
enum Forwarded {
    Operation { actor: Actor, name: String, request: Box<RawValue> },
    Intake { source: String, batch: Batch },
    Webhook(Relayed),
}

fn json(value: &impl Serialize) -> Result<Box<RawValue>> {
    to_raw_value(value).map_err(|_| Failure::usage("the request cannot be sent to the writer", "use paths in UTF-8"))
}

impl Forwarded {
    #[cfg_attr(not(feature = "kafka"), allow(dead_code))]
    fn perform(self, engine: &Engine, answer_webhook: &AnswerWebhook) -> Result<Box<RawValue>> {
        match self {
            Self::Operation { actor, name, request } => {
                perform_by_name(&Context { engine, actor: &actor, progress: &|_, _| {} }, &name, request.get())
            }
            Self::Intake { source, batch } => json(&crate::sources::take_in(engine, &source, batch.0.items)?),
            Self::Webhook(request) => json(&answer_webhook(request)?),
        }
    }
}

impl Engine {
    /// Always, on files.
    pub fn is_writer(&self) -> bool {
        self.follower().is_none()
    }

    /// Returns once this node shows everything that any node had acknowledged.
    pub fn catch_up(&self) -> Result<()> {
        self.cluster.as_ref().map_or(Ok(()), Cluster::catch_up)
    }

    /// The writer's reply. `None` if that is this node.
    pub fn relay_webhook(&self, request: Relayed) -> Result<Option<Relayed>> {
        self.follower().map_or(Ok(None), |cluster| cluster.forward(&Forwarded::Webhook(request), &[]))
    }

    /// As `take_in`, on whichever node writes.
    pub(crate) fn take_in_anywhere(&self, source: &str, items: Vec<Item>) -> Result<Ingested> {
        if let Some(cluster) = self.follower() {
            let intake = Forwarded::Intake { source: source.into(), batch: Batch(Items { items: items.clone() }) };
            if let Some(ingested) = cluster.forward(&intake, &[])? {
                return Ok(ingested);
            }
        }
        crate::sources::take_in(self, source, items)
    }

    fn follower(&self) -> Option<&Cluster> {
        self.cluster.as_ref().filter(|cluster| !cluster.is_writer())
    }
}

impl Context<'_> {
    pub(crate) fn run_anywhere<O: Operation>(&self, operation: O) -> Result<O::Output> {
        let Some(cluster) = self.engine.follower() else { return self.run_mending(operation) };
        let (request, staged) = (json(&operation)?, operation.staged());
        match self.run_mending(operation) {
            Err(failure) if failure.code == Code::NotWriter => {}
            outcome => return outcome,
        }
        if O::LOCAL_ONLY || Schema::of::<O>().names_a_path {
            cluster.become_writer()?;
        } else {
            let forwarded =
                Forwarded::Operation { actor: self.actor.clone(), name: O::NAME.into(), request: request.clone() };
            if let Some(output) = cluster.forward(&forwarded, &staged)? {
                return Ok(output);
            }
        }
        let again = serde_json::from_str::<O>(request.get());
        self.run_mending(
            again.map_err(|_| Failure::new(Code::Failed, "the request changed on the way", "this is a bug"))?,
        )
    }
}
