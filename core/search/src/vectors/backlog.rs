//! Which messages have no vector yet, and how do they get one?

use annals_archive::{Access, Archive, Message};
use annals_inference::{Embedder, Error};
use annals_proto::MessageId;
use annals_select::parts::parts_of;

use super::{
    VIEW_NAME, Vectors,
    file::{Record, quantised},
    view::{VectorCache, wording_of},
};
use crate::{TextSearch, marks::Marks};

/// "Thanks!" is close in meaning to everything and an answer to nothing.
const WORDS_MIN: u32 = 3;
/// More than a small model reads.
const TEXT_BYTES_MAX: usize = 4096;
/// A purge waits for one batch.
const BATCH_MESSAGES: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum EmbedError {
    #[error(transparent)]
    Archive(#[from] annals_archive::Error),
    #[error(transparent)]
    Model(#[from] Error),
}

pub struct Backlog {
    /// The live messages without a vector, the newest last.
    waiting: Vec<MessageId>,
    pub embedded: u64,
    /// Those that the model would not take, though it took others.
    pub refused: u64,
}

impl Backlog {
    pub fn of(archive: &Archive) -> annals_archive::Result<Self> {
        let (search, vectors) = (TextSearch::of(archive)?, Vectors::of(archive)?);
        let mut missing = Vec::new();
        for segment in &search.snapshot().segments {
            // Only a live message has a length.
            let worthy = segment.documents().filter(|&document| {
                segment.length(document) >= WORDS_MIN && !segment.marks(document).has(Marks::SYSTEM)
            });
            let dated = worthy.map(|document| (segment.sent(document), segment.id(document)));
            missing.extend(dated.filter(|(_, id)| vectors.get(*id).is_none()));
        }
        missing.sort_unstable();
        Ok(Self { waiting: missing.into_iter().map(|(_, id)| id).collect(), embedded: 0, refused: 0 })
    }

    pub fn remaining(&self) -> u64 {
        self.waiting.len() as u64
    }

    /// Embeds the newest few.
    ///
    /// A purge waits for this, so no text is on its way to a model once its purge is done, and it then scrubs what
    /// was stored. What was forgotten or edited while the model worked is not stored at all.
    pub fn embed_batch(&mut self, archive: &Archive, embedder: &dyn Embedder) -> Result<(), EmbedError> {
        let ids = self.waiting.split_off(self.waiting.len().saturating_sub(BATCH_MESSAGES));
        archive.without_purges(|| {
            let messages = archive.reader()?.messages(&ids, &Access::LIVE)?;
            let texts: Vec<_> = messages.iter().map(text_of).collect();
            let vectors = embed_each(&texts.iter().map(String::as_str).collect::<Vec<_>>(), embedder)?;
            let vectors: Vec<_> = vectors.iter().map(|vector| vector.as_deref().map(quantised)).collect();
            self.refused += vectors.iter().filter(|vector| vector.is_none()).count() as u64;
            self.embedded += archive.view(VIEW_NAME, |cache: &mut VectorCache, reader| {
                let mut records = Vec::new();
                for (message, vector) in messages.iter().zip(&vectors) {
                    let now = reader.message(message.id, &Access::LIVE)?.as_ref().and_then(wording_of);
                    if let (Some(wording), Some((scale, parts))) = (now.filter(|_| now == wording_of(message)), vector)
                    {
                        records.push(Record { id: message.id, wording, scale: *scale, parts });
                    }
                }
                cache.add(&records).map(|()| records.len() as u64)
            })?;
            Ok(())
        })
    }
}

/// One text that an endpoint refuses must not hold up all that are older.
fn embed_each(texts: &[&str], embedder: &dyn Embedder) -> annals_inference::Result<Vec<Option<Vec<f32>>>> {
    let is_refusal = |error: &Error| matches!(error, Error::Status { .. }) && !error.ends_run();
    match embedder.embed(texts) {
        Err(error) if is_refusal(&error) => drop(embedder.embed(&["Does the model take any text?"])?),
        vectors => return Ok(vectors?.into_iter().map(Some).collect()),
    }
    let alone = |text: &[&str]| match embedder.embed(text) {
        Err(error) if is_refusal(&error) => Ok(None),
        vectors => Ok(vectors?.pop()),
    };
    texts.chunks(1).map(alone).collect()
}

/// Its own words only, so that its vector holds nothing of any other message.
fn text_of(message: &Message) -> String {
    let mut text = String::new();
    for part in message.current().into_iter().flat_map(parts_of).filter(|part| part.is_own) {
        text.push_str(&part.text[..part.text.floor_char_boundary(TEXT_BYTES_MAX.saturating_sub(text.len()))]);
        text.push('\n');
    }
    text.trim().into()
}
