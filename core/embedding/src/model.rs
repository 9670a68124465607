//! How do a model's files become an [`Embedder`]?

use std::path::Path;

use annals_inference::{Embedder, Result};
use candle_core::Tensor;

use crate::{
    POOLING,
    encoder::{Encoder, json, start_of},
};

pub(crate) struct LocalModel {
    name: String,
    encoder: Encoder,
    /// A text's vector is its first token's, and not the mean of all.
    pools_first: bool,
}

impl LocalModel {
    pub fn load(name: String, folder: &Path) -> Result<Self> {
        let (encoder, ()) = Encoder::load(folder, |_, _| Ok(()))?;
        let pools_first = folder.join(POOLING).exists() && json(folder, POOLING)?["pooling_mode_cls_token"] == true;
        Ok(Self { name, encoder, pools_first })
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

    fn embed(&self, texts: &[&str]) -> Result<Vec<Vec<f32>>> {
        self.encoder.run(&Vec::from_iter(texts.iter().map(|text| start_of(text))), |tokens| self.pooled(tokens))
    }
}
