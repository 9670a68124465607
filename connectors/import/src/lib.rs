//! What does this export say?

mod charset;
mod contain;
pub mod documents;
pub mod html;
mod sink;

pub use sink::{Rejection, Sink, Stopped};
