//! How do a model's files become an [`Embedder`]?

use std::{fmt::Display, fs, path::Path};

use annals_inference::{Embedder, Error, Result};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use serde_json::Value;
use tokenizers::{Tokenizer, TruncationParams};

use crate::{
    CONFIG, POOLING, TOKENIZER, WEIGHTS,
    bert::{Bert, Config},
};

/// The rest of a text is not read. Sentence models are trained on no more.
const TOKENS_MAX: usize = 256;
const TEXT_BYTES_MAX: usize = TOKENS_MAX * 16;
/// Few enough for the work to stay in the processor's cache.
const TEXTS_PER_PASS: usize = 16;

pub(crate) struct LocalModel {
    name: String,
    tokenizer: Tokenizer,
    bert: Bert,
    /// A text's vector is its first token's, and not the mean of all.
    pools_first: bool,
}

fn unusable<E: Display>(folder: &Path, file: &str) -> impl FnOnce(E) -> Error {
    let path = folder.join(file);
    move |cause| Error::Settings(format!("cannot use {}: {cause}", path.display()))
}

impl LocalModel {
    pub fn load(name: String, folder: &Path) -> Result<Self> {
        let read = |file| fs::read(folder.join(file)).map_err(unusable(folder, file));
        let json = |file| serde_json::from_slice::<Value>(&read(file)?).map_err(unusable(folder, file));
        let config = json(CONFIG)?;
        let is_absolute = config.get("position_embedding_type").is_none_or(|kind| kind == "absolute");
        if config["model_type"] != "bert" || config["hidden_act"] != "gelu" || !is_absolute {
            return Err(unusable(folder, CONFIG)("only plain BERT models run here; serve others at an endpoint"));
        }
        let config: Config = serde_json::from_value(config).map_err(unusable(folder, CONFIG))?;
        let mut tokenizer = Tokenizer::from_bytes(read(TOKENIZER)?).map_err(unusable(folder, TOKENIZER))?;
        let max_length = config.max_position_embeddings.clamp(8, TOKENS_MAX);
        let cut = Some(TruncationParams { max_length, ..TruncationParams::default() });
        tokenizer.with_padding(None).with_truncation(cut).map_err(unusable(folder, TOKENIZER))?;
        let weights = VarBuilder::from_buffered_safetensors(read(WEIGHTS)?, DType::F32, &Device::Cpu);
        let bert = weights.and_then(|weights| Bert::load(&config, &weights)).map_err(unusable(folder, WEIGHTS))?;
        let pools_first = folder.join(POOLING).exists() && json(POOLING)?["pooling_mode_cls_token"] == true;
        Ok(Self { name, tokenizer, bert, pools_first })
    }

    fn pooled(&self, tokens: &Tensor) -> candle_core::Result<Vec<f32>> {
        let vector: Vec<f32> = if self.pools_first { tokens.get(0) } else { tokens.sum(0) }?.to_vec1()?;
        let length = vector.iter().map(|part| part * part).sum::<f32>().sqrt();
        if !length.is_normal() {
            candle_core::bail!("a vector is zero or not finite");
        }
        Ok(vector.iter().map(|part| part / length).collect())
    }
}

impl Embedder for LocalModel {
    fn name(&self) -> &str {
        &self.name
    }

    /// The causes of failure are dropped, since they may quote a text or its tokens.
    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::with_capacity(texts.len());
        for texts in texts.chunks(TEXTS_PER_PASS) {
            let tokens = texts.iter().map(|text| {
                let encoded = self.tokenizer.encode_fast(&text[..text.floor_char_boundary(TEXT_BYTES_MAX)], true);
                Ok(encoded.map_err(|_| Error::Malformed("its tokenizer refused a text"))?.get_ids().to_vec())
            });
            let encoded = self.bert.encode(&tokens.collect::<Result<Vec<_>>>()?);
            let pooled: candle_core::Result<Vec<_>> =
                encoded.and_then(|texts| texts.iter().map(|tokens| self.pooled(tokens)).collect());
            vectors.extend(pooled.map_err(|_| Error::Malformed("its files do not fit together"))?);
        }
        Ok(vectors)
    }
}
