//! The manual is true: its commands run, and its links lead somewhere.

mod examples;
mod links;
#[path = "../../shared/manual.rs"]
pub mod manual;
mod shell;
