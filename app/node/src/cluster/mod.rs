//! What changes when several nodes share an archive through Kafka?
//!
//! An operation runs where it is asked. One that turns out to need the writer is run again there, whole.

#[cfg(not(feature = "kafka"))]
mod absent;
#[cfg(feature = "kafka")]
mod founding;
#[cfg(feature = "kafka")]
mod member;

#[cfg(not(feature = "kafka"))]
pub use absent::{Cluster, Serving, init, migrate};
use annals_ops::{Actor, Context, Engine, Failure, Host, Result};
use annals_proto::Position;
#[cfg(feature = "kafka")]
pub use founding::{init, migrate};
#[cfg(feature = "kafka")]
pub use member::{Cluster, Serving};
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use crate::{Node, operations};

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
                let known = operations::all().chain(annals_ops::operations::BETWEEN_NODES);
                operations::perform(
                    known,
                    &Context::new(engine, &engine.with_members(Actor::clone(&actor))?),
                    &name,
                    request.get(),
                )
            }
            Self::Webhook(request) => json(&answer_webhook(request)?),
        }
    }
}

impl Node {
    /// Returns once this node shows everything that any node had acknowledged.
    pub fn catch_up(&self) -> Result<()> {
        self.cluster.as_ref().map_or(Ok(()), Cluster::catch_up)
    }

    /// The writer's reply. `None` if that is this node.
    pub fn relay_webhook(&self, request: Relayed) -> Result<Option<Relayed>> {
        self.follower().map_or(Ok(None), |cluster| cluster.forward(&Forwarded::Webhook(request), &[]))
    }

    fn follower(&self) -> Option<&Cluster> {
        self.cluster.as_ref().filter(|cluster| !cluster.is_writer())
    }
}

impl Host for Node {
    fn is_writer(&self) -> bool {
        self.follower().is_none()
    }

    fn forward(
        &self,
        actor: &Actor,
        name: &str,
        request: &RawValue,
        staged: &[String],
    ) -> Result<Option<Box<RawValue>>> {
        let forwarded = Forwarded::Operation { actor: actor.clone(), name: name.into(), request: request.to_owned() };
        self.follower().map_or(Ok(None), |cluster| cluster.forward(&forwarded, staged))
    }

    fn become_writer(&self) -> Result<()> {
        self.follower().map_or(Ok(()), Cluster::become_writer)
    }

    fn purge_awaits(&self, purge: Position) -> Option<String> {
        self.cluster.as_ref().map(|cluster| cluster.pending(purge).to_string())
    }
}
