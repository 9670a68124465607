//! What the targets share.

#[cfg(feature = "importers")]
mod importing;
pub mod stored;

#[cfg(feature = "importers")]
pub use importing::*;
