//! What `.ct.toml` holds: the targets, the patterns of `scripts` and the ledger.

pub mod ledger;
pub mod patterns;
pub mod target;
