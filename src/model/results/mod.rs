//! What a run's jobs have given: their numbers, their cost and why they failed.

pub mod comparison;
pub mod cost;
pub mod failures;
pub mod groups;
pub mod kept;
pub mod metric;
pub mod number;
pub mod rows;
