//! How is a text embedded, or judged as an answer, without leaving this machine? By a BERT model, run on the processor.

#[cfg(feature = "model")]
mod bert;
#[cfg(feature = "model")]
mod cross_encoder;
#[cfg(feature = "model")]
mod encoder;
mod fetch;
#[cfg(feature = "model")]
mod model;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use annals_inference::{Embedder, Error, Result};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LocalSettings {
    /// As the hub knows it.
    pub name: ModelName,
    /// Any server that lays files out as Hugging Face does.
    pub hub: Hub,
    /// Holds the model's files, in which case nothing is fetched.
    pub folder: Option<PathBuf>,
}

/// As [`LocalSettings`], with a cross-encoder for the default.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "WrittenReranker")]
pub struct RerankerSettings(pub LocalSettings);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenReranker {
    name: Option<ModelName>,
    hub: Option<Hub>,
    folder: Option<PathBuf>,
}

pub trait Reranker: Send + Sync {
    /// For each passage, in order, the log-odds that it answers the question. One that is too long is cut.
    fn logits(&self, question: &str, passages: &[String]) -> Result<Vec<f32>>;
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct ModelName(String);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Hub(String);

impl Default for LocalSettings {
    fn default() -> Self {
        let name = ModelName("sentence-transformers/all-MiniLM-L6-v2".into());
        Self { name, hub: Hub("https://huggingface.co".into()), folder: None }
    }
}

impl From<WrittenReranker> for RerankerSettings {
    fn from(WrittenReranker { name, hub, folder }: WrittenReranker) -> Self {
        let name = name.unwrap_or_else(|| ModelName("cross-encoder/ms-marco-MiniLM-L6-v2".into()));
        Self(LocalSettings { name, hub: hub.unwrap_or(LocalSettings::default().hub), folder })
    }
}

impl TryFrom<String> for ModelName {
    type Error = &'static str;

    /// It becomes part of a path and of an address.
    fn try_from(name: String) -> std::result::Result<Self, Self::Error> {
        let is_plain = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric())
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        match name.split_once('/') {
            Some((owner, model)) if is_plain(owner) && is_plain(model) => Ok(Self(name)),
            _ => Err("expected a model's owner and name, such as \"sentence-transformers/all-MiniLM-L6-v2\""),
        }
    }
}

impl TryFrom<String> for Hub {
    type Error = &'static str;

    /// It is shown in errors, so it may hold no secret.
    fn try_from(url: String) -> std::result::Result<Self, Self::Error> {
        let is_plain = !url.contains(['@', '?', '#'])
            && reqwest::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        let hub = is_plain.then(|| Self(url.trim_end_matches('/').into()));
        hub.ok_or("expected an http or https address with no user, password or query")
    }
}

impl LocalSettings {
    /// Tells this model's vectors from another's.
    pub fn model(&self) -> String {
        self.folder.as_ref().map_or_else(|| self.name.0.clone(), |folder| folder.display().to_string())
    }

    /// `folder` is relative to `root`, and fetched models are kept under `cache`.
    pub fn folder(&self, root: &Path, cache: &Path) -> PathBuf {
        self.folder.as_ref().map_or_else(|| cache.join(&self.name.0), |folder| root.join(folder))
    }

    /// Does nothing if the model is in `folder` already, or is not one to be fetched.
    pub fn fetch(&self, folder: &Path, on_start: impl FnOnce(&str)) -> Result<()> {
        if self.folder.is_some() || folder.is_dir() {
            return Ok(());
        }
        on_start(&format!("fetching {} from {}", self.name.0, self.hub.0));
        fetch::all(&format!("{}/{}/resolve/main", self.hub.0, self.name.0), folder)
    }

    pub fn load(&self, folder: &Path) -> Result<Arc<dyn Embedder>> {
        self.check_loadable(folder)?;
        #[cfg(feature = "model")]
        return Ok(Arc::new(model::LocalModel::load(self.model(), folder)?));
        #[cfg(not(feature = "model"))]
        unreachable!("it is not built in");
    }

    fn check_loadable(&self, folder: &Path) -> Result<()> {
        Self::check_built_in()?;
        if !folder.is_dir() {
            let help = if self.folder.is_some() { "" } else { "; `annals embed` fetches it" };
            return Err(Error::Settings(format!("there is no model in {}{help}", folder.display())));
        }
        Ok(())
    }

    pub fn check_built_in() -> Result<()> {
        let problem = "this build cannot run a local model: build it with `--features embeddings`, or use an endpoint";
        if cfg!(feature = "model") { Ok(()) } else { Err(Error::Settings(problem.into())) }
    }
}

impl RerankerSettings {
    pub fn load(&self, folder: &Path) -> Result<Arc<dyn Reranker>> {
        self.0.check_loadable(folder)?;
        #[cfg(feature = "model")]
        return Ok(Arc::new(cross_encoder::CrossEncoder::load(folder)?));
        #[cfg(not(feature = "model"))]
        unreachable!("it is not built in");
    }
}

const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const WEIGHTS: &str = "model.safetensors";
const POOLING: &str = "1_Pooling/config.json";
