//! How is a language or embedding model called, within limits of time, size and cost?
//!
//! Everything here blocks, and knows nothing of the archive. No error quotes a prompt, a reply or a key.

mod budget;
mod dialects;
mod embeddings;
mod endpoint;
mod error;
mod language;
mod settings;
#[cfg(feature = "testing")]
pub mod testing;

pub use budget::{Budget, Usage, estimate_tokens};
pub use embeddings::{Embedder, EndpointEmbedder};
pub use error::{Error, Result};
pub use language::{LanguageModel, Prompt};
pub use settings::{Api, BaseUrl, EmbeddingSettings, ModelSettings, Price, Structure};
