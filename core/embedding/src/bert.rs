//! What does a BERT encoder compute?
//!
//! Texts go through it end to end, as one matrix with a row for each token, and part only for attention. So nothing
//! is padded, which for chat would be most of the work.

use std::ops::Range;

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear, ops::softmax_last_dim};
use serde::Deserialize;
use tokenizers::Encoding;

#[derive(Deserialize)]
pub(crate) struct Config {
    pub max_position_embeddings: usize,
    vocab_size: usize,
    type_vocab_size: usize,
    pub hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    layer_norm_eps: f64,
}

pub(crate) struct Bert {
    words: Embedding,
    positions: Embedding,
    token_types: Embedding,
    norm: LayerNorm,
    layers: Vec<Layer>,
    heads: usize,
}

struct Layer {
    query_key_value: [Linear; 3],
    attended: Linear,
    attended_norm: LayerNorm,
    widen: Linear,
    narrow: Linear,
    norm: LayerNorm,
}

impl Bert {
    pub fn load(config: &Config, weights: &VarBuilder<'_>) -> Result<Self> {
        let (width, heads) = (config.hidden_size, config.num_attention_heads);
        if heads == 0 || !width.is_multiple_of(heads) {
            candle_core::bail!("its heads do not divide its width");
        }
        let has_prefix = weights.contains_tensor("bert.embeddings.word_embeddings.weight");
        let weights = if has_prefix { weights.pp("bert") } else { weights.clone() };
        let table = |rows, name: &str| embedding(rows, width, weights.pp("embeddings").pp(name));
        let layer = |number: usize| {
            let weights = weights.pp("encoder.layer").pp(number);
            let square = |name: &str| linear(width, width, weights.pp("attention").pp(name));
            Ok(Layer {
                query_key_value: [square("self.query")?, square("self.key")?, square("self.value")?],
                attended: square("output.dense")?,
                attended_norm: layer_norm(width, config.layer_norm_eps, weights.pp("attention.output.LayerNorm"))?,
                widen: linear(width, config.intermediate_size, weights.pp("intermediate.dense"))?,
                narrow: linear(config.intermediate_size, width, weights.pp("output.dense"))?,
                norm: layer_norm(width, config.layer_norm_eps, weights.pp("output.LayerNorm"))?,
            })
        };
        Ok(Self {
            words: table(config.vocab_size, "word_embeddings")?,
            positions: table(config.max_position_embeddings, "position_embeddings")?,
            token_types: table(config.type_vocab_size, "token_type_embeddings")?,
            norm: layer_norm(width, config.layer_norm_eps, weights.pp("embeddings.LayerNorm"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            heads,
        })
    }

    /// For each text, a row for each of its tokens.
    pub fn encode(&self, texts: &[Encoding]) -> Result<Vec<Tensor>> {
        let mut rows = Vec::<Range<usize>>::new();
        for text in texts {
            let start = rows.last().map_or(0, |last| last.end);
            rows.push(start..start + text.len());
        }
        let all = |ids: fn(&Encoding) -> &[u32]| Tensor::from_iter(texts.iter().flat_map(ids).copied(), &Device::Cpu);
        let (tokens, types) = (all(Encoding::get_ids)?, all(Encoding::get_type_ids)?);
        let positions = Tensor::from_iter(texts.iter().flat_map(|text| 0..text.len() as u32), &Device::Cpu)?;
        let embedded = (self.words.forward(&tokens)? + self.positions.forward(&positions)?)?;
        let mut state = self.norm.forward(&(embedded + self.token_types.forward(&types)?)?)?;
        for layer in &self.layers {
            state = layer.forward(&state, &rows, self.heads)?;
        }
        rows.iter().map(|rows| state.narrow(0, rows.start, rows.len())).collect()
    }
}

impl Layer {
    fn forward(&self, state: &Tensor, texts: &[Range<usize>], heads: usize) -> Result<Tensor> {
        let [query, key, value] = self.query_key_value.each_ref().map(|projection| projection.forward(state));
        let (width, key, value) = (state.dim(1)?, key?, value?);
        let query = (query? / ((width / heads) as f64).sqrt())?;
        let attend = |rows: &Range<usize>| {
            let by_head = |all: &Tensor| {
                let own = all.narrow(0, rows.start, rows.len())?;
                own.reshape((rows.len(), heads, width / heads))?.transpose(0, 1)?.contiguous()
            };
            let attention = softmax_last_dim(&by_head(&query)?.matmul(&by_head(&key)?.t()?)?)?;
            attention.matmul(&by_head(&value)?)?.transpose(0, 1)?.reshape((rows.len(), width))
        };
        let attended = Tensor::cat(&texts.iter().map(attend).collect::<Result<Vec<_>>>()?, 0)?;
        let state = self.attended_norm.forward(&(self.attended.forward(&attended)? + state)?)?;
        // GELU by tanh, which is off by less than a stored vector's rounding.
        let thought = self.narrow.forward(&self.widen.forward(&state)?.gelu()?)?;
        self.norm.forward(&(thought + state)?)
    }
}
