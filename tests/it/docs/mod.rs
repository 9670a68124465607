//! The manual is true: its commands run, and its links lead somewhere.

mod examples;
mod links;
#[path = "../../shared/manual.rs"]
mod manual;
mod shell;
