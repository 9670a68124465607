//! Fetching the local models, and giving messages their vectors.

use serde::{Deserialize, Serialize};

pub use crate::embeddings::Embedded;
use crate::{Context, Operation, Result, Right};

/// Works for a few seconds, on the newest messages first. Call it again while any remain.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Embed {
    /// Discards every vector first.
    pub afresh: bool,
}

impl Operation for Embed {
    const NAME: &'static str = "embed";
    const RIGHT: Right = Right::Operate;
    type Output = Embedded;

    fn run(self, context: &Context<'_>) -> Result<Embedded> {
        let reranker = context.engine.fetch_reranker()?;
        if reranker.is_some() && context.engine.settings.embeddings.is_none() {
            return Ok(Embedded { reranker, ..Embedded::default() });
        }
        Ok(Embedded { reranker, ..context.engine.embed(self.afresh)? })
    }
}
