//! What must be kept, what may be forgotten, and what shows that it was?

pub mod approval;
pub mod aside;
pub mod copies;
pub mod erasure;
pub mod export;
pub mod people;
pub mod plan;
pub mod policy;
pub mod receipts;
pub mod redaction;
pub mod review;

pub use policy::PolicyGuard;
