//! What must be kept, what may be forgotten, and what shows that it was?

pub mod export;
pub mod people;
pub mod plan;
pub mod policy;

pub use policy::PolicyGuard;
