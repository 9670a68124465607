//! How do a model's files become a [`Reranker`]? It reads a question and a passage as one text, and classifies that.

use std::path::Path;

use annals_inference::Result;
use candle_core::{Module, Tensor};
use candle_nn::{Linear, linear};

use crate::{
    Reranker,
    encoder::{Encoder, start_of},
};

pub(crate) struct CrossEncoder {
    encoder: Encoder,
    pooler: Linear,
    classifier: Linear,
}

impl CrossEncoder {
    pub fn load(folder: &Path) -> Result<Self> {
        let (encoder, (pooler, classifier)) = Encoder::load(folder, |width, weights| {
            Ok((linear(width, width, weights.pp("bert.pooler.dense"))?, linear(width, 1, weights.pp("classifier"))?))
        })?;
        Ok(Self { encoder, pooler, classifier })
    }

    fn logit(&self, tokens: &Tensor) -> candle_core::Result<f32> {
        let pooled = self.pooler.forward(&tokens.narrow(0, 0, 1)?)?.tanh()?;
        let logit: f32 = self.classifier.forward(&pooled)?.sum_all()?.to_scalar()?;
        if !logit.is_finite() {
            candle_core::bail!("a score is not finite");
        }
        Ok(logit)
    }
}

impl Reranker for CrossEncoder {
    fn logits(&self, question: &str, passages: &[String]) -> Result<Vec<f32>> {
        let pairs = Vec::from_iter(passages.iter().map(|passage| (start_of(question), start_of(passage))));
        self.encoder.run(&pairs, |tokens| self.logit(tokens))
    }
}
