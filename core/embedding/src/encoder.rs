//! How do a model's files become a tokenizer and a BERT encoder that work together?

use std::{fmt::Display, fs, path::Path};

use annals_inference::{Error, Result};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use serde_json::Value;
use tokenizers::{EncodeInput, Tokenizer, TruncationParams};

use crate::{
    CONFIG, TOKENIZER, WEIGHTS,
    bert::{Bert, Config},
};

/// The rest of a text is not read. Sentence models are trained on no more.
const TOKENS_MAX: usize = 256;
const TEXT_BYTES_MAX: usize = TOKENS_MAX * 16;
/// Few enough for the work to stay in the processor's cache.
const TEXTS_PER_PASS: usize = 16;

pub(crate) struct Encoder {
    tokenizer: Tokenizer,
    bert: Bert,
}

fn unusable<E: Display>(folder: &Path, file: &str) -> impl FnOnce(E) -> Error {
    let path = folder.join(file);
    move |cause| Error::Settings(format!("cannot use {}: {cause}", path.display()))
}

fn read(folder: &Path, file: &str) -> Result<Vec<u8>> {
    fs::read(folder.join(file)).map_err(unusable(folder, file))
}

pub(crate) fn json(folder: &Path, file: &str) -> Result<Value> {
    serde_json::from_slice(&read(folder, file)?).map_err(unusable(folder, file))
}

/// As much of a text as is worth tokenizing.
pub(crate) fn start_of(text: &str) -> &str {
    &text[..text.floor_char_boundary(TEXT_BYTES_MAX)]
}

impl Encoder {
    /// `head` loads whatever follows the encoder, given its width.
    pub fn load<H>(
        folder: &Path,
        head: impl FnOnce(usize, &VarBuilder<'_>) -> candle_core::Result<H>,
    ) -> Result<(Self, H)> {
        let config = json(folder, CONFIG)?;
        let is_absolute = config.get("position_embedding_type").is_none_or(|kind| kind == "absolute");
        if config["model_type"] != "bert" || config["hidden_act"] != "gelu" || !is_absolute {
            return Err(unusable(folder, CONFIG)("only plain BERT models run here; serve others at an endpoint"));
        }
        let config: Config = serde_json::from_value(config).map_err(unusable(folder, CONFIG))?;
        let mut tokenizer = Tokenizer::from_bytes(read(folder, TOKENIZER)?).map_err(unusable(folder, TOKENIZER))?;
        let max_length = config.max_position_embeddings.clamp(8, TOKENS_MAX);
        let cut = Some(TruncationParams { max_length, ..TruncationParams::default() });
        tokenizer.with_padding(None).with_truncation(cut).map_err(unusable(folder, TOKENIZER))?;
        let weights = VarBuilder::from_buffered_safetensors(read(folder, WEIGHTS)?, DType::F32, &Device::Cpu);
        let loaded =
            weights.and_then(|weights| Ok((Bert::load(&config, &weights)?, head(config.hidden_size, &weights)?)));
        let (bert, head) = loaded.map_err(unusable(folder, WEIGHTS))?;
        Ok((Self { tokenizer, bert }, head))
    }

    /// What `head` makes of each input's tokens. The causes of failure are dropped, since they may quote a text.
    pub fn run<'a, I: Copy + Into<EncodeInput<'a>>, T>(
        &self,
        inputs: &[I],
        head: impl Fn(&Tensor) -> candle_core::Result<T>,
    ) -> Result<Vec<T>> {
        let mut outputs = Vec::with_capacity(inputs.len());
        for inputs in inputs.chunks(TEXTS_PER_PASS) {
            let tokens: tokenizers::Result<Vec<_>> =
                inputs.iter().map(|&it| self.tokenizer.encode_fast(it, true)).collect();
            let encoded = self.bert.encode(&tokens.map_err(|_| Error::Malformed("its tokenizer refused a text"))?);
            let headed: candle_core::Result<Vec<_>> = encoded.and_then(|texts| texts.iter().map(&head).collect());
            outputs.extend(headed.map_err(|_| Error::Malformed("its files do not fit together"))?);
        }
        Ok(outputs)
    }
}
