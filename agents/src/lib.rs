//! What have agents written down, what has worked for them, and what do an admin's own programs make of the messages?
//!
//! The archive stores and gates all of it. Counts, links and ranks are worked out for one reader when asked, so none
//! can outlive what it came from or carry one agent's notes to another.

pub mod memory;
pub mod processors;
