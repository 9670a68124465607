//! Which cross-encoder does annals.toml name for `ask`, and how is it fetched and run?

use std::sync::Arc;

use annals_embedding::{Reranker, RerankerSettings};
use parking_lot::Mutex;

use crate::{
    Engine, Result,
    embeddings::{fetch, folder_of},
};

/// What a running archive keeps of it.
#[derive(Default)]
pub struct Reranking(Mutex<Option<Arc<dyn Reranker>>>);

impl Engine {
    /// `None` if there is no such model, or with a notice if it fails.
    pub(crate) fn rerank(&self, question: &str, passages: &[String]) -> Option<Vec<f32>> {
        let settings = self.settings.reranker.as_ref()?;
        let logits = self.reranker(settings).and_then(|reranker| Ok(reranker.logits(question, passages)?));
        let notify = &self.archive.options().on_notice;
        logits.inspect_err(|failure| notify(&format!("answering without the reranker: {}", failure.message))).ok()
    }

    /// Gives its name once it has loaded, or `None` if there is no such model.
    pub(crate) fn fetch_reranker(&self) -> Result<Option<String>> {
        let Some(settings) = &self.settings.reranker else { return Ok(None) };
        fetch(&settings.0, &self.archive)?;
        self.reranker(settings).map(|_| Some(settings.0.model()))
    }

    /// Loaded on first use, and never fetched.
    fn reranker(&self, settings: &RerankerSettings) -> Result<Arc<dyn Reranker>> {
        let mut loaded = self.reranking.0.lock();
        let reranker = loaded.take().map_or_else(|| settings.load(&folder_of(&settings.0, &self.archive)), Ok)?;
        Ok(loaded.insert(reranker).clone())
    }
}
