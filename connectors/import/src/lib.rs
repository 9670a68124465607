//! What does this export say?

mod sink;

pub use sink::{Rejection, Sink, Stopped};
