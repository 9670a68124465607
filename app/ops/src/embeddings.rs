//! Which embedding model does annals.toml name, and how are messages put through it?

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use annals_archive::{Archive, ViewKind};
use annals_embedding::LocalSettings;
use annals_inference::{Embedder, EndpointEmbedder};
use annals_live::{Secret, SecretRef};
use annals_proto::Position;
use annals_search::{Backlog, EmbedError, TextSearch, Vectors, VectorsKind};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::{Engine, Failure, Result, models::key};

/// One call embeds for about this long, so that neither a command nor a stopping server waits long for it.
const SLICE: Duration = Duration::from_secs(10);
const REST_AFTER_FAILURE: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct EmbeddingSettings {
    model: Model,
    similarity_min: f32,
}

#[derive(Clone, Debug)]
enum Model {
    Local(LocalSettings),
    Endpoint(annals_inference::EmbeddingSettings<SecretRef>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    local: Option<LocalSettings>,
    endpoint: Option<annals_inference::EmbeddingSettings<SecretRef>>,
    similarity_min: Option<f32>,
}

impl TryFrom<Written> for EmbeddingSettings {
    type Error = &'static str;

    fn try_from(written: Written) -> std::result::Result<Self, Self::Error> {
        let model = match (written.local, written.endpoint) {
            (Some(local), None) => Model::Local(local),
            (None, Some(endpoint)) => Model::Endpoint(endpoint),
            _ => return Err("give either [embeddings.local] or [embeddings.endpoint]"),
        };
        let similarity_min = Some(written.similarity_min.unwrap_or(0.3)).filter(|least| (0.0..=1.0).contains(least));
        Ok(Self { model, similarity_min: similarity_min.ok_or("similarity_min must be from 0 to 1")? })
    }
}

impl EmbeddingSettings {
    fn model(&self) -> String {
        match &self.model {
            Model::Local(local) => local.model(),
            Model::Endpoint(endpoint) => endpoint.name.clone(),
        }
    }

    pub(crate) fn view(&self) -> Arc<dyn ViewKind> {
        Arc::new(VectorsKind { model: self.model() })
    }
}

/// What a running archive keeps of its model.
#[derive(Default)]
pub struct Embeddings {
    embedder: Mutex<Option<Arc<dyn Embedder>>>,
    /// Held while embedding, so that no two callers embed the same messages.
    work: Mutex<Work>,
}

#[derive(Default)]
struct Work {
    /// Where the log stood when nothing was left to embed.
    done_at: Option<Position>,
    failed_at: Option<Instant>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Embedded {
    pub model: String,
    pub embedded: u64,
    /// Messages that the model would not take. They are tried again next time.
    pub refused: u64,
    pub remaining: u64,
    /// How many messages have a vector now.
    pub vectors: u64,
    /// The cross-encoder for `ask`, if one is set. It is now ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reranker: Option<String>,
}

impl Engine {
    /// The search that this archive is set up for: by meaning too, once there are vectors and while the model works.
    pub fn search(&self) -> Result<TextSearch> {
        let (archive, search) = (&self.archive, TextSearch::of(&self.archive)?);
        let Some(settings) = &self.settings.embeddings else { return Ok(search) };
        let vectors = Vectors::of(archive)?;
        if vectors.count() == 0 {
            return Ok(search);
        }
        let on_notice = archive.options().on_notice.clone();
        Ok(match self.embeddings.embedder(settings, archive) {
            Ok(embedder) => search.with_meaning(vectors, embedder, settings.similarity_min, on_notice),
            Err(failure) => {
                on_notice(&format!("searching by words alone: {}", failure.message));
                search
            }
        })
    }

    /// Embeds the newest messages that have no vector, for a few seconds.
    pub(crate) fn embed(&self, afresh: bool) -> Result<Embedded> {
        let help = "add [embeddings.local] or [embeddings.endpoint] to annals.toml; a server reads it when it starts";
        let unset = || Failure::usage("no embedding model is set", help);
        let (settings, archive) = (self.settings.embeddings.as_ref().ok_or_else(unset)?, &self.archive);
        let mut work = self.embeddings.work.lock();
        let position = archive.reader()?.bookmark().position;
        let embedded = self.embeddings.embed_slice(settings, archive, afresh);
        work.done_at = embedded.as_ref().is_ok_and(|embedded| embedded.remaining == 0).then_some(position);
        work.failed_at = embedded.is_err().then(Instant::now);
        embedded
    }

    /// For the server's schedule.
    pub fn embed_if_due(&self) -> Result<()> {
        let position = self.archive.reader()?.bookmark().position;
        let is_due = self.embeddings.work.try_lock().is_some_and(|work| {
            work.done_at != Some(position) && work.failed_at.is_none_or(|at| at.elapsed() > REST_AFTER_FAILURE)
        });
        if is_due { self.embed(false).map(drop) } else { Ok(()) }
    }
}

impl Embeddings {
    fn embed_slice(&self, settings: &EmbeddingSettings, archive: &Archive, afresh: bool) -> Result<Embedded> {
        if let Model::Local(local) = &settings.model {
            fetch(local, archive)?;
        }
        let embedder = self.embedder(settings, archive)?;
        if afresh {
            Vectors::discard(archive)?;
        }
        let (mut backlog, began) = (Backlog::of(archive)?, Instant::now());
        while backlog.remaining() > 0 && (backlog.embedded == 0 || began.elapsed() < SLICE) {
            backlog.embed_batch(archive, &*embedder).map_err(|error| match error {
                EmbedError::Archive(error) => Failure::from(error),
                EmbedError::Model(error) => error.into(),
            })?;
        }
        let (remaining, vectors) = (backlog.remaining(), Vectors::of(archive)?.count());
        Ok(Embedded {
            model: settings.model(),
            embedded: backlog.embedded,
            refused: backlog.refused,
            remaining,
            vectors,
            reranker: None,
        })
    }

    /// Loaded on first use, and never fetched.
    fn embedder(&self, settings: &EmbeddingSettings, archive: &Archive) -> Result<Arc<dyn Embedder>> {
        let mut loaded = self.embedder.lock();
        let embedder = match (loaded.take(), &settings.model) {
            (Some(embedder), _) => embedder,
            (None, Model::Local(local)) => local.load(&folder_of(local, archive))?,
            (None, Model::Endpoint(endpoint)) => {
                let key = key(endpoint.key.as_ref(), &archive.options().layout)?;
                Arc::new(EndpointEmbedder::connect(endpoint, key.as_ref().map(Secret::expose))?)
            }
        };
        Ok(loaded.insert(embedder).clone())
    }
}

pub(crate) fn fetch(local: &LocalSettings, archive: &Archive) -> Result<()> {
    LocalSettings::check_built_in()?;
    Ok(local.fetch(&folder_of(local, archive), &*archive.options().on_notice)?)
}

pub(crate) fn folder_of(local: &LocalSettings, archive: &Archive) -> std::path::PathBuf {
    let layout = &archive.options().layout;
    local.folder(layout.root(), &layout.state().join("models"))
}

#[cfg(test)]
mod tests {
    use crate::{Settings, settings::EXAMPLE};

    #[test]
    fn the_commented_settings_are_real_and_mistakes_are_placed() {
        for (table, model) in [("local", "models/minilm"), ("endpoint", "my-embedding-model")] {
            let head = format!("# [embeddings.{table}]");
            let lines = EXAMPLE.lines().skip_while(|line| *line != head).take_while(|line| !line.is_empty());
            let lines: Vec<_> = lines.filter(|line| line.contains(['=', '['])).map(|line| &line[2..]).collect();
            assert_eq!(Settings::parse(&lines.join("\n")).unwrap().embeddings.unwrap().model(), model);
        }
        for (text, problem) in [
            ("[embeddings]", "give either"),
            ("[embeddings]\nsimilarity_min = 30\n[embeddings.local]", "from 0 to 1"),
            ("[embeddings.local]\nname = '../keys'", "line 2: expected a model's owner and name"),
            ("[embeddings.local]\nhub = 'http://me:hunter2@127.0.0.1'", "line 2: expected an http"),
        ] {
            assert!(Settings::parse(text).unwrap_err().contains(problem), "{text}");
        }
    }
}
