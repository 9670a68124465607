//! What is an operation? A request that can cross a socket, the right that it takes, and a result.

use annals_archive::Archive;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{Actor, Code, Engine, Failure, Result, Right};

pub struct Context<'a> {
    pub engine: &'a Engine,
    pub actor: &'a Actor,
    /// Work done, of a total, in any unit.
    pub progress: &'a dyn Fn(u64, u64),
}

/// An operation is run again if the process that ran it died before answering, so repeating it must do no harm.
/// Anything long to read comes in pages, so that a slow reader keeps no process waiting.
pub trait Operation: Serialize + DeserializeOwned {
    const NAME: &'static str;
    const RIGHT: Right;
    /// For one that reads or writes where its caller says. A request that has a `PathBuf` need not say so.
    const LOCAL_ONLY: bool = false;
    type Output: Serialize + DeserializeOwned;

    /// Call it through [`Context::perform`], which checks the right.
    fn run(self, context: &Context<'_>) -> Result<Self::Output>;
}

impl Context<'_> {
    pub fn archive(&self) -> &Archive {
        &self.engine.archive
    }

    pub fn perform<O: Operation>(&self, operation: O) -> Result<O::Output> {
        self.actor.require(O::RIGHT)?;
        operation.run(self)
    }

    pub(crate) fn perform_json<O: Operation>(&self, request: &str) -> Result<Box<RawValue>> {
        self.actor.require(O::RIGHT)?;
        let operation: O = serde_json::from_str(request).map_err(|error| {
            // The parser's own message may quote the request.
            Failure::usage(
                format!("the {} request is malformed at column {}", O::NAME, error.column()),
                "check its fields' names and types",
            )
        })?;
        serde_json::value::to_raw_value(&operation.run(self)?)
            .map_err(|error| Failure::new(Code::Failed, error.to_string(), "this is a bug"))
    }
}
