//! Which messages are meant?
//!
//! Flags, queries, rules, triggers, holds and wiki scopes all become a [`Predicate`]. It is plain data: it prints as
//! a query, and that query parses back to it, which is also how it is stored.
//!
//! A [`Matcher`] is a predicate whose names have been looked up. It decides from the message alone, and an index may
//! only propose. The same matcher serves a reader, a guard and a purge, which differ in what they make of doubt: see
//! [`Reach`]. Nothing here reads storage.

mod arabic;
pub mod dates;
pub mod languages;
mod matcher;
pub mod names;
pub mod numbers;
pub mod originals;
mod parse;
pub mod parts;
mod pattern;
mod predicate;
mod print;
pub mod stems;
pub mod tokens;
pub mod words;

pub use matcher::{
    Bearers, Content, Fit, Fits, Introductions, Lookup, Matcher, Node, Reach, Subject, Supply, Test, Verdict,
};
pub use parse::{QUERY_BYTES_MAX, QueryError, TERMS_MAX, uses_syntax};
pub use pattern::{Form, Near, Pattern, Phrase, Word};
pub use predicate::{Condition, Feature, Field, Period, Predicate, Role};
