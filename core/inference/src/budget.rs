//! How many tokens has a run used, and may it make another call?

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    /// Failed ones too.
    pub calls: u64,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

#[derive(Clone, Debug)]
pub struct Budget {
    tokens_max: u64,
    pub used: Usage,
}

impl Budget {
    pub fn new(tokens_max: u64) -> Self {
        Self { tokens_max, used: Usage::default() }
    }

    pub fn allows(&self, call: Usage) -> bool {
        self.used.tokens().saturating_add(call.tokens()) <= self.tokens_max
    }
}

/// On the high side, since each model has a tokenizer of its own: a token for three bytes.
pub fn estimate_tokens(text: &str) -> u64 {
    (text.len() as u64).div_ceil(3)
}
