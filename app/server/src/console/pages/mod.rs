//! A module for each page, with the forms on it.

pub mod admin;
pub mod bin;
pub mod erasure;
pub mod evidence;
pub mod exports;
pub mod holds;
pub mod message;
pub mod overview;
pub mod plans;
pub mod policy;
pub mod readers;
pub mod review;
pub mod search;
mod sentences;
pub mod trail;
pub mod upload;
pub mod views;
pub mod wiki;

/// What nearly every page needs.
mod prelude {
    pub use annals_ops::{Result, Right};
    pub use maud::{Markup, html};

    pub use crate::console::{
        visit::{Reply, Visit, address},
        widgets::*,
        words::*,
    };
}
