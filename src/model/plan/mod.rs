//! What is sent, and what became of it.

pub mod grid;
pub mod ledger;
pub mod order;
pub mod receipt;
