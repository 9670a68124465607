//! Which line of chat answers which, where its source does not say?

mod cues;
pub mod infer;
mod weights;
